//! Every incident that is kept: those in the folder, those in crash reports, and those that only memory holds.
//!
//! The polling thread only [puts](Archive::put) records here. No lock is held while a file is read or written.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::{
    CrashStore, SharedHistory, charts, files,
    folder::{self, StoredFile},
    limits::{IncidentSettings, Kept},
    record::{self, Incident},
};
use crate::report::{IncidentSummary, UnixTime};

/// Two collectors of one folder date one fault this far apart at the most.
const TWINS_WITHIN_MS: u64 = 3000;

#[derive(Clone, Debug)]
pub(crate) struct Archive(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// With no `dir`, the records stay in memory.
    settings: IncidentSettings,
    crashes: Option<CrashStore>,
    state: Mutex<State>,
}

/// Of one id, a record that waits is newer than one in memory, and that than one in a file.
#[derive(Debug, Default)]
struct State {
    waiting: BTreeMap<Arc<str>, Arc<Incident>>,
    /// Those that could not be written, or that have no folder.
    in_memory: BTreeMap<Arc<str>, SummaryAndJson>,
    in_files: BTreeMap<Arc<str>, Indexed>,
    crash_reports: Vec<Indexed>,
    /// The last write failed, and the log has said so.
    is_failing: bool,
}

type SummaryAndJson = (Arc<IncidentSummary>, Arc<[u8]>);

#[derive(Clone, Debug)]
struct Indexed {
    file: StoredFile,
    /// Or why it cannot be read.
    summary: Result<Arc<IncidentSummary>, Arc<str>>,
}

impl Archive {
    /// Reads nothing until it is [refreshed](Self::refresh).
    pub(crate) fn new(settings: IncidentSettings, crashes: Option<CrashStore>) -> Self {
        Self(Arc::new(Inner { settings, crashes, state: Mutex::default() }))
    }

    pub(crate) fn dir(&self) -> Option<&Path> {
        self.0.settings.dir.as_deref()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn put(&self, incident: Incident) {
        let waiting = &mut self.state().waiting;
        waiting.insert(incident.summary.id.clone(), Arc::new(incident));
        // They pile up only while a disk hangs.
        if waiting.len() > self.0.settings.keep {
            let all = waiting.iter().map(|(id, it)| Kept {
                id,
                summary: Some(&it.summary),
                time: it.summary.last_seen,
                bytes: 0,
            });
            self.0.settings.excess(all.collect()).iter().for_each(|id| _ = waiting.remove(id));
        }
    }

    pub(crate) fn has_waiting(&self) -> bool {
        !self.state().waiting.is_empty()
    }

    /// Adds their charts to the records that wait, and writes them. One thread at a time calls this, or `tidy`.
    pub(crate) fn flush(&self, history: &SharedHistory) {
        let waiting = self.state().waiting.clone();
        for (id, incident) in waiting {
            let stored = self.get_stored(&id).ok().and_then(|stored| stored.history);
            let history = charts::around(&incident.summary, &history.lock(), stored);
            let json = self.0.settings.fit(Incident { history, ..Incident::clone(&incident) });
            self.store(Arc::new(incident.summary.clone()), json.into());
            let mut state = self.state();
            if state.waiting.get(&id).is_some_and(|newest| Arc::ptr_eq(newest, &incident)) {
                state.waiting.remove(&id);
            }
        }
    }

    /// Catches up with what others have done to the folder, and tries again what could not be written.
    pub(crate) fn tidy(&self) {
        let Some(dir) = self.dir() else { return };
        let known = self.unreadable();
        // If the folder cannot be read it cannot be written either, and that is logged.
        let _ = self.refresh();
        for (file, reason) in self.unreadable().into_iter().filter(|it| !known.contains(it)) {
            tracing::warn!(file = &*file.to_string_lossy(), reason = &*reason, "cannot read an incident");
        }
        files::remove_abandoned_drafts(dir);
        let unwritten = Vec::from_iter(self.state().in_memory.values().cloned());
        let _ = unwritten.into_iter().all(|(summary, json)| self.store(summary, json));
        self.remove_excess_files();
    }

    /// Returns whether it is in a file now. No earlier record is removed until then.
    fn store(&self, summary: Arc<IncidentSummary>, json: Arc<[u8]>) -> bool {
        let id = summary.id.clone();
        let write = |dir: &Path| {
            let path = folder::path_of(dir, &id);
            files::write_whole(dir, &path, &json)?;
            StoredFile::at(path).ok_or_else(|| io::Error::from(ErrorKind::NotFound))
        };
        let written = self.dir().map(write);
        let mut state = self.state();
        let was_failing = std::mem::replace(&mut state.is_failing, matches!(written, Some(Err(_))));
        let dir = self.dir().map(Path::to_string_lossy);
        match written {
            Some(Ok(file)) => {
                state.in_memory.remove(&id);
                state.in_files.insert(id, Indexed { file, summary: Ok(summary) });
                drop(state);
                if was_failing {
                    tracing::info!(dir = dir.as_deref(), "incidents can be written again");
                }
                self.remove_excess_files();
                return true;
            }
            Some(Err(error)) if !was_failing => {
                let next_step = "make room there, or set incidents.dir to a folder that the collector can write to; \
                                 until then they are kept in memory, and /healthz/app does not fail";
                tracing::warn!(dir = dir.as_deref(), %error, next_step, "cannot write an incident");
            }
            _ => {}
        }
        state.in_memory.insert(id, (summary, json));
        let all = state.in_memory.iter().map(|(id, (summary, json))| Kept {
            id,
            summary: Some(summary),
            time: summary.last_seen,
            bytes: json.len() as u64,
        });
        self.0.settings.excess(all.collect()).iter().for_each(|id| _ = state.in_memory.remove(id));
        false
    }

    fn remove_excess_files(&self) {
        let excess = {
            let state = &mut *self.state();
            let all = state.in_files.iter().map(|(id, Indexed { file, summary })| {
                let summary = summary.as_deref().ok();
                Kept { id, summary, time: summary.map_or(UnixTime(file.written), |it| it.last_seen), bytes: file.bytes }
            });
            Vec::from_iter(self.0.settings.excess(all.collect()).iter().filter_map(|id| state.in_files.remove(id)))
        };
        // One that cannot be removed is found again, and tried again.
        excess.iter().for_each(|it| _ = files::remove(&it.file.path));
    }

    /// Reads the files that are new or have changed. It changes none.
    pub(crate) fn refresh(&self) -> io::Result<()> {
        let known: HashMap<PathBuf, Indexed> = {
            let state = self.state();
            state.in_files.values().chain(&state.crash_reports).map(|it| (it.file.path.clone(), it.clone())).collect()
        };
        let index = |file: StoredFile, id: Option<&Arc<str>>| {
            known.get(&file.path).filter(|known| known.file == file).cloned().unwrap_or_else(|| {
                let summary = read(&file, id).map(|it| Arc::new(it.summary)).map_err(|error| error.to_string().into());
                Indexed { file, summary }
            })
        };
        let reports = self.0.crashes.iter().flat_map(|crashes| crashes.list().unwrap_or_default());
        let crash_reports =
            reports.filter_map(|report| StoredFile::at(report.path)).map(|it| index(it, None)).collect();
        self.state().crash_reports = crash_reports;
        let files = self.dir().map(folder::list).transpose()?.unwrap_or_default();
        let in_files = files.into_iter().map(|(id, file)| (id.clone(), index(file, Some(&id)))).collect();
        self.state().in_files = in_files;
        Ok(())
    }

    /// Each file that cannot be read, and why.
    pub(crate) fn unreadable(&self) -> Vec<(PathBuf, Arc<str>)> {
        let state = self.state();
        let all = state.in_files.values().chain(&state.crash_reports);
        all.filter_map(|it| Some((it.file.path.clone(), it.summary.clone().err()?))).collect()
    }

    /// Each fault once: the open ones, and then the one that ended last first.
    pub(crate) fn list(&self) -> Vec<Arc<IncidentSummary>> {
        let (own, of_reports) = {
            let state = self.state();
            let in_files = state.in_files.iter().filter_map(|(id, it)| Some((id.clone(), it.summary.clone().ok()?)));
            let in_memory = state.in_memory.iter().map(|(id, (summary, _))| (id.clone(), summary.clone()));
            let waiting = state.waiting.iter().map(|(id, it)| (id.clone(), Arc::new(it.summary.clone())));
            let own: BTreeMap<_, _> = in_files.chain(in_memory).chain(waiting).collect();
            (own, Vec::from_iter(state.crash_reports.iter().filter_map(|it| it.summary.clone().ok())))
        };
        let mut all = Vec::from_iter(own.into_values());
        let fault =
            |it: &IncidentSummary| (it.subject.clone(), it.runbook.clone(), it.process_start_time_seconds.millis());
        all.sort_by_cached_key(|it| (fault(it), it.began));
        // Of two collectors' records of one fault, the one that was followed longer is listed.
        all.dedup_by(|later, kept| {
            let is_twin = fault(later) == fault(kept)
                && later.began.millis().abs_diff(kept.began.millis()) < TWINS_WITHIN_MS
                && later.follows.as_ref() != Some(&kept.id)
                && (later.began <= kept.last_seen || later.is_crash());
            if is_twin && later.last_seen > kept.last_seen {
                std::mem::swap(later, kept);
            }
            is_twin
        });
        let is_untold = |report: &&Arc<IncidentSummary>| {
            !all.iter().any(|own| record::tells_of_death(own, &report.subject, report.began))
        };
        let untold = Vec::from_iter(of_reports.iter().filter(is_untold).cloned());
        all.extend(untold);
        all.sort_by(|a, b| (a.ending.is_some(), b.last_seen, &b.id).cmp(&(b.ending.is_some(), a.last_seen, &a.id)));
        all
    }

    pub(super) fn has_own_file(&self, id: &str) -> bool {
        self.state().in_files.contains_key(id)
    }

    /// The summary that would outlast the collector or, with no folder, the app.
    pub(crate) fn saved(&self, id: &str) -> Option<Arc<IncidentSummary>> {
        let state = self.state();
        match self.dir() {
            Some(_) => state.in_files.get(id)?.summary.clone().ok(),
            None => Some(state.in_memory.get(id)?.0.clone()),
        }
    }

    /// The newest form of a record. The error is `NotFound` if there is none.
    pub(crate) fn get(&self, id: &str) -> io::Result<Incident> {
        let waiting = self.state().waiting.get(id).cloned();
        match (waiting, self.get_stored(id)) {
            (Some(newest), stored) => {
                Ok(Incident { history: stored.ok().and_then(|it| it.history), ..Incident::clone(&newest) })
            }
            (None, stored) => stored,
        }
    }

    fn get_stored(&self, id: &str) -> io::Result<Incident> {
        let state = self.state();
        let json = state.in_memory.get(id).map(|(_, json)| json.clone());
        let own = state.in_files.get_key_value(id).map(|(id, it)| (it.file.clone(), Some(id.clone())));
        let report = state.crash_reports.iter().find(|it| it.summary.as_ref().is_ok_and(|it| *it.id == *id));
        let file = own.or(report.map(|it| (it.file.clone(), None)));
        drop(state);
        match (json, file) {
            (Some(json), _) => folder::parse(&json).map_err(io::Error::other),
            (None, Some((file, id))) => read(&file, id.as_ref()),
            (None, None) => Err(ErrorKind::NotFound.into()),
        }
    }
}

/// An incident's id is that in its file's name, whatever the file says.
fn read(file: &StoredFile, id: Option<&Arc<str>>) -> io::Result<Incident> {
    let mut incident = file.read()?;
    match id {
        Some(id) => incident.summary.id = id.clone(),
        None if incident.is_crash() && folder::is_id(&incident.summary.id) => {}
        None => return Err(io::Error::other("it is no crash report; remove it")),
    }
    Ok(incident)
}
