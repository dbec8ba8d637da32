//! Where a dump comes from: a folder of segments, one segment, or a stored report. Reading changes none of them.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use actorscope::MailboxSyncHandle;

use crate::{
    Config, MailboxMetricsCollector, Report,
    cli::Outcome,
    crash, discover,
    report::Lens,
    view::{self, View},
    words::printable,
};

/// Rates take two looks, and so does telling a lasting wait from a passing one.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// So many of the latest crashes are shown beside what is running.
const RECENT_CRASHES: usize = 3;
const LARGEST_REPORT: u64 = 1 << 30;

pub(super) fn folder(config: &Config, lens: &Lens) -> Outcome<View> {
    let report = look(MailboxMetricsCollector::new(lasting(config)), lens);
    // The sidecar removes a dead process's segment once it has kept the report.
    let is_recent = |written: &SystemTime| written.elapsed().unwrap_or_default() < config.keep_crashed_for;
    let recent = crash::list(&config.crash_dir()).unwrap_or_default().into_iter().filter(|it| is_recent(&it.1));
    let crashed = recent.take(RECENT_CRASHES).filter_map(|(path, ..)| stored(&path).ok()).flat_map(|it| it.processes);
    let view = View::with_crashed(&report, crashed, &config.alerts.rules);
    if view.processes.is_empty() {
        let why = Some(report.health.troubles.join("; ")).filter(|troubles| !troubles.is_empty());
        return Err(printable(&why.unwrap_or_else(|| nothing_in(config))).into());
    }
    Ok(view)
}

pub(super) fn file(config: &Config, path: &Path, lens: &Lens) -> Outcome<View> {
    if path.is_dir() {
        return Err(unreadable(path, "it is a folder; name it with --dir"));
    }
    let mut first = [0];
    let is_report = |mut file: File| file.read_exact(&mut first).is_ok() && b"{ \t\r\n\xef".contains(&first[0]);
    if !path.is_file() || File::open(path).is_ok_and(is_report) {
        return stored(path);
    }
    // A segment is never read through a link in the folder, but this one is the user's own choice.
    let handle = MailboxSyncHandle::open(path.canonicalize()?).map_err(|error| unreadable(path, error))?;
    let view =
        View::new(&look(MailboxMetricsCollector::for_handle(lasting(config), handle), lens), &config.alerts.rules);
    if view.processes.is_empty() { Err(unreadable(path, "it is damaged; restart its app")) } else { Ok(view) }
}

/// A crash report, or the output of `dump --json`.
pub(super) fn stored(path: &Path) -> Outcome<View> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_REPORT).read_to_string(&mut text));
    read.map_err(|error| unreadable(path, discover::explain(path, &error)))?;
    let not_ours =
        |why: String| unreadable(path, format!("{why}; give a crash report, a segment or the output of dump --json"));
    let value: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| not_ours(error.to_string()))?;
    match value["version"].as_u64().filter(|_| value["processes"].is_array()) {
        None | Some(0) => Err(not_ours("it is not a report".into())),
        Some(found) if found > view::VERSION.into() => Err(unreadable(
            path,
            format!("it is of version {found}, but this reads {}; upgrade actorscope", view::VERSION),
        )),
        Some(_) => serde_json::from_value(value).map_err(|error| not_ours(error.to_string())),
    }
}

pub(super) fn crash_reports(config: &Config) -> Outcome<Vec<(PathBuf, SystemTime, u64)>> {
    let dir = config.crash_dir();
    match crash::list(&dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => {
            listed.map_err(|error| unreadable(&dir, discover::explain(&dir, &error) + "; run as the sidecar's user"))
        }
    }
}

/// Where it looked, and what to do.
pub(in crate::cli) fn nothing_in(config: &Config) -> String {
    let dir = config.dir();
    let state = if dir.exists() { "has no segment" } else { "does not exist" };
    let mut text = format!(
        "no app to read: {} {state}. Start an app that calls actorscope::init, or give its ACTORSCOPE_DIR with --dir.",
        dir.display()
    );
    let default = actorscope::default_dir();
    let beside = default.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
    let is_other = |path: &PathBuf| {
        let is_ours = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("actorscope-"));
        let has_segments = || actorscope::read::find_segments(path).ok().is_none_or(|found| !found.is_empty());
        is_ours && *path != dir && path.is_dir() && has_segments()
    };
    let others = Vec::from_iter(beside.map(|entry| entry.path()).filter(is_other).take(3));
    if !others.is_empty() {
        let flags = Vec::from_iter(others.iter().map(|path| format!("--dir {}", path.display())));
        text += &format!(" Try {}.", flags.join(", or "));
    }
    if crash::list(&config.crash_dir()).is_ok_and(|reports| !reports.is_empty()) {
        text += " `actorscope dump --crashes` lists the apps that died there.";
    }
    text
}

/// What a process left is shown however long ago it ended.
fn lasting(config: &Config) -> Config {
    Config {
        keep_exited_for: Duration::from_secs(u32::MAX.into()),
        keep_crashed_for: Duration::from_secs(u32::MAX.into()),
        ..config.clone()
    }
}

fn look(mut collector: MailboxMetricsCollector, lens: &Lens) -> Report {
    collector.look_through(lens.clone());
    let first = collector.poll();
    if first.processes.iter().all(|process| process.status != actorscope::read::ProcessStatus::Running) {
        return first;
    }
    thread::sleep(BETWEEN_LOOKS);
    collector.poll()
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Box<dyn std::error::Error> {
    printable(&format!("cannot read {}: {why}", path.display())).into()
}
