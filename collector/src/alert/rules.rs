//! The alerts with a profile and the user's changes laid over them.

use std::{collections::BTreeSet, time::Duration};

use actorscope::Profile;

use super::{
    alerts,
    case::Threshold,
    definition::{Definition, Level, OwnThreshold, Signal},
    type_pattern::TypePattern,
};
use crate::{
    report::{ActorReport, Severity},
    text::format::exact_time,
};

/// One thing that the user has set.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) profile: Option<Profile>,
    pub(crate) actor_type: Option<TypePattern>,
    /// `None` stands for every alert that is about an actor type.
    pub(crate) alert: Option<&'static str>,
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
    set_for: SetFor,
    pub(crate) hold: Duration,
    pub(crate) keep_firing_for: Duration,
    pub(crate) window: Duration,
}

/// For whom the user has written a rule's threshold. The more specific it is, the more mailboxes it applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SetFor {
    Nobody,
    AllTypes,
    Type,
}

/// The actor types that a rule covers. Of the rules for one severity of an alert, exactly one covers each type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types {
    /// `None` in the general rule.
    pub(crate) only: Option<TypePattern>,
    /// These have rules of their own, which win.
    pub(crate) except: Vec<TypePattern>,
}

/// The rules in force, in the order of the alerts. Those that are off are among them.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    rules: Vec<Rule>,
    type_keys: BTreeSet<TypePattern>,
}

impl Rules {
    /// Of two changes to one thing, the more specific wins: first by actor type, then by profile, then by alert, then by
    /// severity.
    pub(crate) fn new(profile: Profile, changes: &[Change]) -> Self {
        let inherited = Vec::from_iter(changes.iter().filter_map(Change::inherited));
        let changes = inherited.iter().map(|it| (it, false)).chain(changes.iter().map(|it| (it, true)));
        let mut changes: Vec<_> = changes.filter(|(it, _)| it.profile.is_none_or(|only| only == profile)).collect();
        changes.sort_by_key(|&(it, is_written)| {
            let is_switch = matches!(it.edit, Edit::Switch(_));
            (&it.actor_type, it.profile.is_some(), it.alert.is_some(), is_written, it.severity.is_some(), is_switch)
        });
        let changes = Vec::from_iter(changes.into_iter().map(|(change, _)| change));

        let mut rules = Vec::new();
        for &alert in alerts::ALL {
            let changes = Vec::from_iter(changes.iter().copied().filter(|change| change.is_about(alert)));
            rules.extend(
                alert.levels.iter().flat_map(|level| split_by_type(&Rule::new(alert, level, profile), &changes)),
            );
        }
        Self { rules, type_keys: changes.iter().filter_map(|change| change.actor_type.clone()).collect() }
    }

    /// The keys of `actor_types` in this profile, even those that change nothing.
    pub(crate) fn type_keys(&self) -> &BTreeSet<TypePattern> {
        &self.type_keys
    }

    pub(crate) fn all(&self) -> &[Rule] {
        &self.rules
    }

    pub(crate) fn on(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.is_on)
    }

    /// An alert's rules for one actor type, or for those that have no settings of their own.
    pub(crate) fn of<'a>(&'a self, alert: &'a str, actor_type: Option<&'a str>) -> impl Iterator<Item = &'a Rule> {
        let covers = move |rule: &Rule| match actor_type {
            Some(name) => rule.covers(name),
            None => rule.types.only.is_none(),
        };
        self.rules.iter().filter(move |rule| rule.alert.name == alert && covers(rule))
    }

    /// The lowest threshold that is in force for an alert.
    pub(crate) fn lowest(&self, alert: &Definition) -> Option<f64> {
        self.on().filter(|rule| rule.alert.name == alert.name).map(|rule| rule.threshold).reduce(f64::min)
    }
}

/// The general rule, and then one for each key that needs its own. `changes` are the alert's, the weakest first.
fn split_by_type(default: &Rule, changes: &[&Change]) -> Vec<Rule> {
    // A key starts from the settings of the patterns that include it.
    let resolve = |key: Option<&TypePattern>| {
        let applies = |change: &&&Change| {
            change.severity.is_none_or(|severity| severity == default.level.severity)
                && change.actor_type.as_ref().is_none_or(|wider| key.is_some_and(|key| wider.includes(key)))
        };
        let rule = Rule { types: Types { only: key.cloned(), except: Vec::new() }, ..default.clone() };
        changes.iter().filter(applies).fold(rule, |rule, change| rule.edited(change, default.threshold))
    };
    let mut rules = vec![resolve(None)];
    for key in BTreeSet::from_iter(changes.iter().filter_map(|change| change.actor_type.as_ref())) {
        let rule = resolve(Some(key));
        let overlaps = |weaker: &Rule| weaker.types.only.as_ref().is_none_or(|other| other.overlaps(key));
        if rules.iter().any(|weaker| overlaps(weaker) && weaker.settings() != rule.settings()) {
            rules.iter_mut().filter(|weaker| overlaps(weaker)).for_each(|weaker| weaker.types.except.push(key.clone()));
            rules.push(rule);
        }
    }
    rules
}

impl Change {
    fn inherited(&self) -> Option<Self> {
        Some(Self { alert: Some(alerts::follower(self.alert?)?.name), ..self.clone() })
    }

    fn is_about(&self, alert: &Definition) -> bool {
        self.alert.map_or(alert.levels[0].signal.is_of_type(), |name| name == alert.name)
    }
}

impl Rule {
    pub(crate) fn covers(&self, actor_type: &str) -> bool {
        let Types { only, except } = &self.types;
        only.iter().all(|key| key.matches(actor_type)) && !except.iter().any(|key| key.matches(actor_type))
    }

    /// What its threshold is compared with.
    pub(crate) fn signal(&self) -> &'static Signal {
        match (self.level.narrower, self.set_for) {
            (Some([by_default, _]), SetFor::Nobody) => by_default,
            (Some([_, if_set_for_all]), SetFor::AllTypes) => if_set_for_all,
            _ => self.level.signal,
        }
    }

    /// Whether it is a type's rule that would cover more mailboxes if the threshold that it inherits were written for it.
    pub(crate) fn inherits_narrowly(&self) -> bool {
        self.types.only.is_some() && self.level.narrower.is_some() && self.set_for != SetFor::Type
    }

    pub(super) fn reaches_plain_channels(&self) -> bool {
        self.set_for != SetFor::Nobody
    }

    pub(crate) fn own_threshold(&self) -> Option<&'static OwnThreshold> {
        self.level.own_threshold.filter(|_| self.set_for != SetFor::Type)
    }

    pub(super) fn threshold_for(&self, actor: Option<&ActorReport>) -> Threshold {
        let own = self.own_threshold().zip(actor).and_then(|(own, actor)| (own.of)(actor));
        Threshold { value: own.unwrap_or(self.threshold), is_inclusive: self.level.signal.includes_threshold }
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
            types: Types::default(),
            is_on: true,
            threshold: level.threshold(profile),
            set_for: SetFor::Nobody,
            hold: level.hold,
            keep_firing_for: alert.keep_firing_for,
            window: alert.window.unwrap_or_default(),
        }
    }

    fn edited(self, change: &Change, default_threshold: f64) -> Self {
        let set_for = |threshold| match change.actor_type {
            _ if self.level.narrower.is_none() => SetFor::Nobody,
            Some(_) => SetFor::Type,
            // A file that was copied from a template, or from what `check` prints, asks for nothing new.
            None if threshold == default_threshold => SetFor::Nobody,
            None if threshold > default_threshold && self.level.widens_only_if_lowered => SetFor::Nobody,
            None => SetFor::AllTypes,
        };
        match change.edit {
            Edit::Switch(is_on) => Self { is_on, ..self },
            Edit::Threshold(threshold) => Self { threshold, set_for: set_for(threshold), is_on: true, ..self },
            Edit::Hold(hold) => Self { hold, ..self },
            Edit::KeepFiring(keep_firing_for) => Self { keep_firing_for, ..self },
            Edit::Window(window) => Self { window, ..self },
        }
    }

    fn settings(&self) -> Option<impl PartialEq + use<>> {
        let reach = (std::ptr::from_ref(self.signal()), self.own_threshold().is_some());
        self.is_on.then_some((reach, self.threshold, self.hold, self.keep_firing_for, self.window))
    }
}
