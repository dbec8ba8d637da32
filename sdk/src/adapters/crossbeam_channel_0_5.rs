//! The channels of `crossbeam-channel` 0.5, observed. Only the constructors differ, by taking a name first.
//!
//! A channel is one mailbox, however many threads receive from it. It counts as stalled when none of them takes a
//! message.
//!
//! ```
//! use actorscope::crossbeam_channel_0_5 as channel;
//!
//! let (tx, jobs) = channel::bounded::<u32>("jobs", 64);
//! tx.send(7).unwrap();
//!
//! // `select!` needs crossbeam's own type.
//! crossbeam_channel::select! {
//!     recv(jobs.selectable()) -> job => assert_eq!(jobs.open(job), Ok(7)),
//!     default => unreachable!(),
//! }
//! ```

use core::time::Duration;
use std::{sync::Arc, time::Instant};

pub use crossbeam_channel::{RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError};

pub use super::blocking::Envelope;
use super::blocking::{self, BlockingReceiverProbe, RejectedSend, opaque_debug, receiver};
use crate::{Handling, MailboxName, MailboxProbe, RejectReason};

/// Like [`crossbeam_channel::unbounded`], and reported under `name`.
///
/// ```
/// let (tx, rx) = actorscope::crossbeam_channel_0_5::unbounded("jobs");
/// tx.send(7).unwrap();
/// assert_eq!(rx.recv(), Ok(7));
/// ```
pub fn unbounded<'a, T>(name: impl Into<MailboxName<'a>>) -> (Sender<T>, Receiver<T>) {
    observe(name.into(), crossbeam_channel::unbounded())
}

/// Like [`crossbeam_channel::bounded`], and reported under `name`.
///
/// ```
/// use actorscope::crossbeam_channel_0_5::{TrySendError, bounded};
///
/// let (tx, rx) = bounded("jobs", 1);
/// tx.send(7).unwrap();
/// assert_eq!(tx.try_send(8), Err(TrySendError::Full(8)));
/// assert_eq!(rx.recv(), Ok(7));
/// ```
pub fn bounded<'a, T>(name: impl Into<MailboxName<'a>>, capacity: usize) -> (Sender<T>, Receiver<T>) {
    observe(name.into(), crossbeam_channel::bounded(capacity))
}

type CrossbeamChannel<T> = (crossbeam_channel::Sender<Envelope<T>>, crossbeam_channel::Receiver<Envelope<T>>);

fn observe<T>(name: MailboxName<'_>, (tx, rx): CrossbeamChannel<T>) -> (Sender<T>, Receiver<T>) {
    let (probe, is_bounded) = (blocking::describe::<T>(name, tx.capacity()).build(), tx.capacity().is_some());
    (
        Sender { inner: tx, probe: probe.clone(), is_bounded },
        Receiver { inner: rx, receiver_probe: Arc::new(BlockingReceiverProbe::new(probe)) },
    )
}

/// Like [`crossbeam_channel::Sender`]. It cannot be an arm of `select!`.
///
/// ```
/// use actorscope::crossbeam_channel_0_5::{SendError, unbounded};
///
/// let (tx, rx) = unbounded("jobs");
/// assert_eq!(tx.send(7), Ok(()));
/// drop(rx);
/// assert_eq!(tx.send(8), Err(SendError(8)));
/// ```
pub struct Sender<T> {
    inner: crossbeam_channel::Sender<Envelope<T>>,
    probe: MailboxProbe,
    is_bounded: bool,
}

/// Like [`crossbeam_channel::Receiver`].
///
/// ```
/// let (tx, jobs) = actorscope::crossbeam_channel_0_5::unbounded::<u32>("jobs");
/// let workers = [jobs.clone(), jobs].map(|jobs| std::thread::spawn(move || jobs.iter().sum::<u32>()));
/// (1..=4).for_each(|job| tx.send(job).unwrap());
/// drop(tx);
/// assert_eq!(workers.into_iter().map(|worker| worker.join().unwrap()).sum::<u32>(), 10);
/// ```
pub struct Receiver<T> {
    inner: crossbeam_channel::Receiver<Envelope<T>>,
    receiver_probe: Arc<BlockingReceiverProbe>,
}

receiver!(is_exclusive: false);
opaque_debug!(Sender);

impl<T> Sender<T> {
    /// Sends a message, blocking until there is room.
    ///
    /// # Errors
    /// Hands the message back if every receiver has been dropped.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let wait = |envelope| self.inner.send(envelope).map_err(SendTimeoutError::from);
        self.send_or_wait(message, wait).map_err(|error| SendError(error.into_inner()))
    }

    /// Sends a message, blocking for at most `timeout`.
    ///
    /// # Errors
    /// Hands the message back if the time runs out, or every receiver has been dropped.
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_or_wait(message, |envelope| self.inner.send_timeout(envelope, timeout))
    }

    /// Sends a message, blocking until `deadline` at the latest.
    ///
    /// # Errors
    /// As [`send_timeout`](Self::send_timeout).
    pub fn send_deadline(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_or_wait(message, |envelope| self.inner.send_deadline(envelope, deadline))
    }

    /// Sends a message if there is room now.
    ///
    /// # Errors
    /// Hands the message back if the channel is full, or every receiver has been dropped.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.count(message, None::<fn(_) -> _>).map_err(|refusal| match refusal {
            (RejectReason::Full, message) => TrySendError::Full(message),
            (_, message) => TrySendError::Disconnected(message),
        })
    }

    #[inline]
    fn send_or_wait(
        &self,
        message: T,
        wait: impl FnOnce(Envelope<T>) -> Result<(), SendTimeoutError<Envelope<T>>>,
    ) -> Result<(), SendTimeoutError<T>> {
        let reason = |is_timeout| if is_timeout { RejectReason::Timeout } else { RejectReason::Closed };
        let wait = |envelope| wait(envelope).map_err(|error| (reason(error.is_timeout()), error.into_inner()));
        self.count(message, Some(wait)).map_err(|refusal| match refusal {
            (RejectReason::Timeout, message) => SendTimeoutError::Timeout(message),
            (_, message) => SendTimeoutError::Disconnected(message),
        })
    }

    #[inline(always)]
    fn count(
        &self,
        message: T,
        wait: Option<impl FnOnce(Envelope<T>) -> Result<(), RejectedSend<Envelope<T>>>>,
    ) -> Result<(), RejectedSend<T>> {
        if !self.is_bounded {
            let push = |envelope| self.inner.send(envelope).map_err(SendError::into_inner);
            return blocking::push(&self.probe, message, push).map_err(|message| (RejectReason::Closed, message));
        }
        let reason = |is_full| if is_full { RejectReason::Full } else { RejectReason::Closed };
        let try_push = |it| self.inner.try_send(it).map_err(|error| (reason(error.is_full()), error.into_inner()));
        blocking::offer(&self.probe, message, try_push, wait)
    }
}

impl<T> Receiver<T> {
    /// Blocks until there is a message, or until `deadline`.
    ///
    /// # Errors
    /// As [`recv_timeout`](Self::recv_timeout).
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.inner.recv_deadline(deadline).map(|envelope| self.receiver_probe.open(envelope, true))
    }

    /// crossbeam's own receiver, for `select!` and `Select`. Pass everything received from it to [`open`](Self::open),
    /// because a message that is dropped unopened counts as waiting for ever.
    pub fn selectable(&self) -> &crossbeam_channel::Receiver<Envelope<T>> {
        &self.inner
    }

    /// Counts and unwraps what was received from this channel's [`selectable`](Self::selectable).
    ///
    /// # Errors
    /// If `received` is an error, which is returned unchanged.
    pub fn open<E>(&self, received: Result<Envelope<T>, E>) -> Result<T, E> {
        received.map(|envelope| self.receiver_probe.open(envelope, true))
    }
}

/// Implements the methods that the sender and the receiver both have.
macro_rules! end {
    ($name:ident { $($field:ident),* }) => {
        impl<T> $name<T> {
            /// The number of messages waiting.
            pub fn len(&self) -> usize {
                self.inner.len()
            }

            /// Whether no message is waiting.
            pub fn is_empty(&self) -> bool {
                self.inner.is_empty()
            }

            /// Whether a send would have to wait.
            pub fn is_full(&self) -> bool {
                self.inner.is_full()
            }

            /// `None` if the channel is unbounded.
            pub fn capacity(&self) -> Option<usize> {
                self.inner.capacity()
            }

            /// Whether `self` and `other` belong to the same channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.inner.same_channel(&other.inner)
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self { $($field: Clone::clone(&self.$field)),* }
            }
        }
    };
}

end!(Sender { inner, probe, is_bounded });
end!(Receiver { inner, receiver_probe });
