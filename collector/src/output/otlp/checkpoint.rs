//! The file from which a restarted collector goes on with the deltas. It lies beside the segments, and lasts as they do.
//!
//! It is written before each export, with every delta in doubt, and again after it. So whenever a collector is killed,
//! the next one knows of every count whether it has left.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufReader, BufWriter, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{
    clock::unix_nanos, reading::Reading, resource::AppResource, settings::HistogramAggregation, totals::CountedTotals,
};
use crate::text::file;

pub(super) const FILE: &str = "otlp-deltas.json";
const DRAFT: &str = "otlp-deltas.tmp";
const LOCK: &str = "otlp-deltas.lock";
/// How far ahead of the wall clock an earlier collector's timestamps may be, and still be followed.
const MAX_AHEAD_NS: u64 = 600 * 1_000_000_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedState {
    /// The stamp of the newest export.
    pub(super) stamp_ns: u64,
    pub(super) totals: CountedTotals,
    /// The deltas that the back end is not known to have.
    pub(super) deltas: Vec<(AppResource, Vec<SavedDelta>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedDelta {
    pub(super) metric: String,
    pub(super) label_values: Vec<String>,
    pub(super) start_ns: u64,
    /// The timestamp that it had, if it may have been stored.
    pub(super) sent_ns: Option<u64>,
    pub(super) reading: Reading,
}

pub(super) struct Checkpoint {
    dir: PathBuf,
    /// Keeps a second collector of the same folder from using the file too.
    lock: Option<File>,
    is_failing: bool,
}

impl Checkpoint {
    pub(super) fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), lock: None, is_failing: false }
    }

    /// What an earlier collector has left. With no file, there was none, and no count has been exported yet.
    pub(super) fn load(&mut self, aggregation: HistogramAggregation) -> SavedState {
        let now_ns = unix_nanos(SystemTime::now());
        let mut saved = match self.read() {
            Ok(saved) => saved,
            Err(error) if error.kind() == ErrorKind::NotFound => SavedState::default(),
            Err(error) => {
                self.warn(&error, "cannot tell which deltas were exported, so counts from before now are left out");
                SavedState { stamp_ns: now_ns, totals: CountedTotals::unknown_before(now_ns), deltas: Vec::new() }
            }
        };
        if saved.stamp_ns > now_ns.saturating_add(MAX_AHEAD_NS) {
            // The wall clock was wrong. The totals still hold, but no back end would take those timestamps.
            saved = SavedState { stamp_ns: now_ns, totals: saved.totals, deltas: Vec::new() };
        }
        // Explicit buckets cannot become exponential ones, so those deltas are lost when the setting is changed.
        let can_be_sent = |delta: &SavedDelta| match (&delta.reading, aggregation) {
            (Reading::Histogram(histogram), HistogramAggregation::Exponential) => histogram.exponential().is_some(),
            _ => true,
        };
        saved.deltas.iter_mut().for_each(|(_, deltas)| deltas.retain(can_be_sent));
        saved
    }

    pub(super) fn save(&mut self, state: &SavedState) {
        let Err(error) = self.write(state) else { return self.is_failing = false };
        if self.lock.is_some() {
            // From an old file, or from none, the next collector would send counts again. It refuses an empty one, which
            // takes no room.
            let _ = fs::remove_file(self.dir.join(DRAFT));
            let _ = open(&self.dir.join(FILE), OpenOptions::new().write(true).create(true).truncate(true));
        }
        self.warn(&error, "cannot note which deltas were exported, so a restart of the collector will lose counts");
    }

    fn read(&mut self) -> io::Result<SavedState> {
        self.take_lock()?;
        Ok(serde_json::from_reader(BufReader::new(open(&self.dir.join(FILE), OpenOptions::new().read(true))?))?)
    }

    fn write(&mut self, state: &SavedState) -> io::Result<()> {
        self.take_lock()?;
        let draft = self.dir.join(DRAFT);
        // A collector that was killed may have left one.
        let _ = fs::remove_file(&draft);
        let mut file = BufWriter::new(open(&draft, OpenOptions::new().write(true).create_new(true))?);
        serde_json::to_writer(&mut file, state)?;
        file.flush()?;
        fs::rename(draft, self.dir.join(FILE))
    }

    fn take_lock(&mut self) -> io::Result<()> {
        if self.lock.is_none() {
            let file = open(&self.dir.join(LOCK), OpenOptions::new().write(true).create(true))?;
            file.try_lock().map_err(|error| io::Error::other(format!("another collector holds {LOCK}: {error}")))?;
            self.lock = Some(file);
        }
        Ok(())
    }

    fn warn(&mut self, error: &io::Error, what: &str) {
        if !std::mem::replace(&mut self.is_failing, true) {
            let next_step = "let one collector export this folder's deltas, with room and the right to write there";
            tracing::warn!(file = &*self.dir.join(FILE).to_string_lossy(), reason = %error, next_step, "{what}");
        }
    }
}

impl Drop for Checkpoint {
    /// Closing the file is not enough while a child that this process has just forked still shares it.
    fn drop(&mut self) {
        self.lock.iter().for_each(|lock| _ = lock.unlock());
    }
}

fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    file::open_in_shared_folder(path, options.mode(0o600))
}
