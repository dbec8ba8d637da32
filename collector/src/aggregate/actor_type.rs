//! One actor type's totals and histograms.

use std::{collections::HashMap, sync::Arc, time::Duration};

use actorscope::{
    DeadLetterReason, MailboxSyncHandle, Measures, MessageType, QueueKind, RejectReason,
    read::{ActorTypeSnapshot, Sample, SampleKind, SlotSnapshot},
};

use super::{
    budget::{Need, SeriesBudget},
    listing::Listing,
    rate::Rate,
};
use crate::report::{ActorReport, Counters, Histogram, Histograms, Levels, TypeReport};

/// The name that the SDK, too, gives to what is past a limit.
pub(super) const OTHER: &str = "_other";

#[derive(Debug)]
pub(super) struct TypeState {
    pub(super) name: Arc<str>,
    pub(super) listing: Listing,
    /// This poll's sums so far.
    pub(super) levels: Levels,
    /// How many of its actors have windows.
    pub(super) windows: usize,
    measures: Measures,
    sums: Counters,
    reported: Counters,
    rate: Rate,
    histograms: Histograms,
    /// A place in `histograms.handlers` for each of the segment's actor types and message types.
    handler_places: HashMap<(usize, MessageType), Option<usize>>,
}

impl TypeState {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            listing: Listing::default(),
            levels: Levels::default(),
            windows: 0,
            measures: Measures::NONE,
            sums: Counters::default(),
            reported: Counters::default(),
            rate: Rate::default(),
            histograms: Histograms::default(),
            handler_places: HashMap::new(),
        }
    }

    pub(super) fn start_poll(&mut self) {
        (self.levels, self.sums, self.windows) = Default::default();
    }

    pub(super) fn add_type(&mut self, snapshot: &ActorTypeSnapshot<'_>) {
        let sums = &mut self.sums;
        self.measures = self.measures | snapshot.measures();
        for (sum, &reason) in sums.rejected.iter_mut().zip(RejectReason::ALL) {
            add(sum, snapshot.rejected(reason));
        }
        for (sum, &reason) in sums.dead_letters.iter_mut().zip(DeadLetterReason::ALL) {
            add(sum, snapshot.dead_letters(reason));
        }
        add(&mut sums.failures, snapshot.failures());
        add(&mut sums.restarts, snapshot.restarts());
        add(&mut sums.resumes, snapshot.resumes());
    }

    #[inline]
    pub(super) fn add_slot(&mut self, slot: &SlotSnapshot) {
        let (sums, levels) = (&mut self.sums, &mut self.levels);
        self.measures = self.measures | slot.measures();
        add(&mut sums.spawned, slot.generation());
        add(&mut sums.stopped, slot.generation().saturating_sub(slot.is_live().into()));
        // Most counts are zero for most actors, and a test is cheaper than a sum.
        for kind in QueueKind::ALL {
            let (kind, queue) = (kind as usize, slot.queue(kind));
            if queue.enqueued() == 0 {
                continue;
            }
            add(&mut sums.enqueued[kind], queue.enqueued());
            add(&mut sums.dequeued[kind], queue.dequeued());
            if queue.enqueued() != queue.dequeued() {
                add(&mut sums.evicted, queue.evicted());
                add(&mut sums.abandoned, queue.abandoned());
                add(&mut levels.queued[kind], if slot.is_live() { queue.length() } else { 0 });
            }
        }
        levels.mailboxes += u64::from(slot.is_live());
        if slot.is_live() && slot.blocked_senders() | slot.stashed() != 0 {
            add(&mut levels.blocked_senders, slot.blocked_senders());
            add(&mut levels.stashed, slot.stashed());
        }
    }

    pub(super) fn record(&mut self, sample: &Sample, names: &MailboxSyncHandle, budget: &mut SeriesBudget) {
        let histogram = match sample.kind() {
            SampleKind::Handler(message_type) => self.handler(sample.actor_type(), message_type, names, budget),
            kind => self.histogram(kind, budget),
        };
        if let Some(histogram) = histogram {
            Arc::make_mut(histogram).record(sample.duration().as_nanos() as u64, sample.weight());
        }
    }

    pub(super) fn report(&mut self, actors: Vec<ActorReport>, now: Duration, budget: &mut SeriesBudget) -> TypeReport {
        // What is declared is shown from its zero on.
        for (kind, measure) in [
            (SampleKind::Dwell(QueueKind::User), Measures::USER_QUEUE),
            (SampleKind::Dwell(QueueKind::System), Measures::SYSTEM_QUEUE),
            (SampleKind::BlockedSend, Measures::BLOCKED_SENDS),
            (SampleKind::Suspension, Measures::SUSPENSION),
        ] {
            if self.measures.contains(measure) {
                self.histogram(kind, budget);
            }
        }
        // A slot that is read as it changes hands can give too little, and Prometheus would take a dip for a reset.
        self.reported.raise_to(&self.sums);
        let rates = self.rate.observe([self.reported.enqueued[0], self.reported.dequeued[0]], now);
        TypeReport {
            name: self.name.clone(),
            measures: self.measures,
            counters: self.reported,
            levels: self.levels,
            histograms: self.histograms.clone(),
            rates: rates.filter(|_| self.measures.contains(Measures::USER_QUEUE)),
            actors,
            unlisted: Vec::new(),
        }
    }

    fn need(&self) -> Need {
        if &*self.name == OTHER { Need::Reserved } else { Need::Totals }
    }

    fn histogram(&mut self, kind: SampleKind, budget: &mut SeriesBudget) -> Option<&mut Arc<Histogram>> {
        // The user queue's was paid for when the type was admitted.
        let need = if kind == SampleKind::Dwell(QueueKind::User) { Need::Reserved } else { self.need() };
        let histogram = match kind {
            SampleKind::Dwell(queue) => &mut self.histograms.dwell[queue as usize],
            SampleKind::BlockedSend => &mut self.histograms.send_blocked,
            SampleKind::Suspension => &mut self.histograms.suspension,
            _ => return None,
        };
        if histogram.is_none() && budget.take(Histogram::SERIES, need) {
            *histogram = Some(Arc::default());
        }
        histogram.as_mut()
    }

    fn handler(
        &mut self,
        actor_type: usize,
        message_type: MessageType,
        names: &MailboxSyncHandle,
        budget: &mut SeriesBudget,
    ) -> Option<&mut Arc<Histogram>> {
        let (need_of_other, handlers) = (self.need(), &mut self.histograms.handlers);
        let place = *self.handler_places.entry((actor_type, message_type)).or_insert_with(|| {
            let mut place_of = |name: &str, need| {
                handlers.iter().position(|(known, _)| **known == *name).or_else(|| {
                    budget.take(Histogram::SERIES, need).then(|| handlers.push((name.into(), Arc::default())))?;
                    Some(handlers.len() - 1)
                })
            };
            let name = names.message_type_name(actor_type, message_type);
            place_of(name, Need::Detail).or_else(|| place_of(OTHER, need_of_other))
        });
        Some(&mut handlers[place?].1)
    }
}

/// A damaged segment can hold any number.
#[inline]
fn add(sum: &mut u64, value: u64) {
    *sum = sum.saturating_add(value);
}

impl Counters {
    fn raise_to(&mut self, other: &Self) {
        let mut other = *other;
        self.all().zip(other.all()).for_each(|(own, other)| *own = (*own).max(*other));
    }

    fn all(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self {
            enqueued,
            dequeued,
            evicted,
            abandoned,
            rejected,
            dead_letters,
            spawned,
            stopped,
            failures,
            restarts,
            resumes,
        } = self;
        let arrays = enqueued.iter_mut().chain(dequeued).chain(rejected).chain(dead_letters);
        arrays.chain([evicted, abandoned, spawned, stopped, failures, restarts, resumes])
    }
}
