//! `actorscope dump` names the guilty actor with no sidecar running, and says why when it cannot.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    time::Instant,
};

use actorscope_tests::{App, Process, Scene, eventually, get, word};
use serde_json::{Value, json};

use crate::scene;

/// Markup, an escape sequence, a line end and wide characters.
pub(crate) const HOSTILE: &str = "<b>注文\x1b[2J\n";

/// `payments/p-3` takes a `Charge` and never ends it, with 5,120 messages behind it.
pub(crate) fn stall(app: &mut App) {
    app.run("probe payments p-3; enqueue p-3 user 5121; dequeue p-3 user 1; start-handler p-3 Charge");
}

/// What it printed: standard output on success, and standard error otherwise.
pub(crate) fn dump(scene: &Scene, args: &[&str]) -> Result<String, String> {
    let mut process = Process::spawn(scene.actorscope(&["dump"]).args(args).env("ACTORSCOPE_DIR", scene.dir()));
    if process.finish().success() { Ok(process.stdout()) } else { Err(process.stderr()) }
}

pub(crate) fn dump_json(scene: &Scene, args: &[&str]) -> Value {
    serde_json::from_str(&dump(scene, &[args, &["--json"]].concat()).unwrap()).unwrap()
}

#[test]
fn started_in_the_middle_of_a_stall_it_leads_with_the_actor_and_gives_its_real_ages() {
    let scene = scene();
    let mut app = scene.app();
    app.run("channel orders o-1 8");
    let before = Instant::now();
    stall(&mut app);
    app.run("sleep 6000");

    let text = dump(&scene, &[]).unwrap();
    let (first, rest) = text.split_once('\n').unwrap();
    assert!(first.starts_with("WARNING  payments/p-3 has been in Charge for "), "{text}");
    assert!(first.ends_with("; 5,120 messages are queued behind it; runbook: MailboxStalled"), "{text}");
    assert!(rest.find("\npayments/p-3 ").unwrap() < rest.find("\norders/o-1 ").unwrap(), "{text}");

    let with = |alerts: &str| dump(&scene, &["--config", scene.write("alerts.yml", alerts).to_str().unwrap()]).unwrap();
    assert!(with("alerts: {MailboxStalled: 5s}").starts_with("CRITICAL payments/p-3"));
    assert!(with("alerts: {actor_types: {payments: {MailboxStalled: 15m}}}").starts_with("No problems"));

    let report = dump_json(&scene, &["--type", "payments"]);
    let actor = &report["processes"][0]["actor_types"][0]["actors"][0];
    for age in ["handler_running_seconds", "mailbox_oldest_message_age_seconds", "mailbox_stalled_seconds"] {
        assert!((5.9..before.elapsed().as_secs_f64()).contains(&actor[age].as_f64().unwrap()), "{age} in {actor}");
    }
    assert_eq!(actor["stall_info"], json!({"cause": "handler", "message_type": "Charge", "root": "payments/p-3"}));
    assert_eq!(report["version"], 1);
}

#[test]
fn a_consumer_that_hangs_after_the_last_send_and_a_frozen_app_are_problems() {
    let scene = scene();
    let mut app = scene.app();
    app.run("channel orders o 1024; send o 200; recv o 1; sleep 1200");
    let alerts = scene.write("alerts.yml", "alerts: {MailboxStalled: 1s}");
    let text = dump(&scene, &["--config", alerts.to_str().unwrap(), "--pid", "orders/o"]).unwrap();
    let first = text.lines().next().unwrap();
    assert!(first.contains("orders/o has") && first.ends_with("runbook: MailboxStalled"), "{text}");

    app.run("recv o 199");
    app.process.freeze();
    let text = dump(&scene, &[]).unwrap();
    assert!(text.starts_with("CRITICAL shop on web is frozen") && text.contains("runbook: ProcessFrozen"), "{text}");
}

#[test]
fn a_channel_that_merely_holds_messages_is_no_problem_and_gets_a_note() {
    let scene = scene();
    let mut app = scene.app();
    app.run("channel tokens t 8; send t 8; sleep 200");
    let settings = scene.write("quick.yml", "stalled_after: 100ms");
    let text = dump(&scene, &["--config", settings.to_str().unwrap()]).unwrap();
    assert!(text.starts_with("No problems.\n") && text.contains("\ntokens/t is at rest: "), "{text}");
}

#[test]
fn the_json_is_the_sidecars_and_names_values_as_the_metrics_do() {
    let (scene, documented) = (scene(), include_str!("../../docs/metrics/json.md"));
    let (mut app, collector) = (scene.app(), scene.collector());
    stall(&mut app);
    app.run("channel orders o-1 8; send o-1 9");
    let served = eventually("a stall in the sidecar's report", || {
        let text = get(&collector.url("/api/report"))?.1;
        let has_stall = |report: &Value| report["processes"][0]["actor_types"][1]["mailboxes_stalled"] == 1;
        Some(serde_json::from_str::<Value>(&text).unwrap()).filter(has_stall).ok_or(text)
    });
    let metrics = get(&collector.url("/metrics")).unwrap().1;
    let dumped = dump_json(&scene, &[]);
    for report in [&served, &dumped] {
        let [payments, orders] = [0, 1].map(|nth| &report["processes"][0]["actor_types"][nth]);
        assert_eq!(payments["actors"][0]["mailbox_queue_length"], json!({"user": 5120}));
        assert_eq!(orders["actors"][0]["mailbox_capacity"], 8);
        assert!(orders["actors"][0].get("handler_running_seconds").is_none(), "what is not measured is absent");
        assert_eq!(orders["mailbox_rejected_total"]["full"], 1);
        let records = [&report["processes"][0], payments, &payments["actors"][0], orders, &orders["actors"][0]];
        for key in records.iter().flat_map(|record| record.as_object().unwrap().keys()) {
            let is_metric = metrics.contains(&format!("\nnexus_actor_{key}{{"));
            assert!(is_metric || !key.starts_with("mailbox"), "{key} is no metric");
            assert!(is_metric || documented.contains(&format!("\"{key}\"")), "{key} is not documented");
        }
    }
}

#[test]
fn a_filter_reaches_any_actor_and_one_that_matches_nothing_says_what_there_is() {
    let scene = scene();
    let mut app = scene.app();
    app.run("crowd session 3000; channel orders o-1 8");
    let rows = |args: &[&str]| {
        let text = dump(&scene, args).unwrap();
        (
            Vec::from_iter(
                text.lines().filter_map(|line| Some(line.split_once('/')?.1.split(' ').next()?.to_owned())).skip(1),
            ),
            text,
        )
    };
    let (shown, text) = rows(&[]);
    assert!(shown.len() == 30 && text.contains("the worst 30 of 3,001"), "{text}");
    assert_eq!(rows(&["--pid", "session-2999"]).0, ["session-2999"]);
    assert_eq!(rows(&["--system", "shop", "--process", "web", "--type", "orders"]).0, ["o-1"]);
    assert_eq!(rows(&["--all"]).0.len(), 3001);
    assert!(dump(&scene, &["--type", "order"]).unwrap_err().contains("the actor types are: orders, session"));
    assert!(dump(&scene, &["--process", "api"]).unwrap_err().contains("the processes are: shop on web"));
}

#[test]
fn names_stay_text_and_wide_ones_line_up() {
    let scene = scene();
    let mut app = scene.app();
    let name = word(HOSTILE);
    app.run(&format!(
        "probe {name} a; enqueue a user 2000; dequeue a user 1; start-handler a {name}; unbounded plain b"
    ));
    let text = dump(&scene, &[]).unwrap();
    assert!(!text.contains('\x1b') && text.contains(r"<b>注文\u{1b}[2J\n/a"), "{text}");
    let row = |start: &str| text.lines().find(|line| line.starts_with(start)).unwrap().replace(['注', '文'], "..");
    assert_eq!(row("<b>").find(" 1999 ").unwrap() + 5, row("ACTOR").find("QUEUE").unwrap() + 5, "{text}");

    let json = dump(&scene, &["--json"]).unwrap();
    assert!(!json.contains(['\x1b', '<']));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["processes"][0]["actor_types"][0]["actor_type"], HOSTILE);
}

#[test]
fn with_nothing_to_read_it_says_where_it_looked_and_what_to_do() {
    let scene = scene();
    let dir = scene.dir().display().to_string();
    let error = dump(&scene, &[]).unwrap_err();
    assert!(error.contains(&format!("{dir} does not exist")) && error.contains("actorscope::init"), "{error}");
    fs::create_dir(scene.dir()).unwrap();
    assert!(dump(&scene, &[]).unwrap_err().contains(&format!("{dir} has no segment")));
    fs::write(scene.dir().join("notes.seg"), "x".repeat(4096)).unwrap();
    assert!(dump(&scene, &[]).unwrap_err().contains("notes.seg: it is not an actorscope segment"));
}

#[test]
#[cfg(target_os = "linux")]
fn for_a_permission_problem_it_names_the_owner_and_the_mode() {
    let scene = scene();
    let _app = scene.app();
    for path in [scene.segments().remove(0), scene.dir()] {
        let before = fs::metadata(&path).unwrap().permissions();
        fs::set_permissions(&path, Permissions::from_mode(0o200)).unwrap();
        let mut command = scene.actorscope(&["dump"]);
        // SAFETY: `prctl` is a bare system call. It drops the two capabilities that let root ignore a file's mode, and
        // fails for other users.
        unsafe { command.pre_exec(|| Ok(_ = [1, 2].map(|capability| libc::prctl(libc::PR_CAPBSET_DROP, capability)))) };
        let mut process = Process::spawn(command.arg("--dir").arg(scene.dir()));
        let (status, owner) = (process.finish(), rustix::process::geteuid().as_raw());
        fs::set_permissions(&path, before).unwrap();
        let error = process.stderr();
        assert!(
            !status.success() && error.contains(&format!("owner {owner},")) && error.contains("mode 200"),
            "{error}"
        );
    }
}

#[test]
fn a_file_that_is_no_report_is_refused_with_the_reason() {
    let scene = scene();
    let refusal = |text: &str| dump(&scene, &[scene.write("given", text).to_str().unwrap()]).unwrap_err();
    assert!(refusal(r#"{"version": 2, "processes": []}"#).contains("version 2, but this reads 1; upgrade"));
    assert!(refusal(r#"{"version": 1}"#).contains("it is not a report"));
    assert!(refusal(r#"{"version": 1, "processes": ["#).contains("EOF while parsing"));
    assert!(dump(&scene, &["missing.json"]).unwrap_err().contains("cannot read missing.json: No such file"));
}
