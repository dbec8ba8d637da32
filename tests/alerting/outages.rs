//! The rules across deploys, restarts and outages, in which series begin late, break off, or change their labels.

#![expect(clippy::single_range_in_vec_init, reason = "a series may have one span, or several")]

use std::ops::Range;

use crate::{
    RULES, scene, shipped,
    timeline::{Case, case, check},
};

/// So a window of 5 min is 30 steps, and a `keep_firing_for` of 1 min is 6.
const STEP_SECONDS: i32 = 10;
/// Every case is over by this step.
const END: i32 = 240;
const A_DAY_AGO: i32 = -8640;

const LOST: &str = r#"mailbox_rejected_total{reason="full"}"#;
const RESTARTS: &str = "restarts_total";

/// A series with a sample at each step of the spans, and a stale marker after each span.
fn sampled(spans: &[Range<i32>], value: impl Fn(i32) -> i32) -> String {
    let has = |step| spans.iter().any(|span| span.contains(&step));
    let sample = |step| match (has(step - 1), has(step)) {
        (_, true) => value(step).to_string(),
        (true, false) => "stale".into(),
        (false, false) => "_".into(),
    };
    Vec::from_iter((0..END).map(sample)).join(" ")
}

fn from(step: i32) -> Range<i32> {
    step..END
}

/// A count that jumps at one step.
fn jump(before: i32, at: i32, after: i32) -> impl Fn(i32) -> i32 + Copy {
    move |step| if step < at { before } else { after }
}

impl Case {
    /// Adds a process of `shop` with these labels, and makes it the subject. The other numbers are steps.
    fn process(self, labels: &str, started: i32, spans: &[Range<i32>], last_seen: impl Fn(i32) -> i32) -> Self {
        self.labelled(&format!(r#"actor_system="shop", {labels}"#))
            .with("process_start_time_seconds", &sampled(spans, |_| started * STEP_SECONDS))
            .with("process_last_seen_time_seconds", &sampled(spans, |step| last_seen(step) * STEP_SECONDS))
    }

    /// Adds a process that is seen during the spans.
    fn run(self, name: &str, started: i32, spans: &[Range<i32>]) -> Self {
        self.process(&format!("process={name:?}"), started, spans, |step| step)
    }

    /// Adds a count of the one actor type of a process, which has the process's name.
    fn count(self, name: &str, series: &str, values: &str) -> Self {
        self.labelled(&format!(r#"actor_system="shop", process={name:?}, actor_type={name:?}"#)).with(series, values)
    }

    /// Adds a process, and a count that has a sample whenever the process has.
    fn app(self, name: &str, started: i32, spans: &[Range<i32>], series: &str, count: impl Fn(i32) -> i32) -> Self {
        self.run(name, started, spans).count(name, series, &sampled(spans, count))
    }

    /// Adds a process whose collector pushes during the span, and then says nothing more.
    fn pushed(self, labels: &str, started: i32, span: Range<i32>) -> Self {
        let spans = [span];
        self.process(labels, started, &spans, |step| step).with("process_watched", &sampled(&spans, |_| 1))
    }

    /// Adds a process, at the instance `id`, that has these crashes behind it, the latest first.
    fn after_crashes(self, name: &str, id: &str, span: Range<i32>, crashes: &[i32]) -> Self {
        let (spans, labels) = ([span], format!(r#"actor_system="shop", process={name:?}, instance={id:?}"#));
        let case = self.labelled(&labels).with("process_crashes_total", &sampled(&spans, |_| crashes.len() as i32));
        (1..).zip(crashes).fold(case, |case, (nth, at)| {
            case.with(&format!(r#"process_crash_time_seconds{{nth="{nth}"}}"#), &sampled(&spans, |_| at * STEP_SECONDS))
        })
    }
}

fn check_all(cases: &[Case]) {
    check(&scene(), &shipped(RULES), STEP_SECONDS as u32, cases);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn counts_from_before_the_first_sample_alert_if_they_are_recent() {
    check_all(&[
        case("a new process")
            .app("losing", 8, &[from(10)], LOST, |_| 11)
            .fires("MessagesDropped warning losing", 10..44)
            .app("failing", 8, &[from(10)], RESTARTS, |_| 6)
            .fires("ActorRestartLoop warning failing", 10..44)
            .app("few", 8, &[from(10)], LOST, |_| 10)
            .app("seen-by-a-new-prometheus", A_DAY_AGO, &[from(10)], LOST, |_| 5000)
            .app("just-too-old", -20, &[from(10)], RESTARTS, |_| 70),
        case("a successor with about the count of its predecessor")
            .labelled(r#"actor_system="shop", process="web""#)
            .with("process_start_time_seconds", &sampled(&[from(0)], jump(-86400, 50, 495)))
            .count("web", RESTARTS, &sampled(&[from(0)], jump(7, 50, 8)))
            .fires("ActorRestartLoop warning web", 50..86),
        case("a new type in an old process")
            .run("late", A_DAY_AGO, &[from(0)])
            .count("late", LOST, &sampled(&[from(50)], |_| 11))
            .fires("MessagesDropped warning late", 50..86)
            .run("back-again", A_DAY_AGO, &[from(0)])
            .count("back-again", LOST, &sampled(&[0..10, from(50)], |_| 5000)),
    ]);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn counts_from_an_outage_alert_if_some_window_must_have_had_too_many() {
    let (brief, long) = (&[0..40, from(50)], &[0..40, from(140)]);
    check_all(&[case("the collector is down")
        .app("brief", A_DAY_AGO, brief, LOST, jump(5000, 45, 5011))
        .fires("MessagesDropped warning brief", 50..76)
        .app("long", A_DAY_AGO, long, LOST, jump(5000, 90, 5100))
        .fires("MessagesDropped warning long", 140..176)
        .app("restarts", A_DAY_AGO, long, RESTARTS, jump(70, 90, 170))
        .fires("ActorRestartLoop warning restarts", 140..176)
        .app("old-brief", A_DAY_AGO, brief, LOST, |_| 5000)
        .app("old-long", A_DAY_AGO, long, RESTARTS, |_| 70)
        .app("trickle", A_DAY_AGO, long, LOST, |step| 5000 + step / 3)
        .app("alerted-before", A_DAY_AGO, long, LOST, jump(0, 35, 5000))
        .fires("MessagesDropped warning alerted-before", 35..46)
        .labelled(r#"actor_system="shop", process="successor""#)
        .with("process_start_time_seconds", &sampled(long, jump(-86400, 60, 600)))
        .with("process_last_seen_time_seconds", &sampled(long, |step| step * STEP_SECONDS))
        .count("successor", LOST, &sampled(long, jump(5000, 60, 100)))
        .fires("MessagesDropped warning successor", 140..176)]);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn three_recent_crashes_page_whatever_series_they_are_in() {
    check_all(&[
        case("each process has a random instance id")
            .after_crashes("web", "a", 0..10, &[])
            .after_crashes("web", "b", 10..20, &[9])
            .after_crashes("web", "c", 20..30, &[19, 9])
            .after_crashes("web", "d", from(30), &[29, 19, 9])
            .fires("ActorProcessLost critical", 30..105)
            .after_crashes("slow", "a", 0..100, &[-1, -80])
            .after_crashes("slow", "b", from(100), &[99, -1, -80]),
        case("they came while the collector was down")
            .after_crashes("web", "a", from(50), &[40, 30, 20, -500])
            .fires("ActorProcessLost critical", 50..116)
            .after_crashes("long-ago", "a", from(50), &[-100, -110, -120, -130, -140])
            .after_crashes("twin", "staging", from(0), &[-1, -2])
            .after_crashes("twin", "production", from(0), &[-1, -2]),
    ]);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn a_deploy_raises_no_collector_down_and_a_dead_collector_does() {
    check_all(&[
        // The last push is at step 19. The window passes at 26, and the hold at 38.
        case("deploys, beside a collector that dies")
            .pushed(r#"process="web", service_version="1""#, A_DAY_AGO, 0..20)
            .pushed(r#"process="web", service_version="2""#, 21, from(22))
            .pushed(r#"process="api", instance="random-1""#, A_DAY_AGO, 0..20)
            .process(r#"process="api", instance="random-2""#, 21, &[22..40], |step| step)
            .with("process_watched", &sampled(&[22..40], jump(1, 39, 0)))
            .process(r#"process="old-pod""#, A_DAY_AGO, &[0..20], |step| step)
            .with("process_watched", &sampled(&[0..20], jump(1, 19, 0)))
            .pushed(r#"process="new-pod""#, 15, from(16))
            .process(r#"process="dies""#, A_DAY_AGO, &[0..20, from(60)], |step| step)
            .with("process_watched", &sampled(&[0..20, from(60)], |_| 1))
            .fires("CollectorDown warning", 38..60),
        case("the collector dies just after a deploy, and the app is replaced while it is down")
            .pushed(r#"process="web", instance="random-1""#, A_DAY_AGO, 0..17)
            .pushed(r#"process="web", instance="random-2""#, 17, 18..20)
            .pushed(r#"process="web", instance="random-3""#, 40, from(60))
            .fires("CollectorDown warning", 38..60),
        case("an older and a younger process of the same name live on in other clusters")
            .pushed(r#"process="web", cluster="a""#, A_DAY_AGO, from(0))
            .pushed(r#"process="web", cluster="c""#, -10, from(0))
            .process(r#"process="web", cluster="b""#, -100, &[0..20, from(60)], |step| step)
            .with("process_watched", &sampled(&[0..20, from(60)], |_| 1))
            .fires("CollectorDown warning", 38..60),
    ]);
}

/// That exporter repeats a series' last value until `metric_expiration`, 5 min by default. Prometheus renames the `job`
/// and `instance` that it gives to `exported_job` and `exported_instance`, unless `honor_labels` is on.
#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn a_dead_collector_is_seen_behind_the_opentelemetry_collectors_prometheus_exporter() {
    let exporter = |pod: &str| format!(r#"job="otel", instance="{pod}:8889""#);
    let behind = |pod, name: &str| {
        format!(r#"{}, exported_job="shop", exported_instance={name:?}, process={name:?}"#, exporter(pod))
    };
    let dies = |case: Case, labels: &str, spans: &[Range<i32>]| {
        (case.process(labels, A_DAY_AGO, spans, |step| if step < 100 { step.min(19) } else { step }))
            .with("process_watched", &sampled(spans, |_| 1))
            .fires("CollectorDown warning", 38..100)
    };
    let is_up = |case: Case, labels: &str, span| case.labelled(labels).with_other("up", &sampled(&[span], |_| 1));

    let mut deaths = is_up(case("collectors die"), &exporter("a"), from(0));
    deaths = dies(deaths, &behind("a", "expires"), &[0..50, from(100)]);
    deaths = dies(deaths, &behind("a", "never-expires"), &[from(0)]);
    deaths = dies(deaths, r#"job="shop", instance="honored", process="honored""#, &[0..50, from(100)]);

    let mut deploys = dies(case("the exporter is replaced, and a pod is"), &behind("b", "dies"), &[from(0)]);
    deploys = is_up(is_up(deploys, &exporter("a"), 0..20), &exporter("b"), from(0));
    deploys = deploys.pushed(&behind("a", "web"), A_DAY_AGO, 0..20).pushed(&behind("b", "web"), A_DAY_AGO, from(21));
    // The OpenTelemetry Collector scrapes this one, and passes its `up` on.
    let scraped = format!(r#"{}, exported_job="actorscope", exported_instance="pod""#, exporter("b"));
    deploys = is_up(deploys, &scraped, 0..20).pushed(&format!(r#"{scraped}, process="pod""#), A_DAY_AGO, 0..20);
    check_all(&[deaths, deploys]);
}
