//! Whether a mailbox keeps anyone waiting, or loses work. Only that is worth a page.
//!
//! An actor is meant to take its messages at once, so any stall of one is harm. A plain channel's needs
//! [evidence](super::channel_stall).

use std::time::Duration;

use actorscope::{
    QueueKind::User,
    read::{Evidence, Refusals, Role, SlotSnapshot},
};

use super::{
    AggregateSettings,
    backlog::{Ages, PollTimes},
    channel_stall::{ChannelStall, with_margin},
    growth::{QueueGrowth, StashGrowth},
};

/// A batch is late after this many of its stated periods.
const PERIODS_TO_BE_LATE: u32 = 2;
/// The longest that a sender which has been refused may stay away, and still count as trying.
const LONGEST_TURN: Duration = Duration::from_mins(30);
/// A pool that has served none of its takers for this long has run dry.
const RUNS_DRY_AFTER: Duration = Duration::from_secs(30);
/// Fewer refusals than this may be a race with a shutdown.
const FEW_REFUSALS: u64 = 4;

/// One poll's findings. A time is zero where there is no such harm.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Harm {
    /// How long it has been stalled, if someone is kept waiting by that.
    pub(crate) overdue: Duration,
    /// How long the oldest open ask of it has waited.
    pub(crate) unanswered: Duration,
    /// How long senders have gone on being refused because its consumer has gone.
    pub(crate) refusing: Duration,
    /// How long its stash has been growing.
    pub(crate) stash_growing: Duration,
    /// How long ago a channel's consumer took a message, if it has not asked for another since. It is no harm by itself.
    pub(crate) away: Duration,
    /// The user queue has not been empty for a whole window.
    pub(crate) is_standing: bool,
    /// A channel's queue keeps growing, past any length that it has been drained from.
    pub(crate) is_outgrown: bool,
    /// It is past any such length, and has room to grow. One look tells that, but not whether it does grow.
    pub(crate) is_behind: bool,
}

impl Harm {
    pub(super) fn longest(&self) -> Duration {
        self.overdue.max(self.unanswered).max(self.refusing).max(self.stash_growing)
    }
}

/// What is remembered of a mailbox between polls, unless it is empty and does no harm.
#[derive(Debug, Default)]
pub(super) struct HarmWatch {
    pub(super) harm: Harm,
    standing_since: Option<Duration>,
    stall: Option<ChannelStall>,
    /// Since when a pool has had nothing for its takers, and how many things had been put into it by then.
    dry: Option<(Duration, u64)>,
    queue_growth: QueueGrowth,
    stash_growth: Option<StashGrowth>,
}

impl HarmWatch {
    /// Whether there is nothing to remember.
    pub(super) fn is_blank(&self) -> bool {
        self.standing_since.is_none()
            && self.stash_growth.is_none()
            && self.harm.longest().max(self.harm.away).is_zero()
    }

    /// Notes that a message found the queue as good as empty, although no poll may have.
    pub(super) fn was_empty(&mut self) {
        self.standing_since = None;
    }

    /// Takes in one poll. Senders that wait beside an empty queue are added to `ages`.
    pub(super) fn observe(
        &mut self,
        slot: &SlotSnapshot,
        evidence: &Evidence,
        ages: &mut Ages,
        times: PollTimes,
        settings: &AggregateSettings,
    ) {
        let (queue, role, now) = (slot.queue(User), evidence.intent().role(), times.now);
        let unserved = evidence.unserved().filter(|_| queue.length() == 0 && slot.is_live()).unwrap_or_default();
        if role != Role::Pool {
            ages.stalled = ages.stalled.max(unserved);
        }
        let unanswered = evidence.oldest_ask().unwrap_or_default();
        let if_late =
            |time: Duration, period: Duration| if time >= period * PERIODS_TO_BE_LATE { time } else { Duration::ZERO };
        let (overdue, unanswered) = match role {
            Role::Actor => (ages.stalled, unanswered),
            Role::Channel => {
                (ChannelStall::overdue(&mut self.stall, slot, evidence, ages.stalled, times, settings), unanswered)
            }
            Role::Pool => (self.of_pool(slot, unserved, now), unanswered),
            Role::Signal => (Duration::ZERO, Duration::ZERO),
            Role::Batch(period) => (if_late(ages.stalled, period), if_late(unanswered, period)),
        };

        self.standing_since =
            (queue.length() > 0).then(|| self.standing_since.unwrap_or(now.saturating_sub(ages.oldest)));
        let habits = evidence.habits().unwrap_or_default();
        let (is_of_work, usual) = (matches!(role, Role::Channel | Role::Batch(_)), with_margin(habits.drained_from));
        let has_room = slot.capacity().is_none_or(|capacity| queue.length() < capacity - capacity / 10);
        self.harm = Harm {
            overdue,
            unanswered,
            refusing: refusing(slot, evidence, settings),
            stash_growing: StashGrowth::observe(
                &mut self.stash_growth,
                if slot.is_live() { slot.stashed() } else { 0 },
                now,
            ),
            away: evidence.away().filter(|&away| away >= settings.standstill_after()).unwrap_or_default(),
            is_standing: self.standing_since.is_some_and(|since| since + settings.window <= now),
            is_outgrown: is_of_work && self.queue_growth.observe(queue.length(), queue.dequeued(), usual, now),
            is_behind: is_of_work && has_room && habits.high.min(queue.length()) > usual && !habits.is_keeping_up,
        };
    }

    /// How long a pool has been overdue. One that has run dry stays so until something comes back, even if its takers leave.
    fn of_pool(&mut self, slot: &SlotSnapshot, unserved: Duration, now: Duration) -> Duration {
        let enqueued = slot.queue(User).enqueued();
        self.dry.take_if(|(_, then)| *then != enqueued || !slot.is_live());
        if unserved >= RUNS_DRY_AFTER {
            self.dry.get_or_insert((now.saturating_sub(unserved), enqueued));
        }
        self.dry.map_or(unserved, |(since, _)| now.saturating_sub(since))
    }
}

/// How long senders have gone on being refused by a closed mailbox. It is zero once they have stayed away for
/// about as long as they had been trying, or have dropped the mailbox.
pub(super) fn refusing(slot: &SlotSnapshot, evidence: &Evidence, settings: &AggregateSettings) -> Duration {
    let is_excused = match evidence.intent().role() {
        Role::Signal | Role::Pool => true,
        // An actor that refuses messages while it lives is working off its last ones.
        Role::Actor if slot.is_live() => true,
        _ => evidence.intent().is_lossy(),
    };
    let refusals = evidence.refusals().filter(|it| it.is_closed && it.count >= FEW_REFUSALS && !is_excused);
    let is_recent = |it: &Refusals| {
        it.last_ago <= (it.span + it.span / 4).clamp(settings.window, LONGEST_TURN.max(settings.window))
    };
    let goes_on = refusals.filter(|it| it.span >= settings.stalled_after && is_recent(it));
    goes_on.map_or(Duration::ZERO, |refusals| refusals.span)
}
