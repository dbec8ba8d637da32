//! What the sidecar costs, scraped every 10 s and exporting as often, and how long `actorscope dump` takes.

use std::{
    collections::VecDeque,
    path::Path,
    sync::mpsc,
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
/// The mailboxes of each process on a crowded host. With 20 types, every one of them is listed.
const HOST_MAILBOXES: usize = 333;
/// It outlasts the age at which healthy actors are listed.
const WARM_UP: Duration = Duration::from_secs(8);
const SCRAPE_EVERY: Duration = Duration::from_secs(10);
/// How many scrape intervals are measured, unless `--rounds` says otherwise.
const SCRAPES: usize = 2;

/// How long each message stays in its mailbox.
#[derive(Clone, Copy, PartialEq)]
enum Waits {
    NoTime,
    /// A poll always finds some waiting, so it never backs off, and every actor's dwell is over the warning level.
    OneStep,
}

/// What the apps do. Each "process" is a hub with a segment of its own, which is all that a collector knows of one.
#[derive(Clone, Copy)]
struct Load {
    processes: usize,
    mailboxes: usize,
    /// Messages a second, in all. They go to the mailboxes in turn.
    per_second: usize,
    waits: Waits,
}

pub fn run(bench: &mut Bench) {
    use Waits::{NoTime, OneStep};
    let load = |processes, mailboxes, per_second, waits| Load { processes, mailboxes, per_second, waits };
    let host = |processes, each_per_second, waits| {
        load(processes, processes * HOST_MAILBOXES, processes * HOST_MAILBOXES * each_per_second, waits)
    };
    bench.compare("collector: a poll, for each mailbox", 21, || vec![poll()]);
    for (name, load, exports_otlp) in [
        ("100 quiet mailboxes", load(1, 100, 50, NoTime), true),
        ("100 slow mailboxes", load(1, 100, 100, OneStep), true),
        ("100,000 mailboxes, 1 million messages a second", load(1, 100_000, 1_000_000, OneStep), true),
        ("the same with no waits", load(1, 100_000, 1_000_000, NoTime), true),
        ("1,000,000 mailboxes, 1 million messages a second", load(1, 1_000_000, 1_000_000, OneStep), true),
        ("one process of 2,000 mailboxes, 20,000 messages a second", load(1, 2000, 20_000, OneStep), true),
        ("50 processes of that size", load(50, 100_000, 1_000_000, OneStep), true),
        ("300 processes, scraped", host(300, 1, NoTime), false),
        ("300 processes, ten times as busy and with waits", host(300, 10, OneStep), false),
        ("300 processes, exported too", host(300, 1, NoTime), true),
    ] {
        sidecar(bench, &format!("collector: {name}"), load, exports_otlp);
    }
    for processes in [25, 100, 300] {
        dump(bench, &format!("collector: dump of {processes} processes"), host(processes, 1, NoTime));
    }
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

impl Load {
    /// Keeps the apps at work in a folder of their own for as long as `measure` takes.
    fn during<T>(self, measure: impl FnOnce(&Path) -> T) -> T {
        let dir = segment_dir();
        let hub = |_| ObservabilityHub::builder("bench").dir(dir.path()).build().unwrap();
        let hubs = Vec::from_iter((0..self.processes).map(hub));
        let open = |nth: usize| {
            let probe =
                MailboxProbe::builder(format!("type-{}", nth / hubs.len() % TYPES)).hub(&hubs[nth % hubs.len()]);
            probe.measures(Measures::USER_QUEUE | Measures::HANDLERS).single_consumer().single_producer().build()
        };
        let probes = Vec::from_iter((0..self.mailboxes).map(open));
        let (running, stopped) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let (probes, _running) = (&probes, running);
            scope.spawn(move || self.send(probes, &stopped));
            measure(dir.path())
        })
    }

    fn send(self, probes: &[MailboxProbe], stopped: &mpsc::Receiver<()>) {
        let (mut next, mut waiting, start) = (probes.iter().cycle(), VecDeque::new(), Instant::now());
        for step in (1..).take_while(|_| stopped.try_recv() == Err(mpsc::TryRecvError::Empty)) {
            waiting.drain(..).for_each(handle);
            let due = |step: u32| step as usize * self.per_second / 100;
            let sent = next.by_ref().take(due(step) - due(step - 1)).map(|probe| (probe, probe.enqueue(User)));
            match self.waits {
                Waits::OneStep => waiting.extend(sent),
                Waits::NoTime => sent.for_each(handle),
            }
            thread::sleep((start + STEP * step).saturating_duration_since(Instant::now()));
        }
    }
}

fn sidecar(bench: &mut Bench, name: &str, load: Load, exports_otlp: bool) {
    if !bench.wants(name) {
        return;
    }
    println!("{name}");
    let scrapes = bench.rounds().unwrap_or(SCRAPES) as u32;
    load.during(|dir| {
        let sidecar = Child::start(dir, exports_otlp);
        thread::sleep(WARM_UP);
        let (cpu_before, start, mut memory) = (sidecar.cpu_time(), Instant::now(), 0.0_f64);
        for scrape in 1..=scrapes {
            thread::scope(|scope| {
                scope.spawn(|| sidecar.get("/metrics"));
                while start.elapsed() < SCRAPE_EVERY * scrape {
                    memory = memory.max(sidecar.memory_mib());
                    thread::sleep(10 * STEP);
                }
            });
        }
        let share = (sidecar.cpu_time() - cpu_before).as_secs_f64() / start.elapsed().as_secs_f64();
        bench.report(name, "CPU", share * 100.0, "% of a core");
        bench.report(name, "memory", memory, "MiB");

        let mut fetch = |path: &str| {
            let (text, seconds) = timed(|| sidecar.get(path));
            bench.report(name, path, seconds, "s");
            text
        };
        let (metrics, report) = (fetch("/metrics"), fetch("/api/report"));
        let sum = |metric: &str| {
            let values =
                metrics.lines().filter(|line| line.starts_with(metric)).map(|line| line.rsplit(' ').next().unwrap());
            values.map(|value| value.parse::<f64>().unwrap()).reduce(|a, b| a + b).expect("the metric is there")
        };
        assert_eq!(sum("nexus_actor_mailboxes{"), load.mailboxes as f64);
        assert_eq!(report.matches(r#""snapshot_interval""#).count(), load.processes);
        assert!(!exports_otlp || sum(r#"actorscope_collector_exports_total{result="success"}"#) >= 2.0);
        bench.report(name, "lost", sum("nexus_actor_samples_lost_total"), "samples");
    });
}

fn dump(bench: &mut Bench, name: &str, load: Load) {
    if !bench.wants(name) {
        return;
    }
    println!("{name}");
    let (text, seconds) = load.during(|dir| {
        thread::sleep(WARM_UP);
        timed(|| crate::sidecar::dump(dir))
    });
    assert_eq!(text.matches("\nACTOR ").count(), load.processes);
    bench.report(name, "time", seconds, "s");
}

fn timed(work: impl FnOnce() -> String) -> (String, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn handle((probe, stamp): (&MailboxProbe, Stamp)) {
    probe.dequeue(User, stamp);
    probe.end_handler(probe.start_handler(probe.message_type("Job"), stamp));
}
