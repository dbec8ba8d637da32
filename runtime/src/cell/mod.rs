//! The part of an actor that does not depend on its type. It joins a mailbox to a dispatcher.

#[cfg_attr(not(feature = "tasks"), path = "no_actor_watch.rs")]
mod actor_watch;
mod any_mailbox;
#[cfg(feature = "std")]
pub(crate) mod causes;
mod invoker;
mod shared;
mod state;
mod turn;

pub(crate) use actor_watch::ActorWatch;
pub(crate) use any_mailbox::AnyMailbox;
pub(crate) use invoker::Invoker;
pub(crate) use shared::{ActorCell, ConsumerKind, SuspendedBy};
pub use state::{ActorState, ResumeCondition, SuspendReason};
pub(crate) use turn::{LifecyclePhase, PendingReason, RouterWait, TurnBudget};

pub(crate) type Mailbox<M> = crate::mailbox::Mailbox<M, ActorCell>;
pub(crate) type Consumer<M> = crate::mailbox::Consumer<M, ActorCell>;
