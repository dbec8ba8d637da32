//! The trait that the runtime needs an executor to implement, and the implementations that come with it.

#[cfg(feature = "embassy-0_10")]
mod embassy;
mod interface;
#[cfg(feature = "std")]
pub(crate) mod park;
mod test;
#[cfg(feature = "tokio")]
mod tokio;

#[cfg(feature = "embassy-0_10")]
pub use embassy::EmbassyRuntimeHandle;
pub use interface::{RuntimeHandle, Task};
pub use test::{TestHandle, TestRuntime};

#[cfg(feature = "tokio")]
pub use self::tokio::TokioHandle;
