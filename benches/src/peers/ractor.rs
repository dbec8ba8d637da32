//! ractor, bare and by each route of its adapter.

use actorscope::ractor_0_16::{Observed, ObservedRef, Stamped};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use super::{Note, Peer, Tally, tokio::Message};

type Msg = Message<RpcReplyPort<Tally>>;

macro_rules! counter {
    ($name:ident, $message:ty, $open:expr) => {
        struct $name;

        impl Actor for $name {
            type Msg = $message;
            type State = Tally;
            type Arguments = ();

            async fn pre_start(&self, _: ActorRef<$message>, (): ()) -> Result<Tally, ActorProcessingErr> {
                Ok(Tally::default())
            }

            async fn handle(
                &self,
                _: ActorRef<$message>,
                message: $message,
                tally: &mut Tally,
            ) -> Result<(), ActorProcessingErr> {
                match $open(message) {
                    Message::Note(note) => tally.note(note),
                    Message::Take(reply) => reply.send(std::mem::take(tally)).unwrap(),
                }
                Ok(())
            }
        }
    };
}
counter!(Plain, Msg, std::convert::identity);
counter!(Enveloped, Stamped<Msg>, Stamped::into_inner);

macro_rules! peer {
    ($name:ident: $reference:ty = $wrap:expr, $actor:expr) => {
        #[derive(Clone)]
        pub struct $name;

        impl Peer for $name {
            type Ref = $reference;

            async fn spawn(&self) -> Self::Ref {
                $wrap(Actor::spawn(None, $actor, ()).await.unwrap().0)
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
    };
}
peer!(Bare: ActorRef<Msg> = std::convert::identity, Plain);
peer!(Wrapper: ActorRef<Msg> = std::convert::identity, Observed::new("bench", Plain));
peer!(Envelope: ObservedRef<Msg> = ObservedRef::new, Observed::stamped("bench", Enveloped));
