//! A file for each alert. To add one, write its file and name it here.

pub(crate) mod actor_deadlock;
pub(crate) mod actor_process_lost;
pub(crate) mod actor_restart_loop;
pub(crate) mod ask_unanswered;
pub(crate) mod broadcast_lagging;
pub(crate) mod collector_down;
pub(crate) mod consumer_gone;
pub(crate) mod handler_stuck;
pub(crate) mod lock_stuck;
pub(crate) mod mailbox_backlog;
pub(crate) mod mailbox_dwell_high;
pub(crate) mod mailbox_nearly_full;
pub(crate) mod mailbox_stalled;
pub(crate) mod mailbox_suspended;
pub(crate) mod messages_dropped;
pub(crate) mod process_frozen;
pub(crate) mod stash_backlog;
pub(crate) mod telemetry_degraded;
pub(crate) mod thread_blocked;
pub(crate) mod workers_hung;

use super::Definition;
use crate::text::suggest;

/// In the order of the rule file.
pub(crate) static ALL: &[&Definition] = &[
    &process_frozen::ALERT,
    &actor_deadlock::ALERT,
    &thread_blocked::ALERT,
    &lock_stuck::ALERT,
    &consumer_gone::ALERT,
    &mailbox_stalled::ALERT,
    &ask_unanswered::ALERT,
    &handler_stuck::ALERT,
    &workers_hung::ALERT,
    &mailbox_suspended::ALERT,
    &mailbox_backlog::ALERT,
    &stash_backlog::ALERT,
    &mailbox_dwell_high::ALERT,
    &mailbox_nearly_full::ALERT,
    &messages_dropped::ALERT,
    &broadcast_lagging::ALERT,
    &actor_restart_loop::ALERT,
    &actor_process_lost::ALERT,
    &telemetry_degraded::ALERT,
    &collector_down::ALERT,
];

/// The alert that takes this one's settings, unless it has its own. Where long stalls are normal, so are long asks.
pub(crate) fn follower(name: &str) -> Option<&'static Definition> {
    (name == mailbox_stalled::ALERT.name).then_some(&ask_unanswered::ALERT)
}

/// The alert of exactly this name.
pub(crate) fn named(name: &str) -> Option<&'static Definition> {
    ALL.iter().copied().find(|alert| alert.name == name)
}

/// An alert by its name, in any case and with or without `_` and `-`. The error suggests one.
pub(crate) fn find(name: &str) -> Result<&'static Definition, String> {
    let (wanted, names) = (suggest::plain(name), || ALL.iter().map(|alert| alert.name));
    ALL.iter().copied().find(|alert| suggest::plain(alert.name) == wanted).ok_or_else(|| {
        let fix = match suggest::closest(name, names()) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("the alerts are {}", Vec::from_iter(names()).join(", ")),
        };
        format!("no alert is named {:?}; {fix}", suggest::shortened(name))
    })
}
