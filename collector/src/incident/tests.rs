//! The archive and its folder. `tests/cases/incidents` has which fault is which.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use serde_json::json;

use super::{Archive, Incident, IncidentSettings, SharedHistory};

fn archive(dir: &Path, keep: usize) -> Archive {
    let archive = Archive::new(IncidentSettings { dir: Some(dir.into()), keep, max_bytes: 64 << 10 }, None);
    archive.tidy();
    archive
}

/// One that was last seen at the second `nth`. An id that starts with `p` has paged, and one with `o` is open.
fn incident(id: &str, nth: u64) -> Incident {
    let (ending, alerts) =
        (json!((!id.starts_with('o')).then_some("recovered")), &["MailboxStalled"][..id.starts_with('p').into()]);
    let summary = json!({"id": id, "began": nth, "last_seen": nth, "pid": id, "ending": ending, "alert_names": alerts});
    serde_json::from_value(json!({"version": 1, "summary": summary})).unwrap()
}

fn write(archive: &Archive, incident: Incident) {
    archive.put(incident);
    archive.flush(&SharedHistory::default());
}

fn ids(archive: &Archive) -> Vec<String> {
    archive.list().iter().map(|it| it.id.to_string()).collect()
}

#[test]
fn a_flood_of_short_stalls_pushes_out_neither_a_page_nor_an_open_incident() {
    let dir = tempfile::tempdir().unwrap();
    let kept = archive(dir.path(), 8);
    (0..).zip(["open", "p1", "p2"]).for_each(|(nth, id)| write(&kept, incident(id, nth)));
    (10..100).for_each(|nth| write(&kept, incident(&format!("s{nth}"), nth)));
    assert_eq!(ids(&archive(dir.path(), 8)), ["open", "s99", "s98", "s97", "s96", "s95", "p2", "p1"]);

    (100..120).for_each(|nth| write(&kept, incident(&format!("p{nth}"), nth)));
    write(&kept, incident("s200", 200));
    assert_eq!(ids(&kept)[..3], ["open", "s200", "p119"], "nor do old pages keep out a new short stall");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 8);
}

#[test]
fn what_cannot_be_written_is_served_from_memory_removes_nothing_and_is_written_later() {
    let root = tempfile::tempdir().unwrap();
    let (dir, aside) = (root.path().join("incidents"), root.path().join("aside"));
    let kept = archive(&dir, 2);
    (0..).zip(["p1", "p2"]).for_each(|(nth, id)| write(&kept, incident(id, nth)));
    fs::rename(&dir, &aside).unwrap();
    fs::write(&dir, "a file, where the folder should be").unwrap();
    write(&kept, incident("p3", 3));
    assert_eq!(ids(&kept), ["p3", "p2", "p1"]);
    assert!(kept.get("p3").is_ok() && kept.saved("p3").is_none());

    fs::remove_file(&dir).and_then(|()| fs::rename(&aside, &dir)).unwrap();
    kept.tidy();
    assert_eq!(ids(&archive(&dir, 2)), ["p3", "p2"]);
}

#[test]
fn a_draft_a_damaged_file_a_newer_format_and_a_link_hide_no_other_incident() {
    let dir = tempfile::tempdir().unwrap();
    write(&archive(dir.path(), 10), incident("p1", 1));
    let whole = fs::read_to_string(dir.path().join("p1.incident.json")).unwrap();
    for (name, text) in [
        (".0000.draft", &whole[..20]),
        ("cut.incident.json", &whole[..20]),
        ("newer.incident.json", &whole.replace(r#""version":1"#, r#""version":2"#)),
        ("a\"b.incident.json", &whole),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let draft = fs::File::open(dir.path().join(".0000.draft")).unwrap();
    draft.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    std::os::unix::fs::symlink(dir.path().join("p1.incident.json"), dir.path().join("link.incident.json")).unwrap();

    let kept = archive(dir.path(), 10);
    assert_eq!(ids(&kept), ["p1"]);
    let reasons = Vec::from_iter(kept.unreadable().into_iter().map(|(_, reason)| reason));
    assert!(reasons.len() == 2 && reasons[1].ends_with("upgrade actorscope"), "{reasons:?}");
    assert!(!dir.path().join(".0000.draft").exists() && dir.path().join("newer.incident.json").exists());
}

#[test]
fn a_record_that_is_too_large_loses_its_tasks_before_its_chain_and_never_its_summary() {
    let settings = IncidentSettings { max_bytes: 64 << 10, ..IncidentSettings::default() };
    let fitted = |groups: usize, step: usize| {
        let tasks = json!({"groups": vec![json!({"count": 1, "name": "x".repeat(1000)}); groups]});
        let problems = json!([{"chain": {"steps": [{"text": "y".repeat(step)}]}}]);
        let first = serde_json::from_value(json!({"problems": problems, "processes": [{"tasks": tasks}]})).unwrap();
        let json = settings.fit(Incident { first, ..incident("p1", 1) });
        let fitted = super::folder::parse(&json).unwrap();
        assert!(json.len() <= 16 << 10 && &*fitted.summary.id == "p1");
        let tasks = fitted.first.as_ref().and_then(|view| Some(view.processes.first()?.tasks.as_ref()?.groups.len()));
        (tasks, fitted.chain().is_some())
    };
    let expected = [(Some(9), true), (Some(5), true), (Some(0), true), (None, false)];
    assert_eq!([fitted(9, 10), fitted(50, 10), fitted(50, 12_000), fitted(1, 20_000)], expected);
}

#[test]
fn two_collectors_records_of_one_fault_are_listed_once_and_both_links_work() {
    let dir = tempfile::tempdir().unwrap();
    let of_one_actor = |id, began: u64, last_seen: u64| {
        let summary = json!({"id": id, "began": began, "last_seen": last_seen, "pid": "p-3", "ending": "recovered"});
        serde_json::from_value(json!({"version": 1, "summary": summary})).unwrap()
    };
    [("a", 100, 130), ("b", 101, 160), ("c", 200, 210)].into_iter().for_each(|(id, began, last_seen)| {
        write(&archive(dir.path(), 10), of_one_actor(id, began, last_seen));
    });
    let kept = archive(dir.path(), 10);
    assert!(ids(&kept) == ["c", "b"] && kept.get("a").is_ok());
}
