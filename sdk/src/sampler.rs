//! Chooses which messages are timed.
//!
//! Each message is picked on its own, with probability `1 / gap`, and a picked one carries `gap` as its weight. The
//! choice is made by a hash of the message's number, so no traffic pattern can fall in step with it. Since the gap
//! depends only on the past, weighted sums are unbiased however it is adapted.
//!
//! The gap follows the mailbox's rate, from 1 for a quiet mailbox up to the snapshot interval for a busy one. Samples
//! that are denser than the interval come out of one budget for the whole process.

use portable_atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::{
    hash,
    layout::{Bits, Word},
};

/// Rates are measured, and the budget is spent, over this long.
const WINDOW_MS: u64 = 250;
/// The samples a mailbox aims at in one window, while the budget holds.
const SAMPLES_PER_WINDOW: u64 = 16;
/// The most samples denser than the interval that the whole process takes in one window. That is 4,096 a second, or
/// less than 0.1% of a core.
const BUDGET: u32 = 1024;
/// Past the budget, every mailbox's target is halved again after each further this many samples.
const HALVING_STEP: u32 = 128;
const MAX_HALVINGS: u64 = 12;
/// A gap grows by at most this factor a step, or the last messages of a short life would carry huge weights.
const MAX_GROWTH: u64 = 4;

// A sampler's state.
const GAP: Bits = Bits::new(0, 16);
const WINDOW_NUMBER: Bits = GAP.then(20);
const WINDOW_START_MS: Bits = WINDOW_NUMBER.then(28);

// The budget's state.
const HALVINGS: Bits = Bits::new(0, 8);
const BUDGET_START_MS: Bits = HALVINGS.then(56);

/// The state of a sampler that will pick its next message, `number` having been the last.
pub(crate) fn start(number: u64, now_ms: u64) -> u64 {
    GAP.with(1) | WINDOW_NUMBER.with(number) | WINDOW_START_MS.with(now_ms)
}

/// Whether the message with this number is picked.
#[inline]
pub(crate) fn picks(state: u64, number: u64, seed: u64) -> bool {
    (hash::of_number(number.wrapping_add(seed)) >> 32) * GAP.of(state) < 1 << 32
}

/// The weight of a message picked in this state.
pub(crate) fn weight(state: u64) -> u16 {
    GAP.of(state).max(1) as u16
}

/// The process-wide side of sampling.
#[derive(Debug)]
pub(crate) struct SampleBudget {
    /// The hub's snapshot interval, for the mailboxes that have none of their own.
    pub(crate) interval: u16,
    state: AtomicU64,
    spent: AtomicU32,
}

impl SampleBudget {
    pub(crate) fn new(interval: u16) -> Self {
        Self { interval, state: AtomicU64::new(0), spent: AtomicU32::new(0) }
    }

    /// Fits a sampler's gap to its rate. Racing senders may overwrite each other, since any gap is a valid one.
    #[inline]
    pub(crate) fn adapt(&self, sampler: &AtomicU64, interval: u16, number: u64, picked: bool, now_ms: u64) {
        let (state, interval) = (sampler.get(), u64::from(interval));
        let gap = u64::from(weight(state));
        let messages = WINDOW_NUMBER.since(state, number);
        let elapsed_ms = WINDOW_START_MS.elapsed(state, now_ms);
        // A racing sender's number may be a little behind the window's start, and would wrap.
        let is_behind = messages > WINDOW_NUMBER.max() - 1024;
        let window_is_over = elapsed_ms >= WINDOW_MS || messages > WINDOW_NUMBER.max() / 2;
        if is_behind || (gap == interval && !window_is_over) {
            return;
        }

        let halvings = self.halvings(picked && gap < interval, now_ms);
        let fitting = ((messages << halvings) * WINDOW_MS).div_ceil(SAMPLES_PER_WINDOW * elapsed_ms.max(WINDOW_MS));
        let fitting = fitting.clamp(1, interval.min(gap * MAX_GROWTH));
        let (gap, window) = if window_is_over { (fitting, start(number, now_ms)) } else { (fitting.max(gap), state) };
        sampler.set(window & !GAP.with(u64::MAX) | GAP.with(gap));
    }

    /// How many times the mailboxes' target has been halved. The number rises at once, and falls by one for each window
    /// that leaves room in the budget.
    fn halvings(&self, spend: bool, now_ms: u64) -> u64 {
        let state = self.state.load(Relaxed);
        let (mut halvings, mut start_ms) = (HALVINGS.of(state), BUDGET_START_MS.of(state));
        let windows = now_ms.saturating_sub(start_ms) / WINDOW_MS;
        if windows > 0 {
            let was_tight = self.spent.swap(0, Relaxed) > BUDGET / 2;
            halvings = halvings.saturating_sub(windows - u64::from(was_tight));
            start_ms = now_ms;
        }
        if spend {
            let spent = self.spent.fetch_add(1, Relaxed);
            if spent >= BUDGET && spent.is_multiple_of(HALVING_STEP) {
                halvings = MAX_HALVINGS.min(halvings + 1);
            }
        }
        let next = HALVINGS.with(halvings) | BUDGET_START_MS.with(start_ms);
        if next != state {
            self.state.store(next, Relaxed);
        }
        halvings
    }
}
