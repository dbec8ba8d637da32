//! Without threads there is no other worker that a blocked one could hold up.

use crate::{sync::Arc, system::System};

#[derive(Default)]
pub(crate) struct Watchdog {}

impl Watchdog {
    pub(crate) fn start(_: &Arc<System>) {}

    pub(crate) fn wake(&self) {}
}
