//! The `EndpointWriterMailbox`: the messages for one peer, from their send until the peer's receipt for them.
//!
//! Each remote actor has its own queue, which sends while that actor's window is open, so a slow actor delays only its
//! own messages. The queues share the capacity. A nearly empty queue may exceed it, so a slow actor that has filled the
//! mailbox does not block sends to the others. `sending` has the senders' side, and `unacked` has the link's.

mod sending;
mod shared;
mod telemetry;
mod unacked;

pub(super) use sending::Writer;
pub(super) use shared::{AskOutcome, Capacity, EncodedMessage, RemoteTrace};
pub use unacked::Counts;
