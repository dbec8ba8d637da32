//! A message on its way through an observed reference.

use core::fmt;

use crate::adapters::message_guard::MessageGuard;

/// A message with its time of sending. `on_undelivered` gets these in place of the bare messages.
///
/// [`observe!`](super::observe) has an actor take them. For a generic one, write:
///
/// ```text
/// impl<T, M: Send + 'static> Message<Stamped<M>> for Pool<T> where Self: Message<M> {
///     type Reply = <Self as Message<M>>::Reply;
///
///     fn name() -> &'static str { <Self as Message<M>>::name() }
///
///     async fn handle(&mut self, message: Stamped<M>, ctx: &mut Context<Self, Self::Reply>) -> Self::Reply {
///         self.handle(message.open(), ctx).await
///     }
/// }
/// ```
pub struct Stamped<M> {
    pub(super) guard: MessageGuard,
    pub(super) message: M,
}

impl<M> Stamped<M> {
    /// Unwraps the message for its handler, and counts it as dequeued.
    #[inline]
    pub fn open(mut self) -> M {
        self.guard.take().0.took_in_handler();
        self.into_inner()
    }

    /// Unwraps the message, and counts it as abandoned.
    #[inline]
    pub fn into_inner(self) -> M {
        self.message
    }

    /// Unwraps the message of a send that was refused, and counts nothing.
    pub(super) fn take_back(mut self) -> M {
        self.guard.disarm();
        self.into_inner()
    }
}

impl<M> fmt::Debug for Stamped<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stamped").finish_non_exhaustive()
    }
}
