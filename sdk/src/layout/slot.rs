//! A slot: one mailbox's 256 bytes, and the protocol by which it passes from one actor to the next.
//!
//! ```text
//! line 0, senders    the user queue
//! line 1, identity   8 state   9 capacity, measures   10 born, pid's form and length   11..16 pid
//! line 2, consumer   16..18 dequeued, by queue   18..20 abandoned, by queue   20 handler   21 suspension
//!                    22 blocked senders, stashed   23 whom it waits on
//! line 3, senders    the system queue
//! ```
//!
//! A slot stays with its actor type and its counters never reset, so a type's totals are sums over its slots, however
//! many actors came and went between two polls. The rules:
//!
//! 1. The state goes `Claiming → Open → Closed`, and then to `Claiming` with the next generation.
//! 2. The identity changes only while `Claiming`.
//! 3. Messages left in a `Closed` slot are abandoned. Readers count them so at once; the next claim stores that count.
//! 4. A reader accepts the identity, and applies rule 3, only if the state is the same before and after its copy.

use alloc::string::String;

use super::{
    Bits, LINE, TICK_NS, Word,
    queue::{QueueCopy, QueueWords},
    text,
    wait::WaitWord,
};
use crate::{Measures, MessageType, QueueKind};

pub(crate) const WORDS: usize = 4 * LINE;
pub(crate) const INLINE_PID_BYTES: usize = (DEQUEUED - PID) * 8;

/// The cache lines that [`Slot::is_busy`] reads.
pub(crate) const BUSY_LINES: [usize; 2] = [USER_QUEUE / LINE, DEQUEUED / LINE];

const USER_QUEUE: usize = 0;
const STATE: usize = 8;
const SPEC: usize = 9;
const BIRTH: usize = 10;
const PID: usize = 11;
const DEQUEUED: usize = 16;
const ABANDONED: usize = 18;
const HANDLER: usize = 20;
const SUSPENSION: usize = 21;
const GAUGES: usize = 22;
const WAIT: usize = 23;
const SYSTEM_QUEUE: usize = 24;

const _: () = assert!(STATE == LINE && DEQUEUED == 2 * LINE && SYSTEM_QUEUE + LINE == WORDS);
const _: () = assert!(INLINE_PID_BYTES >= 36, "a UUID fits");

// STATE
const PHASE: Bits = Bits::new(0, 2);
const ACTOR_TYPE: Bits = PHASE.then(16);
/// How many actors have had the slot.
const GENERATION: Bits = ACTOR_TYPE.then(46);
const CLAIMING: u64 = 1;
const OPEN: u64 = 2;
const CLOSED: u64 = 3;

// SPEC
const MEASURES: Bits = Bits::new(0, 15);
/// Set once its evidence line has an ask, a refusal or a waiter. Without it, a reader can skip the line of an idle slot.
const SEE_EVIDENCE: Bits = MEASURES.then(1);
const CAPACITY_IS_SOFT: Bits = SEE_EVIDENCE.then(1);
/// The capacity plus one, or zero if there is none.
const CAPACITY: Bits = CAPACITY_IS_SOFT.then(47);

// BIRTH
const BORN_MS: Bits = Bits::new(0, 44);
const PID_FORM: Bits = BORN_MS.then(4);
const PID_BYTES: Bits = PID_FORM.then(16);
const NUMBERED: u64 = 0;
const INLINE: u64 = 1;
const LONG: u64 = 2;

// GAUGES: both are signed. The stash is in the high half, so that if a caller's mistake takes it below zero, it does
// not corrupt the other.
const BLOCKED_SENDERS: Bits = Bits::new(0, 32);
const STASHED: Bits = BLOCKED_SENDERS.then(32);

// HANDLER and SUSPENSION: zero until first used.
const USED: Bits = Bits::new(0, 1);
const ACTIVE: Bits = USED.then(1);
const MESSAGE_TYPE: Bits = ACTIVE.then(12);
const STARTED_MS: Bits = MESSAGE_TYPE.then(40);
/// The low bits of the user queue's count of dequeues when the handler started.
const DEQUEUED_THEN: Bits = STARTED_MS.then(10);
const SUSPENDED_TICKS: Bits = ACTIVE.then(62);

/// A pid as a slot stores it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pid<'a> {
    /// The nth unnamed actor of its type.
    Numbered(u64),
    Inline(&'a str),
    /// The text, and the offset in the segment of the words that will hold it.
    Long(&'a str, usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity<'a> {
    pub(crate) actor_type: u16,
    pub(crate) generation: u64,
    pub(crate) pid: Pid<'a>,
    pub(crate) capacity: Option<u64>,
    pub(crate) capacity_is_soft: bool,
    pub(crate) measures: Measures,
    pub(crate) born_ms: u64,
}

pub(crate) struct Slot<'a, W>(pub(crate) &'a [W; WORDS]);

/// A slot's words, copied.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotCopy {
    state: u64,
    spec: u64,
    birth: u64,
    handler: u64,
    suspension: u64,
    gauges: u64,
    pub(crate) wait: WaitWord,
    pub(crate) queues: [QueueCopy; 2],
}

impl<'a, W: Word> Slot<'a, W> {
    #[inline]
    pub(crate) fn queue_words(&self, kind: QueueKind) -> QueueWords<'a, W> {
        let start = match kind {
            QueueKind::User => USER_QUEUE,
            QueueKind::System => SYSTEM_QUEUE,
        };
        let (dequeued, abandoned) = (&self.0[DEQUEUED + kind as usize], &self.0[ABANDONED + kind as usize]);
        QueueWords { line: &self.0[start..start + LINE], dequeued, abandoned }
    }

    /// Hands the slot to a new actor. The caller has seen every write of the last one.
    pub(crate) fn open(&self, identity: Identity<'_>, segment: &[W]) {
        let state = GENERATION.with(identity.generation) | ACTOR_TYPE.with(identity.actor_type.into());
        self.0[STATE].set(state | PHASE.with(CLAIMING));
        // This pairs with the fence in `has_state`: a reader that copied any store below then sees `Claiming` or a
        // later state.
        W::release_fence();

        for kind in QueueKind::ALL {
            self.queue_words(kind).abandon_leftovers();
        }
        for word in [HANDLER, SUSPENSION, GAUGES, WAIT] {
            self.0[word].set(0);
        }
        let (form, bytes) = match identity.pid {
            Pid::Numbered(number) => {
                self.0[PID].set(number);
                (NUMBERED, 0)
            }
            Pid::Inline(pid) => {
                text::write_bytes(&self.0[PID..DEQUEUED], pid);
                (INLINE, pid.len())
            }
            Pid::Long(pid, offset) => {
                self.0[PID].set(offset as u64);
                text::write_bytes(&segment[offset..], pid);
                (LONG, pid.len())
            }
        };
        let capacity = capacity_bits(identity.capacity) | CAPACITY_IS_SOFT.with(identity.capacity_is_soft.into());
        self.0[SPEC].set(capacity | MEASURES.with(identity.measures.0.into()));
        self.0[BIRTH].set(BORN_MS.with(identity.born_ms) | PID_FORM.with(form) | PID_BYTES.with(bytes as u64));
        self.0[STATE].publish(state | PHASE.with(OPEN));
    }

    pub(crate) fn close(&self) {
        self.0[STATE].publish(self.0[STATE].get() | PHASE.with(CLOSED));
    }

    #[inline]
    pub(crate) fn start_handler(&self, message_type: MessageType, now_ms: u64) {
        let run = MESSAGE_TYPE.with(message_type.0.into())
            | STARTED_MS.with(now_ms)
            | DEQUEUED_THEN.with(self.0[DEQUEUED].get());
        self.0[HANDLER].publish(USED.with(1) | ACTIVE.with(1) | run);
    }

    #[inline]
    pub(crate) fn end_handler(&self) {
        self.0[HANDLER].publish(USED.with(1));
    }

    /// The type of the message that is being handled.
    #[inline]
    pub(crate) fn running(&self) -> Option<MessageType> {
        let handler = self.0[HANDLER].get();
        (ACTIVE.of(handler) == 1).then_some(MessageType(MESSAGE_TYPE.of(handler) as u16))
    }

    /// Updates the running handler with its message's type, if given, and with the current count of dequeues. Its start
    /// time is kept.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn revise_handler(&self, message_type: Option<MessageType>) {
        if let Some(running) = self.running() {
            self.start_handler(message_type.unwrap_or(running), STARTED_MS.of(self.0[HANDLER].get()));
        }
    }

    /// Changes the capacity. This and the next are the exceptions to rule 2, and are safe because each is in one word.
    #[cfg(feature = "std")]
    pub(crate) fn set_capacity(&self, capacity: Option<u64>) {
        self.0[SPEC].change(|spec| spec & !CAPACITY.with(u64::MAX) | capacity_bits(capacity));
    }

    #[inline]
    pub(crate) fn point_to_evidence(&self) {
        if SEE_EVIDENCE.of(self.0[SPEC].get()) == 0 {
            self.0[SPEC].change(|spec| spec | SEE_EVIDENCE.with(1));
        }
    }

    pub(crate) fn born_ms(&self) -> u64 {
        BORN_MS.of(self.0[BIRTH].get())
    }

    #[inline]
    pub(crate) fn start_wait(&self, wait: WaitWord) {
        self.0[WAIT].publish(wait.0);
    }

    /// Clears this wait, unless another wait has replaced it.
    #[inline]
    pub(crate) fn end_wait(&self, wait: WaitWord) {
        if self.0[WAIT].get() == wait.0 {
            self.0[WAIT].publish(0);
        }
    }

    /// Clears whichever wait it shows.
    #[cfg(feature = "mpsc")]
    #[inline]
    pub(crate) fn hide_wait(&self) {
        if self.0[WAIT].get() != 0 {
            self.0[WAIT].publish(0);
        }
    }

    pub(crate) fn is_suspended(&self) -> bool {
        ACTIVE.of(self.0[SUSPENSION].get()) == 1
    }

    pub(crate) fn suspend(&self, now_ns: u64) {
        self.0[SUSPENSION].publish(USED.with(1) | ACTIVE.with(1) | SUSPENDED_TICKS.with(now_ns / TICK_NS));
    }

    /// Ends a suspension, and returns its length in ticks.
    pub(crate) fn resume(&self, now_ns: u64) -> u64 {
        let ticks = SUSPENDED_TICKS.elapsed(self.0[SUSPENSION].get(), now_ns / TICK_NS);
        self.0[SUSPENSION].publish(USED.with(1));
        ticks
    }

    pub(crate) fn change_stashed(&self, by: i64) {
        self.0[GAUGES].increase(STASHED.with(by as u64));
    }

    pub(crate) fn change_blocked_senders(&self, by: i64) {
        self.0[GAUGES].increase(by as u64);
    }

    /// The slot's actor type and generation; `None` if it was never used.
    #[inline]
    pub(crate) fn owner(&self) -> Option<(usize, u64)> {
        let state = self.0[STATE].acquire();
        (state != 0).then_some((ACTOR_TYPE.of(state) as usize, GENERATION.of(state)))
    }

    /// Whether it has user messages waiting, a running handler or a suspension. Only a hint, since it may be closed.
    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        let queue = self.queue_words(QueueKind::User);
        (queue.enqueued() != queue.removed()) | (ACTIVE.of(self.0[HANDLER].get() | self.0[SUSPENSION].get()) == 1)
    }

    /// Copies the slot. Returns `None` if it was never used.
    #[inline]
    pub(crate) fn copy(&self) -> Option<SlotCopy> {
        let before = self.0[STATE].acquire();
        if before == 0 {
            return None;
        }
        let mut copy = SlotCopy {
            state: before,
            spec: self.0[SPEC].get(),
            birth: self.0[BIRTH].get(),
            handler: self.0[HANDLER].get(),
            suspension: self.0[SUSPENSION].get(),
            gauges: self.0[GAUGES].get(),
            wait: WaitWord(self.0[WAIT].get()),
            queues: [self.queue_words(QueueKind::User).copy(), self.queue_words(QueueKind::System).copy()],
        };
        // The counters are valid whichever actor has the slot, so a slot that is changing owner is reported as closed,
        // under its previous owner.
        if PHASE.of(before) == CLAIMING {
            copy.state = before.wrapping_sub(GENERATION.with(1)) | PHASE.with(CLOSED);
        } else if !self.has_state(before) {
            copy.state = before | PHASE.with(CLOSED);
        } else if PHASE.of(before) == CLOSED {
            for queue_words in &mut copy.queues {
                queue_words.abandoned += queue_words.length();
            }
        }
        Some(copy)
    }

    /// The pid of the slot's `generation`th actor; `None` once another has the slot.
    pub(crate) fn pid(&self, generation: u64, actor_type: &str, segment: &[W]) -> Option<String> {
        let before = self.0[STATE].acquire();
        if GENERATION.of(before) != generation || PHASE.of(before) == CLAIMING {
            return None;
        }
        let birth = self.0[BIRTH].get();
        let first = self.0[PID].get();
        let pid = match PID_FORM.of(birth) {
            INLINE => text::read_bytes(&self.0[PID..DEQUEUED], PID_BYTES.of(birth))?,
            LONG => text::read_bytes(segment.get(usize::try_from(first).ok()?..)?, PID_BYTES.of(birth))?,
            _ => alloc::format!("{actor_type}-{first}"),
        };
        self.has_state(before).then_some(pid)
    }

    /// Whether the slot's `generation`th actor had it while the caller read its evidence line.
    pub(crate) fn is_of(&self, generation: u64) -> bool {
        W::acquire_fence();
        GENERATION.of(self.0[STATE].get()) == generation
    }

    /// Whether the state is unchanged, as rule 4 requires. The fence pairs with the one in [`open`](Self::open), and
    /// with the release of every later write.
    #[inline]
    fn has_state(&self, state: u64) -> bool {
        W::acquire_fence();
        self.0[STATE].get() == state
    }
}

/// Encodes a capacity. One of 2^47 or more is stored as unbounded.
fn capacity_bits(capacity: Option<u64>) -> u64 {
    CAPACITY.with(capacity.filter(|&capacity| capacity < CAPACITY.max()).map_or(0, |most| most + 1))
}

impl SlotCopy {
    #[inline]
    pub(crate) fn actor_type(&self) -> usize {
        ACTOR_TYPE.of(self.state) as usize
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        GENERATION.of(self.state)
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        PHASE.of(self.state) == OPEN
    }

    #[inline]
    pub(crate) fn capacity(&self) -> Option<u64> {
        CAPACITY.of(self.spec).checked_sub(1)
    }

    #[inline]
    pub(crate) fn hard_capacity(&self) -> Option<u64> {
        self.capacity().filter(|_| CAPACITY_IS_SOFT.of(self.spec) == 0)
    }

    #[inline]
    pub(crate) fn points_to_evidence(&self) -> bool {
        SEE_EVIDENCE.of(self.spec) == 1
    }

    #[inline]
    pub(crate) fn born_ms(&self) -> u64 {
        BORN_MS.of(self.birth)
    }

    #[inline]
    pub(crate) fn declared(&self) -> Measures {
        Measures(MEASURES.of(self.spec) as u16)
    }

    /// The measures that were declared, plus those that have been recorded without being declared.
    #[inline]
    pub(crate) fn measures(&self) -> Measures {
        self.declared()
            .with_if(Measures::USER_QUEUE, self.queues[0].enqueued != 0)
            .with_if(Measures::SYSTEM_QUEUE, self.queues[1].enqueued != 0)
            .with_if(Measures::HANDLERS, self.handler != 0)
            .with_if(Measures::SUSPENSION, self.suspension != 0)
            .with_if(Measures::STASH, self.stashed() != 0)
    }

    #[inline]
    pub(crate) fn stashed(&self) -> u64 {
        (STASHED.of(self.gauges) as i32).max(0) as u64
    }

    #[inline]
    pub(crate) fn blocked_senders(&self) -> u64 {
        (BLOCKED_SENDERS.of(self.gauges) as i32).max(0) as u64
    }

    /// The running message's type, and when its handler started.
    #[inline]
    pub(crate) fn handler(&self) -> Option<(MessageType, u64)> {
        let run = (MessageType(MESSAGE_TYPE.of(self.handler) as u16), STARTED_MS.of(self.handler));
        (ACTIVE.of(self.handler) == 1).then_some(run)
    }

    /// When the running handler started, if no user message has been taken since.
    #[inline]
    pub(crate) fn nothing_taken_since_ms(&self) -> Option<u64> {
        let (_, started_ms) = self.handler()?;
        (DEQUEUED_THEN.since(self.handler, self.queues[0].dequeued) == 0).then_some(started_ms)
    }

    /// The latest time in the slot, among the fields that are wide enough never to wrap.
    pub(crate) fn latest_ms(&self) -> u64 {
        let started_ms = self.handler().map_or(0, |(_, started_ms)| started_ms);
        self.born_ms().max(started_ms).max(self.suspended_since_ns().unwrap_or(0) / 1_000_000)
    }

    #[inline]
    pub(crate) fn suspended_since_ns(&self) -> Option<u64> {
        (ACTIVE.of(self.suspension) == 1).then_some(SUSPENDED_TICKS.of(self.suspension).saturating_mul(TICK_NS))
    }
}
