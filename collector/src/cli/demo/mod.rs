//! `actorscope demo`: runs a sample app in a child process with the sidecar beside it, and shows what the sidecar sees.

mod back_office;
mod fault;
#[cfg(feature = "demo-tasks")]
mod hangs;
#[cfg(feature = "demo-tasks")]
mod prices;
mod printer;
mod processes;
mod script;
pub(super) mod shop;

use std::{
    io::{self, IsTerminal, Write},
    net::TcpListener,
    time::Duration,
};

use fault::Fault;
use printer::AlertPrinter;
use processes::DemoProcesses;
pub(super) use script::DemoArgs;
use script::{Script, Step};
use tokio::{
    sync::mpsc,
    time::{self, Instant},
};

use super::{
    console::{Outcome, POLLING_DIED, has_keyboard},
    dump,
    log::Log,
    signals::StopSignals,
    top::{self, Reaction, Top},
};
use crate::{
    alert::Rules,
    config::{Config, Flags},
};

const STEP: Duration = Duration::from_millis(100);
const TABLE_EVERY: Duration = Duration::from_secs(2);
/// The demo's percentile window is short, so that percentiles recover while the user is still looking.
const WINDOW: Duration = Duration::from_secs(10);

pub(super) async fn run(mut config: Config, plan: DemoArgs) -> Outcome {
    let is_live = top::is_possible();
    let mut script = Script::new(&plan, if is_live { "f" } else { "Enter" });
    script.has_short_holds = adapt(&mut config, script.fault());
    // A log line would land in the middle of the view.
    let is_quiet = is_live && io::stderr().is_terminal();
    let _log = (!is_quiet).then(|| Log::start(config.log)).transpose()?;
    let mut signals = if is_live { StopSignals::for_terminal() } else { StopSignals::new() }?;
    let mut processes = DemoProcesses::open(config, is_quiet)?;
    let url = format!("{}://{}", processes.config.http.scheme(), processes.address());
    let dir = processes.config.source.dir().display().to_string();
    let mut output = format!(
        "A sample shop runs as process {0}. This process reads its mailboxes from outside, through shared memory.\n\
         Page: {url}/\n\
         Metrics: {url}/metrics\n\
         In another terminal: actorscope dump --dir {dir}\n\
         Try `kill -STOP {0}`, then `kill -CONT {0}`. Ctrl-C ends the demo.\n",
        processes.shop_id(),
    );
    let mut top = is_live.then(|| Top::open(processes.config.clone())).transpose()?;
    if is_live {
        output.clear();
    }

    let (started, mut printer) = (Instant::now(), AlertPrinter::default());
    let (mut enter, mut next_table) = (enter_key(!is_live && script.fault().is_some()), TABLE_EVERY / 2);
    let mut steps = time::interval(STEP);
    steps.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        let is_told_to_end = tokio::select! {
            () = signals.next() => break,
            () = processes.failed() => return Err(POLLING_DIED.into()),
            Some(reaction) = async { Some(top.as_mut()?.next().await) } => match reaction? {
                Reaction::Quit => break,
                reaction => reaction == Reaction::Key('f'),
            },
            Some(()) = enter.recv() => true,
            _ = steps.tick() => false,
        };
        let elapsed = started.elapsed();
        if plan.duration.is_some_and(|duration| elapsed >= duration) {
            break;
        }
        if let Some(step) = script.advance(elapsed, is_told_to_end) {
            output += &format!("\n{}\n", script.narration());
            match step {
                Step::Start(fault) => processes.start(fault).await,
                Step::End => processes.recover().await?,
            }
            if step == Step::Start(Fault::CollectorDown) {
                output += &printer.runbook(Fault::CollectorDown.describe().1);
            }
        }
        processes.step().await?;

        let report = processes.report();
        output.extend(report.as_ref().map(|report| printer.changes(report.alerts())));
        if let Some(top) = &mut top {
            top.narrate([script.narration(), format!("{url}/ · actorscope dump --dir {dir}")]);
            continue;
        }
        if let Some(report) = report.filter(|_| elapsed >= next_table) {
            next_table = elapsed + TABLE_EVERY;
            output += &format!("\nAfter {} s\n{}", elapsed.as_secs(), dump::text::body(&report.view()));
        }
        // A failed write means that nobody reads the output any more.
        if io::stdout().write_all(std::mem::take(&mut output).as_bytes()).is_err() {
            break;
        }
    }
    // Close the live view first, so that the alerts and their runbooks are printed on the normal screen and stay there.
    drop(top);
    let _ = io::stdout().write_all(output.as_bytes());
    processes.close().await
}

/// Isolates the demo from a real collector, for which the variables and the settings file may be meant. If they shared
/// a folder, that collector would page for the shop, and the demo would judge real apps by its shortened holds.
pub(super) fn isolate(mut config: Config, flags: Flags) -> Config {
    (config.source.dir, config.crashes.dir, config.incidents.dir) = (flags.dir, None, None);
    config.alerts.collector_url = None;
    if flags.listen.is_none() && TcpListener::bind(config.http.listen).is_err() {
        config.http.listen.set_port(0);
    }
    config
}

/// Changes the defaults that suit a sidecar better than a first look. Returns whether it shortened an alert's holds.
fn adapt(config: &mut Config, fault: Option<Fault>) -> bool {
    if !config.is_given("listing.min_age") {
        config.aggregate.listing.min_age = Duration::ZERO;
    }
    if !config.is_given("window") {
        config.aggregate.window = WINDOW;
    }
    if !config.is_given("log.level") {
        config.log.level = tracing::Level::WARN;
    }
    let fault = fault.filter(|_| !config.is_given("alerts"));
    fault.map(|fault| config.alerts.rules = Rules::new(config.profile, &fault.shortened_rules())).is_some()
}

/// Gives a message for each line of standard input.
fn enter_key(is_wanted: bool) -> mpsc::Receiver<()> {
    let (pressed, presses) = mpsc::channel(1);
    if is_wanted && (!io::stdin().is_terminal() || has_keyboard()) {
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|_| pressed.blocking_send(()))
        });
    }
    presses
}
