//! `actorscope demo` shows a working shop, and leaves nothing behind however it ends.

use std::{
    os::unix::process::CommandExt,
    path::PathBuf,
    time::{Duration, Instant},
};

use actorscope_tests::{Metrics, Process, Scene, Signal, Source, eventually, has_ended, scrape, wait_until};
use serde_json::Value;

use crate::scene;

struct Demo {
    process: Process,
    url: String,
    shop_id: i32,
    dir: PathBuf,
}

impl Demo {
    fn start(scene: &Scene, more: &[&str]) -> Self {
        let args = ["demo", "--listen", "127.0.0.1:0", "--log-format", "json", "--log-level", "info"];
        Self::spawn(scene.actorscope(&args).args(more))
    }

    fn spawn(command: &mut std::process::Command) -> Self {
        let process = Process::spawn(command.process_group(0));
        let word_after = |lead: &str| {
            let find = || Some(process.stdout().split_once(lead)?.1.split_whitespace().next()?.to_owned());
            eventually(&format!("the demo to print {lead:?}"), || find().ok_or_else(String::new))
        };
        let (url, shop_id) = (word_after("Metrics: "), word_after("as process ").trim_matches('.').parse().unwrap());
        wait_until("the demo's first log line", || !process.stderr().is_empty());
        let started: Value = serde_json::from_str(process.stderr().lines().next().unwrap()).unwrap();
        let dir = started["dir"].as_str().unwrap().into();
        Self { process, url, shop_id, dir }
    }

    /// Waits until orders have passed through the whole shop.
    fn wait_for_business(&self) {
        self.expect(
            r#"process_up{actor_system="shop"} 1
               mailbox_dequeued_total{actor_type="orders",queue_kind="user"} >= 1
               mailbox_dequeued_total{actor_type="email"} >= 1"#,
        );
        assert!(self.dir.is_dir() && !has_ended(self.shop_id));
    }

    fn has_printed_a_table(&self) -> bool {
        let stdout = self.process.stdout();
        ["\nACTOR ", "\norders/", "\npayments/p-1 "].iter().all(|row| stdout.contains(row))
    }

    #[track_caller]
    fn assert_ends_cleanly(&mut self) {
        assert!(self.process.finish().success());
        assert!(has_ended(self.shop_id), "the shop is still running");
        assert!(!self.dir.exists(), "{} is still there", self.dir.display());
        assert!(!self.process.stderr().contains("without a clean exit"), "the shop crashed");
    }
}

impl Source for Demo {
    fn name(&self) -> String {
        "the demo".into()
    }

    fn metrics(&self) -> Metrics {
        scrape(&self.url)
    }
}

#[test]
fn the_demo_prints_a_table_and_ends_by_itself_after_its_duration() {
    let scene = scene();
    let before = Instant::now();
    let mut demo = Demo::start(&scene, &["--duration", "4s"]);
    demo.assert_ends_cleanly();
    assert!(before.elapsed() >= Duration::from_secs(4));
    assert!(demo.url.starts_with("http://127.0.0.1:") && demo.has_printed_a_table());
}

#[test]
fn the_demo_serves_metrics_until_ctrl_c() {
    let scene = scene();
    let mut demo = Demo::start(&scene, &[]);
    demo.wait_for_business();
    wait_until("a table", || demo.has_printed_a_table());
    demo.process.signal_group(Signal::INT);
    demo.assert_ends_cleanly();
}

#[test]
fn a_killed_demo_leaves_no_process_and_no_folder() {
    let scene = scene();
    let mut demo = Demo::start(&scene, &[]);
    demo.wait_for_business();
    demo.process.kill();
    wait_until("the shop to end", || has_ended(demo.shop_id));
    assert!(!demo.dir.exists(), "{} is still there", demo.dir.display());
}

#[test]
fn the_demo_keeps_out_of_a_real_collectors_folder_and_port() {
    let scene = scene();
    let (_app, collector) = (scene.app(), scene.collector());
    scene.write("real.yml", &format!("{{dir: {}, listen: '{}'}}", scene.dir().display(), collector.address));
    let mut command =
        scene.actorscope(&["demo", "--config", "real.yml", "--log-format", "json", "--log-level", "info"]);
    let mut demo = Demo::spawn(command.env("ACTORSCOPE_DIR", scene.dir()));
    demo.wait_for_business();
    demo.metrics().assert(r#"process_up{process="web"} absent"#);
    collector.after_more_polls().assert(r#"mailboxes{actor_type="orders"} absent"#);
    demo.process.signal(Signal::TERM);
    demo.assert_ends_cleanly();
}
