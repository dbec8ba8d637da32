//! An interrupt handler sends to an actor that is suspended, then one that is busy, then one that is idle.

#![no_std]
#![no_main]

use core::{cell::RefCell, time::Duration};

use actorscope::{QueueKind, RejectReason};
use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, Failure, MailboxConfig, Props, ReplyTo, RuntimeHandle,
};
use cortex_m_rt::exception;
use cortex_m_semihosting::hprintln;
use critical_section::Mutex;
use embassy_executor::Spawner;
use firmware::{clock, host, memory};
use portable_atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

const CAPACITY: usize = 16;
const WHILE_BUSY: u32 = 9_900;
const PULSES: u32 = 10_000;

static COUNTER: Mutex<RefCell<Option<ActorRef<Message>>>> = Mutex::new(RefCell::new(None));
static SENT: AtomicU32 = AtomicU32::new(0);
static REFUSED: AtomicU32 = AtomicU32::new(0);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

enum Message {
    Pulse(u32),
    Count(ReplyTo<u32>),
}

struct Counter(u32);

impl Actor for Counter {
    type Message = Message;

    async fn handle(&mut self, message: Message, cx: &mut Context<Self>) -> Result<(), Failure> {
        match message {
            Message::Pulse(number) => {
                assert_eq!(number, self.0, "a pulse is lost, repeated or out of order");
                self.0 += 1;
            }
            Message::Count(reply) => reply.send(self.0),
        }
        if self.0 == PULSES {
            cx.stop();
        }
        Ok(())
    }
}

#[exception]
fn SysTick() {
    clock::tick();
    let (counter, number) = (critical_section::with(|section| COUNTER.borrow_ref(section).clone()), SENT.load(Relaxed));
    let Some(counter) = counter.filter(|_| number < PULSES) else { return };

    let before = memory::allocations();
    let outcome = if counter.try_tell(Message::Pulse(number)).is_ok() { &SENT } else { &REFUSED };
    outcome.add(1, Relaxed);
    ALLOCATIONS.add(memory::allocations() - before, Relaxed);

    // Uneven, so that the interrupts do not keep falling on the same few instructions.
    clock::set_tick_cycles(8_000 + number * 1_237 % 4_001);
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    let handle = firmware::start(spawner);
    let deadline = handle.now() + Duration::from_micros(10_500);
    handle.sleep_until(deadline).await;
    assert!(handle.now() >= deadline, "a sleep that ends between two ticks was cut short");

    let hub = firmware::hub(&handle);
    let system = ActorSystem::builder().hub(&hub).build_on(handle);
    let counter = system.spawn(Props::new(|| Counter(0)).mailbox(MailboxConfig::bounded(CAPACITY))).unwrap();
    let reader = hub.sync_handle().unwrap();

    counter.suspend();
    critical_section::with(|section| COUNTER.replace(section, Some(counter.clone())));
    while REFUSED.load(Relaxed) == 0 {
        system.sleep(Duration::from_millis(1)).await;
    }
    assert_eq!(SENT.load(Relaxed) as usize, CAPACITY);
    let allocations_to_fill = ALLOCATIONS.load(Relaxed);
    counter.resume();

    // The core never rests here, so each interrupt falls in a send, a turn, a timer, the heap or a read of the hub.
    let mut asks = 0;
    while SENT.load(Relaxed) < WHILE_BUSY {
        let sent = SENT.load(Relaxed);
        let counted = counter.ask(Message::Count, Duration::from_secs(60)).await.unwrap();
        assert!(counted >= sent, "an ask overtook a pulse");
        asks += 1;
        assert!(reader.slot(0).unwrap().queue(QueueKind::User).dequeued() >= u64::from(counted + asks));
    }

    // From here on, only the interrupt handler wakes the actor.
    counter.stopped().await;

    let (slot, refused) = (reader.slot(0).unwrap(), REFUSED.load(Relaxed));
    let queue = slot.queue(QueueKind::User);
    assert_eq!([queue.enqueued(), queue.dequeued()], [u64::from(PULSES + asks); 2], "the hub's counts are wrong");
    assert_eq!(reader.actor_types().next().unwrap().rejected(RejectReason::Full), refused.into());
    assert_eq!(ALLOCATIONS.load(Relaxed), allocations_to_fill, "a send allocated after the mailbox had been full");
    hprintln!(
        "{} sends from an interrupt among {} asks; {} more refused; {} allocations",
        PULSES,
        asks,
        refused,
        allocations_to_fill
    );
    host::exit_with_success();
}
