//! What a reader copies out of a slot's evidence line. Only the collector uses it, so it may change in any release.

use core::time::Duration;

use super::{MailboxSyncHandle, SlotSnapshot};
use crate::{Intent, Measures, layout::evidence::EvidenceCopy};

/// What tells whether a mailbox keeps anyone waiting.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Evidence {
    copy: EvidenceCopy,
    intent: Intent,
    is_recorded: bool,
    now_ms: u64,
}

/// How a channel's consumer has behaved.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Habits {
    /// Whether it has been seen for long enough to say what is usual for it.
    pub is_known: bool,
    /// Whether it has taken messages at many different times.
    pub is_well_known: bool,
    /// Whether it has lately been taking messages as they came.
    pub is_keeping_up: bool,
    /// Whether it has done so for half a minute.
    pub has_long_kept_up: bool,
    /// Whether one task or thread takes the messages, and waits for them. A pool's takers are many, or do not wait.
    pub is_dedicated: bool,
    /// About the longest that it has lately left messages waiting; zero if it makes no pauses.
    pub pause: Duration,
    /// The length at its first take, which may be the size of a pool.
    pub first_fill: u64,
    /// The highest length that it has drained the queue from.
    pub drained_from: u64,
    /// The highest length that it has taken a message at, since it last drained the queue.
    pub high: u64,
}

/// Sends that were refused one after another, for one reason.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Refusals {
    /// Otherwise there was no room, and nothing has been taken since the first.
    pub is_closed: bool,
    /// `u64::MAX` once there are thousands.
    pub count: u64,
    /// From the first to the last.
    pub span: Duration,
    pub last_ago: Duration,
}

impl MailboxSyncHandle {
    /// Whether the segment records evidence, and counts losses. One from the first release, or in static memory, does not.
    #[doc(hidden)]
    pub fn records_evidence(&self) -> bool {
        self.index.has_evidence
    }

    /// A slot's evidence. It is blank if none is recorded, or if another actor has had the slot since the snapshot.
    #[doc(hidden)]
    pub fn evidence(&self, slot: &SlotSnapshot) -> Evidence {
        let words = self.source.words();
        let copy = self.index.evidence(words, slot.index).map(|line| line.copy());
        let is_same_actor = |_: &_| self.index.slot(words, slot.index).is_some_and(|it| it.is_of(slot.generation()));
        let copy = copy.filter(is_same_actor);
        let intent = copy.map_or_else(|| guess_intent(slot), |copy| copy.intent());
        Evidence {
            copy: copy.unwrap_or_default(),
            intent,
            is_recorded: copy.is_some(),
            now_ms: slot.now_ns / 1_000_000,
        }
    }
}

/// With no evidence line, a channel is known by the measures that it declares.
fn guess_intent(slot: &SlotSnapshot) -> Intent {
    let of_channel = Measures::USER_QUEUE | Measures::REJECTIONS;
    let is_channel = [of_channel, of_channel | Measures::BLOCKED_SENDS].contains(&slot.declared());
    if is_channel { Intent::new().of_channel(false, false) } else { Intent::new() }
}

impl Evidence {
    pub fn intent(&self) -> Intent {
        self.intent
    }

    /// `None` if the segment does not record them.
    pub fn habits(&self) -> Option<Habits> {
        let history = self.copy.history();
        self.is_recorded.then(|| Habits {
            is_known: history.is_known(),
            is_well_known: history.is_well_known(),
            is_keeping_up: history.is_keeping_up(),
            has_long_kept_up: history.has_long_kept_up(),
            is_dedicated: history.is_dedicated,
            pause: Duration::from_secs(history.pause_s),
            first_fill: history.first_fill,
            drained_from: history.drained_from,
            high: history.high,
        })
    }

    /// How long ago a channel's consumer took a message, if it is known not to have asked for another since.
    pub fn away(&self) -> Option<Duration> {
        let history = self.copy.history();
        history.is_away.then(|| Duration::from_millis(history.since_take_ms(self.now_ms)))
    }

    pub fn refusals(&self) -> Option<Refusals> {
        self.copy.refusals(self.now_ms).map(|run| Refusals {
            is_closed: run.is_closed,
            count: run.count,
            span: Duration::from_millis(run.span_ms),
            last_ago: Duration::from_millis(run.last_ago_ms),
        })
    }

    /// How long a channel's blocked senders, or a pool's takers, have waited with none of them served.
    pub fn unserved(&self) -> Option<Duration> {
        self.copy.unserved_ms(self.now_ms).map(Duration::from_millis)
    }

    /// How long the oldest open ask has waited for its reply, at least.
    pub fn oldest_ask(&self) -> Option<Duration> {
        self.copy.oldest_ask_ms(self.now_ms).map(Duration::from_millis)
    }

    /// The index of the mailbox whose consumer last sent to this one, as far as sampled messages tell.
    pub fn feeder(&self) -> Option<usize> {
        self.copy.feeder_slot()
    }

    /// Whether that mailbox is this very one, and not an earlier owner of its slot.
    pub fn is_fed_by(&self, other: &SlotSnapshot) -> bool {
        self.feeder() == Some(other.index) && self.copy.feeder_is_of_generation(other.generation())
    }

    /// Whether a task was spawned between the last ask of it and its own present wait. That task may hold a reply.
    pub fn has_spawned(&self) -> bool {
        self.copy.has_spawned()
    }

    /// A number that changes whenever the consumer gives up on an ask of its own.
    pub fn give_ups(&self) -> u64 {
        self.copy.give_ups()
    }
}
