//! What a handler returns when it cannot go on.

use alloc::{boxed::Box, string::String};
use core::{error::Error, fmt};

use crate::sync::Arc;

/// An actor's failure: an error that one of its methods returned, or a panic. Its supervisor decides what follows.
///
/// `?` turns any error into one. For an outcome that the actor can live with, such as a declined card, reply with it
/// instead.
///
/// ```
/// use std::num::ParseIntError;
/// use actorscope_runtime::Failure;
///
/// fn parse(text: &str) -> Result<u32, Failure> {
///     Ok(text.parse()?)
/// }
///
/// assert!(parse("seven").unwrap_err().downcast_ref::<ParseIntError>().is_some());
/// assert_eq!(Failure::new("out of stock").to_string(), "out of stock");
/// ```
#[derive(Clone)]
pub struct Failure(Arc<FailureCause>);

// Its error is never changed, so no panic can leave it half changed.
impl core::panic::UnwindSafe for Failure {}
impl core::panic::RefUnwindSafe for Failure {}

enum FailureCause {
    Error(Box<dyn Error + Send + Sync>),
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "panics cannot be caught without std"))]
    Panic(String),
}

impl Failure {
    /// A failure from a message, or from an `anyhow::Error` or a `Box<dyn Error + Send + Sync>`. Those two do not
    /// implement `Error`, so `?` alone cannot convert them.
    ///
    /// ```
    /// use actorscope_runtime::Failure;
    ///
    /// fn load() -> anyhow::Result<u32> {
    ///     anyhow::bail!("no such order")
    /// }
    ///
    /// fn handle() -> Result<u32, Failure> {
    ///     let order = load().map_err(Failure::new)?;
    ///     Ok(order + 1)
    /// }
    ///
    /// assert_eq!(handle().unwrap_err().to_string(), "no such order");
    /// ```
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Arc::new(FailureCause::Error(error.into())))
    }

    #[cfg(feature = "std")]
    pub(crate) fn from_panic(payload: &(dyn core::any::Any + Send)) -> Self {
        let text =
            payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(|text| &**text));
        Self(Arc::new(FailureCause::Panic(text.unwrap_or("a value that is no text").into())))
    }

    /// Whether the actor panicked.
    pub fn is_panic(&self) -> bool {
        matches!(*self.0, FailureCause::Panic(_))
    }

    /// The error, if it is of this type.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        match &*self.0 {
            FailureCause::Error(error) => error.downcast_ref(),
            FailureCause::Panic(_) => None,
        }
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            FailureCause::Error(error) => fmt::Display::fmt(error, f),
            FailureCause::Panic(text) => write!(f, "panicked: {text}"),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Failure").field(&format_args!("{self}")).finish()
    }
}
