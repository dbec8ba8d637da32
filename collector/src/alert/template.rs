//! The blanks in an alert's summary and description.
//!
//! `{actor}`, `{type}`, `{process}` and `{reason}` say who. `{value}`, `{threshold}`, `{hold}` and `{window}` say how much.
//! `{why}` is the [sentence](why) for the actor's cause, and `{behind}` is [`BEHIND`].

use crate::report::Cause;

/// The sentence for `{why}`. Its own blanks are the labels of `stall_info`.
pub(crate) fn why(cause: Option<Cause>) -> &'static str {
    match cause {
        Some(Cause::Handler) => "Its handler for {message_type} has not returned.",
        Some(Cause::WaitingOnActor) => "It is waiting on {waiting_on}, and the chain ends at {root}.",
        Some(Cause::Deadlock) => "It is waiting on {waiting_on}, in a cycle that leads back to itself.",
        Some(Cause::Suspended) => "Its mailbox is suspended.",
        Some(Cause::NotScheduled) => "It is ready to run, but no worker has run it.",
        Some(Cause::Unknown) => "Its consumer has stopped receiving, and reports no handler.",
        None => "It is not stalled, so it is slow or is sent too much.",
    }
}

/// What `{behind}` is for an actor that waits on another. The culprit may have nothing queued, and so no page of its own.
pub(crate) const BEHIND: &str = ", held up by {root}";

/// Fills a text's blanks in one pass, so that braces in a name stay as they are.
pub(crate) fn fill(text: &str, value_of: &dyn Fn(&str) -> String) -> String {
    let mut parts = text.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        let (blank, rest) = part.split_once('}').unwrap_or((part, ""));
        filled + &value_of(blank) + rest
    })
}
