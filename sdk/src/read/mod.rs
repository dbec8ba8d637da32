//! The read side: [`MailboxSyncHandle`], and what it copies out of a segment.

#[cfg(feature = "std")]
mod dumps;
mod error;
mod evidence;
#[cfg(feature = "std")]
mod forwarded;
mod index;
mod snapshot;
mod source;

use alloc::{string::String, vec::Vec};
use core::time::Duration;

#[cfg(feature = "std")]
#[doc(hidden)]
pub use dumps::DumpReader;
pub use error::ReadError;
use error::ReadErrorKind;
#[doc(hidden)]
pub use evidence::{Evidence, Habits, Refusals};
#[cfg(feature = "std")]
#[doc(hidden)]
pub use forwarded::{find_holders, standstill};
use index::BlockIndex;
pub use snapshot::{ActorTypeSnapshot, ProcessInfo, ProcessStatus, QueueSnapshot, Sample, SlotSnapshot, WaitSnapshot};
use source::SegmentSource;

#[doc(hidden)]
pub use crate::intent::Role;
#[cfg(all(feature = "std", unix))]
#[doc(hidden)]
pub use crate::memory::deleted::DeletedSegment;
#[cfg(all(feature = "std", unix))]
pub use crate::memory::folder::find_segments;
#[cfg(all(feature = "std", unix))]
#[doc(hidden)]
pub use crate::memory::folder::{is_on_disk, is_published};
pub use crate::terms::SampleKind;
use crate::{
    Clock, MessageType,
    clock::HubClock,
    layout::{self, Word, header, ring::RingEvent},
    memory::Region,
    portable::Arc,
    terms::OTHER,
};

/// Reads one segment: synchronously, without ever writing to it or making its app wait, and trusting no byte of it.
///
/// Any number can read one segment, each with its own place in the ring. One round of reading is
/// [`refresh`](Self::refresh), then any of the copying methods, then [`verify`](Self::verify).
///
/// ```
/// # #[cfg(feature = "std")] {
/// use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
///
/// let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// let mut reader = hub.sync_handle().unwrap();
///
/// let probe = MailboxProbe::builder("orders").hub(&hub).build();
/// let _stamp = probe.enqueue(User);
///
/// reader.refresh().unwrap();
/// let slot = reader.slots().next().unwrap();
/// assert_eq!(reader.pid(&slot).unwrap(), "orders-1");
/// assert_eq!(slot.queue(User).length(), 1);
/// # }
/// ```
#[derive(Debug)]
pub struct MailboxSyncHandle {
    source: SegmentSource,
    clock: HubClock,
    index: BlockIndex,
    status: ProcessStatus,
    /// The last time at which the process was known to be alive. Once it has ended, `now` stays at this time.
    alive_ns: u64,
    /// When the hub was made, on its clock. Only a reader in the same process knows it.
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only the collector asks for the age"))]
    started_ns: Option<u64>,
    is_from_first_sample: bool,
    /// The number of samples that were dropped because they named a slot which does not exist.
    invalid_samples: u64,
}

impl MailboxSyncHandle {
    /// Opens another process's segment.
    ///
    /// The first call installs a SIGBUS handler, so that a file which is cut short while it is mapped gives an error
    /// rather than killing this process. Every other SIGBUS goes on to the handler that was there before.
    ///
    /// ```
    /// use actorscope::{MailboxSyncHandle, ObservabilityHub, read::find_segments};
    ///
    /// let dir = tempfile::tempdir().unwrap();
    /// let _hub = ObservabilityHub::builder("shop").dir(dir.path()).build().unwrap();
    ///
    /// // In another process:
    /// let reader = MailboxSyncHandle::open(&find_segments(dir.path()).unwrap()[0]).unwrap();
    /// assert_eq!(reader.process().actor_system(), "shop");
    /// ```
    ///
    /// # Errors
    /// If the file cannot be opened, is no segment, is damaged, or is of a later format.
    #[cfg(all(feature = "std", unix))]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self, ReadError> {
        Self::of_file(source::file::SegmentFile::open(path.as_ref())?)
    }

    /// As [`open`](Self::open), for a segment that is no longer in its folder.
    #[doc(hidden)]
    #[cfg(all(feature = "std", unix))]
    #[doc(hidden)]
    pub fn open_deleted(segment: &DeletedSegment) -> Result<Self, ReadError> {
        Self::of_file(source::file::SegmentFile::open_deleted(segment)?)
    }

    #[cfg(all(feature = "std", unix))]
    fn of_file(file: source::file::SegmentFile) -> Result<Self, ReadError> {
        let source = SegmentSource::File(file);
        let clock = crate::clock::SystemClock::of_namespace(source.words()[header::CLOCK_OFFSET].get() as i64);
        Self::new(source, HubClock::System(clock))
    }

    pub(crate) fn of_region(region: Arc<Region>, clock: HubClock, started_ns: u64) -> Result<Self, ReadError> {
        Ok(Self { started_ns: Some(started_ns), ..Self::new(SegmentSource::Region(region), clock)? })
    }

    fn new(source: SegmentSource, clock: HubClock) -> Result<Self, ReadError> {
        let index = BlockIndex::new(source.words())?;
        let status = ProcessStatus::Running;
        let mut handle = Self {
            source,
            clock,
            index,
            status,
            alive_ns: 0,
            started_ns: None,
            is_from_first_sample: false,
            invalid_samples: 0,
        };
        handle.update(true)?;
        handle.is_from_first_sample = handle.index.rings.iter().all(|entry| entry.cursor.is_at_first_event());
        Ok(handle)
    }

    /// Checks whether the process is alive, and then reads any new mailboxes and names. Because of that order, once the
    /// [`status`](Self::status) says that the process has ended, what is read is final.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
    /// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
    /// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
    /// let _probe = MailboxProbe::new("orders");
    /// assert_eq!(reader.slots().count(), 0);
    ///
    /// reader.refresh().unwrap();
    /// assert_eq!(reader.slots().count(), 1);
    /// reader.verify().unwrap();
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the segment has been damaged or cut short.
    pub fn refresh(&mut self) -> Result<(), ReadError> {
        self.update(false)
    }

    /// Confirms that what was read so far came from a whole segment.
    ///
    /// # Errors
    /// If the segment was damaged or cut short. Discard the values that were read since the last refresh.
    pub fn verify(&self) -> Result<(), ReadError> {
        let has_magic = self.source.words()[header::MAGIC].get() == layout::MAGIC;
        match self.source.is_whole(self.index.end) {
            true if has_magic => Ok(()),
            true => Err(ReadErrorKind::Damaged("header").into()),
            false => Err(ReadErrorKind::Truncated.into()),
        }
    }

    /// What the process says about itself.
    pub fn process(&self) -> &ProcessInfo {
        &self.index.process
    }

    /// Whether the process lived at the last refresh.
    pub fn status(&self) -> ProcessStatus {
        self.status
    }

    /// Whether the process has begun a clean exit. It is running until its last exit handler has returned.
    #[doc(hidden)]
    pub fn has_exit_mark(&self) -> bool {
        self.source.words()[header::EXITED].acquire() != 0
    }

    /// When the process exited, if it did so cleanly.
    #[cfg(feature = "std")]
    pub fn exited(&self) -> Option<std::time::SystemTime> {
        let unix_ns = match self.source.words()[header::EXITED].get() {
            // It left a daemon behind, and no mark.
            0 => crate::clock::unix_time_ns().saturating_sub(self.silent_for().as_nanos() as u64),
            unix_ns => unix_ns,
        };
        (self.status == ProcessStatus::Exited).then(|| std::time::UNIX_EPOCH + Duration::from_nanos(unix_ns))
    }

    /// The time on the app's clock. Once the process has ended, it stays at the last time that the process was seen
    /// alive, so ages stop growing.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.now_ns())
    }

    /// How long ago [`now`](Self::now) was: zero while the process lives.
    #[doc(hidden)]
    pub fn silent_for(&self) -> Duration {
        let now_ns = self.clock.now_ns();
        Duration::from_nanos(now_ns.saturating_sub(self.now_ns()))
    }

    /// How long ago the hub was made; the longest time there is if the wall clock has stepped back past that moment.
    #[doc(hidden)]
    #[cfg(feature = "std")]
    pub fn age(&self) -> Duration {
        match self.started_ns {
            Some(started_ns) => Duration::from_nanos(self.clock.now_ns().saturating_sub(started_ns)),
            None => self.process().started().elapsed().unwrap_or(Duration::MAX),
        }
    }

    /// Live mailboxes that are not measured, because the hub had no room for them.
    pub fn untracked_mailboxes(&self) -> u64 {
        self.source.words()[header::UNTRACKED].get()
    }

    /// The actor types, in an order that never changes.
    pub fn actor_types(&self) -> impl ExactSizeIterator<Item = ActorTypeSnapshot<'_>> {
        let words = self.source.words();
        self.index.types.iter().map(move |entry| ActorTypeSnapshot {
            name: &entry.name,
            words: core::array::from_fn(|word| words.get(entry.offset + word).map_or(0, Word::get)),
        })
    }

    /// Every slot that has been used, in order. Their ages are as of this call.
    #[inline]
    pub fn slots(&self) -> impl Iterator<Item = SlotSnapshot> {
        // Read the time before the slots, so that a message which is found waiting has waited at least until that time.
        self.slots_at(self.now_ns())
    }

    #[inline]
    fn slots_at(&self, now_ns: u64) -> impl Iterator<Item = SlotSnapshot> {
        self.index.all_slots(self.source.words(), [0, 1, 2, 3]).enumerate().filter_map(move |(index, slot)| {
            let copy = slot.copy().filter(|copy| copy.actor_type() < self.index.types.len())?;
            Some(SlotSnapshot { index, copy, now_ns })
        })
    }

    /// The live slots that have user messages waiting, a running handler or a suspension. Most have none, and finding
    /// that out takes a fraction of the time that a copy does.
    #[doc(hidden)]
    pub fn busy_slots(&self) -> impl Iterator<Item = SlotSnapshot> {
        let now_ns = self.now_ns();
        let slots = self.index.all_slots(self.source.words(), layout::slot::BUSY_LINES).enumerate();
        slots.filter(|(_, slot)| slot.is_busy()).filter_map(move |(index, slot)| {
            let copy = slot.copy().filter(|copy| copy.is_open() && copy.actor_type() < self.index.types.len())?;
            Some(SlotSnapshot { index, copy, now_ns })
        })
    }

    /// One slot, if it has been used.
    pub fn slot(&self, index: usize) -> Option<SlotSnapshot> {
        let now_ns = self.now_ns();
        let copy = self.index.slot(self.source.words(), index)?.copy()?;
        (copy.actor_type() < self.index.types.len()).then_some(SlotSnapshot { index, copy, now_ns })
    }

    /// The name of an actor type, by its place among [`actor_types`](Self::actor_types).
    pub fn actor_type_name(&self, actor_type: usize) -> &str {
        self.index.types.get(actor_type).map_or(OTHER, |entry| &entry.name)
    }

    /// The pid of the actor in a snapshot; `None` if another has had the slot since. Pids need not be distinct.
    pub fn pid(&self, snapshot: &SlotSnapshot) -> Option<String> {
        let words = self.source.words();
        let actor_type = &self.index.types.get(snapshot.actor_type())?.name;
        self.index.slot(words, snapshot.index)?.pid(snapshot.generation(), actor_type, words)
    }

    /// The name of one of an actor type's message types.
    pub fn message_type_name(&self, actor_type: usize, message_type: MessageType) -> &str {
        let name =
            self.index.types.get(actor_type).and_then(|entry| entry.message_types.get(usize::from(message_type.0)));
        name.map_or(OTHER, String::as_str)
    }

    /// Replaces the contents of `batch` with the next samples, about `limit` at most. Returns whether more are waiting.
    ///
    /// ```
    /// # #[cfg(feature = "std")] {
    /// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
    /// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
    /// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
    /// let probe = MailboxProbe::new("orders");
    /// probe.dequeue(User, probe.enqueue(User));
    ///
    /// let mut batch = Vec::new();
    /// let has_more = reader.read_samples(&mut batch, 64).unwrap();
    /// assert_eq!((batch.len(), has_more), (1, false));
    /// # }
    /// ```
    ///
    /// # Errors
    /// As for [`refresh`](Self::refresh): a sample may name a mailbox or a message type that is new.
    pub fn read_samples(&mut self, batch: &mut Vec<Sample>, limit: usize) -> Result<bool, ReadError> {
        batch.clear();
        let mut left = limit as u64;
        for entry in &mut self.index.rings {
            if let Some(ring) = entry.ring(self.source.words()) {
                let keep = |event: RingEvent| batch.push(Sample { event, actor_type: 0, slot_generation: 0 });
                left -= entry.cursor.drain(&ring, left, keep);
            }
        }
        self.index_new_blocks(false)?;

        let (words, index, read) = (self.source.words(), &self.index, batch.len());
        batch.iter().for_each(|sample| index.prefetch_owner(words, sample.slot()));
        batch.retain_mut(|sample| {
            let owner = index.slot(words, sample.slot()).and_then(|slot| slot.owner());
            let owner = owner.filter(|&(actor_type, _)| actor_type < index.types.len() && sample.weight() > 0);
            owner.map(|owner| (sample.actor_type, sample.slot_generation) = owner).is_some()
        });
        self.invalid_samples += (read - batch.len()) as u64;
        Ok(self.samples_waiting() > 0)
    }

    /// Samples written since the last read. Those beyond the [`ring_capacity`](Self::ring_capacity) are already lost.
    pub fn samples_waiting(&self) -> u64 {
        let words = self.source.words();
        let behind = self.index.rings.iter().filter_map(|entry| Some(entry.cursor.behind(&entry.ring(words)?)));
        behind.fold(0, u64::saturating_add)
    }

    /// How many samples the ring holds.
    pub fn ring_capacity(&self) -> u64 {
        self.index.rings.last().map_or(0, |entry| entry.capacity as u64)
    }

    /// Samples that were overwritten, or left half written when the process died, since this reader opened the segment.
    pub fn samples_lost(&self) -> u64 {
        let has_ended = self.status != ProcessStatus::Running;
        let cursors = self.index.rings.iter().map(|entry| &entry.cursor);
        let lost = cursors.flat_map(|cursor| [cursor.lost(), if has_ended { cursor.unfinished() } else { 0 }]);
        lost.fold(self.invalid_samples, u64::saturating_add)
    }

    /// Whether the ring still held the process's first sample when this reader opened it.
    #[doc(hidden)]
    pub fn reads_from_first_sample(&self) -> bool {
        self.is_from_first_sample
    }

    fn now_ns(&self) -> u64 {
        if self.status == ProcessStatus::Running { self.clock.now_ns() } else { self.alive_ns }
    }

    fn update(&mut self, is_opening: bool) -> Result<(), ReadError> {
        if self.status != ProcessStatus::Running {
            return self.index_new_blocks(is_opening);
        }
        let before_ns = self.clock.now_ns();
        // Check the lock before the exit mark. A process sets the mark before it releases the lock, so the other order
        // could report a clean exit as a crash.
        let is_held = self.source.is_held();
        self.status = match (is_held, self.has_exit_mark()) {
            (Some(true), _) | (None, false) => ProcessStatus::Running,
            (Some(false), false) => ProcessStatus::Crashed,
            _ => ProcessStatus::Exited,
        };
        self.index_new_blocks(is_opening)?;
        self.alive_ns =
            if self.status == ProcessStatus::Running { before_ns } else { self.alive_ns.max(self.last_write_ns()) };
        #[cfg(all(feature = "std", unix))]
        if self.status == ProcessStatus::Crashed {
            self.allow_for_daemon(before_ns);
        }
        Ok(())
    }

    /// A process that has left a daemon in its place has no exit mark either.
    #[cfg(all(feature = "std", unix))]
    fn allow_for_daemon(&mut self, now_ns: u64) {
        use crate::memory::daemon::UnmarkedEnd;

        match UnmarkedEnd::of(self.source.words(), self.alive_ns / 1_000_000, now_ns / 1_000_000) {
            UnmarkedEnd::Crashed => {}
            UnmarkedEnd::TooEarlyToTell => self.status = ProcessStatus::Running,
            UnmarkedEnd::LeftDaemon { forked_ms } => {
                self.status = ProcessStatus::Exited;
                self.alive_ns = self.alive_ns.max(forked_ms * 1_000_000);
            }
        }
    }

    /// The latest time that the segment holds.
    fn last_write_ns(&self) -> u64 {
        /// An upper bound on how far a coarse time can be ahead of the clock.
        const AHEAD_MS: u64 = 1000;
        /// How long after its last write a segment is still compared with this clock. It is less than half the time
        /// after which a peak's stamp wraps.
        const SPAN_MS: u64 = 20 * 86_400_000;

        let words = self.source.words();
        let of_rings = self.index.rings.iter().filter_map(|entry| entry.ring(words)?.latest_ms());
        let known_ms = self.slots_at(0).map(|slot| slot.copy.latest_ms()).chain(of_rings).max().unwrap_or(0);
        // Use the clock only if it is near the segment's times. It is unrelated to a segment that was copied from
        // another host or boot.
        let is_near =
            |now_ns: &u64| (known_ms.saturating_sub(AHEAD_MS)..known_ms + SPAN_MS).contains(&(now_ns / 1_000_000));
        let now_ns =
            Some(self.clock.now_ns()).filter(is_near).unwrap_or((known_ms + SPAN_MS).saturating_mul(1_000_000));
        let others = self.slots_at(now_ns).filter_map(|slot| slot.last_peak_ms());
        #[cfg(feature = "std")]
        let others = others.chain(DumpReader::last_heartbeat_ms(self));
        others.fold(known_ms, u64::max).saturating_mul(1_000_000).min(now_ns)
    }

    fn index_new_blocks(&mut self, is_opening: bool) -> Result<(), ReadError> {
        let used = usize::try_from(self.source.words()[header::USED].acquire()).unwrap_or(usize::MAX);
        if used == self.index.end && !is_opening {
            return Ok(());
        }
        let outcome = self.source.ensure_mapped(used).and_then(|()| match used < self.index.end {
            true => Err(ReadErrorKind::Damaged("header")),
            false => self.index.extend(&self.source.words()[..used], is_opening),
        });
        // A file that was cut short reads as zeroes, which would be reported as damage of some other kind.
        outcome
            .map_err(|cause| if self.source.is_whole(self.index.end) { cause } else { ReadErrorKind::Truncated }.into())
    }
}
