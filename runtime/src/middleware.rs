//! Code that runs around each of an actor's handlers.

use alloc::boxed::Box;

use crate::{ActorInfo, Failure, cell::unwind::catch};

/// Runs before and after each message of one actor. Add it with [`Props::middleware`](crate::Props::middleware).
///
/// Layers nest: the first added has the first `before` and the last `after`. They outlive restarts.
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
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// Whose.
    pub actor: &'a ActorInfo,
    /// The message's [name](crate::Actor::message_name), or else its Rust type's.
    pub message_type: &'static str,
}

/// Returns how many layers were entered, and the failure of the one that was not.
#[inline]
pub(crate) fn before<M: 'static>(
    layers: &mut [Box<dyn Middleware<M>>],
    actor: &ActorInfo,
    message_type: &'static str,
    message: &mut M,
) -> (usize, Result<(), Failure>) {
    let invocation = Invocation { actor, message_type };
    for (entered, layer) in layers.iter_mut().enumerate() {
        if let Err(failure) = catch(|| layer.before(&invocation, message)).flatten() {
            return (entered, Err(failure));
        }
    }
    (layers.len(), Ok(()))
}

#[inline]
pub(crate) fn after<M: 'static>(
    layers: &mut [Box<dyn Middleware<M>>],
    actor: &ActorInfo,
    message_type: &'static str,
    outcome: &mut Result<(), Failure>,
) {
    let invocation = Invocation { actor, message_type };
    for layer in layers.iter_mut().rev() {
        if let (Err(failure), true) = (catch(|| layer.after(&invocation, outcome)), outcome.is_ok()) {
            *outcome = Err(failure);
        }
    }
}
