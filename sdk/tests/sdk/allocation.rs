//! Recording allocates nothing.

use std::task::{Context, Waker};

use actorscope::{DeadLetterReason, MailboxProbe, QueueKind, RejectReason, mpsc};
use allocation_counter::measure;

use crate::builder;

#[test]
fn no_method_of_the_probe_allocates() {
    for interval in [1, 64] {
        let hub = builder().private().queue_latency_snapshot_interval(interval).ring_capacity(1024).build().unwrap();
        let mut probe = None;
        let opening = measure(|| probe = Some(MailboxProbe::builder("orders").hub(&hub).build()));
        assert!(opening.count_total > 0, "the allocator counts");
        let probe = probe.unwrap();
        // The first use of a name registers it.
        let name = std::hint::black_box("Order");
        let (order, byte) = (probe.message_type(name), probe.message_type_of::<u8>());

        let recording = measure(|| {
            for queue in QueueKind::ALL.into_iter().cycle().take(10_000) {
                let stamp = probe.enqueue(queue);
                probe.dequeue(queue, stamp);
                assert_eq!(probe.message_type(name), order);
                probe.end_handler(probe.clone().start_handler(byte, stamp));
                probe.accept(queue, probe.offer(queue));
                probe.evict(queue);
                let _ = probe.enqueue(queue);
                probe.abandon(queue, 1);
                probe.reject(RejectReason::Full);
                probe.end_blocked_send(probe.start_blocked_send());
                probe.suspend();
                probe.resume();
                probe.stash();
                probe.unstash(1);
                probe.failure();
                probe.restart();
                probe.dead_letter(DeadLetterReason::Closed);
            }
            probe.close();
        });
        assert_eq!(recording.count_total, 0);
    }
}

#[test]
fn a_channel_in_steady_use_allocates_nothing() {
    let (tx, mut rx) = mpsc::channel_in(&crate::private_hub(), "orders", 4);
    let (mut cx, mut buffer) = (Context::from_waker(Waker::noop()), Vec::new());
    let rounds: &mut dyn FnMut(u32) = &mut |count| {
        for n in 0..count {
            tx.try_send(n).unwrap();
            tx.blocking_send(n).unwrap();
            tx.try_reserve_many(2).unwrap().for_each(|permit| permit.send(n));
            assert!(std::pin::pin!(tx.send(n)).poll(&mut cx).is_pending());
            rx.try_recv().unwrap();
            drop(rx.handling());
            assert_eq!(rx.blocking_recv_many(&mut buffer, 8), 3);
            buffer.clear();
        }
    };
    // At first tokio allocates the blocks that it then reuses, and the message type is registered.
    let [first, later] = [100, 10_000].map(|count| measure(|| std::hint::black_box(&mut *rounds)(count)).count_total);
    assert!(first > 0 && later == 0, "{first} allocations, then {later}");
}

#[test]
fn with_no_hub_even_opening_a_mailbox_allocates_nothing() {
    let opening = measure(|| {
        let probe = MailboxProbe::new(("worker", "w-7"));
        assert!(!probe.is_enabled());
        assert_eq!(probe.enqueue(QueueKind::User), Default::default(), "no time was stamped");
    });
    assert_eq!(opening.count_total, 0);
}
