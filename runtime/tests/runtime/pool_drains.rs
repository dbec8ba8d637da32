//! How a pool ends in a drain or a shutdown, whatever state its workers are in.

use std::time::Duration;

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, Directive, Failure, MailboxConfig, Overflow, PoolProps, Props, StopReason,
    Supervisor, events::DeadLetter,
};

use crate::support::{Command, Env, MS, S, ScriptedActor, SendCommands, all, on_fake_clocks, panic_quietly};

#[test]
fn a_pool_that_restarts_while_it_is_drained_gets_new_workers_for_the_rest() {
    for by_shutdown in [false, true] {
        on_fake_clocks(async |env| {
            let escalates = Supervisor::one_for_one().decide(|_| Directive::Escalate);
            let pool = env.system.spawn_pool(env.pool(1).shared_queue().supervise(escalates)).unwrap();
            // It fails only once a shutdown has stopped waiting for quiet.
            let pause = env.system.sleep(28 * S);
            pool.send(Command::wait_for(async {
                pause.await;
                panic_quietly()
            }));
            pool.log_numbers(0..20);
            match by_shutdown {
                true => env.system.shutdown().await.unwrap(),
                false => pool.drain(),
            }
            assert!(matches!(pool.stopped().await, StopReason::Normal));
            assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (Vec::from_iter(0..20), 0));
        });
    }
}

#[test]
fn a_drain_waits_for_room_in_a_suspended_worker_and_a_shutdown_does_not() {
    for (is_shared, by_shutdown) in [(false, false), (false, true), (true, false), (true, true)] {
        on_fake_clocks(async |env| {
            let props = env.pool(1).workers(|worker| worker.mailbox(MailboxConfig::bounded(2)));
            let pool = env.system.spawn_pool(if is_shared { props.shared_queue() } else { props }).unwrap();
            let worker = pool.workers().remove(0);
            worker.suspend();
            pool.log_numbers(0..5);
            env.settle().await;
            let start = env.system.now();
            if by_shutdown {
                env.system.shutdown().await.unwrap();
                assert_eq!(env.system.dead_letters(), 5);
                assert!(env.system.now() - start < if is_shared { S } else { 16 * S });
            } else {
                pool.drain();
                env.system.sleep(60 * S).await;
                worker.resume();
                pool.stopped().await;
                assert_eq!(env.log.logged_numbers(), [0, 1, 2, 3, 4]);
            }
        });
    }
}

#[test]
fn a_shared_queue_that_is_drained_gives_the_rest_to_whichever_worker_is_resumed() {
    for (resumed, mailbox) in [0, 1].into_iter().flat_map(|it| [(it, Some(2)), (it, None)]) {
        on_fake_clocks(async |env| {
            let mailbox = mailbox.map_or_else(MailboxConfig::unbounded, MailboxConfig::bounded);
            let props = env.pool(2).shared_queue().workers(move |worker| worker.mailbox(mailbox));
            let pool = env.system.spawn_pool(props).unwrap();
            let workers = pool.workers();
            workers.iter().for_each(ActorRef::suspend);
            pool.log_numbers(0..10);
            pool.drain();
            env.system.sleep(60 * S).await;
            workers[resumed].resume();
            env.system.sleep(S).await;
            assert_eq!(env.log.logged_numbers(), Vec::from_iter(0..10));
            assert_eq!(env.system.dead_letters(), 0);
            pool.stopped().await;
        });
    }
}

/// Spawns a pool, suspends its worker, and sends it more than the worker has room for.
struct Owner {
    props: Option<PoolProps<ScriptedActor>>,
    waits_for_the_drain: bool,
}

impl Actor for Owner {
    type Message = ();

    async fn handle(&mut self, (): (), cx: &mut Context<Self>) -> Result<(), Failure> {
        let pool = cx.spawn_pool(self.props.take().unwrap())?;
        pool.workers()[0].suspend();
        for number in 0..5 {
            pool.tell(Command::LogNumber(number)).await.unwrap();
        }
        if self.waits_for_the_drain {
            pool.drain();
            pool.stopped().await;
        }
        Ok(())
    }
}

fn spawn_owner(env: &Env, is_shared: bool, mailbox: MailboxConfig, waits_for_the_drain: bool) -> ActorRef<()> {
    let props = env.pool(1).mailbox(mailbox).workers(|worker| worker.mailbox(MailboxConfig::bounded(2)));
    let props = Some(if is_shared { props.shared_queue() } else { props });
    let owner = env.system.spawn(Props::once(Owner { props, waits_for_the_drain })).unwrap();
    owner.try_tell(()).unwrap();
    owner
}

#[test]
fn a_shutdown_frees_an_actor_that_waits_for_its_own_pool_with_a_suspended_worker() {
    for (is_shared, waits_for_the_drain) in [(false, false), (false, true), (true, false), (true, true)] {
        on_fake_clocks(async |env| {
            let mailbox = MailboxConfig::bounded(if waits_for_the_drain { 10 } else { 1 });
            spawn_owner(&env, is_shared, mailbox, waits_for_the_drain);
            env.settle().await;
            env.system.shutdown().await.unwrap();
            assert_eq!(env.system.dead_letters(), 5);
        });
    }
}

#[test]
fn the_drain_of_a_pools_parent_does_not_wait_for_a_suspended_worker() {
    for is_shared in [false, true] {
        on_fake_clocks(async |env| {
            let owner = spawn_owner(&env, is_shared, MailboxConfig::unbounded(), false);
            env.settle().await;
            owner.drain();
            env.settle().await;
            assert_eq!(env.system.dead_letters(), 5);
            assert!(matches!(owner.stopped().await, StopReason::Normal));
        });
    }
}

/// Its start takes a second, and fails.
struct NeverStarts(ActorSystem);

impl Actor for NeverStarts {
    type Message = u32;

    async fn started(&mut self, _: &mut Context<Self>) -> Result<(), Failure> {
        self.0.sleep(S).await;
        Err(Failure::new("the database is down"))
    }

    async fn handle(&mut self, _: u32, _: &mut Context<Self>) -> Result<(), Failure> {
        unreachable!()
    }
}

fn backs_off() -> Supervisor {
    Supervisor::one_for_one().backoff(2 * S, 2 * S)
}

#[test]
fn a_drain_ends_a_pool_whose_workers_cannot_start() {
    // The drain comes during a start, or during a back-off.
    let drains = [(false, MS), (false, 2 * S), (true, MS), (true, 2 * S)];
    for ((is_shared, delay), backoff) in drains.into_iter().flat_map(|drain| [(drain, 2 * S), (drain, Duration::ZERO)])
    {
        on_fake_clocks(async |env| {
            let (system, supervisor) = (env.system.clone(), Supervisor::one_for_one().backoff(backoff, backoff));
            let props = PoolProps::new(2, move || NeverStarts(system.clone())).supervise(supervisor);
            let props = props.workers(|worker| worker.mailbox(MailboxConfig::bounded(2)));
            let pool = env.system.spawn_pool(if is_shared { props.shared_queue() } else { props }).unwrap();
            (0..10).for_each(|number| pool.try_tell(number).unwrap());
            env.system.sleep(delay).await;
            pool.drain();
            env.system.sleep(10 * S).await;
            assert_eq!(env.system.dead_letters(), 10, "shared: {is_shared}, after {delay:?}, back-off {backoff:?}");
            pool.stopped().await;
        });
    }
}

#[test]
fn the_drain_of_a_shared_queue_loses_nothing_to_the_overflow_policy_of_a_worker_that_backs_off() {
    for overflow in [Overflow::Wait, Overflow::Reject, Overflow::DropOldest, Overflow::DropNewest] {
        on_fake_clocks(async |env| {
            let props = env.pool(1).workers(move |worker| worker.mailbox(MailboxConfig::bounded(2).overflow(overflow)));
            let pool = env.system.spawn_pool(props.shared_queue().supervise(backs_off())).unwrap();
            pool.send(Command::Fail);
            pool.log_numbers(0..20);
            pool.drain();
            pool.stopped().await;
            assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (Vec::from_iter(0..20), 0));
        });
    }
}

#[test]
fn a_shared_queue_prefers_a_worker_that_backs_off_to_one_that_is_suspended() {
    on_fake_clocks(async |env| {
        let supervisor = Supervisor::one_for_one().backoff(20 * S, 20 * S);
        let pool = env.system.spawn_pool(env.pool(2).shared_queue().supervise(supervisor)).unwrap();
        pool.workers()[0].suspend();
        pool.send(Command::Fail);
        pool.log_numbers(0..10);
        env.system.shutdown().await.unwrap();
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (Vec::from_iter(0..10), 0));
    });
}

#[test]
fn a_drain_stops_a_worker_that_is_suspended_while_it_backs_off() {
    on_fake_clocks(async |env| {
        let pool = env.system.spawn_pool(env.pool(1).supervise(backs_off())).unwrap();
        pool.send(Command::Fail);
        pool.log_numbers(0..5);
        env.settle().await;
        pool.workers()[0].suspend();
        pool.drain();
        env.system.sleep(10 * S).await;
        assert_eq!(env.system.dead_letters(), 5);
        pool.stopped().await;
    });
}

#[test]
fn a_shared_queue_notices_the_loss_of_its_last_worker_while_a_retired_one_lingers() {
    on_fake_clocks(async |env| {
        let pool = env.system.spawn_pool(env.pool(2).shared_queue()).unwrap();
        env.settle().await;
        let workers = pool.workers();
        workers.iter().for_each(ActorRef::suspend);
        pool.log_numbers(0..5);
        pool.resize(1).unwrap();
        pool.drain();
        env.settle().await;
        workers[0].stop();
        env.settle().await;
        assert_eq!(env.system.dead_letters(), 5);
        pool.stopped().await;
    });
}

#[test]
fn a_worker_that_is_suspended_late_in_a_shutdown_is_not_killed() {
    on_fake_clocks(async |env| {
        let props = env.pool(1).workers(|worker| worker.mailbox(MailboxConfig::bounded(2)));
        let pool = env.system.spawn_pool(props).unwrap();
        let (worker, pause) = (pool.workers().remove(0), env.system.sleep(20 * S));
        pool.send(Command::wait_for(async move {
            pause.await;
            worker.suspend();
        }));
        pool.log_numbers(0..10);
        env.system.shutdown().await.unwrap();
        assert_eq!(env.system.dead_letters(), 10);
    });
}

#[test]
fn a_shutdown_that_runs_out_of_time_counts_each_message_of_a_pool_once() {
    for is_shared in [false, true] {
        on_fake_clocks(async |env| {
            let pool = env.system.spawn_pool(if is_shared { env.pool(1).shared_queue() } else { env.pool(1) }).unwrap();
            pool.send(Command::wait_for(env.system.sleep(29 * S)));
            pool.send(Command::hang());
            pool.log_numbers(0..5);
            assert_eq!(env.system.shutdown().await.unwrap_err().unhandled(), 6);
        });
    }
}

#[test]
fn a_drain_ends_a_shared_queue_whose_workers_escalate_each_failed_start() {
    for guardian in [Supervisor::default(), backs_off()] {
        on_fake_clocks(async |env| {
            let (system, escalates) = (env.system.clone(), Supervisor::one_for_one().decide(|_| Directive::Escalate));
            let props = PoolProps::new(2, move || NeverStarts(system.clone())).shared_queue().supervise(escalates);
            let pool = env.system.guardian(guardian.clone()).spawn_pool(props).unwrap();
            (0..5).for_each(|number| pool.try_tell(number).unwrap());
            pool.drain();
            env.system.sleep(10 * S).await;
            assert_eq!(env.system.dead_letters(), 5);
            assert!(matches!(pool.stopped().await, StopReason::Failed(_)));
        });
    }
}

#[test]
fn a_drain_outlasts_any_number_of_escalations_that_each_take_a_message() {
    on_fake_clocks(async |env| {
        let escalates = Supervisor::one_for_one().decide(|_| Directive::Escalate);
        let pool = env.system.spawn_pool(env.pool(1).shared_queue().supervise(escalates)).unwrap();
        (0..5).for_each(|_| pool.send(Command::Fail));
        pool.log_numbers(0..3);
        pool.drain();
        pool.stopped().await;
        assert_eq!(env.log.logged_numbers(), [0, 1, 2]);
    });
}

#[test]
fn a_stop_cuts_a_drain_short_in_the_workers_too() {
    on_fake_clocks(async |env| {
        let pool = env.system.spawn_pool(env.pool(1).workers(|it| it.mailbox(MailboxConfig::bounded(5)))).unwrap();
        pool.send(Command::wait_for(env.system.sleep(S)));
        pool.log_numbers(0..10);
        pool.drain();
        env.settle().await;
        pool.stop();
        pool.stopped().await;
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (vec![], 10));
    });
}

#[test]
fn a_kill_makes_a_dead_letter_of_the_message_that_the_pool_holds_and_of_no_signal() {
    for is_shared in [false, true] {
        on_fake_clocks(async |env| {
            let props = env.pool(1).workers(|worker| worker.mailbox(MailboxConfig::bounded(2)));
            let pool = env.system.spawn_pool(if is_shared { props.shared_queue() } else { props }).unwrap();
            let mut letters = env.system.events().subscribe::<DeadLetter>();
            pool.workers()[0].suspend();
            pool.log_numbers(0..10);
            env.settle().await;
            pool.kill();
            env.settle().await;
            assert_eq!(Vec::from_iter(all(&mut letters).iter().map(|it| it.message_type)), ["LogNumber"; 10]);
        });
    }
}
