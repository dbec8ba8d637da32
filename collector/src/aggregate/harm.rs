//! Whether a mailbox keeps anyone waiting, or loses work. Only that is worth a page.
//!
//! An actor is meant to take its messages at once, so any stall of one is harm. A plain channel may be a pool at rest, a
//! signal that nobody reads or a batch that has yet to come round, so its stall needs evidence.

use std::time::Duration;

use actorscope::{
    QueueKind::User,
    read::{Evidence, Habits, Refusals, Role, SlotSnapshot, WaitSnapshot},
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
/// A larger first fill, which then stayed empty for long, was more likely a backlog from the start than a pool.
const SMALL_POOL: u64 = 64;
/// So many messages may be spare things that have come back, and not the requests of clients.
const FEW_CLIENTS: u64 = 8;
/// The most empty messages that are taken for tokens.
const MOST_TOKENS: u64 = 1024;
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

/// Whether more work has gathered in the stall than is usual for this channel.
fn piles_up(
    slot: &SlotSnapshot,
    evidence: &Evidence,
    habits: Habits,
    stalled: Duration,
    arrival_ago: Option<Duration>,
    telling: Duration,
) -> bool {
    let (queue, intent) = (slot.queue(User), evidence.intent());
    // Tokens and ticks are meant to lie unused, and to be refused, while nobody needs them.
    if intent.carries_nothing() && queue.length() <= MOST_TOKENS {
        return false;
    }
    let refusals = evidence.refusals().filter(|refusals| !refusals.is_closed && !intent.is_lossy());
    let arrival_ago = queue.newest_age().min(arrival_ago.unwrap_or(Duration::MAX));
    // Whether there are more messages than `usual`, the last of which came at least `late` into the stall.
    let exceeds = |usual: u64, late: Duration| {
        let is_more = |messages: u64, last_ago: Duration| messages > usual && last_ago + late <= stalled;
        is_more(queue.length(), arrival_ago) || refusals.is_some_and(|it| is_more(it.count, it.last_ago))
    };
    let ever_seen = with_margin(habits.high.max(habits.drained_from));
    if !habits.is_known {
        return !intent.may_drop()
            && stalled >= FIRST_ROUND.0
            && exceeds(ever_seen.max(FIRST_ROUND.1), FIRST_ROUND.0 / 2);
    }
    // A pool under load seems to keep up too, and what it has lent comes back after the load has gone.
    let pool_size = habits.first_fill;
    let has_slow_jobs = habits.is_well_known && habits.pause <= SHORT_PAUSE;
    exceeds(if habits.is_keeping_up { pool_size } else { ever_seen }, 2 * telling)
        || (has_slow_jobs && exceeds(pool_size, SLOW_JOBS))
        || (habits.has_long_kept_up && pool_size > SMALL_POOL && exceeds(0, SLOW_JOBS))
        // Clients that each wait for a reply on a oneshot of their own send once, and then no more.
        || (habits.has_long_kept_up
            && habits.is_dedicated
            && queue.length() > with_margin(habits.drained_from).max(pool_size).max(FEW_CLIENTS))
}

/// A length that is clearly above a usual one, which is known only from samples.
fn with_margin(length: u64) -> u64 {
    length + length / 4 + 2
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
