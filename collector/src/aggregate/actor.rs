//! What the collector remembers of one actor between polls. There may be a million, so most of it is optional.

use std::time::Duration;

use actorscope::{
    Measures, QueueKind,
    read::{Evidence, Sample, SlotSnapshot},
};

use super::{
    AggregateSettings, Harm, Histogram, Rates,
    backlog::{Ages, Backlog, PollTimes},
    harm::HarmWatch,
    rate::Rate,
    window::{DwellWindow, PeakWindow},
};

/// A message that waited less than this found the queue as good as empty.
const NO_QUEUE_DWELL: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct ActorState {
    generation: u64,
    /// A guess at the user queue's high percentiles in seconds, good enough to rank actors that have no window.
    dwell_score: f32,
    scored_at_s: u32,
    backlogs: Option<Box<[Option<Backlog>; 2]>>,
    windows: Option<Box<Windows>>,
    watch: Option<Box<HarmWatch>>,
    rate: Rate,
}

#[derive(Debug, Default)]
struct Windows {
    dwell: [DwellWindow; 2],
    peaks: [PeakWindow; 2],
}

/// One queue of a reported actor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueFigures {
    pub(crate) length: u64,
    pub(crate) peak: u64,
    /// p50, p95 and p99.
    pub(crate) dwell: Option<[Duration; 3]>,
}

/// The state of each slot's present actor.
#[derive(Debug, Default)]
pub(super) struct Actors {
    states: Vec<ActorState>,
    /// Whether each state has been written to. This is small enough to stay in the cache, which the states are not.
    is_kept: Vec<bool>,
}

impl Actors {
    #[inline]
    pub(super) fn may_have_past(&self, slot: usize) -> bool {
        self.is_kept.get(slot) == Some(&true)
    }

    #[inline]
    pub(super) fn with_past(&self, slot: usize, generation: u64) -> Option<&ActorState> {
        self.states.get(slot).filter(|state| self.may_have_past(slot) && state.generation == generation)
    }

    #[inline]
    pub(super) fn forget(&mut self, slot: usize) {
        if self.may_have_past(slot) {
            (self.states[slot], self.is_kept[slot]) = Default::default();
        }
    }

    pub(super) fn existing(&mut self, slot: usize, generation: u64) -> Option<&mut ActorState> {
        self.states.get_mut(slot).filter(|state| state.generation == generation)
    }

    /// Brings the states of these slots into the cache together, which is quicker than one at a time.
    pub(super) fn prefetch(&self, slots: impl Iterator<Item = usize>) {
        std::hint::black_box(
            slots.filter_map(|slot| self.states.get(slot)).fold(0, |all, state| all ^ state.generation),
        );
    }

    /// A slot's state, started afresh if the slot has changed hands.
    #[inline]
    pub(super) fn get_to_keep(&mut self, slot: usize, generation: u64) -> &mut ActorState {
        if slot >= self.states.len() {
            self.states.resize_with(slot + 1, ActorState::default);
            self.is_kept.resize(slot + 1, false);
        }
        self.is_kept[slot] = true;
        let state = &mut self.states[slot];
        if state.generation != generation {
            *state = ActorState { generation, ..ActorState::default() };
        }
        state
    }
}

impl ActorState {
    /// Whether it has no history that a poll would have to add to or end.
    #[inline]
    pub(super) fn is_blank(&self) -> bool {
        self.backlogs.is_none() && self.windows.is_none() && self.watch.is_none()
    }

    #[inline]
    pub(super) fn has_windows(&self) -> bool {
        self.windows.is_some()
    }

    pub(super) fn open_windows(&mut self) {
        self.windows.get_or_insert_default();
    }

    pub(super) fn close_windows(&mut self) {
        (self.windows, self.rate) = Default::default();
    }

    /// Takes in one poll, and returns the longer of the two queues' ages.
    #[inline]
    pub(super) fn observe(
        &mut self,
        slot: &SlotSnapshot,
        evidence: &Evidence,
        times: PollTimes,
        settings: &AggregateSettings,
    ) -> Ages {
        self.record_peaks(slot, times.now, settings.window);
        let mut ages = self.observe_backlogs(slot, times);
        let mut first = HarmWatch::default();
        let watch = self.watch.as_deref_mut().unwrap_or(&mut first);
        watch.observe(slot, evidence, &mut ages, times, settings);
        self.watch = if watch.is_blank() { None } else { self.watch.take().or_else(|| Some(Box::new(first))) };
        ages
    }

    /// What the last poll found.
    #[inline]
    pub(super) fn harm(&self) -> Harm {
        self.watch.as_ref().map(|watch| watch.harm).unwrap_or_default()
    }

    #[inline]
    fn observe_backlogs(&mut self, slot: &SlotSnapshot, times: PollTimes) -> Ages {
        let queues = [slot.queue(QueueKind::User), slot.queue(QueueKind::System)];
        let mut longest = Ages::default();
        if queues.iter().all(|queue| queue.length() == 0) {
            self.backlogs = None;
            return longest;
        }
        for (backlog, queue) in self.backlogs.get_or_insert_default().iter_mut().zip(queues) {
            if queue.length() == 0 {
                *backlog = None;
            } else {
                let ages = backlog.get_or_insert_default().observe(queue, times);
                longest = Ages { oldest: longest.oldest.max(ages.oldest), stalled: longest.stalled.max(ages.stalled) };
            }
        }
        longest
    }

    #[inline]
    fn record_peaks(&mut self, slot: &SlotSnapshot, now: Duration, window: Duration) {
        for (peaks, kind) in self.windows.iter_mut().flat_map(|windows| &mut windows.peaks).zip(QueueKind::ALL) {
            let (peak, ago) = slot.queue(kind).peak();
            peaks.record(peak, now.saturating_sub(ago), window);
            peaks.record(slot.queue(kind).length(), now, window);
        }
    }

    #[inline]
    pub(super) fn rates(&mut self, slot: &SlotSnapshot, now: Duration) -> Option<Rates> {
        let queue = slot.queue(QueueKind::User);
        self.rate
            .observe([queue.enqueued(), queue.dequeued()], now)
            .filter(|_| slot.measures().contains(Measures::USER_QUEUE))
    }

    pub(super) fn dwell_histogram(&self) -> Option<Box<Histogram>> {
        self.windows.as_ref().map(|windows| Box::new(windows.dwell[QueueKind::User as usize].histogram()))
    }

    pub(super) fn record_dwell(&mut self, queue: QueueKind, sample: &Sample, window: Duration) {
        if let Some(windows) = &mut self.windows {
            windows.dwell[queue as usize].record(sample.time(), sample.duration(), sample.weight(), window);
        }
        if queue == QueueKind::User {
            if let Some(watch) = self.watch.as_mut().filter(|_| sample.duration() < NO_QUEUE_DWELL) {
                watch.was_empty();
            }
            // The score rises quickly and falls slowly, so that it settles near the top of the samples.
            let (dwell, score) = (sample.duration().as_secs_f32(), self.dwell_score(sample.time(), window));
            self.dwell_score = score + (dwell - score) * if dwell > score { 0.5 } else { 0.03 };
            self.scored_at_s = sample.time().as_secs() as u32;
        }
    }

    #[inline]
    pub(super) fn dwell_score(&self, now: Duration, window: Duration) -> f32 {
        if u64::from(self.scored_at_s) + window.as_secs() >= now.as_secs() { self.dwell_score } else { 0.0 }
    }

    pub(super) fn queue_figures(
        &mut self,
        slot: &SlotSnapshot,
        now: Duration,
        window: Duration,
    ) -> [Option<QueueFigures>; 2] {
        if !self.has_windows() {
            // The actor has just been listed, perhaps for this very peak.
            self.open_windows();
            self.record_peaks(slot, now, window);
        }
        let windows = self.windows.get_or_insert_default();
        QueueKind::ALL.map(|kind| {
            slot.measures().contains(Measures::queue(kind)).then(|| QueueFigures {
                length: slot.queue(kind).length(),
                peak: windows.peaks[kind as usize].peak(now, window),
                dwell: windows.dwell[kind as usize].percentiles(now, window),
            })
        })
    }
}
