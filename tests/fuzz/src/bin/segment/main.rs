//! Whatever a segment holds, and however it changes under the collector, the collector stays up, stays small, and gives
//! a scrape that Prometheus would take.
#![no_main]

mod clock;
mod input;
#[path = "../../../../../collector/tests/cases/damage/kit.rs"]
mod kit;

use std::{
    env,
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use actorscope::MailboxSyncHandle;
use actorscope_collector::{Config, MailboxMetricsCollector};
use input::{ADD, CUT, IS_CRAMPED, IS_IN_FOLDER, IS_LIVE, POLL, SCRIPT_WORDS, SET, TICK, UNLOCK};

/// Far more than the series of the largest input need, and far less than a number in it could ask for.
const MAX_MEMORY_BYTES: u64 = 32 << 20;

static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| variable("FUZZ_SCRATCH"));

static CONFIGS: LazyLock<[Config; 2]> = LazyLock::new(|| {
    let cramped = "series_per_process: 1000\nwindow: 1s\nlisting: {actors_per_type: 1, min_age: 0s, backlog: 1}";
    let dir = SCRATCH.join("segments");
    ["", cramped].map(|limits| Config::from_yaml(&format!("dir: {dir:?}\ncrashes: {{keep: 1}}\n{limits}")).unwrap())
});

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("{name} is not set; run scripts/fuzz.sh")).into()
}

fn run(script: &[u64], segment: &[u8], path: &Path) {
    let has = |flag: u64| script[0] & flag != 0;
    let file = File::options().read(true).write(true).create(true).truncate(true).open(path).unwrap();
    file.write_all_at(segment, 0).unwrap();
    if has(IS_LIVE) {
        file.lock().unwrap();
    }
    clock::reset();
    clock::advance(1000);
    let config = CONFIGS[usize::from(has(IS_CRAMPED))].clone();
    let mut collector = match MailboxSyncHandle::open(path) {
        Ok(_) if has(IS_IN_FOLDER) => MailboxMetricsCollector::new(config),
        Ok(handle) => MailboxMetricsCollector::for_handle(config, handle),
        Err(error) => return assert!(!error.to_string().is_empty()),
    };

    let mut scraper = kit::Scraper::default();
    scraper.check(&collector.poll());
    for (action, place, value) in input::steps(script) {
        let (offset, mut old) = (place * 8 % segment.len() as u64, [0; 8]);
        match action {
            SET => file.write_all_at(&value.to_ne_bytes(), offset).unwrap(),
            ADD => {
                // If the file has been truncated before this offset, nothing is read.
                _ = file.read_at(&mut old, offset).unwrap();
                file.write_all_at(&u64::from_ne_bytes(old).wrapping_add(value).to_ne_bytes(), offset).unwrap();
            }
            POLL | TICK => {
                clock::advance(value as u32);
                match action {
                    POLL => _ = collector.poll(),
                    _ => _ = collector.tick(),
                }
                // A refused file is opened again later, and its counts may then start afresh: the gap has to be seen.
                if has(IS_IN_FOLDER) {
                    scraper.check(&collector.report());
                }
            }
            UNLOCK => {
                // This is the last chance to check the gauges, which end with the process.
                scraper.check(&collector.report());
                file.unlock().unwrap();
            }
            CUT => file.set_len(offset).unwrap(),
            _ => {}
        }
    }
    scraper.check(&collector.poll());
}

libfuzzer_sys::fuzz_target!(
    init: {
        input::write_seeds(&variable("FUZZ_CORPUS"), &SCRATCH.join("seeds"));
        fs::create_dir_all(SCRATCH.join("segments")).unwrap();
    },
    |bytes: &[u8]| {
        let Some((script, segment)) = bytes.split_at_checked(SCRIPT_WORDS * 8) else { return };
        let path = SCRATCH.join("segments/input.seg");
        let memory = allocation_counter::measure(|| run(&input::words_of(script), segment, &path));
        assert!(memory.bytes_max <= MAX_MEMORY_BYTES, "it took {} bytes", memory.bytes_max);
    }
);

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    input::mutate(bytes, size, max_size, seed)
});
