//! An actor keeps setting messages aside, and takes none back.

use crate::{
    alert::definition::{AT_ONCE, Definition, Finder, Level, Measure, Recording, Signal, Unit},
    report::catalog,
    text::format::{plural, seconds},
};

pub(crate) static ALERT: Definition = Definition {
    name: "StashBacklog",
    runbook: include_str!("../../../runbooks/StashBacklog.md"),
    reason: "An actor stashes while it waits for something, such as a connection. Minutes mean that it is not coming.",
    keep_firing_for: std::time::Duration::from_mins(1),
    window: None,
    levels: &[Level::warning(&GROWING, 60.0, AT_ONCE, WORDS), Level::critical(&GROWING, 180.0, AT_ONCE, WORDS)],
    rank: 45,
    state: "Stash backlog",
    recording: Recording::OnceFiring("The stash of {who} kept growing"),
    problems: &[Finder::MovingActor(|case| {
        let stashed = plural(case.actor.stashed.get().unwrap_or(0), "message", "messages");
        case.past_threshold(|growing| format!("has {stashed} in its stash, which has grown for {}", seconds(growing)))
    })],
};

const WORDS: [&str; 2] = [
    "The stash of {actor} has grown for {value}",
    "{actor}, in {process}, has a backlog in its stash: it has been setting messages aside for {value}, and has taken \
     none back. Its mailbox looks healthy, and no work is done.",
];

static GROWING: Signal = Signal {
    unit: Unit::Seconds,
    includes_threshold: true,
    measure: Measure::Actor(|actor| actor.mailbox_stash_growing_seconds.get()),
    promql: |series| series.select(&catalog::STASH_GROWING, &[]),
};
