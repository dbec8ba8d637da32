//! The cost of one poll, by the number of mailboxes and by their length.

use std::time::Instant;

use actorscope::{MailboxProbe, MailboxSyncHandle, ObservabilityHub, QueueKind::User};
use actorscope_collector::{Config, MailboxMetricsCollector};

use crate::harness::{Bench, Contender, ns_each, segment_dir};

const ROUNDS: usize = 51;

fn polls(name: &'static str, mailboxes: usize, length: usize) -> Contender<'static> {
    let dir = segment_dir();
    let hub = ObservabilityHub::builder("bench").dir(dir.path()).build().unwrap();
    let probes: Vec<_> = (0..mailboxes).map(|_| MailboxProbe::builder("worker").hub(&hub).build()).collect();
    probes.iter().for_each(|probe| (0..length).for_each(|_| _ = probe.enqueue(User)));
    let handle = MailboxSyncHandle::open(hub.path().unwrap()).unwrap();
    let config = Config::from_yaml("listing: {min_age: 0s}").unwrap();
    let mut collector = MailboxMetricsCollector::for_handle(config, handle);
    let count = (10_000 / probes.len()).max(1) as u64;
    let run = move || {
        let _open = &probes;
        let start = Instant::now();
        (0..count).for_each(|_| drop(collector.poll()));
        ns_each(start.elapsed(), count)
    };
    Contender::new(name, run)
}

pub fn run(bench: &mut Bench) {
    bench.compare("collector: a poll of one mailbox", ROUNDS, || {
        vec![polls("10 waiting", 1, 10), polls("1,000,000 waiting", 1, 1_000_000)]
    });
    bench.compare("collector: a poll of empty mailboxes", ROUNDS, || {
        vec![polls("100", 100, 0), polls("100,000", 100_000, 0)]
    });
}
