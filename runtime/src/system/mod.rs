//! The handles through which an app starts, uses and ends a system.

mod actor_system;
mod builder;
mod dump;
mod guardian;

pub use actor_system::ActorSystem;
pub use builder::SystemBuilder;
pub use dump::{DispatcherDump, MailboxDump};
pub use guardian::Guardian;
