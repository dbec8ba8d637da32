//! An actor's life: how it is made, what it can do from inside, and the loop that runs it.

mod context;
mod definition;
mod failures;
mod life;
mod lifecycle;
mod middleware;
mod props;
mod resources;
mod spawn;
mod timers;
#[cfg(feature = "std")]
mod work;
#[cfg(feature = "std")]
mod work_task;
#[cfg(feature = "std")]
mod wrap;

pub use definition::{Actor, Context};
pub use middleware::{Invocation, Middleware};
pub use props::Props;
pub(crate) use spawn::spawn;
#[cfg(feature = "std")]
pub(crate) use spawn::{Role, prepare};
#[cfg(feature = "std")]
pub use work_task::WorkId;
#[cfg(feature = "std")]
pub use wrap::{HandlerFuture, WrapHandler};
