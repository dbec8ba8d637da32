//! How records are written as JSON, and read back.

use std::{
    borrow::Cow,
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{diagnose::Cause, text::format::acts_on_terminal};

/// Declares structs whose fields are keys of the JSON format. Add a field if you must, and never rename or remove one.
///
/// A field that is [`Absent`] is left out, and one that is missing reads as its default. So a report from before a field
/// was added still opens.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub(crate) struct $name {
            $(
                #[serde(skip_serializing_if = "crate::report::Absent::is_absent")]
                $(#[$attribute])*
                pub(crate) $field: $type,
            )*
        }

        impl $crate::report::Absent for $name {}
    )*};
}
pub(crate) use records;

/// What is not measured is left out of the JSON.
pub(crate) trait Absent {
    fn is_absent(&self) -> bool {
        false
    }
}

impl<T> Absent for Option<T> {
    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

macro_rules! always_present {
    ($($type:ty),*) => {$(impl Absent for $type {})*};
}
always_present!(bool, i32, u16, u32, u64, f64, String, Arc<str>, Cow<'static, str>, Cause, UnixTime);
impl<T> Absent for Vec<T> {}

/// A list that most reports have nothing in, and that is left out then.
pub(crate) type Rare<T> = Box<[T]>;

impl<T> Absent for Rare<T> {
    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

/// A moment, which JSON has as Unix time to the millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UnixTime(pub(crate) SystemTime);

impl UnixTime {
    pub(crate) fn now() -> Self {
        Self(SystemTime::now())
    }

    pub(crate) fn from_nanos(nanos: u64) -> Self {
        Self(SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos))
    }

    pub(crate) fn millis(self) -> u64 {
        self.0.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
    }

    pub(crate) fn nanos(self) -> u64 {
        self.0.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
    }

    /// `2026-12-31T03:12:07Z`. A stored file may hold a time past the years that this form has.
    pub(crate) fn rfc3339(self) -> String {
        const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(self.millis()).min(END_OF_9999);
        humantime::format_rfc3339_seconds(time).to_string()
    }

    /// The whole seconds from an earlier moment to this one.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_secs(self.0.duration_since(earlier.0).unwrap_or_default().as_secs())
    }
}

impl Default for UnixTime {
    fn default() -> Self {
        Self(SystemTime::UNIX_EPOCH)
    }
}

impl Serialize for UnixTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.millis() as f64 / 1e3)
    }
}

impl<'de> Deserialize<'de> for UnixTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A stored file may hold any number, and the cast saturates.
        let millis = (f64::deserialize(deserializer)? * 1e3).round() as u64;
        Ok(Self(SystemTime::UNIX_EPOCH + Duration::from_millis(millis)))
    }
}

/// Writes one line of JSON that is safe to print to a terminal, and to put in a web page.
pub(crate) fn write_json(value: &impl Serialize, mut out: impl io::Write) -> io::Result<()> {
    struct Escaping;
    impl serde_json::ser::Formatter for Escaping {
        fn write_string_fragment<W: ?Sized + io::Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
            out.write_all(escape(text).as_bytes())
        }
    }
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, Escaping))?;
    out.write_all(b"\n")
}

/// The same, indented.
#[cfg(feature = "cli")]
pub(crate) fn to_pretty_json(value: &impl Serialize) -> String {
    escape(&serde_json::to_string_pretty(value).expect("every map has text for keys")).into_owned() + "\n"
}

/// These characters occur only inside strings, where JSON lets any be escaped.
#[inline]
fn escape(json: &str) -> Cow<'_, str> {
    if json.bytes().fold(true, |is_plain, byte| is_plain & (byte < 0x7f) & (byte != b'<')) {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c != '\n' && (acts_on_terminal(c) || c == '<') {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped.into()
}
