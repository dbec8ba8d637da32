//! The signals that end a command.

use std::{
    future::poll_fn,
    io,
    task::{Context, Poll},
};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signals that ask a program to end, caught from the moment this is made.
pub(super) struct StopSignals(Vec<Signal>);

impl StopSignals {
    pub(super) fn new() -> io::Result<Self> {
        Self::of(&[SignalKind::terminate(), SignalKind::interrupt()])
    }

    /// Also catches those that would leave the terminal as a full-screen view has set it.
    pub(super) fn for_terminal() -> io::Result<Self> {
        Self::of(&[SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()])
    }

    fn of(kinds: &[SignalKind]) -> io::Result<Self> {
        kinds.iter().copied().map(signal).collect::<Result<_, _>>().map(Self)
    }

    pub(super) async fn next(&mut self) {
        let has_come = |signal: &mut Signal, cx: &mut Context<'_>| signal.poll_recv(cx).is_ready();
        poll_fn(|cx| if self.0.iter_mut().any(|it| has_come(it, cx)) { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}
