//! Keeps a sidecar's [`SharedSettings`] in a file beside the segments, where `dump` and `top` look for them.
//!
//! Each sidecar has a file of its own, which it locks for as long as it runs. A file that is not locked was left by one
//! that was killed, and counts for nothing.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use actorscope::read::find_segments;

use super::service::{ThreadError, spawn};
use crate::{config::SharedSettings, report::UnixTime, text::file::open_in_shared_folder};

const SUFFIX: &str = ".sidecar.json";
/// How often a file that is missing is written again. Its folder is made by the first app, and may be cleaned later.
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Dropping it removes the file.
#[derive(Debug)]
pub(super) struct SettingsFile {
    writer: Arc<Mutex<Writer>>,
    /// Closing it ends the thread that checks on the file.
    _stop: mpsc::Sender<()>,
}

#[derive(Debug)]
struct Writer {
    dir: PathBuf,
    path: PathBuf,
    /// `None` once the sidecar has stopped.
    settings: Option<SharedSettings>,
    /// The file that holds those settings, which is kept open for its lock.
    written: Option<File>,
    has_warned: bool,
}

impl SettingsFile {
    pub(super) fn start(dir: PathBuf, settings: SharedSettings) -> Result<Self, ThreadError> {
        // Names sort by age.
        let path = dir.join(format!(".{:015}-{:08x}{SUFFIX}", UnixTime::now().millis(), fastrand::u32(..)));
        let writer = Arc::new(Mutex::new(Writer { dir, path, settings: None, written: None, has_warned: false }));
        let (_stop, stopped) = mpsc::channel();
        let file = Self { writer: writer.clone(), _stop };
        file.set(settings);
        spawn("actorscope-share", move || {
            while stopped.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
                lock(&writer).write_if_missing();
            }
        })?;
        Ok(file)
    }

    pub(super) fn set(&self, settings: SharedSettings) {
        let mut writer = lock(&self.writer);
        // The old file stays locked until it has been replaced, so that a view finds one of the two at every moment.
        let _old = writer.written.take();
        writer.settings = Some(settings);
        writer.write_if_missing();
    }
}

impl Drop for SettingsFile {
    fn drop(&mut self) {
        let mut writer = lock(&self.writer);
        (writer.settings, writer.written) = (None, None);
        let _ = fs::remove_file(&writer.path);
    }
}

fn lock(writer: &Mutex<Writer>) -> MutexGuard<'_, Writer> {
    writer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Writer {
    fn write_if_missing(&mut self) {
        let Some(settings) = self.settings.as_ref().filter(|_| self.written.is_none() || !self.path.exists()) else {
            return;
        };
        // Polling says why a folder cannot be listed.
        let Ok(others) = list(&self.dir) else { return };
        for other in others.iter().filter(|other| matches!(open_if_locked(other), Ok(None))) {
            let _ = fs::remove_file(other);
        }
        match write(&self.path, settings) {
            Ok(file) => self.written = Some(file),
            Err(error) if error.kind() == ErrorKind::NotFound || self.has_warned => {}
            Err(error) => {
                let (dir, next_step) = (&*self.dir.to_string_lossy(), "give them its --config, or let it write there");
                tracing::warn!(dir, %error, next_step, "cannot share the settings with dump and top");
                self.has_warned = true;
            }
        }
    }
}

fn write(path: &Path, settings: &SharedSettings) -> io::Result<File> {
    let draft = path.with_extension("draft");
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o640).open(&draft)?;
    let mut fill = || {
        file.try_lock()?;
        file.write_all(&serde_json::to_vec(settings)?)?;
        fs::rename(&draft, path)
    };
    fill().inspect_err(|_| _ = fs::remove_file(&draft))?;
    Ok(file)
}

/// The settings of the sidecar that has run for longest in this folder, if one runs. The error names the file.
#[cfg(feature = "cli")]
pub(crate) fn read(dir: &Path) -> Result<Option<SharedSettings>, String> {
    /// Far more than a file of settings can give.
    const MAX_BYTES: u64 = 8 << 20;
    let read = |path: &Path| -> io::Result<Option<SharedSettings>> {
        // A reload may replace the file between opening it and trying its lock.
        let Some(file) = open_if_locked(path)?.or(open_if_locked(path)?) else { return Ok(None) };
        Ok(serde_json::from_reader(io::BufReader::new(io::Read::take(file, MAX_BYTES)))?)
    };
    let paths = list(dir).unwrap_or_default();
    let found = |path: &PathBuf| read(path).map_err(|error| format!("{}: {error}", path.display())).transpose();
    paths.iter().find_map(found).transpose()
}

/// The sidecars' files, the oldest first.
fn list(dir: &Path) -> io::Result<Vec<PathBuf>> {
    // This refuses a default folder that belongs to another user.
    find_segments(dir)?;
    let paths = fs::read_dir(dir)?.flatten().map(|entry| entry.path());
    let mut paths = Vec::from_iter(paths.filter(|path| path.to_string_lossy().ends_with(SUFFIX)));
    paths.sort();
    Ok(paths)
}

fn open_if_locked(path: &Path) -> io::Result<Option<File>> {
    let file = match open_in_shared_folder(path, OpenOptions::new().read(true)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    match file.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Ok(Some(file)),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
