//! `actorscope demo`: a sample app in a child process, the sidecar beside it, and what that sees.

mod fault;
mod pager;
mod script;
pub(super) mod shop;
mod stage;

use std::{
    io::{self, IsTerminal, Write},
    net::TcpListener,
    time::Duration,
};

pub(super) use fault::Fault;
use pager::Pager;
pub(super) use script::Drill;
use script::{Cue, Script};
use stage::Stage;
use tokio::{
    sync::mpsc,
    time::{self, Instant},
};

use super::{
    Log, Outcome, POLLING_DIED, StopSignals,
    args::Plan,
    dump,
    top::{self, Reaction, Top},
};
use crate::{Config, alert::Rules, config::Flags, view::View};

const STEP: Duration = Duration::from_millis(100);
const TABLE_EVERY: Duration = Duration::from_secs(2);
/// So that percentiles recover while the user is still looking.
const WINDOW: Duration = Duration::from_secs(10);

pub(super) async fn run(mut config: Config, plan: Plan) -> Outcome {
    let is_live = top::is_possible();
    let mut script = Script::new(&plan, if is_live { "f" } else { "Enter" });
    script.has_short_holds = adapt(&mut config, script.fault());
    // A log line would land in the middle of the view.
    let is_quiet = is_live && io::stderr().is_terminal();
    let _log = (!is_quiet).then(|| Log::start(&config)).transpose()?;
    let mut signals = if is_live { StopSignals::for_terminal() } else { StopSignals::new() }?;
    let mut stage = Stage::open(config, is_quiet)?;
    let url = format!("{}://{}", stage.config.http.scheme(), stage.address());
    let dir = stage.config.dir().display().to_string();
    let mut news = format!(
        "A sample shop runs as process {0}. This process reads its mailboxes from outside, through shared memory.\n\
         Page: {url}/\n\
         Metrics: {url}/metrics\n\
         In another terminal: actorscope dump --dir {dir}\n\
         Try `kill -STOP {0}`, then `kill -CONT {0}`. Ctrl-C ends the demo.\n",
        stage.shop_id(),
    );
    let mut top = is_live.then(|| Top::open(stage.config.clone())).transpose()?;
    if is_live {
        news.clear();
    }

    let (started, mut pager) = (Instant::now(), Pager::default());
    let (mut enter, mut next_table) = (enter_key(!is_live && script.fault().is_some()), TABLE_EVERY / 2);
    let mut steps = time::interval(STEP);
    steps.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        let is_told_to_end = tokio::select! {
            () = signals.next() => break,
            () = stage.failed() => return Err(POLLING_DIED.into()),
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
        if let Some(cue) = script.advance(elapsed, is_told_to_end) {
            news += &format!("\n{}\n", script.story());
            match cue {
                Cue::Start(fault) => stage.start(fault).await,
                Cue::End => stage.recover().await?,
            }
            if cue == Cue::Start(Fault::CollectorDown) {
                news += &pager.runbook(Fault::CollectorDown.story().1);
            }
        }
        stage.step().await?;

        let report = stage.report();
        news.extend(report.as_ref().map(|report| pager.news(report.alerts())));
        if let Some(top) = &mut top {
            top.narrate([script.story(), format!("{url}/ · actorscope dump --dir {dir}")]);
            continue;
        }
        if let Some(report) = report.filter(|_| elapsed >= next_table) {
            next_table = elapsed + TABLE_EVERY;
            let view = View::new(&report, &stage.config.alerts.rules);
            news += &format!("\nAfter {} s\n{}", elapsed.as_secs(), dump::text::body(&view));
        }
        // Nobody is reading any more.
        if io::stdout().write_all(std::mem::take(&mut news).as_bytes()).is_err() {
            break;
        }
    }
    // The pages and their runbooks stay on the screen that the view gives back.
    drop(top);
    let _ = io::stdout().write_all(news.as_bytes());
    stage.close().await
}

/// Keeps out of a real collector's way, whose variables and file these may be. In its folder, it would page for the
/// shop, and the demo would judge real apps by its shortened holds.
pub(super) fn apart(mut config: Config, flags: Flags) -> Config {
    (config.dir, config.crashes.dir) = (flags.dir, None);
    if flags.listen.is_none() && TcpListener::bind(config.listen).is_err() {
        config.listen.set_port(0);
    }
    config
}

/// Changes the defaults that suit a sidecar better than a first look. Returns whether it shortened an alert's holds.
fn adapt(config: &mut Config, fault: Option<Fault>) -> bool {
    if !config.is_given("listing.min_age") {
        config.listing.min_age = Duration::ZERO;
    }
    if !config.is_given("window") {
        config.window = WINDOW;
    }
    if !config.is_given("log.level") {
        config.log_level = tracing::Level::WARN;
    }
    let fault = fault.filter(|_| !config.is_given("alerts"));
    fault.map(|fault| config.alerts.rules = Rules::new(config.profile, &fault.shortcuts())).is_some()
}

/// Gives a message for each line of standard input.
fn enter_key(is_wanted: bool) -> mpsc::Receiver<()> {
    let (pressed, presses) = mpsc::channel(1);
    if is_wanted && (!io::stdin().is_terminal() || super::has_keyboard()) {
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|_| pressed.blocking_send(()))
        });
    }
    presses
}
