//! `actorscope demo`: a sample app in a child process, the sidecar beside it, and what that sees.

mod fault;
mod pager;
pub(super) mod shop;
mod stage;
mod summary;

use std::{
    io::{self, IsTerminal},
    net::TcpListener,
    time::Duration,
};

pub(super) use fault::Fault;
use pager::Pager;
use stage::Stage;
use summary::Summary;
use tokio::{
    sync::mpsc,
    time::{self, Instant},
};

use super::{Outcome, POLLING_DIED, StopSignals, args::Plan, start_logging};
use crate::{Config, alert::Rules};

const HEALTHY_FOR: Duration = Duration::from_secs(3);
const STEP: Duration = Duration::from_millis(100);
/// So that percentiles recover while the user is still looking.
const WINDOW: Duration = Duration::from_secs(10);

pub(super) async fn run(mut config: Config, plan: Plan) -> Outcome {
    let is_shortened = adapt(&mut config, plan.fault);
    start_logging(&config);
    let mut signals = StopSignals::new()?;
    let mut stage = Stage::open(config)?;
    let (mut summary, mut pager) = (Summary::new(), Pager::default());
    let mut news = format!(
        "A sample shop runs as process {0}. This process reads its mailboxes from outside, through shared memory.\n\
         Metrics: http://{1}/metrics\n\
         Try `kill -STOP {0}`, then `kill -CONT {0}`. Ctrl-C ends the demo.\n",
        stage.shop_id(),
        stage.address(),
    );

    let (started, mut to_come) = (Instant::now(), plan.fault);
    let mut enter = enter_key(plan.fault.is_some());
    let mut steps = time::interval(STEP);
    steps.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = signals.next() => break,
            () = stage.failed() => return Err(POLLING_DIED.into()),
            _ = steps.tick() => {}
        }
        let elapsed = started.elapsed();
        if plan.duration.is_some_and(|duration| elapsed >= duration) {
            break;
        }
        if let Some(fault) = to_come.take_if(|_| elapsed >= HEALTHY_FOR) {
            stage.start(fault).await;
            let (what, alert) = fault.story();
            let holds = if is_shortened { ", whose holds are cut to seconds here" } else { "" };
            news += &format!("\n{what}. Watch for {alert}{holds}. Enter ends the fault.\n");
            if fault == Fault::CollectorDown {
                news += &pager.runbook(alert);
                news += "\nA dead collector raises nothing. Prometheus raises CollectorDown, or the heartbeats stop.\n";
            }
        }
        let is_due = plan.recover_after.is_some_and(|after| elapsed >= HEALTHY_FOR.saturating_add(after));
        if stage.fault.is_some() && (is_due || enter.try_recv().is_ok()) {
            stage.recover().await?;
            news += "\nThe fault is over.\n";
        }
        stage.step().await?;

        let report = stage.report();
        news.extend(report.as_ref().map(|report| pager.news(report.alerts())));
        // Nobody is reading any more.
        if summary.print(&std::mem::take(&mut news), report.as_ref()).is_err() {
            break;
        }
    }
    stage.close().await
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
    if !config.is_given("listen") && TcpListener::bind(config.listen).is_err() {
        config.listen.set_port(0);
    }
    let fault = fault.filter(|_| !config.is_given("alerts"));
    fault.map(|fault| config.alerts.rules = Rules::new(config.profile, &fault.shortcuts())).is_some()
}

/// Gives a message for each line of standard input.
fn enter_key(is_wanted: bool) -> mpsc::Receiver<()> {
    let (pressed, presses) = mpsc::channel(1);
    // A job in the background that reads its terminal is stopped.
    let is_in_background =
        io::stdin().is_terminal() && rustix::termios::tcgetpgrp(io::stdin()) != Ok(rustix::process::getpgrp());
    if is_wanted && !is_in_background {
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|_| pressed.blocking_send(()))
        });
    }
    presses
}
