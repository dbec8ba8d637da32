//! When the drain of a parent goes on, and when it gives up.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use actorscope_runtime::{Actor, ActorRef, Context, Directive, Failure, MailboxConfig, Props, StopReason, Supervisor};

use crate::support::{Command, Env, Log, MS, S, ScriptedActor, SendCommands, on_fake_clocks};

enum Order {
    Log(u32),
    Fail,
    Stash,
    /// Has two more messages piped to it, and a child escalate.
    Multiply,
}

/// Its start and each message take it a second. Its children escalate.
struct Parent {
    log: Log,
    has_broken_child: bool,
}

impl Parent {
    fn spawn_broken_child(&self, cx: &mut Context<Self>) -> Result<(), Failure> {
        Ok(cx.spawn(ScriptedActor::props("broken", &self.log)).map(drop)?)
    }
}

impl Actor for Parent {
    type Message = Order;

    async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
        cx.supervise(Supervisor::one_for_one().decide(|_| Directive::Escalate));
        if self.has_broken_child {
            self.spawn_broken_child(cx)?;
        }
        cx.sleep(S).await;
        Ok(())
    }

    async fn handle(&mut self, order: Order, cx: &mut Context<Self>) -> Result<(), Failure> {
        match order {
            Order::Log(number) => self.log.push(number.to_string()),
            Order::Fail => return Err(Failure::new("a bad message")),
            Order::Stash => {
                cx.stash(order)?;
                self.spawn_broken_child(cx)?;
            }
            Order::Multiply => {
                (0..2).for_each(|_| _ = cx.pipe(async { Order::Log(9) }));
                self.spawn_broken_child(cx)?;
            }
        }
        cx.sleep(S).await;
        Ok(())
    }
}

/// Drains a parent that has these messages. The instances whose numbers are picked start with a broken child.
async fn drain(env: &Env, orders: Vec<Order>, pick: fn(u32) -> bool) -> ActorRef<Order> {
    let (log, made) = (env.log.clone(), Arc::<AtomicU32>::default());
    let props = Props::new(move || Parent { log: log.clone(), has_broken_child: pick(made.fetch_add(1, SeqCst)) });
    let parent = env.system.spawn(props.mailbox(MailboxConfig::unbounded().stash_capacity(10))).unwrap();
    orders.into_iter().for_each(|order| parent.try_tell(order).unwrap());
    parent.drain();
    env.system.sleep(60 * S).await;
    parent
}

#[test]
fn the_first_escalation_of_a_drain_restarts_the_parent_whatever_restarts_came_before() {
    on_fake_clocks(async |env| {
        let parent = drain(&env, vec![Order::Fail, Order::Log(1), Order::Log(2)], |instance| instance == 1).await;
        assert_eq!(env.log.logged_numbers(), [1, 2]);
        assert!(matches!(parent.stopped().await, StopReason::Normal));
    });
}

#[test]
fn a_parent_that_gets_further_is_restarted_even_if_piped_results_make_its_mailbox_longer() {
    on_fake_clocks(async |env| {
        let parent = drain(&env, vec![Order::Multiply, Order::Multiply, Order::Log(1)], |_| false).await;
        assert_eq!(env.log.logged_numbers(), [1, 9, 9, 9, 9]);
        assert!(matches!(parent.stopped().await, StopReason::Normal));
    });
}

#[test]
fn a_second_escalation_stops_a_parent_that_has_taken_nothing_or_only_stashed() {
    for (stashes, pick) in [(false, (|_| true) as fn(u32) -> bool), (true, |_| false)] {
        on_fake_clocks(async |env| {
            let parent = drain(&env, vec![if stashes { Order::Stash } else { Order::Log(1) }], pick).await;
            assert_eq!((env.log.count("broken started"), env.system.dead_letters()), (2, 1));
            assert!(matches!(parent.stopped().await, StopReason::Failed(_)));
        });
    }
}

/// Each instance pipes itself a message, stashes all others, and has a child escalate when its own arrives.
struct Warming(Log);

impl Actor for Warming {
    type Message = bool;

    async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
        cx.supervise(Supervisor::one_for_one().decide(|_| Directive::Escalate));
        cx.pipe(async { true });
        Ok(())
    }

    async fn handle(&mut self, is_own: bool, cx: &mut Context<Self>) -> Result<(), Failure> {
        if !is_own {
            return Ok(cx.stash(is_own)?);
        }
        cx.spawn(ScriptedActor::props("broken", &self.0))?;
        cx.sleep(S).await;
        Ok(())
    }
}

#[test]
fn messages_that_each_instance_pipes_to_itself_do_not_keep_a_drain_going() {
    for waiting in [0, 3] {
        on_fake_clocks(async |env| {
            let log = env.log.clone();
            let props = Props::new(move || Warming(log.clone())).mailbox(MailboxConfig::unbounded().stash_capacity(10));
            let parent = env.system.spawn(props).unwrap();
            (0..waiting).for_each(|_| parent.try_tell(false).unwrap());
            parent.drain();
            env.system.sleep(60 * S).await;
            assert_eq!((env.log.count("broken started"), env.system.dead_letters()), (2 + waiting, waiting as u64));
            assert!(matches!(parent.stopped().await, StopReason::Failed(_)));
        });
    }
}

#[test]
fn a_drain_keeps_its_messages_through_the_restarts_that_a_sibling_causes() {
    on_fake_clocks(async |env| {
        let (guardian, log) = (env.system.guardian(Supervisor::all_for_one()), env.log.clone());
        let drained = guardian.spawn(move || Parent { log: log.clone(), has_broken_child: false }).unwrap();
        let sibling = guardian.spawn(env.props("sibling")).unwrap();
        drained.try_tell(Order::Log(1)).unwrap();
        drained.drain();
        // One failure falls into each start.
        env.system.sleep(500 * MS).await;
        for _ in 0..5 {
            sibling.send(Command::Fail);
            env.system.sleep(S).await;
        }
        assert!(!env.log.has("1"));
        assert!(matches!(drained.stopped().await, StopReason::Normal));
        assert!(env.log.has("1"));
    });
}

#[test]
fn a_parent_that_stops_itself_drains_its_children_only_if_it_is_being_drained() {
    for (is_drained, stops) in [(false, 1), (true, 1), (true, 2)] {
        on_fake_clocks(async |env| {
            let parent = env.spawn("parent");
            let child = parent.child("child").await;
            child.send(Command::wait_for(env.system.sleep(S)));
            child.log_numbers(0..3);
            parent.send(Command::wait_for(env.system.sleep(10 * MS)));
            parent.send(Command::run(move |_, cx| (0..stops).for_each(|_| cx.stop())));
            parent.log_numbers([7]);
            if is_drained {
                parent.drain();
            }
            assert!(matches!(parent.stopped().await, StopReason::Normal));
            assert_eq!(env.log.logged_numbers(), if is_drained { vec![0, 1, 2] } else { vec![] });
            assert_eq!(env.system.dead_letters(), if is_drained { 1 } else { 4 });
        });
    }
}
