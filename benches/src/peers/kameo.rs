//! kameo.

use kameo::{actor::Spawn, mailbox, prelude::*};

use super::{Note, Peer, Tally};

#[derive(Clone)]
pub(super) struct Kameo;

#[derive(Actor, Default)]
pub(super) struct Counter(Tally);

struct Take;

#[derive(Reply)]
struct Taken(Tally);

impl Message<Note> for Counter {
    type Reply = ();

    async fn handle(&mut self, note: Note, _: &mut Context<Self, ()>) {
        self.0.note(note);
    }
}

impl Message<Take> for Counter {
    type Reply = Taken;

    async fn handle(&mut self, _: Take, _: &mut Context<Self, Taken>) -> Taken {
        Taken(std::mem::take(&mut self.0))
    }
}

impl Peer for Kameo {
    type Ref = ActorRef<Counter>;

    async fn spawn(&self) -> Self::Ref {
        Counter::spawn_with_mailbox(Counter::default(), mailbox::unbounded())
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
