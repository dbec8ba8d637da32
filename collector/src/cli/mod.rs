//! The `actorscope` binary. It lives in the library only to reach private parts of it, and is no part of the API.

mod args;
mod bundle;
mod console;
mod demo;
mod doctor;
mod dump;
mod incidents;
mod log;
mod signals;
mod table;
mod tasks;
mod top;
mod view_settings;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use args::{Cli, Command};
use clap::Parser;
use console::{Outcome, POLLING_DIED, print};
use dump::Verdict;
use log::Log;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signals::StopSignals;
use tokio::signal::unix::{SignalKind, signal};
use view_settings::{Follower, own_variable};

use crate::{
    alert::runbook,
    config::{Config, Flags},
    engine::Sidecar,
    output::{
        alertmanager::Notifier,
        http::Server,
        otlp::{Exporter, LogBackend},
    },
};

/// The exit status of `dump --fail-on`. An error gives 1, and a wrong argument 2.
const PROBLEM_FOUND: u8 = 3;

/// Runs the command line.
pub fn main() -> ExitCode {
    raise_open_files();
    let outcome = match Cli::parse().command {
        Command::Run(settings) => block_on(run(settings.into())),
        Command::Demo { plan, settings } => {
            let flags = Flags::from(settings);
            resolve(flags.clone()).and_then(|config| block_on(demo::run(demo::isolate(config, flags), plan)))
        }
        Command::Top(flags) => {
            Follower::start(flags.into(), None).and_then(|(config, follower)| block_on(top::run(config, follower)))
        }
        Command::Dump { what, flags } => {
            match Follower::start(flags.into(), what.file.as_deref()).and_then(|(config, _)| dump::run(config, what)) {
                Ok(Verdict::Failed) => return ExitCode::from(PROBLEM_FOUND),
                outcome => outcome.map(drop),
            }
        }
        Command::Incidents { what, flags } => {
            Follower::start(flags.into(), None).and_then(|(config, _)| incidents::run(&config, what))
        }
        Command::Tasks { what, flags } => Follower::start(flags.into(), what.file.as_deref())
            .and_then(|(config, _)| block_on(tasks::run(config, what))),
        Command::Doctor { pid, flags } => resolve_own(flags).and_then(|config| doctor::run(config.source, pid)),
        Command::Bundle { out, settings } => {
            resolve_own(settings).and_then(|config| bundle::run(config.profile, &config.alerts, &out))
        }
        Command::Runbook { name } => {
            runbook::find(name.as_deref().unwrap_or(runbook::INDEX)).map_err(Into::into).and_then(print)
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

fn resolve_own(settings: impl Into<Flags>) -> Outcome<Config> {
    Ok(Config::resolve(&settings.into(), &own_variable)?)
}

fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn check(config: Config) -> Outcome {
    // These come first, because one may explain an error below.
    for warning in &config.warnings {
        let _ = writeln!(io::stderr(), "actorscope: warning: {}; {}", warning.problem, warning.next_step);
    }
    // The outputs are built here, because only that shows whether their files are valid.
    Server::new(&config.http)?;
    config.otlp.as_ref().map(Exporter::new).transpose()?;
    config.otlp_logs.iter().filter_map(|it| LogBackend::new(it).err()).for_each(|error| {
        let _ = writeln!(io::stderr(), "actorscope: warning: incidents are not sent as OTLP logs: {error}");
    });
    Notifier::for_peers(&config.alertmanager, &config.alerts, &Default::default())?;
    print(&config.describe())
}

async fn run(flags: Flags) -> Outcome {
    let config = resolve(flags.clone())?;
    let log = Log::start(config.log)?;
    let (mut signals, mut hangups) = (StopSignals::new()?, signal(SignalKind::hangup())?);
    let mut sidecar = Sidecar::start(config)?;
    loop {
        tokio::select! {
            () = signals.next() => break,
            () = sidecar.failed() => return Err(POLLING_DIED.into()),
            _ = hangups.recv() => {}
        }
        if let Err(reason) = reload(&flags, &mut sidecar, &log) {
            let next_step = "correct it, and send SIGHUP again";
            tracing::error!(%reason, next_step, "cannot reload; the old settings stay in force");
        }
    }
    tracing::info!("stopping");
    Ok(())
}

fn reload(flags: &Flags, sidecar: &mut Sidecar, log: &Log) -> Outcome {
    // A pipe would now be empty, which is a valid file of settings, or would never end.
    if let Some(path) = flags.config.as_ref().filter(|path| path.metadata().is_ok_and(|it| !it.is_file())) {
        return Err(format!("{} is not a regular file, so it can be read only once", path.display()).into());
    }
    let config = resolve(flags.clone())?;
    let level = config.log.level;
    sidecar.reload(config)?;
    log.set_level(level)
}

/// Raises the limit on open files. Each segment keeps a file open, and the usual soft limit is 1,024, or 256 on macOS.
fn raise_open_files() {
    // macOS has no hard limit, and refuses more than this.
    const MOST_ON_MACOS: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    let most = limit.maximum.unwrap_or(MOST_ON_MACOS);
    if limit.current.is_some_and(|current| current < most) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit });
    }
}
