//! The shipped `alertmanager.yml`, given made-up alerts: one fault is one incident, and it names the guilty actor.

use actorscope_tests::{Age, Alertmanager, Incident, Received, Scene, amtool, wait_until};
use serde_json::{Value, json};

use crate::{ROUTING, on_all, scene, shipped};

/// An alert from `<name> <severity> <process>[/<type>[/<pid>]] [<cause>]`. Its summary is that line.
fn alert(system: &str, line: &str) -> Value {
    let words: Vec<_> = line.split(' ').collect();
    let mut labels = json!({"alertname": words[0], "severity": words[1], "actor_system": system});
    for (label, value) in ["process", "actor_type", "pid"].into_iter().zip(words[2].split('/')) {
        labels[label] = value.into();
    }
    let annotations = json!({
        "summary": line, "description": format!("About {line}."), "runbook_url": runbook(line),
        "cause": words.get(3).unwrap_or(&""),
    });
    json!({"labels": labels, "annotations": annotations})
}

fn runbook(line: &str) -> String {
    format!("http://runbooks.invalid/{}", line.split(' ').next().unwrap())
}

fn resolved(mut alert: Value) -> Value {
    alert["startsAt"] = "2020-01-01T00:00:00Z".into();
    alert["endsAt"] = "2020-01-01T00:00:01Z".into();
    alert
}

fn start(scene: &Scene, age: Age) -> Alertmanager {
    Alertmanager::start(scene, age, &shipped(ROUTING), "3s")
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Each case is an actor system, and all fire at once. A line is an expected outcome and then an alert: the alert is
/// the `title` of the system's incident, is `also` in that incident, is a message in `slack`, or is `muted`.
const CASES: [(&str, &str); 25] = [
    (
        "deadlock",
        "also  ActorDeadlock critical web/inventory/i-1 deadlock
         title ActorDeadlock critical web/payments/p-3 deadlock
         muted MailboxStalled critical web/payments/p-3 deadlock
         muted AskUnanswered critical web/inventory/i-1 deadlock
         also  MailboxStalled critical web/orders/o-1 waiting_on_actor
         muted MailboxBacklog critical web/orders/o-1
         muted MailboxNearlyFull warning web/orders/o-1
         slack MailboxSuspended warning web/email/e-1
         muted HandlerStuck warning web/inventory/i-1 deadlock
         muted MessagesDropped warning web/orders",
    ),
    (
        "deadlock-and-others",
        "title ActorDeadlock critical web/payments/p-3 deadlock
         also  MailboxStalled critical web-2/payments/p-3 handler
         slack ActorRestartLoop warning web/email
         slack TelemetryDegraded warning web",
    ),
    (
        "stall",
        "title MailboxStalled critical web/payments/p-3 handler
         muted MailboxBacklog critical web/payments/p-3
         muted MailboxBacklog warning web/payments/p-3
         muted AskUnanswered critical web/payments/p-3 handler
         muted MailboxDwellHigh critical web/payments/p-3
         slack MailboxDwellHigh warning web/payments/p-1
         muted MailboxNearlyFull warning web/payments/p-3
         muted MailboxSuspended warning web/payments/p-3
         muted HandlerStuck warning web/payments/p-3 handler
         muted MessagesDropped warning web/payments",
    ),
    (
        "stall-and-upstream",
        "also  MailboxStalled critical web/a/1 waiting_on_actor
         title MailboxStalled critical web/b/1 handler
         also  MailboxStalled critical web/c/1 not_scheduled
         also  MailboxStalled critical web/d/1 waiting_on_actor
         muted MessagesDropped warning web/a",
    ),
    (
        "chain-of-asks",
        "also  MailboxStalled critical web/orders/o-1 waiting_on_actor
         title AskUnanswered critical web/payments/p-3 handler
         also  AskUnanswered critical web/router/r-1 waiting_on_actor
         muted HandlerStuck warning web/payments/p-3 handler
         slack HandlerStuck warning web/reports/r-1 handler",
    ),
    (
        "reply-put-by",
        "title AskUnanswered critical web/a/1
         also  MailboxStalled critical web/b/1 waiting_on_actor",
    ),
    (
        "reply-kept",
        "title AskUnanswered critical web/a/1 reply_kept
         also  MailboxStalled critical web/b/1 waiting_on_actor",
    ),
    (
        "gone",
        "title ConsumerGone critical web/a/1 consumer_gone
         muted MessagesDropped warning web/a
         also  MailboxStalled critical web/b/1 unknown",
    ),
    (
        "frozen",
        "title ProcessFrozen critical web
         muted MailboxStalled critical web/a/1 not_scheduled
         muted HandlerStuck warning web/b/1 handler
         muted LockStuck critical web/prices deadlock
         muted LockStuck warning web/stock holder_busy
         muted ThreadBlocked critical web/executor executor_stopped
         muted WorkersHung warning web/jobs io
         muted BroadcastLagging warning web/news lagging
         also  MailboxStalled critical web-2/a/1 handler",
    ),
    (
        "lock",
        "title LockStuck critical web/prices io
         muted LockStuck warning web/prices holder_busy
         slack LockStuck warning web/stock holder_busy
         also  MailboxStalled critical web/quotes/q-1 waiting_on_lock
         also  MailboxStalled critical web/reports/r-1 handler
         also  ConsumerGone critical web/zones/z-1 consumer_gone",
    ),
    (
        "lock-behind-a-mailbox",
        "title MailboxStalled critical web/a/1 io
         also  LockStuck critical web/prices waiting_on_actor
         also  MailboxStalled critical web/quotes/q-1 waiting_on_lock",
    ),
    (
        "mailbox-behind-a-lock",
        "title LockStuck critical web/prices waiting_on_actor
         also  MailboxStalled critical web/quotes/q-1 waiting_on_lock",
    ),
    (
        "lock-behind-a-task",
        "title LockStuck critical web/prices waiting_on_task
         also  MailboxStalled critical web/quotes/q-1 handler",
    ),
    (
        "blocked-thread",
        "title ThreadBlocked critical web/a blocked_thread
         also  LockStuck critical web/prices blocked_thread
         also  MailboxStalled critical web/quotes/q-1 executor_stopped
         also  MailboxStalled critical web/reports/r-1 blocked_thread",
    ),
    (
        "deadlock-of-locks",
        "title LockStuck critical web/a deadlock
         also  LockStuck critical web/prices futurelock
         also  ThreadBlocked critical web/z blocked_thread",
    ),
    (
        "workers",
        "title MailboxStalled critical web/jobs/j-1 awaiting
         muted WorkersHung warning web/jobs awaiting
         slack WorkersHung warning web/mail io
         slack BroadcastLagging warning web/news lagging
         also  MailboxStalled critical web/z/1 executor_stopped",
    ),
    (
        "lost-wake-up",
        "title AskUnanswered critical web/a/1 lost_wake_up
         also  MailboxStalled critical web/b/1 not_scheduled
         also  MailboxStalled critical web/c/1 waiting_on_lock",
    ),
    (
        "stash",
        "title StashBacklog critical web/a/1
         muted StashBacklog warning web/a/1",
    ),
    (
        "stall-and-others",
        "title MailboxStalled critical web/payments/p-3
         also  MailboxStalled critical web/reports/r-1 waiting_on_actor
         slack MailboxBacklog warning web/email/e-1
         slack HandlerStuck warning web-2/payments/p-3 handler",
    ),
    (
        "starved",
        "title MailboxStalled critical web/a/1 not_scheduled
         also  MailboxStalled critical web/b/1 waiting_on_actor
         also  MailboxBacklog critical web/c/1",
    ),
    (
        "backlog",
        "title MailboxBacklog critical web/payments/p-3
         muted MailboxBacklog warning web/payments/p-3
         muted MailboxDwellHigh critical web/payments/p-3
         muted MailboxDwellHigh warning web/payments/p-3
         slack MailboxDwellHigh warning web/payments/p-4",
    ),
    (
        "small-backlog",
        "slack MailboxBacklog warning web/payments/p-3
         muted MailboxDwellHigh warning web/payments/p-3",
    ),
    (
        "small-backlog-and-long-dwell",
        "title MailboxDwellHigh critical web/payments/p-3
         slack MailboxBacklog warning web/payments/p-3",
    ),
    (
        "dwell",
        "title MailboxDwellHigh critical web/payments/p-3
         muted MailboxDwellHigh warning web/payments/p-3",
    ),
    (
        "crashes",
        "title ActorProcessLost critical web
         muted ActorProcessLost warning web
         slack ActorProcessLost warning web-2",
    ),
];

/// The system and the line of each alert with one of these outcomes.
fn with_outcome(outcomes: &[&str]) -> Vec<(&'static str, &'static str)> {
    let all = CASES.iter().flat_map(|&(system, case)| lines(case).map(move |line| (system, line.split_at(6))));
    all.filter(|(_, (outcome, _))| outcomes.contains(&outcome.trim()))
        .map(|(system, (_, line))| (system, line))
        .collect()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn is_all_resolved(got: &Received) -> bool {
    let good = got.messages.iter().filter(|message| message.is_good).count();
    got.incidents.iter().all(|incident| !incident.is_open) && good * 2 == got.messages.len()
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn amtool_accepts_the_file_and_finds_each_alert_its_receiver() {
    let (scene, file) = (scene(), shipped(ROUTING));
    let file = file.to_str().unwrap();
    for age in Age::ALL {
        amtool(&scene, age, &["check-config", file]).output();
        for (labels, receiver) in [
            ("alertname=MailboxStalled severity=critical actor_system=shop", "pagerduty"),
            ("alertname=MailboxBacklog severity=warning actor_system=shop", "slack"),
            ("alertname=CollectorDown severity=warning job=actorscope", "slack"),
            ("alertname=CollectorHeartbeat severity=none collector=host", "dead-mans-switch"),
        ] {
            let args = ["config", "routes", "test", "--config.file", file].into_iter().chain(labels.split(' '));
            assert_eq!(amtool(&scene, age, &Vec::from_iter(args)).output().trim(), receiver, "{age:?}: {labels}");
        }
    }
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn each_actor_system_gets_one_incident_that_leads_with_the_cause_and_is_resolved() {
    let alerts = |outcomes: &[&str]| {
        Vec::from_iter(with_outcome(outcomes).into_iter().map(|(system, line)| alert(system, line)))
    };
    let pages = sorted(with_outcome(&["title"]).into_iter().map(|(system, line)| {
        let more = with_outcome(&["also"]).iter().filter(|(other, _)| *other == system).count();
        let more = if more == 0 { String::new() } else { format!(" (+{more} more)") };
        (format!("{line} [{system}]{more}"), vec![runbook(line)])
    }));
    let messages = sorted(
        with_outcome(&["slack"]).into_iter().map(|(system, line)| (format!("{line} [{system}]"), runbook(line))),
    );

    on_all(|age| {
        let scene = scene();
        let alertmanager = start(&scene, age);
        alertmanager.post(&alerts(&["title", "also", "slack", "muted"]));
        let got = alertmanager.expect("the notifications", |got| {
            got.incidents.len() >= pages.len() && got.messages.len() >= messages.len()
        });
        assert_eq!(sorted(got.incidents.iter().map(|page| (page.title.clone(), page.links.clone()))), pages);
        assert_eq!(sorted(got.messages.into_iter().map(|message| (message.title, message.link))), messages);
        for incident in got.incidents {
            let (_, line) =
                with_outcome(&["title"]).into_iter().find(|(system, _)| *system == incident.source).unwrap();
            assert!(incident.details["cause"].as_str().unwrap().ends_with(&format!(": About {line}.")), "{incident:?}");
        }

        // Those that mute outlast what they mute, as the shipped rules have them do. Within one post there is no order.
        let others = alerts(&["title", "also", "slack"]);
        alertmanager.post(&Vec::from_iter(alerts(&["muted"]).into_iter().map(resolved)));
        wait_until("the muted alerts to end", || alertmanager.alerts_in_groups() == others.len());
        alertmanager.post(&Vec::from_iter(others.into_iter().map(resolved)));
        let got = alertmanager.expect("the resolves", is_all_resolved);
        assert_eq!((got.incidents.len(), got.messages.len()), (pages.len(), 2 * messages.len()));
    });
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn a_message_leads_with_the_actor_that_waits_for_no_other() {
    let stuck = ["a/1 waiting_on_lock", "b/1 waiting_on_actor", "c/1 io", "d/1 executor_stopped"];
    let stuck = stuck.map(|who| alert("shop", &format!("HandlerStuck warning web/{who}")));
    on_all(|age| {
        let scene = scene();
        let alertmanager = start(&scene, age);
        alertmanager.post(&stuck);
        let got = alertmanager.expect("a message", |got| !got.messages.is_empty());
        assert_eq!(got.messages[0].title, "HandlerStuck warning web/c/1 io [shop] (+3 more)");
    });
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn fifty_workers_make_one_incident_and_one_message_of_bounded_length() {
    let fifty = |line: &str| Vec::from_iter((10..60).map(|n| alert("shop", &line.replace('#', &n.to_string()))));
    let alerts = [fifty("MailboxStalled critical web/worker/w-# handler"), fifty("HandlerStuck warning web-2/job/j-#")];
    on_all(|age| {
        let scene = scene();
        let alertmanager = start(&scene, age);
        alertmanager.post(&alerts.concat());
        let got = alertmanager.expect("both", |got| !got.incidents.is_empty() && !got.messages.is_empty());
        let ([incident], [message]) = (&got.incidents[..], &got.messages[..]) else { panic!("{got:#?}") };
        let firing = incident.details["firing"].as_str().unwrap();
        assert!(incident.title.ends_with(" [shop] (+49 more)") && message.title.ends_with(" [shop] (+49 more)"));
        assert!(firing.matches("About ").count() == 10 && firing.ends_with("\nand 40 more"), "{firing}");
        assert!(message.text.matches("About ").count() == 5 && message.text.contains("\nand 45 more\n"), "{message:?}");
    });
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn an_incident_whose_first_alert_ends_while_muted_is_still_resolved() {
    let [backlog, stall, deadlock] = ["MailboxBacklog", "MailboxStalled", "ActorDeadlock"]
        .map(|name| alert("shop", &format!("{name} critical web/payments/p-3")));
    on_all(|age| {
        let scene = scene();
        let alertmanager = start(&scene, age);
        for (updates, alert) in [&backlog, &stall, &deadlock].into_iter().enumerate() {
            alertmanager.post(std::slice::from_ref(alert));
            alertmanager.expect("a trigger", |got| got.incidents.iter().any(|page| page.updates.len() >= updates));
        }
        alertmanager.post(&[resolved(backlog.clone()), resolved(stall.clone())]);
        wait_until("the muted alerts to end", || alertmanager.alerts_in_groups() == 1);
        assert!(!is_all_resolved(&alertmanager.receivers.received()));
        alertmanager.post(&[resolved(deadlock.clone())]);
        assert_eq!(alertmanager.expect("the resolve", is_all_resolved).incidents.len(), 1);
    });
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn odd_and_long_names_stay_text() {
    const ODD: &str = "<!channel> & <http://x.invalid|y>\n*\"{{ .Status }}\"*";
    const ON_ONE_LINE: &str = "<!channel> & <http://x.invalid|y> *\"{{ .Status }}\"*";
    const ESCAPED: &str = "&lt;!channel&gt; &amp; &lt;http://x.invalid|y&gt; *\"{{ .Status }}\"*";
    let odd = |line| {
        let mut alert = alert(ODD, line);
        alert["annotations"]["summary"] = format!("{ODD}{}", "é".repeat(2000)).into();
        alert["annotations"]["description"] = ODD.into();
        alert
    };
    on_all(|age| {
        let scene = scene();
        let alertmanager = start(&scene, age);
        alertmanager.post(&[odd("MailboxStalled critical web/a/1"), odd("HandlerStuck warning web-2/b/1")]);
        let got = alertmanager.expect("both", |got| !got.incidents.is_empty() && !got.messages.is_empty());
        let (page, message) = (&got.incidents[0].title, &got.messages[0]);
        assert!(page.starts_with(ON_ONE_LINE) && page.ends_with(&format!("é [{ON_ONE_LINE}]")), "{page}");
        assert!(
            message.title.starts_with(ESCAPED) && message.title.ends_with(&format!("é [{ESCAPED}]")),
            "{message:?}"
        );
        assert!(message.text.replace('\n', " ").contains(ESCAPED), "{message:?}");

        let link = format!("<{}|Runbook: HandlerStuck>", runbook("HandlerStuck"));
        let rest = message.attachment.to_string().replace(&link, "");
        assert!(message.text.ends_with(&link) && !rest.contains(['<', '>']), "{message:?}");
        assert_eq!(message.attachment["mrkdwn_in"], json!(["pretext"]));
    });
}

/// From 0.30, Alertmanager reads each of PagerDuty's details as YAML if it can, and runs the parts as templates again.
#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn details_that_look_like_yaml_or_a_template_stay_text() {
    const TEXTS: [&str; 10] = [
        "shop::main::{{closure}}/1 has stalled.",
        "{{ .Status }} and {{ template \"none\" }}",
        "worker #3 has stalled.",
        "[a, b]",
        "{a: 1}",
        "007",
        "&anchor *alias !!binary |",
        "'quoted' \"twice\" `thrice`",
        "one\n---\ntwo: 2\n...",
        "",
    ];
    // Each text has an actor system. Its alerts share a name, so as YAML their lines would collapse into one key.
    let of_actor = |pid: u32| {
        Vec::from_iter(TEXTS.into_iter().enumerate().map(|(system, text)| {
            let mut alert = alert(&system.to_string(), &format!("MailboxStalled critical web/a/{pid} handler"));
            alert["annotations"]["summary"] = text.into();
            alert["annotations"]["description"] = text.into();
            alert
        }))
    };
    let end = |alerts: Vec<Value>| Vec::from_iter(alerts.into_iter().map(resolved));
    on_all(|age| {
        let scene = scene();
        let alertmanager = start(&scene, age);
        let expect_lines = |detail: &str, count: usize| {
            let is_whole = |page: &Incident| {
                let text = TEXTS[page.source.parse::<usize>().unwrap()];
                page.details["cause"] == format!("`MailboxStalled (handler)`: {text}")
                    && page.last_details[detail] == format!("`MailboxStalled`: {text}\n").repeat(count)
            };
            alertmanager.expect(detail, |got| got.incidents.len() == TEXTS.len() && got.incidents.iter().all(is_whole));
        };
        alertmanager.post(&[of_actor(1), of_actor(2)].concat());
        expect_lines("firing", 2);
        alertmanager.post(&end(of_actor(1)));
        expect_lines("resolved", 1);
        alertmanager.post(&end(of_actor(2)));
        alertmanager.expect("the resolves", is_all_resolved);
    });
}
