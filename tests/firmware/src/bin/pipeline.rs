//! Three actors pass 100 readings along, and the hub has to have counted each. This is the program to copy.

#![no_std]
#![no_main]

use core::time::Duration;

use actorscope::{MailboxSyncHandle, QueueKind};
use actorscope_runtime::{Actor, ActorRef, ActorSystem, Context, Failure, MailboxConfig, Props};
use cortex_m_rt::exception;
use cortex_m_semihosting::hprintln;
use embassy_executor::Spawner;
use firmware::{clock, host, memory};
use portable_atomic::{AtomicU32, Ordering::Relaxed};

const READINGS: u32 = 100;

static TOTAL: AtomicU32 = AtomicU32::new(0);

struct Scaler(ActorRef<u32>);

impl Actor for Scaler {
    type Message = u32;

    async fn handle(&mut self, reading: u32, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(self.0.tell(2 * reading).await?)
    }
}

/// The slowest, so the mailboxes before it fill up and their senders wait.
struct Pacer(ActorRef<u32>);

impl Actor for Pacer {
    type Message = u32;

    async fn handle(&mut self, reading: u32, cx: &mut Context<Self>) -> Result<(), Failure> {
        cx.sleep(Duration::from_millis(5)).await;
        Ok(self.0.tell(reading).await?)
    }
}

struct Adder;

impl Actor for Adder {
    type Message = u32;

    async fn handle(&mut self, reading: u32, _: &mut Context<Self>) -> Result<(), Failure> {
        TOTAL.fetch_add(reading, Relaxed);
        Ok(())
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    let handle = firmware::start(spawner);
    let hub = firmware::hub(&handle);
    let system = ActorSystem::builder().hub(&hub).build_on(handle);

    let mailbox = MailboxConfig::bounded(4);
    let adder = system.spawn(Props::new(|| Adder).mailbox(mailbox)).unwrap();
    let pacer = system.spawn(Props::new(move || Pacer(adder.clone())).mailbox(mailbox)).unwrap();
    let scaler = system.spawn(Props::new(move || Scaler(pacer.clone())).mailbox(mailbox)).unwrap();

    // Leaving out the reading of 0 keeps the total right, so only the hub's counts can show the loss.
    let first = u32::from(host::was_given("lose-one"));
    for reading in first..READINGS {
        scaler.tell(reading).await.unwrap();
    }
    system.shutdown().await.unwrap();

    assert_eq!(TOTAL.load(Relaxed), READINGS * (READINGS - 1));
    check_counts(&hub.sync_handle().unwrap());
    hprintln!("RAM at the peak: {} bytes of heap, {} of stack", memory::heap_peak(), memory::stack_peak());
    host::exit_with_success();
}

fn check_counts(reader: &MailboxSyncHandle) {
    for slot in reader.slots() {
        let (name, queue) = (reader.actor_type_name(slot.actor_type()), slot.queue(QueueKind::User));
        hprintln!("{}: {} enqueued, {} dequeued", name, queue.enqueued(), queue.dequeued());
        assert_eq!([queue.enqueued(), queue.dequeued()], [READINGS.into(); 2], "the hub's counts are wrong");
    }
    assert_eq!((reader.slots().count(), reader.untracked_mailboxes()), (3, 0), "the hub's mailboxes are wrong");
}

#[exception]
fn SysTick() {
    clock::tick();
}
