//! actorscope's runtime. Its ask has a timeout, since it has no other kind.

use std::time::Duration;

use actorscope::ObservabilityHub;
use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, CoordinatorKind, DispatcherDescriptor, Failure, ReplyTo,
};

use super::{Note, Peer, Tally, tokio::Message};

#[derive(Clone)]
pub struct Ours(ActorSystem);

impl Ours {
    pub fn new(hub: &ObservabilityHub) -> Self {
        Self(ActorSystem::builder().hub(hub).build())
    }

    pub fn with_coordinator(kind: CoordinatorKind) -> Self {
        Self(ActorSystem::builder().dispatcher("default", DispatcherDescriptor::new().coordinator(kind)).build())
    }
}

struct Counter(Tally);

impl Actor for Counter {
    type Message = Message<ReplyTo<Tally>>;

    async fn handle(&mut self, message: Self::Message, _: &mut Context<Self>) -> Result<(), Failure> {
        match message {
            Message::Note(note) => self.0.note(note),
            Message::Take(reply) => reply.send(std::mem::take(&mut self.0)),
        }
        Ok(())
    }
}

impl Peer for Ours {
    type Ref = ActorRef<Message<ReplyTo<Tally>>>;

    async fn spawn(&self) -> Self::Ref {
        self.0.spawn(|| Counter(Tally::default())).unwrap()
    }

    #[inline]
    fn tell(actor: &Self::Ref, note: Note) {
        assert!(actor.try_tell(Message::Note(note)).is_ok());
    }

    async fn take(actor: &Self::Ref) -> Tally {
        actor.ask(Message::Take, Duration::from_secs(60)).await.unwrap()
    }

    fn stop(actor: Self::Ref) {
        actor.stop();
    }
}
