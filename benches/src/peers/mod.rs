//! One counting actor in each library, behind one trait. Each has an unbounded mailbox and its library's defaults.

mod actix;
mod kameo;
mod ours;
mod ractor;
mod tokio;

use std::{rc::Rc, time::Instant};

use actorscope::ObservabilityHub;

use crate::{Contender, compare, segment_dir};

/// What every library's actor holds.
#[derive(Debug, Default)]
pub struct Tally {
    /// The sum of what was added.
    pub total: u64,
    /// For each timed message, the nanoseconds from its send to its handler.
    pub latencies: Vec<u64>,
}

/// A message with no reply.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// Adds to the total.
    Add(u64),
    /// Records its own latency.
    SentAt(Instant),
}

impl Tally {
    #[inline]
    fn note(&mut self, note: Note) {
        match note {
            Note::Add(amount) => self.total += amount,
            Note::SentAt(sent) => self.latencies.push(sent.elapsed().as_nanos() as u64),
        }
    }
}

/// A library.
pub trait Peer: Clone + Send + Sync + 'static {
    /// A reference to its actor.
    type Ref: Clone + Send + Sync + 'static;

    /// Spawns an actor.
    fn spawn(&self) -> impl Future<Output = Self::Ref> + Send;
    /// Sends in the library's quickest way.
    fn tell(actor: &Self::Ref, note: Note);
    /// Asks for the tally, which starts anew.
    fn take(actor: &Self::Ref) -> impl Future<Output = Tally> + Send;
    /// Stops the actor.
    fn stop(actor: Self::Ref);
}

/// One round of work, in nanoseconds.
pub trait Workload: Copy + Send + 'static {
    /// Runs it as a task of the library's executor.
    fn run<P: Peer>(self, peer: P) -> impl Future<Output = f64> + Send;
}

/// Runs a workload on every library, on one thread and then on two.
///
/// For profiling, a first argument keeps the workloads whose names contain it, and a second the libraries.
pub fn compare_peers(name: &str, rounds: usize, workload: impl Workload) {
    let dir = segment_dir();
    let hub = ObservabilityHub::builder("bench").dir(dir.path()).queue_latency_snapshot_interval(64).build().unwrap();
    for (threads, name) in [(1, format!("{name}, one thread")), (2, format!("{name}, two threads"))] {
        if !name.contains(&std::env::args().nth(1).unwrap_or_default()) {
            continue;
        }
        let mut builder = match threads {
            1 => ::tokio::runtime::Builder::new_current_thread(),
            _ => ::tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = Rc::new(builder.worker_threads(threads).enable_all().build().unwrap());
        let _entered = runtime.enter();
        let mut contenders = vec![
            on_tokio("tokio task and channel", &runtime, workload, tokio::Bare),
            on_tokio("actorscope, observed", &runtime, workload, ours::Ours::new(&hub)),
            on_tokio("actorscope, no hub", &runtime, workload, ours::Ours::new(&ObservabilityHub::disabled())),
            actix::contender(threads, workload),
            on_tokio("kameo", &runtime, workload, kameo::Kameo),
            on_tokio("ractor", &runtime, workload, ractor::Ractor),
        ];
        contenders.retain(|contender| contender.name.contains(&std::env::args().nth(2).unwrap_or_default()));
        compare(&name, rounds, &mut contenders);
    }
}

fn on_tokio(
    name: &'static str,
    runtime: &Rc<::tokio::runtime::Runtime>,
    workload: impl Workload,
    peer: impl Peer,
) -> Contender<'static> {
    let runtime = runtime.clone();
    let run = move || {
        let time = runtime.block_on(runtime.spawn(workload.run(peer.clone()))).unwrap();
        runtime.block_on(settle());
        time
    };
    Contender { name, run: Box::new(run) }
}

/// Lets stopped actors finish, so that their clean-up is not timed as the next contender's work.
async fn settle() {
    ::tokio::time::sleep(std::time::Duration::from_millis(15)).await;
}
