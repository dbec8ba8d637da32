//! A message, and what travels with it.

#[cfg(feature = "std")]
use {crate::trace::Trace, alloc::boxed::Box, core::any::Any};

use crate::telemetry::Stamp;

/// The message comes first, so that it is read in the same chunks as it was written in, which lets the processor
/// forward the stores.
#[repr(C)]
pub(crate) struct Envelope<M> {
    pub(crate) message: M,
    pub(crate) stamp: Stamp,
    pub(crate) extras: Extras,
}

/// What only a few messages carry. Without `std` none does, and this takes no room.
#[derive(Default)]
pub(crate) struct Extras(#[cfg(feature = "std")] pub(crate) Option<Box<ExtraParts>>);

/// A value of the sender's that is dropped once the actor is ready for its next message, or the message is lost.
#[cfg(feature = "std")]
pub(crate) type Attachment = Box<dyn Any + Send + Sync>;

#[cfg(feature = "std")]
#[derive(Default)]
pub(crate) struct ExtraParts {
    pub(crate) trace: Option<Trace>,
    pub(crate) attachment: Option<Attachment>,
}

impl Extras {
    /// Drops extras that are known to be empty, without checking that again.
    #[inline]
    pub(crate) fn forget_none(self) {
        #[cfg(feature = "std")]
        core::mem::forget(self);
    }

    #[cfg(feature = "std")]
    pub(crate) fn traced(trace: Option<Trace>) -> Self {
        Self(trace.map(|trace| Box::new(ExtraParts { trace: Some(trace), attachment: None })))
    }
}

impl<M> Envelope<M> {
    /// An envelope that is part of no trace.
    #[inline]
    pub(crate) fn plain(message: M) -> Self {
        Self { message, stamp: Stamp::default(), extras: Extras::default() }
    }

    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        #[cfg(feature = "std")]
        if self.extras.0.is_some() {
            return false;
        }
        self.stamp == Stamp::default()
    }

    #[cfg(feature = "std")]
    pub(crate) fn with(self, attachment: impl Any + Send + Sync) -> Self {
        self.with_any(Some(Box::new(attachment)))
    }

    #[cfg(feature = "std")]
    pub(crate) fn with_any(mut self, attachment: Option<Attachment>) -> Self {
        if attachment.is_some() {
            self.extras.0.get_or_insert_default().attachment = attachment;
        }
        self
    }
}
