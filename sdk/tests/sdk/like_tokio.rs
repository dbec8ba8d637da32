//! Any sequence of calls gives the same results on our channels as on tokio's, and counts that match those results.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use actorscope::{ObservabilityHub, mpsc};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{ChannelCounts, counts, private_hub};

#[derive(Clone, Copy, Debug)]
enum ChannelCall {
    TrySend,
    StartSend,
    PollSends,
    CancelSend,
    ReserveMany(usize),
    TakePermit,
    UsePermit,
    ReleasePermit,
    TryRecv,
    Recv,
    RecvMany(usize),
    Close,
    DropReceiver,
}

fn calls() -> impl Strategy<Value = Vec<ChannelCall>> {
    let call = prop_oneof![
        8 => Just(ChannelCall::TrySend),
        8 => Just(ChannelCall::StartSend),
        6 => Just(ChannelCall::PollSends),
        2 => Just(ChannelCall::CancelSend),
        2 => (0..5_usize).prop_map(ChannelCall::ReserveMany),
        4 => Just(ChannelCall::TakePermit),
        3 => Just(ChannelCall::UsePermit),
        1 => Just(ChannelCall::ReleasePermit),
        5 => Just(ChannelCall::TryRecv),
        5 => Just(ChannelCall::Recv),
        3 => (0..4_usize).prop_map(ChannelCall::RecvMany),
        1 => prop_oneof![Just(ChannelCall::Close), Just(ChannelCall::DropReceiver)],
    ];
    proptest::collection::vec(call, 0..80)
}

/// Logs the calls on the receiver, and what it says of itself after each call.
macro_rules! receive {
    ($call:expr, $rx:ident, $cx:ident, $log:ident, $expected:ident) => {
        if let Some(rx) = &mut $rx {
            let mut taken = Vec::new();
            match $call {
                ChannelCall::TryRecv => $log.push(format!("{:?}", rx.try_recv().map(|n| taken.push(n)))),
                ChannelCall::Recv => {
                    let poll = std::pin::pin!(rx.recv()).poll(&mut $cx);
                    $log.push(format!("{:?}", poll.map(|n| n.map(|n| taken.push(n)))));
                }
                ChannelCall::RecvMany(limit) => {
                    $log.push(format!("{:?}", rx.poll_recv_many(&mut $cx, &mut taken, limit)))
                }
                ChannelCall::Close => rx.close(),
                _ => {}
            }
            $expected.dequeued += taken.len() as u64;
            let senders = (rx.sender_strong_count(), rx.sender_weak_count());
            $log.push(format!("{taken:?} {} {} {} {senders:?}", rx.len(), rx.is_empty(), rx.is_closed()));
        }
        if matches!($call, ChannelCall::DropReceiver) {
            $rx = None;
        }
        if $rx.is_none() {
            $expected.abandoned = $expected.enqueued - $expected.dequeued;
        }
    };
}

/// Gives a log of every result, and the counts that those results imply.
macro_rules! run_bounded {
    ($channel:expr, $calls:expr, $then:expr) => {{
        use tokio::sync::mpsc::error::{SendError, TrySendError};
        let (tx, rx) = $channel;
        let (mut rx, mut cx) = (Some(rx), Context::from_waker(Waker::noop()));
        let (mut log, mut expected) = (Vec::new(), ChannelCounts::default());
        let mut sends: VecDeque<Pin<Box<dyn Future<Output = Result<(), SendError<usize>>>>>> = VecDeque::new();
        let mut permits = Vec::new();
        for (n, &call) in $calls.iter().enumerate() {
            let mut tried = |result: Result<u64, TrySendError<usize>>| {
                log.push(format!("{result:?} {:?}", result.err().map(TrySendError::into_inner)));
                match result {
                    Ok(sent) => expected.enqueued += sent,
                    Err(TrySendError::Full(_)) => expected.full += 1,
                    Err(TrySendError::Closed(_)) => expected.closed += 1,
                }
            };
            let refusal = |is_full| if is_full { TrySendError::Full(0) } else { TrySendError::Closed(0) };
            match call {
                ChannelCall::TrySend => tried(tx.try_send(n).map(|()| 1)),
                ChannelCall::ReserveMany(count) => tried(match tx.try_reserve_many(count) {
                    Ok(permits) => Ok(permits.take(2).map(|permit| permit.send(n)).count() as u64),
                    Err(error) => Err(refusal(matches!(error, TrySendError::Full(_)))),
                }),
                ChannelCall::TakePermit => tried(match tx.clone().try_reserve_owned() {
                    Ok(permit) => {
                        permits.push(permit);
                        Ok(0)
                    }
                    Err(error) => Err(refusal(matches!(error, TrySendError::Full(_)))),
                }),
                ChannelCall::UsePermit => tried(Ok(permits.pop().map(|permit| permit.send(n)).is_some().into())),
                ChannelCall::ReleasePermit => drop(permits.pop().map(|permit| permit.release())),
                ChannelCall::StartSend => sends.push_front(Box::pin(tx.send(n))),
                ChannelCall::CancelSend => drop(sends.pop_back()),
                _ => {}
            }
            // The newest send is polled first, which would reveal a send that overtakes a waiting one.
            let mut polls = match call {
                ChannelCall::StartSend => 1,
                ChannelCall::PollSends => sends.len(),
                _ => 0,
            };
            sends.retain_mut(|send| {
                let Some(left) = polls.checked_sub(1) else { return true };
                let poll = send.as_mut().poll(&mut cx);
                polls = left;
                log.push(format!("{:?}", poll.map_err(|error| error.0)));
                expected.enqueued += u64::from(matches!(poll, Poll::Ready(Ok(()))));
                expected.closed += u64::from(matches!(poll, Poll::Ready(Err(_))));
                poll.is_pending()
            });
            expected.blocked = sends.len() as u64;
            receive!(call, rx, cx, log, expected);
            log.push(format!("{} {} {}", tx.capacity(), tx.max_capacity(), tx.is_closed()));
            $then(expected);
        }
        log
    }};
}

macro_rules! run_unbounded {
    ($channel:expr, $calls:expr, $then:expr) => {{
        let (tx, rx) = $channel;
        let (mut rx, mut cx) = (Some(rx), Context::from_waker(Waker::noop()));
        let (mut log, mut expected, mut weak) = (Vec::new(), ChannelCounts::default(), Vec::new());
        for (n, &call) in $calls.iter().enumerate() {
            match call {
                ChannelCall::TrySend | ChannelCall::StartSend => {
                    let result = tx.send(n).map_err(|error| error.0);
                    *(if result.is_ok() { &mut expected.enqueued } else { &mut expected.closed }) += 1;
                    log.push(format!("{result:?}"));
                }
                ChannelCall::TakePermit => weak.push(tx.downgrade()),
                ChannelCall::UsePermit => {
                    log.extend(weak.pop().map(|weak| format!("{:?}", weak.upgrade().map(|tx| tx.strong_count()))))
                }
                _ => {}
            }
            receive!(call, rx, cx, log, expected);
            $then(expected);
        }
        log
    }};
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_bounded_channel_behaves_as_tokios(calls in calls()) {
        let (hub, none) = (private_hub(), ObservabilityHub::disabled());
        let tokios = run_bounded!(tokio::sync::mpsc::channel(3), calls, |_| ());
        let check = |expected| assert_eq!(counts(&hub), expected);
        prop_assert_eq!(&run_bounded!(mpsc::channel_in(&hub, "orders", 3), calls, check), &tokios);
        prop_assert_eq!(&run_bounded!(mpsc::channel_in(&none, "orders", 3), calls, |_| ()), &tokios);
    }

    #[test]
    fn an_unbounded_channel_behaves_as_tokios(calls in calls()) {
        let (hub, none) = (private_hub(), ObservabilityHub::disabled());
        let tokios = run_unbounded!(tokio::sync::mpsc::unbounded_channel(), calls, |_| ());
        let check = |expected| assert_eq!(counts(&hub), expected);
        prop_assert_eq!(&run_unbounded!(mpsc::unbounded_channel_in(&hub, "orders"), calls, check), &tokios);
        prop_assert_eq!(&run_unbounded!(mpsc::unbounded_channel_in(&none, "orders"), calls, |_| ()), &tokios);
    }
}
