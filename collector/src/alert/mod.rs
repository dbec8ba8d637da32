//! The alerts. Each has one file in `alerts/`, and `rules` lays the user's settings over them.
//!
//! From the same rules, `evaluate` fires alerts, `problems` and `states` tell the views what is wrong, and the bundle
//! writes what Prometheus evaluates.

pub(crate) mod alerts;
mod case;
mod definition;
mod evaluate;
mod last_look;
mod problems;
pub(crate) mod promql;
mod rise;
mod roles;
mod rules;
pub(crate) mod runbook;
mod settings;
mod standstill;
mod states;
pub(crate) mod template;
mod type_pattern;

pub(crate) use definition::{Definition, Recording, Unit};
pub(crate) use evaluate::Evaluator;
pub(crate) use last_look::WatchedCounts;
#[cfg(feature = "cli")]
pub(crate) use rules::Types;
pub(crate) use rules::{Change, Edit, Rule, Rules};
pub(crate) use settings::{ALERT_BLANK, AlertSettings};
pub(crate) use states::assign_to_stored;
pub(crate) use type_pattern::TypePattern;
