//! The sending half of an unbounded channel.

use tokio::sync::mpsc::{self as tokio_mpsc, error::SendError};

use super::{
    Envelope, UnboundedReceiver, handle_traits,
    maybe_stamped::{MaybeStamped, UnboundedTx, WeakUnboundedTx},
    sender_pair,
};
use crate::{MailboxName, MailboxProbe, Measures, ObservabilityHub, QueueKind, RejectReason};

/// Like [`tokio::sync::mpsc::unbounded_channel`], and reported to the installed hub under `name`.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let (tx, mut rx) = actorscope::mpsc::unbounded_channel("orders");
/// tx.send(7).unwrap();
/// assert_eq!(rx.recv().await, Some(7));
/// # }
/// ```
pub fn unbounded_channel<'a, T>(name: impl Into<MailboxName<'a>>) -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    unbounded_channel_in(&ObservabilityHub::installed(), name)
}

/// Like [`unbounded_channel`], on a hub of the caller's choice.
///
/// ```
/// use actorscope::{ObservabilityHub, QueueKind::User, mpsc};
///
/// let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// let (tx, _rx) = mpsc::unbounded_channel_in(&hub, "orders");
/// tx.send(7).unwrap();
/// assert_eq!(hub.sync_handle().unwrap().slots().next().unwrap().queue(User).length(), 1);
/// ```
pub fn unbounded_channel_in<'a, T>(
    hub: &ObservabilityHub,
    name: impl Into<MailboxName<'a>>,
) -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let measures = Measures::USER_QUEUE | Measures::REJECTIONS;
    let probe = MailboxProbe::builder(name).hub(hub).measures(measures).single_consumer().channel_of::<T>().build();
    let (tx, rx) = if probe.is_enabled() {
        let (tx, rx) = tokio_mpsc::unbounded_channel();
        (MaybeStamped::Stamped(tx), MaybeStamped::Stamped(rx))
    } else {
        let (tx, rx) = tokio_mpsc::unbounded_channel();
        (MaybeStamped::Bare(tx, ()), MaybeStamped::Bare(rx, ()))
    };
    (UnboundedSender { inner: tx, probe: probe.clone() }, UnboundedReceiver::new(rx, probe))
}

/// Sends to an unbounded channel, like [`tokio::sync::mpsc::UnboundedSender`].
///
/// ```
/// let (tx, rx) = actorscope::mpsc::unbounded_channel("orders");
/// assert!(tx.send(7).is_ok());
/// drop(rx);
/// assert_eq!(tx.send(8).unwrap_err().0, 8);
/// ```
pub struct UnboundedSender<T> {
    inner: UnboundedTx<T>,
    pub(super) probe: MailboxProbe,
}

/// An [`UnboundedSender`] that does not keep its channel open, like [`tokio::sync::mpsc::WeakUnboundedSender`].
///
/// ```
/// let (tx, _rx) = actorscope::mpsc::unbounded_channel::<u32>("orders");
/// let weak = tx.downgrade();
/// drop(tx);
/// assert!(weak.upgrade().is_none());
/// ```
pub struct WeakUnboundedSender<T> {
    inner: WeakUnboundedTx<T>,
    probe: MailboxProbe,
}

sender_pair!(UnboundedSender, WeakUnboundedSender);

impl<T> UnboundedSender<T> {
    /// Sends a message, without waiting.
    ///
    /// # Errors
    /// Hands the message back if the channel is closed.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let tx = match &self.inner {
            MaybeStamped::Bare(tx, ()) => return tx.send(message),
            MaybeStamped::Stamped(tx) => tx,
        };
        // An unbounded channel has no room to reserve, so the message is counted before the send is known to succeed.
        // Checking for a close first means that only a send which races with the close has to retract its count.
        if self.probe.is_refusing() {
            self.probe.reject(RejectReason::Closed);
            return Err(SendError(message));
        }
        tx.send(Envelope::enqueue(&self.probe, message)).map_err(|SendError(envelope)| {
            self.probe.retract(QueueKind::User);
            self.probe.reject(RejectReason::Closed);
            SendError(envelope.message)
        })
    }
}
