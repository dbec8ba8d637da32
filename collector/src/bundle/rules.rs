//! The rules in force as a Prometheus rule file. Nothing in it depends on whether the data was scraped or pushed.

use std::{fmt::Write, time::Duration};

use crate::{
    Config,
    alert::{
        Rule, Types,
        table::{self, DEGRADATIONS, Signal, Unit},
    },
    catalog::{self, Metric},
    report::Cause,
    words::exact_time,
};

/// Prometheus' default of a minute would be longer than most holds.
const SLOWEST_INTERVAL: Duration = Duration::from_secs(10);
/// How long a collector that has fallen silent is remembered, when it pushed and when it was scraped.
const PUSHER_MEMORY: &str = "1h";
const TARGET_MEMORY: &str = "1d";

const USER_QUEUE: &str = r#"queue_kind="user""#;

pub(super) fn file(config: &Config) -> String {
    let rules = &config.alerts.rules;
    let shortest_hold = rules.on().map(|rule| rule.hold).filter(|hold| !hold.is_zero()).min();
    let interval = shortest_hold.unwrap_or(SLOWEST_INTERVAL).clamp(Duration::from_secs(1), SLOWEST_INTERVAL);
    let mut text = format!(
        "# actorscope's alerts for the {} profile, for Prometheus 2.42 or later.\n\
         # Written by `actorscope bundle`. To change a threshold, set it under `alerts` in the settings and run that again.\n\
         groups:\n  - name: actorscope\n    interval: {}\n    rules:\n",
        config.profile,
        exact_time(interval),
    );
    let mut last_alert = "";
    for rule in rules.on() {
        if std::mem::replace(&mut last_alert, rule.alert.name) != rule.alert.name {
            let _ = writeln!(text, "\n      # {}", rule.alert.reason);
        }
        text.extend(entry(rule, config).lines().map(|line| format!("      {line}\n")));
    }
    text
}

fn entry(rule: &Rule, config: &Config) -> String {
    let block = |indent: &str, text: String| text.lines().map(|line| format!("\n{indent}{line}")).collect::<String>();
    let mut text = format!("- alert: {}\n  expr: |-{}\n", rule.alert.name, block("    ", expression(rule)));
    for (key, time) in [("for", rule.hold), ("keep_firing_for", rule.keep_firing_for)] {
        if !time.is_zero() {
            let _ = writeln!(text, "  {key}: {}", exact_time(time));
        }
    }
    let _ = writeln!(text, "  labels:\n    severity: {}", rule.level.severity.as_str());
    // The alert has this label anyway, but promtool takes rules with one name and the same labels for duplicates.
    if let Types::Only(name) = &rule.types {
        let _ = writeln!(text, "    actor_type: {}", quoted(&name.replace("{{", r#"{{ "{{" }}"#)));
    }
    text += "  annotations:\n";
    let cause =
        rule.level.signal.is_of_actor().then(|| ("cause", with_stall_info(r#"{{ label "cause" $stall }}"#, "")));
    let words = [("summary", rule.level.summary), ("description", rule.level.description)];
    let words = words.map(|(key, words)| (key, table::fill(&words.replace(". ", ".\n"), &|name| blank(rule, name))));
    for (key, template) in words.into_iter().chain(cause) {
        let _ = writeln!(text, "    {key}: >-{}", block("      ", template));
    }
    text + &format!("    runbook_url: \"{}\"\n", config.alerts.runbook_url(rule.alert.name))
}

fn expression(rule: &Rule) -> String {
    let types = match &rule.types {
        Types::AllBut(names) => names.iter().map(|name| format!("actor_type!={}", quoted(name))).collect(),
        Types::Only(name) => vec![format!("actor_type={}", quoted(name))],
    };
    let select = |metric: &Metric, matchers: &[&str]| {
        let matchers: Vec<_> = matchers.iter().copied().chain(types.iter().map(String::as_str)).collect();
        if matchers.is_empty() { metric.name.into() } else { format!("{}{{{}}}", metric.name, matchers.join(", ")) }
    };
    // Dropping a metric's own labels leaves the actor's, and those that the deployment adds.
    let plain = |metric: &Metric, matchers: &[&str]| {
        format!("max without ({}) ({})", metric.labels.join(", "), select(metric, matchers))
    };
    let window = exact_time(rule.window);
    // `increase` extrapolates, and would make three crashes of two.
    let rise = |metric, matchers: &[&str]| format!("({0} - min_over_time({0}[{window}]))", select(metric, matchers));

    let value = match rule.level.signal {
        Signal::Suspended => return format!("{} == 1", select(&catalog::SUSPENSION_STATE, &[])),
        Signal::Deadlocked => {
            // Where a series cannot end, a stall that is over has another value than 1.
            let current = format!("{} == 1", select(&catalog::STALL_INFO, &[r#"cause="deadlock""#]));
            return format!("max without ({}) ({current})", catalog::STALL_INFO.labels.join(", "));
        }
        Signal::Dead => return format!("{} == 0", catalog::PROCESS_UP.name),
        Signal::Silent => {
            let (polls, watched) = (catalog::POLLS.name, catalog::PROCESS_WATCHED.name);
            return format!(
                "(up == 0 and on (job, instance) last_over_time({polls}[{TARGET_MEMORY}]))\nor (\n  \
                 last_over_time({watched}[{PUSHER_MEMORY}]) == 1\n  unless last_over_time({watched}[{window}])\n  \
                 unless on (job, instance) last_over_time(up[{PUSHER_MEMORY}])\n)"
            );
        }
        Signal::DwellP95 => plain(&catalog::DWELL_PERCENTILE, &[USER_QUEUE, r#"percentile="p95""#]),
        Signal::Length => plain(&catalog::QUEUE_LENGTH, &[USER_QUEUE]),
        Signal::Stalled => select(&catalog::STALLED, &[]),
        Signal::HandlerRunning => select(&catalog::HANDLER_RUNNING, &[]),
        Signal::Fill => {
            format!("{}\n/ ({} > 0)", plain(&catalog::QUEUE_LENGTH, &[USER_QUEUE]), select(&catalog::CAPACITY, &[]))
        }
        Signal::Losses => {
            let rejected = rise(&catalog::REJECTED, &[r#"reason=~"full|timeout""#]);
            format!("sum without (reason) (\n  {}\n  or {rejected}\n)", rise(&catalog::DROPPED, &[]))
        }
        Signal::Restarts => rise(&catalog::RESTARTS, &[]),
        Signal::Crashes => rise(&catalog::PROCESS_CRASHES, &[]),
        Signal::Degraded => {
            let values = [
                select(&catalog::UNTRACKED, &[]),
                rise(&catalog::SAMPLES_LOST, &[]),
                select(&catalog::SERIES_LIMITED, &[]),
                select(&catalog::UNREADABLE_SEGMENTS, &[]),
            ];
            let named = |(value, reason)| format!(r#"label_replace({value}, "reason", "{reason}", "", "")"#);
            format!("(\n  {}\n)", values.iter().zip(DEGRADATIONS).map(named).collect::<Vec<_>>().join("\n  or "))
        }
    };
    format!("{value} {} {}", if rule.level.signal.includes_threshold() { ">=" } else { ">" }, rule.threshold)
}

/// A string that PromQL and YAML read alike, without the `%{…}` that vmalert expands.
fn quoted(name: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_alphanumeric() || c == ' ' || (c.is_ascii_graphic() && c != '%') => c.into(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}

/// A blank of the table's texts, as a Go template.
fn blank(rule: &Rule, name: &str) -> String {
    const PROCESS: &str = "{{ $labels.actor_system }} on {{ $labels.process }}";
    match (name, rule.level.signal) {
        ("actor", _) => "{{ $labels.actor_type }}/{{ $labels.pid }}".into(),
        ("type", _) => "{{ $labels.actor_type }}".into(),
        ("reason", _) => "{{ $labels.reason }}".into(),
        ("process", Signal::Degraded | Signal::Silent) => {
            ["{{ if $labels.process }}", PROCESS, "{{ else }}the apps at {{ $labels.instance }}{{ end }}"].concat()
        }
        ("process", _) => PROCESS.into(),
        ("value", signal) => match signal.unit() {
            Unit::Seconds => "{{ $value | humanizeDuration }}".into(),
            Unit::Share => "{{ $value | humanizePercentage }}".into(),
            Unit::Count | Unit::State => r#"{{ printf "%.0f" $value }}"#.into(),
        },
        ("behind", _) => {
            let behind = table::fill(table::BEHIND, &|label| format!(r#"{{{{ label "{label}" $stall }}}}"#));
            let cause = Cause::WaitingOnActor.as_str();
            with_stall_info(&format!("{{{{ if eq (label \"cause\" $stall) \"{cause}\" }}}}{behind}{{{{ end }}}}"), "")
        }
        ("why", _) => {
            let sentence =
                |cause| table::fill(table::why(cause), &|label| format!(r#"{{{{ label "{label}" $stall }}}}"#));
            let case = |cause: Cause| {
                format!(
                    "\n{{{{- if eq (label \"cause\" $stall) \"{}\" }}}}{}{{{{ end }}}}",
                    cause.as_str(),
                    sentence(Some(cause))
                )
            };
            with_stall_info(&Cause::ALL.map(case).concat(), &sentence(None))
        }
        _ => rule.blank(name),
    }
}

/// The cause is looked up as the annotation is written. As a label, it would restart the hold each time it changed.
fn with_stall_info(body: &str, otherwise: &str) -> String {
    let labels = catalog::STALL_INFO.scope.labels();
    let matchers = labels.iter().map(|label| format!("{label}=%q")).collect::<Vec<_>>().join(",");
    let values = labels.iter().map(|label| format!("$labels.{label}")).collect::<Vec<_>>().join(" ");
    let query = format!("printf \"{}{{{matchers}}} == 1\"\n{values} | query", catalog::STALL_INFO.name);
    let otherwise = if otherwise.is_empty() { String::new() } else { format!("\n{{{{- else }}}}{otherwise}") };
    format!("{{{{ with {query} }}}}{{{{ $stall := first . }}}}{body}{otherwise}{{{{ end }}}}")
}
