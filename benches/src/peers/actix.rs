//! actix. It has an executor of its own; with two threads, the actors are on one arbiter and the senders on the other.

use actix::prelude::*;

use super::{Note, Peer, Tally, Workload, settle};
use crate::Contender;

#[derive(Clone)]
struct Actix(Option<ArbiterHandle>);

#[derive(Default)]
struct Counter(Tally);

impl Actor for Counter {
    type Context = Context<Self>;
}

impl Message for Note {
    type Result = ();
}

struct Take;

impl Message for Take {
    type Result = Tally;
}

impl Handler<Note> for Counter {
    type Result = ();

    fn handle(&mut self, note: Note, _: &mut Context<Self>) {
        self.0.note(note);
    }
}

impl Handler<Take> for Counter {
    type Result = MessageResult<Take>;

    fn handle(&mut self, _: Take, _: &mut Context<Self>) -> Self::Result {
        MessageResult(std::mem::take(&mut self.0))
    }
}

impl Peer for Actix {
    type Ref = Addr<Counter>;

    async fn spawn(&self) -> Self::Ref {
        match &self.0 {
            Some(arbiter) => Counter::start_in_arbiter(arbiter, |_| Counter::default()),
            None => Counter::default().start(),
        }
    }

    #[inline]
    fn tell(actor: &Self::Ref, note: Note) {
        actor.do_send(note);
    }

    async fn take(actor: &Self::Ref) -> Tally {
        actor.send(Take).await.unwrap()
    }

    fn stop(_: Self::Ref) {}
}

pub(super) fn contender(threads: usize, workload: impl Workload) -> Contender<'static> {
    let system = System::new();
    let peer = Actix((threads > 1).then(|| Arbiter::new().handle()));
    let run = move || {
        let time = system.block_on(async { actix::spawn(workload.run(peer.clone())).await.unwrap() });
        system.block_on(settle());
        time
    };
    Contender { name: "actix", run: Box::new(run) }
}
