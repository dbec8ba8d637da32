//! One counting actor in each library, behind one trait. Each has an unbounded mailbox and its library's defaults.

pub mod actix;
pub mod kameo;
pub mod ours;
pub mod ractor;
pub mod tokio;

use std::{rc::Rc, time::Instant};

use ::tokio::runtime::{Builder, Runtime};

use crate::harness::Contender;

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
    /// Takes so many steps of [`work`], and adds one.
    Work(u64),
    /// Records its own latency.
    SentAt(Instant),
}

impl Tally {
    #[inline]
    fn note(&mut self, note: Note) {
        match note {
            Note::Add(amount) => self.total += amount,
            Note::Work(steps) => self.total += work(steps),
            Note::SentAt(sent) => self.latencies.push(sent.elapsed().as_nanos() as u64),
        }
    }
}

/// Arithmetic that cannot be skipped or overlapped. Returns one.
#[inline(never)]
pub fn work(steps: u64) -> u64 {
    std::hint::black_box((0..steps).fold(steps, |x, _| (x ^ x >> 7).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    1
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

/// A tokio runtime that contenders take turns on.
pub struct Executor(pub Rc<Runtime>);

impl Executor {
    pub const KINDS: [(usize, &str); 2] = [(1, "one thread"), (2, "two threads")];

    pub fn new(threads: usize) -> Self {
        let mut builder = if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        Self(Rc::new(builder.worker_threads(threads).enable_all().build().unwrap()))
    }

    pub fn contender(&self, name: &'static str, workload: impl Workload, peer: impl Peer) -> Contender<'static> {
        let runtime = self.0.clone();
        Contender::new(name, move || {
            let time = runtime.block_on(runtime.spawn(workload.run(peer.clone()))).unwrap();
            runtime.block_on(settle());
            time
        })
    }
}

/// Lets stopped actors finish, so that their clean-up is not timed as the next contender's work.
async fn settle() {
    ::tokio::time::sleep(std::time::Duration::from_millis(15)).await;
}
