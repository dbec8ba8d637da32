//! An actor type's block: its name, and the counters that are too rare to deserve room in every slot.
//!
//! ```text
//! word  0  block    1 measures   2 failures   3 restarts   4..8 rejected, by reason
//!       8  blocked sends   9 their sampler   10 resumes   11 their sampler   12 lost   13..16 reserved
//!      16..24 dead letters, by reason        24..32 reserved        32.. the name, as a text
//! ```

use crate::{DeadLetterReason, RejectReason};

/// The union of the measures that the type's mailboxes declared.
pub(crate) const MEASURES: usize = 1;
pub(crate) const FAILURES: usize = 2;
pub(crate) const RESTARTS: usize = 3;
pub(crate) const REJECTED: usize = 4;
/// The count of blocked sends. The next word holds their sampler's state.
pub(crate) const BLOCKED_SENDS: usize = 8;
/// The count of resumes. The next word holds their sampler's state.
pub(crate) const RESUMES: usize = 10;
/// Counted only in a segment that has evidence lines.
pub(crate) const LOST: usize = 12;
pub(crate) const DEAD_LETTERS: usize = 16;
pub(crate) const NAME: usize = 32;

const _: () = assert!(REJECTED + RejectReason::ALL.len() <= BLOCKED_SENDS);
const _: () = assert!(DeadLetterReason::ALL.len() <= 8);
