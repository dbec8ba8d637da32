//! What is expected of the collector in every example.

use std::{fs, path::Path};

use actorscope_tests::{Metrics, Signal};

use super::{RunningContainer, get_ok, wait_for};

/// Waits until a scrape of the collector, on its usual port, is one of which `holds` is true. Returns that scrape.
#[track_caller]
pub(crate) fn wait_for_metrics(what: &str, holds: impl Fn(&Metrics) -> bool) -> Metrics {
    wait_for(what, || {
        let metrics = Metrics::parse(&get_ok("http://127.0.0.1:9464/metrics")?);
        if holds(&metrics) { Ok(metrics) } else { Err(metrics.to_string()) }
    })
}

/// Kills the app, after which the collector needs every permission that the example gives it: to read the segment, to
/// write a crash report and to remove the segment. Then stops the collector, which must exit cleanly.
pub(crate) fn assert_crash_is_reported_and_cleaned_up(
    app: &mut RunningContainer,
    collector: &mut RunningContainer,
    segments: &Path,
    crashes: &Path,
) {
    wait_for_metrics("the app to be up", |metrics| metrics.values("process_up") == [1.0]);
    assert!(has_file_ending_in(".seg", segments), "the app's segment is not in {}", segments.display());

    // The container's program is the demo, and the shop is its child. The shop exits cleanly if the demo dies first,
    // and a demo that ran on would remove the segment itself. So the demo is frozen while the shop is killed.
    app.signal(Signal::STOP);
    app.signal_child(Signal::KILL);
    app.signal(Signal::KILL);
    app.finish();

    wait_for_metrics("the crash to be counted", |metrics| metrics.values("process_crashes_total") == [1.0]);
    wait_for("a crash report", || match has_file_ending_in(".crash.json", crashes) {
        true => Ok(()),
        false => Err(format!("there is none in {}", crashes.display())),
    });
    wait_for("the collector to remove the ended segment", || match has_file_ending_in(".seg", segments) {
        true => Err(format!("it is still in {}", segments.display())),
        false => Ok(()),
    });

    collector.signal(Signal::TERM);
    let status = collector.finish();
    assert!(status.success(), "at SIGTERM the collector ended with {status}");
}

fn has_file_ending_in(suffix: &str, folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten();
    entries.any(|entry| entry.unwrap().file_name().to_string_lossy().ends_with(suffix))
}
