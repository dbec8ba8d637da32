//! The open questions of one link, and the frames on their way back to its sender, whose bytes are limited.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    vec::Vec,
};

use futures_util::future::BoxFuture;
use tokio::sync::{Notify, mpsc, oneshot};
use tonic::Status;

use super::{
    error::{DeliveryError, ErrorKind},
    wire::Frame,
};
use crate::sync::Lock;

/// No further question is delivered while this many bytes of replies wait for the socket.
const PAUSE_AT_BYTES: usize = 16 << 20;
/// Past this many, the asker gets an error in place of its reply. Only an actor that keeps its questions, and answers many
/// at once, gets this far.
const MOST_UNSENT_BYTES: usize = 256 << 20;

/// A future for the encoded reply to a question.
pub(super) type ReplyFuture = BoxFuture<'static, Result<Vec<u8>, DeliveryError>>;
/// A frame, or the status that ends the stream.
pub(super) type Outbound = mpsc::Sender<(Result<Vec<u8>, Status>, Option<UnsentReply>)>;

pub(super) struct Questions {
    outbound: Outbound,
    /// Whether the sender knows the code for an actor that failed.
    tells_failures: bool,
    /// Dropping an entry tells the question's task that its asker has stopped waiting.
    open: Lock<HashMap<u64, oneshot::Sender<()>>>,
    all_answered: Notify,
    unsent: Arc<UnsentBytes>,
}

#[derive(Default)]
struct UnsentBytes {
    bytes: AtomicUsize,
    fell: Notify,
}

/// Counts a reply's bytes until the socket takes it.
pub(super) struct UnsentReply(Arc<UnsentBytes>, usize);

impl Drop for UnsentReply {
    fn drop(&mut self) {
        if self.0.bytes.fetch_sub(self.1, Relaxed) >= PAUSE_AT_BYTES {
            self.0.fell.notify_waiters();
        }
    }
}

impl Questions {
    pub(super) fn new(outbound: Outbound, tells_failures: bool) -> Arc<Self> {
        Arc::new(Self {
            outbound,
            tells_failures,
            open: Lock::default(),
            all_answered: Notify::new(),
            unsent: Arc::default(),
        })
    }

    pub(super) fn add(self: &Arc<Self>, question: u64) -> RemoteAsker {
        let (interest, left) = oneshot::channel();
        self.open.with(|open| open.insert(question, interest));
        RemoteAsker { question, left, questions: Arc::downgrade(self) }
    }

    pub(super) fn remove(&self, question: u64) {
        if self.open.with(|open| open.remove(&question).is_some() && open.is_empty()) {
            self.all_answered.notify_waiters();
        }
    }

    pub(super) async fn all_answered(&self) {
        wait_until(&self.all_answered, || self.open.with(|open| open.is_empty())).await;
    }

    pub(super) async fn room_for_replies(&self) {
        wait_until(&self.unsent.fell, || self.unsent.bytes.load(Relaxed) < PAUSE_AT_BYTES).await;
    }

    /// Sends a frame. An error is ignored, because the read loop also finds out that the stream is gone.
    pub(super) async fn send(&self, frame: Frame<'_>) {
        _ = self.outbound.send((Ok(frame.encode()), None)).await;
    }

    fn encode_answer(&self, question: u64, reply: Result<Vec<u8>, DeliveryError>) -> (Vec<u8>, UnsentReply) {
        let reply = match &reply {
            Ok(_) if self.unsent.bytes.load(Relaxed) >= MOST_UNSENT_BYTES => Err(DeliveryError::new(
                ErrorKind::Full,
                "the reply was dropped, since 256 MiB of others are waiting for the link; ask fewer at once",
            )),
            Ok(bytes) => Ok(&bytes[..]),
            Err(error) => {
                Err(DeliveryError { has_actor_failed: error.has_actor_failed && self.tells_failures, ..error.clone() })
            }
        };
        let frame = Frame::Answer { question, reply }.encode();
        self.unsent.bytes.fetch_add(frame.len(), Relaxed);
        let unsent = UnsentReply(self.unsent.clone(), frame.len());
        (frame, unsent)
    }
}

async fn wait_until(changed: &Notify, is_so: impl Fn() -> bool) {
    loop {
        let change = changed.notified();
        if is_so() {
            return;
        }
        change.await;
    }
}

/// Stands for the caller in the other process that waits for the answer to one question.
pub(super) struct RemoteAsker {
    question: u64,
    left: oneshot::Receiver<()>,
    questions: Weak<Questions>,
}

impl RemoteAsker {
    /// Sends the reply back when it comes. If the asker leaves or the link ends first, the actor's `ReplyTo` is closed.
    pub(super) fn answer_with(mut self, reply: ReplyFuture) {
        tokio::spawn(async move {
            let reply = tokio::select! {
                biased;
                reply = reply => reply,
                _ = &mut self.left => return,
            };
            let encode =
                |questions: Arc<Questions>| (questions.outbound.clone(), questions.encode_answer(self.question, reply));
            if let Some((outbound, (frame, unsent))) = self.questions.upgrade().map(encode) {
                _ = outbound.send((Ok(frame), Some(unsent))).await;
            }
        });
    }
}

impl Drop for RemoteAsker {
    fn drop(&mut self) {
        self.questions.upgrade().into_iter().for_each(|questions| questions.remove(self.question));
    }
}
