//! The runtime beside bare tokio, actix, kameo and ractor, none of which is instrumented.

use std::{thread, time::Instant};

use actorscope::ObservabilityHub;
use actorscope_runtime::{
    CoordinatorKind, DispatcherDescriptor,
    internals::{MailboxIndex, coordinator},
};

use crate::{
    harness::{Bench, Contender, ns_each},
    peers::{Executor, Workload, actix, kameo, ours::Ours, ractor, tokio},
    workloads::{Asks, Spawns, Tells, Waves},
};

const ROUNDS: usize = 21;

pub fn run(bench: &mut Bench) {
    peers(bench, "tell, one to one", Tells { senders: 1, actors: 1 });
    peers(bench, "tell, four to one", Tells { senders: 4, actors: 1 });
    peers(bench, "tell, one to 1,000", Tells { senders: 1, actors: 1000 });
    peers(bench, "ask round trip", Asks(5000));
    peers(bench, "spawn and first ask", Spawns(1000));
    peers(bench, "p95 to handler, one idle actor", Waves(1));
    peers(bench, "p95 to handler, 100 actors at once", Waves(100));
    bench.compare("runtime: ready queue, two threads", ROUNDS, || {
        vec![contended("locked", CoordinatorKind::Locked), contended("lock-free", CoordinatorKind::LockFree)]
    });
}

fn peers(bench: &mut Bench, name: &str, workload: impl Workload) {
    for (threads, on) in Executor::KINDS {
        bench.compare(&format!("runtime: {name}, {on}"), ROUNDS, || {
            let executor = Executor::new(threads);
            let _entered = executor.0.enter();
            vec![
                executor.contender("tokio task and channel", workload, tokio::Bare),
                executor.contender("actorscope, observed", workload, Ours::new(&ObservabilityHub::installed())),
                executor.contender("actorscope, no hub", workload, Ours::new(&ObservabilityHub::disabled())),
                actix::contender("actix", threads, workload, actix::Bare),
                executor.contender("kameo", workload, kameo::Bare),
                executor.contender("ractor", workload, ractor::Bare),
            ]
        });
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
    Contender::new(name, run)
}
