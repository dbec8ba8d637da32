//! All-for-one groups whose members fail together.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use actorscope::QueueKind::System;
use actorscope_runtime::{
    Actor, ActorRef, Context, Directive, Failure, PoolProps, ReplyTo, StopReason, Supervisor, events::ActorFailed,
};
use futures_util::future::join_all;

use crate::support::{Command, Env, LONG, Log, MS, S, SendCommands, on_every_executor, on_fake_clocks};

/// Each message is a call to a database, which fails during an outage. So does connecting to it.
struct Client {
    is_down: Arc<AtomicBool>,
    log: Log,
}

impl Client {
    fn maker(env: &Env, is_down: &Arc<AtomicBool>) -> impl Fn() -> Self + Send + Sync + 'static {
        let (is_down, log) = (is_down.clone(), env.log.clone());
        move || Self { is_down: is_down.clone(), log: log.clone() }
    }

    fn call(&self) -> Result<(), Failure> {
        if self.is_down.load(SeqCst) { Err(Failure::new("the database is down")) } else { Ok(()) }
    }
}

impl Actor for Client {
    type Message = Option<ReplyTo<()>>;

    async fn started(&mut self, _: &mut Context<Self>) -> Result<(), Failure> {
        self.call().map(|()| self.log.push("started"))
    }

    async fn handle(&mut self, reply: Self::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
        cx.sleep(10 * MS).await;
        self.call().map(|()| reply.into_iter().for_each(|reply| reply.send(())))
    }
}

/// Starts a group, and an outage while each member is in a call.
async fn outage(
    env: &Env,
    members: usize,
    supervisor: Supervisor,
) -> (Vec<ActorRef<Option<ReplyTo<()>>>>, Arc<AtomicBool>) {
    let (guardian, is_down) = (env.system.guardian(supervisor), Arc::<AtomicBool>::default());
    let clients = Vec::from_iter((0..members).map(|_| guardian.spawn(Client::maker(env, &is_down)).unwrap()));
    clients.iter().for_each(|client| client.try_tell(None).unwrap());
    env.system.sleep(5 * MS).await;
    env.log.take();
    is_down.store(true, SeqCst);
    (clients, is_down)
}

fn five_restarts() -> Supervisor {
    Supervisor::all_for_one().max_restarts(5, 3600 * S).backoff(S, 600 * S)
}

/// Checks the system messages that have been sent to all actors together.
#[track_caller]
fn assert_signals(env: &Env, expected: u64) {
    let Some(reader) = env.hub.sync_handle() else { return };
    assert_eq!(reader.slots().map(|slot| slot.queue(System).enqueued()).sum::<u64>(), expected);
}

#[test]
fn one_outage_is_one_restart_after_the_first_back_off_and_one_signal_for_each_member() {
    for members in [10, 3000] {
        on_fake_clocks(async |env| {
            let (clients, is_down) = outage(&env, members, five_restarts()).await;
            env.system.sleep(900 * MS).await;
            is_down.store(false, SeqCst);
            assert_eq!(env.log.count("started"), 0);
            env.system.sleep(200 * MS).await;
            assert_eq!(env.log.count("started"), members);
            join_all(clients.iter().map(|client| client.ask(Some, LONG))).await.into_iter().for_each(Result::unwrap);
            assert_eq!(env.log.count("started"), members);
            assert_signals(&env, members as u64 - 1);
        });
    }
}

#[test]
fn an_outage_that_outlasts_restarts_uses_one_for_each_back_off() {
    on_fake_clocks(async |env| {
        // The restarts are at 1, 3, 7, 15 and 31 s.
        let (clients, is_down) = outage(&env, 10, five_restarts()).await;
        env.system.sleep(30 * S).await;
        is_down.store(false, SeqCst);
        env.system.sleep(2 * S).await;
        assert_eq!(env.log.count("started"), 10);
        assert!(!clients.iter().any(ActorRef::is_closed));
    });
}

#[test]
fn a_group_that_is_out_of_restarts_is_stopped_once() {
    on_fake_clocks(async |env| {
        let (clients, _) = outage(&env, 100, Supervisor::all_for_one().max_restarts(0, S)).await;
        let reasons = join_all(clients.iter().map(ActorRef::stopped)).await;
        assert!(reasons.iter().all(|reason| matches!(reason, StopReason::Failed(_))));
        assert_signals(&env, 99);
    });
}

#[test]
fn members_that_join_during_an_outage_cost_no_further_restart() {
    on_fake_clocks(async |env| {
        let (guardian, is_down) = (env.system.guardian(five_restarts()), Arc::new(AtomicBool::new(true)));
        for _ in 0..10 {
            guardian.spawn(Client::maker(&env, &is_down)).unwrap();
            env.settle().await;
        }
        is_down.store(false, SeqCst);
        env.system.sleep(S).await;
        assert_eq!(env.log.count("started"), 10);
    });
}

#[test]
fn a_member_that_joins_and_fails_during_a_back_off_restarts_the_others_that_joined_at_no_cost() {
    on_fake_clocks(async |env| {
        let guardian = env.system.guardian(Supervisor::all_for_one().max_restarts(1, LONG).backoff(S, S));
        let spawn = |label| guardian.spawn(env.props(label)).unwrap();
        spawn("first").send(Command::Fail);
        env.settle().await;
        let (healthy, failing) = (spawn("healthy"), spawn("failing"));
        healthy.log_numbers(0..3);
        assert_eq!(healthy.count().await, 3);
        failing.send(Command::Fail);
        env.system.sleep(500 * MS).await;
        assert_eq!((env.log.count("healthy restarting"), env.log.count("healthy started")), (1, 1));
        env.system.sleep(S).await;
        assert_eq!(["first", "healthy", "failing"].map(|it| env.log.count(&format!("{it} started"))), [2; 3]);
        assert_eq!(healthy.count().await, 0);
        assert_signals(&env, 1);
    });
}

#[test]
fn a_pool_that_is_spawned_or_grows_during_an_outage_waits_for_its_back_off() {
    on_every_executor(async |env| {
        let supervisor = Supervisor::all_for_one().max_restarts(1, 100 * LONG).backoff(10 * LONG, 10 * LONG);
        let props = PoolProps::new(100, Client::maker(&env, &Arc::new(AtomicBool::new(true))));
        let mut failures = env.system.events().subscribe::<ActorFailed>();
        let pool = env.system.spawn_pool(props.supervise(supervisor)).unwrap();
        for size in 101..=105 {
            env.settle().await;
            pool.resize(size).unwrap();
        }
        for _ in 0..105 {
            assert_eq!(failures.recv().await.directive, Directive::Restart);
        }
    });
}

#[test]
fn a_worker_that_is_taken_out_during_an_outage_stops_alone() {
    on_fake_clocks(async |env| {
        let is_down = Arc::new(AtomicBool::new(true));
        let props = PoolProps::new(4, Client::maker(&env, &is_down));
        let pool = env.system.spawn_pool(props.supervise(Supervisor::all_for_one().backoff(S, S))).unwrap();
        (0..20).for_each(|_| pool.try_tell(None).unwrap());
        env.settle().await;
        pool.resize(3).unwrap();
        env.system.sleep(5 * S).await;
        is_down.store(false, SeqCst);
        pool.ask(Some, LONG).await.unwrap();
        assert_eq!((pool.workers().len(), env.log.count("started")), (3, 3));
        assert!(env.system.dead_letters() <= 5);
    });
}
