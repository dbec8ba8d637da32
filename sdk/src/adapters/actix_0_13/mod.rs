//! actix 0.13, observed.
//!
//! Give the actor an [`ObservedContext`], and start it with [`start`]. It has a plain `Addr`, and no send changes.
//!
//! ```
//! use actix::prelude::*;
//! use actorscope::actix_0_13::{self as observed, ObservedContext};
//!
//! struct Payments;
//!
//! impl Actor for Payments {
//!     type Context = ObservedContext<Self>;
//! }
//!
//! System::new().block_on(async {
//!     let all_as_one: Addr<Payments> = observed::start(Payments);
//!     let seen_by_itself = observed::Launch::named(("payments", "p-3")).start(Payments);
//!     assert!(all_as_one.connected() && seen_by_itself.connected());
//! });
//! ```
//!
//! In the other examples of this module, `Payments(u32)` handles `Charge(u32)`, and replies with the sum so far.
//!
//! actix does not say which mailbox a message is on its way to, so what is sent through an `Addr` or a `Recipient` is
//! counted in one queue for the Rust type, with the pid `all`. What is sent through the [`ObservedAddr`] of a
//! [named](Launch::named) actor is counted in that actor's own. Handlers, suspension and failures are each actor's own
//! either way; the first of a type shows them under `all`.
//!
//! A handler's time is that of its synchronous part. `ctx.wait` is a suspension. `ctx.notify` and streams bypass the
//! mailbox, and are not seen.

mod address;
mod context;
mod launch;
mod route;

pub use address::{ObservedAddr, ObservedRequest};
pub use context::ObservedContext;
pub use launch::{Launch, start};
