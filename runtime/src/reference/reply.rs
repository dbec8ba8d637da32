//! The two ends of one reply.

use core::{
    fmt, mem,
    task::{Context, Poll, Waker},
};

use actorscope::DeadLetterReason;

#[cfg(feature = "std")]
use crate::cell::causes::{self, TellCause};
use crate::{
    cell::ActorCell,
    sync::{Arc, Lock},
};

enum ReplyState<R> {
    Awaited(Waiting),
    /// The reply, or `None` if the `ReplyTo` was dropped without one.
    Completed(Option<R>),
    /// The asker has stopped waiting. A reply now counts as a dead letter of the actor that was asked, if there is one.
    Abandoned(Option<(ActorCell, DeadLetterReason)>),
}

struct Waiting {
    waker: Waker,
    #[cfg(feature = "std")]
    tell_cause: Option<TellCause>,
}

/// Where the answer to an [`ask`](crate::ActorRef::ask) goes. It can be kept, or passed on to another actor.
///
/// Dropping it gives the asker [`AskError::NoReply`](crate::AskError::NoReply) at once.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let counter = system.spawn(|| Counter(7)).unwrap();
/// // `Command::Get` holds a `ReplyTo<u64>`, and the handler calls `reply.send(self.0)`.
/// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 7);
///
/// let ignored = counter.ask(|_dropped: ReplyTo<u64>| Command::Add(1), Duration::from_secs(5)).await;
/// assert!(matches!(ignored, Err(AskError::NoReply)));
/// # });
/// ```
pub struct ReplyTo<R>(Option<Arc<Lock<ReplyState<R>>>>);

impl<R> ReplyTo<R> {
    /// Replies. If the asker has given up, the reply is a dead letter.
    pub fn send(mut self, reply: R) {
        self.complete(Some(reply));
    }

    /// Whether the asker has given up, so that the work can be skipped.
    pub fn is_closed(&self) -> bool {
        self.0.as_ref().is_none_or(|state| state.with(|state| matches!(state, ReplyState::Abandoned(..))))
    }

    /// Has the failure sent to `cause_to` if this is dropped by a handler that fails.
    #[cfg(feature = "std")]
    pub(super) fn with_cause_to(self, cause_to: ReplyTo<crate::failure::Failure>) -> Self {
        let tell_cause: TellCause = alloc::boxed::Box::new(move |failure| cause_to.send(failure));
        if let Some(state) = &self.0 {
            state.with(|state| match state {
                ReplyState::Awaited(waiting) => waiting.tell_cause.replace(tell_cause),
                _ => Some(tell_cause),
            });
        }
        self
    }

    fn complete(&mut self, reply: Option<R>) {
        let (Some(state), is_reply) = (self.0.take(), reply.is_some()) else { return };
        match state.with(|state| mem::replace(state, ReplyState::Completed(reply))) {
            ReplyState::Awaited(waiting) => {
                #[cfg(feature = "std")]
                waiting.tell_cause.filter(|_| !is_reply).into_iter().for_each(causes::defer);
                waiting.waker.wake();
            }
            ReplyState::Abandoned(Some((cell, reason))) if is_reply => {
                cell.dead_letter(reason, core::any::type_name::<R>())
            }
            _ => {}
        }
    }
}

impl<R> Drop for ReplyTo<R> {
    fn drop(&mut self) {
        self.complete(None);
    }
}

impl<R> fmt::Debug for ReplyTo<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyTo").finish_non_exhaustive()
    }
}

pub(crate) struct ReplyReceiver<'a, R> {
    /// The actor whose dead letter a late reply is.
    pub(super) asked: Option<&'a ActorCell>,
    /// It is `None` once the wait has ended.
    state: Option<Arc<Lock<ReplyState<R>>>>,
}

impl<'a, R> ReplyReceiver<'a, R> {
    pub(super) fn ended() -> Self {
        Self { asked: None, state: None }
    }

    /// Starts a receiver that had [`ended`](Self::ended), for a question to `asked`.
    #[inline]
    pub(super) fn open(&mut self, asked: &'a ActorCell, waker: &Waker) -> ReplyTo<R> {
        let reply_to;
        (reply_to, *self) = Self::new(waker);
        self.asked = Some(asked);
        reply_to
    }

    /// The reply wakes `waker`, unless a poll has given another.
    #[inline]
    pub(crate) fn new(waker: &Waker) -> (ReplyTo<R>, Self) {
        let state = Arc::new(Lock::new(ReplyState::Awaited(Waiting {
            waker: waker.clone(),
            #[cfg(feature = "std")]
            tell_cause: None,
        })));
        (ReplyTo(Some(state.clone())), Self { asked: None, state: Some(state) })
    }

    /// Gives `None` if the `ReplyTo` was dropped, and at any later poll.
    #[inline]
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<R>> {
        let Some(state) = &self.state else { return Poll::Ready(None) };
        let poll = state.with(|state| match state {
            ReplyState::Awaited(waiting) => {
                waiting.waker.clone_from(cx.waker());
                Poll::Pending
            }
            ReplyState::Completed(reply) => Poll::Ready(reply.take()),
            ReplyState::Abandoned(_) => Poll::Ready(None),
        });
        if poll.is_ready() {
            self.state = None;
        }
        poll
    }

    /// Stops waiting for the reply. Returns the reply if it arrived just before that.
    pub(super) fn abandon(&mut self, reason: DeadLetterReason) -> Option<R> {
        let state = self.state.take()?;
        let abandoned = ReplyState::Abandoned(self.asked.map(|asked| (asked.clone(), reason)));
        match state.with(|state| mem::replace(state, abandoned)) {
            ReplyState::Completed(reply) => reply,
            _ => None,
        }
    }
}

impl<R> Drop for ReplyReceiver<'_, R> {
    #[inline]
    fn drop(&mut self) {
        if self.state.is_some()
            && let Some((_reply, asked)) = self.abandon(DeadLetterReason::Closed).zip(self.asked)
        {
            asked.dead_letter(DeadLetterReason::Closed, core::any::type_name::<R>());
        }
    }
}
