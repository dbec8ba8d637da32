//! Streams and futures that belong to an actor.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use actorscope_runtime::{
    Actor, Context, Directive, Failure, MailboxConfig, Props, StopReason, Supervisor, events::ActorFailed,
};
use futures_util::{StreamExt, stream};

use crate::support::{
    Command, Log, LogOnDrop, MS, S, SendCommands, on_every_executor, on_fake_clocks, on_threads_with, panic_quietly,
};

/// Reads an endless stream of the numbers that `source` counts out, and fails at every tenth.
struct Reader {
    source: Arc<AtomicU32>,
    log: Log,
}

impl Actor for Reader {
    type Message = u32;

    async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
        self.log.push("opened");
        let (source, connection) = (self.source.clone(), LogOnDrop(self.log.clone(), "closed"));
        let numbers = stream::repeat_with(move || (source.fetch_add(1, SeqCst) + 1, &connection).0);
        cx.attach_stream(numbers, Option::unwrap);
        Ok(())
    }

    async fn handle(&mut self, number: u32, cx: &mut Context<Self>) -> Result<(), Failure> {
        cx.sleep(MS).await;
        assert_eq!(self.source.load(SeqCst), number, "an item was taken ahead");
        self.log.push(format!("read {number}"));
        if number.is_multiple_of(10) { Err(Failure::new("a bad item")) } else { Ok(()) }
    }
}

#[test]
fn a_stream_is_read_as_fast_as_its_actor_works_has_one_copy_across_restarts_and_loses_no_item() {
    on_every_executor(async |env| {
        let (source, log) = (Arc::<AtomicU32>::default(), env.log.clone());
        let taken = source.clone();
        env.system.spawn(move || Reader { source: source.clone(), log: log.clone() }).unwrap();
        env.until(|| env.log.has("read 35")).await;
        env.system.shutdown().await.unwrap();

        let (read, connections): (Vec<_>, Vec<_>) =
            env.log.take().into_iter().partition(|line| line.starts_with("read"));
        assert_eq!(read, Vec::from_iter((1..=taken.load(SeqCst)).map(|number| format!("read {number}"))));
        assert!(
            connections.len() >= 8 && connections.chunks(2).all(|it| it == ["opened", "closed"]),
            "{connections:?}"
        );
    });
}

#[test]
fn a_streams_items_and_its_end_pass_a_full_mailbox_one_at_a_time() {
    on_fake_clocks(async |env| {
        let actor = env.system.spawn(env.props("a").mailbox(MailboxConfig::bounded(1))).unwrap();
        let attach = |_: &mut _, cx: &mut Context<_>| {
            cx.myself().log_numbers([0]);
            cx.myself().suspend();
            cx.attach_stream(stream::iter(1..=3), |item| Command::LogNumber(item.unwrap_or(99)));
        };
        actor.inside(attach).await;
        env.system.sleep(S).await;
        assert_eq!(actor.len(), 2);
        actor.resume();
        env.system.sleep(S).await;
        assert_eq!(env.log.logged_numbers(), [0, 1, 2, 3, 99]);
    });
}

#[test]
fn a_piped_future_holds_up_no_message_and_its_result_comes_back() {
    on_fake_clocks(async |env| {
        let actor = env.spawn("a");
        let pipe = |_: &mut _, cx: &mut Context<_>| {
            let pause = cx.sleep(S);
            cx.pipe(async { (pause.await, Command::LogNumber(2)).1 })
        };
        let finished = actor.inside(pipe).await;
        actor.log_numbers([1]);
        env.system.sleep(2 * S).await;
        assert_eq!(env.log.logged_numbers(), [1, 2]);
        assert!(!actor.inside(move |_, cx| cx.cancel_work(finished)).await);
    });
}

#[test]
fn work_is_dropped_by_a_cancel_a_restart_a_stop_and_a_kill() {
    on_every_executor(async |env| {
        for ending in ["cancel", "restart", "stop", "kill"] {
            let actor = env.spawn("a");
            let (of_future, of_stream) = (LogOnDrop(env.log.clone(), "dropped"), LogOnDrop(env.log.clone(), "dropped"));
            let start = |_: &mut _, cx: &mut Context<_>| {
                let stream = stream::pending::<()>().map(move |()| _ = &of_stream);
                [cx.pipe(async { (of_future, pending().await).1 }), cx.attach_stream(stream, |_| Command::Fail)]
            };
            let work = actor.inside(start).await;
            match ending {
                "cancel" => assert_eq!(actor.inside(move |_, cx| work.map(|it| cx.cancel_work(it))).await, [true; 2]),
                "restart" => actor.send(Command::Fail),
                "stop" => actor.stop(),
                _ => actor.kill(),
            }
            match ending {
                "restart" => _ = actor.count().await,
                "stop" => _ = actor.stopped().await,
                // These two do not wait for another thread that is polling the work.
                _ => env.until(|| env.log.count("dropped") == 2).await,
            }
            assert_eq!(env.log.count("dropped"), 2, "{ending}");
            env.log.take();
        }
    });
}

#[test]
fn a_panic_in_work_fails_its_actor() {
    on_every_executor(async |env| {
        let mut failures = env.system.events().subscribe::<ActorFailed>();
        let actor = env.spawn("a");
        actor.inside(|_, cx| cx.pipe(async { panic_quietly() })).await;
        assert!(failures.recv().await.failure.is_panic());
        actor.inside(|_, cx| cx.attach_stream(stream::iter([1]), |_| panic_quietly())).await;
        assert!(failures.recv().await.failure.is_panic());
    });
}

#[test]
fn a_shutdown_waits_for_a_piped_future_but_takes_nothing_more_from_a_stream() {
    on_fake_clocks(async |env| {
        let actor = env.system.spawn(Props::once(crate::support::ScriptedActor::new("a", &env.log))).unwrap();
        let start = |_: &mut _, cx: &mut Context<_>| {
            let (early, late) = (cx.sleep(S), cx.sleep(20 * S));
            cx.attach_stream(stream::once(early), |_| Command::LogNumber(1));
            cx.pipe(async { (late.await, Command::LogNumber(2)).1 });
        };
        actor.inside(start).await;
        env.system.shutdown().await.unwrap();
        assert!(matches!(actor.stopped().await, StopReason::Normal));
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (vec![2], 0));
    });
}

#[test]
fn a_drain_waits_for_piped_futures_and_a_shutdown_names_the_actor_whose_future_never_ends() {
    on_fake_clocks(async |env| {
        let [drained, stuck] = ["a", "b"].map(|label| env.spawn(label));
        let start = |_: &mut _, cx: &mut Context<_>| {
            for (number, pause) in [1, 2].map(|number| (number, cx.sleep(number * S))) {
                cx.pipe(async move { (pause.await, Command::LogNumber(number)).1 });
            }
        };
        drained.inside(start).await;
        drained.drain();
        drained.stopped().await;
        assert_eq!(env.log.logged_numbers(), [1, 2]);

        stuck.inside(|_, cx| cx.pipe(pending())).await;
        assert_eq!(env.system.shutdown().await.unwrap_err().killed(), [stuck.info().clone()]);
    });
}

#[test]
fn a_piped_future_that_panics_during_a_drain_is_the_actors_failure() {
    /// As a panic's payload, it holds up the report of that panic, so that the actor has time to stop too early.
    struct SlowToDrop;

    impl Drop for SlowToDrop {
        fn drop(&mut self) {
            std::thread::sleep(50 * MS);
        }
    }

    on_threads_with(
        |builder| builder.guardian(Supervisor::one_for_one().decide(|_| Directive::Stop)),
        async |env| {
            let actor = env.system.spawn(env.props("a").dispatcher("blocking")).unwrap();
            actor.send(Command::run(|_, cx| {
                let pause = cx.sleep(20 * MS);
                cx.pipe(async {
                    pause.await;
                    std::panic::resume_unwind(Box::new(SlowToDrop))
                });
            }));
            actor.drain();
            assert!(matches!(actor.stopped().await, StopReason::Failed(_)));
        },
    );
}
