//! Carries the `tracing` span that a message was sent in to the handler that gets it.
//!
//! The sender's span gets two children: one for the wait in the mailbox, and one for the handler.

use core::{cell::Cell, fmt::Display, future::poll_fn, pin::Pin};

use tracing::{Span, dispatcher::with_default, field::Empty, level_filters::LevelFilter};

use crate::failure::Failure;

/// A span stays open for as long as its descendants do. So a trace has to end somewhere, or actors that keep sending
/// each other messages would build a chain of spans that is never freed.
const MOST_HOPS: u8 = 64;

std::thread_local! {
    /// How many mailboxes the trace of the running handler has passed through.
    static HOPS: Cell<u8> = const { Cell::new(0) };
}

/// Where a message comes from, or where a handler or a piped future runs.
#[derive(Clone)]
pub(crate) struct Origin {
    span: Span,
    hops: u8,
}

/// Whether spans follow messages, and any subscriber is installed. It costs one load.
#[inline]
pub(crate) fn is_on() -> bool {
    cfg!(feature = "spans") && LevelFilter::current() != LevelFilter::OFF
}

impl Origin {
    /// The caller's span, if it is in one.
    pub(crate) fn current() -> Option<Self> {
        let (span, hops) = (is_on().then(Span::current)?, HOPS.get());
        (!span.is_disabled() && hops < MOST_HOPS && !is_too_deep(&span)).then_some(Self { span, hops })
    }

    /// Starts a message's wait in a mailbox.
    pub(crate) fn queued(self, actor: &dyn Display, message_type: &'static str) -> Trace {
        Trace { _wait: tracing::info_span!(parent: &self.span, "mailbox", %actor, message_type), origin: self }
    }

    pub(crate) fn stashed(self, actor: &dyn Display, message_type: &'static str) -> Trace {
        Trace { _wait: tracing::info_span!(parent: &self.span, "stash", %actor, message_type), origin: self }
    }

    /// Polls a future in this span.
    pub(crate) async fn run<F: Future + ?Sized>(&self, mut future: Pin<&mut F>) -> F::Output {
        struct RestoreHops(u8);

        impl Drop for RestoreHops {
            fn drop(&mut self) {
                HOPS.set(self.0);
            }
        }

        poll_fn(|cx| {
            let _outer = (RestoreHops(HOPS.replace(self.hops)), self.span.enter());
            future.as_mut().poll(cx)
        })
        .await
    }
}

#[cfg(not(feature = "spans"))]
fn is_too_deep(_: &Span) -> bool {
    true
}

/// The count of hops is lost where a handler passes its span to a task of its own, so the spans above are counted too.
#[cfg(feature = "spans")]
fn is_too_deep(span: &Span) -> bool {
    use tracing_subscriber::registry::{LookupSpan, Registry};

    const MOST_DEPTH: usize = 256;
    let farthest = span.with_subscriber(|(id, subscriber)| {
        Some(subscriber.downcast_ref::<Registry>()?.span(id)?.scope().nth(MOST_DEPTH)?.id())
    });
    farthest.flatten().is_some()
}

/// What a waiting message carries. Dropping it ends the span of its wait.
pub(crate) struct Trace {
    _wait: Span,
    origin: Origin,
}

impl Trace {
    /// Ends the wait, and runs the handler in a span of its own, or in the sender's if a filter has turned that off.
    pub(crate) async fn handle(
        self,
        actor: &(dyn Display + Sync),
        message_type: &'static str,
        handler: Pin<&mut (dyn Future<Output = Result<(), Failure>> + Send)>,
    ) -> Result<(), Failure> {
        let Self { _wait: wait, origin: Origin { span: parent, hops } } = self;
        drop(wait);
        let make =
            || tracing::info_span!(parent: &parent, "handle", %actor, message_type, otel.status_description = Empty);
        // This thread may have another subscriber than the sender's, to which the parent's id would mean nothing.
        let own = parent.with_subscriber(|(_, of_sender)| with_default(of_sender, make)).unwrap_or_else(Span::none);
        let span = if own.is_disabled() { parent } else { own.clone() };
        let outcome = Origin { span, hops: hops + 1 }.run(handler).await;
        if let Err(failure) = &outcome {
            own.record("otel.status_description", tracing::field::display(failure));
        }
        outcome
    }
}
