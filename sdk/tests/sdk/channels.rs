//! What the comparison with tokio leaves out: waiting, blocking, yielding, streams and the handling guard.

use std::{
    cell::Cell,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use actorscope::{
    mpsc::{self, error::SendTimeoutError},
    read::SampleKind,
};
use futures_util::{FutureExt, StreamExt};

use crate::{ChannelCounts, counts, private_hub, samples};

#[tokio::test(start_paused = true)]
async fn a_timed_send_hands_the_message_back_with_its_reason() {
    let hub = private_hub();
    let (tx, rx) = mpsc::channel_in(&hub, "orders", 1);
    let second = Duration::from_secs(1);
    assert_eq!(tx.send_timeout(1, second).await, Ok(()));
    assert_eq!(tx.send_timeout(2, second).await, Err(SendTimeoutError::Timeout(2)));
    drop(rx);
    assert_eq!(tx.send_timeout(3, second).await, Err(SendTimeoutError::Closed(3)));
    assert_eq!(
        counts(&hub),
        ChannelCounts { enqueued: 1, abandoned: 1, timeout: 1, closed: 1, ..ChannelCounts::default() }
    );
}

#[tokio::test]
async fn every_way_to_reserve_shows_as_blocked_while_it_waits() {
    let hub = private_hub();
    let (tx, mut rx) = mpsc::channel_in(&hub, "orders", 4);
    let held = tx.reserve_many(4).await.unwrap();
    assert_eq!(held.len(), 4);
    let mut waits = Box::pin(async { tokio::join!(tx.reserve(), tx.reserve_many(2), tx.clone().reserve_owned()) });
    assert!(waits.as_mut().now_or_never().is_none());
    assert_eq!(counts(&hub), ChannelCounts { blocked: 3, ..ChannelCounts::default() });

    drop(held);
    let (one, two, owned) = waits.await;
    let owned = owned.unwrap();
    assert!(owned.same_channel(&owned) && owned.same_channel_as_sender(&tx));
    one.unwrap().send(1);
    two.unwrap().for_each(|permit| permit.send(2));
    assert!(owned.send(3).same_channel(&tx));
    let mut received = vec![0];
    assert_eq!(rx.recv_many(&mut received, 10).await, 4);
    assert_eq!(received, [0, 1, 2, 2, 3]);
    assert!(tx.reserve_many(5).await.is_err());
    assert_eq!(counts(&hub), ChannelCounts { enqueued: 4, dequeued: 4, full: 1, ..ChannelCounts::default() });
}

#[tokio::test]
async fn a_sender_that_always_finds_room_still_yields_and_is_not_blocked() {
    let hub = private_hub();
    let (tx, _rx) = mpsc::channel_in(&hub, "orders", 10_000);
    for by_permit in [false, true] {
        let has_run = Arc::new(AtomicBool::new(false));
        let flag = has_run.clone();
        tokio::spawn(async move { flag.store(true, SeqCst) });
        for n in 0..1000 {
            if by_permit { tx.reserve().await.unwrap().send(n) } else { tx.send(n).await.unwrap() }
        }
        assert!(has_run.load(SeqCst), "another task was starved");
    }
    assert!(samples(&mut hub.sync_handle().unwrap()).is_empty());
}

#[tokio::test]
async fn receiving_in_a_select_that_keeps_losing_loses_no_message() {
    let hub = private_hub();
    let (tx, mut rx) = mpsc::channel_in(&hub, "orders", 2);
    tokio::spawn(async move {
        for n in 0..1000 {
            tx.send(n).await.unwrap();
        }
    });
    let mut received = Vec::new();
    loop {
        tokio::select! {
            count = rx.recv_many(&mut received, 3) => if count == 0 { break },
            () = tokio::task::yield_now() => {}
        }
    }
    assert_eq!(received, Vec::from_iter(0..1000));
    assert_eq!(counts(&hub), ChannelCounts { enqueued: 1000, dequeued: 1000, ..ChannelCounts::default() });
}

#[test]
fn blocking_forms_pass_every_message_in_order() {
    let hub = private_hub();
    let (tx, mut rx) = mpsc::channel_in(&hub, "orders", 1);
    let sender = thread::spawn(move || (0..2000).for_each(|n| tx.blocking_send(n).unwrap()));
    assert!(std::iter::from_fn(|| rx.blocking_recv()).eq(0..2000));
    sender.join().unwrap();
    assert_eq!(counts(&hub), ChannelCounts { enqueued: 2000, dequeued: 2000, ..ChannelCounts::default() });
}

#[tokio::test]
#[should_panic = "Cannot block the current thread from within a runtime"]
async fn a_blocking_send_in_async_code_panics_as_tokios_does() {
    let (tx, _rx) = mpsc::channel_in(&private_hub(), "orders", 1);
    let _ = tx.blocking_send(());
}

#[test]
fn unbounded_sends_that_race_the_close_are_counted_as_their_results_say() {
    for _ in 0..50 {
        let hub = private_hub();
        let (tx, mut rx) = mpsc::unbounded_channel_in(&hub, "orders");
        let accepted: usize = thread::scope(|scope| {
            let senders = [(); 3].map(|()| scope.spawn(|| (0..).take_while(|&n: &u64| tx.send(n).is_ok()).count()));
            rx.blocking_recv().unwrap();
            drop(rx);
            senders.map(|sender| sender.join().unwrap()).iter().sum()
        });
        let enqueued = accepted as u64;
        assert_eq!(
            counts(&hub),
            ChannelCounts { enqueued, dequeued: 1, abandoned: enqueued - 1, closed: 3, ..ChannelCounts::default() }
        );
    }
}

#[tokio::test]
async fn a_weak_sender_does_not_keep_the_stream_open() {
    let hub = private_hub();
    let (tx, rx) = mpsc::channel_in(&hub, String::from("orders"), 4);
    let weak = tx.downgrade();
    weak.clone().upgrade().unwrap().send(1).await.unwrap();
    assert_eq!((weak.strong_count(), weak.weak_count(), rx.capacity(), rx.max_capacity()), (1, 1, 3, 4));
    drop(tx);
    assert!(weak.upgrade().is_none());
    assert_eq!(rx.collect::<Vec<_>>().await, [1]);
    assert_eq!(counts(&hub), ChannelCounts { enqueued: 1, dequeued: 1, ..ChannelCounts::default() });
}

#[tokio::test]
async fn closed_completes_when_the_receiver_closes() {
    let (tx, mut rx) = mpsc::unbounded_channel_in::<()>(&private_hub(), (&String::from("worker"), String::from("w-7")));
    assert!(tx.closed().now_or_never().is_none());
    rx.close();
    assert!(tx.closed().now_or_never().is_some());
}

#[test]
fn the_guard_names_the_message_and_ends_even_on_a_panic() {
    struct Order;
    let hub = private_hub();
    let (tx, mut rx) = mpsc::unbounded_channel_in(&hub, "orders");
    let running = || {
        let reader = hub.sync_handle().unwrap();
        let (message_type, _) = reader.slots().next().unwrap().handler()?;
        Some(reader.message_type_name(0, message_type).to_owned())
    };
    tx.send(vec![(Order, Some(Order))]).unwrap();
    rx.try_recv().unwrap();
    let handling = rx.handling();
    assert_eq!(running().unwrap(), "Vec<(Order, Option<Order>)>");
    drop(handling);

    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let _handling = rx.handling_as("Command::Charge");
        std::panic::resume_unwind(Box::new(running()));
    }));
    assert_eq!(*outcome.unwrap_err().downcast::<Option<String>>().unwrap(), Some("Command::Charge".into()));
    assert_eq!(running(), None);
    let timed = samples(&mut hub.sync_handle().unwrap());
    assert_eq!(timed.iter().filter(|sample| matches!(sample.kind(), SampleKind::Handler(_))).count(), 2);
}

#[test]
fn the_guard_leaves_the_receiver_free_to_use() {
    let hub = private_hub();
    let (tx, mut rx) = mpsc::unbounded_channel_in(&hub, "orders");
    (0..2).for_each(|n| tx.send(n).unwrap());
    rx.try_recv().unwrap();
    let _handling = rx.handling();
    assert_eq!(rx.try_recv(), Ok(1));
    assert!(hub.sync_handle().unwrap().slots().next().unwrap().handler().is_some());
}

#[test]
fn a_blocked_send_leaves_the_threads_unpark_token_alone() {
    let hub = private_hub();
    let (tx, mut rx) = mpsc::channel_in(&hub, "orders", 1);
    tx.try_send(0).unwrap();
    let sender = thread::spawn(move || {
        thread::current().unpark();
        tx.blocking_send(1).unwrap();
        let parked = std::time::Instant::now();
        thread::park_timeout(Duration::from_secs(60));
        parked.elapsed()
    });
    while counts(&hub).blocked == 0 {
        thread::yield_now();
    }
    rx.try_recv().unwrap();
    assert!(sender.join().unwrap() < Duration::from_secs(60));
}

/// Code that compiles with tokio's types has to compile with these, for a message that is only `Send`.
const _: () = {
    const fn like_tokios<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + std::fmt::Debug>() {}
    type Message = Cell<std::marker::PhantomPinned>;
    like_tokios::<tokio::sync::mpsc::Sender<Message>>();
    like_tokios::<tokio::sync::mpsc::Receiver<Message>>();
    like_tokios::<mpsc::Sender<Message>>();
    like_tokios::<mpsc::WeakSender<Message>>();
    like_tokios::<mpsc::Receiver<Message>>();
    like_tokios::<mpsc::UnboundedSender<Message>>();
    like_tokios::<mpsc::WeakUnboundedSender<Message>>();
    like_tokios::<mpsc::UnboundedReceiver<Message>>();
    like_tokios::<mpsc::Permit<'_, Message>>();
    like_tokios::<mpsc::PermitIterator<'_, Message>>();
    like_tokios::<mpsc::OwnedPermit<Message>>();

    fn _futures_are_send(tx: mpsc::Sender<Message>, mut rx: mpsc::Receiver<Message>) -> impl Send {
        async move {
            let message = rx.recv().await.unwrap();
            let _handling = rx.handling();
            tx.send(message).await
        }
    }
};
