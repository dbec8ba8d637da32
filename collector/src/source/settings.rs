//! Where segments are, how often they are read, and how long an ended process is remembered.

use std::{path::PathBuf, time::Duration};

#[derive(Clone, Debug)]
pub(crate) struct SourceSettings {
    /// `None` is the default folder.
    pub(crate) dir: Option<PathBuf>,
    /// Apps choose their own. If this is set, the collector warns about one that differs.
    pub(crate) snapshot_interval: Option<u16>,
    pub(crate) poll_interval: Duration,
    pub(crate) max_poll_interval: Duration,
    pub(crate) quiet_messages_per_second: u64,
    pub(crate) keep_crashed_for: Duration,
    pub(crate) keep_exited_for: Duration,
}

impl Default for SourceSettings {
    fn default() -> Self {
        Self {
            dir: None,
            snapshot_interval: None,
            poll_interval: Duration::from_millis(250),
            max_poll_interval: Duration::from_secs(1),
            quiet_messages_per_second: 100,
            keep_crashed_for: Duration::from_secs(300),
            keep_exited_for: Duration::from_secs(30),
        }
    }
}

impl SourceSettings {
    pub(crate) fn dir(&self) -> PathBuf {
        self.dir.clone().unwrap_or_else(actorscope::default_dir)
    }
}
