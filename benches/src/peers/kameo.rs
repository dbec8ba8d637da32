//! kameo, bare and by each route of its adapter.

use actorscope::kameo_0_22::{ObservedRef, mailbox as counted, observe};
use kameo::{mailbox, prelude::*};

use super::{Note, Peer, Tally};

#[derive(Actor, Default)]
pub struct Plain(Tally);

#[derive(Default)]
pub struct Hooked(Tally);
observe!(impl Actor for Hooked, with envelope);

struct Take;

#[derive(Reply)]
struct Taken(Tally);

macro_rules! counter {
    ($($actor:ty),*) => {$(
        impl Message<Note> for $actor {
            type Reply = ();

            async fn handle(&mut self, note: Note, _: &mut Context<Self, ()>) {
                self.0.note(note);
            }
        }

        impl Message<Take> for $actor {
            type Reply = Taken;

            async fn handle(&mut self, _: Take, _: &mut Context<Self, Taken>) -> Taken {
                Taken(std::mem::take(&mut self.0))
            }
        }
    )*};
}
counter!(Plain, Hooked);

macro_rules! peer {
    ($name:ident: $reference:ty = $spawn:expr) => {
        #[derive(Clone)]
        pub struct $name;

        impl Peer for $name {
            type Ref = $reference;

            async fn spawn(&self) -> Self::Ref {
                $spawn
            }

            #[inline]
            fn tell(actor: &Self::Ref, note: Note) {
                assert!(actor.tell(note).try_send().is_ok());
            }

            async fn take(actor: &Self::Ref) -> Tally {
                actor.ask(Take).await.unwrap().0
            }

            fn stop(_: Self::Ref) {}
        }
    };
}

fn spawn<A: Actor<Args = A> + Default>(mailbox: (MailboxSender<A>, MailboxReceiver<A>)) -> ActorRef<A> {
    A::spawn_with_mailbox(A::default(), mailbox)
}

peer!(Bare: ActorRef<Plain> = spawn(mailbox::unbounded()));
peer!(Hooks: ActorRef<Hooked> = spawn(mailbox::unbounded()));
peer!(Envelope: ObservedRef<Hooked> = ObservedRef::new("bench", spawn(mailbox::unbounded())));
peer!(Counters: ActorRef<Plain> = spawn(counted::unbounded("bench")));
peer!(HooksAndCounters: ActorRef<Hooked> = spawn(counted::unbounded("bench")));
