//! All-for-one groups whose members fail together.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use actorscope::QueueKind::System;
use actorscope_runtime::{Actor, ActorRef, Context, Failure, ReplyTo, StopReason, Supervisor};
use futures_util::future::join_all;

use crate::support::{Env, LONG, Log, MS, S, on_fake_clocks};

/// Each message is a call to a database, which fails during an outage. So does connecting to it.
struct Client {
    is_down: Arc<AtomicBool>,
    log: Log,
}

impl Client {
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
    let spawn = |_| {
        let (is_down, log) = (is_down.clone(), env.log.clone());
        guardian.spawn(move || Client { is_down: is_down.clone(), log: log.clone() }).unwrap()
    };
    let clients = Vec::from_iter((0..members).map(spawn));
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
