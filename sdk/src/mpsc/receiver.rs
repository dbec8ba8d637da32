//! The receiving halves. tokio's two have no trait in common, so one macro writes both.

use std::{
    convert::Infallible,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
    vec::Vec,
};

use futures_core::Stream;
use tokio::sync::mpsc::{self as tokio_mpsc, error::TryRecvError};

use super::{
    Envelope, handle_traits,
    maybe_stamped::{MaybeStamped, either},
};
use crate::{Handling, MailboxProbe, MessageType, Stamp, probe::task::ConsumerLocation};

/// The most envelopes that a receiver keeps room for between two calls of `recv_many`.
const KEPT_BATCH: usize = 4096;

/// The consumer's side of the probe.
struct ReceiverProbe {
    probe: MailboxProbe,
    last: Stamp,
    location: ConsumerLocation,
    /// The handle that `Handling` guards clone. Cloning the probe itself would change a reference count in memory that
    /// every sender reads.
    for_guards: Option<Arc<MailboxProbe>>,
}

impl ReceiverProbe {
    fn new(probe: MailboxProbe) -> Self {
        let for_guards = probe.is_enabled().then(|| Arc::new(probe.clone()));
        Self { for_guards, probe, last: Stamp::default(), location: ConsumerLocation::default() }
    }

    #[inline]
    fn open<T>(&mut self, Envelope { stamp, message }: Envelope<T>) -> T {
        self.probe.receive(stamp, &mut self.location);
        self.last = stamp;
        message
    }

    fn open_all<T>(&mut self, batch: &mut Vec<Envelope<T>>, buffer: &mut Vec<T>) {
        buffer.extend(batch.drain(..).map(|envelope| self.open(envelope)));
        batch.shrink_to(KEPT_BATCH);
    }

    #[inline]
    fn handling(&self, message_type: MessageType) -> Handling {
        Handling::start(self.for_guards.as_ref(), message_type, self.last)
    }
}

impl Drop for ReceiverProbe {
    fn drop(&mut self) {
        self.probe.refuse_from_now_on();
        self.probe.close();
        self.location.leave(&self.probe);
    }
}

/// The future of `recv`. It is written by hand because, unlike `poll_fn`, it is then always inlined.
struct RecvFuture<'a, R>(&'a mut R);

impl<R: Stream + Unpin> Future for RecvFuture<'_, R> {
    type Output = Option<R::Item>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut *self.0).poll_next(cx)
    }
}

/// Evaluates to the stamped end. If the channel has no stamps, it makes the enclosing function return the given call on
/// the bare end.
macro_rules! stamped {
    ($channel_end:expr, else $($call:tt)+) => {
        match &mut $channel_end {
            MaybeStamped::Bare(rx, _) => return rx.$($call)+,
            MaybeStamped::Stamped(rx) => rx,
        }
    };
}

macro_rules! receiver {
    ($(#[$doc:meta])* $name:ident, $may_be_bare:ty) => {
        $(#[$doc])*
        pub struct $name<T> {
            inner: MaybeStamped<tokio_mpsc::$name<T>, tokio_mpsc::$name<Envelope<T>>, $may_be_bare>,
            /// This is dropped after `inner`, so that no send is refused before the channel is closed.
            receiver_probe: ReceiverProbe,
            /// The buffer for `recv_many`, which is empty between calls. The mutex is never locked; it only keeps the
            /// receiver `Sync` for any `T: Send`.
            batch: Mutex<Vec<Envelope<T>>>,
        }

        handle_traits!($name);

        impl<T> $name<T> {
            pub(super) fn new(
                inner: MaybeStamped<tokio_mpsc::$name<T>, tokio_mpsc::$name<Envelope<T>>, $may_be_bare>,
                probe: MailboxProbe,
            ) -> Self {
                Self { receiver_probe: ReceiverProbe::new(probe), inner, batch: Mutex::default() }
            }

            /// The next message, or `None` once the channel is closed and empty. Cancel safe.
            ///
            /// ```
            /// # #[tokio::main(flavor = "current_thread")]
            /// # async fn main() {
            /// let (tx, mut rx) = actorscope::mpsc::channel("orders", 8);
            /// tx.send(7).await.unwrap();
            /// drop(tx);
            /// assert_eq!(rx.recv().await, Some(7));
            /// assert_eq!(rx.recv().await, None);
            /// # }
            /// ```
            #[inline]
            pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
                RecvFuture(self)
            }

            /// Waits for a message, then adds up to `limit` to `buffer` and returns how many. Cancel safe.
            ///
            /// It returns 0 only if `limit` is, or once the channel is closed and empty.
            ///
            /// ```
            /// # #[tokio::main(flavor = "current_thread")]
            /// # async fn main() {
            /// let (tx, mut rx) = actorscope::mpsc::channel("orders", 8);
            /// (1..=3).for_each(|order| tx.try_send(order).unwrap());
            ///
            /// let mut batch = Vec::new();
            /// assert_eq!(rx.recv_many(&mut batch, 2).await, 2);
            /// assert_eq!(batch, [1, 2]);
            /// # }
            /// ```
            pub async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                poll_fn(|cx| self.poll_recv_many(cx, buffer, limit)).await
            }

            /// The next message, without waiting.
            ///
            /// ```
            /// use actorscope::mpsc::{channel, error::TryRecvError};
            ///
            /// let (tx, mut rx) = channel("orders", 8);
            /// assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
            /// tx.try_send(7).unwrap();
            /// assert_eq!(rx.try_recv(), Ok(7));
            /// ```
            ///
            /// # Errors
            /// If the channel is empty. The error says whether it is closed too.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                stamped!(self.inner, else try_recv()).try_recv().map(|envelope| self.receiver_probe.open(envelope))
            }

            /// [`recv`](Self::recv) for synchronous code.
            ///
            /// # Panics
            /// In an asynchronous context.
            #[track_caller]
            pub fn blocking_recv(&mut self) -> Option<T> {
                self.receiver_probe.location.blocks = true;
                stamped!(self.inner, else blocking_recv()).blocking_recv().map(|envelope| self.receiver_probe.open(envelope))
            }

            /// [`recv_many`](Self::recv_many) for synchronous code.
            ///
            /// # Panics
            /// In an asynchronous context.
            #[track_caller]
            pub fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                let rx = stamped!(self.inner, else blocking_recv_many(buffer, limit));
                let batch = self.batch.get_mut().unwrap_or_else(PoisonError::into_inner);
                let count = rx.blocking_recv_many(batch, limit);
                self.receiver_probe.location.blocks = true;
                self.receiver_probe.open_all(batch, buffer);
                count
            }

            /// [`recv`](Self::recv) for a hand-written future. Only the last caller is woken.
            #[inline]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                let rx = stamped!(self.inner, else poll_recv(cx));
                rx.poll_recv(cx).map(|envelope| envelope.map(|envelope| self.receiver_probe.open(envelope)))
            }

            /// [`recv_many`](Self::recv_many) for a hand-written future. Only the last caller is woken.
            pub fn poll_recv_many(&mut self, cx: &mut Context<'_>, buffer: &mut Vec<T>, limit: usize) -> Poll<usize> {
                let rx = stamped!(self.inner, else poll_recv_many(cx, buffer, limit));
                let batch = self.batch.get_mut().unwrap_or_else(PoisonError::into_inner);
                let poll = rx.poll_recv_many(cx, batch, limit);
                self.receiver_probe.open_all(batch, buffer);
                poll
            }

            /// Marks the last message as being handled, under the short name of `T`, until the guard is dropped.
            ///
            /// This gives handler times, and lets a stall be traced to its handler. The guard may be held across `await`.
            #[inline]
            pub fn handling(&self) -> Handling {
                self.receiver_probe.handling(self.receiver_probe.probe.message_type_of::<T>())
            }

            /// Like [`handling`](Self::handling), under another name, such as an enum's variant.
            #[inline]
            pub fn handling_as(&self, message_type: &'static str) -> Handling {
                self.receiver_probe.handling(self.receiver_probe.probe.message_type(message_type))
            }

            /// Refuses further sends. What is waiting can still be received.
            pub fn close(&mut self) {
                either!(&mut self.inner, rx => rx.close());
                self.receiver_probe.probe.refuse_from_now_on();
            }

            /// Whether the channel was closed, or every sender dropped.
            pub fn is_closed(&self) -> bool {
                either!(&self.inner, rx => rx.is_closed())
            }

            /// Whether no message is waiting.
            pub fn is_empty(&self) -> bool {
                either!(&self.inner, rx => rx.is_empty())
            }

            /// The number of messages waiting.
            pub fn len(&self) -> usize {
                either!(&self.inner, rx => rx.len())
            }

            /// The number of senders.
            pub fn sender_strong_count(&self) -> usize {
                either!(&self.inner, rx => rx.sender_strong_count())
            }

            /// The number of weak senders.
            pub fn sender_weak_count(&self) -> usize {
                either!(&self.inner, rx => rx.sender_weak_count())
            }
        }

        impl<T> Unpin for $name<T> {}

        impl<T> Stream for $name<T> {
            type Item = T;

            #[inline]
            fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.get_mut().poll_recv(cx)
            }
        }
    };
}

receiver! {
    /// Receives from a bounded channel, like [`tokio::sync::mpsc::Receiver`].
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let (tx, mut rx) = actorscope::mpsc::channel("orders", 8);
    /// tx.send(7).await.unwrap();
    /// rx.close();
    /// assert!(tx.send(8).await.is_err());
    /// assert_eq!(rx.recv().await, Some(7));
    /// # }
    /// ```
    Receiver, Infallible
}

receiver! {
    /// Receives from an unbounded channel, like [`tokio::sync::mpsc::UnboundedReceiver`].
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// use futures_util::StreamExt;
    ///
    /// let (tx, rx) = actorscope::mpsc::unbounded_channel("orders");
    /// (1..=3).for_each(|order| tx.send(order).unwrap());
    /// drop(tx);
    /// assert_eq!(rx.collect::<Vec<_>>().await, [1, 2, 3]);
    /// # }
    /// ```
    UnboundedReceiver, ()
}

impl<T> Receiver<T> {
    /// The room that is neither filled nor reserved.
    pub fn capacity(&self) -> usize {
        either!(&self.inner, rx => rx.capacity())
    }

    /// The size that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        either!(&self.inner, rx => rx.max_capacity())
    }
}
