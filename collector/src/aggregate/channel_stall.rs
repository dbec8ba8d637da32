//! Whether the stall of a plain channel is harm.
//!
//! Such a channel may be a pool at rest, a signal that nobody reads or a batch that has yet to come round, so it takes evidence.

use std::time::Duration;

use actorscope::{
    QueueKind::User,
    read::{Evidence, Habits, SlotSnapshot, WaitSnapshot},
};

use super::{AggregateSettings, backlog::PollTimes};

/// A wait of this long, or of `stalled_after` if that is less, is evidence.
const TELLING_WAIT: Duration = Duration::from_secs(5);
/// A consumer that makes pauses is late once it has made one this many times as long as its longest.
const PAUSES_TO_BE_LATE: u32 = 3;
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

/// One stall of a channel.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChannelStall {
    dequeued: u64,
    enqueued: u64,
    /// When a poll last found that more had been sent.
    last_arrival: Option<Duration>,
    /// The consumer's wait on another mailbox, and when a poll first found it.
    wait: Option<(WaitSnapshot, Duration)>,
    /// Evidence comes and goes, as with senders that time out. Once seen, it holds to the end of the stall.
    has_evidence: bool,
}

impl ChannelStall {
    /// Takes in one poll, and returns how long the channel has been overdue.
    pub(super) fn overdue(
        last: &mut Option<Self>,
        slot: &SlotSnapshot,
        evidence: &Evidence,
        stalled: Duration,
        times: PollTimes,
        settings: &AggregateSettings,
    ) -> Duration {
        let queue = slot.queue(User);
        let (dequeued, enqueued) = (queue.dequeued(), queue.enqueued());
        last.take_if(|stall| stalled.is_zero() || stall.dequeued != dequeued);
        let stall =
            last.get_or_insert(Self { dequeued, enqueued, last_arrival: None, wait: None, has_evidence: false });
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
pub(super) fn with_margin(length: u64) -> u64 {
    length + length / 4 + 2
}
