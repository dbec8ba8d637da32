//! The `actorscope` binary. It lives in the library only to reach private parts of it, and is no part of the API.

mod args;
mod bundle;
mod demo;
mod dump;
mod log;
mod sheet;
mod top;

use std::{
    error::Error,
    future::poll_fn,
    io::{self, IsTerminal, Write},
    process::ExitCode,
    task::{Context, Poll},
};

use args::{Cli, Command};
use clap::Parser;
use log::Log;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    Config, Sidecar,
    config::Flags,
    output::{alertmanager::Notifier, http::Server, otlp::Exporter},
    runbook,
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs the command line.
pub fn main() -> ExitCode {
    raise_open_files();
    let outcome = match Cli::parse().command {
        Command::Run(settings) => resolve(settings).and_then(|config| block_on(run(config))),
        Command::Demo { plan, settings } => {
            let flags = Flags::from(settings);
            resolve(flags.clone()).and_then(|config| block_on(demo::run(demo::apart(config, flags), plan)))
        }
        Command::Top(place) => resolve_own(place).and_then(|config| block_on(top::run(config))),
        Command::Dump { what, place } => resolve_own(place).and_then(|config| dump::run(config, what)),
        Command::Bundle { out, settings } => resolve_own(settings).and_then(|config| bundle::run(&config, &out)),
        Command::Runbook { name } => {
            runbook::find(name.as_deref().unwrap_or(runbook::INDEX)).map_err(Into::into).and_then(|page| print(page.1))
        }
        Command::Check(settings) => resolve(settings).and_then(check),
        Command::Completions { shell } => print(&args::completions(shell)),
        Command::DemoApp { owns_dir } => demo::shop::run(owns_dir),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "actorscope: {error}");
            ExitCode::FAILURE
        }
    }
}

fn resolve(settings: impl Into<Flags>) -> Outcome<Config> {
    Ok(Config::resolve(&settings.into(), &|name| std::env::var_os(name))?)
}

/// For a command that exports nothing, and so must not fail over an `OTEL_*` variable that is meant for the app.
fn resolve_own(settings: impl Into<Flags>) -> Outcome<Config> {
    Ok(Config::resolve(&settings.into(), &|name| std::env::var_os(name).filter(|_| name.starts_with("ACTORSCOPE_")))?)
}

fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// A job in the background that reads its terminal is stopped.
fn has_keyboard() -> bool {
    io::stdin().is_terminal() && rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn check(config: Config) -> Outcome {
    // Only building an output shows whether its files are any good.
    Server::new(&config.http)?;
    config.otlp.as_ref().map(Exporter::new).transpose()?;
    Notifier::for_peers(&config, &Default::default())?;
    print(&config.describe())
}

/// A reader that has seen enough, as `head` has, is no error.
fn print(text: &str) -> Outcome {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

async fn run(config: Config) -> Outcome {
    let _log = Log::start(&config)?;
    let mut signals = StopSignals::new()?;
    let sidecar = Sidecar::start(config)?;
    tokio::select! {
        () = signals.next() => tracing::info!("stopping"),
        () = sidecar.failed() => return Err(POLLING_DIED.into()),
    }
    Ok(())
}

const POLLING_DIED: &str = "polling has stopped, which is a bug; restart the collector, and report the panic above";

/// Each segment keeps a file open, and the usual soft limits are 1,024, or 256 on macOS.
fn raise_open_files() {
    // macOS has no hard limit, and refuses more than this.
    const MOST_ON_MACOS: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    let most = limit.maximum.unwrap_or(MOST_ON_MACOS);
    if limit.current.is_some_and(|current| current < most) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit });
    }
}

/// The signals that ask a program to end, caught from the moment this is made.
struct StopSignals(Vec<Signal>);

impl StopSignals {
    fn new() -> io::Result<Self> {
        Self::of(&[SignalKind::terminate(), SignalKind::interrupt()])
    }

    /// With those that would leave the terminal as a full-screen view has set it.
    fn for_terminal() -> io::Result<Self> {
        Self::of(&[SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()])
    }

    fn of(kinds: &[SignalKind]) -> io::Result<Self> {
        kinds.iter().copied().map(signal).collect::<Result<_, _>>().map(Self)
    }

    async fn next(&mut self) {
        let has_come = |signal: &mut Signal, cx: &mut Context<'_>| signal.poll_recv(cx).is_ready();
        poll_fn(|cx| if self.0.iter_mut().any(|it| has_come(it, cx)) { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}
