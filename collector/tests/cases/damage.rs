//! No bytes in a segment make the collector panic or spoil its scrape, which would hide every healthy process too.

mod kit;

use std::{fs::File, os::unix::fs::FileExt};

use actorscope::{MailboxSyncHandle, read::ReadError};
use actorscope_collector::{Config, MailboxMetricsCollector};
use kit::{Scraper, busy_segment, bytes_of};
use tempfile::NamedTempFile;

/// The header's word that a reader adds to its own clock.
const CLOCK_OFFSET: usize = 5;

/// A busy segment whose app has stood still for ten seconds.
fn aged_segment() -> Vec<u64> {
    let mut words = busy_segment(tempfile::tempdir().unwrap().path(), 8);
    words[CLOCK_OFFSET] = words[CLOCK_OFFSET].wrapping_add(10_000_000_000);
    words
}

/// A copy of a segment that no app writes to. The collector takes it for a live app's segment while the file is locked.
struct SegmentCopy(NamedTempFile);

impl SegmentCopy {
    fn live(words: &[u64]) -> Self {
        let copy = Self(NamedTempFile::new().unwrap());
        copy.file().write_all_at(&bytes_of(words), 0).unwrap();
        copy.file().lock().unwrap();
        copy
    }

    fn file(&self) -> &File {
        self.0.as_file()
    }

    fn set(&self, word: usize, value: u64) {
        self.file().write_all_at(&value.to_ne_bytes(), word as u64 * 8).unwrap();
    }

    fn collector(&self) -> Result<MailboxMetricsCollector, ReadError> {
        Ok(MailboxMetricsCollector::for_handle(Config::default(), MailboxSyncHandle::open(self.0.path())?))
    }
}

#[test]
fn the_segment_that_gets_damaged_reaches_the_deepest_diagnosis() {
    let copy = SegmentCopy::live(&aged_segment());
    let mut collector = copy.collector().unwrap();
    let text = [(); 2].map(|()| Scraper::default().check(&collector.poll()))[1].clone();
    for part in [r#"cause="deadlock""#, r#"cause="waiting_on_actor""#, "longlong", r#"percentile="p99""#] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn a_segment_that_is_scribbled_on_under_the_collector_never_spoils_a_scrape() {
    const CASES: u64 = 600;
    let words = aged_segment();
    // Most of a segment is empty, so only the lines that are in use are damaged.
    let used = Vec::from_iter((0..words.len()).filter(|word| words[word / 8 * 8..][..8] != [0; 8]));
    let mut read_to_the_end = 0;
    for seed in 0..CASES {
        println!("seed {seed}");
        let (copy, mut rng) = (SegmentCopy::live(&words), fastrand::Rng::with_seed(seed));
        let mut scribble = || {
            for _ in 0..rng.usize(1..6) {
                let [word, other] = [(); 2].map(|()| used[rng.usize(..used.len())]);
                let flipped = words[word] ^ (1 << rng.u32(..64));
                let values = [rng.u64(..), rng.u64(..600), u64::MAX - rng.u64(..2), flipped, words[other]];
                copy.set(word, values[rng.usize(..values.len())]);
            }
        };
        scribble();
        let Ok(mut collector) = copy.collector() else { continue };
        let mut scraper = Scraper::default();
        scraper.check(&collector.poll());
        scribble();
        if seed % 2 == 0 {
            copy.file().unlock().unwrap();
        }
        read_to_the_end += u64::from(scraper.check(&collector.poll()).contains("nexus_actor_spawned_total{"));
    }
    assert!((CASES / 2..CASES).contains(&read_to_the_end), "{read_to_the_end} segments were not refused");
}
