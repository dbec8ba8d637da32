//! Services on the actor runtime, whose handlers are quick and whose bursts drain.

use std::time::Duration;

use actorscope_runtime::{Actor, ActorRef, Context, Failure, MailboxConfig, Props, ReplyTo};
use tokio::{spawn, time::Instant};

use super::part::{Fault, Part, Work};

type Job = Option<ReplyTo<()>>;

#[derive(Clone, Copy)]
enum Breakage {
    Hang,
    Stash,
    Stop,
}

/// The runtime names a type by its Rust type, so each part of a service has one.
struct Worker<const PART: usize> {
    work: Work,
    fault: Fault,
    breakage: Breakage,
    /// It stashes until then, as while it connects.
    ready_at: Instant,
}

impl<const PART: usize> Actor for Worker<PART> {
    type Message = Job;

    async fn handle(&mut self, job: Job, cx: &mut Context<Self>) -> Result<(), Failure> {
        match self.fault.has_begun().then_some(self.breakage) {
            None if Instant::now() < self.ready_at => cx.stash(job)?,
            None => {
                cx.unstash_all();
                self.work.once().await;
                job.into_iter().for_each(|reply| reply.send(()));
            }
            Some(Breakage::Hang) => self.fault.hang_if_begun().await,
            Some(Breakage::Stash) => cx.stash(job)?,
            Some(Breakage::Stop) => cx.stop(),
        }
        Ok(())
    }

    fn type_name() -> &'static str {
        ["part0", "part1", "part2"][PART]
    }
}

struct Relay<const PART: usize>(ActorRef<Job>);

impl<const PART: usize> Actor for Relay<PART> {
    type Message = Job;

    async fn handle(&mut self, job: Job, _: &mut Context<Self>) -> Result<(), Failure> {
        self.0.ask(Some, Duration::from_secs(1_000_000)).await?;
        job.into_iter().for_each(|reply| reply.send(()));
        Ok(())
    }

    fn type_name() -> &'static str {
        ["part0_relay", "part1_relay", "part2_relay"][PART]
    }
}

pub(super) fn hangs(part: Part) {
    start(part, Breakage::Hang, 0);
}

pub(super) fn stashes(part: Part) {
    start(part, Breakage::Stash, 0);
}

pub(super) fn stops(part: Part) {
    start(part, Breakage::Stop, 0);
}

pub(super) fn chain(mut part: Part) {
    let relays = part.between(1.0, 4.0) as usize;
    start(part, Breakage::Hang, relays);
}

fn start(part: Part, breakage: Breakage, relays: usize) {
    match &*part.name {
        "part0" => start_as::<0>(part, breakage, relays),
        "part1" => start_as::<1>(part, breakage, relays),
        _ => start_as::<2>(part, breakage, relays),
    }
}

fn start_as<const PART: usize>(mut part: Part, breakage: Breakage, relays: usize) {
    let (rate, burst, handler) =
        (part.between(0.2, 2.0), part.between(1.0, 10.0) as usize, part.between(0.00001, 0.01));
    let mailbox = if part.flip() { MailboxConfig::bounded(256) } else { MailboxConfig::unbounded() };
    let ready_at = Instant::now() + Duration::from_secs_f64(part.between(0.001, 10.0));
    let worker = Worker::<PART> { work: part.work(handler), fault: part.fault.clone(), breakage, ready_at };
    let worker = part.actors.spawn(
        Props::once(Worker { ready_at: if relays > 0 { Instant::now() } else { ready_at }, ..worker }).mailbox(mailbox),
    );
    let relay = |next, _| part.actors.spawn(Props::once(Relay::<PART>(next)).mailbox(mailbox)).unwrap();
    let (front, mut traffic) = ((0..relays).fold(worker.unwrap(), relay), part.traffic(rate));
    spawn(async move {
        loop {
            traffic.next().await;
            for _ in 0..burst {
                let _ = front.tell(None).await;
            }
        }
    });
}
