//! Pools: an actor that passes each message on to one of its children, the workers.

mod handle;
mod props;
mod router;
mod shared_queue;
mod spawn;
mod workers;

pub use handle::Pool;
pub use props::PoolProps;
