//! The alerts with a profile and the user's changes laid over them.

use std::{collections::BTreeSet, time::Duration};

use actorscope::Profile;

use super::{
    alerts,
    case::Threshold,
    definition::{Definition, Level},
};
use crate::{report::Severity, text::format::exact_time};

/// One thing that the user has set.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) profile: Option<Profile>,
    pub(crate) actor_type: Option<String>,
    pub(crate) alert: &'static str,
    pub(crate) severity: Option<Severity>,
    pub(crate) edit: Edit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Edit {
    Switch(bool),
    /// Setting a threshold also switches the rule on.
    Threshold(f64),
    Hold(Duration),
    KeepFiring(Duration),
    Window(Duration),
}

/// One severity of one alert, for some actor types.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) alert: &'static Definition,
    pub(crate) level: &'static Level,
    pub(crate) types: Types,
    pub(crate) is_on: bool,
    pub(crate) threshold: f64,
    pub(crate) hold: Duration,
    pub(crate) keep_firing_for: Duration,
    pub(crate) window: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Types {
    AllBut(Vec<String>),
    Only(String),
}

/// The rules in force, in the order of the alerts. Those that are off are among them.
#[derive(Clone, Debug)]
pub(crate) struct Rules(Vec<Rule>);

impl Rules {
    /// Of two changes to one thing, the more specific wins: first by actor type, then by profile, then by severity.
    pub(crate) fn new(profile: Profile, changes: &[Change]) -> Self {
        let mut changes: Vec<_> = changes.iter().filter(|it| it.profile.is_none_or(|only| only == profile)).collect();
        changes.sort_by_key(|it| {
            (it.actor_type.is_some(), it.profile.is_some(), it.severity.is_some(), matches!(it.edit, Edit::Switch(_)))
        });
        let types: BTreeSet<_> = changes.iter().filter_map(|change| change.actor_type.as_ref()).collect();

        let mut rules = Vec::new();
        for (alert, level) in alerts::ALL.iter().flat_map(|&alert| alert.levels.iter().map(move |level| (alert, level)))
        {
            let resolve = |actor_type: Option<&String>| {
                let applies = |change: &&&Change| {
                    change.alert == alert.name
                        && change.severity.is_none_or(|severity| severity == level.severity)
                        && (change.actor_type.is_none() || change.actor_type.as_ref() == actor_type)
                };
                changes.iter().filter(applies).fold(Rule::new(alert, level, profile), |rule, it| rule.edited(it.edit))
            };
            let general = resolve(None);
            let special: Vec<_> = (types.iter().map(|&name| (name.clone(), resolve(Some(name)))))
                .filter(|(_, rule)| rule.settings() != general.settings())
                .collect();
            rules
                .push(Rule { types: Types::AllBut(special.iter().map(|(name, _)| name.clone()).collect()), ..general });
            rules.extend(special.into_iter().map(|(name, rule)| Rule { types: Types::Only(name), ..rule }));
        }
        Self(rules)
    }

    pub(crate) fn all(&self) -> &[Rule] {
        &self.0
    }

    pub(crate) fn on(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(|rule| rule.is_on)
    }

    /// An alert's rules for one actor type, or for those that have no settings of their own.
    pub(crate) fn of<'a>(&'a self, alert: &'a str, actor_type: Option<&'a str>) -> impl Iterator<Item = &'a Rule> {
        let covers = move |rule: &Rule| match actor_type {
            Some(name) => rule.covers(name),
            None => matches!(rule.types, Types::AllBut(_)),
        };
        self.0.iter().filter(move |rule| rule.alert.name == alert && covers(rule))
    }

    /// The lowest threshold that is in force for an alert.
    pub(crate) fn lowest(&self, alert: &Definition) -> Option<f64> {
        self.on().filter(|rule| rule.alert.name == alert.name).map(|rule| rule.threshold).reduce(f64::min)
    }
}

impl Rule {
    pub(crate) fn covers(&self, actor_type: &str) -> bool {
        match &self.types {
            Types::AllBut(names) => names.iter().all(|name| name != actor_type),
            Types::Only(name) => name == actor_type,
        }
    }

    pub(super) fn as_threshold(&self) -> Threshold {
        Threshold { value: self.threshold, is_inclusive: self.level.signal.includes_threshold }
    }

    /// The blanks of its texts that are the same for every alert that it raises.
    pub(crate) fn blank(&self, name: &str) -> String {
        match name {
            "threshold" => self.level.signal.unit.exact(self.threshold),
            "hold" => exact_time(self.hold),
            "window" => exact_time(self.window),
            _ => unreachable!("an alert has a blank named {name}"),
        }
    }

    fn new(alert: &'static Definition, level: &'static Level, profile: Profile) -> Self {
        Self {
            alert,
            level,
            types: Types::AllBut(Vec::new()),
            is_on: true,
            threshold: level.threshold(profile),
            hold: level.hold,
            keep_firing_for: alert.keep_firing_for,
            window: alert.window.unwrap_or_default(),
        }
    }

    fn edited(self, edit: Edit) -> Self {
        match edit {
            Edit::Switch(is_on) => Self { is_on, ..self },
            Edit::Threshold(threshold) => Self { threshold, is_on: true, ..self },
            Edit::Hold(hold) => Self { hold, ..self },
            Edit::KeepFiring(keep_firing_for) => Self { keep_firing_for, ..self },
            Edit::Window(window) => Self { window, ..self },
        }
    }

    fn settings(&self) -> Option<impl PartialEq + use<>> {
        self.is_on.then_some((self.threshold, self.hold, self.keep_firing_for, self.window))
    }
}
