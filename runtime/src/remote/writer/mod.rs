//! The `EndpointWriterMailbox`: the messages for one peer, from their send until the peer's receipt for them.
//!
//! Each remote actor has a lane. A lane sends while its actor's window is open, so a slow actor holds up only its own.
//! The lanes share the capacity, and a lane that is nearly empty may go past it, so a slow actor that has filled the
//! mailbox shuts no other out. This file is the senders' side, and `ledger` the link's.

mod ledger;
mod watch;

use core::{future::poll_fn, pin::pin};
use std::{string::String, sync::Arc, vec::Vec};

use actorscope::{BlockedSend, MailboxProbe, Wait};
pub use ledger::Counts;
use ledger::Ledger;
use tokio::sync::{Notify, Semaphore, futures::OwnedNotified, oneshot};
use watch::Watch;

use super::{ErrorKind, error::Problem, lock::Lock, wire::Frame};
use crate::{ActorSystem, RejectReason};

/// An encoded message.
pub(super) struct Letter {
    pub(super) message_type: &'static str,
    pub(super) question: Option<u64>,
    pub(super) payload: Vec<u8>,
}

/// How a question ended.
pub(super) enum Answer {
    Reply(Vec<u8>),
    /// The actor never got it.
    NotDelivered(Problem),
    /// The actor got it, or may have.
    Failed(Problem),
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    ledger: Lock<Ledger>,
}

/// What senders use without the ledger's lock.
struct Shared {
    watch: Watch,
    /// A permit for each free place. It is closed with the mailbox.
    room: Semaphore,
    /// There may be a frame to send.
    has_work: Notify,
    /// The link has come up, there is room past the capacity again, or the mailbox has been closed.
    changed: Arc<Notify>,
    emptied: Notify,
}

/// Why a letter was not taken.
enum Refusal {
    Closed,
    /// With the signal that it may now go past the capacity.
    Full(Letter, OwnedNotified),
}

impl Writer {
    pub(super) fn new(system: ActorSystem, name: String, capacity: usize, snapshot_interval: u16) -> Self {
        let shared = Arc::new(Shared {
            watch: Watch::new(system, name, capacity, snapshot_interval),
            room: Semaphore::new(capacity),
            has_work: Notify::new(),
            changed: Arc::default(),
            emptied: Notify::new(),
        });
        Self { ledger: Lock::new(Ledger::new(shared.clone(), capacity)), shared }
    }

    pub(super) fn try_push(&self, actor: &Arc<str>, letter: Letter) -> Result<(), Problem> {
        self.offer(actor, letter).map_err(|refusal| match refusal {
            Refusal::Closed => closed(),
            Refusal::Full(..) => Problem::new(ErrorKind::Full, "the peer's mailbox is full"),
        })
    }

    /// Cancel safe: the letter is taken in the poll that returns.
    pub(super) async fn push(&self, actor: &Arc<str>, letter: Letter) -> Result<(), Problem> {
        let Err(refusal) = self.offer(actor, letter) else { return Ok(()) };
        let Refusal::Full(letter, may_exceed) = refusal else { return Err(closed()) };
        let blocked = Blocked::start(&self.shared.watch.probe);
        let mut waiting = pin!(self.wait_for_room(actor, letter, may_exceed));
        poll_fn(|cx| {
            blocked.send.iter().for_each(BlockedSend::renew);
            waiting.as_mut().poll(cx)
        })
        .await
    }

    async fn wait_for_room(&self, actor: &Arc<str>, letter: Letter, may_exceed: OwnedNotified) -> Result<(), Problem> {
        // Made once, so that the sender keeps its place in the line.
        let mut place = pin!(self.shared.room.acquire());
        let mut refusal = Refusal::Full(letter, may_exceed);
        while let Refusal::Full(letter, may_exceed) = refusal {
            let has_place = tokio::select! {
                biased;
                permit = &mut place => permit.map(|permit| permit.forget()).is_ok(),
                () = may_exceed => false,
            };
            match self.ledger.with(|ledger| ledger.accept(actor, letter, has_place)) {
                Ok(()) => return Ok(()),
                Err(again) => refusal = again,
            }
        }
        Err(closed())
    }

    fn offer(&self, actor: &Arc<str>, letter: Letter) -> Result<(), Refusal> {
        let has_place = self.shared.room.try_acquire().map(|permit| permit.forget()).is_ok();
        self.ledger.with(|ledger| ledger.accept(actor, letter, has_place))
    }

    /// Counts a send that was refused. As with a local mailbox, it is a dead letter too, unless for want of room.
    pub(super) fn refused(&self, actor: &str, message_type: &'static str, kind: ErrorKind) {
        let watch = &self.shared.watch;
        match kind {
            ErrorKind::Full => return watch.probe.reject(RejectReason::Full),
            ErrorKind::Closed => watch.probe.reject(RejectReason::Closed),
            ErrorKind::Timeout => watch.probe.reject(RejectReason::Timeout),
            _ => {}
        }
        watch.dead_letter(Some(actor), message_type, kind.dead_letter_reason());
    }

    pub(super) fn start_asking(&self) -> Asking<'_> {
        let (asker, answer) = oneshot::channel();
        Asking { writer: self, id: self.ledger.with(|ledger| ledger.add_asker(asker)), answer }
    }

    pub(super) fn wait_for_reply(&self) -> Wait {
        self.shared.watch.probe.wait_for_reply()
    }

    pub(super) async fn emptied(&self) {
        let emptied = self.shared.emptied.notified();
        if self.counts().waiting > 0 {
            emptied.await;
        }
    }

    pub(super) async fn closed(&self) {
        loop {
            let changed = self.shared.changed.notified();
            if self.shared.room.is_closed() {
                return;
            }
            changed.await;
        }
    }

    /// From here on its messages are in flight. Cancel safe.
    pub(super) async fn next_frame(&self) -> Vec<u8> {
        loop {
            match self.ledger.with(Ledger::next_outgoing) {
                Some(outgoing) => return outgoing.encode(),
                None => self.shared.has_work.notified().await,
            }
        }
    }

    /// An error says what is wrong with the frame.
    pub(super) fn receive(&self, frame: Frame<'_>) -> Result<(), &'static str> {
        match frame {
            Frame::Receipt { first, count, outcome } => {
                if let Err(problem) = &outcome {
                    self.shared.watch.log_refusal(problem);
                }
                self.ledger.with(|ledger| ledger.settle(first, count.into(), &outcome))
            }
            Frame::Answer { question, reply } => {
                let answer = reply.map_or_else(Answer::Failed, |bytes| Answer::Reply(bytes.into()));
                self.ledger.with(|ledger| ledger.answer(question, answer));
                Ok(())
            }
            _ => Err("is of a kind that a listener does not send here"),
        }
    }

    pub(super) fn link_opened(&self, window: usize) {
        self.ledger.with(|ledger| ledger.link_opened(window));
    }

    pub(super) fn link_broke(&self, error: String) {
        self.ledger.with(|ledger| ledger.link_broke(error));
    }

    pub(super) fn close(&self) {
        self.ledger.with(Ledger::close);
    }

    pub(super) fn is_connected(&self) -> bool {
        self.ledger.with(|ledger| ledger.is_connected())
    }

    pub(super) fn link_error(&self) -> Option<String> {
        self.ledger.with(|ledger| ledger.link_error.clone())
    }

    pub(super) fn counts(&self) -> Counts {
        self.ledger.with(|ledger| ledger.counts)
    }

    pub(super) fn name(&self) -> &str {
        self.shared.watch.name()
    }

    pub(super) fn system(&self) -> &ActorSystem {
        &self.shared.watch.system
    }
}

fn closed() -> Problem {
    Problem::new(ErrorKind::Closed, "the peer has been closed, or its actor system has ended")
}

/// An asker's interest in its answer. Dropping it tells the other end not to bother.
pub(super) struct Asking<'a> {
    writer: &'a Writer,
    pub(super) id: u64,
    pub(super) answer: oneshot::Receiver<Answer>,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if !self.answer.is_terminated() {
            self.writer.ledger.with(|ledger| ledger.remove_asker(self.id));
        }
    }
}

/// Shows a sender as blocked, until it has room or is cancelled.
struct Blocked<'a> {
    probe: &'a MailboxProbe,
    send: Option<BlockedSend>,
}

impl<'a> Blocked<'a> {
    fn start(probe: &'a MailboxProbe) -> Self {
        Self { probe, send: Some(probe.start_blocked_send()) }
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.send.take().into_iter().for_each(|send| self.probe.end_blocked_send(send));
    }
}
