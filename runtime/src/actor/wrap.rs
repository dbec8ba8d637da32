//! Middleware that has a handler's future in its hands.

use std::{
    boxed::Box,
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use super::middleware::Invocation;
use crate::failure::Failure;

/// Wraps the future of each handler of one actor: for a timeout, a span, a task-local or a permit. Add it with
/// [`Props::wrap`](crate::Props::wrap).
///
/// Wrappers nest, the first added outermost, and all are inside any [`Middleware`](crate::Middleware). They outlive
/// restarts. Each costs an allocation for each message.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// # let (runtime, system) = test_system();
/// struct Timeout(Duration);
///
/// impl WrapHandler for Timeout {
///     async fn wrap(&mut self, _: Invocation<'_>, handler: HandlerFuture<'_>) -> Result<(), Failure> {
///         tokio::time::timeout(self.0, handler).await?
///     }
/// }
///
/// let counter = system.spawn(Props::new(|| Counter(7)).wrap(Timeout(Duration::from_secs(60)))).unwrap();
/// assert_eq!(runtime.block_on(counter.ask(Command::Get, Duration::from_secs(5))).unwrap(), 7);
/// # }
/// ```
pub trait WrapHandler: Send + 'static {
    /// Runs the handler, and returns its outcome or another. An error is the actor's failure. If `handler` is dropped
    /// early, so is its message, and the actor's state is as the handler left it at its last `await`.
    fn wrap(
        &mut self,
        invocation: Invocation<'_>,
        handler: HandlerFuture<'_>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// One run of a handler, inside the wrappers that were added later.
///
/// [`WrapHandler`] has an example.
#[must_use = "the message is not handled unless this is awaited"]
pub struct HandlerFuture<'a>(Pin<Box<dyn Future<Output = Result<(), Failure>> + Send + 'a>>);

impl<'a> HandlerFuture<'a> {
    pub(super) fn new(handler: impl Future<Output = Result<(), Failure>> + Send + 'a) -> Self {
        Self(Box::pin(handler))
    }
}

impl Future for HandlerFuture<'_> {
    type Output = Result<(), Failure>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for HandlerFuture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HandlerFuture").finish_non_exhaustive()
    }
}

/// [`WrapHandler`] in the form that a trait object needs.
pub(super) trait AnyWrapper: Send {
    fn around<'a>(&'a mut self, invocation: Invocation<'a>, handler: HandlerFuture<'a>) -> HandlerFuture<'a>;
}

impl<W: WrapHandler> AnyWrapper for W {
    fn around<'a>(&'a mut self, invocation: Invocation<'a>, handler: HandlerFuture<'a>) -> HandlerFuture<'a> {
        HandlerFuture::new(self.wrap(invocation, handler))
    }
}
