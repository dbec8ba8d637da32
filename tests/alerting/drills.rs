//! Each of the demo's faults, caused for real, ends in one notification and its resolve.
//!
//! Three routes watch each drill: Prometheus with the bundle's rules, vmalert with the same rules on data pushed by OTLP,
//! and the collector's own evaluation. To run some drills alone, name them: `ACTORSCOPE_DRILLS=stall,none`.

use std::time::SystemTime;

use actorscope_tests::{Age, Backend, Process, Received, Signal, Vmalert, get, wait_until};

use crate::{
    queries::Queries,
    route::{Route, flushed},
    setup::{ALL_HOLDS_SECONDS, DrillSetup},
    side_by_side,
};

#[derive(Clone, Copy)]
pub(crate) struct Drill {
    fault: &'static str,
    pub(crate) alert: &'static str,
    pub(crate) is_page: bool,
    /// Words that the notification's title must have.
    pub(crate) who: &'static [&'static str],
    /// Words that the rest of the notification must have.
    pub(crate) why: &'static [&'static str],
    /// The other alerts that the fault raises, and which the routing must mute.
    pub(crate) muted: &'static [&'static str],
    /// More entries for the settings' `alerts`.
    settings: &'static str,
}

const P3: &[&str] = &["payments/p-3"];
const PRICES_RS: &str = "demo/prices.rs:";
const HANGS_RS: &str = "demo/hangs.rs:";
const BLOCKAGE: &[&str] = &["MailboxNearlyFull", "MessagesDropped", "HandlerStuck"];

const fn warning(fault: &'static str, alert: &'static str, who: &'static [&'static str]) -> Drill {
    Drill { fault, alert, is_page: false, who, why: &[], muted: &[], settings: "" }
}

const fn page(fault: &'static str, alert: &'static str, who: &'static [&'static str]) -> Drill {
    Drill { is_page: true, ..warning(fault, alert, who) }
}

/// The longest drills come first. The drills take the versions of the servers in turn.
const DRILLS: [Drill; 26] = [
    Drill { why: &["MailboxStalled (handler)", "Charge"], muted: BLOCKAGE, ..page("stall", "MailboxStalled", P3) },
    Drill {
        why: &["ActorDeadlock (deadlock)", "inventory/inventory-1", "payments/p-3"],
        muted: BLOCKAGE,
        ..page("deadlock", "ActorDeadlock", P3)
    },
    page("crash-loop", "ActorProcessLost", &["web"]),
    Drill {
        settings: "CollectorDown: {for: 3s, window: 8s}",
        ..warning("collector-down", "CollectorDown", &["is down"])
    },
    Drill {
        why: &["ActorDeadlock (recurring_deadlock)", "billing/billing-1", "ledger/ledger-1"],
        settings: "ActorDeadlock: {for: 4s, keep_firing_for: 10s}",
        ..page("recurring-deadlock", "ActorDeadlock", &["is deadlocked"])
    },
    Drill {
        why: &["LockStuck (awaiting)", PRICES_RS],
        muted: &["HandlerStuck"],
        // The watchdog dates a wait a second or two late, which the shipped `group_wait` covers and a drill's does not.
        settings: "MailboxStalled: {threshold: 8s, keep_firing_for: 10s}, HandlerStuck: {threshold: 10s, keep_firing_for: 5s}",
        ..page("lock", "LockStuck", &["prices has been stuck", PRICES_RS])
    },
    page("gone", "ConsumerGone", &["audit/audit-1"]),
    warning("drop", "MessagesDropped", &["payments"]),
    warning("restart", "ActorRestartLoop", &["payments"]),
    Drill {
        muted: &["MailboxDwellHigh"],
        settings: "actor_types: {payments: {MailboxDwellHigh: {warning: 300ms, critical: 300ms}}}",
        ..page("slow", "MailboxDwellHigh", P3)
    },
    Drill { muted: &["MailboxBacklog"], ..page("backlog", "MailboxBacklog", &["email/email-1"]) },
    Drill { muted: &["StashBacklog"], ..page("stash", "StashBacklog", P3) },
    Drill { why: &["put by"], ..page("unanswered", "AskUnanswered", P3) },
    page("freeze", "ProcessFrozen", &["shop on web"]),
    Drill { why: &["LockStuck (futurelock)"], ..page("futurelock", "LockStuck", &["prices", PRICES_RS]) },
    Drill {
        why: &["ThreadBlocked (blocked_thread)"],
        ..page("blocked-thread", "ThreadBlocked", &["count_takings", HANGS_RS])
    },
    Drill {
        why: &["MailboxStalled (io)"],
        muted: &["HandlerStuck"],
        ..page("io", "MailboxStalled", &["shipping/shipping-1", HANGS_RS])
    },
    Drill { why: &["still running"], ..warning("busy-lock", "LockStuck", &["prices", PRICES_RS]) },
    warning("workers", "WorkersHung", &["packing", HANGS_RS]),
    warning("lagging", "BroadcastLagging", &["offers", HANGS_RS]),
    Drill { why: &["Charge"], ..warning("stuck", "HandlerStuck", P3) },
    warning("full", "MailboxNearlyFull", P3),
    warning("suspend", "MailboxSuspended", P3),
    warning("crash", "ActorProcessLost", &["web"]),
    warning("untracked", "TelemetryDegraded", &["web"]),
    warning("none", "", &[]),
];

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn each_fault_gives_one_notification_on_each_route_and_data_for_every_query() {
    let only = std::env::var("ACTORSCOPE_DRILLS").ok();
    let is_wanted = |drill: &Drill| only.as_ref().is_none_or(|only| only.split(',').any(|name| name == drill.fault));
    let drills = DRILLS.into_iter().zip(Age::ALL.into_iter().cycle()).filter(|(drill, _)| is_wanted(drill));
    let drills = Vec::from_iter(drills.map(|(drill, age)| (format!("{} ({age:?})", drill.fault), (drill, age))));
    assert!(!drills.is_empty(), "ACTORSCOPE_DRILLS names no drill");

    let queries = Queries::of_the_repository();
    side_by_side(7, drills, |(drill, age)| {
        let mut run = (0..5).map(|_| Run::start(drill, age)).find(Run::is_in_time).expect("a collector that was seen");
        match drill.fault {
            "none" => run.stays_silent(),
            "collector-down" => run.loses_its_collector(),
            _ => run.notifies_and_resolves(),
        }
        run.demo.signal(Signal::TERM);
        assert!(run.demo.finish().success());
        match drill.fault {
            "stall" | "deadlock" | "crash-loop" | "lock" => queries.ask_all(&run.prometheus, run.since),
            _ => queries.ask_the_rest(&run.prometheus, run.since),
        }
    });
    if only.is_none() {
        queries.assert_all_answered();
    }
}

#[test]
fn every_alert_has_a_drill() {
    for (alert, severity) in crate::rules::shipped_rules() {
        let covers = |drill: &Drill| {
            drill.alert == alert && (drill.is_page == (severity == "critical") || drill.muted.contains(&drill.alert))
        };
        assert!(DRILLS.iter().any(covers), "no drill raises {alert} ({severity})");
    }
}

struct Run {
    drill: Drill,
    since: SystemTime,
    demo: Process,
    prometheus: Backend,
    /// The routes for scraped data, for pushed data, and for the collector's own evaluation.
    routes: [Route; 3],
    _vmalert: Vmalert,
    victoria: Backend,
    setup: DrillSetup,
}

impl Run {
    fn start(drill: Drill, age: Age) -> Self {
        let setup = DrillSetup::new(drill.settings);
        let routes = ["Prometheus", "vmalert", "the collector"].map(|name| Route::new(name, setup.alertmanager(age)));
        let [scraped, pushed, built_in] = routes.each_ref().map(|route| &route.alertmanager);
        let victoria = Backend::victoria_metrics(&setup.scene, "OTLP");
        let _vmalert = Vmalert::start(&setup.scene, &victoria, &setup.rules, pushed);
        let prometheus = Backend::alerting_prometheus(&setup.scene, age, &setup.port.address, &setup.rules, scraped);

        let (since, url, endpoint) = (SystemTime::now(), built_in.port.url(""), victoria.otlp_endpoint());
        let args = ["--fault", drill.fault, "--alertmanager", &url, "--otlp-endpoint", &endpoint];
        Self { drill, since, demo: setup.demo(&args), prometheus, routes, _vmalert, victoria, setup }
    }

    /// Whether every route saw the collector before it died. Only then can a route alert on its absence, and the demo
    /// kills the collector after just three seconds.
    fn is_in_time(&self) -> bool {
        if self.drill.fault != "collector-down" {
            return true;
        }
        wait_until("the collector to die", || self.demo.stdout().contains("The sidecar dies"));
        let has_seen = |backend: &Backend| backend.count("last_over_time(nexus_actor_process_watched[5m])") == 1;
        has_seen(&self.prometheus) && has_seen(&self.victoria) && !self.routes[2].firing().is_empty()
    }

    fn stays_silent(&self) {
        let has_lived = format!("time() - nexus_actor_process_start_time_seconds > {ALL_HOLDS_SECONDS}");
        for backend in [&self.prometheus, &self.victoria] {
            wait_until("every hold to pass", || backend.count(&has_lived) == 1);
        }
        for (route, got) in flushed(&self.routes) {
            assert!(got.incidents.is_empty() && got.messages.is_empty(), "by {}: {got:#?}", route.name);
        }
        self.routes[2].expect("a heartbeat", |got| !got.heartbeats.is_empty());
        assert!(!self.demo.stdout().contains("FIRING"));
    }

    fn notifies_and_resolves(&mut self) {
        let drill = self.drill;
        self.routes.iter().for_each(|route| route.wait_until_firing(&drill));
        let links = flushed(&self.routes).map(|(route, got)| route.the_notification(&drill, &got));
        links.iter().for_each(|links| self.assert_opens(&links[0]));
        // Only the collector's own alerts know their incident.
        assert_eq!(links.each_ref().map(Vec::len), [1, 1, 1 + usize::from(drill.is_page)], "{links:?}");
        for link in &links[2][1..] {
            assert!(link.contains("/incidents/") && get(link).unwrap().0 == 200, "{link}");
        }
        self.demo.write("\n");
        self.routes.iter().for_each(|route| route.wait_until_resolved(&drill));

        let severity = if drill.is_page { "critical" } else { "warning" };
        for line in ["FIRING", "RESOLVED"].map(|state| format!("{state} {} ({severity}): ", drill.alert)) {
            wait_until(&format!("the demo to print {line:?}"), || self.demo.stdout().contains(&line));
        }
    }

    fn loses_its_collector(&mut self) {
        let [scraped, pushed, built_in] = &self.routes;
        let heartbeats = |got: &Received| got.heartbeats.len();
        let heartbeat = built_in.expect("a heartbeat", |got| heartbeats(got) > 0).heartbeats.remove(0);
        assert_eq!(heartbeat["commonLabels"]["alertname"], "CollectorHeartbeat");
        [scraped, pushed].iter().for_each(|route| route.wait_until_firing(&self.drill));
        wait_until("the heartbeat to lapse", || built_in.firing().is_empty());

        let [(_, by_scrape), (_, by_push), (_, at_first)] = flushed(&self.routes);
        let links = [
            scraped.the_notification(&Drill { why: &["the apps at 127.0.0.1:"], ..self.drill }, &by_scrape),
            pushed.the_notification(&Drill { why: &["shop on web"], ..self.drill }, &by_push),
        ];
        let [.., (_, later)] = flushed(&self.routes);
        assert!(heartbeats(&later) == heartbeats(&at_first) && later.messages.is_empty() && later.incidents.is_empty());

        self.demo.write("\n");
        [scraped, pushed].iter().for_each(|route| route.wait_until_resolved(&self.drill));
        built_in.expect("the heartbeats to resume", |got| heartbeats(got) > heartbeats(&later));
        links.iter().for_each(|links| self.assert_opens(&links[0]));
    }

    fn assert_opens(&self, link: &str) {
        assert_eq!(link, self.setup.port.url(&format!("/runbooks/{}", self.drill.alert)));
        let (status, page) = get(link).unwrap();
        assert!(status == 200 && page.contains(&format!(">{}</h1>", self.drill.alert)), "{link}: {status} {page}");
    }
}
