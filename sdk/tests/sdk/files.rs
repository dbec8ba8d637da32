//! A segment as a file: its size, its name, its lock and what is left of it.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::{Duration, SystemTime},
};

use actorscope::{
    MailboxProbe, MailboxSyncHandle, ObservabilityHub,
    QueueKind::User,
    read::{ProcessStatus, find_segments},
};

use crate::builder;

fn hub_in(dir: &Path) -> ObservabilityHub {
    builder().dir(dir).build().unwrap()
}

fn size(hub: &ObservabilityHub) -> u64 {
    fs::metadata(hub.path().unwrap()).unwrap().len()
}

#[test]
fn a_segment_starts_small_and_grows_only_with_the_mailboxes_that_live_at_once() {
    let dir = tempfile::tempdir().unwrap();
    let hub = hub_in(dir.path());
    let mut reader = MailboxSyncHandle::open(hub.path().unwrap()).unwrap();
    let open = |count| (0..count).map(|_| MailboxProbe::builder("worker").hub(&hub).build()).collect::<Vec<_>>();
    drop(open(10));
    let for_ten = size(&hub);
    assert!(for_ten < 4 << 20, "{for_ten} bytes");

    (0..2000).for_each(|_| drop(open(10)));
    let probe = open(1).remove(0);
    (0..500_000).for_each(|_| probe.dequeue(User, probe.enqueue(User)));
    assert_eq!(size(&hub), for_ten);

    let _many = open(10_000);
    assert!((3_000_000..3_400_000).contains(&(size(&hub) - for_ten)));
    reader.refresh().unwrap();
    assert_eq!(reader.slots().filter(|slot| slot.is_live()).count(), 10_001);
}

#[test]
fn a_segment_is_closed_to_other_users() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("segments");
    let hub = hub_in(&dir);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(hub.path().unwrap()), mode(&dir) & 0o007), (0o640, 0));
}

#[test]
fn a_hub_ends_cleanly_with_its_last_probe_and_an_unmarked_unlocked_segment_has_crashed() {
    let dir = tempfile::tempdir().unwrap();
    let hub = hub_in(dir.path());
    let (probe, path) = (MailboxProbe::builder("orders").hub(&hub).build(), hub.path().unwrap().to_owned());
    let status = |path: &Path| MailboxSyncHandle::open(path).unwrap().status();
    drop(hub);
    assert_eq!(status(&path), ProcessStatus::Running);

    fs::copy(&path, dir.path().join("copy.seg")).unwrap();
    assert_eq!(status(&dir.path().join("copy.seg")), ProcessStatus::Crashed);
    drop(probe);
    assert_eq!(status(&path), ProcessStatus::Exited);
}

#[test]
fn a_process_takes_the_lowest_ordinal_that_no_live_one_of_its_system_has() {
    let dir = tempfile::tempdir().unwrap();
    let name = |hub: &ObservabilityHub| hub.sync_handle().unwrap().process().name().to_owned();
    let [first, second, third] = [(); 3].map(|()| hub_in(dir.path()));
    assert_eq!([&first, &second, &third].map(name), ["web", "web-2", "web-3"]);
    drop(second);
    assert_eq!(name(&hub_in(dir.path())), "web-2");
    assert_eq!(name(&ObservabilityHub::builder("bank").process("web").dir(dir.path()).build().unwrap()), "web");
}

#[test]
fn a_new_hub_removes_old_leftovers_but_no_live_segment_and_no_other_file() {
    let dir = tempfile::tempdir().unwrap();
    let _live = hub_in(dir.path());
    (0..7).for_each(|_| drop(hub_in(dir.path())));
    fs::write(dir.path().join("someone-elses.seg"), "notes").unwrap();
    let segments = find_segments(dir.path()).unwrap();
    assert_eq!(segments.len(), 2 + 7, "a collector may yet come for the recent ones");

    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    segments.iter().for_each(|path| File::open(path).unwrap().set_modified(an_hour_ago).unwrap());
    let _new = hub_in(dir.path());
    assert_eq!(find_segments(dir.path()).unwrap().len(), 2 + 4 + 1);
}

#[test]
fn however_fast_processes_end_few_segments_are_left_and_a_crashed_one_outlasts_the_rest() {
    let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let live = hub_in(elsewhere.path());
    let crashed = dir.path().join(live.path().unwrap().file_name().unwrap());
    fs::copy(live.path().unwrap(), &crashed).unwrap();
    (0..50).for_each(|_| drop(hub_in(dir.path())));
    let left = find_segments(dir.path()).unwrap();
    assert!(left.len() <= 8 + 1 && left.contains(&crashed), "{left:?}");
}

#[test]
fn a_folder_that_cannot_be_made_is_an_error_that_names_it_and_the_fix() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = builder().dir(file.path().join("segments")).build().unwrap_err().to_string();
    assert!(error.contains(file.path().to_str().unwrap()) && error.contains("set ACTORSCOPE_DIR"), "{error}");
}
