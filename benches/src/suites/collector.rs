//! What the sidecar costs, exporting every 10 s and scraped as often.

use std::{
    collections::VecDeque,
    thread,
    time::{Duration, Instant},
};

use actorscope::{MailboxProbe, ManualClock, Measures, ObservabilityHub, QueueKind::User, Stamp};
use actorscope_collector::{Config, MailboxMetricsCollector};

use crate::{
    harness::{Bench, Contender, ns_each, segment_dir},
    sidecar::Child,
};

const TYPES: usize = 20;
const STEP: Duration = Duration::from_millis(10);
/// In steps. The warm-up outlasts the age at which healthy actors are listed.
const SCRAPE_EVERY: u32 = 1000;
const WARM_UP: u32 = 800;
const MEASURED: u32 = 2000;

/// How long each message stays in its mailbox.
#[derive(Clone, Copy, PartialEq)]
enum Waits {
    NoTime,
    /// A poll always finds some waiting, so it never backs off, and every actor's dwell is over the warning level.
    OneStep,
}

pub fn run(bench: &mut Bench) {
    use Waits::{NoTime, OneStep};
    bench.compare("collector: a poll, for each mailbox", 21, || vec![poll()]);
    load(bench, "collector: 100 quiet mailboxes", 1, 100, 50, NoTime);
    load(bench, "collector: 100 slow mailboxes", 1, 100, 100, OneStep);
    load(bench, "collector: 100,000 mailboxes, 1 million messages a second", 1, 100_000, 1_000_000, OneStep);
    load(bench, "collector: the same with no waits", 1, 100_000, 1_000_000, NoTime);
    load(bench, "collector: 1,000,000 mailboxes, 1 million messages a second", 1, 1_000_000, 1_000_000, OneStep);
    load(bench, "collector: one process of 2,000 mailboxes, 20,000 messages a second", 1, 2000, 20_000, OneStep);
    load(bench, "collector: 50 processes of that size", 50, 100_000, 1_000_000, OneStep);
}

pub const POLLED: u64 = 10_000;

/// One poll and its text, with warm caches. It is here for the guard, since its clock is manual and its count repeats.
fn poll() -> Contender<'static> {
    let clock = ManualClock::new();
    let hub = ObservabilityHub::builder("bench").clock(clock.clone()).seed(1).build().unwrap();
    let open = |nth| MailboxProbe::builder(format!("type-{}", nth as usize % TYPES)).hub(&hub).build();
    let probes = Vec::from_iter((0..POLLED).map(open));
    let mut collector = MailboxMetricsCollector::for_handle(Config::default(), hub.sync_handle().unwrap());
    Contender::new("poll", move || {
        clock.advance(Duration::from_secs(5));
        probes.iter().step_by(10).for_each(|probe| handle((probe, probe.enqueue(User))));
        let start = Instant::now();
        std::hint::black_box(collector.poll().to_prometheus());
        ns_each(start.elapsed(), POLLED)
    })
}

/// Each "process" is a hub with a segment of its own, which is all that a collector knows of one. Messages go to the
/// mailboxes in turn.
fn load(bench: &mut Bench, name: &str, processes: usize, mailboxes: usize, per_second: usize, waits: Waits) {
    if !bench.wants(name) {
        return;
    }
    println!("{name}");
    let dir = segment_dir();
    let hubs =
        Vec::from_iter((0..processes).map(|_| ObservabilityHub::builder("bench").dir(dir.path()).build().unwrap()));
    let open = |nth: usize| {
        let probe = MailboxProbe::builder(format!("type-{}", nth / processes % TYPES)).hub(&hubs[nth % processes]);
        probe.measures(Measures::USER_QUEUE | Measures::HANDLERS).single_consumer().single_producer().build()
    };
    let (probes, sidecar) = (Vec::from_iter((0..mailboxes).map(open)), Child::start(dir.path()));

    let (mut next, mut waiting, start) = (probes.iter().cycle(), VecDeque::new(), Instant::now());
    let (mut before, mut memory) = ((Duration::ZERO, start), 0.0_f64);
    thread::scope(|scope| {
        for step in 1..=WARM_UP + MEASURED {
            waiting.drain(..).for_each(handle);
            let due = |step: u32| step as usize * per_second / 100;
            let sent = next.by_ref().take(due(step) - due(step - 1)).map(|probe| (probe, probe.enqueue(User)));
            if waits == Waits::OneStep {
                waiting.extend(sent)
            } else {
                sent.for_each(handle)
            }
            if step == WARM_UP {
                before = (sidecar.cpu_time(), Instant::now());
            } else if step % SCRAPE_EVERY == 0 {
                scope.spawn(|| sidecar.scrape());
            } else if step % 10 == 0 {
                memory = memory.max(sidecar.memory_mib());
            }
            thread::sleep((start + STEP * step).saturating_duration_since(Instant::now()));
        }
    });
    let share = (sidecar.cpu_time() - before.0).as_secs_f64() / before.1.elapsed().as_secs_f64();
    let metrics = sidecar.scrape();
    let sum = |metric: &str| {
        let values =
            metrics.lines().filter(|line| line.starts_with(metric)).map(|line| line.rsplit(' ').next().unwrap());
        values.map(|value| value.parse::<f64>().unwrap()).reduce(|a, b| a + b).expect("the metric is there")
    };
    assert_eq!(sum("nexus_actor_mailboxes{"), mailboxes as f64);
    assert!(sum(r#"actorscope_collector_exports_total{result="success"}"#) >= 2.0);
    bench.report(name, "CPU", share * 100.0, "% of a core");
    bench.report(name, "memory", memory, "MiB");
    bench.report(name, "lost", sum("nexus_actor_samples_lost_total"), "samples");
}

fn handle((probe, stamp): (&MailboxProbe, Stamp)) {
    probe.dequeue(User, stamp);
    probe.end_handler(probe.start_handler(probe.message_type("Job"), stamp));
}
