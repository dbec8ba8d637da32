//! A guard that marks a handler as running, and the naming of the message that it handles.

use std::sync::Arc;

use portable_atomic::Ordering::Relaxed;

use super::{HandlerRun, MailboxProbe, Stamp, caller::Caller};
use crate::MessageType;

/// Marks the message that a channel's receiver took last as being handled, until it is dropped. It does not borrow
/// the receiver.
///
/// If guards overlap, each is timed, but only the newest shows as running, and only until any of them is dropped.
///
/// ```
/// # #[cfg(feature = "mpsc")] {
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let (tx, mut rx) = actorscope::mpsc::unbounded_channel("orders");
/// tx.send(7).unwrap();
/// let _order = rx.try_recv().unwrap();
///
/// let handling = rx.handling_as("Order");
/// reader.refresh().unwrap();
/// assert!(reader.slot(0).unwrap().handler().is_some());
/// drop(handling);
/// assert!(reader.slot(0).unwrap().handler().is_none());
/// # }
/// ```
#[derive(Debug)]
#[must_use = "the handler ends when this is dropped; bind it, as `let _handling = …`"]
pub struct Handling(Option<(Arc<MailboxProbe>, HandlerRun)>);

impl Handling {
    #[inline]
    pub(crate) fn start(probe: Option<&Arc<MailboxProbe>>, message_type: MessageType, stamp: Stamp) -> Self {
        Self(probe.map(|probe| (probe.clone(), probe.start_handler(message_type, stamp))))
    }
}

impl Drop for Handling {
    #[inline]
    fn drop(&mut self) {
        if let Some((probe, run)) = self.0.take() {
            probe.end_handler(run);
        }
    }
}

/// Gives the message that is being handled another name than its type's, such as its [variant's](crate::variant_name).
///
/// Call it first in a handler of kameo, ractor, actix or the actorscope runtime, or within
/// [`MailboxProbe::as_consumer`]. Anywhere else it does nothing; a channel's receiver has `handling_as`.
///
/// ```
/// # use actorscope::{MailboxProbe, ObservabilityHub, QueueKind::User};
/// # let hub = ObservabilityHub::builder("shop").private().build().unwrap();
/// # let (_entered, mut reader) = (hub.enter(), hub.sync_handle().unwrap());
/// let probe = MailboxProbe::new("payments");
/// let run = probe.start_handler(probe.message_type("Payment"), Default::default());
/// probe.as_consumer(|| actorscope::name_message("Refund"));
///
/// reader.refresh().unwrap();
/// let slot = reader.slot(0).unwrap();
/// let (message_type, _) = slot.handler().unwrap();
/// assert_eq!(reader.message_type_name(slot.actor_type(), message_type), "Refund");
/// probe.end_handler(run);
/// ```
#[inline]
pub fn name_message(name: &'static str) {
    Caller::with_declared(|tracked| {
        tracked.lease.slot().revise_handler(Some(tracked.lease.message_type(&tracked.hub, name, false)));
        if !tracked.renames.load(Relaxed) {
            tracked.renames.store(true, Relaxed);
        }
    });
}

/// The name of an enum's variant, as a `&'static str`. The list has to name every variant, so a new one cannot be
/// forgotten.
///
/// ```
/// enum Payment { Charge(u32), Refund { order: u64 }, Settle }
///
/// let payment = Payment::Refund { order: 7 };
/// assert_eq!(actorscope::variant_name!(payment, Payment { Charge, Refund, Settle }), "Refund");
/// ```
#[macro_export]
macro_rules! variant_name {
    ($message:expr, $($enum:ident)::+ { $($variant:ident),+ $(,)? }) => {{
        use $($enum)::+ as Enum;
        match &$message {
            $(Enum::$variant { .. } => ::core::stringify!($variant),)+
        }
    }};
}
