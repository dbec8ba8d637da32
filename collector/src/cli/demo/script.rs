//! When the demo's fault starts and ends, and what it says meanwhile.

use std::time::Duration;

use clap::{
    Args, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};

use super::fault::Fault;

/// How long the shop stays healthy before a drill's fault, and before the tour's.
const HEALTHY_FOR: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(6)];
/// The tour's fault lasts long enough for the alert to fire and be read.
const TOUR_FAULT_FOR: Duration = Duration::from_secs(18);

#[derive(Debug, Args)]
pub(in crate::cli) struct DemoArgs {
    /// Cause this fault after a few healthy seconds, and show its alert and runbook [default: a stall that ends]
    #[arg(long, value_name = "NAME", value_parser = Drill::parser())]
    pub(super) fault: Option<Drill>,

    /// End the fault after this long [default: at a key]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(super) recover_after: Option<Duration>,

    /// Stop after this long, such as 30s or 5m [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(super) duration: Option<Duration>,
}

/// What `--fault` takes: a fault, or `none`.
#[derive(Clone, Copy, Debug)]
pub(in crate::cli) struct Drill(Option<Fault>);

impl Drill {
    pub(in crate::cli) fn parser() -> impl TypedValueParser<Value = Self> {
        let faults = Fault::value_variants().iter().filter_map(Fault::to_possible_value);
        let names = faults.chain([PossibleValue::new("none").help("The shop stays healthy")]);
        PossibleValuesParser::new(names).map(|name| Self(Fault::from_str(&name, false).ok()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Start(Fault),
    End,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Before,
    During { since: Duration },
    After,
}

#[derive(Debug)]
pub(super) struct Script {
    fault: Option<Fault>,
    healthy_for: Duration,
    fault_for: Option<Duration>,
    phase: Phase,
    /// The key that ends the fault, and that brings it back.
    key: &'static str,
    pub(super) has_short_holds: bool,
}

impl Script {
    /// If no drill is named, the script is the tour: a stall that ends by itself.
    pub(super) fn new(plan: &DemoArgs, key: &'static str) -> Self {
        let is_tour = plan.fault.is_none();
        Self {
            fault: plan.fault.map_or(Some(Fault::Stall), |drill| drill.0),
            healthy_for: HEALTHY_FOR[usize::from(is_tour)],
            fault_for: plan.recover_after.or(is_tour.then_some(TOUR_FAULT_FOR)),
            phase: Phase::Before,
            key,
            has_short_holds: false,
        }
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        self.fault
    }

    pub(super) fn advance(&mut self, elapsed: Duration, is_key_pressed: bool) -> Option<Step> {
        let start = (Phase::During { since: elapsed }, Step::Start(self.fault?));
        let (phase, cue) = match self.phase {
            Phase::Before if elapsed >= self.healthy_for => start,
            Phase::During { since } if is_key_pressed || self.fault_for.is_some_and(|it| elapsed - since >= it) => {
                (Phase::After, Step::End)
            }
            Phase::After if is_key_pressed => start,
            _ => return None,
        };
        self.phase = phase;
        Some(cue)
    }

    pub(super) fn narration(&self) -> String {
        const SHOP: &str = "A sample shop is at work in another process, and read from outside.";
        let (key, Some(fault)) = (self.key, self.fault) else { return SHOP.into() };
        let (what, alert) = fault.describe();
        match self.phase {
            Phase::Before => format!("{SHOP} In a moment, something goes wrong."),
            Phase::During { .. } if fault == Fault::CollectorDown => format!(
                "{what}, and raises nothing: Prometheus raises {alert}, or the heartbeats stop. {key} ends the fault."
            ),
            Phase::During { .. } => {
                let holds = if self.has_short_holds { ", sped up here" } else { "" };
                format!("{what}. Watch for {alert}{holds}. {key} ends the fault.")
            }
            Phase::After => {
                format!("The fault is over. {key} brings it back, and `actorscope demo --help` lists others.")
            }
        }
    }
}
