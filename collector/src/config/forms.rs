//! The forms that a setting's value takes: how each is read, how it is shown, and what it allows, in words.

use std::{net::SocketAddr, ops::RangeInclusive, path::PathBuf, time::Duration};

use humantime::format_duration;

use super::raw::RawSetting;

type Parse<T> = Box<dyn Fn(&RawSetting) -> Result<T, String> + Send + Sync>;
type Show<T> = Box<dyn Fn(&T) -> Option<String> + Send + Sync>;

pub(super) struct Form<T> {
    pub(super) parse: Parse<T>,
    /// Gives YAML on one line, or `None` for a value that is unset.
    pub(super) show: Show<T>,
    /// The allowed values, in words. It is empty if the setting's meaning already makes them clear.
    pub(super) allowed: String,
}

impl<T: 'static> Form<T> {
    pub(super) fn new(
        parse: impl Fn(&RawSetting) -> Result<T, String> + Send + Sync + 'static,
        show: impl Fn(&T) -> String + Send + Sync + 'static,
    ) -> Self {
        Self { parse: Box::new(parse), show: Box::new(move |value| Some(show(value))), allowed: String::new() }
    }

    fn allowing(self, allowed: String) -> Self {
        Self { allowed, ..self }
    }

    /// Turns this form into one for a setting that may be unset.
    pub(super) fn optional(self) -> Form<Option<T>> {
        let Self { parse, show, allowed } = self;
        Form { parse: Box::new(move |raw| parse(raw).map(Some)), show: Box::new(move |it| show(it.as_ref()?)), allowed }
    }
}

pub(super) fn number<T: TryFrom<u64> + ToString + 'static>(range: RangeInclusive<u64>) -> Form<T> {
    let allowed = format!("{} to {}", range.start(), range.end());
    Form::new(move |raw| raw.number(range.clone()), T::to_string).allowing(allowed)
}

pub(super) fn duration(shortest: Duration) -> Form<Duration> {
    let allowed = if shortest.is_zero() { String::new() } else { format!("`{}` or more", format_duration(shortest)) };
    Form::new(move |raw| raw.duration(shortest), show_duration).allowing(allowed)
}

pub(super) fn timeout() -> Form<Duration> {
    Form::new(RawSetting::timeout, show_duration)
}

fn show_duration(duration: &Duration) -> String {
    format_duration(*duration).to_string().replace(' ', "")
}

pub(super) fn choice<T: Copy + PartialEq + Sync>(choices: &'static [(&'static str, T)]) -> Form<T> {
    let show = |value: &T| choices.iter().find(|choice| choice.1 == *value).map_or("", |choice| choice.0).to_owned();
    let names = Vec::from_iter(choices.iter().map(|choice| format!("`{}`", choice.0)));
    Form::new(|raw| raw.choice(choices), show).allowing(names.join(", "))
}

pub(super) fn address() -> Form<SocketAddr> {
    Form::new(RawSetting::address, |address| scalar(&address.to_string()))
}

pub(super) fn path() -> Form<Option<PathBuf>> {
    Form::new(RawSetting::path, |path| scalar(&path.display().to_string())).optional()
}

/// Text as YAML: quoted only where that is needed, and always on one line, so that a comment can follow.
pub(super) fn scalar(text: &str) -> String {
    match serde_saphyr::to_string(&text) {
        Ok(yaml) if yaml.lines().count() == 1 => yaml.trim_end().into(),
        _ => format!("{text:?}"),
    }
}
