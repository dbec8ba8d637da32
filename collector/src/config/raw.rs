//! Parses one value as people write it. An error says what to write instead, and the caller adds where the value came
//! from.

use std::{
    ffi::OsString,
    net::SocketAddr,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

use humantime::format_duration;

use super::error::Origin;

/// The longest duration, so that adding a duration to the clock cannot overflow.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// A value from a file, a variable, a flag or code, as it was written.
pub(super) struct RawSetting {
    pub(super) value: OsString,
    pub(super) origin: Origin,
}

impl RawSetting {
    pub(super) fn is_empty(&self) -> bool {
        self.value.as_encoded_bytes().trim_ascii().is_empty()
    }

    pub(super) fn text(&self) -> Result<&str, String> {
        self.value.to_str().map(str::trim).ok_or_else(|| "the value is not UTF-8; set it again as UTF-8".into())
    }

    pub(super) fn path(&self) -> Result<PathBuf, String> {
        let path = Path::new(&self.value);
        if path.starts_with("~") {
            return Err("`~` is not expanded; write the whole path".into());
        }
        if self.value.to_string_lossy().contains("-----BEGIN") {
            return Err("this is the text of a PEM file; save it, and write the file's path".into());
        }
        Ok(match &self.origin {
            Origin::File { path: Some(file), .. } => file.parent().unwrap_or(file).join(path),
            _ => path.into(),
        })
    }

    pub(super) fn address(&self) -> Result<SocketAddr, String> {
        let text = self.text()?;
        text.to_ascii_lowercase().replacen("localhost:", "127.0.0.1:", 1).parse().map_err(|_| {
            format!(
                "{text:?} is not an IP address and port; write 127.0.0.1:9464, or \"[::]:9464\" for every interface"
            )
        })
    }

    pub(super) fn number<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Result<T, String> {
        let text = self.text()?;
        let number = actorscope_yaml::whole_number(text).filter(|number| range.contains(number));
        number.and_then(|number| T::try_from(number).ok()).ok_or_else(|| {
            format!("{text:?} is not allowed; write a whole number from {} to {}", range.start(), range.end())
        })
    }

    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, String> {
        let text = self.text()?;
        let name = text.to_ascii_lowercase().replace('-', "_");
        choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
            let mut names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            let last = names.pop().unwrap_or_default();
            let others = if names.is_empty() { String::new() } else { format!("{} or ", names.join(", ")) };
            format!("{text:?} is not supported; use {others}{last}")
        })
    }

    pub(super) fn duration(&self, shortest: Duration) -> Result<Duration, String> {
        let text = self.text()?;
        let duration = match text.parse() {
            Ok(milliseconds) if self.is_opentelemetry_variable() => Duration::from_millis(milliseconds),
            _ => actorscope_yaml::duration(text)?,
        };
        if duration < shortest {
            Err(format!("{text:?} is too short; write {} or more", format_duration(shortest)))
        } else if duration > LONGEST {
            Err(format!("{text:?} is too long; write {} or less", format_duration(LONGEST)))
        } else {
            Ok(duration)
        }
    }

    /// Parses a timeout. OpenTelemetry's variables write "no limit" as 0.
    pub(super) fn timeout(&self) -> Result<Duration, String> {
        if self.is_opentelemetry_variable() && self.text()? == "0" {
            return Ok(LONGEST);
        }
        self.duration(Duration::from_millis(1))
    }

    pub(super) fn is_opentelemetry_variable(&self) -> bool {
        matches!(self.origin, Origin::Variable(name) if name.starts_with("OTEL_"))
    }
}
