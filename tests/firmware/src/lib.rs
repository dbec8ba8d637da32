//! What the programs in `bin/` share: a heap, a clock, a hub, and a line to the host.

#![no_std]

pub mod clock;
pub mod host;
pub mod memory;

use actorscope::ObservabilityHub;
use actorscope_runtime::EmbassyRuntimeHandle;
use embassy_executor::Spawner;
use panic_semihosting as _;

pub const HUB_BYTES: usize = 3 * 1024;

/// Sets up the board. Call it once, before anything allocates.
pub fn start(spawner: Spawner) -> EmbassyRuntimeHandle {
    memory::init_heap();
    clock::start();
    EmbassyRuntimeHandle::new(spawner.make_send())
}

/// Makes the one hub.
pub fn hub(clock: &EmbassyRuntimeHandle) -> ObservabilityHub {
    let memory = cortex_m::singleton!(: [u64; HUB_BYTES / 8] = [0; HUB_BYTES / 8]).expect("there is one hub");
    // Each actor type keeps a table for this many on the heap, which by default takes 1 KiB.
    let builder = ObservabilityHub::builder("device").max_message_types(4);
    builder.static_memory(memory).ring_capacity(16).clock(clock.clone()).build().unwrap()
}
