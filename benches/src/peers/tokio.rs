//! No library: a task, a channel and a oneshot.

use tokio::sync::{mpsc, oneshot};

use super::{Note, Peer, Tally};

#[derive(Clone)]
pub struct Bare {
    /// Whether the task takes up to 64 messages at once, as one of our turns does.
    pub batches: bool,
}

/// Also the message of the libraries that have one type for each actor.
pub enum Message<Reply> {
    Note(Note),
    Take(Reply),
}

impl Peer for Bare {
    type Ref = mpsc::UnboundedSender<Message<oneshot::Sender<Tally>>>;

    async fn spawn(&self) -> Self::Ref {
        let (tx, mut rx): (Self::Ref, _) = mpsc::unbounded_channel();
        let mut tally = Tally::default();
        let mut handle = move |message: Message<oneshot::Sender<Tally>>| match message {
            Message::Note(note) => tally.note(note),
            Message::Take(reply) => reply.send(std::mem::take(&mut tally)).unwrap(),
        };
        if self.batches {
            tokio::spawn(async move {
                let mut batch = Vec::new();
                while rx.recv_many(&mut batch, 64).await > 0 {
                    batch.drain(..).for_each(&mut handle);
                }
            });
        } else {
            tokio::spawn(async move {
                while let Some(message) = rx.recv().await {
                    handle(message);
                }
            });
        }
        tx
    }

    #[inline]
    fn tell(actor: &Self::Ref, note: Note) {
        assert!(actor.send(Message::Note(note)).is_ok());
    }

    async fn take(actor: &Self::Ref) -> Tally {
        let (reply, answer) = oneshot::channel();
        assert!(actor.send(Message::Take(reply)).is_ok());
        answer.await.unwrap()
    }

    fn stop(_: Self::Ref) {}
}

/// The same, with a timeout around each ask, as ours always has.
#[derive(Clone)]
pub struct WithTimeout;

impl Peer for WithTimeout {
    type Ref = <Bare as Peer>::Ref;

    async fn spawn(&self) -> Self::Ref {
        Bare { batches: false }.spawn().await
    }

    fn tell(actor: &Self::Ref, note: Note) {
        Bare::tell(actor, note);
    }

    async fn take(actor: &Self::Ref) -> Tally {
        tokio::time::timeout(std::time::Duration::from_secs(60), Bare::take(actor)).await.unwrap()
    }

    fn stop(_: Self::Ref) {}
}
