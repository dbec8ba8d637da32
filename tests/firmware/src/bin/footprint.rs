//! Measures the heap that a hub, a system and each actor take, and checks that a system gives its share back.

#![no_std]
#![no_main]

use core::time::Duration;

use actorscope::ObservabilityHub;
use actorscope_runtime::{Actor, ActorSystem, Context, EmbassyRuntimeHandle, Failure, RuntimeHandle};
use cortex_m_rt::exception;
use cortex_m_semihosting::hprintln;
use embassy_executor::Spawner;
use firmware::{clock, host, memory::heap_used};

/// The dispatcher's tables start with room for this many.
const ACTORS: usize = 4;

struct Idler;

impl Actor for Idler {
    type Message = u32;

    async fn handle(&mut self, _: u32, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(())
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    let handle = firmware::start(spawner);
    let hub = firmware::hub(&handle);

    let after = live_and_end(&hub, &handle).await;
    let each = (after[ACTORS - 1] - after[0]) / (ACTORS - 1);
    hprintln!("heap: {} bytes for the hub and a system, {} for each actor", after[0] - each, each);

    let left = heap_used();
    live_and_end(&hub, &handle).await;
    assert_eq!(heap_used(), left, "each system leaves something on the heap");
    host::exit_with_success();
}

/// Returns the heap in use after each actor has been spawned and has handled a message.
async fn live_and_end(hub: &ObservabilityHub, handle: &EmbassyRuntimeHandle) -> [usize; ACTORS] {
    // Not the system's sleep, whose table of timers would be counted.
    let settle = || handle.sleep_until(handle.now() + Duration::from_millis(100));
    let system = ActorSystem::builder().hub(hub).build_on(handle.clone());
    let mut used = [0; ACTORS];
    for used in &mut used {
        let actor = system.spawn(|| Idler).unwrap();
        actor.try_tell(1).unwrap();
        settle().await;
        assert!(actor.is_empty());
        *used = heap_used();
    }
    assert_eq!(hub.sync_handle().unwrap().untracked_mailboxes(), 0);
    system.shutdown().await.unwrap();
    settle().await;
    used
}

#[exception]
fn SysTick() {
    clock::tick();
}
