//! The files of incidents: one for each, named after its id. A crash report reads as an incident too.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use serde_json::Value;

use super::record::{Incident, VERSION};
use crate::{
    alert::assign_to_stored,
    report::{self, Status, View},
    text::file::open_in_shared_folder,
};

const SUFFIX: &str = ".incident.json";
/// A crash report may be far larger than an incident's record.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// A file, and what shows that it has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StoredFile {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    pub(super) written: SystemTime,
}

impl StoredFile {
    /// `None` unless it is a regular file.
    pub(super) fn at(path: PathBuf) -> Option<Self> {
        let metadata = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self { path, bytes: metadata.len(), written: metadata.modified().ok()? })
    }

    pub(super) fn read(&self) -> io::Result<Incident> {
        parse(&self.contents()?).map_err(io::Error::other)
    }

    pub(super) fn contents(&self) -> io::Result<Vec<u8>> {
        if self.bytes > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is larger than {} MiB; remove it", MAX_FILE_BYTES >> 20)));
        }
        let mut json = Vec::new();
        open_in_shared_folder(&self.path, OpenOptions::new().read(true))?
            .take(MAX_FILE_BYTES)
            .read_to_end(&mut json)?;
        Ok(json)
    }
}

pub(super) fn path_of(dir: &Path, id: &str) -> PathBuf {
    dir.join(format!("{id}{SUFFIX}"))
}

/// An id goes into links and paths as it is.
pub(super) fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Each incident's id and file. A folder that is not there has none.
pub(super) fn list(dir: &Path) -> io::Result<Vec<(Arc<str>, StoredFile)>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let of_entry = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.strip_suffix(SUFFIX).filter(|id| is_id(id))?.into();
        Some((id, StoredFile::at(entry.path())?))
    };
    Ok(entries.flatten().filter_map(of_entry).collect())
}

/// Reads an incident's record, or a crash report. The error gives the cause and the next step.
pub(crate) fn parse(json: &[u8]) -> Result<Incident, String> {
    let not_ours = |why: String| format!("{why}; it has to be an incident's record or a crash report");
    let value: Value = serde_json::from_slice(json).map_err(|error| not_ours(error.to_string()))?;
    let is_incident = value["summary"].is_object();
    let newest = if is_incident { VERSION } else { report::VERSION };
    match value["version"].as_u64().filter(|_| is_incident || value["processes"].is_array()) {
        None | Some(0) => Err(not_ours("it is not one of actorscope's".into())),
        Some(found) if found > newest.into() => {
            Err(format!("it is of version {found}, but this reads {newest}; upgrade actorscope"))
        }
        Some(_) if is_incident => serde_json::from_value(value).map_err(|error| not_ours(error.to_string())),
        Some(_) => {
            let view = serde_json::from_value(value).map_err(|error| not_ours(error.to_string()))?;
            of_crash_report(view).ok_or_else(|| not_ours("it is a report of no crash".into()))
        }
    }
}

fn of_crash_report(mut view: View) -> Option<Incident> {
    assign_to_stored(&mut view);
    let process = view.processes.iter().find(|process| process.status == Status::Crashed)?.clone();
    let history = view.history.take();
    // Every reader gives it the same id.
    let mut sum = flate2::Crc::new();
    sum.update(format!("{} {}", process.name(), process.process_start_time_seconds.millis()).as_bytes());
    Some(Incident { history, ..Incident::of_crash(&process, view, sum.sum()) })
}
