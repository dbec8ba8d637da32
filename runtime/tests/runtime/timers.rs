//! Timers, on clocks that skip the waits.

use actorscope_runtime::{ActorSystem, MailboxConfig, StopReason, TestRuntime};

use crate::support::{Command, Log, MS, S, ScriptedActor, SendCommands, on_fake_clocks, panic_quietly};

#[test]
fn timers_fire_in_order_until_they_are_cancelled() {
    on_fake_clocks(async |env| {
        let actor = env.spawn("a");
        let start = |_: &mut ScriptedActor, cx: &mut actorscope_runtime::Context<ScriptedActor>| {
            let cancelled = cx.send_after(2 * S, Command::LogNumber(9));
            assert!(cx.cancel_timer(cancelled));
            [cx.send_after(2500 * MS, Command::LogNumber(2)), cx.send_every(S, || Command::LogNumber(1))]
        };
        let [once, ticking] = actor.inside(start).await;
        env.assert_counts([1, 1, 0, 0]);
        env.system.sleep(3500 * MS).await;
        assert_eq!(actor.inside(move |_, cx| [once, ticking].map(|timer| cx.cancel_timer(timer))).await, [false, true]);
        env.system.sleep(10 * S).await;
        assert_eq!(env.log.logged_numbers(), [1, 1, 2, 1]);
    });
}

#[test]
fn a_full_mailbox_loses_ticks_as_dead_letters_but_never_a_single_timer() {
    on_fake_clocks(async |env| {
        let actor = env.system.spawn(env.props("a").mailbox(MailboxConfig::bounded(1))).unwrap();
        actor
            .inside(|_, cx| {
                (cx.send_every(S, || Command::LogNumber(1)), cx.send_after(2500 * MS, Command::LogNumber(2)))
            })
            .await;
        actor.suspend();
        env.system.sleep(3500 * MS).await;
        actor.resume();
        actor.drain();
        actor.stopped().await;
        env.system.sleep(10 * S).await;
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (vec![1, 2], 2));
    });
}

#[test]
fn ticks_that_a_pause_missed_do_not_come_in_a_burst() {
    let (runtime, log) = (TestRuntime::new(), Log::default());
    let actor = ActorSystem::builder().build_on(runtime.handle()).spawn(ScriptedActor::props("a", &log)).unwrap();
    actor.send(Command::run(|_, cx| _ = cx.send_every(S, || Command::LogNumber(1))));
    runtime.advance(2 * S);
    assert_eq!(log.logged_numbers().len(), 2);
    runtime.clock().advance(3600 * S);
    runtime.run_until_idle();
    assert_eq!(log.logged_numbers().len(), 1);
}

#[test]
#[should_panic = "deadlock"]
fn the_test_runtime_says_so_rather_than_hang() {
    let runtime = TestRuntime::new();
    let actor =
        ActorSystem::builder().build_on(runtime.handle()).spawn(ScriptedActor::props("a", &Log::default())).unwrap();
    runtime.block_on(actor.stopped());
}

#[test]
fn a_tick_is_skipped_while_the_last_is_waiting_or_being_handled() {
    on_fake_clocks(async |env| {
        let (actor, system, log) = (env.spawn("a"), env.system.clone(), env.log.clone());
        let tick = move || {
            let (system, log) = (system.clone(), log.clone());
            Command::wait_for(async move { (log.push("tick"), system.sleep(95 * MS).await).1 })
        };
        actor.inside(|_, cx| cx.tick_every(10 * MS, tick)).await;
        for _ in 0..1000 {
            env.system.sleep(MS).await;
            assert!(actor.len() <= 1);
        }
        assert_eq!(env.log.count("tick"), 10);
    });
}

#[test]
fn a_pending_timers_message_that_panics_when_dropped_harms_nothing_else() {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic_quietly();
        }
    }

    on_fake_clocks(async |env| {
        for ending in ["kill", "fail", "stop", "shutdown"] {
            let actor = env.system.spawn(env.props("a").name(ending)).unwrap();
            let arm = |_: &mut _, cx: &mut actorscope_runtime::Context<_>| {
                for bomb in [Bomb, Bomb] {
                    cx.send_after(3600 * S, Command::run(move |_, _| drop(bomb)));
                }
                let bomb = Bomb;
                cx.send_every(3600 * S, move || (Command::Fail, &bomb).0);
            };
            actor.inside(arm).await;
            match ending {
                "kill" => actor.kill(),
                "fail" => (actor.send(Command::Fail), actor.count().await, actor.stop()).0,
                "stop" => actor.stop(),
                _ => env.system.shutdown().await.unwrap(),
            }
            assert_eq!(matches!(actor.stopped().await, StopReason::Killed), ending == "kill");
            assert!(env.system.lookup::<Command>(ending).is_none());
        }
    });
}
