//! The shipped rules, with their shipped holds, judged by promtool on what the two real exporters put out.
//!
//! An incident is played on the manual clock, and each route is read every 15 s of it. A series that an export leaves
//! out gets no stale marker, just as in a back end that it is pushed to.

use std::{collections::BTreeMap, path::Path, time::Duration};

use actorscope::{QueueKind::User, Stamp};
use actorscope_tests::{Age, Metrics, Source, promtool};
use serde_json::{Value, json};

use crate::{
    scene,
    shop::{Shop, send, take},
};

const STEP: Duration = Duration::from_secs(15);
const DWELL: Duration = Duration::from_millis(30);
/// The incident outlasts the longest hold, which is dwell's 5 min.
const INCIDENT_STEPS: u32 = 23;
/// The time after the incident outlasts dwell's window and the longest `keep_firing_for`, 3 min in all, but is shorter
/// than a back end's look-back of 5 min.
const AFTERMATH_STEPS: u32 = 15;

/// Every alert at the end of the incident: its name, its severity, and the actor's type and pid.
const FIRING: [[&str; 4]; 15] = [
    ["MailboxBacklog", "warning", "orders", "o-1"],
    ["MailboxBacklog", "critical", "orders", "o-1"],
    ["MailboxDwellHigh", "warning", "search", "s-1"],
    ["MailboxDwellHigh", "critical", "search", "s-1"],
    ["MailboxSuspended", "warning", "mailer", "m-1"],
    ["MailboxStalled", "critical", "payments", "p-1"],
    ["HandlerStuck", "warning", "payments", "p-1"],
    ["ActorDeadlock", "critical", "ledger", "l-1"],
    ["ActorDeadlock", "critical", "stock", "k-1"],
    ["MailboxStalled", "critical", "ledger", "l-1"],
    ["MailboxStalled", "critical", "stock", "k-1"],
    ["AskUnanswered", "critical", "ledger", "l-1"],
    ["AskUnanswered", "critical", "stock", "k-1"],
    ["HandlerStuck", "warning", "ledger", "l-1"],
    ["HandlerStuck", "warning", "stock", "k-1"],
];

#[derive(Clone, Copy)]
enum Ending {
    ActorsRecover,
    ActorsStop,
    CollectorIsDropped,
}

/// What the meter's and the recorder's exporters put out at each step.
fn play(process: &'static str, ending: Ending) -> [Vec<Metrics>; 2] {
    let (mut shop, mut readings) = (Shop::open(process), [Vec::new(), Vec::new()]);
    let mut read = |shop: &mut Shop, time| {
        shop.pass(time);
        readings[0].push(shop.otlp.metrics());
        readings[1].push(shop.recorder.metrics());
    };
    let names = [
        ("orders", "o-1"),
        ("search", "s-1"),
        ("mailer", "m-1"),
        ("payments", "p-1"),
        ("ledger", "l-1"),
        ("stock", "k-1"),
    ];
    let actors = names.map(|(actor_type, pid)| shop.actor(actor_type, pid));
    let _healthy = ["orders", "payments"].map(|actor_type| shop.actor(actor_type, "healthy"));
    let [orders, search, mailer, payments, ledger, stock] = &actors;

    send(orders, 5000 + INCIDENT_STEPS);
    // Dwell pages only if the queue never empties.
    send(search, 1);
    mailer.suspend();
    let runs = [payments, ledger, stock].map(|actor| {
        send(actor, 1);
        (actor, actor.start_handler(actor.message_type("Charge"), Stamp::default()))
    });
    let waits = [(ledger, stock), (stock, ledger)].map(|(actor, on)| actor.as_consumer(|| on.wait_for_reply()));
    for _ in 0..INCIDENT_STEPS {
        take(orders, 1);
        let stamp = search.enqueue(User);
        shop.clock.advance(DWELL);
        search.dequeue(User, stamp);
        read(&mut shop, STEP - DWELL);
    }

    match ending {
        // `search` falls idle, so its samples age out.
        Ending::ActorsRecover => {
            take(orders, 5000);
            take(search, 1);
            mailer.resume();
            drop(waits);
            for (actor, run) in runs {
                actor.end_handler(run);
                take(actor, 1);
            }
        }
        Ending::ActorsStop => {
            take(orders, 5000);
            drop((waits, runs));
            drop(actors);
        }
        Ending::CollectorIsDropped => shop.collector = None,
    }
    (0..AFTERMATH_STEPS).for_each(|_| read(&mut shop, STEP));
    readings
}

/// The readings in promtool's notation.
fn input_series(readings: &[Metrics]) -> Vec<Value> {
    let mut all = BTreeMap::new();
    for (step, metrics) in readings.iter().enumerate() {
        for (name, labels, value) in metrics.iter() {
            let labels = Vec::from_iter(labels.iter().map(|(name, value)| format!("{name}={value:?}"))).join(",");
            all.entry(format!("{name}{{{labels}}}")).or_insert(vec!["_".to_owned(); readings.len()])[step] =
                value.to_string();
        }
    }
    all.into_iter().map(|(series, values)| json!({"series": series, "values": values.join(" ")})).collect()
}

fn expectations(process: &str, is_folded: bool, readings: &[Metrics]) -> Value {
    let time = |steps: u32| format!("{}s", (STEP * (steps - 1)).as_secs());
    let pid = |pid| if is_folded { "_worst" } else { pid };
    let actor = |actor_type: &str, own| format!("{actor_type}/{}", pid(own));
    let other = |actor_type: &str, own: &str| if is_folded { actor_type.into() } else { format!("{actor_type}/{own}") };

    let firing = FIRING.map(|[name, severity, actor_type, own]| {
        let labels =
            format!("{{alertname={name:?},severity={severity:?},actor_type={actor_type:?},pid={:?}}}", pid(own));
        json!({"labels": labels, "value": 1})
    });
    let query = r#"sum by (alertname, severity, actor_type, pid) (ALERTS{alertstate="firing"})"#;
    let queries = json!([
        {"expr": query, "eval_time": time(INCIDENT_STEPS), "exp_samples": firing},
        {"expr": "ALERTS", "eval_time": time(INCIDENT_STEPS + AFTERMATH_STEPS), "exp_samples": []},
    ]);

    let texts = ["MailboxBacklog", "MailboxStalled"].map(|wanted| {
        let alerts = FIRING.into_iter().filter(|alert| alert[0] == wanted).map(|[name, severity, actor_type, own]| {
            let (who, place) = (actor(actor_type, own), format!("in shop on {process}"));
            let in_cycle = |on| format!("It is waiting on {on}, in a cycle that leads back to itself.");
            let (cause, why) = match actor_type {
                "orders" => ("", "It is not stalled, so it is slow or is sent too much.".into()),
                "payments" => ("handler", "Its handler for Charge has not returned.".into()),
                "ledger" => ("deadlock", in_cycle(other("stock", "k-1"))),
                _ => ("deadlock", in_cycle(other("ledger", "l-1"))),
            };
            let (summary, state) = if name == "MailboxBacklog" {
                let threshold = if severity == "warning" { 1024 } else { 4096 };
                ("has 5000 messages waiting", format!("has 5000 messages waiting, and has had over {threshold} for 30s"))
            } else {
                ("has taken no message for 5m 45s", "has had messages waiting for 5m 45s and has taken none".into())
            };
            let words = json!({
                "summary": format!("{who} {summary}"),
                "description": format!("{who}, {place}, {state}. {why}"),
                "cause": cause,
                "runbook_url": format!("http://127.0.0.1:9464/runbooks/{name}"),
            });
            let labels =
                json!({"severity": severity, "actor_system": "shop", "process": process, "actor_type": actor_type, "pid": pid(own)});
            json!({"exp_labels": labels, "exp_annotations": words})
        });
        json!({"eval_time": time(INCIDENT_STEPS), "alertname": wanted, "exp_alerts": Vec::from_iter(alerts)})
    });
    json!({"interval": time(2), "input_series": input_series(readings), "promql_expr_test": queries, "alert_rule_test": texts})
}

fn fire_and_resolve(process: &'static str, ending: Ending) {
    let (scene, rules) = (scene(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../alert-rules/actorscope.rules.yml"));
    let [meter, recorder] = play(process, ending);
    let files = [("meter.yml", false, meter), ("recorder.yml", true, recorder)].map(|(name, is_folded, readings)| {
        let tests = [expectations(process, is_folded, &readings)];
        scene.write(name, &json!({"rule_files": [rules], "evaluation_interval": "15s", "tests": tests}).to_string());
        name
    });
    for age in Age::ALL {
        promtool(&scene, age, &[&["test", "rules"], &files[..]].concat()).output();
    }
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn alerts_fire_and_resolve_when_the_actors_recover() {
    fire_and_resolve("web-1", Ending::ActorsRecover);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn alerts_fire_and_resolve_when_the_actors_stop() {
    fire_and_resolve("web-2", Ending::ActorsStop);
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn alerts_fire_and_resolve_when_the_collector_is_dropped() {
    fire_and_resolve("web-3", Ending::CollectorIsDropped);
}
