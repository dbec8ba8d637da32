//! Keeps a report of each unclean death, in a folder that is bounded by count and by size.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use crate::{
    Config, Report,
    report::{Filter, ProcessReport},
    view::{self, History, SharedHistory, View},
};

const SUFFIX: &str = ".crash.json";
/// How many types, and how many actors, have their last minute kept.
const SERIES: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct CrashSettings {
    /// `None` is `crashes` in the folder of the segments.
    pub(crate) dir: Option<PathBuf>,
    pub(crate) keep: usize,
    pub(crate) max_bytes: u64,
}

impl Default for CrashSettings {
    fn default() -> Self {
        Self { dir: None, keep: 20, max_bytes: 8 << 20 }
    }
}

/// Logs what a dead process had running and queued, and keeps its report if it had a segment's file.
pub(crate) fn record(process: Arc<ProcessReport>, history: &SharedHistory, config: &Config, file: Option<&Path>) {
    let mut view = View::new(&Report { processes: vec![process.clone()], ..Report::default() }, &config.alerts.rules);
    let filter =
        Filter { system: Some(process.system.clone()), process: Some(process.name.clone()), ..Filter::default() };
    view.history = Some(history.lock().view(&filter, History::LAST_MINUTE, SERIES, SERIES));
    let state = view.processes[0].last_words();
    let kept = (file.is_some() && config.crashes.keep > 0).then(|| keep(view, &process, config));

    let (actor_system, name, waiting_messages) = (&*process.system, &*process.name, process.queued());
    let report = kept.as_ref().and_then(|kept| kept.as_ref().ok()).map(|path| path.to_string_lossy());
    tracing::warn!(
        actor_system,
        process = name,
        waiting_messages,
        state,
        file = file.and_then(Path::to_str),
        report = report.as_deref(),
        "a process died without a clean exit"
    );
    if let Some(Err(error)) = kept {
        let next_step = "set crashes.dir to a folder that the collector can write to, or raise crashes.max_bytes";
        tracing::warn!(dir = &*config.crash_dir().to_string_lossy(), %error, next_step, "cannot keep a crash report");
    }
}

fn keep(view: View, process: &ProcessReport, config: &Config) -> io::Result<PathBuf> {
    let (settings, dir) = (&config.crashes, config.crash_dir());
    let text = fit(view, settings.max_bytes).ok_or_else(|| io::Error::other("it is larger than crashes.max_bytes"))?;
    DirBuilder::new().recursive(true).mode(0o770).create(&dir)?;

    // Named by its process, so that two collectors write one report of one death.
    let word =
        |name: &str| name.chars().take(32).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect::<String>();
    let started = humantime::format_rfc3339_micros(process.started).to_string().replace(['-', ':'], "");
    let path = dir.join(format!("{}-{}-{started}{SUFFIX}", word(&process.system), word(&process.name)));

    // The old ones go first: the folder may be in shared memory, and that may be full.
    let mut bytes = text.len() as u64;
    for (newer, (old, _, size)) in (1..).zip(list(&dir)?.into_iter().filter(|(old, ..)| *old != path)) {
        bytes += size;
        if newer >= settings.keep || bytes > settings.max_bytes {
            fs::remove_file(old)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
    }
    let draft = dir.join(format!(".{:08x}.draft", fastrand::u32(..)));
    let file = OpenOptions::new().write(true).create_new(true).mode(0o640).open(&draft);
    let written = file.and_then(|mut file| file.write_all(text.as_bytes())).and_then(|()| fs::rename(&draft, &path));
    written.inspect_err(|_| _ = fs::remove_file(&draft)).map(|()| path)
}

/// The report's text, less what matters least if it would be too long.
fn fit(mut view: View, max_bytes: u64) -> Option<String> {
    let cuts: [fn(&mut View); 4] = [
        |_| {},
        |view| {
            for of_type in view.processes.iter_mut().flat_map(|process| &mut process.actor_types) {
                of_type.actors.retain(|actor| actor.length() > 0 || actor.message_type.is_some());
            }
        },
        |view| view.history = None,
        |view| view.processes.iter_mut().for_each(|process| (process.actor_types, process.waits) = Default::default()),
    ];
    cuts.into_iter().find_map(|cut| {
        cut(&mut view);
        Some(view::to_json(&view, false)).filter(|text| text.len() as u64 <= max_bytes)
    })
}

/// The reports in a folder, newest first, each with when it was written and its size.
pub(crate) fn list(dir: &Path) -> io::Result<Vec<(PathBuf, SystemTime, u64)>> {
    let entries =
        fs::read_dir(dir)?.filter_map(Result::ok).filter(|it| it.file_name().to_string_lossy().ends_with(SUFFIX));
    let found = entries.filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((entry.path(), metadata.modified().ok()?, metadata.len()))
    });
    let mut found: Vec<_> = found.collect();
    found.sort_by(|a, b| (b.1, &b.0).cmp(&(a.1, &a.0)));
    Ok(found)
}
