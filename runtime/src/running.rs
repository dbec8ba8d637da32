//! Which actor's turn the caller is in. Without `std` there is taken to be one thread.

use crate::info::ActorId;

#[cfg(feature = "std")]
std::thread_local! {
    static ACTOR: core::cell::Cell<u64> = const { core::cell::Cell::new(0) };
}

#[inline]
fn replace(id: u64) -> u64 {
    #[cfg(feature = "std")]
    return ACTOR.replace(id);
    #[cfg(not(feature = "std"))]
    {
        static ACTOR: portable_atomic::AtomicU64 = portable_atomic::AtomicU64::new(0);
        ACTOR.swap(id, portable_atomic::Ordering::Relaxed)
    }
}

/// Runs a turn, which must not unwind.
#[inline]
pub(crate) fn run_as<R>(actor: ActorId, turn: impl FnOnce() -> R) -> R {
    let outer = replace(actor.0);
    let result = turn();
    replace(outer);
    result
}

pub(crate) fn actor() -> Option<ActorId> {
    let id = replace(0);
    replace(id);
    (id != 0).then_some(ActorId(id))
}
