//! How others reach an actor: references, with their `tell` and `ask`, and inboxes.

mod actor_ref;
mod ask;
#[cfg(feature = "std")]
mod forwarding;
mod inbox;
mod offer;
mod reply;

pub use actor_ref::ActorRef;
#[cfg(feature = "remote")]
pub(crate) use ask::reply_with_cause;
#[cfg(feature = "std")]
pub(crate) use forwarding::Forwarding;
pub use inbox::Inbox;
pub use offer::Offer;
#[cfg(feature = "std")]
pub(crate) use reply::ReplyReceiver;
pub use reply::ReplyTo;
