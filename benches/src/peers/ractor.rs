//! ractor.

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use super::{Note, Peer, Tally, tokio::Message};

#[derive(Clone)]
pub(super) struct Ractor;

type Msg = Message<RpcReplyPort<Tally>>;

impl Actor for Ractor {
    type Msg = Msg;
    type State = Tally;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Msg>, (): ()) -> Result<Tally, ActorProcessingErr> {
        Ok(Tally::default())
    }

    async fn handle(&self, _: ActorRef<Msg>, message: Msg, tally: &mut Tally) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Note(note) => tally.note(note),
            Message::Take(reply) => reply.send(std::mem::take(tally)).unwrap(),
        }
        Ok(())
    }
}

impl Peer for Ractor {
    type Ref = ActorRef<Msg>;

    async fn spawn(&self) -> Self::Ref {
        <Self as Actor>::spawn(None, Self, ()).await.unwrap().0
    }

    #[inline]
    fn tell(actor: &Self::Ref, note: Note) {
        assert!(actor.cast(Message::Note(note)).is_ok());
    }

    async fn take(actor: &Self::Ref) -> Tally {
        ractor::call!(actor, Message::Take).unwrap()
    }

    fn stop(actor: Self::Ref) {
        actor.stop(None);
    }
}
