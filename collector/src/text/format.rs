//! Numbers and names as people read them.

use std::{borrow::Cow, time::Duration};

/// Rounded down to about three digits: `26µs`, `5.2ms`, `4m 12s`.
pub(crate) fn time(duration: Duration) -> String {
    let tenths = |tenths: u128, unit: &str| match tenths {
        ..100 if !tenths.is_multiple_of(10) => format!("{}.{}{unit}", tenths / 10, tenths % 10),
        _ => format!("{}{unit}", tenths / 10),
    };
    let (ns, seconds) = (duration.as_nanos(), duration.as_secs());
    match seconds {
        _ if ns == 0 => "0".into(),
        _ if ns < 1_000_000 => tenths(ns / 100, "µs"),
        0 => tenths(ns / 100_000, "ms"),
        1..60 => tenths(ns / 100_000_000, "s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Like [`time`], for a number of seconds from a view. A stored view may hold any number.
pub(crate) fn seconds(seconds: f64) -> String {
    time(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// Formats a duration as the settings write it, such as `1m30s`. Prometheus reads the same form, down to milliseconds.
pub(crate) fn exact_time(duration: Duration) -> String {
    const UNITS: [(&str, u128); 6] = [
        ("h", 3_600_000_000_000),
        ("m", 60_000_000_000),
        ("s", 1_000_000_000),
        ("ms", 1_000_000),
        ("us", 1000),
        ("ns", 1),
    ];
    let mut left = duration.as_nanos();
    let parts = UNITS.into_iter().filter_map(|(unit, ns)| {
        let count = left / ns;
        left %= ns;
        (count > 0).then(|| format!("{count}{unit}"))
    });
    Some(parts.collect::<String>()).filter(|text| !text.is_empty()).unwrap_or_else(|| "0s".into())
}

/// `5,120`.
pub(crate) fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// `1 message is`, `5,120 messages are`.
pub(crate) fn plural(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// Escapes the characters in a user's text that a terminal would act on, or that would reorder a line. A backslash is
/// doubled, so that a name which only looks like such an escape stays distinct.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_spelt_out = |c: char| c == '\\' || acts_on_terminal(c);
    if !text.contains(is_spelt_out) {
        return text.into();
    }
    text.chars().map(|c| if is_spelt_out(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub(crate) fn acts_on_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_never_overstated() {
        let times =
            [0, 260, 26_900, 999_999, 5_290_000, 999_999_999, 5_000_000_000, 252_900_000_000, 7_300_000_000_000];
        let shown = ["0", "0.2µs", "26µs", "999µs", "5.2ms", "999ms", "5s", "4m 12s", "2h 1m"];
        assert_eq!(times.map(|ns| time(Duration::from_nanos(ns))), shown);
    }

    #[test]
    fn exact_times_and_counts_lose_nothing() {
        assert_eq!(
            [0, 500, 90_000, 86_400_000].map(|ms| exact_time(Duration::from_millis(ms))),
            ["0s", "500ms", "1m30s", "24h"]
        );
        assert_eq!([0, 999, 5120, 1_000_007].map(count), ["0", "999", "5,120", "1,000,007"]);
    }

    #[test]
    fn escape_sequences_are_spelt_out() {
        assert_eq!(printable("注文\x1b[2J\n\u{9b}\u{202e}\\"), "注文\\u{1b}[2J\\n\\u{9b}\\u{202e}\\\\");
    }
}
