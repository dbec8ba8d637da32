//! The Collector dashboard, which shows whether the data in the other two dashboards can be trusted.
//!
//! The collector's own metrics are only scraped and belong to no process, so `instance` tells collectors apart.

use serde_json::json;

use super::{
    layout::Dashboard,
    panel::{Panel, unit::*},
    query::{PROCESS, max_by, quantile, rate, sum_by},
    table::column,
};
use crate::alert::AlertSettings;

const LEGEND: &str = "{{actor_system}} on {{process}}";

pub(super) fn dashboard(alerts: &AlertSettings) -> Dashboard {
    let about = "Whether the other dashboards can be trusted. The sections marked \"scraped\" show every collector, \
                 whatever the variables choose, and are empty where data arrives by OTLP alone.";
    Dashboard::new("actorscope-collector", "Collector", about, PROCESS)
        .section("Is every process watched?")
        .row([processes(alerts)])
        .row(coverage(alerts))
        .section("Is anything unmeasured?")
        .row(blind_spots(alerts))
        .section("Are the collectors well? (scraped)")
        .row(health(alerts))
        .section("Do they keep up? (scraped)")
        .row(polls())
        .section("Do metrics and alerts get out? (scraped)")
        .row(exports())
        .row(deliveries(alerts))
}

fn gauge(metric: &str) -> String {
    PROCESS.each(&PROCESS.select(metric, &[]))
}

fn own(metric: &str) -> String {
    format!("actorscope_collector_{metric}")
}

fn data_age() -> String {
    format!("time() - {}", PROCESS.each(&format!("timestamp({})", PROCESS.select("process_watched", &[]))))
}

fn processes(alerts: &AlertSettings) -> Panel {
    let any = [Some(1.0), None];
    let columns = vec![
        column("Dead", COUNT, format!("1 - {}", gauge("process_up"))).limits(any),
        column("Unwatched", COUNT, format!("1 - {}", gauge("process_watched"))).limits(any),
        column("Data age", SECONDS, data_age()),
        column("Since start", SECONDS, format!("time() - {}", gauge("process_start_time_seconds"))),
        column("Deaths", COUNT, format!("round({})", PROCESS.each(&PROCESS.rise("process_crashes_total")))).limits(any),
        column("Untracked", COUNT, gauge("untracked_mailboxes")).limits(any),
        column("Times 1 in", COUNT, gauge("snapshot_interval")),
    ];
    Panel::table("Which processes are there?", "No process is reported", PROCESS.0, columns)
        .about(
            "Normally every process that you run has a row, and no cell is coloured. Deaths are those in the time \
             range. The last column is the mean gap between two timed messages of a busy mailbox.",
        )
        .runbook(alerts, "ActorProcessLost")
        .runbook(alerts, "CollectorDown")
}

fn coverage(alerts: &AlertSettings) -> [Panel; 2] {
    [
        Panel::graph("How many processes are watched?", COUNT)
            .about("Normally all that you run. A step down is a process that ended, or a collector that stopped.")
            .line("{{actor_system}}", &sum_by("actor_system", &gauge("process_watched")))
            .runbook(alerts, "CollectorDown"),
        Panel::graph("How old is the newest data?", SECONDS)
            .about(
                "Normally under one scrape or export interval. A ramp means that OTLP exports have stopped, and that \
                 the other dashboards show old values as current. A failed scrape is a gap instead.",
            )
            .line(LEGEND, &data_age())
            .runbook(alerts, "CollectorDown"),
    ]
}

fn blind_spots(alerts: &AlertSettings) -> [Panel; 2] {
    [
        Panel::graph("Are mailboxes untracked?", COUNT)
            .about(
                "Mailboxes past a limit or out of shared memory. Normally 0. They work, but no alert can fire for \
                 them.",
            )
            .line(LEGEND, &gauge("untracked_mailboxes"))
            .runbook(alerts, "TelemetryDegraded"),
        Panel::graph("Are samples lost?", PER_SECOND)
            .about(
                "Samples overwritten before a poll read them. Normally 0. Times lose precision; counts of messages \
                 stay exact.",
            )
            .line(LEGEND, &PROCESS.each(&PROCESS.rate("samples_lost_total", &[])))
            .runbook(alerts, "TelemetryDegraded"),
    ]
}

fn health(alerts: &AlertSettings) -> [Panel; 3] {
    let answers = format!("up and on (instance) last_over_time({}[1d])", own("processes"));
    [
        Panel::graph("Does each collector answer?", COUNT)
            .about("Whether the scrape succeeded, for each target that was a collector in the day before. Normally 1.")
            .line("{{instance}}", &max_by("instance", &answers))
            .field("decimals", 0.into())
            .runbook(alerts, "CollectorDown"),
        Panel::graph("Can it read every segment?", COUNT)
            .about(
                "Normally none is unreadable. Each one that is hides a whole process; the collector's log has the \
                 reason.",
            )
            .line("{{instance}}: read", &own("processes"))
            .line("{{instance}}: unreadable", &own("unreadable_segments"))
            .runbook(alerts, "TelemetryDegraded"),
        Panel::graph("Does it leave series out?", COUNT)
            .about("Processes that have reached `series_per_process`. Normally 0. Healthy actors are left out first.")
            .line("{{instance}}", &own("series_limited_processes"))
            .runbook(alerts, "TelemetryDegraded"),
    ]
}

fn polls() -> [Panel; 3] {
    let buckets = rate(&own("poll_duration_seconds_bucket"));
    [
        Panel::latency("How long does a poll take?")
            .about(
                "One poll of one segment. It grows with the number of mailboxes, and is normally far under the poll \
                 interval.",
            )
            .line("{{instance}}: p50", &quantile(0.5, &["instance"], &buckets))
            .line("{{instance}}: p99", &quantile(0.99, &["instance"], &buckets)),
        Panel::graph("How much of its time goes to polls?", SHARE)
            .about("Normally a few percent at most. Near 100%, polls run late and samples can be lost.")
            .line("{{instance}}", &rate(&own("poll_duration_seconds_sum"))),
        Panel::graph("How often does it poll?", SECONDS)
            .about(
                "The gap between polls of the busiest process. By default 250 ms, and up to 1 s while all are quiet.",
            )
            .line("{{instance}}", &own("poll_interval_seconds")),
    ]
}

fn exports() -> [Panel; 2] {
    [
        Panel::graph("Do OTLP requests succeed?", PER_SECOND)
            .about("Normally only successes; empty without OTLP export. The collector's log has a failure's cause.")
            .line("{{instance}}: {{result}}", &rate(&own("exports_total")))
            .line("{{instance}}: retry", &rate(&own("export_retries_total"))),
        Panel::graph("Does the back end keep the points?", PER_SECOND)
            .about(
                "Normally all are accepted. The back end refused the rejected ones; the dropped ones were in a failed \
                 request.",
            )
            .line("{{instance}}: {{result}}", &rate(&own("export_points_total"))),
    ]
}

fn deliveries(alerts: &AlertSettings) -> [Panel; 2] {
    // Until the first success the timestamp is 0, which would give an age of decades.
    let never =
        json!([{"type": "range", "options": {"from": 1e9, "to": null, "result": {"text": "never", "color": "red"}}}]);
    let age = format!("time() - min({})", own("export_last_success_timestamp_seconds"));
    [
        Panel::stat("How long since an OTLP request succeeded?", SECONDS, &age)
            .about(
                "For the collector that is furthest behind. Normally under one export interval plus one scrape \
                 interval.",
            )
            .field("mappings", never)
            .runbook(alerts, "CollectorDown"),
        Panel::graph("Do alerts reach Alertmanager?", PER_SECOND)
            .about("Normally only successes, which the heartbeat keeps above 0; empty without `--alertmanager`.")
            .line("{{instance}}: {{result}}", &rate(&own("alert_posts_total")))
            .runbook(alerts, "CollectorDown"),
    ]
}
