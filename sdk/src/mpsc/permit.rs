//! Room in a bounded channel. Holding it counts nothing; the message counts when it is sent.

use core::iter::FusedIterator;

use tokio::sync::mpsc as tokio_mpsc;

use super::{Envelope, Sender, handle_traits};
use crate::MailboxProbe;

/// Room for one message, like [`tokio::sync::mpsc::Permit`]. Dropping it gives the room back.
///
/// ```
/// let (tx, _rx) = actorscope::mpsc::channel::<u32>("orders", 1);
/// let permit = tx.try_reserve().unwrap();
/// assert_eq!(tx.capacity(), 0);
/// drop(permit);
/// assert_eq!(tx.capacity(), 1);
/// ```
pub struct Permit<'a, T> {
    pub(super) inner: tokio_mpsc::Permit<'a, Envelope<T>>,
    pub(super) probe: &'a MailboxProbe,
}

handle_traits!(Permit<'_>);

impl<T> Permit<'_, T> {
    /// Sends a message. If the receiver has been dropped meanwhile, it is abandoned.
    pub fn send(self, value: T) {
        self.inner.send(Envelope::enqueue(self.probe, value));
    }
}

/// Room for several messages, like [`tokio::sync::mpsc::PermitIterator`].
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let (tx, rx) = actorscope::mpsc::channel("orders", 8);
/// for (permit, order) in tx.reserve_many(2).await.unwrap().zip([7, 8]) {
///     permit.send(order);
/// }
/// assert_eq!(rx.len(), 2);
/// # }
/// ```
pub struct PermitIterator<'a, T> {
    pub(super) inner: tokio_mpsc::PermitIterator<'a, Envelope<T>>,
    pub(super) probe: &'a MailboxProbe,
}

handle_traits!(PermitIterator<'_>);

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.inner.next().map(|inner| Permit { inner, probe: self.probe })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}
impl<T> FusedIterator for PermitIterator<'_, T> {}

/// Room for one message, together with its sender, like [`tokio::sync::mpsc::OwnedPermit`].
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let (tx, mut rx) = actorscope::mpsc::channel("orders", 8);
/// let permit = tx.reserve_owned().await.unwrap();
/// tokio::spawn(async move { permit.send(7) });
/// assert_eq!(rx.recv().await, Some(7));
/// # }
/// ```
pub struct OwnedPermit<T> {
    pub(super) inner: tokio_mpsc::OwnedPermit<Envelope<T>>,
    pub(super) probe: MailboxProbe,
}

handle_traits!(OwnedPermit);

impl<T> OwnedPermit<T> {
    /// Sends a message, and returns the sender. If the receiver has been dropped meanwhile, the message is abandoned.
    pub fn send(self, value: T) -> Sender<T> {
        Sender { inner: self.inner.send(Envelope::enqueue(&self.probe, value)), probe: self.probe }
    }

    /// Gives the room back, and returns the sender.
    pub fn release(self) -> Sender<T> {
        Sender { inner: self.inner.release(), probe: self.probe }
    }

    /// Whether both permits belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.inner.same_channel(&other.inner)
    }

    /// Whether this permit belongs to that sender's channel.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.inner.same_channel_as_sender(&sender.inner)
    }
}
