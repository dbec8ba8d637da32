//! The blanks in an alert's summary and description.
//!
//! `{actor}`, `{type}`, `{process}` and `{reason}` say who. `{value}`, `{threshold}`, `{hold}` and `{window}` say how much.
//! `{why}` and `{why_no_reply}` are the [sentence](why) for the actor's cause, and the rest are [`special_words`].

use crate::report::Cause;

/// The sentence for the blank of that name. Its own blanks are the labels of `stall_info`.
pub(crate) fn why(blank: &str, cause: Option<Cause>) -> &'static str {
    match cause {
        Some(Cause::Handler) => "Its handler for {message_type} has not returned.",
        Some(Cause::WaitingOnActor) => "It is waiting on {waiting_on}, and the chain ends at {root}.",
        Some(Cause::Deadlock) => "It is waiting on {waiting_on}, in a cycle that leads back to itself.",
        Some(Cause::RecurringDeadlock) => {
            "The deadlock is recurring: it waits on {waiting_on} in a cycle that a timeout breaks, and that forms again."
        }
        Some(Cause::PermitsHeld) => "It is empty, but every permit is reserved and held, so its senders are blocked.",
        Some(Cause::PoolEmpty) => "It is a pool, and is empty while takers wait: what was taken has not come back.",
        Some(Cause::ConsumerGone) => "Its consumer has gone.",
        Some(Cause::Suspended) => "Its mailbox is suspended.",
        Some(Cause::NotScheduled) => "It is ready to run, but no worker has run it.",
        Some(Cause::Unknown) => "Its consumer has stopped receiving, and reports no handler.",
        None if blank == "why_no_reply" => "It is not stalled, so the reply has been put by or passed on.",
        None => "It is not stalled, so it is slow or is sent too much.",
    }
}

/// For a blank whose words differ for one cause alone: that cause, the words for it, and the words for any other.
pub(crate) fn special_words(blank: &str) -> Option<(Cause, &'static str, &'static str)> {
    match blank {
        "behind" => Some((Cause::WaitingOnActor, ", held up by {root}", "")),
        "waiters" => Some((Cause::PoolEmpty, "takers", "messages")),
        "waiter" => Some((Cause::PoolEmpty, "taker", "message")),
        "served" => Some((Cause::PoolEmpty, "served", "taken")),
        _ => None,
    }
}

/// Fills a text's blanks in one pass, so that braces in a name stay as they are.
pub(crate) fn fill(text: &str, value_of: &dyn Fn(&str) -> String) -> String {
    let mut parts = text.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        let (blank, rest) = part.split_once('}').unwrap_or((part, ""));
        filled + &value_of(blank) + rest
    })
}
