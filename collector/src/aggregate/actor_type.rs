//! One actor type's totals and histograms.

use std::{collections::HashMap, sync::Arc, time::Duration};

use actorscope::{
    DeadLetterReason, MailboxSyncHandle, Measures, MessageType, QueueKind, RejectReason,
    read::{ActorTypeSnapshot, Sample, SampleKind, SlotSnapshot},
};

use super::{
    Histogram, Rates,
    budget::{Priority, SeriesBudget},
    distribution::Distribution,
    listing::Listing,
    rate::Rate,
    totals::{Counters, Histograms, Levels},
};

/// The name that the SDK, too, gives to what is past a limit.
pub(super) const OTHER: &str = "_other";

#[derive(Debug, Default)]
pub(crate) struct TypeState {
    pub(crate) name: Arc<str>,
    /// Which of the counters and levels mean anything.
    pub(crate) measures: Measures,
    pub(crate) counters: Counters,
    pub(crate) levels: Levels,
    pub(crate) histograms: Histograms,
    pub(crate) distribution: Distribution,
    pub(crate) rates: Option<Rates>,
    pub(super) listing: Listing,
    /// How many of its actors have windows.
    pub(super) windows: usize,
    /// This poll's sums so far, which become `counters` at its end.
    sums: Counters,
    rate: Rate,
    /// For each of the segment's actor types and message types, a place in `histograms.handlers`.
    handler_places: HashMap<(usize, MessageType), Option<usize>>,
    /// The entry of that map that was used last, which is most often the next one too.
    last_handler: Option<((usize, MessageType), Option<usize>)>,
}

impl TypeState {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn listed_count(&self) -> usize {
        self.listing.listed().len()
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
        add(&mut sums.lost, snapshot.lost());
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
        // Most counts are zero for most actors, and checking for that is cheaper than adding them.
        for kind in QueueKind::ALL {
            let (kind, queue) = (kind as usize, slot.queue(kind));
            if queue.enqueued() == 0 {
                continue;
            }
            add(&mut sums.enqueued[kind], queue.enqueued());
            add(&mut sums.dequeued[kind], queue.dequeued());
            if queue.enqueued() != queue.dequeued() {
                if kind == QueueKind::User as usize {
                    add(&mut sums.evicted, queue.evicted());
                    add(&mut sums.abandoned, queue.abandoned());
                }
                add(&mut levels.queued[kind], if slot.is_live() { queue.length() } else { 0 });
            }
        }
        levels.mailboxes += u64::from(slot.is_live());
        if slot.is_live() && slot.blocked_senders() | slot.stashed() != 0 {
            add(&mut levels.blocked_senders, slot.blocked_senders());
            add(&mut levels.stashed, slot.stashed());
        }
    }

    pub(super) fn record(
        &mut self,
        sample: &Sample,
        names: &MailboxSyncHandle,
        budget: &mut SeriesBudget,
        has_exponential_buckets: bool,
    ) {
        let histogram = match sample.kind() {
            SampleKind::Handler(message_type) => self.handler(sample.actor_type(), message_type, names, budget),
            kind => self.histogram(kind, budget),
        };
        if let Some(histogram) = histogram {
            let record = if has_exponential_buckets { Histogram::record_in_both_layouts } else { Histogram::record };
            record(Arc::make_mut(histogram), sample.duration().as_nanos() as u64, sample.weight());
        }
    }

    pub(super) fn end_poll(&mut self, now: Duration, budget: &mut SeriesBudget) {
        // A histogram that the mailboxes declare is shown before its first sample.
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
        self.counters.raise_to(&self.sums);
        let rates = self.rate.observe([self.counters.enqueued[0], self.counters.dequeued[0]], now);
        self.rates = rates.filter(|_| self.measures.contains(Measures::USER_QUEUE));
    }

    fn priority(&self) -> Priority {
        if &*self.name == OTHER { Priority::Reserved } else { Priority::Totals }
    }

    fn histogram(&mut self, kind: SampleKind, budget: &mut SeriesBudget) -> Option<&mut Arc<Histogram>> {
        // The user queue's was paid for when the type was admitted.
        let priority = if kind == SampleKind::Dwell(QueueKind::User) { Priority::Reserved } else { self.priority() };
        let histogram = match kind {
            SampleKind::Dwell(queue) => &mut self.histograms.dwell[queue as usize],
            SampleKind::BlockedSend => &mut self.histograms.send_blocked,
            SampleKind::Suspension => &mut self.histograms.suspension,
            _ => return None,
        };
        if histogram.is_none() && budget.take(Histogram::SERIES, priority) {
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
        let key = (actor_type, message_type);
        if let Some((_, place)) = self.last_handler.filter(|(last, _)| *last == key) {
            return Some(&mut self.histograms.handlers[place?].1);
        }
        let (priority_of_other, handlers) = (self.priority(), &mut self.histograms.handlers);
        let place = *self.handler_places.entry(key).or_insert_with(|| {
            let mut place_of = |name: &str, priority| {
                handlers.iter().position(|(known, _)| **known == *name).or_else(|| {
                    budget.take(Histogram::SERIES, priority).then(|| handlers.push((name.into(), Arc::default())))?;
                    Some(handlers.len() - 1)
                })
            };
            let name = names.message_type_name(actor_type, message_type);
            place_of(name, Priority::Detail).or_else(|| place_of(OTHER, priority_of_other))
        });
        self.last_handler = Some((key, place));
        Some(&mut handlers[place?].1)
    }
}

/// Saturates, since a damaged segment can hold any number.
#[inline]
fn add(sum: &mut u64, value: u64) {
    *sum = sum.saturating_add(value);
}
