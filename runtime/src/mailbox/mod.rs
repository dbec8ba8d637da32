//! A mailbox: a queue of user messages and a list of system messages, with any number of senders and one consumer. It
//! does not know what runs that consumer.
//!
//! One lock orders the senders and decides every overflow. The consumer of an unbounded queue takes all that is
//! waiting at once, so under load it pays for the lock once in many messages.

mod bound;
mod config;
mod consumer;
mod control;
mod envelope;
mod queue;
mod sending;
mod signal;
mod stash;
mod store;
mod system_list;

pub use config::{MailboxConfig, Overflow, RequiresMessageQueue};
pub(crate) use consumer::{Consumer, NextItem};
pub(crate) use control::{Control, Owner};
pub(crate) use envelope::Envelope;
#[cfg(feature = "std")]
pub(crate) use envelope::{Attachment, ExtraParts};
pub(crate) use queue::{Mailbox, MessageAccessors};
pub(crate) use sending::Sending;
pub(crate) use signal::Signal;
