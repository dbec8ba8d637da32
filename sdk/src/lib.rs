//! Watch actor mailboxes and channels from outside the process.
//!
//! The app writes exact counts and sampled times into shared memory. The `actorscope` collector reads them from
//! outside, so it still sees an app that is deadlocked, frozen or just killed. This crate starts no thread and opens no
//! socket.
//!
//! ```no_run
//! # #[cfg(feature = "mpsc")]
//! # async fn example() {
//! let _hub = actorscope::init("shop");
//! let (tx, mut rx) = actorscope::mpsc::channel::<u64>("orders", 1024);
//!
//! tx.send(7).await.unwrap();
//! assert_eq!(rx.recv().await, Some(7));
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Set up with defaults, or with errors and options | [`init`], or [`ObservabilityHub::builder`] |
//! | Watch tokio channels | [`mpsc`] |
//! | Watch any other queue or runtime | [`MailboxProbe`] |
//! | Read the numbers yourself | [`MailboxSyncHandle`] |
//!
//! # Features
//!
//! - `mpsc` (default): the [`mpsc`] module.
//! - `std` (default): shared memory, the system clock and [`init`]. Without it the crate needs `alloc`, a [`Clock`],
//!   static memory and an implementation of the `critical-section` crate.
//! - `critical-section`: atomics for cores that have no compare-and-swap.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod clock;
mod hash;
mod hub;
mod layout;
mod memory;
#[cfg(feature = "mpsc")]
pub mod mpsc;
mod probe;
mod profile;
pub mod read;
mod sampler;
mod sync;
mod terms;

pub use clock::{Clock, ManualClock};
#[cfg(feature = "std")]
pub use hub::init;
pub use hub::{HubBuilder, HubError, HubGuard, MailboxName, ObservabilityHub};
#[cfg(all(feature = "std", unix))]
pub use memory::folder::default_dir;
pub use probe::{BlockedSend, HandlerRun, MailboxProbe, ProbeBuilder, Stamp, Wait};
pub use profile::{ParseProfileError, Profile};
pub use read::MailboxSyncHandle;
pub use terms::{DeadLetterReason, Measures, MessageType, QueueKind, RejectReason};
