//! Stops, restarts, resizes and a shutdown race with senders, and every message is accounted for.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicU64, Ordering::SeqCst},
    },
    thread,
};

use actorscope::QueueKind::User;
use actorscope_runtime::{
    Actor, ActorSystem, Context, Failure, MailboxConfig, Overflow, PoolProps, RejectReason, Supervisor,
};

use crate::support::{MS, private_hub};

const SENDERS: usize = 3;
const EACH: usize = 4000;

struct Ledger {
    /// How often each message has been handled, handed back, or dropped by the runtime.
    ends: Vec<AtomicU8>,
    handled: AtomicU64,
    dropped: AtomicU64,
    sent: AtomicU64,
}

/// It counts as dropped by the runtime unless it has been settled.
struct Ticket(usize, Option<Arc<Ledger>>);

impl Ticket {
    fn settle(mut self) -> Arc<Ledger> {
        let ledger = self.1.take().unwrap();
        ledger.ends[self.0].fetch_add(1, SeqCst);
        ledger
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(ledger) = &self.1 {
            ledger.ends[self.0].fetch_add(1, SeqCst);
            ledger.dropped.fetch_add(1, SeqCst);
        }
    }
}

struct Worker;

impl Actor for Worker {
    type Message = Ticket;

    async fn handle(&mut self, ticket: Ticket, _: &mut Context<Self>) -> Result<(), Failure> {
        let number = ticket.0;
        ticket.settle().handled.fetch_add(1, SeqCst);
        if number.is_multiple_of(7) {
            tokio::task::yield_now().await;
        }
        if number.is_multiple_of(53) { Err(Failure::new("unlucky")) } else { Ok(()) }
    }
}

fn props(round: usize) -> PoolProps<Worker> {
    let overflow = [Overflow::Wait, Overflow::DropOldest, Overflow::Reject][round % 3];
    let props = PoolProps::new(3, || Worker)
        .mailbox(MailboxConfig::bounded(64))
        .workers(move |worker| worker.mailbox(MailboxConfig::bounded(64).overflow(overflow)))
        .supervise(if round.is_multiple_of(2) { Supervisor::one_for_one() } else { Supervisor::all_for_one() });
    match round / 6 % 4 {
        0 => props,
        1 => props.smallest_mailbox(),
        2 => props.by_key(|ticket| ticket.0 % 10),
        _ => props.shared_queue(),
    }
}

#[test]
fn every_message_is_handled_once_or_handed_back_or_a_dead_letter() {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_time().build().unwrap();
    for round in 0..24 {
        let hub = private_hub();
        let system = tokio.block_on(async { ActorSystem::builder().hub(&hub).build() });
        let pool = system.spawn_pool(props(round)).unwrap();
        let ends = (0..SENDERS * EACH).map(|_| AtomicU8::new(0)).collect();
        let ledger = Arc::new(Ledger { ends, handled: 0.into(), dropped: 0.into(), sent: 0.into() });

        let send = |sender: usize| {
            let mut refused = 0;
            for number in sender * EACH..(sender + 1) * EACH {
                if let Err(error) = pool.blocking_tell(Ticket(number, Some(ledger.clone()))) {
                    error.into_message().settle();
                    refused += 1;
                }
                ledger.sent.fetch_add(1, SeqCst);
            }
            refused
        };
        let refused: u64 = thread::scope(|scope| {
            let senders = Vec::from_iter((0..SENDERS).map(|sender| scope.spawn(move || send(sender))));
            for step in (0..).take_while(|_| ledger.sent.load(SeqCst) < (SENDERS * EACH * 3 / 4) as u64) {
                pool.resize(2 + step * 7 % 6).unwrap();
                // The oldest is spared, so that the pool keeps one.
                match (step % 4, pool.workers().get(1)) {
                    (0, Some(worker)) => worker.stop(),
                    (1, Some(worker)) => worker.kill(),
                    (2, Some(worker)) => worker.drain(),
                    _ => {}
                }
                thread::sleep(MS / 5);
            }
            match round % 5 {
                0 => pool.stop(),
                1 => pool.drain(),
                _ => {}
            }
            tokio.block_on(system.shutdown()).unwrap();
            senders.into_iter().map(|sender| sender.join().unwrap()).sum()
        });

        assert!(ledger.ends.iter().all(|ends| ends.load(SeqCst) == 1), "in round {round}");
        let (handled, dropped) = (ledger.handled.load(SeqCst), ledger.dropped.load(SeqCst));
        let reader = hub.sync_handle().unwrap();
        let rejected = |name| -> u64 {
            let of_type = reader.actor_types().find(|it| it.name() == name).unwrap();
            [RejectReason::Full, RejectReason::Closed].map(|reason| of_type.rejected(reason)).iter().sum()
        };
        let (mut taken, mut lost) = (0, rejected("Worker"));
        for slot in reader.slots() {
            taken +=
                if reader.actor_type_name(slot.actor_type()) == "Worker" { slot.queue(User).dequeued() } else { 0 };
            lost += slot.queue(User).evicted() + slot.queue(User).abandoned();
        }
        assert_eq!([taken, lost, rejected("Pool")], [handled, dropped, refused], "in round {round}");
        // System messages to an actor that has stopped are dead letters too.
        assert!(handled > 0 && system.dead_letters() >= dropped + refused, "in round {round}");
    }
}
