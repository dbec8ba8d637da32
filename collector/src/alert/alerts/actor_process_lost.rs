//! A process died without a clean exit, or keeps doing so.

use std::time::Duration;

use crate::{
    alert::{
        case::{Finding, ProcessCase},
        definition::{AT_ONCE, Definition, Finder, Level, Measure, Recording, Signal, Unit},
    },
    report::{PROCESS_LOST, Severity, Status, catalog},
    text::format::{plural, seconds},
};

pub(crate) static ALERT: Definition = Definition {
    name: PROCESS_LOST,
    runbook: include_str!("../../../runbooks/ActorProcessLost.md"),
    reason: "An unhandled SIGTERM looks like a crash, so one death never pages, and warns only if nothing replaces it.",
    keep_firing_for: Duration::from_mins(1),
    window: Some(Duration::from_mins(15)),
    levels: &[
        Level::warning(
            &DEAD,
            0.0,
            Duration::from_mins(1),
            ["{process} is gone", "{process} died without a clean exit, and no successor has started for {hold}."],
        ),
        Level::critical(
            &CRASHES,
            2.0,
            AT_ONCE,
            [
                "{process} died {value} times in {window}",
                "{process} died without a clean exit {value} times in the last {window}, losing what was queued each time.",
            ],
        ),
    ],
    rank: 70,
    state: "Crashed",
    recording: Recording::AtOnce("{who} died without a clean exit"),
    problems: &[Finder::Process(died), Finder::WhileFiring(Severity::Critical)],
};

static DEAD: Signal = Signal {
    unit: Unit::State,
    includes_threshold: false,
    measure: Measure::Process(|process| (process.status == Status::Crashed).into()),
    promql: |series| format!("{} == 0", series.select(&catalog::PROCESS_UP, &[])),
};

static CRASHES: Signal = Signal {
    unit: Unit::Count,
    includes_threshold: false,
    measure: Measure::ProcessEvents(|process| &process.process_crash_time_seconds.0),
    // Each process of a crash loop may have series of its own, and only the times carry the past from one to the next.
    // They are few, so the counter serves for the higher numbers.
    promql: |series| {
        let (times, seconds) = (catalog::PROCESS_CRASH_TIME.name, series.window_seconds);
        let recent = format!("count without (nth) ({times} > time() - {seconds})");
        let rise = series.rise(&catalog::PROCESS_CRASHES, &[]);
        format!("max without (nth) (\n  {rise}\n  or label_replace({recent}, \"nth\", \"all\", \"\", \"\")\n)")
    },
};

fn died(&ProcessCase { process, all, now }: &ProcessCase<'_>) -> Option<Finding> {
    if process.status != Status::Crashed {
        return None;
    }
    let is_replaced = all.iter().any(|other| other.is_running() && other.has_name_of(process));
    let (severity, then) =
        if is_replaced { (Severity::Warning, " and was replaced") } else { (Severity::Critical, "") };
    let ago = Some(now.since(process.last_seen).as_secs_f64()).filter(|&ago| ago >= 2.0);
    let ago = ago.map(|ago| format!(" {} ago", seconds(ago))).unwrap_or_default();
    let others = Some(process.process_crashes_total.saturating_sub(1)).filter(|&others| others > 0);
    let before = others.map(|it| format!(", after {}", plural(it, "other death", "other deaths"))).unwrap_or_default();
    let (name, state) = (process.name(), process.describe_last_state());
    let text = format!("{name} died without a clean exit{ago}{then}{before}; {state}");
    Some(Finding { severity, size: process.last_seen.millis() as f64, text })
}
