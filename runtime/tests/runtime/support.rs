//! The executors to run a test on, and an actor that does whatever its messages say.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use actorscope::{MailboxSyncHandle, ObservabilityHub, QueueKind};
use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, Failure, PoolProps, Props, ReplyTo, StopReason, SystemBuilder, Terminated,
    TestRuntime, events::Subscription,
};

pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const S: Duration = Duration::from_secs(1);
/// Only a test that has already failed waits this long.
pub(crate) const LONG: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
enum TestExecutor {
    Test,
    TokioPaused,
    TokioThreads,
}

#[derive(Clone)]
pub(crate) struct Env {
    pub(crate) system: ActorSystem,
    pub(crate) log: Log,
    pub(crate) hub: ObservabilityHub,
}

/// Runs a test that holds however threads interleave.
pub(crate) fn on_every_executor(test: impl AsyncFn(Env)) {
    on_every_executor_with(|builder| builder, test);
}

pub(crate) fn on_every_executor_with(set_up: impl Fn(SystemBuilder) -> SystemBuilder, test: impl AsyncFn(Env)) {
    run(&[TestExecutor::Test, TestExecutor::TokioPaused, TestExecutor::TokioThreads], set_up, test);
}

/// Runs a test that needs one thread, or time to stand still while actors work.
pub(crate) fn on_fake_clocks(test: impl AsyncFn(Env)) {
    on_fake_clocks_with(|builder| builder, test);
}

pub(crate) fn on_fake_clocks_with(set_up: impl Fn(SystemBuilder) -> SystemBuilder, test: impl AsyncFn(Env)) {
    run(&[TestExecutor::Test, TestExecutor::TokioPaused], set_up, test);
}

pub(crate) fn on_threads_with(set_up: impl Fn(SystemBuilder) -> SystemBuilder, test: impl AsyncFn(Env)) {
    run(&[TestExecutor::TokioThreads], set_up, test);
}

fn run(executors: &[TestExecutor], set_up: impl Fn(SystemBuilder) -> SystemBuilder, test: impl AsyncFn(Env)) {
    for &executor in executors {
        for hub in [ObservabilityHub::disabled(), private_hub()] {
            println!("on {executor:?}, with a hub: {}", hub.is_enabled());
            let builder = set_up(ActorSystem::builder().hub(&hub));
            let env = |system| Env { system, log: Log::default(), hub: hub.clone() };
            let on_tokio = |mut tokio: tokio::runtime::Builder, builder: SystemBuilder, limit| {
                let run = async { tokio::time::timeout(limit, test(env(builder.build()))).await };
                tokio.worker_threads(3).enable_time().build().unwrap().block_on(run).expect("the test is stuck");
            };
            match executor {
                TestExecutor::Test => {
                    let runtime = TestRuntime::new();
                    runtime.block_on(test(env(builder.build_on(runtime.handle()))));
                }
                TestExecutor::TokioPaused => {
                    let mut tokio = tokio::runtime::Builder::new_current_thread();
                    tokio.start_paused(true);
                    on_tokio(tokio, builder, 1000 * LONG);
                }
                TestExecutor::TokioThreads => on_tokio(tokio::runtime::Builder::new_multi_thread(), builder, LONG),
            }
            // The executor has gone, and has taken every actor with it.
            if let Some(reader) = hub.sync_handle() {
                assert_eq!(reader.slots().filter(|slot| slot.is_live()).count(), 0);
            }
        }
    }
}

pub(crate) fn private_hub() -> ObservabilityHub {
    ObservabilityHub::builder("test").queue_latency_snapshot_interval(1).private().build().unwrap()
}

impl Env {
    pub(crate) fn props(&self, label: &'static str) -> Props<ScriptedActor> {
        ScriptedActor::props(label, &self.log)
    }

    pub(crate) fn pool(&self, size: usize) -> PoolProps<ScriptedActor> {
        let log = self.log.clone();
        PoolProps::new(size, move || ScriptedActor::new("w", &log))
    }

    /// On a fake clock, this lets every actor run until it has to wait.
    pub(crate) async fn settle(&self) {
        self.system.sleep(MS).await;
    }

    pub(crate) fn spawn(&self, label: &'static str) -> ActorRef<Command> {
        self.system.spawn(self.props(label)).unwrap()
    }

    /// Checks the hub's view, if there is a hub.
    pub(crate) fn with_hub(&self, check: impl FnOnce(&mut MailboxSyncHandle)) {
        self.hub.sync_handle().as_mut().map(check);
    }

    /// Checks the user messages that were enqueued, dequeued, evicted and abandoned, if there is a hub.
    #[track_caller]
    pub(crate) fn assert_counts(&self, expected: [u64; 4]) {
        let Some(reader) = self.hub.sync_handle() else { return };
        let mut sums = [0; 4];
        for slot in reader.slots().filter(|slot| reader.actor_type_name(slot.actor_type()) != "Subscription") {
            let queue = slot.queue(QueueKind::User);
            let counts = [queue.enqueued(), queue.dequeued(), queue.evicted(), queue.abandoned()];
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        assert_eq!(sums, expected);
    }

    pub(crate) async fn until(&self, is_so: impl Fn() -> bool) {
        let start = self.system.now();
        while !is_so() {
            assert!(self.system.now() - start < LONG, "it never came about; the log is {:?}", self.log.take());
            self.system.sleep(MS).await;
        }
    }
}

pub(crate) fn all<E: Send>(events: &mut Subscription<E>) -> Vec<E> {
    std::iter::from_fn(|| events.try_recv()).collect()
}

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub(crate) fn has(&self, line: &str) -> bool {
        self.0.lock().unwrap().iter().any(|logged| logged == line)
    }

    pub(crate) fn count(&self, line: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|logged| *logged == line).count()
    }

    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Takes the numbers that were logged, and nothing else.
    pub(crate) fn logged_numbers(&self) -> Vec<u32> {
        self.take().iter().filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect()
    }
}

/// Logs a line when it is dropped.
pub(crate) struct LogOnDrop(pub(crate) Log, pub(crate) &'static str);

impl Drop for LogOnDrop {
    fn drop(&mut self) {
        self.0.push(self.1);
    }
}

type Script = Box<dyn FnOnce(&mut ScriptedActor, &mut Context<ScriptedActor>) + Send>;

pub(crate) enum Command {
    /// Logs the number, or stashes it while the actor is stashing. Its priority is the number divided by 1,000.
    LogNumber(u32),
    /// Replies with how many numbers this instance has logged.
    Count(ReplyTo<u32>),
    Fail,
    Panic,
    Run(Script),
    Await(Pin<Box<dyn Future<Output = ()> + Send>>),
}

impl Command {
    pub(crate) fn run(script: impl FnOnce(&mut ScriptedActor, &mut Context<ScriptedActor>) + Send + 'static) -> Self {
        Self::Run(Box::new(script))
    }

    pub(crate) fn wait_for(future: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::Await(Box::pin(future))
    }

    pub(crate) fn hang() -> Self {
        Self::Await(Box::pin(std::future::pending()))
    }
}

pub(crate) struct ScriptedActor {
    pub(crate) label: &'static str,
    pub(crate) log: Log,
    pub(crate) is_stashing: bool,
    count: u32,
}

impl ScriptedActor {
    pub(crate) fn new(label: &'static str, log: &Log) -> Self {
        Self { label, log: log.clone(), is_stashing: false, count: 0 }
    }

    pub(crate) fn props(label: &'static str, log: &Log) -> Props<Self> {
        let log = log.clone();
        Props::new(move || Self::new(label, &log))
    }

    fn note(&self, what: impl std::fmt::Display) {
        self.log.push(format!("{} {what}", self.label));
    }
}

/// A panic with no message on standard error.
pub(crate) fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("boom"))
}

impl Actor for ScriptedActor {
    type Message = Command;

    async fn handle(&mut self, message: Command, cx: &mut Context<Self>) -> Result<(), Failure> {
        match message {
            Command::LogNumber(_) if self.is_stashing => cx.stash(message)?,
            Command::LogNumber(n) => {
                self.count += 1;
                self.note(n);
            }
            Command::Count(reply) => reply.send(self.count),
            Command::Fail => return Err(std::fmt::Error.into()),
            Command::Panic => panic_quietly(),
            Command::Run(script) => script(self, cx),
            Command::Await(future) => future.await,
        }
        Ok(())
    }

    async fn started(&mut self, _: &mut Context<Self>) -> Result<(), Failure> {
        self.note("started");
        if self.label == "broken" { Err(Failure::new("no connection")) } else { Ok(()) }
    }

    async fn restarting(&mut self, _: &Failure, _: &mut Context<Self>) {
        self.note("restarting");
    }

    async fn stopped(&mut self, reason: &StopReason, _: &mut Context<Self>) {
        self.note(if matches!(reason, StopReason::Failed(_)) { "failed" } else { "stopped" });
    }

    async fn terminated(&mut self, watched: Terminated, _: &mut Context<Self>) -> Result<(), Failure> {
        self.note(format_args!("saw {} end: {:?}", watched.actor.name().unwrap_or("one"), watched.reason));
        Ok(())
    }

    fn message_name(message: &Command) -> Option<&'static str> {
        matches!(message, Command::LogNumber(_)).then_some("LogNumber")
    }

    fn priority(message: &Command) -> i32 {
        match message {
            Command::LogNumber(n) => *n as i32 / 1000,
            _ => -1,
        }
    }
}

pub(crate) trait SendCommands {
    fn send(&self, message: Command);
    fn log_numbers(&self, numbers: impl IntoIterator<Item = u32>);
    async fn count(&self) -> u32;
    /// Runs a closure inside the actor, and returns its result.
    async fn inside<R: Send + 'static>(
        &self,
        script: impl FnOnce(&mut ScriptedActor, &mut Context<ScriptedActor>) -> R + Send + 'static,
    ) -> R;
    async fn child(&self, label: &'static str) -> ActorRef<Command>;
}

impl SendCommands for ActorRef<Command> {
    #[track_caller]
    fn send(&self, message: Command) {
        self.try_tell(message).unwrap();
    }

    #[track_caller]
    fn log_numbers(&self, numbers: impl IntoIterator<Item = u32>) {
        numbers.into_iter().for_each(|n| self.send(Command::LogNumber(n)));
    }

    async fn count(&self) -> u32 {
        self.ask(Command::Count, LONG).await.unwrap()
    }

    async fn inside<R: Send + 'static>(
        &self,
        script: impl FnOnce(&mut ScriptedActor, &mut Context<ScriptedActor>) -> R + Send + 'static,
    ) -> R {
        self.ask(|reply| Command::run(move |scripted, cx| reply.send(script(scripted, cx))), LONG).await.unwrap()
    }

    async fn child(&self, label: &'static str) -> ActorRef<Command> {
        let child = self
            .inside(move |scripted, cx| cx.spawn(ScriptedActor::props(label, &scripted.log).name(label)).unwrap())
            .await;
        child.count().await;
        child
    }
}
