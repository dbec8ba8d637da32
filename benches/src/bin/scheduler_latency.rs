//! What it costs to get an actor running: an ask's round trip, a spawn, and the ready queue by itself.

use std::{thread, time::Instant};

use actorscope_benches::{
    Contender, compare, ns_each,
    peers::{Peer, Workload, compare_peers},
};
use actorscope_runtime::{
    CoordinatorKind, DispatcherDescriptor,
    internals::{MailboxIndex, coordinator},
};

const ROUNDS: usize = 21;

#[derive(Clone, Copy)]
struct Asks(u64);

impl Workload for Asks {
    async fn run<P: Peer>(self, peer: P) -> f64 {
        let actor = peer.spawn().await;
        P::take(&actor).await;
        let start = Instant::now();
        for _ in 0..self.0 {
            P::take(&actor).await;
        }
        let elapsed = start.elapsed();
        P::stop(actor);
        ns_each(elapsed, self.0)
    }
}

#[derive(Clone, Copy)]
struct Spawns(u64);

impl Workload for Spawns {
    async fn run<P: Peer>(self, peer: P) -> f64 {
        let (start, mut actors) = (Instant::now(), Vec::new());
        for _ in 0..self.0 {
            actors.push(peer.spawn().await);
            P::take(&actors[actors.len() - 1]).await;
        }
        let elapsed = start.elapsed();
        actors.into_iter().for_each(P::stop);
        ns_each(elapsed, self.0)
    }
}

/// Two threads each register a mailbox and drain one, flat out.
fn contended(name: &'static str, kind: CoordinatorKind) -> Contender<'static> {
    const EACH: u32 = 200_000;
    let queue = coordinator(&DispatcherDescriptor::new().coordinator(kind), 2);
    let run = move || {
        let work = || {
            for slot in 0..EACH {
                queue.register_ready(MailboxIndex { slot, generation: 0 }).unwrap();
                queue.drain_ready_cycle().unwrap();
            }
        };
        let start = Instant::now();
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work))));
        ns_each(start.elapsed(), 2 * u64::from(EACH))
    };
    Contender { name, run: Box::new(run) }
}

fn main() {
    println!("Median (quartiles) of {ROUNDS} rounds");
    compare_peers("ask round trip", ROUNDS, Asks(5000));
    compare_peers("spawn and first ask", ROUNDS, Spawns(1000));
    let mut kinds = [contended("locked", CoordinatorKind::Locked), contended("lock-free", CoordinatorKind::LockFree)];
    compare("ready queue, two threads", ROUNDS, &mut kinds);
}
