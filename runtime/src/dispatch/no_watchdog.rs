//! The watchdog for builds without `std`. It does nothing, because with no threads a blocked worker holds up no other.

use crate::{sync::Arc, system::System};

#[derive(Default)]
pub(crate) struct Watchdog {}

impl Watchdog {
    pub(crate) fn start(_: &Arc<System>) {}

    pub(crate) fn wake(&self) {}
}
