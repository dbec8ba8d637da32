//! The log, on standard error. A thread of its own writes it, so that a reader which stalls cannot stop the polls.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, SyncSender},
    },
    time::Duration,
};

use tracing::Level;
use tracing_subscriber::{Registry, filter::Targets, fmt, prelude::*, reload};

use super::console::{Outcome, wants_colour};
use crate::{
    config::{LogFormat, LogSettings},
    engine,
};

const WAITING_LINES: usize = 4096;
/// At exit, the queued lines are abandoned once no line has been written for this long.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The running log. Dropping it waits for the lines so far to be written.
#[must_use]
pub(super) struct Log {
    lines: Arc<LineQueue>,
    /// Holds a token once a line has been written, and closes when the writer has ended.
    progress: Receiver<()>,
    filter: reload::Handle<Targets, Registry>,
}

struct LineQueue {
    /// `None` ends the writer.
    queue: SyncSender<Option<Vec<u8>>>,
    dropped: AtomicU64,
}

impl Log {
    pub(super) fn start(settings: LogSettings) -> Outcome<Self> {
        let ((queue, waiting), (tell, progress)) = (mpsc::sync_channel(WAITING_LINES), mpsc::sync_channel(1));
        let lines = Arc::new(LineQueue { queue, dropped: AtomicU64::new(0) });
        let shared = lines.clone();
        engine::spawn("actorscope-log", move || shared.write_out(&waiting, &tell))?;

        let (filter_layer, filter) = reload::Layer::new(targets(settings.level));
        let has_colour = io::stderr().is_terminal() && wants_colour();
        let layer =
            fmt::layer().with_writer(lines.clone()).with_target(false).with_ansi(has_colour).log_internal_errors(false);
        let layer = match settings.format {
            LogFormat::Text => layer.boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(filter_layer).with(layer).init();
        Ok(Self { lines, progress, filter })
    }

    pub(super) fn set_level(&self, level: Level) -> Outcome {
        Ok(self.filter.reload(targets(level))?)
    }
}

/// Other crates never log below `warn`, because their debug lines can hold headers.
fn targets(level: Level) -> Targets {
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(level.min(Level::WARN))
}

impl Drop for Log {
    fn drop(&mut self) {
        let mut is_told = false;
        loop {
            is_told = is_told || self.lines.queue.try_send(None).is_ok();
            if self.progress.recv_timeout(FLUSH_TIMEOUT).is_err() {
                return;
            }
        }
    }
}

impl LineQueue {
    fn write_out(&self, waiting: &Receiver<Option<Vec<u8>>>, progress: &SyncSender<()>) {
        for first in waiting {
            for line in [first].into_iter().chain(waiting.try_iter()) {
                let Some(line) = line else { return };
                let _ = io::stderr().write_all(&line);
                let _ = progress.try_send(());
            }
            let lines = self.dropped.swap(0, Relaxed);
            if lines > 0 {
                tracing::warn!(lines, next_step = "check what reads standard error", "log lines were dropped");
            }
        }
    }
}

/// Each write is one whole line.
impl Write for &LineQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Some(line.into())).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
