//! Keeps a report of each unclean death, in a folder that is bounded by count and by size.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::{History, SharedHistory, files, folder::StoredFile};
use crate::report::{Filter, ProcessReport, Report, Status, UnixTime, VERSION, View, write_json};

const SUFFIX: &str = ".crash.json";
/// How many types, and how many actors, have their last minute kept.
const SERIES: usize = 20;
/// About the most that the list of tasks takes, so that the default folder holds its twenty reports.
const TASKS_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub(crate) struct CrashSettings {
    /// With `None`, the reports go in `crashes` inside the folder of the segments.
    pub(crate) dir: Option<PathBuf>,
    pub(crate) keep: usize,
    pub(crate) max_bytes: u64,
}

impl Default for CrashSettings {
    fn default() -> Self {
        Self { dir: None, keep: 20, max_bytes: 8 << 20 }
    }
}

/// The folder of crash reports.
#[derive(Clone, Debug)]
pub(crate) struct CrashStore {
    pub(crate) dir: PathBuf,
    keep: usize,
    max_bytes: u64,
}

pub(crate) struct StoredCrash {
    pub(crate) path: PathBuf,
    pub(crate) written: SystemTime,
    bytes: u64,
}

impl CrashStore {
    pub(crate) fn new(settings: &CrashSettings, segments_dir: &Path) -> Self {
        let dir = settings.dir.clone().unwrap_or_else(|| segments_dir.join("crashes"));
        Self { dir, keep: settings.keep, max_bytes: settings.max_bytes }
    }

    /// Logs what a report's one process had running and queued, and stores the report if the process had a segment's file.
    pub(crate) fn record(&self, report: &Report, history: &SharedHistory, file: Option<&Path>) {
        let (mut view, process) = (report.view(), &report.processes[0]);
        let (actor_system, name) = (&*process.actor_system, &*process.process);
        let filter = Filter { system: Some(actor_system.into()), process: Some(name.into()), ..Filter::default() };
        view.history = Some(history.lock().view(&filter, History::LAST_MINUTE, SERIES, SERIES));
        Arc::make_mut(&mut view.processes[0]).tasks = process.task_listing(TASKS_BYTES).map(Arc::new);
        let stored = (file.is_some() && self.keep > 0).then(|| self.store(view));

        let report = stored.as_ref().and_then(|stored| stored.as_ref().ok()).map(|path| path.to_string_lossy());
        tracing::warn!(
            actor_system,
            process = name,
            waiting_messages = process.queued(),
            state = process.describe_last_state(),
            file = file.and_then(Path::to_str),
            report = report.as_deref(),
            "a process died without a clean exit"
        );
        if let Some(Err(error)) = stored {
            let next_step = "set crashes.dir to a folder that the collector can write to, or raise crashes.max_bytes";
            tracing::warn!(dir = &*self.dir.to_string_lossy(), %error, next_step, "cannot keep a crash report");
        }
    }

    /// A report is named after its process, so that two collectors write one report of one death.
    fn path_of(&self, actor_system: &str, process: &str, started: UnixTime) -> PathBuf {
        let word = |name: &str| {
            name.chars().take(32).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect::<String>()
        };
        let started = humantime::format_rfc3339_micros(started.0).to_string().replace(['-', ':'], "");
        self.dir.join(format!("{}-{}-{started}{SUFFIX}", word(actor_system), word(process)))
    }

    /// The process as its crash report has it, if that is still kept and can be read.
    pub(crate) fn find(&self, actor_system: &str, process: &str, started: UnixTime) -> Option<ProcessReport> {
        let json = StoredFile::at(self.path_of(actor_system, process, started))?.contents().ok()?;
        let view = serde_json::from_slice::<View>(&json).ok().filter(|view| view.version <= VERSION)?;
        let is_it = |it: &Arc<ProcessReport>| {
            (&*it.actor_system, &*it.process, it.status) == (actor_system, process, Status::Crashed)
        };
        view.processes.into_iter().find(is_it).map(Arc::unwrap_or_clone)
    }

    fn store(&self, view: View) -> io::Result<PathBuf> {
        let process = &view.processes[0];
        let path = self.path_of(&process.actor_system, &process.process, process.process_start_time_seconds);
        let text = fit(view, self.max_bytes).ok_or_else(|| io::Error::other("it is larger than crashes.max_bytes"))?;
        files::remove_abandoned_drafts(&self.dir);
        // No earlier report is removed for one that cannot be written.
        files::write_whole(&self.dir, &path, &text)?;
        let mut bytes = text.len() as u64;
        for (newer, old) in (1..).zip(self.list()?.into_iter().filter(|old| old.path != path)) {
            bytes += old.bytes;
            if newer >= self.keep || bytes > self.max_bytes {
                files::remove(&old.path)?;
            }
        }
        Ok(path)
    }

    /// The stored reports, newest first.
    pub(crate) fn list(&self) -> io::Result<Vec<StoredCrash>> {
        let entries = fs::read_dir(&self.dir)?.filter_map(Result::ok);
        let found = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX)).filter_map(|entry| {
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(StoredCrash { path: entry.path(), written: metadata.modified().ok()?, bytes: metadata.len() })
        });
        let mut found = Vec::from_iter(found);
        found.sort_by(|a, b| (b.written, &b.path).cmp(&(a.written, &a.path)));
        Ok(found)
    }
}

/// The report as JSON. If it would exceed `max_bytes`, the least important parts are left out.
fn fit(mut view: View, max_bytes: u64) -> Option<Vec<u8>> {
    let cuts: [fn(&mut View); 7] = [
        |_| {},
        |view| cut_tasks(view, TASKS_BYTES / 16),
        |view| {
            for of_type in &mut Arc::make_mut(&mut view.processes[0]).actor_types {
                of_type.actors.retain(|actor| actor.length() > 0 || actor.message_type.is_some());
            }
        },
        |view| view.history = None,
        |view| cut_tasks(view, 0),
        |view| {
            let process = Arc::make_mut(&mut view.processes[0]);
            (process.actor_types, process.waits) = Default::default();
        },
        |view| {
            let process = Arc::make_mut(&mut view.processes[0]);
            (process.hangs, process.locks, process.tasks) = Default::default();
            view.problems.iter_mut().for_each(|problem| problem.chain = None);
        },
    ];
    cuts.into_iter().find_map(|cut| {
        cut(&mut view);
        let mut json = Vec::new();
        write_json(&view, &mut json).ok().map(|()| json).filter(|json| json.len() as u64 <= max_bytes)
    })
}

fn cut_tasks(view: &mut View, max_bytes: usize) {
    if let Some(tasks) = &mut Arc::make_mut(&mut view.processes[0]).tasks {
        Arc::make_mut(tasks).keep_within(max_bytes);
    }
}

#[test]
fn a_report_that_is_too_large_loses_its_last_tasks_before_its_hangs() {
    use serde_json::{Value, json};

    let groups = vec![json!({"count": 2, "name": "x".repeat(1000)}); 100];
    let hangs = json!([{"name": "db", "chain": {"steps": [{"text": "y".repeat(1000)}]}}]);
    let view = json!({"processes": [{"hangs": hangs, "tasks": {"count": 200, "groups": groups}}]});
    let kept = |max_bytes| {
        let json = fit(serde_json::from_value(view.clone()).unwrap(), max_bytes).unwrap();
        let process = serde_json::from_slice::<Value>(&json).unwrap()["processes"][0].take();
        (process["tasks"]["left_out"].as_u64(), process["hangs"].is_array())
    };
    assert_eq!(
        [200_000, 50_000, 3000, 1000].map(kept),
        [(Some(0), true), (Some(172), true), (Some(200), true), (None, false)]
    );
}
