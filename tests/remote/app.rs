//! One end of a stream of numbers between two processes. It has a hub if `ACTORSCOPE_DIR` is set, and runs until its
//! standard input ends.
//!
//! - `receive ADDRESS LAST [DIES_AT]` checks that each number follows the one before. At `LAST` it prints the first and
//!   the last; at `DIES_AT` it does too, and sends itself SIGKILL.
//! - `send ADDRESS KEEPALIVE_MS` takes commands: `send N` queues the next N numbers, and `counts` prints the peer's.

use std::{env, io, time::Duration};

use actorscope_runtime::{
    Actor, ActorSystem, Context, Failure, MailboxConfig, Props,
    remote::{Exposed, Listener, Message, Peer},
};
use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Number(u64);

impl Message for Number {
    const NAME: &str = "test.Number";
}

struct Checker {
    seen: Option<(u64, u64)>,
    last: u64,
    dies_at: Option<u64>,
}

impl Actor for Checker {
    type Message = Number;

    async fn handle(&mut self, Number(number): Number, _: &mut Context<Self>) -> Result<(), Failure> {
        let first = self.seen.map_or(number, |(first, _)| first);
        if let Some((_, before)) = self.seen.replace((first, number)).filter(|(_, before)| before + 1 != number) {
            println!("{number} came after {before}");
        }
        if number == self.last || Some(number) == self.dies_at {
            println!("got {first} to {number}");
        }
        if Some(number) == self.dies_at {
            kill_process(getpid(), Signal::KILL)?;
        }
        Ok(())
    }
}

fn main() {
    let args: Vec<_> = env::args().skip(1).collect();
    let number = |place: usize| args.get(place).map(|text| text.parse::<u64>().unwrap());
    let _hub = env::var_os("ACTORSCOPE_DIR").map(|_| actorscope::init("shop"));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let _entered = runtime.enter();
    let system = ActorSystem::new();

    if args[0] == "receive" {
        let checker = Checker { seen: None, last: number(2).unwrap(), dies_at: number(3) };
        let checker = system.spawn(Props::once(checker).mailbox(MailboxConfig::bounded(1024))).unwrap();
        let exposed = Exposed::new("checker", &checker).tell(|number| number);
        let builder = Listener::builder().address(args[1].parse().unwrap()).expose(exposed);
        let _listener = runtime.block_on(builder.bind(&system)).unwrap();
        return io::stdin().lines().for_each(drop);
    }

    let keepalive = Duration::from_millis(number(2).unwrap());
    let builder = Peer::builder(&args[1]).backoff(Duration::from_millis(10), Duration::from_millis(100));
    let peer = builder.keepalive(keepalive / 4, keepalive).connect(&system).unwrap();
    let (orders, mut ordered) = tokio::sync::mpsc::unbounded_channel::<u64>();
    let checker = peer.actor("checker");
    runtime.spawn(async move {
        let mut numbers = 0..;
        while let Some(count) = ordered.recv().await {
            for number in numbers.by_ref().take(count as usize) {
                checker.tell(Number(number)).await.unwrap();
            }
        }
    });
    for line in io::stdin().lines().map(Result::unwrap) {
        match line.strip_prefix("send ") {
            Some(count) => orders.send(count.parse().unwrap()).unwrap(),
            None => {
                let counts = peer.counts();
                println!("{} {} {} {}", counts.waiting, counts.delivered, counts.undelivered, counts.lost_in_flight);
            }
        }
    }
}
