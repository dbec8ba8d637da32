//! Ordinary ways to use a channel, none of which alerts or is a problem with the default settings.

use std::{pin::pin, sync::Arc, time::Duration};

use actorscope::{
    Intent,
    mpsc::{channel_in, unbounded_channel_in},
};
use tokio::{
    spawn,
    sync::{Mutex, oneshot},
    time::{interval, sleep, timeout},
};

use crate::{
    rig::{MS, S},
    service::Service,
};

/// It outlasts the time that a consumer with no history is given.
const LONG_ENOUGH: u64 = 700;

async fn assert_silent(service: &mut Service, seconds: u64) {
    for _ in 0..seconds / 7 {
        assert_eq!(service.pass(7).await.problems(), [""; 0]);
    }
    service.restart_collector();
    assert_eq!(service.pass(2).await.problems(), [""; 0], "for a collector that has just started");
    assert!(service.fired.is_empty(), "{:?}", service.fired);
    assert!(service.report.series().any(|it| it.name() == "nexus_actor_mailbox_enqueued_total"), "nothing was watched");
}

/// Runs `step` at once and then each `gap`, so many times.
pub(crate) fn repeat(times: u64, gap: Duration, mut step: impl FnMut() + Send + 'static) {
    spawn(async move {
        for _ in 0..times {
            step();
            sleep(gap).await;
        }
    });
}

#[tokio::test(start_paused = true)]
async fn spare_connections_idle_or_at_ten_visitors_a_second_and_then_idle() {
    let mut service = Service::start("", 7);
    for visitors in [0, 4000] {
        let (tx, mut rx) = channel_in(&service.hub, "connections", 2048);
        (0..8).for_each(|connection| tx.try_send(connection).unwrap());
        spawn(async move {
            for _ in 0..visitors {
                rx.recv().await;
                sleep(100 * MS).await;
                tx.send(0).await.unwrap();
            }
            std::future::pending::<()>().await;
        });
    }
    assert_silent(&mut service, LONG_ENOUGH).await;
}

#[tokio::test(start_paused = true)]
async fn pools_idle_busy_or_exhausted_and_then_left_to_refill() {
    let mut service = Service::start("", 7);
    let mut kept = Vec::new();
    for (size, takers, lease) in [(10, 0, S), (500, 0, S), (10, 4000, 50 * MS), (10, 200, 19 * S), (1, 300, S)] {
        let (tx, rx) = channel_in(&service.hub, format!("pool of {size} for {takers}"), size);
        (0..size).for_each(|token| tx.try_send(token).unwrap());
        let rx = Arc::new(Mutex::new(rx));
        kept.push((tx.clone(), rx.clone()));
        let mut nth = 0;
        repeat(takers, 100 * MS, move || {
            nth += 1;
            let (tx, rx) = (tx.clone(), rx.clone());
            spawn(async move {
                let token = rx.lock().await.recv().await.unwrap();
                sleep(lease * (1 + nth % 3) / 2).await;
                tx.send(token).await.unwrap();
            });
        });
    }
    assert_silent(&mut service, LONG_ENOUGH).await;
}

#[tokio::test(start_paused = true)]
async fn a_pool_at_rest_whose_taker_has_short_waits_of_its_own() {
    let mut service = Service::start("", 7);
    let (tokens, mut pool) = channel_in(&service.hub, "tokens", 8);
    let (clock, mut questions) = channel_in::<oneshot::Sender<()>>(&service.hub, "clock", 8);
    spawn(async move {
        while let Some(reply) = questions.recv().await {
            sleep(3 * S).await;
            reply.send(()).unwrap();
        }
    });
    spawn(async move {
        (0..8).for_each(|token| tokens.try_send(token).unwrap());
        pool.recv().await;
        loop {
            clock.ask(|reply| reply).await.unwrap();
        }
    });
    assert!(service.pass(100).await.fired.is_empty(), "{:?}", service.fired);
}

#[tokio::test(start_paused = true)]
async fn five_messages_a_second_that_each_take_ten_milliseconds() {
    let mut service = Service::start("", 7);
    let (tx, mut rx) = channel_in(&service.hub, "writes", 64);
    repeat(u64::MAX, S, move || (0..5).for_each(|write| tx.try_send(write).unwrap()));
    spawn(async move {
        while rx.recv().await.is_some() {
            let _handling = rx.handling();
            sleep(10 * MS).await;
        }
    });
    assert_silent(&mut service, 400).await;
}

#[tokio::test(start_paused = true)]
async fn a_signal_that_is_never_read_however_often_it_is_sent() {
    let mut service = Service::start("", 7);
    let (once, _unread) = channel_in(&service.hub, "shutdown", 8);
    once.send(true).await.unwrap();
    let (often, _unread) = channel_in(&service.hub, "reload", 1);
    repeat(u64::MAX, S, move || _ = often.try_send(()));
    assert_silent(&mut service, LONG_ENOUGH).await;
}

#[tokio::test(start_paused = true)]
async fn consumers_that_drain_their_channels_once_a_minute_or_less_often() {
    let mut service = Service::start("", 7);
    for (period, gap) in [(60, 10 * MS), (60, 25 * S), (300, 100 * MS)] {
        let (tx, mut rx) = unbounded_channel_in(&service.hub, format!("rows {period} {gap:?}"));
        repeat(u64::MAX, gap, move || tx.send(0).unwrap());
        repeat(u64::MAX, period * S, move || while rx.try_recv().is_ok() {});
    }
    assert_silent(&mut service, LONG_ENOUGH).await;
}

#[tokio::test(start_paused = true)]
async fn a_rate_limited_consumer_with_a_steady_backlog() {
    let mut service = Service::start("", 7);
    for (capacity, gap) in [(100, 100 * MS), (5000, 50 * MS), (4, 3 * S)] {
        let (tx, mut rx) = channel_in(&service.hub, format!("calls {capacity}"), capacity);
        spawn(async move { while tx.send(0).await.is_ok() {} });
        repeat(u64::MAX, gap, move || _ = rx.try_recv());
    }
    assert_silent(&mut service, 400).await;
}

#[tokio::test(start_paused = true)]
async fn connections_that_each_leave_a_message_unread_and_refuse_a_last_one() {
    let mut service = Service::start("", 7);
    let hub = service.hub.clone();
    repeat(u64::MAX, 200 * MS, move || {
        let (tx, rx) = channel_in(&hub, "connection", 8);
        tx.try_send(0).unwrap();
        drop(rx);
        tx.try_send(1).unwrap_err();
    });
    assert_silent(&mut service, 100).await;
}

#[tokio::test(start_paused = true)]
async fn try_send_on_capacity_one_as_a_wake_up() {
    let mut service = Service::start("", 7);
    let (tx, mut rx) = channel_in(&service.hub, "wake", 1);
    repeat(u64::MAX, 20 * MS, move || _ = tx.try_send(()));
    repeat(u64::MAX, S, move || _ = rx.try_recv());
    assert_silent(&mut service, 200).await;
}

#[tokio::test(start_paused = true)]
async fn a_token_bucket_that_is_used_hard_and_then_not_at_all() {
    let mut service = Service::start("", 7);
    let (tx, mut rx) = channel_in(&service.hub, "tokens", 10);
    repeat(u64::MAX, 2 * S, move || _ = tx.try_send(()));
    let _ = timeout(100 * S, async { while rx.recv().await.is_some() {} }).await;
    assert_silent(&mut service, 200).await;
}

#[tokio::test(start_paused = true)]
async fn a_batch_stays_one_through_a_quiet_spell_in_which_it_seems_prompt() {
    let mut service = Service::start("", 7);
    let (tx, mut rx) = unbounded_channel_in(&service.hub, "rows");
    spawn(async move {
        sleep(30 * S).await;
        while rx.recv_many(&mut Vec::new(), 10_000).await > 0 {
            sleep(60 * S).await;
        }
    });
    spawn(async move {
        for (messages, gap) in [(200, S), (10, 70 * S), (300, S)] {
            for row in 0..messages {
                tx.send(row).unwrap();
                sleep(gap).await;
            }
        }
        std::future::pending::<()>().await;
    });
    assert_silent(&mut service, 1200).await;
}

#[tokio::test(start_paused = true)]
async fn permits_that_are_only_ever_held_for_a_while_and_dropped() {
    let mut service = Service::start("", 7);
    let (tx, _rx) = channel_in::<()>(&service.hub, "limiter", 2);
    for tx in vec![tx; 5] {
        spawn(async move {
            while let Ok(_permit) = tx.reserve().await {
                sleep(S).await;
            }
        });
    }
    assert_silent(&mut service, 100).await;
}

#[tokio::test(start_paused = true)]
async fn what_the_code_has_stated() {
    let mut service = Service::start("", 7);
    let (refill, _spare) = channel_in(&service.hub, Intent::pool().named("spare"), 8);
    spawn(async move { while refill.send(0).await.is_ok() {} });
    let (notices, _unread) = unbounded_channel_in(&service.hub, Intent::signal().named("notices"));
    let (frames, _slow) = channel_in(&service.hub, Intent::new().lossy().named("frames"), 8);
    let (events, _) = channel_in(&service.hub, Intent::new().lossy().named("events"), 8);
    let (audit, _hourly) = unbounded_channel_in(&service.hub, Intent::batch(3600 * S).named("audit"));
    repeat(u64::MAX, 100 * MS, move || _ = (notices.send(0), frames.try_send(0), events.try_send(0), audit.send(0)));
    assert_silent(&mut service, LONG_ENOUGH).await;
}

type Question = Option<oneshot::Sender<()>>;

/// Runs the two for several rounds, in which nothing may page for a job of 14 s, and nothing be called a deadlock.
async fn assert_no_deadlock(mut service: Service, job: u32) {
    for _ in 0..5 * job {
        let problems = service.pass(1).await.problems();
        assert!(!problems.iter().any(|problem| problem.contains("deadlock")), "{problems:?}");
    }
    assert!(service.fired.iter().all(|alert| job > 30 && !alert.contains("Deadlock")), "{:?}", service.fired);
    assert_eq!(service.fired.is_empty(), job < 30, "a job that keeps an asker waiting for so long is a stall");
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_was_given_to_a_spawned_job_or_to_a_worker_closes_no_cycle_however_busy_the_giver() {
    for (job, has_worker, chatter) in [(14, false, 0), (50, false, 0), (50, false, u64::MAX), (50, true, 0)] {
        let service = Service::start("", 7);
        let [(left, mut left_rx), (right, mut right_rx)] =
            ["left", "right"].map(|it| channel_in::<Question>(&service.hub, it, 8));
        let (worker, mut worker_rx) = channel_in::<oneshot::Sender<()>>(&service.hub, "worker", 8);
        spawn(async move {
            while let Some(reply) = worker_rx.recv().await {
                sleep(job * S).await;
                reply.send(()).unwrap();
            }
        });
        let (starter, other) = (left.clone(), right.clone());
        repeat(chatter, 2 * MS, move || _ = other.try_send(None));
        repeat(5, (job + 1) * S, move || starter.try_send(None).unwrap());
        spawn(async move {
            while let Some(question) = left_rx.recv().await {
                let _handling = left_rx.handling();
                match question {
                    None => right.ask(Some).await.unwrap(),
                    Some(reply) => reply.send(()).unwrap(),
                }
            }
        });
        spawn(async move {
            while let Some(message) = right_rx.recv().await {
                let (_handling, Some(reply)) = (right_rx.handling(), message) else { continue };
                if has_worker {
                    worker.send(reply).await.unwrap();
                } else {
                    spawn(async move {
                        sleep(job * S).await;
                        reply.send(()).unwrap();
                    });
                }
                left.ask(Some).await.unwrap();
            }
        });
        assert_no_deadlock(service, job).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_ask_that_is_pinned_in_a_select_closes_no_cycle() {
    for job in [14, 50] {
        let service = Service::start("", 7);
        let [(a, mut a_rx), (b, mut b_rx)] = ["a", "b"].map(|it| channel_in::<Question>(&service.hub, it, 8));
        a.send(None).await.unwrap();
        spawn(async move {
            a_rx.recv().await;
            loop {
                let (mut asked, mut timer) = (pin!(b.ask(Some)), interval(1000 * S));
                loop {
                    tokio::select! {
                        biased;
                        _ = &mut asked => break,
                        Some(Some(reply)) = a_rx.recv() => reply.send(()).unwrap(),
                        _ = timer.tick() => sleep(job * S).await,
                    }
                }
            }
        });
        spawn(async move {
            while let Some(Some(reply)) = b_rx.recv().await {
                let _handling = b_rx.handling();
                sleep(100 * MS).await;
                a.ask(Some).await.unwrap();
                reply.send(()).unwrap();
            }
        });
        assert_no_deadlock(service, job).await;
    }
}
