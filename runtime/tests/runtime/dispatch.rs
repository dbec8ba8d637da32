//! Turns, fairness, rejected executions and the dump.

use std::task::Poll;

use actorscope_runtime::{
    Actor, ActorState, ActorSystem, Context, CoordinatorKind, DispatcherDescriptor, Failure, MailboxConfig, Props,
    TestRuntime, events::ExecutionRejected,
};

use crate::support::{
    Command, LONG, Log, MS, S, ScriptedActor, SendCommands, all, on_every_executor_with, on_fake_clocks,
    on_fake_clocks_with, private_hub,
};

fn labels(log: &Log) -> String {
    log.take().iter().filter(|line| !line.ends_with("started")).map(|line| &line[..1]).collect()
}

#[test]
fn actors_take_turns_of_the_throughput() {
    on_fake_clocks_with(
        |builder| builder.dispatcher("default", DispatcherDescriptor::new().throughput(3)),
        async |env| {
            ["a", "b"].iter().for_each(|label| env.spawn(label).log_numbers(0..7));
            env.settle().await;
            assert_eq!(labels(&env.log), "aaabbbaaabbbab");
        },
    );
}

#[test]
fn a_turn_also_ends_at_its_deadline() {
    let (runtime, log) = (TestRuntime::new(), Log::default());
    let dispatcher = DispatcherDescriptor::new().throughput_deadline(5 * MS);
    let system = ActorSystem::builder().dispatcher("default", dispatcher).build_on(runtime.handle());
    for actor in ["a", "b"].map(|label| system.spawn(ScriptedActor::props(label, &log)).unwrap()) {
        for clock in std::iter::repeat_n(runtime.clock(), 3) {
            actor.log_numbers([0]);
            actor.send(Command::run(move |_, _| clock.advance(3 * MS)));
        }
    }
    runtime.run_until_idle();
    assert_eq!(labels(&log), "aabbab");
}

/// An actor that sends itself a message for each that it gets.
struct SelfSender;

impl Actor for SelfSender {
    type Message = ();

    async fn handle(&mut self, (): (), cx: &mut Context<Self>) -> Result<(), Failure> {
        Ok(cx.myself().try_tell(())?)
    }
}

#[test]
fn hot_actors_starve_neither_other_actors_nor_other_tasks_nor_their_own_stop() {
    for mut tokio in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let test = async {
            let system = ActorSystem::new();
            let hot = [(); 4].map(|()| system.spawn(|| SelfSender).unwrap());
            hot.iter().for_each(|hot| hot.try_tell(()).unwrap());
            assert_eq!(system.spawn(ScriptedActor::props("a", &Log::default())).unwrap().count().await, 0);
            tokio::spawn(tokio::time::sleep(MS)).await.unwrap();
            for hot in hot {
                hot.stop();
                hot.stopped().await;
            }
        };
        // The timeout runs outside the runtime, since a starved runtime could not time itself out.
        let (done, is_done) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            tokio.worker_threads(2).enable_time().build().unwrap().block_on(test);
            done.send(())
        });
        is_done.recv_timeout(LONG).unwrap();
    }
}

#[test]
fn handlers_that_await_hold_no_worker() {
    on_fake_clocks(async |env| {
        let actors: Vec<_> = (0..1000).map(|_| env.spawn("a")).collect();
        actors.iter().for_each(|actor| actor.send(Command::Await(Box::pin(env.system.sleep(S)))));
        for actor in actors {
            actor.count().await;
        }
        assert_eq!((env.system.dump()[0].workers.len(), env.system.now()), (1, S));
    });
}

/// An actor that awaits once for each message.
struct AwaitingActor;

impl Actor for AwaitingActor {
    type Message = u64;

    async fn handle(&mut self, _: u64, cx: &mut Context<Self>) -> Result<(), Failure> {
        let mut has_waited = false;
        std::future::poll_fn(|task| {
            task.waker().wake_by_ref();
            if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        assert_eq!(cx.stashed(), 0);
        Ok(())
    }
}

#[test]
fn a_message_costs_no_allocation_even_if_its_handler_awaits() {
    for coordinator in [CoordinatorKind::Locked, CoordinatorKind::LockFree] {
        for mailbox in [MailboxConfig::unbounded(), MailboxConfig::bounded(10), MailboxConfig::unbounded().priority()] {
            let runtime = TestRuntime::new();
            let builder =
                ActorSystem::builder().dispatcher("default", DispatcherDescriptor::new().coordinator(coordinator));
            let system = builder.hub(&private_hub()).build_on(runtime.handle());
            let actor = system.spawn(Props::once(AwaitingActor).mailbox(mailbox)).unwrap();
            let allocations = [10, 1000].map(|rounds| {
                let run = || {
                    for _ in 0..rounds {
                        (0..10).for_each(|n| actor.try_tell(n).unwrap());
                        runtime.run_until_idle();
                    }
                };
                allocation_counter::measure(run).count_total
            });
            assert!(actor.is_empty() && allocations[0] > 0 && allocations[1] == 0, "{allocations:?} with {mailbox:?}");
        }
    }
}

#[test]
fn rejected_executions_are_reported_and_every_message_is_still_handled() {
    for coordinator in [CoordinatorKind::Locked, CoordinatorKind::LockFree] {
        let dispatcher = DispatcherDescriptor::new().coordinator(coordinator).ready_queue_capacity(1).throughput(2);
        on_every_executor_with(
            |builder| builder.dispatcher("default", dispatcher.workers(1)).dispatcher("pool", dispatcher.workers(3)),
            async |env| {
                let mut rejected = env.system.events().subscribe::<ExecutionRejected>();
                // The messages are sent from inside a handler, so that the one worker cannot empty the queue meanwhile.
                let spawn = |scripted: &mut ScriptedActor, cx: &mut Context<ScriptedActor>| {
                    let props =
                        |nth: usize| ScriptedActor::props("a", &scripted.log).dispatcher(["default", "pool"][nth % 2]);
                    Vec::from_iter((0..100).map(|nth| cx.system().spawn(props(nth)).unwrap()))
                };
                let actors = env.spawn("first").inside(spawn).await;
                (0..20).for_each(|n| actors.iter().for_each(|actor| actor.log_numbers([n])));
                env.until(|| actors.iter().all(|actor| actor.is_empty())).await;
                env.system.shutdown().await.unwrap();
                assert_eq!(env.log.logged_numbers().len(), 2000);
                assert!(all(&mut rejected).len() >= 49);
            },
        );
    }
}

#[test]
fn the_dump_shows_the_workers_the_ready_queue_and_each_mailbox() {
    on_fake_clocks(async |env| {
        let spawn = |name| env.system.spawn(env.props("a").name(name).mailbox(MailboxConfig::bounded(2))).unwrap();
        let [_idle, hung, paused, sender, looking, woken] =
            ["idle", "hung", "paused", "sender", "looking", "woken"].map(spawn);
        hung.send(Command::hang());
        paused.suspend();
        paused.log_numbers([1, 2]);
        sender.send(Command::Await(Box::pin(async move { drop(paused.ask(Command::Count, LONG).await) })));
        env.settle().await;

        let look = move |_: &mut ScriptedActor, cx: &mut Context<ScriptedActor>| {
            woken.log_numbers([1]);
            cx.system().dump()
        };
        let [dump] = &looking.inside(look).await[..] else { panic!("not one dispatcher") };
        assert_eq!(dump.mailboxes[1].state, ActorState::Awaiting);
        let expected = "\
dispatcher default: 1 of 1 workers busy, 1 ready
  worker 0: ScriptedActor/looking
  ScriptedActor/idle: Idle, 0 waiting, 0 senders blocked
  ScriptedActor/hung: Awaiting, 0 waiting, 0 senders blocked
  ScriptedActor/paused: Suspended { reason: Requested, resume_on: Resume }, 2 waiting, 1 senders blocked
  ScriptedActor/sender: Awaiting, 0 waiting, 0 senders blocked
  ScriptedActor/looking: Running, 0 waiting, 0 senders blocked
  ScriptedActor/woken: Scheduled, 1 waiting, 0 senders blocked
";
        assert_eq!(dump.to_string(), expected);
    });
}
