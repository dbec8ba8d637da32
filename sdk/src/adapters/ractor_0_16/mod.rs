//! ractor 0.16, observed.
//!
//! Wrapping an actor in [`Observed`] where it is spawned gives its handler times, stuck handlers and failures:
//!
//! ```text
//! let (payments, _) = Actor::spawn(None, Observed::new("payments", Payments), ()).await?;
//! ```
//!
//! ractor's mailbox has no hook, so length, dwell and stalls take an envelope as well. Make the actor's message a
//! [`Stamped`] one, spawn it with [`Observed::stamped`], and send through an [`ObservedRef`]. The crate's `ractor`
//! example has all three. A factory takes a [`FactoryStats`].
//!
//! ractor's `async-trait` and `cluster` features change its traits. If your build has one, turn on
//! `ractor-0_16-async-trait` or `ractor-0_16-cluster` here.
//!
//! In this module's examples, `Payments` takes a `Stamped<Payment>`. `Payment::Charge(u32)` adds to a sum, and
//! `Payment::Total` replies with it.

mod factory;
mod observed;
mod reference;

pub use factory::FactoryStats;
pub use observed::Observed;
pub use reference::{ObservedRef, Stamped};
