//! A reader survives any bytes, and a writer survives any change to its own.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

use actorscope::{MailboxProbe, MailboxSyncHandle, ObservabilityHub, QueueKind, mpsc, read::ReadError};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use crate::builder;

/// A hub with a block of every kind.
fn busy_hub(dir: &Path) -> (ObservabilityHub, MailboxProbe) {
    let hub = builder().dir(dir).ring_capacity(8).resource_attribute("zone", "a").build().unwrap();
    let probe = MailboxProbe::builder(("orders", "long".repeat(20))).hub(&hub).capacity(4).build();
    for queue in QueueKind::ALL {
        let stamp = probe.enqueue(queue);
        probe.dequeue(queue, stamp);
        probe.end_handler(probe.start_handler(probe.message_type("Order"), stamp));
        let _ = probe.enqueue(queue);
    }
    probe.suspend();
    (hub, probe)
}

/// Calls every method of the reader, and returns a digest so that none is optimised away.
fn read_everything(reader: &mut MailboxSyncHandle) -> Result<String, ReadError> {
    let mut batch = Vec::new();
    reader.refresh()?;
    reader.read_samples(&mut batch, 64)?;
    let mut seen = format!("{:?}", (reader.process().started(), reader.exited(), reader.now(), reader.samples_lost()));
    let names: Vec<_> = reader.actor_types().map(|of| (of.name(), of.measures())).collect();
    for sample in &batch {
        seen += &format!("{:?}", (names[sample.actor_type()], sample.duration(), sample.time(), sample.generation()));
    }
    for slot in reader.slots() {
        let handler = slot.handler().map(|(message_type, _)| reader.message_type_name(slot.actor_type(), message_type));
        seen += &format!("{:?}", (names[slot.actor_type()], reader.pid(&slot), slot.age(), slot.suspended(), handler));
        for queue in QueueKind::ALL.map(|kind| slot.queue(kind)) {
            seen += &format!("{:?}", (queue.length(), queue.peak(), queue.oldest_age(), queue.stalled()));
        }
    }
    reader.verify().map(|()| seen)
}

/// Overwrites words that are in use, since most of a segment is empty.
fn corrupt(path: &Path, changes: &[(Index, u64)]) {
    let bytes = fs::read(path).unwrap();
    let words = bytes.as_chunks::<8>().0;
    let is_near_use = |&word: &usize| words[word / 8 * 8..][..8].iter().any(|bytes| *bytes != [0; 8]);
    let used: Vec<_> = (0..words.len()).filter(is_near_use).collect();
    let file = File::options().write(true).open(path).unwrap();
    for (index, value) in changes {
        file.write_all_at(&value.to_ne_bytes(), *index.get(&used) as u64 * 8).unwrap();
    }
}

fn changes() -> impl Strategy<Value = Vec<(Index, u64)>> {
    let value = prop_oneof![any::<u64>(), 0..600_u64, Just(u64::MAX), (0..64_u32).prop_map(|bit| 1 << bit)];
    proptest::collection::vec((any::<Index>(), value), 1..12)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_scribbled_segment_harms_neither_its_readers_nor_its_app(changes in changes()) {
        let dir = tempfile::tempdir().unwrap();
        let (hub, probe) = busy_hub(dir.path());
        let path = hub.path().unwrap();
        let mut early = MailboxSyncHandle::open(path).unwrap();
        let (tx, mut rx) = mpsc::channel_in(&hub, "payments", 2);
        prop_assert!(read_everything(&mut early).unwrap().contains("payments-1"));

        corrupt(path, &changes);
        let _ = read_everything(&mut early);
        let _ = MailboxSyncHandle::open(path).map(|mut late| read_everything(&mut late));

        for n in 0..40 {
            tx.try_send(n).unwrap();
            prop_assert_eq!(rx.try_recv(), Ok(n));
            drop(rx.handling());
            probe.dequeue(QueueKind::User, probe.enqueue(QueueKind::User));
            probe.end_blocked_send(probe.start_blocked_send());
            probe.resume();
        }
        drop(probe);
        prop_assert!(MailboxProbe::builder("orders").hub(&hub).build().is_enabled());
    }
}

/// A copy that the test may damage, since cutting short an app's own file would kill the app.
fn copy_of_a_segment(dir: &Path) -> std::path::PathBuf {
    let (hub, _probe) = busy_hub(dir);
    fs::copy(hub.path().unwrap(), dir.join("copy.seg")).unwrap();
    dir.join("copy.seg")
}

#[test]
fn a_file_that_is_cut_short_under_a_reader_gives_an_error_and_no_signal() {
    let dir = tempfile::tempdir().unwrap();
    for bytes in [0, 100, 4096, 10_000] {
        let path = copy_of_a_segment(dir.path());
        let mut reader = MailboxSyncHandle::open(&path).unwrap();
        File::options().write(true).open(&path).unwrap().set_len(bytes).unwrap();
        let error = read_everything(&mut reader).unwrap_err().to_string();
        assert!(error.starts_with("it has been cut short"), "{error} at {bytes} bytes");
    }
}

#[test]
fn each_kind_of_wrong_file_has_its_own_reason() {
    let dir = tempfile::tempdir().unwrap();
    let reason = |path: &Path| MailboxSyncHandle::open(path).unwrap_err().to_string();
    let (path, link) = (copy_of_a_segment(dir.path()), dir.path().join("link.seg"));
    std::os::unix::fs::symlink(&path, &link).unwrap();
    assert!(reason(&link).starts_with("it is a link"));

    File::options().write(true).open(&path).unwrap().write_all_at(&3_u64.to_ne_bytes(), 8).unwrap();
    assert_eq!(reason(&path), "layout version 3, but this collector reads 1; upgrade the collector");
    for contents in [vec![], vec![7; 4096]] {
        fs::write(&path, contents).unwrap();
        assert!(reason(&path).starts_with("it is not an actorscope segment"));
    }
    assert!(MailboxSyncHandle::open(dir.path().join("gone.seg")).unwrap_err().is_not_found());
}
