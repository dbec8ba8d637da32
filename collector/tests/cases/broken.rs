//! Faults that leave few traces in a queue's length, each of which pages and names its culprit.

use std::{future::pending, ops::RangeInclusive, time::Duration};

use actorscope::{
    Intent, MailboxProbe, Measures,
    QueueKind::{System, User},
    mpsc::{Receiver, Sender, channel_in, unbounded_channel_in},
};
use actorscope_runtime::{Actor, Context, Failure, MailboxConfig, Overflow, Props, Supervisor};
use tokio::{
    spawn,
    sync::oneshot,
    time::{sleep, timeout},
};

use crate::{
    healthy::repeat,
    rig::{MS, Rig, S},
    service::{Service, describe},
};

type Reply = oneshot::Sender<()>;

/// Waits for a page, and returns its description.
async fn page(service: &mut Service, expected: &str, after: RangeInclusive<u64>) -> String {
    let seconds = service.until_page(*after.end()).await;
    assert!(seconds.is_some_and(|it| after.contains(&it)), "after {seconds:?} s; {:?}", service.problems());
    service.pass(2).await;
    assert_eq!(describe(service.page().unwrap()), expected, "{:?}", service.fired);
    service.page().unwrap().description().into()
}

/// Takes so many messages, and hangs in the last.
fn hang_after<T: Send + 'static>(messages: u64, mut rx: Receiver<T>) {
    spawn(async move {
        let mut _last = None;
        for _ in 0..messages {
            _last = rx.recv().await;
        }
        pending::<()>().await;
    });
}

#[tokio::test(start_paused = true)]
async fn a_consumer_that_was_keeping_up_pages_within_a_minute_at_any_rate_and_for_a_new_collector() {
    for (gap, healthy) in [(MS, 3), (100 * MS, 5), (S, 4), (20 * S, 60)] {
        let mut service = Service::start("", 7);
        let (tx, rx) = channel_in(&service.hub, "orders", 1 << 20);
        repeat(u64::MAX, gap, move || _ = tx.try_send(0));
        hang_after((healthy * S).div_duration_f64(gap) as u64, rx);
        service.pass(healthy.into()).await;
        page(&mut service, "MailboxStalled critical orders", 28..=60).await;
        service.restart_collector();
        assert!(service.pass(1).await.problems()[0].starts_with("orders/orders-1 has taken no message for"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_consumer_pages_within_a_minute_whatever_burst_it_has_worked_off() {
    for (burst, job) in [(5000, 200 * MS), (40, 8 * S)] {
        let mut service = Service::start("", 7);
        let (tx, mut rx) = unbounded_channel_in(&service.hub, "jobs");
        let consumer = spawn(async move {
            for _ in 0..burst - 10 {
                rx.recv().await;
                sleep(job).await;
            }
            rx
        });
        tx.send(0).unwrap();
        service.pass(1).await;
        (0..burst).for_each(|nth| tx.send(nth).unwrap());
        while !consumer.is_finished() {
            assert!(service.pass(1).await.fired.is_empty());
        }
        repeat(u64::MAX, 10 * S, move || _ = tx.send(0));
        page(&mut service, "MailboxStalled critical jobs", 20..=60).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_consumer_with_no_history_gets_ten_minutes_unless_someone_waits_for_it() {
    for (capacity, after) in [(10_000, 600..=602), (4, 30..=32)] {
        let mut service = Service::start("", 7);
        let (tx, _never_read) = channel_in(&service.hub, "orders", capacity);
        spawn(async move {
            while tx.send(0).await.is_ok() {
                sleep(S).await;
            }
        });
        page(&mut service, "MailboxStalled critical orders", after).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_stops_coming_round_pages_after_three_of_its_pauses_or_two_stated_periods() {
    for (intent, after) in [(Intent::new(), 178..=184), (Intent::batch(60 * S), 118..=122)] {
        let mut service = Service::start("", 7);
        let (tx, mut rx) = unbounded_channel_in(&service.hub, intent.named("rows"));
        repeat(u64::MAX, 100 * MS, move || _ = tx.send(0));
        let mut rounds = 0..3;
        repeat(u64::MAX, 60 * S, move || rounds.next().into_iter().for_each(|_| while rx.try_recv().is_ok() {}));
        service.pass(120).await;
        page(&mut service, "MailboxStalled critical rows", after).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_channel_pages_once_it_keeps_growing_past_what_it_has_drained_from() {
    let mut service = Service::start("", 7);
    let (tx, mut rx) = unbounded_channel_in(&service.hub, "imports");
    repeat(u64::MAX, S, move || (0..100).for_each(|_| _ = rx.try_recv()));
    (0..12_000).for_each(|row| tx.send(row).unwrap());
    assert!(service.pass(130).await.fired.is_empty(), "a burst that drains");
    repeat(u64::MAX, S, move || (0..150).for_each(|row| tx.send(row).unwrap()));
    page(&mut service, "MailboxBacklog critical imports", 490..=515).await;
}

#[tokio::test(start_paused = true)]
async fn growth_pages_whatever_its_rhythm_and_one_look_shows_it() {
    for (sent, send_gap, taken, take_gap) in [(3000, 60, 20, 1), (50, 1, 1000, 60), (20, 1, 1, 35)] {
        let mut service = Service::start("", 7);
        let (tx, mut rx) = unbounded_channel_in(&service.hub, "imports");
        repeat(u64::MAX, send_gap * S, move || (0..sent).for_each(|row| tx.send(row).unwrap()));
        repeat(u64::MAX, take_gap * S, move || (0..taken).for_each(|_| _ = rx.try_recv()));
        assert!(service.pass(400).await.fired.contains("MailboxBacklog critical imports"), "{:?}", service.fired);
        assert!(service.pass(400).await.page().is_some());
        service.restart_collector();
        assert!(service.pass(1).await.problems()[0].contains("messages waiting"), "{:?}", service.problems());
    }
}

#[tokio::test(start_paused = true)]
async fn neither_a_backlog_at_the_start_nor_an_outage_just_before_delays_the_page() {
    for (at_start, outage) in [(1024, 0), (0, 300)] {
        let mut service = Service::start("alerts: {MailboxStalled: {keep_firing_for: 1s}}", 7);
        let (tx, mut rx) = channel_in(&service.hub, "orders", 1024);
        (0..at_start).for_each(|order| tx.try_send(order).unwrap());
        repeat(u64::MAX, S, move || _ = tx.try_send(0));
        let _ = timeout(100 * S, async { while rx.recv().await.is_some() {} }).await;
        service.pass(outage).await;
        let _ = timeout(20 * S, async { while rx.recv().await.is_some() {} }).await;
        assert!(service.pass(2).await.page().is_none());
        page(&mut service, "MailboxStalled critical orders", 25..=60).await;
    }
}

#[tokio::test(start_paused = true)]
async fn clients_that_each_wait_on_a_oneshot_of_their_own_page_once_they_have_all_queued_up() {
    let mut service = Service::start("", 7);
    let (tx, rx) = channel_in::<Reply>(&service.hub, "orders", 1024);
    hang_after(10_000, rx);
    for (nth, tx) in vec![tx; 200].into_iter().enumerate() {
        spawn(async move {
            sleep(10 * nth as u32 * MS).await;
            loop {
                let (reply, answer) = oneshot::channel();
                let _ = (tx.send(reply).await, answer.await, sleep(2 * S).await);
            }
        });
    }
    page(&mut service, "MailboxStalled critical orders", 125..=160).await;
}

#[tokio::test(start_paused = true)]
async fn a_sender_that_is_refused_in_bursts_minutes_apart_is_one_page() {
    let mut service = Service::start("", 7);
    let (tx, _) = channel_in(&service.hub, "orders", 8);
    repeat(u64::MAX, 400 * S, move || (0..4433).for_each(|order| _ = tx.try_send(order)));
    page(&mut service, "ConsumerGone critical orders", 400..=401).await;
    for _ in 0..10 {
        assert!(service.pass(90).await.page().is_some());
    }
}

struct Fails;

impl Actor for Fails {
    type Message = ();

    async fn handle(&mut self, (): (), _: &mut Context<Self>) -> Result<(), Failure> {
        Err(Failure::new("it is broken"))
    }

    fn type_name() -> &'static str {
        "orders"
    }
}

#[tokio::test(start_paused = true)]
async fn a_consumer_that_has_gone_pages_and_keeps_its_row_until_nobody_tries_it() {
    for how in ["panic", "return", "close", "supervisor"] {
        let mut service = Service::start("", 7);
        if how == "supervisor" {
            let guardian = service.actors.guardian(Supervisor::one_for_one().max_restarts(3, 60 * S));
            let actor = guardian.spawn(Props::new(|| Fails)).unwrap();
            repeat(600, 100 * MS, move || _ = actor.try_tell(()));
        } else {
            let (tx, mut rx) = channel_in(&service.hub, "orders", 8);
            repeat(600, 100 * MS, move || _ = tx.try_send(0));
            spawn(async move {
                rx.recv().await;
                match how {
                    "panic" => std::panic::resume_unwind(Box::new(())),
                    "close" => (rx.close(), pending::<()>().await).1,
                    _ => {}
                }
            });
        }
        page(&mut service, "ConsumerGone critical orders", 30..=58).await;
        let has_row =
            |service: &Service| service.report.series().any(|it| it.name() == "nexus_actor_mailbox_refusing_seconds");
        assert!(
            has_row(&service) && service.problems()[0].starts_with("the consumer of orders/orders-1 has gone"),
            "{how}"
        );
        assert!(service.pass(300).await.page().is_none() && !has_row(&service), "{how}");
    }
}

#[tokio::test(start_paused = true)]
async fn senders_that_block_on_an_empty_queue_are_a_stall_even_if_they_keep_timing_out() {
    for patience in [Duration::from_secs(10_000), 2 * S] {
        let mut service = Service::start("", 7);
        let (tx, mut rx) = channel_in(&service.hub, "orders", 4);
        spawn(async move { while rx.recv().await.is_some() {} });
        let _held = tx.try_reserve_many(4).unwrap();
        for tx in vec![tx.clone(); 5] {
            spawn(async move {
                while timeout(patience, tx.send(0)).await.is_err() {
                    sleep(3 * S).await;
                }
            });
        }
        let text = page(&mut service, "MailboxStalled critical orders", 30..=35).await;
        assert!(text.contains("every permit is reserved and held"), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_whose_tokens_have_leaked_is_a_stall_however_its_takers_wait() {
    for how in ["recv", "timeout", "try_recv"] {
        let mut service = Service::start("", 7);
        let (tx, mut rx) = channel_in(&service.hub, Intent::pool().named("tokens"), 2);
        (0..2).for_each(|token| tx.try_send(token).unwrap());
        (0..2).for_each(|_| _ = rx.try_recv().unwrap());
        assert!(timeout(S, rx.recv()).await.is_err());
        assert!(service.pass(100).await.fired.is_empty(), "it is empty, but its one taker gave up long ago");
        let taker = spawn(async move {
            loop {
                match how {
                    "recv" => _ = rx.recv().await,
                    "timeout" => _ = timeout(S, rx.recv()).await,
                    _ => _ = rx.try_recv(),
                }
                sleep(2 * S).await;
            }
        });
        let text = page(&mut service, "MailboxStalled critical tokens", 30..=35).await;
        assert!(text.contains("and has served none. It is a pool, and is empty while takers wait"), "{text}");
        tx.send(0).await.unwrap();
        assert_eq!(service.pass(3).await.problems(), [""; 0], "{how}");
        taker.abort();
    }
}

#[tokio::test(start_paused = true)]
async fn one_ask_that_was_taken_by_a_consumer_with_no_guard_pages() {
    let mut service = Service::start("", 7);
    let (tx, rx) = channel_in::<Reply>(&service.hub, "inventory", 8);
    hang_after(1, rx);
    spawn(async move { tx.ask(|reply| reply).await.is_ok() });
    let text = page(&mut service, "AskUnanswered critical inventory", 30..=31).await;
    assert!(text.ends_with("Its consumer has stopped receiving, and reports no handler."), "{text}");
    assert_eq!(service.problems(), ["inventory/inventory-1 has left an ask unanswered for 32s"]);
}

#[tokio::test(start_paused = true)]
async fn asks_that_are_put_by_page_whether_they_are_one_among_many_or_thousands() {
    for kept in [1, 5000] {
        let mut service = Service::start("", 7);
        let (tx, mut rx) = channel_in::<Reply>(&service.hub, "inventory", 8);
        spawn(async move {
            let mut put_by = Vec::new();
            while let Some(reply) = rx.recv().await {
                if put_by.len() < kept { put_by.push(reply) } else { _ = (sleep(5 * MS).await, reply.send(())) }
            }
        });
        repeat(u64::MAX, 10 * MS, move || {
            let tx = tx.clone();
            spawn(async move { tx.ask(|reply| reply).await.is_ok() });
        });
        let text = page(&mut service, "AskUnanswered critical inventory", 30..=31).await;
        assert!(text.ends_with("the reply has been put by or passed on."), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_settings_for_stalls_hold_for_asks_unless_those_have_their_own() {
    let settings = "alerts.actor_types: {off: {MailboxStalled: off}, slow: {MailboxStalled: 2m}, \
                    own: {MailboxStalled: off, AskUnanswered: 50s}}";
    let mut service = Service::start(settings, 7);
    for name in ["off", "slow", "own"] {
        let (tx, rx) = channel_in::<Reply>(&service.hub, name, 8);
        hang_after(1, rx);
        spawn(async move { tx.ask(|reply| reply).await.is_ok() });
    }
    page(&mut service, "AskUnanswered critical own", 50..=51).await;
    assert_eq!(service.pass(60).await.fired.len(), 1);
    assert_eq!(
        Vec::from_iter(&service.pass(60).await.fired),
        ["AskUnanswered critical own", "AskUnanswered critical slow"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_ask_leads_to_the_worker_that_hangs() {
    for (has_guards, has_other_traffic) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut service = Service::start("", 7);
        let [(front, mut front_rx), (router, mut router_rx), (worker, mut worker_rx), (log, mut log_rx)] =
            ["front", "router", "worker", "log"].map(|name| channel_in::<Option<Reply>>(&service.hub, name, 4096));
        repeat(u64::MAX, S, move || _ = front.try_send(None));
        let other = router.clone();
        repeat(if has_other_traffic { u64::MAX } else { 0 }, 100 * MS, move || _ = other.try_send(None));
        repeat(u64::MAX, 60 * S, move || while log_rx.try_recv().is_ok() {});
        spawn(async move {
            while front_rx.recv().await.is_some() {
                let _handling = has_guards.then(|| front_rx.handling());
                let _ = router.ask(Some).await;
            }
        });
        spawn(async move {
            while let Some(question) = router_rx.recv().await {
                let _handling = has_guards.then(|| router_rx.handling());
                let _ = log.send(None).await;
                if question.is_some() {
                    let _ = worker.send(question).await;
                }
            }
        });
        spawn(async move {
            let _question = worker_rx.recv().await;
            let _handling = has_guards.then(|| worker_rx.handling());
            pending::<()>().await;
        });
        page(&mut service, "AskUnanswered critical worker", 30..=32).await;
        let summaries = Vec::from_iter(service.report.alerts().iter().map(|alert| alert.summary()));
        assert!(
            matches!(summaries[..], [_, one, other] if [one, other].iter().all(|it| it.ends_with("held up by worker/worker-1"))),
            "{summaries:?}"
        );
        let problems = service.problems();
        assert!(
            matches!(&problems[..], [only] if only.starts_with("worker/") && only.contains("2 actors wait")),
            "{problems:?}"
        );
    }
}

/// Answers each question at once, and each other message after it has asked `other`.
async fn ask_in_turn(mut rx: Receiver<Option<Reply>>, other: Sender<Option<Reply>>, patience: Duration) {
    while let Some(message) = rx.recv().await {
        match message {
            Some(reply) => _ = reply.send(()),
            None => _ = timeout(patience, other.ask(Some)).await,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadlock_that_timeouts_break_pages_only_once_it_recurs() {
    for rounds in [2, u64::MAX] {
        let mut service = Service::start("", 7);
        let [(a, a_rx), (b, b_rx)] = ["a", "b"].map(|name| channel_in(&service.hub, name, 8));
        spawn(ask_in_turn(a_rx, b.clone(), 5 * S));
        spawn(ask_in_turn(b_rx, a.clone(), 5 * S));
        repeat(rounds, 8 * S, move || _ = (a.try_send(None), b.try_send(None)));
        if rounds == 2 {
            assert!(service.pass(100).await.fired.is_empty());
            continue;
        }
        let text = page(&mut service, "ActorDeadlock critical a", 40..=46).await;
        assert!(text.contains("The deadlock is recurring"), "{text}");
        assert_eq!(
            service.problems(),
            [
                "recurring deadlock, 6 times so far: a/a-1 and b/b-1 wait on each other; 2 messages are queued behind them"
            ]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cycle_is_found_after_its_receivers_have_moved_to_new_tasks_many_times_in_a_busy_spell() {
    let mut service = Service::start("", 7);
    let [(a, a_rx), (b, b_rx)] = ["a", "b"].map(|name| channel_in(&service.hub, name, 8));
    for (own, mut rx, other) in [(a.clone(), a_rx, b.clone()), (b.clone(), b_rx, a.clone())] {
        let mut tasks = Vec::new();
        for _ in 0..6 {
            let (own, (give_back, given)) = (own.clone(), oneshot::channel());
            tasks.push(spawn(async move {
                for _ in 0..3000 {
                    own.try_send(None).unwrap();
                    rx.recv().await;
                }
                give_back.send(rx).unwrap();
            }));
            rx = given.await.unwrap();
        }
        spawn(ask_in_turn(rx, other, 10_000 * S));
    }
    [a, b].iter().for_each(|tx| tx.try_send(None).unwrap());
    page(&mut service, "ActorDeadlock critical a", 26..=30).await;
}

#[tokio::test(start_paused = true)]
async fn a_ring_of_a_thousand_has_a_thousand_members_and_nobody_waiting_on_them() {
    let mut service = Service::start("", 7);
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..1000).map(|_| channel_in(&service.hub, "ring", 8)).unzip();
    for (nth, rx) in receivers.into_iter().enumerate() {
        senders[nth].try_send(None).unwrap();
        spawn(ask_in_turn(rx, senders[(nth + 1) % 1000].clone(), 10_000 * S));
    }
    let problems = service.pass(7).await.problems();
    let ending = "round a cycle of 1,000; 1,000 messages are queued behind them";
    assert!(matches!(&problems[..], [only] if only.ends_with(ending)), "{problems:?}");
}

struct Stashes;

impl Actor for Stashes {
    type Message = bool;

    async fn handle(&mut self, is_ready: bool, cx: &mut Context<Self>) -> Result<(), Failure> {
        if is_ready {
            cx.stop();
        }
        Ok(cx.stash(is_ready)?)
    }

    fn type_name() -> &'static str {
        "writer"
    }
}

#[tokio::test(start_paused = true)]
async fn a_stash_that_grows_for_minutes_is_a_backlog_even_in_a_crowd_and_one_that_rests_is_not() {
    let mut service = Service::start("", 7);
    let writers = Vec::from_iter((0..50).map(|_| service.actors.spawn(Props::new(|| Stashes)).unwrap()));
    writers.iter().for_each(|writer| (0..30).for_each(|_| writer.try_tell(false).unwrap()));
    assert!(service.pass(400).await.fired.is_empty());
    repeat(u64::MAX, S, move || writers[49].try_tell(false).unwrap());
    page(&mut service, "StashBacklog critical writer", 60..=182).await;
    assert!(service.problems()[0].starts_with("writer/writer-50 has "), "{:?}", service.problems());
}

#[tokio::test(start_paused = true)]
async fn one_harmful_stall_is_listed_among_any_number_of_pools_at_rest() {
    let mut service = Service::start("", 7);
    let mut channels = Vec::from_iter((0..100).map(|_| channel_in(&service.hub, "queue", 2)));
    channels.iter().for_each(|(tx, _)| tx.try_send(0).unwrap());
    service.pass(100).await;
    let (tx, _rx) = channels.pop().unwrap();
    spawn(async move { while tx.send(0).await.is_ok() {} });
    assert!(page(&mut service, "MailboxStalled critical queue", 5..=8).await.starts_with("queue/queue-100,"));
}

#[tokio::test(start_paused = true)]
async fn many_messages_that_one_mailbox_leaves_behind_are_a_loss_unless_it_is_lossy() {
    let mut service = Service::start("", 7);
    let lossy = MailboxConfig::bounded(1).overflow(Overflow::DropOldest).intent(Intent::new().lossy());
    let (frames, _inbox) = service.actors.inbox_with(lossy).unwrap();
    let channels = [Intent::new().named("orders"), Intent::new().lossy().named("samples")];
    let channels = channels.map(|name| unbounded_channel_in(&service.hub, name));
    service.pass(2).await;
    (0..11).for_each(|message| channels.iter().for_each(|(tx, _)| tx.send(message).unwrap()));
    (0..100).for_each(|frame| frames.try_tell(frame).unwrap());
    drop(channels);
    assert_eq!(Vec::from_iter(&service.pass(10).await.fired), ["MessagesDropped warning orders"]);
}

#[test]
fn abandoned_system_messages_leave_the_user_queue_in_balance() {
    let mut rig = Rig::new();
    let probe =
        MailboxProbe::builder("orders").hub(&rig.hub).measures(Measures::USER_QUEUE | Measures::SYSTEM_QUEUE).build();
    let _stamps = [User, User, System, System, System].map(|queue| probe.enqueue(queue));
    probe.abandon(System, 1);
    probe.close();
    assert_eq!(rig.poll().get("mailbox_enqueued_total queue_kind=user"), 2.0);
    assert_eq!(rig.get("mailbox_dropped_total reason=abandoned"), 2.0);
}

/// Static memory has no evidence lines, just as a segment of the first release has none.
#[test]
fn a_segment_with_no_evidence_tells_a_pool_at_rest_from_a_consumer_that_has_stopped() {
    let mut rig = Rig::with("", |hub| hub.static_memory(vec![0; 1 << 14].leak()));
    let [(pool, _pool), (orders, mut rx)] = ["pool", "orders"].map(|name| channel_in(&rig.hub, name, 100));
    (0..8).for_each(|token| pool.try_send(token).unwrap());
    for second in 0..45 {
        orders.try_send(second).unwrap();
        if second < 5 {
            rx.try_recv().unwrap();
        }
        rig.pass(S);
    }
    assert_eq!(Vec::from_iter(rig.report.alerts().iter().map(describe)), ["MailboxStalled critical orders"]);
    assert!(!rig.has("mailbox_lost_total"));
}
