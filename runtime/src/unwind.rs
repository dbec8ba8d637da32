//! Turns a panic in users' code into a [`Failure`]. Without `std` there is no unwinding to catch.

use core::{future::poll_fn, pin::Pin, task::Poll};

use crate::failure::Failure;

#[inline]
pub(crate) fn catch<T>(f: impl FnOnce() -> T) -> Result<T, Failure> {
    // Asserting unwind safety is sound here: a panic can leave only the actor's own state half changed, and the
    // supervisor decides whether that state is kept.
    #[cfg(feature = "std")]
    return std::panic::catch_unwind(core::panic::AssertUnwindSafe(f))
        .map_err(|payload| Failure::from_panic(&*payload));
    #[cfg(not(feature = "std"))]
    return Ok(f());
}

/// Drops a value of the user's, and goes on if that panics. The panic hook has reported it by then.
pub(crate) fn drop_contained<T>(value: T) {
    let _ = catch(|| drop(value));
}

/// Like [`catch`], for a future. It takes the future already pinned, so that the future is stored only in the caller's
/// state and not again in this one's.
#[inline]
pub(crate) fn catch_async<F: Future>(mut future: Pin<&mut F>) -> impl Future<Output = Result<F::Output, Failure>> {
    poll_fn(move |cx| match catch(|| future.as_mut().poll(cx)) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
}
