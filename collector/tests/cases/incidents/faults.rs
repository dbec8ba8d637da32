use serde_json::json;

use super::{Shop, nothing};
use crate::rig::{Rig, S};

#[test]
fn a_stall_and_its_victims_are_one_incident_that_is_written_as_it_begins_and_that_every_alert_links_to() {
    let mut shop = Shop::new("");
    let [payments, stock, orders] =
        [("payments", "p-3"), ("stock", "s-1"), ("orders", "o-1")].map(|it| shop.actor(it.0, it.1));
    let hang = shop.hang(&payments, "Charge");
    shop.relay(&stock, &payments, 5);
    shop.relay(&orders, &stock, 5);
    shop.run(4);
    assert!(shop.records().is_empty());
    shop.run(2);
    assert_eq!(shop.stories(), ["payments/p-3 stalled in Charge x1 open []"]);

    shop.run(90);
    let id = shop.records()[0]["summary"]["id"].as_str().unwrap().to_owned();
    let links = Vec::from_iter(shop.rig.report.alerts().iter().map(|alert| alert.incident_url().unwrap()));
    assert!(
        links.len() >= 3 && links.iter().all(|it| *it == format!("http://127.0.0.1:9464/incidents/{id}")),
        "{links:?}"
    );

    drop(hang);
    shop.run(600);
    assert!(shop.rig.report.alerts().is_empty());
    let [record] = &shop.records()[..] else { panic!("{:?}", shop.stories()) };
    let summary = &record["summary"];
    assert_eq!(
        json!([summary["ending"], summary["severity"], summary["cause"]]),
        json!(["recovered", "critical", "handler"])
    );
    assert_eq!(json!([summary["culprits"], summary["victim_count"]]), json!([["payments/p-3"], 2]));
    assert!(["stock/s-1", "orders/o-1"].iter().all(|it| summary["victims"].as_array().unwrap().contains(&json!(it))));
    let text = |snapshot: &str| record[snapshot]["problems"][0]["text"].as_str().unwrap();
    assert!(text("first").starts_with("payments/p-3 has been in Charge for 5s") && text("worst").contains(" for 1m 3"));
    assert_eq!(record["worst"]["processes"][0]["waits"].as_array().unwrap().len(), 2);
    // The messages that were held up are taken, and so timed, only after the end.
    let during = record["latencies"][0]["during"].as_array().unwrap();
    assert!(record["latencies"][0]["name"] == "payments" && during[27].as_u64() >= Some(1), "{}", record["latencies"]);
}

#[test]
fn repeats_of_a_short_stall_are_counted_together_until_one_pages() {
    let mut shop = Shop::new("");
    // A channel's pause is no problem once it has come back from one as long, so each stall is of a new actor.
    let mut pids = (1..).map(|nth| format!("p-{nth}"));
    let mut stall = |shop: &mut Shop, message_type, seconds| {
        let actor = shop.actor("payments", &pids.next().unwrap());
        let hang = shop.hang(&actor, message_type);
        shop.run(seconds);
        drop(hang);
        shop.run(100);
    };
    ["Charge", "Charge", "Refund", "Charge"].into_iter().for_each(|message_type| stall(&mut shop, message_type, 8));
    let titles = |shop: &Shop| Vec::from_iter(shop.stories().iter().map(|it| it.split_once(' ').unwrap().1.to_owned()));
    let sorted = |mut all: Vec<String>| (all.sort(), all).1;
    assert_eq!(sorted(titles(&shop)), ["stalled in Charge x3 recovered []", "stalled in Refund x1 recovered []"]);

    stall(&mut shop, "Charge", 40);
    let expected = [
        "stalled in Charge x1 recovered [MailboxStalled]",
        "stalled in Charge x3 escalated []",
        "stalled in Refund x1 recovered []",
    ];
    assert_eq!(sorted(titles(&shop)), expected);
    let records = shop.records();
    let with = |key: &str| &records.iter().find(|record| record["summary"][key].is_string()).unwrap()["summary"];
    assert_eq!(
        (&with("follows")["follows"], &with("follows")["id"]),
        (&with("followed_by")["id"], &with("followed_by")["followed_by"])
    );

    // Its alert still fires, so whoever was paged has one incident.
    stall(&mut shop, "Charge", 8);
    assert_eq!(sorted(titles(&shop))[0], "stalled in Charge x2 recovered [MailboxStalled]");
    (0..3700).for_each(|_| shop.step(crate::rig::S));
    stall(&mut shop, "Refund", 8);
    assert_eq!(shop.records().len(), 4, "an hour later it is no repeat");
}

#[test]
fn actors_of_one_type_that_hang_alike_are_one_fault_and_other_hangs_are_others() {
    let mut shop = Shop::new("");
    let workers = Vec::from_iter((0..15).map(|nth| shop.actor("worker", &format!("w-{nth}"))));
    let _alike = Vec::from_iter(workers[1..].iter().map(|worker| shop.hang(worker, "Query")));
    shop.run(10);
    let mail = shop.actor("mail", "m-1");
    let _others = [shop.hang(&mail, "Send"), shop.hang(&workers[0], "Resize")];
    shop.run(45);
    let stories = shop.stories();
    let is_told = |part| {
        stories.iter().filter(|story| story.ends_with(&format!("in {part} x1 open [MailboxStalled]"))).count() == 1
    };
    assert!(stories.len() == 3 && ["Query", "Send", "Resize"].into_iter().all(is_told), "{stories:#?}");
}

#[test]
fn a_deadlock_is_one_incident_of_all_its_members_and_outlasts_a_restart_of_the_collector() {
    let mut shop = Shop::new("");
    let [left, right, front] = [("left", "l"), ("right", "r"), ("front", "f")].map(|it| shop.actor(it.0, it.1));
    shop.relay(&left, &right, 9);
    shop.relay(&right, &left, 9);
    shop.relay(&front, &left, 9);
    shop.run(40);
    let before = shop.records()[0]["summary"].clone();
    shop.rig.restart_collector();
    shop.run(40);

    let [record] = &shop.records()[..] else { panic!("{:?}", shop.stories()) };
    let summary = &record["summary"];
    assert_eq!(summary["title"], "left/l and right/r deadlocked");
    assert_eq!(json!([summary["id"], summary["began"], summary["count"]]), json!([before["id"], before["began"], 1]));
    assert_eq!(
        json!([summary["victims"], summary["failed_liveness"], summary["ending"]]),
        json!([["front/f"], true, null])
    );
    assert!(
        shop.rig.report.alerts().iter().all(|it| it.incident_url().unwrap().ends_with(summary["id"].as_str().unwrap()))
    );
}

#[test]
fn a_burst_is_no_incident_and_a_backlog_that_alerts_is_one() {
    let mut shop = Shop::new("");
    let (mut queue, idle) = (shop.rig.queue("mail"), shop.actor("idle", "i-1"));
    let mut keep_behind = |shop: &mut Shop, seconds| {
        queue.send(2000);
        for _ in 0..seconds {
            queue.relay(1);
            assert!(idle.try_send(nothing()).is_ok());
            shop.run(1);
        }
        assert!(!shop.rig.report.problems().is_empty());
        queue.take(2000);
        shop.run(700);
    };
    keep_behind(&mut shop, 10);
    assert!(shop.records().is_empty(), "{:?}", shop.stories());
    keep_behind(&mut shop, 700);
    let stories = shop.stories();
    assert!(
        stories.len() == 1 && stories[0].contains("mail/mail-1") && stories[0].contains("x1 recovered ["),
        "{stories:?}"
    );
    assert!(stories[0].contains("MailboxBacklog") && shop.records()[0]["summary"]["failed_liveness"].is_null());
}

#[test]
fn losses_that_alert_before_their_stall_is_noticed_are_still_its_incident() {
    let mut shop = Shop::new("alerts: {MessagesDropped: {for: 0s}}");
    let [payments, orders] = [("payments", "p-3"), ("orders", "o-1")].map(|it| shop.actor(it.0, it.1));
    shop.run(1);
    let _hang = shop.hang(&payments, "Charge");
    shop.relay(&orders, &payments, 5);
    let refuse_some = |shop: &mut Shop| {
        (0..50).for_each(|_| _ = orders.try_send(nothing()));
        shop.run(1);
    };
    (0..3).for_each(|_| refuse_some(&mut shop));
    assert_eq!(shop.stories(), ["orders lost messages x1 open [MessagesDropped]"]);
    (0..40).for_each(|_| refuse_some(&mut shop));
    assert_eq!(shop.stories(), ["payments/p-3 stalled in Charge x1 open [MessagesDropped,MailboxStalled]"]);
    assert_eq!(shop.records()[0]["summary"]["victim_types"], json!(["orders"]));
}

#[test]
fn a_level_that_begins_after_a_stall_has_ended_is_an_open_incident_of_its_own() {
    let mut shop = Shop::new("");
    let payments = shop.actor("payments", "p-3");
    let hang = shop.hang(&payments, "Charge");
    shop.run(8);
    drop(hang);
    shop.run(20);
    let mut queue = shop.rig.queue(("payments", "p-4"));
    queue.send(20_000);
    for _ in 0..250 {
        queue.relay(1);
        shop.run(1);
    }
    let stories = shop.stories();
    assert!(stories.contains(&"payments/p-3 stalled in Charge x1 recovered []".into()), "{stories:?}");
    assert!(stories.iter().any(|it| it.contains("payments/p-4") && it.contains("x1 open [")), "{stories:?}");
}

#[test]
fn a_collector_of_another_app_leaves_an_open_record_in_a_shared_folder_alone() {
    let mut shop = Shop::new("");
    let payments = shop.actor("payments", "p-3");
    let hang = shop.hang(&payments, "Charge");
    shop.run(6);
    let settings = format!("incidents.dir: {}", shop.dir.path().display());
    let mut other = Rig::with(&settings, |hub| hub.private().process("batch"));
    other.pass(40 * S);
    assert_eq!(shop.stories(), ["payments/p-3 stalled in Charge x1 open []"]);

    drop(hang);
    shop.run(60);
    other.pass(600 * S);
    assert_eq!(shop.stories(), ["payments/p-3 stalled in Charge x1 recovered []"]);
}
