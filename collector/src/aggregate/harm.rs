//! Whether a mailbox keeps anyone waiting, or loses work. Only that is worth a page.
//!
//! An actor is meant to take its messages at once, so any stall of one is harm. A plain channel may be a pool at rest, a
//! signal that nobody reads or a batch that has yet to come round, so its stall needs evidence.

use std::time::Duration;

use actorscope::{
    QueueKind::User,
    read::{Evidence, Habits, Role, SlotSnapshot, WaitSnapshot},
};

use super::{
    AggregateSettings,
    backlog::{Ages, PollTimes},
    growth::{QueueGrowth, StashGrowth},
};

/// A wait of this long, or of `stalled_after` if that is less, is evidence.
const TELLING_WAIT: Duration = Duration::from_secs(5);
/// A consumer that makes pauses is late once it has made one this many times as long as its longest.
const PAUSES_TO_BE_LATE: u32 = 3;
/// The same, for one that has stated its period.
const PERIODS_TO_BE_LATE: u32 = 2;
/// A pause that a slow job explains, and how long work has to go on arriving for a consumer that makes only such pauses.
const SHORT_PAUSE: Duration = Duration::from_secs(20);
const SLOW_JOBS: Duration = Duration::from_secs(30);
/// A consumer with no history is given this long, and this many messages, to come round for the first time.
const FIRST_ROUND: (Duration, u64) = (Duration::from_mins(10), 16);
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
}

impl Harm {
    pub(super) fn longest(&self) -> Duration {
        self.overdue.max(self.unanswered).max(self.refusing).max(self.stash_growing)
    }
}

/// What is remembered of a mailbox between polls, for as long as it is not empty and at peace.
#[derive(Debug, Default)]
pub(super) struct HarmWatch {
    pub(super) harm: Harm,
    standing_since: Option<Duration>,
    stall: Option<Stall>,
    /// Since when a pool has had nothing for its takers, and how many things had been put into it by then.
    dry: Option<(Duration, u64)>,
    queue_growth: QueueGrowth,
    stash_growth: Option<StashGrowth>,
}

/// One stall of a channel.
#[derive(Clone, Copy, Debug)]
struct Stall {
    dequeued: u64,
    enqueued: u64,
    /// When a poll last found that more had been sent.
    last_arrival: Option<Duration>,
    /// The consumer's wait on another mailbox, and when a poll first found it.
    wait: Option<(WaitSnapshot, Duration)>,
    /// Evidence comes and goes, as with senders that time out. Once seen, it holds to the end of the stall.
    has_evidence: bool,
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
            Role::Channel => (self.of_channel(slot, evidence, ages.stalled, times, settings), unanswered),
            Role::Pool => (self.of_pool(slot, unserved, now), unanswered),
            Role::Signal => (Duration::ZERO, unanswered),
            Role::Batch(period) => (if_late(ages.stalled, period), if_late(unanswered, period)),
        };

        self.standing_since =
            (queue.length() > 0).then(|| self.standing_since.unwrap_or(now.saturating_sub(ages.oldest)));
        let drained_from = evidence.habits().map_or(0, |habits| habits.drained_from);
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
            is_outgrown: matches!(role, Role::Channel | Role::Batch(_))
                && self.queue_growth.observe(queue.length(), queue.dequeued(), with_margin(drained_from), now),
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

    /// How long a channel of which nothing is stated has been overdue.
    fn of_channel(
        &mut self,
        slot: &SlotSnapshot,
        evidence: &Evidence,
        stalled: Duration,
        times: PollTimes,
        settings: &AggregateSettings,
    ) -> Duration {
        let queue = slot.queue(User);
        let (dequeued, enqueued) = (queue.dequeued(), queue.enqueued());
        self.stall.take_if(|stall| stalled.is_zero() || stall.dequeued != dequeued);
        let stall =
            self.stall.get_or_insert(Stall { dequeued, enqueued, last_arrival: None, wait: None, has_evidence: false });
        if std::mem::replace(&mut stall.enqueued, enqueued) != enqueued {
            stall.last_arrival = Some(times.last_ended);
        }
        // A segment with no history can only tell whether the consumer has ever taken a message.
        let has_taken = dequeued > 0;
        let habits =
            evidence.habits().unwrap_or(Habits { is_known: has_taken, is_keeping_up: has_taken, ..Habits::default() });

        let telling = TELLING_WAIT.min(settings.stalled_after);
        let arrival_ago = stall.last_arrival.map(|then| times.now.saturating_sub(then));
        stall.has_evidence |= stalled >= telling
            && (someone_waits(slot, evidence, telling)
                || piles_up(slot, evidence, habits, stalled, arrival_ago, telling));
        stall.wait =
            slot.wait().map(|wait| stall.wait.filter(|(earlier, _)| *earlier == wait).unwrap_or((wait, times.now)));
        let waiting = stall.wait.map(|(_, since)| times.now.saturating_sub(since));
        // The task of a pool at rest may have a short wait or a handler too, so this has to explain the whole stall.
        let held = waiting.max(slot.handler().map(|(_, running)| running));
        let is_held = held.is_some_and(|held| stalled >= telling && held + telling / 2 >= stalled);
        if (stall.has_evidence || is_held) && stalled >= habits.pause * PAUSES_TO_BE_LATE {
            stalled
        } else {
            Duration::ZERO
        }
    }
}

/// Whether a sender or an asker waits for the consumer.
fn someone_waits(slot: &SlotSnapshot, evidence: &Evidence, telling: Duration) -> bool {
    evidence.unserved().map_or(slot.blocked_senders() > 0, |unserved| unserved >= telling)
        || evidence.oldest_ask().is_some()
}

/// Whether work has gone on arriving well into the stall, and there is more of it than is usual for this channel.
fn piles_up(
    slot: &SlotSnapshot,
    evidence: &Evidence,
    habits: Habits,
    stalled: Duration,
    arrival_ago: Option<Duration>,
    telling: Duration,
) -> bool {
    let (usual, goes_on_for) = match habits {
        // A pool under load looks like this too, and its things come back after the load has gone.
        Habits { is_keeping_up: true, .. } => (habits.first_fill, 2 * telling),
        // One whose jobs take some seconds keeps up as well as it can. It gets the time for a few of them.
        Habits { is_well_known: true, pause, .. } if pause <= SHORT_PAUSE && stalled > SLOW_JOBS => {
            (habits.first_fill, SLOW_JOBS)
        }
        Habits { is_known: true, .. } => (with_margin(habits.highest), 2 * telling),
        _ if evidence.intent().may_drop() || stalled < FIRST_ROUND.0 => return false,
        _ => (with_margin(habits.highest).max(FIRST_ROUND.1), FIRST_ROUND.0 / 2),
    };
    let is_more = |messages: u64, last_ago: Duration| messages > usual && last_ago + goes_on_for <= stalled;
    let queue = slot.queue(User);
    let refusals = evidence.refusals().filter(|refusals| !refusals.is_closed && !evidence.intent().is_lossy());
    is_more(queue.length(), queue.newest_age().min(arrival_ago.unwrap_or(Duration::MAX)))
        || refusals.is_some_and(|refusals| is_more(refusals.count, refusals.last_ago))
}

/// A length that is clearly above a usual one, which is known only from samples.
fn with_margin(length: u64) -> u64 {
    length + length / 4 + 2
}

/// How long senders have gone on being refused by a closed mailbox. It is zero once they have missed three turns.
pub(super) fn refusing(slot: &SlotSnapshot, evidence: &Evidence, settings: &AggregateSettings) -> Duration {
    let is_excused = match evidence.intent().role() {
        Role::Signal | Role::Pool => true,
        // An actor that refuses messages while it lives is working off its last ones.
        Role::Actor if slot.is_live() => true,
        _ => evidence.intent().is_lossy(),
    };
    let refusals = evidence.refusals().filter(|it| it.is_closed && it.count >= FEW_REFUSALS && !is_excused);
    let goes_on = refusals.filter(|it| {
        let turn = it.span / u32::try_from(it.count - 1).unwrap_or(u32::MAX);
        it.span >= settings.stalled_after && it.last_ago <= (3 * turn).max(settings.window)
    });
    goes_on.map_or(Duration::ZERO, |refusals| refusals.span)
}
