//! Where a dump comes from: a folder of segments, one segment, or a stored report. Reading changes none of them.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use actorscope::MailboxSyncHandle;

use crate::{
    alert::assign_to_stored,
    cli::console::Outcome,
    config::Config,
    engine::MailboxMetricsCollector,
    incident::{CrashStore, StoredCrash},
    report::{ActorQuery, Report, VERSION, View},
    source::explain,
    text::{
        file::{self, TextError},
        format::printable,
    },
};

/// A dump polls twice, this far apart. It takes two polls to get a rate, and to tell a lasting wait from a brief one.
const POLL_GAP: Duration = Duration::from_millis(250);
/// The most crashes that are shown beside what is running.
const RECENT_CRASHES: usize = 3;
const LARGEST_REPORT: usize = 1 << 30;

pub(in crate::cli) fn folder(config: &Config, query: &ActorQuery) -> Outcome<View> {
    let mut report = poll_twice(MailboxMetricsCollector::read_only(keeping_ended(config)), query);
    // Recent crash reports are added, because the sidecar removes a dead process's segment once it has stored the
    // report.
    let is_recent = |crash: &StoredCrash| crash.written.elapsed().unwrap_or_default() < config.source.keep_crashed_for;
    let recent = config.crash_store().list().unwrap_or_default().into_iter().filter(is_recent).take(RECENT_CRASHES);
    for mut crashed in recent.filter_map(|crash| stored(&crash.path).ok()).flat_map(|view| view.processes) {
        // The states date from the moment of the crash, and the process may have been replaced since.
        Arc::make_mut(&mut crashed).clear_states();
        report.add_predecessor(crashed);
    }
    let view = report.view();
    if view.processes.is_empty() {
        let why = Some(report.health.read_errors.join("; ")).filter(|troubles| !troubles.is_empty());
        return Err(printable(&why.unwrap_or_else(|| no_segments_message(config))).into());
    }
    Ok(view)
}

pub(in crate::cli) fn file(config: &Config, path: &Path, query: &ActorQuery) -> Outcome<View> {
    if path.is_dir() {
        return Err(unreadable(path, "it is a folder; name it with --dir"));
    }
    // The collector never follows a link in the folder, but the user chose this path, so it is resolved.
    let handle = match path.canonicalize().ok().filter(|path| path.is_file()).map(MailboxSyncHandle::open) {
        Some(Err(error)) if !error.is_not_a_segment() => return Err(unreadable(path, error)),
        Some(Ok(handle)) => handle,
        _ => return stored(path),
    };
    let view = poll_twice(MailboxMetricsCollector::for_handle(keeping_ended(config), handle), query).view();
    if view.processes.is_empty() { Err(unreadable(path, "it is damaged; restart its app")) } else { Ok(view) }
}

/// A crash report, or the output of `dump --json`.
pub(super) fn stored(path: &Path) -> Outcome<View> {
    let not_ours =
        |why: String| unreadable(path, format!("{why}; give a crash report, a segment or the output of dump --json"));
    let text = file::read(path, LARGEST_REPORT).map_err(|error| match error {
        TextError::Unreadable(error) => unreadable(path, explain(path, &error)),
        TextError::TooLarge(_) => unreadable(path, error),
        TextError::NotText(_) => not_ours("it is neither text nor a segment".into()),
    })?;
    let value: serde_json::Value = serde_json::from_str(&text).map_err(|error| not_ours(error.to_string()))?;
    match value["version"].as_u64().filter(|_| value["processes"].is_array()) {
        None | Some(0) => Err(not_ours("it is not a report".into())),
        Some(found) if found > VERSION.into() => {
            Err(unreadable(path, format!("it is of version {found}, but this reads {}; upgrade actorscope", VERSION)))
        }
        Some(_) => {
            let mut view = serde_json::from_value(value).map_err(|error| not_ours(error.to_string()))?;
            assign_to_stored(&mut view);
            Ok(view)
        }
    }
}

pub(super) fn crash_reports(store: &CrashStore) -> Outcome<Vec<StoredCrash>> {
    match store.list() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => {
            listed.map_err(|error| unreadable(&store.dir, explain(&store.dir, &error) + "; run as the sidecar's user"))
        }
    }
}

/// The message for a folder with no segments, which says where the command looked and what to do.
pub(in crate::cli) fn no_segments_message(config: &Config) -> String {
    let dir = config.source.dir();
    let state = if dir.exists() { "has no segment" } else { "does not exist" };
    let mut text = format!(
        "no app to read: {} {state}. Start an app that uses actorscope-tokio or calls actorscope::init, or give its \
         ACTORSCOPE_DIR with --dir.",
        dir.display()
    );
    let others = other_folders(&dir);
    if !others.is_empty() {
        let flags = Vec::from_iter(others.iter().map(|path| format!("--dir {}", path.display())));
        text += &format!(" Try {}.", flags.join(", or "));
    }
    if config.crash_store().list().is_ok_and(|reports| !reports.is_empty()) {
        text += " `actorscope dump --crashes` lists the apps that died there.";
    }
    let archive = config.archive(true);
    if archive.refresh().is_ok() && !archive.list().is_empty() {
        text += " `actorscope incidents` lists what has happened there.";
    }
    text + " `actorscope doctor` says why an app is not seen."
}

/// A few folders beside the default one, such as other users' defaults, that have segments or cannot be read.
pub(in crate::cli) fn other_folders(dir: &Path) -> Vec<PathBuf> {
    let default = actorscope::default_dir();
    let beside = default.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
    let is_other = |path: &PathBuf| {
        let is_ours = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("actorscope-"));
        let has_segments = || actorscope::read::find_segments(path).ok().is_none_or(|found| !found.is_empty());
        is_ours && path != dir && path.is_dir() && has_segments()
    };
    beside.map(|entry| entry.path()).filter(is_other).take(3).collect()
}

/// Changes the settings so that a process is shown however long ago it ended.
fn keeping_ended(config: &Config) -> Config {
    let (mut config, for_ever) = (config.clone(), Duration::from_secs(u32::MAX.into()));
    (config.source.keep_exited_for, config.source.keep_crashed_for) = (for_ever, for_ever);
    config
}

fn poll_twice(mut collector: MailboxMetricsCollector, query: &ActorQuery) -> Report {
    collector.set_query(query.clone());
    let first = collector.poll();
    if first.processes.iter().all(|process| !process.is_running()) {
        return first;
    }
    drop(first);
    thread::sleep(POLL_GAP);
    collector.poll()
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Box<dyn std::error::Error> {
    printable(&format!("cannot read {}: {why}", path.display())).into()
}
