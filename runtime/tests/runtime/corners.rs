//! Where two features meet: a failure during a drain, a restart under backpressure, a watch behind a backlog.

use std::{
    pin::pin,
    sync::{Arc, mpsc},
    task::{Context, Wake, Waker},
};

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Directive, Failure, MailboxConfig, StopReason, Supervisor, TestRuntime,
    events::{ActorFailed, MailboxPressure},
};

use crate::support::{
    Command, LONG, Log, MS, S, ScriptedActor, SendCommands, all, on_every_executor, on_fake_clocks,
    on_fake_clocks_with, on_threads_with, panic_quietly,
};

#[test]
fn a_child_that_escalates_while_its_parent_drains_is_stopped() {
    on_fake_clocks(async |env| {
        let parent = env.spawn("parent");
        let child = parent.child("child").await;
        parent.inside(|_, cx| cx.supervise(Supervisor::one_for_one().decide(|_| Directive::Escalate))).await;
        child.send(Command::Await(Box::pin(env.system.sleep(S))));
        child.send(Command::Fail);
        parent.drain();
        parent.stopped().await;
        assert!(env.log.has("child failed") && env.log.has("parent stopped"));
    });
}

#[test]
fn a_stop_after_a_drain_hurries_the_children() {
    on_fake_clocks(async |env| {
        let parent = env.spawn("parent");
        let child = parent.child("child").await;
        child.send(Command::Await(Box::pin(env.system.sleep(2 * S))));
        child.log_numbers([1]);
        parent.drain();
        env.system.sleep(S).await;
        parent.stop();
        parent.stopped().await;
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (vec![], 1));
    });
}

#[test]
fn a_restart_gets_past_a_child_that_waits_for_room_in_the_parents_mailbox() {
    on_fake_clocks(async |env| {
        let parent = env.system.spawn(env.props("parent").mailbox(MailboxConfig::bounded(1))).unwrap();
        let (child, reference) = (parent.child("child").await, parent.clone());
        parent.suspend();
        parent.send(Command::Fail);
        child.send(Command::Await(Box::pin(async move {
            for n in 0..3 {
                reference.tell(Command::LogNumber(n)).await.unwrap();
            }
        })));
        env.settle().await;
        parent.resume();
        env.settle().await;
        assert_eq!(env.log.logged_numbers(), [0, 1, 2]);

        parent.suspend();
        parent.log_numbers([3]);
        assert!(
            std::future::poll_fn(|cx| pin!(parent.tell(Command::LogNumber(4))).poll(cx).is_pending().into()).await,
            "the bound is back"
        );
    });
}

/// An actor that spawns a child when it starts, and fails on the message `true`.
struct Parent(Log);

impl Actor for Parent {
    type Message = bool;

    async fn started(&mut self, cx: &mut actorscope_runtime::Context<Self>) -> Result<(), Failure> {
        Ok(cx.spawn(ScriptedActor::props("child", &self.0)).map(drop)?)
    }

    async fn handle(&mut self, fails: bool, cx: &mut actorscope_runtime::Context<Self>) -> Result<(), Failure> {
        cx.sleep(S).await;
        if fails { Err(Failure::new("late")) } else { Ok(()) }
    }
}

#[test]
fn an_actor_can_still_restart_and_spawn_children_while_the_shutdown_drains_it() {
    on_fake_clocks_with(
        |builder| builder.shutdown_timeout(10 * S),
        async |env| {
            let log = env.log.clone();
            let parent = env.system.spawn(move || Parent(log.clone())).unwrap();
            (0..9).for_each(|nth| parent.try_tell(nth == 6).unwrap());
            env.system.shutdown().await.unwrap();
            assert_eq!((env.system.dead_letters(), env.system.now().as_secs()), (0, 9));
        },
    );
}

#[test]
fn a_start_that_keeps_failing_holds_up_neither_a_drain_nor_the_shutdown() {
    on_fake_clocks(async |env| {
        let guardian = env.system.guardian(Supervisor::one_for_one().backoff(S, S));
        let [with_mail, _without] = [(); 2].map(|()| guardian.spawn(env.props("broken")).unwrap());
        with_mail.log_numbers([1]);
        env.system.sleep(500 * MS).await;
        with_mail.drain();
        assert!(matches!(with_mail.stopped().await, StopReason::Failed(_)));
        env.system.shutdown().await.unwrap();
        assert!(env.system.now() < 2 * S);
    });
}

#[test]
fn the_news_of_an_end_comes_after_that_actors_last_message_and_before_later_ones() {
    on_fake_clocks(async |env| {
        let (watcher, worker) = (env.spawn("w"), env.spawn("x"));
        let (watched, reference) = (worker.clone(), watcher.clone());
        watcher.inside(move |_, cx| cx.watch(&watched)).await;
        watcher.suspend();
        worker.send(Command::run(move |_, cx| {
            reference.log_numbers([7]);
            cx.stop();
        }));
        env.settle().await;
        env.log.take();
        watcher.log_numbers([8]);
        watcher.resume();
        watcher.count().await;
        assert_eq!(env.log.take(), ["w 7", "w saw one end: Normal", "w 8"]);
    });
}

#[test]
fn actors_of_two_systems_can_watch_one_actor() {
    let (runtime, log) = (TestRuntime::new(), Log::default());
    let spawn =
        |label| ActorSystem::builder().build_on(runtime.handle()).spawn(ScriptedActor::props(label, &log)).unwrap();
    let watched = spawn("x");
    for (watcher, watched) in ["a", "b"].map(|label| (spawn(label), watched.clone())) {
        runtime.block_on(watcher.inside(move |_, cx| cx.watch(&watched)));
    }
    watched.stop();
    runtime.run_until_idle();
    assert!(log.has("a saw one end: Normal") && log.has("b saw one end: Normal"));
}

#[test]
fn a_killed_parents_successor_can_use_its_descendants_names_at_once() {
    on_every_executor(async |env| {
        for _ in 0..20 {
            let parent = env.system.spawn(env.props("p").name("p")).unwrap();
            parent.child("c").await.child("g").await;
            parent.kill();
            parent.stopped().await;
            assert!(env.system.lookup::<Command>("p/c").is_none() && env.system.lookup::<Command>("p/c/g").is_none());
        }
    });
}

#[test]
fn a_panic_in_a_timers_closure_is_its_actors_failure() {
    on_fake_clocks(async |env| {
        let (actor, mut failures) = (env.spawn("a"), env.system.events().subscribe::<ActorFailed>());
        actor.inside(|_, cx| cx.send_every(S, || panic_quietly())).await;
        env.system.sleep(5 * S).await;
        assert!(all(&mut failures).len() == 1 && env.log.has("a restarting"));
    });
}

#[test]
fn pressure_falls_at_the_low_watermark_and_its_subscriber_is_woken_outside_the_mailboxs_lock() {
    struct LengthReadingWaker(ActorRef<()>, mpsc::Sender<usize>);

    impl Wake for LengthReadingWaker {
        fn wake(self: Arc<Self>) {
            self.1.send(self.0.len()).unwrap();
        }
    }

    on_every_executor(async |env| {
        let ((to_inbox, mut inbox), (looked, looks)) = (env.system.inbox(), mpsc::channel());
        let mut events = env.system.events().subscribe::<MailboxPressure>();
        let waker = Waker::from(Arc::new(LengthReadingWaker(to_inbox.clone(), looked)));
        assert!(pin!(events.recv()).poll(&mut Context::from_waker(&waker)).is_pending());
        (0..2000).for_each(|_| to_inbox.try_tell(()).unwrap());
        assert_eq!(looks.try_recv(), Ok(1024));

        inbox.try_recv().unwrap();
        to_inbox.try_tell(()).unwrap();
        while inbox.try_recv().is_some() {}
        assert_eq!(Vec::from_iter(all(&mut events).iter().map(|event| event.length)), [1024, 512]);
    });
}

#[test]
fn a_stand_in_that_blocks_gets_a_stand_in_too() {
    on_threads_with(
        |builder| builder,
        async |env| {
            let [a, b, c] = ["a", "b", "c"].map(|label| env.spawn(label));
            env.system.sleep(20 * MS).await;
            let [(b_runs, has_b_run), (a_ends, has_a_ended), (c_runs, has_c_run), (done, is_done)] =
                [(); 4].map(|()| mpsc::channel());
            let in_b = move |_: &mut ScriptedActor, _: &mut actorscope_runtime::Context<ScriptedActor>| {
                b_runs.send(()).unwrap();
                has_a_ended.recv().unwrap();
                // This pause is long enough for the regular workers to go idle.
                std::thread::sleep(50 * MS);
                c.send(Command::run(move |_, _| c_runs.send(()).unwrap()));
                has_c_run.recv_timeout(LONG / 4).unwrap();
                done.send(()).unwrap();
            };
            a.send(Command::run(move |_, _| {
                b.send(Command::run(in_b));
                has_b_run.recv().unwrap();
                a_ends.send(()).unwrap();
            }));
            is_done.recv_timeout(LONG / 2).expect("a mailbox was stranded");
        },
    );
}
