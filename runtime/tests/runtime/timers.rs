//! Timers, on clocks that skip the waits.

use actorscope_runtime::{ActorSystem, MailboxConfig, TestRuntime};

use crate::support::{Command, Log, MS, S, ScriptedActor, SendCommands, on_fake_clocks};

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
