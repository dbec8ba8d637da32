//! Pools: how each routes, and how it is resized, supervised and deployed.

use std::collections::BTreeSet;

use actorscope_runtime::{
    Actor, ActorRef, Context, Directive, Failure, MailboxConfig, Overflow, Pool, PoolProps, SpawnError, StopReason,
    Supervisor, SystemConfig,
};
use futures_util::future::join_all;

use crate::support::{
    Command, LONG, S, ScriptedActor, SendCommands, on_every_executor, on_fake_clocks, on_fake_clocks_with,
    panic_quietly,
};

/// How many numbers each worker has handled, once the pool has passed all on.
async fn shares(pool: &Pool<Command>) -> Vec<u32> {
    pool.count().await;
    join_all(pool.workers().iter().map(SendCommands::count)).await
}

fn number_of(command: &Command) -> u32 {
    if let Command::LogNumber(number) = command { *number } else { 0 }
}

#[test]
fn round_robin_gives_each_worker_its_share_and_the_pool_is_found_by_name() {
    on_every_executor(async |env| {
        let pool = env.system.spawn_pool(env.pool(3).name("jobs")).unwrap();
        env.system.lookup("jobs").unwrap().log_numbers(0..30);
        assert_eq!(shares(&pool).await, [10; 3]);
        let names = Vec::from_iter(pool.workers().iter().map(|worker| worker.info().to_string()));
        assert_eq!(names, [1, 2, 3].map(|number| format!("ScriptedActor/jobs/{number}")));
        assert_eq!(pool.info().to_string(), "Pool/jobs");
    });
}

#[test]
fn the_smallest_mailbox_passes_over_a_worker_that_hangs_or_is_suspended() {
    on_fake_clocks(async |env| {
        let pool = env.system.spawn_pool(env.pool(3).smallest_mailbox()).unwrap();
        let workers = pool.workers();
        workers[0].send(Command::hang());
        workers[1].suspend();
        for number in 0..20 {
            env.settle().await;
            pool.log_numbers([number]);
        }
        env.settle().await;
        assert_eq!(workers[2].count().await, 20);
    });
}

#[test]
fn a_key_stays_with_its_worker_and_a_resize_moves_only_the_new_workers_share() {
    on_every_executor(async |env| {
        let pool = env.system.spawn_pool(env.pool(3).by_key(number_of)).unwrap();
        pool.log_numbers((1..=1200).chain(1..=1200));
        let before = shares(&pool).await;
        assert!(before.iter().all(|share| share % 2 == 0 && (700..900).contains(share)), "{before:?}");

        pool.resize(4).unwrap();
        let keys_now = async |key| {
            let earlier = shares(&pool).await;
            pool.log_numbers([key]);
            shares(&pool).await.iter().zip(earlier).position(|(now, then)| *now > then).unwrap()
        };
        let mut owners = Vec::new();
        for key in 1..=40 {
            owners.push(keys_now(key).await);
        }
        pool.resize(3).unwrap();
        for (key, owner) in (1..).zip(&owners) {
            assert!(*owner == 3 || keys_now(key).await == *owner, "key {key} moved between two old workers");
        }
        assert_eq!(BTreeSet::from_iter(owners).len(), 4);
    });
}

struct Forwarder(ActorRef<u32>);

impl Actor for Forwarder {
    type Message = u32;

    async fn handle(&mut self, number: u32, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(self.0.tell(number).await?)
    }
}

#[test]
fn a_broadcast_reaches_each_worker_once() {
    on_every_executor(async |env| {
        let (seen, mut inbox) = env.system.inbox();
        let pool = env.system.spawn_pool(PoolProps::new(3, move || Forwarder(seen.clone())).broadcast()).unwrap();
        (1..=2).for_each(|number| pool.try_tell(number).unwrap());
        pool.drain();
        pool.stopped().await;
        let mut seen = Vec::from_iter(std::iter::from_fn(|| inbox.try_recv()));
        seen.sort_unstable();
        assert_eq!(seen, [1, 1, 1, 2, 2, 2]);
    });
}

#[test]
fn a_shared_queue_leaves_nothing_behind_a_hung_or_restarting_worker_and_a_resize_unblocks_it() {
    on_fake_clocks(async |env| {
        let supervisor = Supervisor::one_for_one().backoff(LONG, LONG);
        let pool = env.system.spawn_pool(env.pool(3).shared_queue().supervise(supervisor)).unwrap();
        [Command::hang(), Command::Fail].into_iter().for_each(|command| pool.send(command));
        pool.log_numbers(0..50);
        env.settle().await;
        assert_eq!(env.log.logged_numbers(), Vec::from_iter(0..50));

        pool.send(Command::hang());
        pool.log_numbers(50..60);
        env.settle().await;
        assert_eq!((env.log.logged_numbers(), pool.len()), (vec![], 10));
        pool.resize(4).unwrap();
        env.settle().await;
        assert_eq!(env.log.logged_numbers(), Vec::from_iter(50..60));
    });
}

#[test]
fn full_workers_push_back_on_the_sender_or_lose_what_their_policy_says() {
    on_fake_clocks(async |env| {
        for (overflow, accepted, dead) in [(Overflow::Wait, 5, 0), (Overflow::Reject, 20, 18)] {
            let of_worker = MailboxConfig::bounded(2).overflow(overflow);
            let props = env.pool(1).mailbox(MailboxConfig::bounded(2)).workers(move |worker| worker.mailbox(of_worker));
            let (pool, before) = (env.system.spawn_pool(props).unwrap(), env.system.dead_letters());
            pool.workers()[0].suspend();
            let mut sent = 0;
            for number in 0..20 {
                sent += u32::from(pool.try_tell(Command::LogNumber(number)).is_ok());
                env.settle().await;
            }
            assert_eq!((sent, env.system.dead_letters() - before), (accepted, dead));
        }
    });
}

#[test]
fn a_worker_that_is_taken_out_finishes_its_messages_and_a_drain_loses_none() {
    on_every_executor(async |env| {
        let pool = env.system.spawn_pool(env.pool(4)).unwrap();
        let last = pool.workers().remove(3);
        last.suspend();
        pool.log_numbers(0..40);
        env.until(|| last.len() == 10).await;
        pool.resize(1).unwrap();
        pool.log_numbers(40..50);
        last.resume();
        assert!(matches!(last.stopped().await, StopReason::Normal));
        pool.drain();
        pool.stopped().await;
        assert_eq!((BTreeSet::from_iter(env.log.logged_numbers()).len(), env.system.dead_letters()), (50, 0));
        assert!(
            pool.resize(2).unwrap_err().to_string().starts_with("the pool has stopped") && pool.workers().is_empty()
        );
    });
}

#[test]
fn a_worker_restarts_in_place_a_stopped_one_leaves_and_the_last_takes_the_pool_with_it() {
    on_every_executor(async |env| {
        let decide = |failure: &Failure| if failure.is_panic() { Directive::Stop } else { Directive::Restart };
        let pool = env.system.spawn_pool(env.pool(2).supervise(Supervisor::one_for_one().decide(decide))).unwrap();
        let workers = pool.workers();
        workers[0].send(Command::Fail);
        workers[1].send(Command::Panic);
        workers[1].stopped().await;
        pool.log_numbers(0..4);
        assert_eq!((shares(&pool).await, pool.workers()), (vec![4], workers[..1].into()));

        pool.send(Command::Panic);
        assert!(matches!(pool.stopped().await, StopReason::Failed(failure) if failure.is_panic()));
    });
}

#[test]
fn an_escalation_restarts_the_pool_at_its_last_size() {
    on_every_executor(async |env| {
        let escalates = Supervisor::one_for_one().decide(|_| Directive::Escalate);
        let pool = env.system.spawn_pool(env.pool(1).name("jobs").supervise(escalates)).unwrap();
        pool.resize(3).unwrap();
        let old = pool.workers();
        pool.send(Command::Fail);
        join_all(old.iter().map(ActorRef::stopped)).await;
        pool.log_numbers(0..6);
        assert_eq!(shares(&pool).await, [2; 3]);
    });
}

#[test]
fn an_escalation_is_decided_while_the_pool_waits_for_that_worker_and_no_message_is_unaccounted_for() {
    on_fake_clocks(async |env| {
        for props in [env.pool(4), env.pool(1).shared_queue()] {
            let props = props.workers(|worker| worker.mailbox(MailboxConfig::bounded(2)));
            let escalates = Supervisor::one_for_one().decide(|_| Directive::Escalate);
            let (pool, before) =
                (env.system.spawn_pool(props.supervise(escalates)).unwrap(), env.system.dead_letters());
            let system = env.system.clone();
            pool.send(Command::wait_for(async move {
                system.sleep(S).await;
                panic_quietly()
            }));
            pool.log_numbers(0..40);
            pool.count().await;
            env.settle().await;
            let (handled, lost) = (env.log.logged_numbers().len() as u64, env.system.dead_letters() - before);
            assert!(handled + lost == 40 && lost <= 2, "{handled} handled, {lost} lost");
        }
    });
}

#[test]
fn a_loss_that_was_made_good_is_not_the_reason_for_a_later_stop() {
    on_fake_clocks(async |env| {
        let pool = env.system.spawn_pool(env.pool(2)).unwrap();
        pool.workers()[0].kill();
        env.settle().await;
        pool.resize(2).unwrap();
        pool.workers().iter().for_each(ActorRef::stop);
        assert!(matches!(pool.stopped().await, StopReason::Normal));
    });
}

#[test]
fn a_broadcast_that_was_put_back_is_done_once_those_who_lacked_it_have_left() {
    on_fake_clocks(async |env| {
        let (seen, _inbox) = env.system.inbox();
        let to = seen.clone();
        let props = PoolProps::new(2, move || Forwarder(to.clone())).broadcast();
        let pool = env.system.spawn_pool(props.workers(|it| it.mailbox(MailboxConfig::bounded(1)))).unwrap();
        pool.workers()[1].suspend();
        (1..=2).for_each(|number| pool.try_tell(number).unwrap());
        env.settle().await;
        pool.resize(1).unwrap();
        env.system.shutdown().await.unwrap();
        // The dead letter is the first message, which the suspended worker had.
        assert_eq!((seen.len(), env.system.dead_letters()), (2, 1));
    });
}

#[test]
fn a_pool_that_waits_for_room_in_a_broadcast_can_be_stopped() {
    on_fake_clocks(async |env| {
        for full in 0..3 {
            let (seen, _inbox) = env.system.inbox();
            let props = PoolProps::new(3, {
                let seen = seen.clone();
                move || Forwarder(seen.clone())
            })
            .broadcast();
            let pool = env.system.spawn_pool(props.workers(|it| it.mailbox(MailboxConfig::bounded(1)))).unwrap();
            pool.workers()[full].suspend();
            (1..=2).for_each(|number| pool.try_tell(number).unwrap());
            env.settle().await;
            pool.stop();
            pool.stopped().await;
            assert_eq!(seen.len(), 2 + full);
        }
    });
}

#[test]
fn a_pool_whose_workers_cannot_start_stops_with_their_failure() {
    on_every_executor(async |env| {
        let log = env.log.clone();
        let pool = env.system.spawn_pool(PoolProps::new(3, move || ScriptedActor::new("broken", &log))).unwrap();
        assert!(matches!(pool.stopped().await, StopReason::Failed(failure) if failure.to_string() == "no connection"));
    });
}

#[test]
fn a_shared_queue_waits_for_a_worker_that_can_take_a_message_and_keeps_its_priorities_meanwhile() {
    on_fake_clocks(async |env| {
        let pool =
            env.system.spawn_pool(env.pool(2).shared_queue().mailbox(MailboxConfig::unbounded().priority())).unwrap();
        let (workers, system) = (pool.workers(), env.system.clone());
        workers[0].suspend();
        pool.send(Command::wait_for(system.sleep(S)));
        for number in [1000, 9000] {
            env.settle().await;
            pool.log_numbers([number]);
        }
        env.system.sleep(2 * S).await;
        assert_eq!(env.log.logged_numbers(), [9000, 1000]);

        workers[1].suspend();
        pool.log_numbers([1, 2]);
        env.settle().await;
        workers[0].resume();
        env.settle().await;
        assert_eq!(env.log.logged_numbers(), [1, 2]);

        workers[0].suspend();
        pool.log_numbers([3, 4]);
        env.system.shutdown().await.unwrap();
        assert_eq!(env.system.dead_letters(), 2);
    });
}

#[test]
fn workers_that_were_taken_out_finish_even_if_the_pool_loses_its_last() {
    on_fake_clocks(async |env| {
        let pool = env.system.spawn_pool(env.pool(2)).unwrap();
        let workers = pool.workers();
        workers[1].send(Command::wait_for(env.system.sleep(S)));
        workers[1].log_numbers(0..5);
        pool.resize(1).unwrap();
        workers[0].kill();
        env.settle().await;
        pool.log_numbers([9]);
        assert!(matches!(pool.stopped().await, StopReason::Killed));
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (Vec::from_iter(0..5), 1));
    });
}

#[test]
fn a_pool_that_cannot_be_made_says_why_and_leaves_nothing() {
    on_fake_clocks(async |env| {
        let refusal = |props: PoolProps<_>| env.system.spawn_pool(props.name("jobs")).unwrap_err().to_string();
        assert_eq!(refusal(env.pool(0)), "a pool cannot have 0 workers; use 1 to 100000");
        assert!(refusal(env.pool(2).workers(|worker| worker.dispatcher("db"))).contains("no dispatcher \"db\""));
        assert!(env.system.dump().iter().all(|dump| dump.mailboxes.is_empty()));
        let pool = env.system.spawn_pool(env.pool(1).name("jobs")).unwrap();
        assert!(matches!(pool.resize(0), Err(SpawnError::Invalid(_))));
    });
}

#[test]
fn a_deployment_sets_the_router_the_size_and_the_workers_mailbox() {
    const YAML: &str = "
mailboxes: { one: {mailbox-capacity: 1} }
deployment:
  /jobs: { router: balancing-pool, nr-of-instances: 5 }
  /jobs/*: { mailbox: one }
  /jobs/**: { mailbox: default }
  /keyed: { router: by-key }";
    on_fake_clocks_with(
        |builder| builder.config(SystemConfig::from_yaml(YAML).unwrap()),
        async |env| {
            let plain = env.system.spawn(env.props("a").name("jobs")).unwrap_err().to_string();
            assert!(plain.contains("ScriptedActor/jobs sets a router") && plain.contains("spawn_pool"), "{plain}");
            let keyed = env.system.spawn_pool(env.pool(2).name("keyed")).unwrap_err().to_string();
            assert!(keyed.contains("needs PoolProps::by_key"), "{keyed}");

            let pool = env.system.spawn_pool(env.pool(2).name("jobs")).unwrap();
            pool.send(Command::hang());
            pool.log_numbers(0..20);
            env.system.sleep(S).await;
            assert_eq!((pool.workers().len(), env.log.logged_numbers().len()), (5, 20));
            let worker = &pool.workers()[0];
            assert_eq!((0..).take_while(|&n| worker.try_tell(Command::LogNumber(n)).is_ok()).count(), 1);
        },
    );
}

#[test]
fn a_key_that_panics_costs_only_its_own_message() {
    on_fake_clocks(async |env| {
        let key = |command: &Command| if number_of(command) == 5 { panic_quietly() } else { 0 };
        let pool = env.system.spawn_pool(env.pool(2).by_key(key)).unwrap();
        pool.send(Command::wait_for(env.system.sleep(S)));
        pool.log_numbers(3..8);
        pool.drain();
        pool.stopped().await;
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (vec![3, 4, 6, 7], 1));
    });
}
