//! What the page says once a fault is over.

use actorscope_tests::{Process, Scene, Signal, eventually, get, wait_until, word};
use serde_json::{Value, json};

use crate::{NO_COMPLAINTS, ROWS, browser::Browser, drill, proxy, scene, stop};

const CARDS: &str = "#problems .card";

/// Waits until the record of the incident with this in its title has been opened from the timeline.
#[track_caller]
fn open_record(browser: &Browser, url: &str, title: &str) {
    browser.open(url);
    let titles = browser.expect("#incidents li a", |all| all.iter().any(|it| it.contains(title)));
    let nth = titles.iter().position(|it| it.contains(title)).unwrap() + 1;
    browser.click(&format!("#incidents li:nth-child({nth}) a"));
    browser.expect_text("main h1", title);
}

#[test]
#[ignore = "needs Chromium"]
fn after_a_stall_a_deadlock_a_crash_and_a_new_collector_each_is_found_with_its_time_culprit_and_line() {
    let (scene, browser) = (scene(), Browser::start());
    let settings = [
        // On a busy machine, messages wait long enough for a healthy worker to get a card of its own.
        ("alerts", "{MailboxStalled: 2s, ActorDeadlock: {for: 1s}, MailboxDwellHigh: off}"),
        ("keep_crashed_for", "0s"),
        ("keep_exited_for", "0s"),
    ];
    let mut collector = scene.collector_with(&settings);
    let [mut stalls, mut deadlocks] = ["web-1", "web-2"].map(|name| shop(&scene, name));
    let mut crashes = scene.app_with(&[("ACTORSCOPE_PROCESS", "web-3")]);
    stalls.write("stall\n");
    deadlocks.write("deadlock\n");
    eventually("both to page, with their lines", || {
        let all = collector.json("/api/incidents")["incidents"].take();
        let has_paged = |it: &&Value| it["alert_names"] != json!([]) && it["root_place"].is_string();
        if all.as_array().unwrap().iter().filter(has_paged).count() == 2 { Ok(()) } else { Err(all.to_string()) }
    });

    // A deadlocked app is killed and replaced: one card says so, and none of its links leads to the successor's actors.
    browser.open(&collector.url("/#/?filter=web-2"));
    deadlocks.kill();
    let mut successor = shop(&scene, "web-2");
    let cards = browser.expect(CARDS, |all| all.iter().any(|it| it.contains("and was replaced")));
    assert_eq!(cards.iter().filter(|card| card.contains("web-2")).count(), 1, "{cards:#?}");
    browser.expect_all("#problems .ended a[href^='#']", &[]);
    // A stall ends, with its alerts still firing: one card, in the past tense.
    stalls.write("\n");
    let cards = browser.expect(CARDS, |all| all.len() == 2 && all[0].starts_with("recovered"));
    assert!(
        cards[0].contains("payments/p-3 stalled in Charge") && !cards.concat().contains("has not returned"),
        "{cards:#?}"
    );
    browser.expect("#legend li", |lines| {
        lines.iter().any(|it| it.starts_with("payments in web-1") && it.ends_with("culprit"))
    });
    crashes.process.kill();
    wait_until("the crash", || collector.logged("an incident has ended").len() == 3);
    [&mut stalls, &mut successor].into_iter().for_each(|shop| {
        shop.write("stop\n");
        shop.finish();
    });
    collector.stop();

    let collector = scene.collector_with(&settings);
    let url = proxy::start(&collector.address);
    browser.open("about:blank");
    let _ = browser.complaints();
    browser.open(&url);
    browser.expect_all("#incidents .badge", &["killed", "recovered", "replaced"]);
    browser.expect_all("#empty", &[]);
    for (title, facts) in [
        (
            "p-3 stalled in Charge",
            &["Culpritpayments/p-3", "Linecollector/src/cli/demo/shop.rs:", "Victimsinventory/", "It recovered"][..],
        ),
        (
            "deadlocked",
            &["payments/p-3", "inventory/inventory-1", "Linecollector/src/cli/demo/shop.rs:", "was replaced"],
        ),
        ("shop on web-3 died without a clean exit", &["Last seen alive20"]),
    ] {
        open_record(&browser, &url, title);
        browser.expect("main > dl", |all| facts.iter().all(|fact| all[0].contains(fact)) && all[0].contains(" UTC"));
    }
    browser.click("nav a[href$='#/incidents']");
    browser.expect("#incidents li", |all| all.len() == 3);
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

/// The demo's shop, which takes the name of a fault, an empty line, or `stop`.
fn shop(scene: &Scene, name: &str) -> Process {
    let mut command = scene.actorscope(&["demo-app"]);
    Process::spawn(command.env("ACTORSCOPE_DIR", scene.dir()).env("ACTORSCOPE_PROCESS", name))
}

#[test]
#[ignore = "needs Chromium"]
fn a_name_stays_text_in_the_timeline_and_in_a_record_that_opens_with_no_server() {
    let (scene, browser, name) = (scene(), Browser::start(), word("<img src=x>{{7*7}}\u{1b}[31m"));
    let (collector, mut app) = (scene.collector(), scene.app());
    app.run(&format!("probe {name} {name}; enqueue {name} user 2; dequeue {name} user 1; start-handler {name} {name}"));
    let shown = r"<img src=x>{{7*7}}\u{1b}[31m stalled in <img";
    let assert_inert = || assert_eq!(browser.value("document.querySelectorAll('main img').length"), 0);
    open_record(&browser, &collector.url("/"), shown);
    assert_inert();
    let saved = browser.value("document.querySelector('a[href$=\".html\"]').href");
    let saved = scene.write("saved.html", &get(saved.as_str().unwrap()).unwrap().1);
    browser.back();
    browser.expect_text("#incidents li a", shown);
    assert_inert();
    browser.open(&format!("file://{}", saved.display()));
    drop(collector);
    browser.reload();
    browser.expect_text("main h1", shown);
    assert_inert();
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
#[ignore = "needs Chromium"]
fn a_frozen_app_has_no_healthy_row_and_its_card_has_a_time() {
    let (scene, browser) = (scene(), Browser::start());
    let (collector, mut app) = (scene.collector(), scene.app());
    app.run("channel orders o-1 8; probe mail m-1");
    browser.open(&collector.url("/"));
    browser.expect_all("#table .state.calm", &["OK", "OK"]);
    app.process.freeze();
    browser.expect_all("#table .state.critical", &["Frozen", "Frozen"]);
    let card = browser.expect_text(CARDS, "s ago");
    assert!(card.contains("shop on web is frozen") && !card.contains('`'), "{card}");
    app.process.signal(Signal::CONT);
    browser.expect_all(CARDS, &["No problems nowNo actor is stalled or behind, and no alert is firing."]);
    browser.expect_text("#incidents li", "recoveredshop on web was frozen");
    browser.expect_all(ROWS, &["mail/m-1", "orders/o-1"]);
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_nothing_but_a_name_is_cut_and_the_header_has_one_row() {
    let (scene, browser) = (scene(), Browser::start());
    let (demo, url) = drill(&scene, "deadlock");
    browser.set_size(390, 800);
    browser.open(&url);
    browser.expect_text("#table .state", "Deadlocked");
    // A paused page would never list it.
    browser.expect_text("#incidents li a", "deadlocked");
    browser.click("#pause");
    // Values that take minutes to come about.
    browser.value("document.querySelectorAll('td.figure').forEach(cell => cell.textContent = '23h 47m')");
    let assert_fits = || {
        let cut = "[...document.querySelectorAll('body *')].filter(it => it.checkVisibility() && it.clientWidth > 1 \
            && it.scrollWidth > it.clientWidth + 1 && !it.closest('.name, .unseen, .node small, svg') \
            && !it.matches('.scrolls')).map(it => it.outerHTML.slice(0, 120))";
        assert_eq!(browser.value(cut), json!([]));
        assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
    };
    assert_fits();
    assert_eq!(browser.value("document.querySelector('.bar').offsetHeight < 55"), true);
    browser.click("#incidents li a");
    browser.expect_text("main h1", "deadlocked");
    assert_fits();
    drop(browser);
    stop(demo);
}
