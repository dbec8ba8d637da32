//! A quarter of an hour of churn, kills, restarts and outages, which has to end with flat memory and counts that balance.
//!
//! `cargo test -p actorscope-tests --test soak -- --nocapture` runs it, and prints the memory of each minute.
//! `ACTORSCOPE_SOAK_ROUNDS=2` makes it twice as long.

use std::time::{Duration, Instant};

use actorscope_tests::{App, MockBehaviour, OtlpMock, Scene, Source, wait_until};

const MINUTES: usize = 15;
/// The back end's behaviour in each minute. The first third has no outage, because it is the baseline for the rest.
const BEHAVIOURS: [MockBehaviour; MINUTES] = {
    use MockBehaviour::{Down, Garbage, Hanging, Healthy, Throttling};
    [
        Healthy, Healthy, Healthy, Healthy, Healthy, Down, Down, Down, Healthy, Hanging, Hanging, Throttling, Garbage,
        Garbage, Healthy,
    ]
};

/// The successive processes with one name, and the counts that the collector should have for them.
struct RestartedApp {
    name: &'static str,
    app: App,
    churned: u64,
    waiting: u64,
    crashes: u64,
    lost: u64,
}

impl RestartedApp {
    fn new(scene: &Scene, name: &'static str) -> Self {
        let mut app = scene.app_with(&[("ACTORSCOPE_PROCESS", name), ("ACTORSCOPE_SNAPSHOT_INTERVAL", "64")]);
        app.run("unbounded jobs j-1; churn visit 1; crowd session 1000");
        Self { name, app, churned: 1, waiting: 0, crashes: 0, lost: 0 }
    }

    fn work(&mut self, random: &mut fastrand::Rng) {
        let (sent, churned) = (random.u64(..500), random.u64(..200));
        let received = random.u64(..=self.waiting + sent);
        self.app.run(&format!("send j-1 {sent}; recv j-1 {received}; churn visit {churned}; sleep 30"));
        (self.waiting, self.churned) = (self.waiting + sent - received, self.churned + churned);
    }

    fn restart(&mut self, scene: &Scene, is_killed: bool) {
        if is_killed {
            self.app.process.kill();
            (self.crashes, self.lost) = (self.crashes + 1, self.lost + self.waiting);
        } else {
            assert!(self.app.end("return").success());
        }
        *self = Self { crashes: self.crashes, lost: self.lost, ..Self::new(scene, self.name) };
    }

    fn counts(&self) -> String {
        let Self { name, churned, waiting, .. } = self;
        let visits = format!(r#"process="{name}",actor_type="visit""#);
        format!(
            "stopped_total{{{visits}}} {churned}
             mailbox_enqueued_total{{{visits}}} {}
             mailbox_dequeued_total{{{visits}}} {}
             mailbox_dropped_total{{{visits},reason=\"abandoned\"}} {}
             mailbox_queued_messages{{process=\"{name}\",actor_type=\"jobs\"}} {waiting}\n",
            5 * churned,
            3 * churned,
            2 * churned
        )
    }

    fn counts_and_deaths(&self) -> String {
        let Self { name, crashes, lost, .. } = self;
        let process = format!(r#"{{process="{name}"}}"#);
        format!(
            "{}process_crashes_total{process} {crashes}\nprocess_lost_messages_total{process} {lost}\n",
            self.counts()
        )
    }
}

#[test]
fn memory_stays_flat_and_counts_balance() {
    let scene = Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"));
    let mut backend = OtlpMock::accepting();
    let defaults = [
        ("mailbox_metrics_poll_interval", "250ms"),
        ("mailbox_metrics_max_poll_interval", "1s"),
        ("listing.min_age", "5s"),
        ("window", "1m"),
    ];
    let (endpoint, peers) = (backend.endpoint.clone(), format!("[{}]", backend.endpoint));
    let outputs = [("otlp.endpoint", &*endpoint), ("otlp.export_interval", "1s"), ("alertmanager.urls", &*peers)];
    // One app runs throughout, so that its memory can be measured. The other is killed every minute.
    let (steady, mut killed) =
        (scene.collector_with(&[&defaults[..], &outputs].concat()), scene.collector_with(&defaults));
    let mut lineages = ["lasting", "first", "second"].map(|name| RestartedApp::new(&scene, name));
    let (mut random, mut footprints, mut channels) = (fastrand::Rng::with_seed(1), Vec::new(), 0);

    let rounds = std::env::var("ACTORSCOPE_SOAK_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a number"));
    for behaviour in BEHAVIOURS.repeat(rounds) {
        backend.set(behaviour);
        let minute = Instant::now();
        while minute.elapsed() < Duration::from_secs(60) {
            (0..20).for_each(|_| lineages.iter_mut().for_each(|lineage| lineage.work(&mut random)));
            steady.expect(&lineages.iter().map(RestartedApp::counts_and_deaths).collect::<String>());
            killed.expect(&lineages.iter().map(RestartedApp::counts).collect::<String>());
            let victim = &mut lineages[random.usize(1..3)];
            channels += victim.churned;
            victim.restart(&scene, random.u8(..4) > 0);
        }
        killed.process.kill();
        killed = scene.collector_with(&defaults);
        if behaviour == MockBehaviour::Healthy {
            backend.expect(&lineages.iter().map(RestartedApp::counts_and_deaths).collect::<String>());
            wait_until("the heartbeat", || !backend.alerts().is_empty());
        }
        wait_until("the dead segments to go", || scene.segments().len() == lineages.len());
        let segments_kib = scene.segments().iter().map(|path| path.metadata().unwrap().len()).sum::<u64>() / 1024;
        let ((collector_kib, descriptors), (app_kib, _)) =
            (steady.process.footprint(), lineages[0].app.process.footprint());
        println!(
            "{behaviour:?}: collector {collector_kib} KiB and {descriptors} descriptors, app {app_kib} KiB, segments {segments_kib} KiB"
        );
        footprints.push([collector_kib, app_kib, segments_kib, descriptors as u64]);
    }

    let (crashes, lost) = lineages.iter().fold((0, 0), |(crashes, lost), it| (crashes + it.crashes, lost + it.lost));
    println!("{} channels came and went; {crashes} kills lost {lost} messages", channels + lineages[0].churned);
    // The collector's charts fill for the first quarter of an hour.
    let growths = [("the collector's KiB", 2048), ("the app's KiB", 64), ("the segments' KiB", 0), ("descriptors", 4)];
    for (column, (what, growth)) in growths.into_iter().enumerate() {
        let highest = |minutes: &[[u64; 4]]| minutes.iter().map(|minute| minute[column]).max().unwrap();
        let (early, late) = (highest(&footprints[..MINUTES / 3]), highest(&footprints[MINUTES / 3..]));
        assert!(late <= early + growth, "{what}: {early} before the outages, and {late} later");
    }
}
