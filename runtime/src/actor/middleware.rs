//! Code that runs around each of an actor's handlers.

use alloc::{boxed::Box, vec::Vec};

use crate::{failure::Failure, info::ActorInfo, unwind::catch};

/// Runs before and after each message of one actor. Add it with [`Props::middleware`](crate::Props::middleware).
///
/// Layers nest: the first added has the first `before` and the last `after`. They outlive restarts.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// struct Cap(u64);
///
/// impl Middleware<Command> for Cap {
///     fn before(&mut self, _: &Invocation<'_>, command: &mut Command) -> Result<(), Failure> {
///         if let Command::Add(amount) = command {
///             *amount = self.0.min(*amount);
///         }
///         Ok(())
///     }
/// }
///
/// let counter = system.spawn(Props::new(|| Counter(0)).middleware(Cap(10))).unwrap();
/// counter.tell(Command::Add(500)).await.unwrap();
/// assert_eq!(counter.ask(Command::Get, Duration::from_secs(5)).await.unwrap(), 10);
/// # });
/// ```
pub trait Middleware<M>: Send + 'static {
    /// Sees, and may change, the message. An error fails the actor, and the message goes no further.
    fn before(&mut self, invocation: &Invocation<'_>, message: &mut M) -> Result<(), Failure> {
        let _ = (invocation, message);
        Ok(())
    }

    /// Sees the outcome, a panic included. It runs if this layer's `before` succeeded.
    fn after(&mut self, invocation: &Invocation<'_>, outcome: &Result<(), Failure>) {
        let _ = (invocation, outcome);
    }
}

/// One run of a handler.
///
/// [`Middleware`] has an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The actor whose handler runs.
    pub actor: &'a ActorInfo,
    /// The message's [name](crate::Actor::message_name), or else its Rust type's.
    pub message_type: &'static str,
}

/// An actor's middleware, and how many of its layers the current message has entered.
pub(super) struct MiddlewareStack<M> {
    pub(super) layers: Vec<Box<dyn Middleware<M>>>,
    entered: usize,
    message_type: &'static str,
}

impl<M: 'static> MiddlewareStack<M> {
    pub(super) fn new() -> Self {
        Self { layers: Vec::new(), entered: 0, message_type: "" }
    }

    pub(super) fn before(
        &mut self,
        actor: &ActorInfo,
        name: Option<&'static str>,
        message: &mut M,
    ) -> Result<(), Failure> {
        self.message_type = name.unwrap_or(core::any::type_name::<M>());
        for layer in &mut self.layers {
            layer.before(&Invocation { actor, message_type: self.message_type }, message)?;
            self.entered += 1;
        }
        Ok(())
    }

    /// Runs `after` on each layer that was entered, innermost first. A panic there becomes the outcome, unless that is
    /// already a failure.
    pub(super) fn after(&mut self, actor: &ActorInfo, outcome: &mut Result<(), Failure>) {
        let invocation = Invocation { actor, message_type: self.message_type };
        for layer in self.layers[..core::mem::take(&mut self.entered)].iter_mut().rev() {
            if let (Err(panic), true) = (catch(|| layer.after(&invocation, outcome)), outcome.is_ok()) {
                *outcome = Err(panic);
            }
        }
    }
}
