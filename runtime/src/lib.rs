//! An actor runtime with Pekko's mailbox and dispatcher semantics, observed by [actorscope] with nothing to add but
//! `actorscope::init`.
//!
//! ```
//! use std::time::Duration;
//! use actorscope_runtime::{Actor, ActorSystem, Context, Failure, ReplyTo};
//!
//! struct Counter(u64);
//!
//! enum Command {
//!     Add(u64),
//!     Get(ReplyTo<u64>),
//! }
//!
//! impl Actor for Counter {
//!     type Message = Command;
//!
//!     async fn handle(&mut self, command: Command, _: &mut Context<Self>) -> Result<(), Failure> {
//!         match command {
//!             Command::Add(amount) => self.0 += amount,
//!             Command::Get(reply) => reply.send(self.0),
//!         }
//!         Ok(())
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let system = ActorSystem::new();
//!     let counter = system.spawn(|| Counter(0))?;
//!     counter.tell(Command::Add(2)).await?;
//!     assert_eq!(counter.ask(Command::Get, Duration::from_secs(60)).await?, 2);
//!     Ok(system.shutdown().await?)
//! }
//! ```
//!
//! The other examples in this crate use this `Counter`, with one more command, `Fail`, which makes its handler return
//! an error. Unless they show otherwise, their `system` runs on a [`TestRuntime`] named `runtime`, which skips every
//! wait.
//!
//! # Features
//!
//! - `tokio` (default): [`ActorSystem::new`] and [`TokioHandle`].
//! - `yaml` (default): [`SystemConfig::from_yaml`].
//! - `remote`: the module of that name, for actors in other processes. It brings tonic and rustls.
//! - `tasks`: an alert says at which line a handler waits or blocks. It applies to the actors that are spawned once actorscope's
//!   `task::start_watchdog`, or any watched task, has started the watchdog thread.
//! - `spans`: a `tracing` span follows a message to its handler.
//! - `tracing-opentelemetry-0_34`: that, and a trace goes on across a remote call, for that version of `tracing-opentelemetry`.
//! - `std` (default): pools, topics, streams and piped futures. A panic is a failure of its actor alone, and failures
//!   are logged through `tracing`. Without it the crate needs `alloc`, a [`RuntimeHandle`] and an implementation of the `critical-section` crate.
//! - `critical-section`: atomics for cores that have no compare-and-swap.
//! - `embassy-0_10`: `EmbassyRuntimeHandle`, for that version of `embassy-executor`.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// The layers, from the bottom. No group imports a later one.
// Plain values and tools.
mod error;
mod failure;
mod handle;
mod info;
mod running;
mod stop;
mod supervision;
mod sync;
#[cfg(feature = "std")]
mod trace;
mod unwind;
mod waiters;
// What all mailboxes share.
pub mod events;
mod services;
mod telemetry;
mod timer;
// These two know nothing of each other.
mod dispatch;
mod mailbox;
// An actor of any type.
mod cell;
mod config;
mod reference;
mod system_state;
// An actor's life, and the system on top.
mod actor;
mod system;
// What is built with those.
#[cfg(feature = "std")]
mod pool;
#[cfg(feature = "remote")]
pub mod remote;
#[cfg(feature = "std")]
mod topic;

pub use actor::{Actor, Context, Invocation, Middleware, Props};
#[cfg(feature = "std")]
pub use actor::{HandlerFuture, WorkId, WrapHandler};
pub use cell::{ActorState, ResumeCondition, SuspendReason};
#[cfg(feature = "yaml")]
pub use config::ConfigError;
pub use config::{Dispatchers, Mailboxes, SystemConfig};
#[doc(hidden)]
pub use dispatch::internals;
pub use dispatch::{CoordinatorKind, DispatcherDescriptor};
pub use error::{AskError, SendError, ShutdownError, SpawnError, StashError};
pub use failure::Failure;
#[cfg(feature = "embassy-0_10")]
pub use handle::EmbassyRuntimeHandle;
#[cfg(feature = "tokio")]
pub use handle::TokioHandle;
pub use handle::{RuntimeHandle, Task, TestHandle, TestRuntime};
pub use info::{ActorId, ActorInfo};
pub use mailbox::{MailboxConfig, Overflow, RequiresMessageQueue};
#[cfg(feature = "std")]
pub use pool::{Pool, PoolProps};
pub use reference::{ActorRef, Inbox, Offer, ReplyTo};
pub use services::Sleep;
pub use stop::{StopReason, Terminated};
pub use supervision::{Directive, Supervisor};
pub use system::{ActorSystem, DispatcherDump, Guardian, MailboxDump, SystemBuilder};
pub use timer::TimerId;
#[cfg(feature = "std")]
pub use topic::Topic;

pub use actorscope::{DeadLetterReason, Intent, RejectReason};

/// Runs the guide's examples.
#[cfg(all(doctest, feature = "tokio", feature = "yaml"))]
#[doc = include_str!("../../docs/runtime.md")]
#[doc = include_str!("../../docs/runtime/services.md")]
struct Guide;
