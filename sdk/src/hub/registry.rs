//! Hands out slots and numbers names. This is the only part of the write side that locks or allocates.

use alloc::{borrow::Cow, collections::BTreeMap, format, string::String, vec::Vec};

use portable_atomic::AtomicU64;

use super::{
    Hub, MailboxName, Segment,
    message_types::{Lookup, NameCache},
    names,
};
use crate::{
    Clock, Measures, MessageType, QueueKind,
    layout::{
        LINE, Word, actor_type, block,
        evidence::{self, EvidenceLine},
        max,
        slot::{self, Identity, Pid, Slot},
        text,
    },
    memory::RegionView,
    portable::Arc,
    sampler,
    terms::OTHER,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) mailboxes: usize,
    pub(super) actor_types: usize,
    pub(super) message_types: usize,
    pub(super) name_bytes: usize,
    pub(super) slots_per_block: usize,
    pub(super) ring_grows: bool,
    /// Whether slots have evidence lines. Static memory is too scarce for them.
    pub(super) has_evidence: bool,
}

/// Every mailbox's first message is sampled, so the ring keeps this many cells for each.
const RING_CELLS_PER_SLOT: usize = 2;
const RING_GROWTH: usize = 4;

impl Limits {
    /// An upper bound on the words that a segment within these limits can take.
    #[cfg(feature = "std")]
    pub(super) fn worst_case_words(&self, ring_capacity: usize) -> usize {
        use crate::layout::{header, ring};

        let name = 2 * LINE + text::words_for(self.name_bytes);
        let info = max::INFO_ENTRIES * 2 * (1 + text::words_for(max::NAME_BYTES));
        let slots = (self.mailboxes + self.slots_per_block).saturating_mul(slot::WORDS + evidence::WORDS + 1 + name);
        let types = (self.actor_types + 1).saturating_mul(actor_type::NAME + (self.message_types + 1) * name);
        let rings = ring::words_for(ring_capacity + 2 * RING_GROWTH * RING_CELLS_PER_SLOT * self.mailboxes);
        (header::WORDS + info + super::documents::WORST_CASE_WORDS)
            .saturating_add(slots)
            .saturating_add(types)
            .saturating_add(rings)
    }
}

/// What a mailbox says about itself when it opens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MailboxSpec {
    pub(crate) capacity: Option<u64>,
    pub(crate) capacity_is_soft: bool,
    pub(crate) measures: Measures,
}

/// What the mailboxes of one actor type share.
#[derive(Debug)]
struct ActorType {
    number: u16,
    words: RegionView<{ actor_type::NAME }>,
    message_types: NameCache,
}

#[derive(Debug)]
struct RegisteredType {
    shared: Arc<ActorType>,
    /// The free slots, as a stack. The most recently freed is reused first, while it is still in the cache.
    free: Vec<SlotLocation>,
    unnamed_actors: u64,
    message_types: BTreeMap<String, MessageType>,
}

#[derive(Clone, Copy, Debug)]
struct SlotLocation {
    index: u32,
    offset: usize,
    /// The offset of the words for a long pid, or zero.
    long_pid: u32,
    generation: u64,
}

/// One actor's use of a slot, from its claim until its release.
#[derive(Debug)]
pub(crate) struct SlotLease {
    words: RegionView<{ slot::WORDS }>,
    evidence: Option<RegionView<{ evidence::WORDS }>>,
    actor_type: Arc<ActorType>,
    location: SlotLocation,
}

#[derive(Debug)]
pub(crate) struct SlotRegistry {
    limits: Limits,
    type_numbers: BTreeMap<String, usize>,
    types: Vec<RegisteredType>,
    slots: usize,
    last_slot_block: usize,
    /// The earliest time at which ended segments may be removed again, so that a full folder is not listed for every
    /// mailbox.
    #[cfg(all(feature = "std", unix))]
    next_cleanup_ms: u64,
}

impl SlotRegistry {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            type_numbers: BTreeMap::new(),
            types: Vec::new(),
            slots: 0,
            last_slot_block: 0,
            #[cfg(all(feature = "std", unix))]
            next_cleanup_ms: 0,
        }
    }

    /// Gives a mailbox a slot. Returns `None` if a limit is reached or the memory is full.
    pub(crate) fn claim(&mut self, hub: &Hub, name: &MailboxName<'_>, spec: MailboxSpec) -> Option<SlotLease> {
        let lease = self.try_claim(hub, name, spec);
        // The folder may be full, so remove ended segments and try again. Otherwise an app in a crash loop would be
        // locked out by its own old segments.
        #[cfg(all(feature = "std", unix))]
        if lease.is_none() && self.slots < self.limits.mailboxes && hub.clock.coarse_ms() >= self.next_cleanup_ms {
            self.next_cleanup_ms = hub.clock.coarse_ms() + 1000;
            if hub.path.as_ref().and_then(|path| path.parent()).is_some_and(crate::memory::folder::make_room) {
                return self.try_claim(hub, name, spec);
            }
        }
        lease
    }

    fn try_claim(&mut self, hub: &Hub, name: &MailboxName<'_>, spec: MailboxSpec) -> Option<SlotLease> {
        let (segment, name_bytes) = (&hub.segment, self.limits.name_bytes);
        let (number, pid) = match self.actor_type(segment, &names::fit(&name.actor_type, name_bytes), false) {
            Some(number) => (number, name.pid.as_deref().map(Cow::Borrowed)),
            // The type counts as `_other`, so its name goes into the pid, where it still tells the reader which actor
            // this is.
            None => {
                let pid = name.pid.as_ref().map(|pid| format!("{}/{pid}", name.actor_type).into());
                (self.actor_type(segment, OTHER, true)?, Some(pid.unwrap_or(name.actor_type.clone())))
            }
        };
        let mut location = self.types[number].free.pop().or_else(|| self.new_location(segment))?;
        let entry = &mut self.types[number];

        let pid = pid.as_deref().map(|pid| names::fit(pid, name_bytes));
        if location.long_pid == 0 && pid.as_ref().is_some_and(|pid| pid.len() > slot::INLINE_PID_BYTES) {
            let block = segment.append(block::LONG_PID, 1 + text::words_for(name_bytes), |_| {});
            location.long_pid = block.map_or(0, |at| u32::try_from(at + 1).unwrap_or(0));
        }
        let shortened;
        let pid = match pid.as_deref() {
            None => {
                entry.unnamed_actors += 1;
                Pid::Numbered(entry.unnamed_actors)
            }
            Some(pid) if pid.len() > slot::INLINE_PID_BYTES && location.long_pid != 0 => {
                Pid::Long(pid, location.long_pid as usize)
            }
            Some(pid) => {
                shortened = names::fit(pid, slot::INLINE_PID_BYTES);
                Pid::Inline(&shortened)
            }
        };

        let declared = &entry.shared.words[actor_type::MEASURES];
        declared.set(declared.get() | u64::from(spec.measures.0));
        location.generation += 1;
        let (per_block, within_block) =
            (self.limits.slots_per_block, location.index as usize % self.limits.slots_per_block);
        let evidence_offset =
            location.offset + (per_block - within_block) * slot::WORDS + within_block * evidence::WORDS;
        let lease = SlotLease {
            words: RegionView::new(segment.region(), location.offset)?,
            evidence: self.limits.has_evidence.then(|| RegionView::new(segment.region(), evidence_offset)).flatten(),
            actor_type: entry.shared.clone(),
            location,
        };
        let (MailboxSpec { capacity, capacity_is_soft, measures }, born_ms) = (spec, hub.clock.now_ns() / 1_000_000);
        for queue_words in QueueKind::ALL.map(|kind| lease.slot().queue_words(kind)) {
            queue_words.restart_offers();
            queue_words.sampler().set(sampler::start(queue_words.enqueued(), born_ms));
        }
        let identity = Identity {
            actor_type: number as u16,
            generation: location.generation,
            pid,
            capacity,
            capacity_is_soft,
            measures,
            born_ms,
        };
        lease.evidence().inspect(|evidence| evidence.reset(name.intent));
        lease.slot().open(identity, segment.region().words());
        Some(lease)
    }

    /// Takes back a slot that is closed, and that nothing will write to again.
    pub(crate) fn release(&mut self, lease: &SlotLease) {
        self.types[usize::from(lease.actor_type.number)].free.push(lease.location);
    }

    fn actor_type(&mut self, segment: &Segment, name: &str, past_limit: bool) -> Option<usize> {
        if let Some(&number) = self.type_numbers.get(name) {
            return Some(number);
        }
        let number = self.types.len();
        if number >= self.limits.actor_types && !past_limit {
            return None;
        }
        let offset = segment.append(block::ACTOR_TYPE, actor_type::NAME + text::size_of(name), |words| {
            text::write(&words[actor_type::NAME..], name);
        });
        let shared = Arc::new(ActorType {
            number: number as u16,
            words: RegionView::new(segment.region(), offset.ok()?)?,
            message_types: NameCache::new(self.limits.message_types),
        });
        self.types.push(RegisteredType { shared, free: Vec::new(), unnamed_actors: 0, message_types: BTreeMap::new() });
        self.type_numbers.insert(name.into(), number);
        Some(number)
    }

    fn new_location(&mut self, segment: &Segment) -> Option<SlotLocation> {
        let Limits { mailboxes, slots_per_block, ring_grows, has_evidence, .. } = self.limits;
        let (index, within_block) = (self.slots, self.slots % slots_per_block);
        if index >= mailboxes {
            return None;
        }
        if within_block == 0 {
            let each = slot::WORDS + if has_evidence { evidence::WORDS } else { 0 };
            self.last_slot_block = segment.append(block::SLOTS, LINE + slots_per_block * each, |_| {}).ok()?;
        }
        let capacity = segment.ring_capacity();
        if ring_grows && index * RING_CELLS_PER_SLOT == capacity && capacity * RING_GROWTH <= max::RING_EVENTS {
            // If there is no room for a larger ring, the old one stays in use, and readers count the samples that it
            // loses.
            let _ = segment.add_ring(capacity * RING_GROWTH);
        }
        self.slots += 1;
        let offset = self.last_slot_block + LINE + within_block * slot::WORDS;
        Some(SlotLocation { index: index as u32, offset, long_pid: 0, generation: 0 })
    }

    fn message_type(&mut self, segment: &Segment, actor_type: u16, name: &str) -> MessageType {
        let name = names::fit(name, self.limits.name_bytes);
        let known = &mut self.types[usize::from(actor_type)].message_types;
        if let Some(&number) = known.get(&*name) {
            return number;
        }
        let fill = |words: &[AtomicU64]| {
            words[1].set(actor_type.into());
            text::write(&words[2..], &name);
        };
        if known.len() >= self.limits.message_types
            || segment.append(block::MESSAGE_TYPE, 2 + text::size_of(&name), fill).is_err()
        {
            return MessageType::default();
        }
        let number = MessageType(known.len() as u16 + 1);
        known.insert(name.into_owned(), number);
        number
    }
}

impl SlotLease {
    #[inline]
    pub(crate) fn slot(&self) -> Slot<'_, AtomicU64> {
        Slot(&self.words)
    }

    #[inline]
    pub(crate) fn evidence(&self) -> Option<EvidenceLine<'_, AtomicU64>> {
        self.evidence.as_deref().map(EvidenceLine)
    }

    pub(crate) fn index(&self) -> u32 {
        self.location.index
    }

    pub(crate) fn generation(&self) -> u64 {
        self.location.generation
    }

    pub(crate) fn type_number(&self) -> u16 {
        self.actor_type.number
    }

    pub(crate) fn type_words(&self) -> &[AtomicU64; actor_type::NAME] {
        &self.actor_type.words
    }

    #[inline]
    pub(crate) fn message_type(&self, hub: &Hub, name: &'static str, is_rust_type: bool) -> MessageType {
        match self.actor_type.message_types.find(name) {
            Lookup::Found(number) => number,
            Lookup::Vacant(_) => self.add_message_type(hub, name, is_rust_type),
            Lookup::Full => MessageType::default(),
        }
    }

    #[cold]
    fn add_message_type(&self, hub: &Hub, name: &'static str, is_rust_type: bool) -> MessageType {
        let add = |registry: &mut SlotRegistry| {
            let shown = if is_rust_type { names::short_type_name(name).into() } else { Cow::Borrowed(name) };
            let number = registry.message_type(&hub.segment, self.actor_type.number, &shown);
            // Look again: another thread may have filled that entry before we had the lock.
            if let Lookup::Vacant(vacancy) = self.actor_type.message_types.find(name) {
                vacancy.fill(name, number);
            }
            number
        };
        hub.with_registry(add).unwrap_or_default()
    }
}
