//! The senders' side of a writer.

use core::{
    future::poll_fn,
    pin::{Pin, pin},
};
use std::{boxed::Box, string::String, sync::Arc, vec::Vec};

use actorscope::{BlockedSend, MailboxProbe, RejectReason, Wait};
use tokio::sync::{Notify, Semaphore, futures::OwnedNotified, oneshot};

use super::{
    shared::{AskOutcome, Capacity, EncodedMessage, PushError, WriterShared, closed},
    telemetry::WriterTelemetry,
    unacked::{Counts, UnackedMessages},
};
use crate::{
    remote::{
        error::{DeliveryError, ErrorKind},
        wire::Frame,
    },
    sync::Lock,
    system::ActorSystem,
    system_state::ShutdownPart,
};

pub(in crate::remote) struct Writer {
    shared: Arc<WriterShared>,
    unacked: Lock<UnackedMessages>,
}

impl Writer {
    pub(in crate::remote) fn new(
        system: ActorSystem,
        name: String,
        capacity: Capacity,
        snapshot_interval: u16,
    ) -> Self {
        let shared = Arc::new(WriterShared {
            telemetry: WriterTelemetry::new(system, name, capacity.messages, snapshot_interval),
            capacity,
            room: Semaphore::new(capacity.messages),
            has_work: Notify::new(),
            changed: Arc::default(),
            emptied: Notify::new(),
        });
        Self { unacked: Lock::new(UnackedMessages::new(shared.clone())), shared }
    }

    pub(in crate::remote) fn try_push(&self, actor: &Arc<str>, encoded: EncodedMessage) -> Result<(), DeliveryError> {
        self.offer(actor, encoded).map_err(|refusal| match refusal {
            PushError::Closed => closed(),
            PushError::Full(..) => DeliveryError::new(ErrorKind::Full, "the peer's mailbox is full"),
        })
    }

    /// Adds a message, waiting for room. It is cancel safe, because the message is accepted in the poll that returns.
    pub(in crate::remote) async fn push(&self, actor: &Arc<str>, encoded: EncodedMessage) -> Result<(), DeliveryError> {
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
        may_exceed: Pin<Box<OwnedNotified>>,
    ) -> Result<(), DeliveryError> {
        // The future is made once, outside the loop, so that the sender keeps its position in the semaphore's queue.
        let mut place = pin!(self.shared.room.acquire_many(self.shared.capacity.places_for(encoded.payload.len())));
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
        let places = self.shared.capacity.places_for(encoded.payload.len());
        let has_permit = self.shared.room.try_acquire_many(places).map(|permit| permit.forget()).is_ok();
        self.unacked.with(|unacked| unacked.accept(actor, encoded, has_permit))
    }

    /// Counts a send that was refused. As with a local mailbox, it is also a dead letter, unless the mailbox was only
    /// full.
    pub(in crate::remote) fn refused(&self, actor: &str, message_type: &'static str, kind: ErrorKind) {
        let telemetry = &self.shared.telemetry;
        match kind {
            ErrorKind::Full => return telemetry.probe.reject(RejectReason::Full),
            ErrorKind::Closed => telemetry.probe.reject(RejectReason::Closed),
            ErrorKind::Timeout => telemetry.probe.reject(RejectReason::Timeout),
            _ => {}
        }
        telemetry.dead_letter(Some(actor), message_type, kind.dead_letter_reason());
    }

    pub(in crate::remote) fn start_asking(&self) -> AskGuard<'_> {
        let (asker, answer) = oneshot::channel();
        AskGuard { writer: self, id: self.unacked.with(|unacked| unacked.add_asker(asker)), answer }
    }

    pub(in crate::remote) fn wait_for_reply(&self) -> Wait {
        self.shared.telemetry.probe.wait_for_reply()
    }

    pub(in crate::remote) async fn emptied(&self) {
        let emptied = self.shared.emptied.notified();
        if self.counts().waiting > 0 {
            emptied.await;
        }
    }

    pub(in crate::remote) async fn closed(&self) {
        loop {
            let changed = self.shared.changed.notified();
            if self.shared.room.is_closed() {
                return;
            }
            changed.await;
        }
    }

    /// Waits for the next frame to send, and marks its messages as in flight. Cancel safe.
    pub(in crate::remote) async fn next_frame(&self) -> Vec<u8> {
        loop {
            match self.unacked.with(UnackedMessages::next_outgoing) {
                Some(outgoing) => return outgoing.encode(),
                None => self.shared.has_work.notified().await,
            }
        }
    }

    /// Handles a frame from the listener. An error says what is wrong with the frame.
    pub(in crate::remote) fn receive(&self, frame: Frame<'_>) -> Result<(), &'static str> {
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
            Frame::Closing => {
                self.unacked.with(UnackedMessages::finish_link);
                Ok(())
            }
            _ => Err("is of a kind that a listener does not send here"),
        }
    }

    pub(in crate::remote) fn link_opened(&self, version: u16, window: usize) {
        self.unacked.with(|unacked| unacked.link_opened(version, window));
    }

    pub(in crate::remote) fn link_broke(&self, error: String) {
        self.unacked.with(|unacked| unacked.link_broke(error));
    }

    pub(in crate::remote) fn close(&self) {
        self.unacked.with(UnackedMessages::close);
    }

    pub(in crate::remote) fn is_connected(&self) -> bool {
        self.unacked.with(|unacked| unacked.is_connected())
    }

    pub(in crate::remote) fn link_error(&self) -> Option<String> {
        self.unacked.with(|unacked| unacked.link_error.clone())
    }

    pub(in crate::remote) fn counts(&self) -> Counts {
        self.unacked.with(|unacked| unacked.counts)
    }

    pub(in crate::remote) fn name(&self) -> &str {
        self.shared.telemetry.name()
    }

    pub(in crate::remote) fn system(&self) -> &ActorSystem {
        &self.shared.telemetry.system
    }
}

/// A shutdown waits for the messages unless the peer is known to be away.
impl ShutdownPart for Writer {
    fn backlog(&self) -> usize {
        self.unacked.with(|unacked| if unacked.link_error.is_none() { unacked.counts.waiting as usize } else { 0 })
    }

    fn end(&self) {
        self.close();
    }
}

/// An ask that is waiting for its answer. Dropping it tells the other process that the answer is no longer wanted.
pub(in crate::remote) struct AskGuard<'a> {
    writer: &'a Writer,
    pub(in crate::remote) id: u64,
    pub(in crate::remote) answer: oneshot::Receiver<AskOutcome>,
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
