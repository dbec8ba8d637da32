//! kameo 0.22, observed.
//!
//! [`observe!`] in an actor gives its handler times by message type, stuck handlers, failures and restarts. kameo's
//! mailbox has no hook, so its length, dwell and stalls take one of two more steps:
//!
//! | Route | Changes | Counts |
//! |---|---|---|
//! | Envelope | The reference's type, to [`ObservedRef`] | What is sent through that, with refusals, blocked senders and who waits on whom |
//! | Counters, with the feature `kameo-0_22-counters` | The mailbox that is spawned with, to `mailbox::bounded(name, 64)` | Every send, by any reference |
//!
//! The counters are a separate feature because they need kameo's `metrics` feature. With that on, kameo's `recv_many`,
//! `blocking_recv_many` and `poll_recv_many` panic on an empty buffer, anywhere in the program. kameo's own loop calls
//! none of them.
//!
//! ```
//! use actorscope::kameo_0_22::{ObservedRef, observe};
//! use kameo::prelude::*;
//!
//! struct Payments;
//! observe!(impl Actor for Payments, with envelope); // in place of `#[derive(Actor)]`
//!
//! impl Message<u32> for Payments {
//!     type Reply = u32;
//!
//!     async fn handle(&mut self, cents: u32, _: &mut Context<Self, u32>) -> u32 {
//!         cents
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let payments = ObservedRef::<Payments>::spawn("payments", Payments);
//! assert_eq!(payments.ask(250).await.unwrap(), 250);
//! # }
//! ```
//!
//! In the other examples of this module, `Payments(u32)` handles `Charge(u32)`, and replies with the sum so far.

mod ask;
#[cfg(feature = "kameo-0_22-counters")]
mod counted_mailbox;
mod envelope;
mod hooks;
#[cfg(feature = "kameo-0_22-counters")]
pub mod mailbox;
mod reference;
mod tracker;

pub use ask::Ask;
pub use envelope::Stamped;
pub use hooks::{next, on_message};
#[doc(hidden)]
pub use kameo as __kameo;
pub use reference::{ObservedRef, Tell};

#[doc(inline)]
pub use crate::__observe_kameo_0_22 as observe;

/// Writes an actor's `next` and `on_message`.
///
/// | Where | Write |
/// |---|---|
/// | In place of `#[derive(Actor)]` | `observe!(impl Actor for Payments);` |
/// | Inside your own `impl Actor` | `observe!();` |
///
/// For an [`ObservedRef`], write `observe!(impl Actor for Payments, with envelope);` or
/// `observe!(Payments, with envelope);`. An actor that has a `next` or an `on_message` of its own calls both [`next`]
/// and [`on_message`] itself, and a generic one implements `Message<Stamped<M>>` as [`Stamped`] shows.
///
/// ```
/// use actorscope::kameo_0_22::observe;
/// use kameo::prelude::*;
///
/// struct Payments;
///
/// impl Actor for Payments {
///     type Args = Self;
///     type Error = std::convert::Infallible;
///
///     async fn on_start(actor: Self, _: ActorRef<Self>) -> Result<Self, Self::Error> {
///         Ok(actor)
///     }
///
///     observe!();
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let payments = Payments::spawn(Payments);
/// payments.wait_for_startup().await;
/// assert!(payments.is_alive());
/// # }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __observe_kameo_0_22 {
    (impl Actor for $actor:ty $(, with $envelope:ident)?) => {
        impl $crate::kameo_0_22::__kameo::Actor for $actor {
            type Args = Self;
            type Error = $crate::kameo_0_22::__kameo::error::Infallible;

            fn name() -> &'static str {
                ::core::stringify!($actor)
            }

            async fn on_start(
                actor: Self,
                _: $crate::kameo_0_22::__kameo::actor::ActorRef<Self>,
            ) -> ::core::result::Result<Self, Self::Error> {
                ::core::result::Result::Ok(actor)
            }

            $crate::kameo_0_22::observe!(@hooks $actor $(, $envelope)?);
        }
    };
    () => {
        $crate::kameo_0_22::observe!(@hooks Self);
    };
    (@hooks $actor:ty $(, $envelope:ident)?) => {
        fn next(
            &mut self,
            actor_ref: $crate::kameo_0_22::__kameo::actor::WeakActorRef<Self>,
            mailbox: &mut $crate::kameo_0_22::__kameo::mailbox::MailboxReceiver<Self>,
        ) -> impl ::core::future::Future<
            Output = ::core::result::Result<
                ::core::option::Option<$crate::kameo_0_22::__kameo::mailbox::Signal<Self>>,
                Self::Error,
            >,
        > + ::core::marker::Send {
            $crate::kameo_0_22::next(actor_ref, async { ::core::result::Result::Ok(mailbox.recv().await) })
        }

        #[allow(non_local_definitions)]
        fn on_message(
            &mut self,
            message: $crate::kameo_0_22::__kameo::message::BoxMessage<Self>,
            actor_ref: $crate::kameo_0_22::__kameo::actor::ActorRef<Self>,
            reply: ::core::option::Option<$crate::kameo_0_22::__kameo::reply::BoxReplySender>,
            stop: &mut bool,
        ) -> impl ::core::future::Future<
            Output = ::core::result::Result<(), ::std::boxed::Box<dyn $crate::kameo_0_22::__kameo::reply::ReplyError>>,
        > + ::core::marker::Send {
            $crate::kameo_0_22::observe!(@message $actor $(, $envelope)?);
            $crate::kameo_0_22::on_message(self, message, actor_ref, reply, stop)
        }
    };
    (@message $actor:ty) => {};
    // This impl has to be in the user's crate, because the orphan rule forbids it in this one.
    (@message $actor:ty, envelope) => {
        impl<M> $crate::kameo_0_22::__kameo::message::Message<$crate::kameo_0_22::Stamped<M>> for $actor
        where
            M: ::core::marker::Send + 'static,
            Self: $crate::kameo_0_22::__kameo::message::Message<M>,
        {
            type Reply = <Self as $crate::kameo_0_22::__kameo::message::Message<M>>::Reply;

            fn name() -> &'static str {
                <Self as $crate::kameo_0_22::__kameo::message::Message<M>>::name()
            }

            fn handle(
                &mut self,
                message: $crate::kameo_0_22::Stamped<M>,
                context: &mut $crate::kameo_0_22::__kameo::message::Context<Self, Self::Reply>,
            ) -> impl ::core::future::Future<Output = Self::Reply> + ::core::marker::Send {
                <Self as $crate::kameo_0_22::__kameo::message::Message<M>>::handle(self, message.open(), context)
            }
        }
    };
    ($actor:ty, with envelope) => {
        $crate::kameo_0_22::observe!(@hooks $actor, envelope);
    };
}
