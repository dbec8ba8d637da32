//! How long a queue's messages have waited, from the history of its counters.
//!
//! Dwell is known only at dequeue, so a stuck actor's percentiles stay healthy for ever. But if N messages had been
//! accepted by time T and fewer than N have left, one has waited since T. Both results are lower bounds.

use std::{collections::VecDeque, time::Duration};

use actorscope::read::QueueSnapshot;

/// Past this the history is thinned, and an age is short by up to about a thirtieth.
const MAX_POINTS: usize = 64;

/// The two times that a poll knows, on the app's clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PollTimes {
    /// No later than any of this poll's reads.
    pub(crate) now: Duration,
    /// No earlier than any of the last poll's reads.
    pub(crate) last_ended: Duration,
}

/// How long the oldest message has waited, and how long messages have waited with none taken.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ages {
    pub(crate) oldest: Duration,
    pub(crate) stalled: Duration,
}

/// Exists only while its queue holds messages.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// `(enqueued, by when)`, oldest first.
    points: VecDeque<(u64, Duration)>,
    last: Option<LastPoll>,
    stalled_since: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
struct LastPoll {
    enqueued: u64,
    /// Evictions are left out: they turn a stuck actor's queue over, but nothing is taken.
    taken: u64,
}

impl Backlog {
    pub(super) fn observe(&mut self, queue: QueueSnapshot<'_>, times: PollTimes) -> Ages {
        let taken = queue.dequeued().saturating_add(queue.abandoned());
        let removed = taken.saturating_add(queue.evicted());
        let last = self.last.replace(LastPoll { enqueued: queue.enqueued(), taken });

        // `now` is a little before this read, so where the slot itself tells nothing, the next poll dates the stall.
        let by_slot =
            Some(queue.stalled()).filter(|stalled| !stalled.is_zero()).map(|stalled| times.now.saturating_sub(stalled));
        self.stalled_since = match last {
            None => by_slot,
            Some(last) if last.taken == taken => self.stalled_since.or(Some(times.last_ended)),
            Some(_) => by_slot.map(|since| since.max(times.last_ended)),
        };

        while self.points.pop_front_if(|&mut (enqueued, _)| enqueued <= removed).is_some() {}
        let newest = self.points.back().map_or(removed, |&(enqueued, _)| enqueued);
        if let Some(last) = last.filter(|last| last.enqueued > newest) {
            self.push(last.enqueued, times.last_ended);
        }

        let since = |then: Option<Duration>| then.map_or(Duration::ZERO, |then| times.now.saturating_sub(then));
        Ages {
            oldest: since(self.points.front().map(|&(_, by)| by)).max(queue.oldest_age()),
            stalled: since(self.stalled_since),
        }
    }

    fn push(&mut self, enqueued: u64, by: Duration) {
        if self.points.len() == MAX_POINTS {
            // The messages of a dropped point are dated by the next one, which makes them younger, never older.
            let span = |&inner: &usize| self.points[inner + 1].1.saturating_sub(self.points[inner - 1].1);
            self.points.remove((1..MAX_POINTS - 1).min_by_key(span).unwrap_or(1));
        }
        self.points.push_back((enqueued, by));
    }
}
