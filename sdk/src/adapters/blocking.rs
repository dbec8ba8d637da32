//! What the adapters for std's and crossbeam's channels share: the counting on each side.

use core::fmt;
use std::sync::{Arc, Mutex};

use super::{guards::BlockedSendGuard, lock, message_guard::Admission};
use crate::{
    Handling, MailboxName, MailboxProbe, Measures, MessageType, ProbeBuilder, QueueKind::User, RejectReason, Stamp,
    probe::task::ConsumerLocation,
};

/// A message as its channel holds it.
#[must_use = "until its receiver opens it, the message counts as waiting"]
#[cfg_attr(not(feature = "crossbeam-channel-0_5"), expect(unreachable_pub))]
pub struct Envelope<T> {
    stamp: Stamp,
    /// This is set only for a timed message whose sender had to wait for room.
    admission: Option<Arc<Admission>>,
    pub(super) message: T,
}

impl<T> fmt::Debug for Envelope<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope").finish_non_exhaustive()
    }
}

/// A send that failed, and its message.
pub(super) type RejectedSend<T> = (RejectReason, T);

pub(super) fn describe<'a, T>(name: impl Into<MailboxName<'a>>, capacity: Option<usize>) -> ProbeBuilder<'a> {
    let (probe, measures) = (MailboxProbe::builder(name), Measures::USER_QUEUE | Measures::REJECTIONS);
    let probe = match capacity {
        Some(capacity) => probe.capacity(capacity).measures(measures | Measures::BLOCKED_SENDS),
        None => probe.measures(measures),
    };
    probe.channel_of::<T>()
}

/// Sends to an unbounded channel, which fails only if the channel is closed.
#[inline(always)]
pub(super) fn push<T>(
    probe: &MailboxProbe,
    message: T,
    push: impl FnOnce(Envelope<T>) -> Result<(), Envelope<T>>,
) -> Result<(), T> {
    if probe.is_refusing() {
        probe.reject(RejectReason::Closed);
        return Err(message);
    }
    push(Envelope { stamp: probe.enqueue(User), admission: None, message }).map_err(|envelope| {
        probe.retract(User);
        probe.reject(RejectReason::Closed);
        envelope.message
    })
}

/// Sends to a bounded channel. If there is no room now, it calls `wait`, or fails if there is no `wait`.
#[inline(always)]
pub(super) fn offer<T>(
    probe: &MailboxProbe,
    message: T,
    try_push: impl FnOnce(Envelope<T>) -> Result<(), RejectedSend<Envelope<T>>>,
    wait: Option<impl FnOnce(Envelope<T>) -> Result<(), RejectedSend<Envelope<T>>>>,
) -> Result<(), RejectedSend<T>> {
    let stamp = probe.offer(User);
    let result = match (try_push(Envelope { stamp, admission: None, message }), wait) {
        (Err((RejectReason::Full, envelope)), Some(wait)) => {
            let (blocked, admission) =
                (BlockedSendGuard::start(probe), stamp.is_picked().then(Arc::<Admission>::default));
            wait(Envelope { admission: admission.clone(), ..envelope }).map(|()| blocked.got_room()).map(|()| admission)
        }
        (result, _) => result.map(|()| None),
    };
    match result {
        Ok(Some(admission)) => admission.grant(probe, stamp),
        Ok(None) => probe.accept(User, stamp),
        Err((reason, envelope)) => {
            probe.reject(reason);
            return Err((reason, envelope.message));
        }
    }
    Ok(())
}

/// The receiver's side of the probe. It is dropped after the library's receiver, so that no send is refused before the
/// channel is closed.
#[derive(Debug)]
pub(super) struct BlockingReceiverProbe {
    pub(super) probe: MailboxProbe,
    for_guards: Option<Arc<MailboxProbe>>,
    location: Mutex<ConsumerLocation>,
}

impl BlockingReceiverProbe {
    pub(super) fn new(probe: MailboxProbe) -> Self {
        Self { for_guards: probe.is_enabled().then(|| Arc::new(probe.clone())), probe, location: Mutex::default() }
    }

    /// Counts a message as dequeued, and unwraps it. `has_blocked` says that the receive blocks its thread, which
    /// therefore runs nothing else.
    #[inline]
    pub(super) fn open<T>(&self, envelope: Envelope<T>, has_blocked: bool) -> T {
        match envelope.stamp.is_picked() {
            true => self.open_timed(envelope.stamp, envelope.admission, has_blocked),
            false => self.probe.dequeue(User, envelope.stamp),
        }
        envelope.message
    }

    #[inline]
    pub(super) fn receive<T, E>(&self, receive: impl FnOnce() -> Result<Envelope<T>, E>, blocks: bool) -> Result<T, E> {
        self.probe.as_taker(receive).map(|envelope| self.open(envelope, blocks))
    }

    #[cold]
    fn open_timed(&self, stamp: Stamp, admission: Option<Arc<Admission>>, has_blocked: bool) {
        self.probe.dequeue(User, admission.map_or(stamp, |admission| admission.stamp(&self.probe, stamp)));
        if let Ok(mut location) = self.location.try_lock() {
            location.blocks |= has_blocked;
            location.took(&self.probe, stamp);
        }
    }

    #[inline]
    pub(super) fn handling(&self, message_type: MessageType, is_exclusive: bool) -> Handling {
        Handling::start(self.for_guards.as_ref(), message_type, self.probe.sample_handler(is_exclusive))
    }
}

impl Drop for BlockingReceiverProbe {
    fn drop(&mut self) {
        self.probe.refuse_from_now_on();
        self.probe.close();
        lock(&self.location).leave(&self.probe);
    }
}

/// The methods and iterators that both libraries' receivers have.
macro_rules! receiver {
    (is_exclusive: $is_exclusive:literal) => {
        impl<T> Receiver<T> {
            /// Blocks until there is a message.
            ///
            /// # Errors
            /// Once the channel is empty and every sender has been dropped.
            #[inline]
            pub fn recv(&self) -> Result<T, RecvError> {
                self.receiver_probe.receive(|| self.inner.recv(), true)
            }

            /// The next message, without waiting.
            ///
            /// # Errors
            /// If the channel is empty. The error says whether it is disconnected too.
            #[inline]
            pub fn try_recv(&self) -> Result<T, TryRecvError> {
                self.receiver_probe.receive(|| self.inner.try_recv(), false)
            }

            /// Blocks until there is a message, for at most `timeout`.
            ///
            /// # Errors
            /// If the time runs out, or the channel is empty and disconnected.
            pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
                self.receiver_probe.receive(|| self.inner.recv_timeout(timeout), true)
            }

            /// The messages as they come, until the channel is empty and disconnected.
            pub fn iter(&self) -> Iter<'_, T> {
                Iter(self)
            }

            /// The messages that are waiting.
            pub fn try_iter(&self) -> TryIter<'_, T> {
                TryIter(self)
            }

            /// Marks the last message as being handled, under the short name of `T`, until the guard is dropped.
            ///
            /// This gives handler times, and lets a stall be traced to its handler.
            #[inline]
            pub fn handling(&self) -> Handling {
                self.receiver_probe.handling(self.receiver_probe.probe.message_type_of::<T>(), $is_exclusive)
            }

            /// Like [`handling`](Self::handling), under another name, such as an enum's variant.
            #[inline]
            pub fn handling_as(&self, message_type: &'static str) -> Handling {
                self.receiver_probe.handling(self.receiver_probe.probe.message_type(message_type), $is_exclusive)
            }
        }

        opaque_debug!(Receiver, Iter<'_>, TryIter<'_>, IntoIter);

        /// The iterator that [`Receiver::iter`] returns.
        pub struct Iter<'a, T>(&'a Receiver<T>);

        /// The iterator that [`Receiver::try_iter`] returns.
        pub struct TryIter<'a, T>(&'a Receiver<T>);

        /// A receiver as an iterator that blocks.
        pub struct IntoIter<T>(Receiver<T>);

        receiver!(@iterate Iter<'_, T>, recv);
        receiver!(@iterate TryIter<'_, T>, try_recv);
        receiver!(@iterate IntoIter<T>, recv);

        impl<'a, T> IntoIterator for &'a Receiver<T> {
            type Item = T;
            type IntoIter = Iter<'a, T>;

            fn into_iter(self) -> Iter<'a, T> {
                Iter(self)
            }
        }

        impl<T> IntoIterator for Receiver<T> {
            type Item = T;
            type IntoIter = IntoIter<T>;

            fn into_iter(self) -> IntoIter<T> {
                IntoIter(self)
            }
        }
    };
    (@iterate $iterator:ty, $take:ident) => {
        impl<T> Iterator for $iterator {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.0.$take().ok()
            }
        }
    };
}
pub(super) use receiver;

/// Implements `Debug` without the bound on `T` that deriving would add.
macro_rules! opaque_debug {
    ($($name:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl<T> core::fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
pub(super) use opaque_debug;
