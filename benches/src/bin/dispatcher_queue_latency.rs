//! The 95th percentile of the time from a send to the start of its handler.

use std::time::Instant;

use actorscope_benches::peers::{Note, Peer, Workload, compare_peers};

const ROUNDS: usize = 21;
const MESSAGES: usize = 10_000;

/// One message to each of this many actors, and then a wait for the last of them.
#[derive(Clone, Copy)]
struct Waves(usize);

impl Workload for Waves {
    async fn run<P: Peer>(self, peer: P) -> f64 {
        let (mut actors, mut latencies) = (Vec::new(), Vec::new());
        for _ in 0..self.0 {
            actors.push(peer.spawn().await);
            P::take(&actors[actors.len() - 1]).await;
        }
        for _ in 0..MESSAGES / self.0 {
            actors.iter().for_each(|actor| P::tell(actor, Note::SentAt(Instant::now())));
            latencies.append(&mut P::take(&actors[self.0 - 1]).await.latencies);
        }
        for actor in actors {
            latencies.append(&mut P::take(&actor).await.latencies);
            P::stop(actor);
        }
        assert_eq!(latencies.len(), MESSAGES);
        *latencies.select_nth_unstable(MESSAGES * 95 / 100).1 as f64
    }
}

fn main() {
    println!("p95 from send to handler: median (quartiles) of {ROUNDS} rounds of {MESSAGES} messages");
    compare_peers("one idle actor", ROUNDS, Waves(1));
    compare_peers("100 actors at once", ROUNDS, Waves(100));
}
