//! actix, bare and by each route of its adapter. It has an executor of its own; with two threads, the actors are on one
//! arbiter and the senders on the other.

use actix::prelude::*;
use actorscope::actix_0_13::{Launch, ObservedAddr, ObservedContext};

use super::{Note, Peer, Tally, Workload, settle};
use crate::harness::Contender;

impl Message for Note {
    type Result = ();
}

struct Take;

impl Message for Take {
    type Result = Tally;
}

macro_rules! counter {
    ($name:ident, $context:ident) => {
        #[derive(Default)]
        pub struct $name(Tally);

        impl Actor for $name {
            type Context = $context<Self>;
        }

        impl Handler<Note> for $name {
            type Result = ();

            fn handle(&mut self, note: Note, _: &mut Self::Context) {
                self.0.note(note);
            }
        }

        impl Handler<Take> for $name {
            type Result = MessageResult<Take>;

            fn handle(&mut self, _: Take, _: &mut Self::Context) -> Self::Result {
                MessageResult(std::mem::take(&mut self.0))
            }
        }
    };
}
counter!(Plain, Context);
counter!(Observed, ObservedContext);

macro_rules! peer {
    ($name:ident: $reference:ty = $start:expr) => {
        #[derive(Clone)]
        pub struct $name(pub Option<ArbiterHandle>);

        impl Peer for $name {
            type Ref = $reference;

            async fn spawn(&self) -> Self::Ref {
                $start(self.0.as_ref())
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
    };
}
peer!(Bare: Addr<Plain> = start);
peer!(ByType: Addr<Observed> = |arbiter| launch(Launch::new(), arbiter).into());
peer!(ByInstance: ObservedAddr<Observed> = |arbiter| launch(Launch::named("bench"), arbiter));

fn start(arbiter: Option<&ArbiterHandle>) -> Addr<Plain> {
    match arbiter {
        Some(arbiter) => Plain::start_in_arbiter(arbiter, |_| Plain::default()),
        None => Plain::default().start(),
    }
}

fn launch(launch: Launch<Observed>, arbiter: Option<&ArbiterHandle>) -> ObservedAddr<Observed> {
    match arbiter {
        Some(arbiter) => launch.start_in_arbiter(arbiter, |_| Observed::default()),
        None => launch.start(Observed::default()),
    }
}

/// Its thread ends with it.
struct Second(Arbiter);

impl Drop for Second {
    fn drop(&mut self) {
        self.0.stop();
    }
}

pub fn contender<P: Peer>(
    name: &'static str,
    threads: usize,
    workload: impl Workload,
    peer: fn(Option<ArbiterHandle>) -> P,
) -> Contender<'static> {
    let (system, second) = (System::new(), (threads > 1).then(|| Second(Arbiter::new())));
    Contender::new(name, move || {
        let peer = peer(second.as_ref().map(|second| second.0.handle()));
        let time = system.block_on(async { actix::spawn(workload.run(peer)).await.unwrap() });
        system.block_on(settle());
        time
    })
}
