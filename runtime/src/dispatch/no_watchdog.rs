//! The watchdog for builds without `std`. It does nothing, because with no threads a blocked worker holds up no other.

use super::dispatcher::Dispatcher;
use crate::{services::Services, sync::Arc};

pub(crate) struct Watchdog;

impl Watchdog {
    pub(crate) fn start<R>(_: &Arc<Services>, _: &[Arc<Dispatcher<R>>]) -> Self {
        Self
    }

    pub(crate) fn wake(&self) {}

    pub(crate) fn stop(&self) {}
}
