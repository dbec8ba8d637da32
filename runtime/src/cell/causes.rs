//! Tells askers whose `ReplyTo` was dropped whether the handler that dropped it failed.
//!
//! A handler drops its `ReplyTo` before it returns its error. So the answer waits here until the handler has returned,
//! or its turn has ended.

use std::{
    boxed::Box,
    cell::{Cell, RefCell},
    vec::Vec,
};

use crate::{failure::Failure, running};

/// Dropping it uncalled says that there was no failure.
pub(crate) type TellCause = Box<dyn FnOnce(Failure) + Send>;

std::thread_local! {
    static UNSETTLED: RefCell<Vec<TellCause>> = const { RefCell::new(Vec::new()) };
    /// This has no destructor, which makes it cheaper to read than the list.
    static HAS_UNSETTLED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn defer(tell: TellCause) {
    if running::actor().is_some() {
        UNSETTLED.with_borrow_mut(|unsettled| unsettled.push(tell));
        HAS_UNSETTLED.set(true);
    }
}

#[inline]
pub(crate) fn settle(failure: Option<&Failure>) {
    if HAS_UNSETTLED.get() {
        settle_all(failure);
    }
}

#[cold]
fn settle_all(failure: Option<&Failure>) {
    HAS_UNSETTLED.set(false);
    UNSETTLED.take().into_iter().zip(failure.into_iter().cycle()).for_each(|(tell, failure)| tell(failure.clone()));
}
