//! Numbers and durations, as people write them.

use std::time::Duration;

/// Parses a number that may have underscores, such as `10_000`.
pub fn whole_number(text: &str) -> Option<u64> {
    text.replace('_', "").parse().ok()
}

/// Parses a duration such as `250ms`, `.5s`, `250MS`, `100 milliseconds` or `1m30s`. A lone `M` keeps its meaning in
/// humantime, which is a month.
///
/// # Errors
/// The text says what to write instead.
pub fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text).ok_or_else(|| {
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        if text.chars().all(is_numeric) {
            format!("{text:?} has no unit; write {text}ms or {text}s")
        } else if text.ends_with(is_numeric) && parse_duration(&format!("{text}s")).is_some() {
            format!("{text:?} ends in a number with no unit; write one, as in {text}s")
        } else {
            format!("{text:?} is not a duration; write one like 250ms, 0.25s or 1m30s")
        }
    })
}

fn parse_duration(text: &str) -> Option<Duration> {
    let text = if text.starts_with('.') { format!("0{text}") } else { text.into() };
    // humantime has no long names for the units below a second.
    let shorten = |text: String, (prefix, unit): (&str, &str)| {
        ["seconds", "second", "s", ""].iter().fold(text, |text, end| text.replace(&format!("{prefix}{end}"), unit))
    };
    let plain = [("milli", "ms"), ("micro", "us"), ("nano", "ns")].into_iter().fold(text.to_ascii_lowercase(), shorten);
    humantime::parse_duration(&text).or_else(|_| humantime::parse_duration(&plain)).ok()
}
