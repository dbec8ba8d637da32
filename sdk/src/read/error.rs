//! Why a segment could not be read.

use alloc::string::String;
use core::fmt;

use crate::layout::VERSION;

/// A segment could not be read. The message gives the cause and the next step; the caller knows the path.
///
/// ```
/// # #[cfg(all(feature = "std", unix))] {
/// let dir = tempfile::tempdir().unwrap();
/// let error = actorscope::MailboxSyncHandle::open(dir.path().join("gone.seg")).unwrap_err();
/// assert!(error.is_not_found());
/// # }
/// ```
#[derive(Debug)]
pub struct ReadError(pub(super) ReadErrorKind);

#[derive(Debug)]
pub(super) enum ReadErrorKind {
    #[cfg(all(feature = "std", unix))]
    Gone,
    /// The file could not be opened or mapped. The text already includes the next step.
    #[cfg_attr(not(all(feature = "std", unix)), expect(dead_code, reason = "only files fail to open"))]
    Unopened(String),
    NotASegment,
    Version(u64),
    Truncated,
    Damaged(&'static str),
}

impl ReadError {
    /// Whether the file was not there. Segments come and go, so this is rarely worth a report.
    #[cfg(all(feature = "std", unix))]
    pub fn is_not_found(&self) -> bool {
        matches!(self.0, ReadErrorKind::Gone)
    }

    /// Whether the file is of some other kind altogether.
    #[doc(hidden)]
    pub fn is_not_a_segment(&self) -> bool {
        matches!(self.0, ReadErrorKind::NotASegment)
    }
}

impl From<ReadErrorKind> for ReadError {
    fn from(cause: ReadErrorKind) -> Self {
        Self(cause)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RESTART: &str = "remove it, and restart the app if it is still running";
        match &self.0 {
            #[cfg(all(feature = "std", unix))]
            ReadErrorKind::Gone => f.write_str("there is no such file"),
            ReadErrorKind::Unopened(text) => f.write_str(text),
            ReadErrorKind::NotASegment => f.write_str("it is not an actorscope segment; move it out of the folder"),
            ReadErrorKind::Version(found) => {
                write!(f, "layout version {found}, but this collector reads {VERSION}; upgrade the collector")
            }
            ReadErrorKind::Truncated => write!(f, "it has been cut short; {RESTART}"),
            ReadErrorKind::Damaged(part) => write!(f, "its {part} is damaged; {RESTART}"),
        }
    }
}

impl core::error::Error for ReadError {}
