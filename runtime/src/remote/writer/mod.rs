//! The `EndpointWriterMailbox`: the messages for one peer, from their send until the peer's receipt for them.
//!
//! Each remote actor has its own queue, which sends while that actor's window is open, so a slow actor delays only its
//! own messages. The queues share the capacity. A nearly empty queue may exceed it, so a slow actor that has filled the
//! mailbox does not block sends to the others. This file has the senders' side, and `unacked` has the link's.

mod telemetry;
mod unacked;

use core::{future::poll_fn, pin::pin};
use std::{string::String, sync::Arc, vec::Vec};

use actorscope::{BlockedSend, MailboxProbe, Wait};
use telemetry::WriterTelemetry;
use tokio::sync::{Notify, Semaphore, futures::OwnedNotified, oneshot};
pub use unacked::Counts;
use unacked::UnackedMessages;

use super::{ErrorKind, error::DeliveryError, lock::BlockingLock, wire::Frame};
use crate::{ActorSystem, RejectReason};

/// An encoded message.
pub(super) struct EncodedMessage {
    pub(super) message_type: &'static str,
    pub(super) question: Option<u64>,
    pub(super) payload: Vec<u8>,
}

/// How a question ended.
pub(super) enum AskOutcome {
    Reply(Vec<u8>),
    /// The actor never got it.
    NotDelivered(DeliveryError),
    /// The actor got it, or may have.
    Failed(DeliveryError),
}

pub(super) struct Writer {
    shared: Arc<WriterShared>,
    unacked: BlockingLock<UnackedMessages>,
}

/// The state that senders use without locking the `UnackedMessages`.
struct WriterShared {
    telemetry: WriterTelemetry,
    /// This has a permit for each message that there is room for. It is closed with the mailbox.
    room: Semaphore,
    /// This is notified when there may be a frame to send.
    has_work: Notify,
    /// This is notified when the link comes up, when there is room past the capacity again, and when the mailbox is
    /// closed.
    changed: Arc<Notify>,
    emptied: Notify,
}

/// Why a message was not accepted.
enum PushError {
    Closed,
    /// The mailbox is full. The future is ready when the message may be allowed past the capacity.
    Full(EncodedMessage, OwnedNotified),
}

impl Writer {
    pub(super) fn new(system: ActorSystem, name: String, capacity: usize, snapshot_interval: u16) -> Self {
        let shared = Arc::new(WriterShared {
            telemetry: WriterTelemetry::new(system, name, capacity, snapshot_interval),
            room: Semaphore::new(capacity),
            has_work: Notify::new(),
            changed: Arc::default(),
            emptied: Notify::new(),
        });
        Self { unacked: BlockingLock::new(UnackedMessages::new(shared.clone(), capacity)), shared }
    }

    pub(super) fn try_push(&self, actor: &Arc<str>, encoded: EncodedMessage) -> Result<(), DeliveryError> {
        self.offer(actor, encoded).map_err(|refusal| match refusal {
            PushError::Closed => closed(),
            PushError::Full(..) => DeliveryError::new(ErrorKind::Full, "the peer's mailbox is full"),
        })
    }

    /// Adds a message, waiting for room. It is cancel safe, because the message is accepted in the poll that returns.
    pub(super) async fn push(&self, actor: &Arc<str>, encoded: EncodedMessage) -> Result<(), DeliveryError> {
        let Err(refusal) = self.offer(actor, encoded) else { return Ok(()) };
        let PushError::Full(encoded, may_exceed) = refusal else { return Err(closed()) };
        let blocked = BlockedSendGuard::start(&self.shared.telemetry.probe);
        let mut waiting = pin!(self.wait_for_room(actor, encoded, may_exceed));
        poll_fn(|cx| {
            blocked.send.iter().for_each(BlockedSend::renew);
            waiting.as_mut().poll(cx)
        })
        .await
    }

    async fn wait_for_room(
        &self,
        actor: &Arc<str>,
        encoded: EncodedMessage,
        may_exceed: OwnedNotified,
    ) -> Result<(), DeliveryError> {
        // The future is made once, outside the loop, so that the sender keeps its position in the semaphore's queue.
        let mut place = pin!(self.shared.room.acquire());
        let mut refusal = PushError::Full(encoded, may_exceed);
        while let PushError::Full(encoded, may_exceed) = refusal {
            let has_permit = tokio::select! {
                biased;
                permit = &mut place => permit.map(|permit| permit.forget()).is_ok(),
                () = may_exceed => false,
            };
            match self.unacked.with(|unacked| unacked.accept(actor, encoded, has_permit)) {
                Ok(()) => return Ok(()),
                Err(again) => refusal = again,
            }
        }
        Err(closed())
    }

    fn offer(&self, actor: &Arc<str>, encoded: EncodedMessage) -> Result<(), PushError> {
        let has_permit = self.shared.room.try_acquire().map(|permit| permit.forget()).is_ok();
        self.unacked.with(|unacked| unacked.accept(actor, encoded, has_permit))
    }

    /// Counts a send that was refused. As with a local mailbox, it is also a dead letter, unless the mailbox was only
    /// full.
    pub(super) fn refused(&self, actor: &str, message_type: &'static str, kind: ErrorKind) {
        let telemetry = &self.shared.telemetry;
        match kind {
            ErrorKind::Full => return telemetry.probe.reject(RejectReason::Full),
            ErrorKind::Closed => telemetry.probe.reject(RejectReason::Closed),
            ErrorKind::Timeout => telemetry.probe.reject(RejectReason::Timeout),
            _ => {}
        }
        telemetry.dead_letter(Some(actor), message_type, kind.dead_letter_reason());
    }

    pub(super) fn start_asking(&self) -> AskGuard<'_> {
        let (asker, answer) = oneshot::channel();
        AskGuard { writer: self, id: self.unacked.with(|unacked| unacked.add_asker(asker)), answer }
    }

    pub(super) fn wait_for_reply(&self) -> Wait {
        self.shared.telemetry.probe.wait_for_reply()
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

    /// Waits for the next frame to send, and marks its messages as in flight. Cancel safe.
    pub(super) async fn next_frame(&self) -> Vec<u8> {
        loop {
            match self.unacked.with(UnackedMessages::next_outgoing) {
                Some(outgoing) => return outgoing.encode(),
                None => self.shared.has_work.notified().await,
            }
        }
    }

    /// Handles a frame from the listener. An error says what is wrong with the frame.
    pub(super) fn receive(&self, frame: Frame<'_>) -> Result<(), &'static str> {
        match frame {
            Frame::Receipt { first, count, outcome } => {
                if let Err(problem) = &outcome {
                    self.shared.telemetry.log_refusal(problem);
                }
                self.unacked.with(|unacked| unacked.apply_receipt(first, count.into(), &outcome))
            }
            Frame::Answer { question, reply } => {
                let answer = reply.map_or_else(AskOutcome::Failed, |bytes| AskOutcome::Reply(bytes.into()));
                self.unacked.with(|unacked| unacked.answer(question, answer));
                Ok(())
            }
            _ => Err("is of a kind that a listener does not send here"),
        }
    }

    pub(super) fn link_opened(&self, window: usize) {
        self.unacked.with(|unacked| unacked.link_opened(window));
    }

    pub(super) fn link_broke(&self, error: String) {
        self.unacked.with(|unacked| unacked.link_broke(error));
    }

    pub(super) fn close(&self) {
        self.unacked.with(UnackedMessages::close);
    }

    pub(super) fn is_connected(&self) -> bool {
        self.unacked.with(|unacked| unacked.is_connected())
    }

    pub(super) fn link_error(&self) -> Option<String> {
        self.unacked.with(|unacked| unacked.link_error.clone())
    }

    pub(super) fn counts(&self) -> Counts {
        self.unacked.with(|unacked| unacked.counts)
    }

    pub(super) fn name(&self) -> &str {
        self.shared.telemetry.name()
    }

    pub(super) fn system(&self) -> &ActorSystem {
        &self.shared.telemetry.system
    }
}

fn closed() -> DeliveryError {
    DeliveryError::new(ErrorKind::Closed, "the peer has been closed, or its actor system has ended")
}

/// An ask that is waiting for its answer. Dropping it tells the other process that the answer is no longer wanted.
pub(super) struct AskGuard<'a> {
    writer: &'a Writer,
    pub(super) id: u64,
    pub(super) answer: oneshot::Receiver<AskOutcome>,
}

impl Drop for AskGuard<'_> {
    fn drop(&mut self) {
        if !self.answer.is_terminated() {
            self.writer.unacked.with(|unacked| unacked.remove_asker(self.id));
        }
    }
}

/// Shows a sender as blocked, until it has room or is cancelled.
struct BlockedSendGuard<'a> {
    probe: &'a MailboxProbe,
    send: Option<BlockedSend>,
}

impl<'a> BlockedSendGuard<'a> {
    fn start(probe: &'a MailboxProbe) -> Self {
        Self { probe, send: Some(probe.start_blocked_send()) }
    }
}

impl Drop for BlockedSendGuard<'_> {
    fn drop(&mut self) {
        self.send.take().into_iter().for_each(|send| self.probe.end_blocked_send(send));
    }
}
