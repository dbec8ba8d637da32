//! The time for one `tell` to be sent and handled, beside bare tokio, actix, kameo and ractor.

use std::{hint::black_box, time::Instant};

use actorscope_benches::{
    ns_each,
    peers::{Note, Peer, Workload, compare_peers},
};

const ROUNDS: usize = 21;
const MESSAGES: u64 = 100_000;
/// A sender waits for the last actor that it sent to after so many, which bounds the queues.
const BURST: u64 = 1000;

#[derive(Clone, Copy)]
struct Tells {
    senders: u64,
    actors: usize,
}

impl Workload for Tells {
    async fn run<P: Peer>(self, peer: P) -> f64 {
        let mut actors = Vec::new();
        for _ in 0..self.actors {
            actors.push(peer.spawn().await);
            P::take(&actors[actors.len() - 1]).await;
        }
        let sender = |actors: Vec<P::Ref>| async move {
            let (mut total, mut targets) = (0, actors.iter().cycle());
            for _ in 0..MESSAGES / self.senders / BURST {
                let sent_to =
                    targets.by_ref().take(BURST as usize).inspect(|actor| P::tell(actor, Note::Add(black_box(1))));
                total += P::take(sent_to.last().unwrap()).await.total;
            }
            total
        };
        let senders: Vec<_> = (0..self.senders).map(|_| sender(actors.clone())).collect();

        let (start, mut total) = (Instant::now(), 0);
        for sender in Vec::from_iter(senders.into_iter().map(tokio::spawn)) {
            total += sender.await.unwrap();
        }
        for actor in &actors {
            total += P::take(actor).await.total;
        }
        let elapsed = start.elapsed();
        assert_eq!(total, MESSAGES);
        actors.into_iter().for_each(P::stop);
        ns_each(elapsed, MESSAGES)
    }
}

fn main() {
    println!("One tell, sent and handled: median (quartiles) of {ROUNDS} rounds of {MESSAGES}");
    compare_peers("one to one", ROUNDS, Tells { senders: 1, actors: 1 });
    compare_peers("four to one", ROUNDS, Tells { senders: 4, actors: 1 });
    compare_peers("one to 1,000", ROUNDS, Tells { senders: 1, actors: 1000 });
}
