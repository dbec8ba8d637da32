//! A segment to damage, and what must hold of a report whatever the damage. The fuzzer uses them too.

use std::{collections::HashMap, fs, path::Path};

use actorscope::{DeadLetterReason, MailboxProbe, ObservabilityHub, QueueKind, RejectReason};
use actorscope_collector::Report;

/// The header's word with the size of the part that is in use.
pub(crate) const USED: usize = 2;

/// The words of a small segment with a block of every kind, samples, a closed slot, a deadlock and a wait on that.
pub(crate) fn busy_segment(dir: &Path, ring_capacity: usize) -> Vec<u64> {
    let builder = ObservabilityHub::builder("shop").process("web").queue_latency_snapshot_interval(1).seed(7);
    let hub = builder.dir(dir).ring_capacity(ring_capacity).resource_attribute("zone", "a").build().unwrap();
    let [first, second, sender, idle, ended] = [
        MailboxProbe::builder(("order1", "long".repeat(20))).capacity(4),
        MailboxProbe::builder(("order2", "a")).soft_capacity(1),
        MailboxProbe::builder(("order2", "b")),
        MailboxProbe::builder("order2"),
        MailboxProbe::builder("order1"),
    ]
    .map(|builder| builder.hub(&hub).build());

    for probe in [&ended, &sender, &second, &first] {
        for (queue, name) in QueueKind::ALL.into_iter().zip(["Pay1", "Pay2"]) {
            let stamp = probe.enqueue(queue);
            probe.dequeue(queue, stamp);
            probe.end_handler(probe.start_handler(probe.message_type(name), stamp));
        }
    }
    let _ = ended.enqueue(QueueKind::User);
    ended.close();
    idle.reject(RejectReason::Full);
    idle.dead_letter(DeadLetterReason::Closed);
    idle.failure();
    idle.restart();
    idle.stash();
    idle.end_blocked_send(idle.start_blocked_send());
    idle.suspend();
    idle.resume();
    idle.suspend();

    let _waits = [(&first, &second), (&second, &first)].map(|(asker, asked)| {
        let run = asker.start_handler(asker.message_type("Pay1"), asked.enqueue(QueueKind::User));
        (run, asker.as_consumer(|| asked.wait_for_reply()))
    });
    let _ = sender.enqueue(QueueKind::User);
    let _blocked = sender.as_consumer(|| first.start_blocked_send());

    let bytes = fs::read(hub.path().unwrap()).unwrap();
    let mut words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
    words.truncate(words[USED] as usize);
    words
}

pub(crate) fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// Checks scrapes as Prometheus reads them: it drops a whole scrape for one bad line, and takes a falling count for a
/// restart.
#[derive(Default)]
pub(crate) struct Scraper {
    last: HashMap<String, f64>,
}

impl Scraper {
    /// Returns the text that it checked.
    pub(crate) fn check(&mut self, report: &Report) -> String {
        let (text, mut values) = (report.to_prometheus(), HashMap::new());
        for line in text.split_terminator('\n').filter(|line| !line.starts_with("# ")) {
            let (series, value) = line.rsplit_once(' ').unwrap_or_else(|| panic!("{line:?} has no value"));
            let value: f64 = value.parse().unwrap_or_else(|_| panic!("{line:?} has no number"));
            let name = series.split_once('{').map_or(series, |(name, _)| name);
            assert!(name.starts_with("nexus_actor_") || name.starts_with("actorscope_"), "{line:?} is not ours");
            assert!(value.is_finite() && value >= 0.0, "{line:?} is out of range");
            if ["_total", "_bucket", "_count", "_sum"].iter().any(|suffix| name.ends_with(suffix)) {
                assert!(self.last.get(series).is_none_or(|&last| last <= value), "{line:?} has fallen");
            }
            assert!(values.insert(series.to_owned(), value).is_none(), "{line:?} is there twice");
        }
        self.last = values;
        text
    }
}
