//! When the demo's fault starts and ends, and what it says meanwhile.

use std::time::Duration;

use clap::{
    ValueEnum,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};

use super::Fault;
use crate::cli::args::Plan;

/// The healthy spell before a drill, and before the tour's incident.
const HEALTHY_FOR: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(6)];
/// Long enough for the alert to fire and be read.
const TOUR_FAULT_FOR: Duration = Duration::from_secs(18);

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
pub(super) enum Cue {
    Start(Fault),
    End,
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Before,
    During { since: Duration },
    After,
}

#[derive(Debug)]
pub(super) struct Script {
    fault: Option<Fault>,
    healthy_for: Duration,
    fault_for: Option<Duration>,
    act: Act,
    /// The key that ends the fault, and that brings it back.
    key: &'static str,
    pub(super) has_short_holds: bool,
}

impl Script {
    /// With no drill named, it is the tour.
    pub(super) fn new(plan: &Plan, key: &'static str) -> Self {
        let is_tour = plan.fault.is_none();
        Self {
            fault: plan.fault.map_or(Some(Fault::Stall), |drill| drill.0),
            healthy_for: HEALTHY_FOR[usize::from(is_tour)],
            fault_for: plan.recover_after.or(is_tour.then_some(TOUR_FAULT_FOR)),
            act: Act::Before,
            key,
            has_short_holds: false,
        }
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        self.fault
    }

    pub(super) fn advance(&mut self, elapsed: Duration, is_key_pressed: bool) -> Option<Cue> {
        let start = (Act::During { since: elapsed }, Cue::Start(self.fault?));
        let (act, cue) = match self.act {
            Act::Before if elapsed >= self.healthy_for => start,
            Act::During { since } if is_key_pressed || self.fault_for.is_some_and(|it| elapsed - since >= it) => {
                (Act::After, Cue::End)
            }
            Act::After if is_key_pressed => start,
            _ => return None,
        };
        self.act = act;
        Some(cue)
    }

    pub(super) fn story(&self) -> String {
        const SHOP: &str = "A sample shop is at work in another process, and read from outside.";
        let (key, Some(fault)) = (self.key, self.fault) else { return SHOP.into() };
        let (what, alert) = fault.story();
        match self.act {
            Act::Before => format!("{SHOP} In a moment, something goes wrong."),
            Act::During { .. } if fault == Fault::CollectorDown => format!(
                "{what}, and raises nothing: Prometheus raises {alert}, or the heartbeats stop. {key} ends the fault."
            ),
            Act::During { .. } => {
                let holds = if self.has_short_holds { ", sped up here" } else { "" };
                format!("{what}. Watch for {alert}{holds}. {key} ends the fault.")
            }
            Act::After => {
                format!("The fault is over. {key} brings it back, and `actorscope demo --help` lists others.")
            }
        }
    }
}
