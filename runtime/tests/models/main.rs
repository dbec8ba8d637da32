//! loom models. They run the crate's own source files, from the mailbox to the dispatcher's workers, with loom's locks,
//! atomics and cells in the place of `crate::sync`.

#![expect(dead_code, unused_imports, unreachable_pub, reason = "the models use only part of each file")]

extern crate alloc;

mod mailboxes;
mod parts;
mod sync;
mod world;

#[path = "../../src/cell/mod.rs"]
mod cell;
#[path = "../../src/dispatch/mod.rs"]
mod dispatch;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/events.rs"]
mod events;
#[path = "../../src/failure.rs"]
mod failure;
#[path = "../../src/handle/mod.rs"]
mod handle;
#[path = "../../src/info.rs"]
mod info;
#[path = "../../src/mailbox/mod.rs"]
mod mailbox;
#[path = "../../src/reference/mod.rs"]
mod reference;
#[path = "../../src/running.rs"]
mod running;
#[path = "../../src/services.rs"]
mod services;
#[path = "../../src/stop.rs"]
mod stop;
#[path = "../../src/supervision.rs"]
mod supervision;
#[path = "../../src/telemetry.rs"]
mod telemetry;
#[path = "../../src/timer.rs"]
mod timer;
#[path = "../../src/trace.rs"]
mod trace;
#[path = "../../src/unwind.rs"]
mod unwind;
#[path = "../../src/waiters.rs"]
mod waiters;
