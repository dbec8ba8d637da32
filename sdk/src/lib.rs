//! Watch actor mailboxes and channels from outside the process.
//!
//! The app writes exact counts and sampled times into shared memory. The `actorscope` collector reads them from
//! outside, so it still sees an app that is deadlocked, frozen or just killed. This crate opens no socket, and starts a
//! thread only for watched tasks and observed locks.
//!
//! ```
//! # #[cfg(feature = "mpsc")]
//! # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
//! # let dir = tempfile::tempdir().unwrap();
//! # // SAFETY: each example runs in a process of its own, and this one has no other thread.
//! # unsafe { std::env::set_var("ACTORSCOPE_DIR", dir.path()) };
//! let _hub = actorscope::init("shop");
//! let (tx, mut rx) = actorscope::mpsc::channel::<u64>("orders", 1024);
//!
//! tx.send(7).await.unwrap();
//! assert_eq!(rx.recv().await, Some(7));
//! # });
//! ```
//!
//! Many examples in this crate check their result through `reader`, the [`MailboxSyncHandle`] of a private hub that
//! they have [entered](ObservabilityHub::enter).
//!
//! | To | Use |
//! |---|---|
//! | Set up with defaults, or with errors and options | [`init`], or [`ObservabilityHub::builder`] |
//! | Watch tokio channels | [`mpsc`] |
//! | Find the line on which a task or a thread hangs | The modules `task` and `sync`, with the feature `tasks` |
//! | Watch kameo, ractor, actix, or std's or crossbeam's channels | The module of the feature below |
//! | Watch any other queue or runtime | [`MailboxProbe`] |
//! | Say that a channel is a pool, a signal or a batch | [`Intent`] |
//! | Read the numbers yourself | [`MailboxSyncHandle`] |
//!
//! # Features
//!
//! - `mpsc` (default): the [`mpsc`] module.
//! - `std` (default): shared memory, the system clock and [`init`]. Without it the crate needs `alloc`, a [`Clock`],
//!   static memory and an implementation of the `critical-section` crate.
//! - `tasks`: the modules `task` and `sync`, and the watchdog thread that their first use starts. `tasks-multi-thread` adds
//!   `task::block_in_place`, and `tower-0_5` a layer for the requests of axum, tonic and hyper.
//! - `critical-section`: atomics for cores that have no compare-and-swap.
//! - `actix-0_13`, `crossbeam-channel-0_5`, `kameo-0_22`, `ractor-0_16`, `std-mpsc`: an adapter, in the module of that
//!   name. Each module's page has its further features. Those turn on features of the library itself, which change it
//!   for the whole build, so leave them to a binary.

#![no_std]
#![cfg_attr(
    not(all(
        feature = "mpsc",
        feature = "actix-0_13",
        feature = "crossbeam-channel-0_5",
        feature = "kameo-0_22-counters",
        feature = "ractor-0_16"
    )),
    allow(dead_code, reason = "each adapter uses its own part of what they share")
)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

#[cfg(feature = "std")]
mod adapters;
mod clock;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod dump;
#[cfg(all(feature = "tasks", unix))]
#[doc(hidden)]
pub mod for_tokio;
mod hash;
mod hub;
mod intent;
mod layout;
#[cfg(all(feature = "std", unix))]
mod main_panic;
mod memory;
#[cfg(feature = "mpsc")]
pub mod mpsc;
mod portable;
mod probe;
mod profile;
pub mod read;
mod sampler;
#[cfg(feature = "tasks")]
pub mod sync;
#[cfg(feature = "tasks")]
pub mod task;
mod terms;
#[cfg(feature = "tasks")]
mod watch;
#[cfg(feature = "tasks")]
mod watchdog;

#[cfg(feature = "std")]
#[allow(unused_imports, unreachable_pub, reason = "there may be no adapter")]
pub use adapters::*;
pub use clock::{Clock, ManualClock};
#[cfg(feature = "std")]
#[doc(hidden)]
pub use hub::DumpWriter;
#[cfg(feature = "std")]
pub use hub::{EnteredHub, init};
pub use hub::{HubBuilder, HubError, HubGuard, MailboxName, ObservabilityHub};
pub use intent::Intent;
#[cfg(all(feature = "std", unix))]
pub use memory::folder::default_dir;
pub use probe::{BlockedSend, HandlerRun, MailboxProbe, ProbeBuilder, Stamp, Wait};
#[cfg(feature = "std")]
pub use probe::{Handling, name_message};
pub use profile::{ParseProfileError, Profile};
pub use read::MailboxSyncHandle;
pub use terms::{DeadLetterReason, Measures, MessageType, QueueKind, RejectReason};
