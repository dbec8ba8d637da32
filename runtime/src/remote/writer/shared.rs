//! What the senders' side of a writer and the link's side have in common.

use std::{boxed::Box, pin::Pin, string::String, sync::Arc, vec::Vec};

use tokio::sync::{Notify, Semaphore, futures::OwnedNotified};

use super::telemetry::WriterTelemetry;
use crate::{
    remote::{
        error::{DeliveryError, ErrorKind},
        wire::TraceContext,
    },
    trace::Trace,
};

#[derive(Clone, Copy)]
pub(in crate::remote) struct Capacity {
    pub(in crate::remote) messages: usize,
    pub(in crate::remote) bytes: usize,
}

impl Capacity {
    /// How many of the mailbox's places a message takes. So one count keeps to both limits.
    pub(super) fn places_for(self, bytes: usize) -> u32 {
        (bytes as u64 * self.messages as u64).div_ceil(self.bytes as u64).clamp(1, self.messages as u64) as u32
    }
}

pub(in crate::remote) struct RemoteTrace {
    pub(in crate::remote) context: Option<TraceContext<String>>,
    /// The wait for the link.
    pub(in crate::remote) _wait: Trace,
}

/// An encoded message.
pub(in crate::remote) struct EncodedMessage {
    pub(in crate::remote) message_type: &'static str,
    pub(in crate::remote) question: Option<u64>,
    pub(in crate::remote) trace: Option<Box<RemoteTrace>>,
    pub(in crate::remote) payload: Vec<u8>,
}

/// How a question ended.
pub(in crate::remote) enum AskOutcome {
    Reply(Vec<u8>),
    /// The actor never got it.
    NotDelivered(DeliveryError),
    /// The actor got it, or may have.
    Failed(DeliveryError),
}

/// The state that senders use without locking the `UnackedMessages`.
pub(super) struct WriterShared {
    pub(super) capacity: Capacity,
    pub(super) telemetry: WriterTelemetry,
    /// This has a permit for each free place. It is closed with the mailbox.
    pub(super) room: Semaphore,
    /// This is notified when there may be a frame to send.
    pub(super) has_work: Notify,
    /// This is notified when the link comes up, when there is room past the capacity again, and when the mailbox is
    /// closed.
    pub(super) changed: Arc<Notify>,
    pub(super) emptied: Notify,
}

/// Why a message was not accepted.
pub(super) enum PushError {
    Closed,
    /// The mailbox is full. The future is ready when the message may be allowed past the capacity.
    Full(EncodedMessage, Pin<Box<OwnedNotified>>),
}

pub(super) fn closed() -> DeliveryError {
    DeliveryError::new(ErrorKind::Closed, "the peer has been closed, or its actor system has ended")
}
