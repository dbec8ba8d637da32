//! Notes where a consumer may have passed a question on: to another mailbox, or to a task that it spawned.
//!
//! Nothing marks a message as holding a reply, so both are hints, and both are taken only at sampled messages.

use core::{cell::Cell, ptr};

#[cfg(feature = "mpsc")]
use portable_atomic::Ordering::Relaxed;

use super::{TrackedMailbox, caller::Caller, task::current_key};
#[cfg(feature = "mpsc")]
use crate::{QueueKind::User, layout::Bits};
use crate::{hub::Hub, layout::evidence::Feeder};

std::thread_local! {
    /// The task that last took a sampled message from a channel on this thread, with that channel and its hub's address.
    static LAST_TAKE: Cell<Option<(u64, Feeder, *const Hub)>> = const { Cell::new(None) };
}

// `TrackedMailbox::tasks_at_take`
#[cfg(feature = "mpsc")]
const DEQUEUED: Bits = Bits::new(0, 32);
#[cfg(feature = "mpsc")]
const TASKS: Bits = DEQUEUED.then(32);

impl TrackedMailbox {
    fn as_feeder(&self) -> Feeder {
        Feeder::new(self.lease.index(), self.lease.generation())
    }

    /// Notes that the task with this key has taken one of its messages.
    pub(super) fn note_taker(&self, key: u64) {
        LAST_TAKE.set(Some((key, self.as_feeder(), &*self.hub)));
    }

    /// Notes whose consumer is sending to this mailbox, if that is known.
    pub(super) fn note_feeder(&self) {
        let mut sender = None;
        Caller::with_declared(|own| sender = Some((own.as_feeder(), ptr::from_ref(&*own.hub))));
        let of_channel = || LAST_TAKE.get().filter(|&(key, ..)| key == current_key()).map(|(_, own, hub)| (own, hub));
        if let Some(((feeder, hub), evidence)) = sender.or_else(of_channel).zip(self.lease.evidence())
            && ptr::eq(hub, &*self.hub)
        {
            evidence.set_feeder(feeder);
        }
    }

    #[cfg(feature = "mpsc")]
    pub(super) fn count_tasks_at_take(&self) {
        let counts = alive_tasks().map(|tasks| DEQUEUED.with(self.queue_words(User).dequeued()) | TASKS.with(tasks));
        self.tasks_at_take.store(counts.unwrap_or(0), Relaxed);
    }

    /// Notes whether there are more tasks than when the consumer took its message. It is about to wait.
    #[cfg(feature = "mpsc")]
    pub(super) fn note_spawning(&self) {
        let then = self.tasks_at_take.load(Relaxed);
        let is_same_message = then != 0 && DEQUEUED.since(then, self.queue_words(User).dequeued()) == 0;
        let has_spawned = is_same_message && alive_tasks().is_some_and(|tasks| tasks > TASKS.of(then));
        self.lease.evidence().inspect(|evidence| evidence.set_has_spawned(has_spawned));
    }
}

#[cfg(feature = "mpsc")]
fn alive_tasks() -> Option<u64> {
    Some(tokio::runtime::Handle::try_current().ok()?.metrics().num_alive_tasks() as u64)
}
