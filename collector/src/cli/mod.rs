//! The `actorscope` binary. It lives in the library only to reach private parts of it, and is no part of the API.

mod args;
mod bundle;
mod demo;
mod dump;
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
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{
    Config, Sidecar,
    config::{Flags, LogFormat},
    output::{alertmanager::Notifier, http::Server, otlp::Exporter},
    runbook,
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs the command line.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(settings) => resolve(settings).and_then(|config| block_on(run(config))),
        Command::Demo { plan, settings } => resolve(settings).and_then(|config| block_on(demo::run(config, plan))),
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
    start_logging(&config);
    let mut signals = StopSignals::new()?;
    let sidecar = Sidecar::start(config)?;
    tokio::select! {
        () = signals.next() => tracing::info!("stopping"),
        () = sidecar.failed() => return Err(POLLING_DIED.into()),
    }
    Ok(())
}

const POLLING_DIED: &str = "polling has stopped, which is a bug; restart the collector, and report the panic above";

/// Logs go to standard error. Other crates' debug lines can hold headers, so they never go below `warn`.
fn start_logging(config: &Config) {
    let filter = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), config.log_level)
        .with_default(config.log_level.min(Level::WARN));
    let has_colour = io::stderr().is_terminal() && wants_colour();
    let lines =
        fmt::layer().with_writer(io::stderr).with_target(false).with_ansi(has_colour).log_internal_errors(false);
    let lines = match config.log_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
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
