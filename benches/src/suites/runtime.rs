//! The runtime beside bare tokio, actix, kameo and ractor, none of which is instrumented.

use std::{thread, time::Instant};

use actorscope::ObservabilityHub;
use actorscope_runtime::{CoordinatorKind, DispatcherDescriptor, internals::coordinator};

use crate::{
    harness::{Bench, Contender, ns_each},
    peers::{self, Executor, Note, Workload, actix, kameo, ours::Ours, ractor, tokio},
    workloads::{Asks, Idle, Spawns, Tells, Waves},
};

const ROUNDS: usize = 21;

pub fn run(bench: &mut Bench) {
    // First, while no earlier actor has memory to give back.
    memory(bench);
    peers(bench, "tell, one to one", Tells::new(1, 1));
    peers(bench, "tell, four to one", Tells::new(4, 1));
    peers(bench, "tell, one to 1,000", Tells::new(1, 1000));
    peers(bench, "ask round trip", Asks(5000));
    for (threads, on) in Executor::KINDS {
        bench.compare(&format!("runtime: ask beside a timeout, {on}"), ROUNDS, || {
            let executor = Executor::new(threads);
            let _entered = executor.0.enter();
            vec![
                executor.contender("tokio with a timeout", Asks(5000), tokio::WithTimeout),
                executor.contender("actorscope, observed", Asks(5000), Ours::new(&ObservabilityHub::installed())),
                executor.contender("no hub", Asks(5000), Ours::new(&ObservabilityHub::disabled())),
            ]
        });
    }
    peers(bench, "spawn and first ask", Spawns(1000));
    peers(bench, "p95 to handler, one idle actor", Waves { actors: 1, ahead: None });
    peers(bench, "p95 to handler, 100 actors at once", Waves { actors: 100, ahead: None });
    let note = Note::Work(steps_in_300_ns());
    on_and_off(bench, "tell, empty handler", Tells::new(1, 1));
    on_and_off(bench, "tell, 300 ns of work", Tells { note, ..Tells::new(1, 1) });
    on_and_off(bench, "p95 to handler, behind 300 ns of work", Waves { actors: 1, ahead: Some(note) });
    on_and_off(bench, "p95 to handler, 100 actors with 300 ns of work", Waves { actors: 100, ahead: Some(note) });
    ready_queues(bench, "tells, one to 1,000", Tells::new(1, 1000));
    ready_queues(bench, "tells, four to 1,000", Tells::new(4, 1000));
    ready_queues(bench, "asks", Asks(5000));
    bench.compare("runtime: ready queue, two threads", ROUNDS, || {
        vec![contended("locked", CoordinatorKind::Locked), contended("lock-free", CoordinatorKind::LockFree)]
    });
}

fn ready_queues(bench: &mut Bench, name: &str, workload: impl Workload) {
    for (threads, on) in Executor::KINDS {
        bench.compare(&format!("runtime: ready queue under {name}, {on}"), 3 * ROUNDS, || {
            let executor = Executor::new(threads);
            let _entered = executor.0.enter();
            let kinds = [("locked", CoordinatorKind::Locked), ("lock-free", CoordinatorKind::LockFree)];
            kinds.map(|(name, kind)| executor.contender(name, workload, Ours::with_coordinator(kind))).into()
        });
    }
}

fn peers(bench: &mut Bench, name: &str, workload: impl Workload) {
    for (threads, on) in Executor::KINDS {
        let hub = ObservabilityHub::installed();
        bench.compare(&format!("runtime: {name}, {on}"), ROUNDS, || everyone(threads, workload, &hub));
    }
}

fn everyone(threads: usize, workload: impl Workload, hub: &ObservabilityHub) -> Vec<Contender<'static>> {
    let executor = Executor::new(threads);
    let _entered = executor.0.enter();
    vec![
        executor.contender("tokio task and channel", workload, tokio::Bare { batches: false }),
        executor.contender("actorscope, observed", workload, Ours::new(hub)),
        executor.contender("no hub", workload, Ours::new(&ObservabilityHub::disabled())),
        executor.contender("recv_many", workload, tokio::Bare { batches: true }),
        actix::contender("actix", threads, workload, actix::Bare),
        executor.contender("kameo", workload, kameo::Bare),
        executor.contender("ractor", workload, ractor::Bare),
    ]
}

fn on_and_off(bench: &mut Bench, name: &str, workload: impl Workload) {
    let name = format!("telemetry: {name}");
    if bench.wants(&name) {
        let hubs = [
            ("off", ObservabilityHub::disabled()),
            ("interval 64", bench.hub(64)),
            ("interval 8", bench.hub(8)),
            ("interval 1", bench.hub(1)),
        ];
        let executor = Executor::new(1);
        let systems = hubs.map(|(name, hub)| (name, executor.0.block_on(async { Ours::new(&hub) })));
        bench.compare(&name, 51, || systems.map(|(name, system)| executor.contender(name, workload, system)).into());
    }
}

fn steps_in_300_ns() -> u64 {
    const STEPS: u64 = 100_000;
    let time = |_| {
        let start = Instant::now();
        peers::work(STEPS);
        start.elapsed().as_nanos() as u64
    };
    300 * STEPS / (0..50).map(time).min().unwrap()
}

fn memory(bench: &mut Bench) {
    const NAME: &str = "runtime: memory for an idle actor";
    if bench.wants(NAME) {
        println!("{NAME}");
        let hub = bench.hub(64);
        let segment = || hub.path().unwrap().metadata().unwrap().len() as f64 / Idle::ACTORS as f64;
        for contender in everyone(1, Idle, &hub) {
            let before = segment();
            let (name, heap) = contender.once();
            bench.report(NAME, name, heap + segment() - before, "bytes");
        }
    }
}

/// Two threads each register a mailbox and drain one, flat out.
fn contended(name: &'static str, kind: CoordinatorKind) -> Contender<'static> {
    const EACH: u32 = 200_000;
    let queue = coordinator(&DispatcherDescriptor::new().coordinator(kind), 2);
    let run = move || {
        let work = || {
            for slot in 0..EACH {
                queue.register_ready(slot).unwrap();
                queue.drain_ready_cycle().unwrap();
            }
        };
        let start = Instant::now();
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work))));
        ns_each(start.elapsed(), 2 * u64::from(EACH))
    };
    Contender::new(name, run)
}
