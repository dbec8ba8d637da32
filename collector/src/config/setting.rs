//! What one row of the table of settings is made of.

use std::ffi::OsString;

use super::{
    ConfigError,
    alerts::AlertsDraft,
    error::Origin,
    forms::Form,
    otlp::OtlpDraft,
    raw::RawSetting,
    settings::{Config, Flags},
    unexpanded::{self, Unexpanded},
};

/// Settings that are each valid alone, and have not been checked against each other.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) config: Config,
    pub(super) otlp: OtlpDraft,
    pub(super) alerts: AlertsDraft,
    pub(super) unexpanded: Unexpanded,
}

type Read = Box<dyn Fn(&mut Draft, &RawSetting) -> Result<(), String> + Send + Sync>;
type Show = Box<dyn Fn(&mut Draft) -> Option<String> + Send + Sync>;
type Swap = Box<dyn Fn(&mut Draft, &mut Draft) + Send + Sync>;
type FlagValue = fn(&Flags) -> Option<OsString>;

pub(super) struct Setting {
    /// Dots separate the sections. The rows of a section stand together.
    pub(super) key: &'static str,
    /// The environment variables for the setting. The first one that is set wins.
    pub(super) variables: &'static [&'static str],
    /// For the export of logs, it goes before those.
    pub(super) logs_variable: Option<&'static str>,
    pub(super) flag: Option<(&'static str, FlagValue)>,
    pub(super) shape: Shape,
    read: Read,
    /// Gives the value as YAML on one line, or `None` if it is unset.
    pub(super) show: Show,
    /// Exchanges the setting's value between two drafts.
    pub(super) swap: Swap,
    pub(super) help: Help,
}

/// What the file may hold for a setting.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Scalar,
    /// A list in the file, and `a,b` in a variable.
    List,
    /// A map in the file, and `a=1,b=2` in a variable. The function adds one pair to the draft. The values may be secrets.
    Pairs(fn(&mut Draft, &str, &str) -> Result<(), String>),
}

#[cfg_attr(not(test), expect(dead_code, reason = "a test writes the templates and the manual's tables"))]
pub(super) struct Help {
    pub(super) meaning: &'static str,
    pub(super) allowed: String,
    /// The default in words, where it is not one plain value.
    pub(super) default: Option<&'static str>,
    /// A value for the templates, where the default gives none.
    pub(super) example: Option<&'static str>,
}

impl Setting {
    /// A setting that is one field of the draft.
    pub(super) fn new<T: 'static>(
        key: &'static str,
        Form { parse, show, allowed }: Form<T>,
        field: fn(&mut Draft) -> &mut T,
        meaning: &'static str,
    ) -> Self {
        Self {
            key,
            variables: &[],
            logs_variable: None,
            flag: None,
            shape: Shape::Scalar,
            read: Box::new(move |draft, raw| parse(raw).map(|value| *field(draft) = value)),
            show: Box::new(move |draft| show(field(draft))),
            swap: Box::new(move |one, other| std::mem::swap(field(one), field(other))),
            help: Help { meaning, allowed, default: None, example: None },
        }
    }

    pub(super) fn variables(self, variables: &'static [&'static str]) -> Self {
        Self { variables, ..self }
    }

    pub(super) fn by_signal(self, (variables, of_logs): (&'static [&'static str], &'static str)) -> Self {
        Self { variables, logs_variable: Some(of_logs), ..self }
    }

    /// The value of its flag, or else of the first of these variables that is set.
    pub(super) fn winner<'a>(
        &self,
        flags: &Flags,
        variables: impl IntoIterator<Item = &'a &'static str>,
        env: &dyn Fn(&str) -> Option<OsString>,
    ) -> Option<RawSetting> {
        let flag = self.flag.iter().map(|&(name, value)| (Origin::Flag(name), value(flags)));
        let variables = variables.into_iter().map(|&name| (Origin::Variable(name), env(name)));
        flag.chain(variables)
            .find_map(|(origin, value)| Some(RawSetting { value: value?, origin }).filter(|raw| !raw.is_empty()))
    }

    pub(super) fn flag(self, name: &'static str, value: FlagValue) -> Self {
        Self { flag: Some((name, value)), ..self }
    }

    pub(super) fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// Overrides how the value is shown, for a setting whose effective value differs from its field.
    pub(super) fn shown_as(self, show: fn(&Config) -> Option<String>) -> Self {
        Self { show: Box::new(move |draft| show(&draft.config)), ..self }
    }

    pub(super) fn by_default(self, default: &'static str) -> Self {
        Self { help: Help { default: Some(default), ..self.help }, ..self }
    }

    pub(super) fn example(self, example: &'static str) -> Self {
        Self { help: Help { example: Some(example), ..self.help }, ..self }
    }

    /// Whether the list has its key, or a section that holds it.
    pub(super) fn is_among(&self, keys: &[&str]) -> bool {
        keys.iter().filter_map(|key| self.key.strip_prefix(key)).any(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

impl Draft {
    pub(super) fn set(&mut self, setting: &Setting, raw: RawSetting) -> Result<(), ConfigError> {
        let value = raw.value.to_string_lossy();
        (setting.read)(self, &raw).map_err(|problem| match unexpanded::describe(&value) {
            Some(cause) => raw.origin.refuse(setting.key, format_args!("{cause}: {problem}")),
            None => raw.origin.refuse(setting.key, problem),
        })?;
        self.unexpanded.forget(setting.key);
        self.unexpanded.check(setting.key, &raw.origin, &value);
        self.config.origins.set(setting.key, raw.origin);
        Ok(())
    }

    /// Rebuilds a draft from a finished configuration, so that its settings can be shown.
    pub(super) fn of(config: &Config) -> Self {
        Self {
            config: config.clone(),
            otlp: config.otlp.as_ref().map(OtlpDraft::of).unwrap_or_default(),
            ..Self::default()
        }
    }
}
