//! What is summed over an actor type's mailboxes. Arrays go by `QueueKind`, or by reason.

use std::sync::Arc;

use actorscope::{DeadLetterReason, RejectReason};

use super::Histogram;

/// Totals over every mailbox that the type has had. Only user messages count as evicted or abandoned.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    pub(crate) enqueued: [u64; 2],
    pub(crate) dequeued: [u64; 2],
    pub(crate) evicted: u64,
    pub(crate) abandoned: u64,
    /// As the app counts them. It is zero in a segment that records no evidence.
    pub(crate) lost: u64,
    pub(crate) rejected: [u64; RejectReason::ALL.len()],
    pub(crate) dead_letters: [u64; DeadLetterReason::ALL.len()],
    pub(crate) spawned: u64,
    pub(crate) stopped: u64,
    pub(crate) failures: u64,
    pub(crate) restarts: u64,
    pub(crate) resumes: u64,
}

/// Sums over the live mailboxes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Levels {
    pub(crate) mailboxes: u64,
    pub(crate) stalled: u64,
    pub(crate) blocked_senders: u64,
    pub(crate) stashed: u64,
    pub(crate) queued: [u64; 2],
}

/// Reports share these, so each is copied only when it next changes.
#[derive(Debug, Default)]
pub(crate) struct Histograms {
    pub(crate) dwell: [Option<Arc<Histogram>>; 2],
    /// By message type.
    pub(crate) handlers: Vec<(Arc<str>, Arc<Histogram>)>,
    pub(crate) send_blocked: Option<Arc<Histogram>>,
    pub(crate) suspension: Option<Arc<Histogram>>,
}

impl Counters {
    pub(super) fn raise_to(&mut self, other: &Self) {
        let mut other = *other;
        self.all().zip(other.all()).for_each(|(own, other)| *own = (*own).max(*other));
    }

    fn all(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self {
            enqueued,
            dequeued,
            evicted,
            abandoned,
            lost,
            rejected,
            dead_letters,
            spawned,
            stopped,
            failures,
            restarts,
            resumes,
        } = self;
        let arrays = enqueued.iter_mut().chain(dequeued).chain(rejected).chain(dead_letters);
        arrays.chain([evicted, abandoned, lost, spawned, stopped, failures, restarts, resumes])
    }
}
