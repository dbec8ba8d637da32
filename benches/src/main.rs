//! Runs actorscope beside its peers. `docs/performance.md` has the method and the figures.

mod harness;
mod peers;
mod suites;
mod workloads;

use clap::Parser;
use harness::Bench;

#[derive(Parser)]
struct Args {
    /// Only the workloads whose names contain this
    #[arg(default_value = "")]
    workload: String,
    /// Only the contenders whose names contain this, for profiling
    #[arg(default_value = "")]
    contender: String,
}

fn main() {
    let Args { workload, contender } = Args::parse();
    let bench = &mut Bench::new(workload, contender);
    println!("Each figure is a median, with its quartiles. A ratio is to the first contender, round by round.");
    suites::channel::run(bench);
    suites::runtime::run(bench);
    suites::adapters::run(bench);
    #[cfg(feature = "collector")]
    suites::collector::run(bench);
}
