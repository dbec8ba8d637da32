//! The three deployment profiles, and the sampling interval each stands for.

use alloc::string::String;
use core::{fmt, str::FromStr};

/// A named set of defaults, shared by the app and the collector.
///
/// ```
/// use actorscope::Profile;
///
/// let profile: Profile = "staging".parse().unwrap();
/// assert_eq!(profile.queue_latency_snapshot_interval(), 8);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Times one message in 64 of a busy mailbox.
    #[default]
    Production,
    /// Times one message in 8. Also spelt `canary`.
    Staging,
    /// Times every message.
    Development,
}

impl Profile {
    /// The mean gap between two timed messages of a busy mailbox.
    pub const fn queue_latency_snapshot_interval(self) -> u16 {
        match self {
            Self::Production => 64,
            Self::Staging => 8,
            Self::Development => 1,
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Production => "production",
            Self::Staging => "staging",
            Self::Development => "development",
        })
    }
}

impl FromStr for Profile {
    type Err = ParseProfileError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "production" => Ok(Self::Production),
            "staging" | "canary" => Ok(Self::Staging),
            "development" => Ok(Self::Development),
            _ => Err(ParseProfileError(text.into())),
        }
    }
}

/// The text names no [`Profile`].
///
/// ```
/// let error = "test".parse::<actorscope::Profile>().unwrap_err();
/// assert!(error.to_string().contains("is not a profile"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseProfileError(String);

impl fmt::Display for ParseProfileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a profile; use production, staging (or canary) or development", self.0)
    }
}

impl core::error::Error for ParseProfileError {}
