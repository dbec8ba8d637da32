//! Runs one future on a plain thread.

use std::{
    pin::pin,
    sync::{Arc, Condvar, Mutex, PoisonError},
    task::{Context, Poll, Wake, Waker},
};

/// Wakes a blocked thread. It uses a condition variable, because `thread::park` would use up an `unpark` that was meant
/// for the caller or for a handler.
#[derive(Default)]
struct ThreadWaker {
    is_woken: Mutex<bool>,
    condvar: Condvar,
}

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.condvar.notify_one();
    }
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    // Poll once before allocating a waker, because most sends find room at once.
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return output;
    }
    let thread_waker = Arc::new(ThreadWaker::default());
    let waker = Waker::from(thread_waker.clone());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let is_woken = thread_waker.is_woken.lock().unwrap_or_else(PoisonError::into_inner);
        *thread_waker.condvar.wait_while(is_woken, |is_woken| !*is_woken).unwrap_or_else(PoisonError::into_inner) =
            false;
    }
}
