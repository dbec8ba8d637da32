//! The channels of [`std::sync::mpsc`], observed. Only the constructors differ, by taking a name first.
//!
//! ```
//! use actorscope::std_mpsc as mpsc;
//!
//! let (tx, rx) = mpsc::sync_channel::<u32>("orders", 1024);
//! tx.send(7).unwrap();
//! drop(tx);
//! for order in &rx {
//!     let _handling = rx.handling_as("Order"); // optional
//!     assert_eq!(order, 7);
//! }
//! ```

use core::time::Duration;
use std::sync::mpsc as std_channel;
pub use std::sync::mpsc::{RecvError, RecvTimeoutError, SendError, TryRecvError, TrySendError};

use super::blocking::{self, BlockingReceiverProbe, Envelope, RejectedSend, opaque_debug, receiver};
use crate::{Handling, MailboxName, MailboxProbe, RejectReason};

/// Like [`std::sync::mpsc::channel`], and reported under `name`.
///
/// ```
/// let (tx, rx) = actorscope::std_mpsc::channel("orders");
/// tx.send(7).unwrap();
/// assert_eq!(rx.recv(), Ok(7));
/// ```
pub fn channel<'a, T>(name: impl Into<MailboxName<'a>>) -> (Sender<T>, Receiver<T>) {
    let ((tx, rx), probe) = (std_channel::channel(), blocking::describe::<T>(name, None).single_consumer().build());
    (
        Sender { inner: tx, probe: probe.clone() },
        Receiver { inner: rx, receiver_probe: BlockingReceiverProbe::new(probe) },
    )
}

/// Like [`std::sync::mpsc::sync_channel`], and reported under `name`.
///
/// ```
/// let (tx, rx) = actorscope::std_mpsc::sync_channel("orders", 1);
/// std::thread::spawn(move || (1..=3).for_each(|order| tx.send(order).unwrap()));
/// assert_eq!(Vec::from_iter(rx), [1, 2, 3]);
/// ```
pub fn sync_channel<'a, T>(name: impl Into<MailboxName<'a>>, bound: usize) -> (SyncSender<T>, Receiver<T>) {
    let ((tx, rx), probe) =
        (std_channel::sync_channel(bound), blocking::describe::<T>(name, Some(bound)).single_consumer().build());
    (
        SyncSender { inner: tx, probe: probe.clone() },
        Receiver { inner: rx, receiver_probe: BlockingReceiverProbe::new(probe) },
    )
}

/// Like [`std::sync::mpsc::Sender`].
///
/// ```
/// use actorscope::std_mpsc::{SendError, channel};
///
/// let (tx, rx) = channel("orders");
/// assert_eq!(tx.send(7), Ok(()));
/// drop(rx);
/// assert_eq!(tx.send(8), Err(SendError(8)));
/// ```
pub struct Sender<T> {
    inner: std_channel::Sender<Envelope<T>>,
    probe: MailboxProbe,
}

/// Like [`std::sync::mpsc::SyncSender`].
///
/// ```
/// use actorscope::std_mpsc::{TrySendError, sync_channel};
///
/// let (tx, _rx) = sync_channel("orders", 1);
/// tx.send(7).unwrap();
/// assert_eq!(tx.try_send(8), Err(TrySendError::Full(8)));
/// ```
pub struct SyncSender<T> {
    inner: std_channel::SyncSender<Envelope<T>>,
    probe: MailboxProbe,
}

/// Like [`std::sync::mpsc::Receiver`].
///
/// ```
/// use actorscope::std_mpsc::{TryRecvError, channel};
///
/// let (tx, rx) = channel("orders");
/// assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
/// tx.send(7).unwrap();
/// assert_eq!(rx.recv(), Ok(7));
/// ```
pub struct Receiver<T> {
    inner: std_channel::Receiver<Envelope<T>>,
    receiver_probe: BlockingReceiverProbe,
}

receiver!(is_exclusive: true);
opaque_debug!(Sender, SyncSender);

impl<T> Sender<T> {
    /// Sends a message, without waiting.
    ///
    /// # Errors
    /// Hands the message back if the receiver has been dropped.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        blocking::push(&self.probe, message, |it| self.inner.send(it).map_err(|error| error.0)).map_err(SendError)
    }
}

impl<T> SyncSender<T> {
    /// Sends a message, blocking until there is room.
    ///
    /// # Errors
    /// Hands the message back if the receiver has been dropped.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let wait = |envelope| self.inner.send(envelope).map_err(|error| (RejectReason::Closed, error.0));
        blocking::offer(&self.probe, message, |it| self.try_push(it), Some(wait)).map_err(|(_, it)| SendError(it))
    }

    /// Sends a message if there is room now.
    ///
    /// # Errors
    /// Hands the message back if the channel is full, or the receiver has been dropped.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let sent = blocking::offer(&self.probe, message, |it| self.try_push(it), None::<fn(_) -> _>);
        sent.map_err(|refusal| match refusal {
            (RejectReason::Full, message) => TrySendError::Full(message),
            (_, message) => TrySendError::Disconnected(message),
        })
    }

    #[inline]
    fn try_push(&self, envelope: Envelope<T>) -> Result<(), RejectedSend<Envelope<T>>> {
        self.inner.try_send(envelope).map_err(|error| match error {
            TrySendError::Full(envelope) => (RejectReason::Full, envelope),
            TrySendError::Disconnected(envelope) => (RejectReason::Closed, envelope),
        })
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), probe: self.probe.clone() }
    }
}

impl<T> Clone for SyncSender<T> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), probe: self.probe.clone() }
    }
}
