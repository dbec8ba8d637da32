//! The page at `/`, in a real browser. `scripts/real-servers.sh` runs the tests that need one.

mod browser;
mod incidents;
mod proxy;
mod state;

use actorscope_tests::{Process, Scene, Signal, wait_until, word};
use browser::{Browser, DOWN, ENTER, ESCAPE, HOME, word_after};

const NO_COMPLAINTS: [&str; 0] = [];
/// The names in the table, from the top.
const ROWS: &str = "#table tbody th";

fn scene() -> Scene {
    Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"))
}

/// A running drill, and the URL of its page.
fn drill(scene: &Scene, fault: &str) -> (Process, String) {
    let demo = Process::spawn(&mut scene.actorscope(&["demo", "--listen", "127.0.0.1:0", "--fault", fault]));
    let url = word_after(&demo, "Page: ");
    (demo, url)
}

fn stop(mut demo: Process) {
    demo.signal(Signal::TERM);
    demo.finish();
}

#[test]
fn the_page_allows_only_its_own_files_and_no_answer_is_sniffed() {
    let scene = scene();
    let collector = scene.collector();
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
    let header = |path: &str, name: &str| {
        let answer = agent.get(collector.url(path)).call().unwrap();
        answer.headers().get(name).unwrap_or_else(|| panic!("{path} has no {name}")).to_str().unwrap().to_owned()
    };
    let policy = header("/", "content-security-policy");
    assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
    for path in ["/", "/page/main.js", "/api/report", "/metrics", "/runbooks/%3Cb%3E"] {
        assert_eq!(header(path, "x-content-type-options"), "nosniff");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_stall_shows_its_actor_cause_and_runbook_behind_a_proxy_and_by_keyboard() {
    let scene = scene();
    let (mut demo, direct) = drill(&scene, "stall");
    let url = proxy::start(direct.trim_start_matches("http://").trim_end_matches('/'));
    let browser = Browser::start();
    browser.open(&url);

    let card = "#problems .card:first-child";
    browser.expect_text(&format!("{card} dl li"), "MailboxStalled");
    let headline = browser.expect_text(&format!("{card}.critical h2"), "payments/p-3 has been in Charge for ");
    browser.expect_all(&format!("{card} [data-cause=handler]"), &["Its handler has not returned"]);
    let bottom = format!("document.querySelector('{card}').getBoundingClientRect().bottom");
    assert_eq!(browser.value(&format!("{bottom} < innerHeight")), true, "it is in the first screenful");
    browser.expect_all(&format!("{card} a[href^=http]"), &[]);
    browser.expect_all("#graphs .node .pair", &["payments/p-3", "inventory/inventory-1", "orders/orders-1"]);
    browser.expect_all("#graphs .head :is(.pair, .badge)", &["payments/p-3", "root"]);
    browser.expect_text(ROWS, "payments/p-3");
    browser.expect(&format!("{card} h2"), |now| now.first().is_some_and(|now| *now != headline));

    browser.tab_to(&format!("{card} .runbook"));
    browser.press(ENTER);
    browser.expect_text("main h1", "MailboxStalled");
    assert_eq!(browser.value("location.href"), format!("{url}runbooks/MailboxStalled"));
    browser.back();
    browser.expect_text(ROWS, "payments/p-3");

    browser.tab_to("thead .queue button");
    browser.press(ENTER);
    browser.expect_all("[aria-sort=descending]", &["Queue"]);
    browser.expect(ROWS, |rows| rows[..3] == ["orders/orders-1", "inventory/inventory-1", "payments/p-3"]);
    browser.press(ENTER);
    browser.expect(ROWS, |rows| rows.last().is_some_and(|last| last == "orders/orders-1"));

    browser.press("/p-3");
    browser.expect_all(ROWS, &["payments/p-3"]);
    browser.tab_to("thead button");
    browser.press(&[DOWN, ENTER].concat());
    browser.expect_all("#actor h2", &["payments/p-3"]);
    browser.expect_text("#actor .tiles dd", "64 / 64");
    browser.expect_all("#legend .pair", &["payments/p-3"]);
    browser.tab_to("#length");
    browser.expect_all("#length .tooltip p", &["payments/p-364"]);
    let latest = browser.expect_text("#length .tooltip strong", ":");
    browser.press(HOME);
    browser.expect("#length .tooltip strong", |time| time.len() == 1 && time[0] != latest);
    browser.press(&[ESCAPE, ESCAPE].concat());
    browser.expect_all(":focus", &["payments/p-3"]);

    demo.write("\n");
    browser.expect("#waits, #problems .critical", <[_]>::is_empty);
    browser.expect("#legend .pair", |types| types == ["email", "inventory", "orders", "payments"]);
    for marks in ["#length .line", "#dwell .line", "#heatmap .cells"] {
        browser.expect(marks, |drawn| !drawn.is_empty());
    }
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
    drop(browser);
    stop(demo);
}

#[test]
#[ignore = "needs Chromium"]
fn a_deadlock_shows_its_cycle_in_either_theme_until_the_collector_is_unreachable() {
    let scene = scene();
    let (demo, url) = drill(&scene, "deadlock");
    let browser = Browser::start();
    browser.open(&url);

    let background = || browser.value("getComputedStyle(document.body).backgroundColor");
    let first = background();
    browser.click("#theme");
    let second = background();
    assert_ne!(first, second);
    browser.reload();
    assert_eq!(background(), second, "the choice is kept");

    browser.expect_text("#problems .card:first-child dl li", "ActorDeadlock");
    browser.expect_text("#problems [data-cause=deadlock]", "cycle");
    browser.expect_all("#graphs .head .badge", &["deadlock", "deadlock"]);
    let mut cycle = browser.expect("#graphs .head .pair", |names| names.len() == 2);
    cycle.sort();
    assert_eq!(cycle, ["inventory/inventory-1", "payments/p-3"]);
    browser.expect_all("#banner p", &[]);
    assert_eq!(browser.complaints(), NO_COMPLAINTS);

    stop(demo);
    browser.expect_text("#banner p", "The collector is unreachable.");
    browser.expect_text("#pulse", "Stale");
    // The browser itself logs each request that fails.
    wait_until("a refused connection in the console", || {
        let complaints = browser.complaints();
        assert!(complaints.iter().all(|it| it.contains("Failed to load resource")), "{complaints:#?}");
        complaints.iter().any(|it| it.contains("ERR_CONNECTION_REFUSED"))
    });
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text_through_a_stall_a_frozen_collector_and_a_crash() {
    let [actor_type, pid, message] = ["<img src=x>; 注文", "</a><script>x()</script>/#?%", "<u>\u{1b}[31m\u{202e}"];
    let (scene, shown) = (scene(), format!("{actor_type}/{pid}"));
    let alerts = "{MailboxStalled: 1s, runbook_base_url: 'https://wiki.example.com/{alert}.md'}";
    let mut collector = scene.collector_with(&[("alerts", alerts)]);
    let browser = Browser::start();
    browser.open(&collector.url("/"));
    browser.expect_text("#empty h2", "No app to watch yet");

    let mut app = scene.app_with(&[("ACTORSCOPE_PROCESS", "<i>web</i>")]);
    let [actor_type, pid, message] = [actor_type, pid, message].map(word);
    app.run(&format!(
        "probe {actor_type} {pid}; enqueue {pid} user 6; dequeue {pid} user 1; start-handler {pid} {message}"
    ));
    let assert_inert = || {
        assert_eq!(browser.value("document.querySelectorAll('main :is(img, script, u, i), #scope i').length"), 0);
        assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
    };
    browser.expect_text("#problems h2", &format!(r"{shown} has been in <u>\u{{1b}}[31m\u{{202e}} for "));
    browser.expect_text("#scope", "shop on <i>web</i>");
    browser.expect_all(ROWS, &[&shown]);
    browser.expect_all("a[href='https://wiki.example.com/MailboxStalled.md']", &["your team's runbook"]);
    assert_inert();

    // The link has to lead to the same actor when it is opened afresh.
    browser.click("#table tbody a");
    browser.reload();
    browser.expect_all("#actor h2", &[&shown]);
    browser.expect_all("#legend .pair", &[&shown]);
    browser.expect_text("#actor .tiles dd", "5 / ");
    assert_inert();
    assert_eq!(browser.complaints(), NO_COMPLAINTS);

    collector.process.freeze();
    browser.expect_text("#banner p", "The collector is unreachable.");
    collector.process.signal(Signal::CONT);
    browser.expect_text("#pulse", "Live");
    browser.expect_all("#banner p", &[]);

    app.process.kill();
    browser.expect_text("#actor .notice", "Its process crashed");
    browser.expect_text("#problems .critical h2", &format!("{shown} stalled in "));
    browser.expect_text("#problems .told p", "Its process died without a clean exit at ");
    assert_inert();
    // A collector that has just woken may say that its report is stale.
    let complaints = browser.complaints();
    assert!(complaints.iter().all(|it| it.contains("status of 503")), "{complaints:#?}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_stuck_lock_shows_its_chain_and_its_tasks_as_text_and_still_does_after_a_crash() {
    let (scene, lock) = (scene(), format!("<img src=x>\u{1b}{}", "W".repeat(40)));
    let shown = lock.replace('\u{1b}', r"\u{1b}");
    let collector = scene.collector_with(&[("alerts", "{LockStuck: {critical: 1s}}")]);
    let mut app = scene.app();
    app.run(&format!("stuck-lock {} 3", word(&lock)));
    let browser = Browser::start();
    browser.open(&collector.url("/"));
    let assert_inert = || {
        assert_eq!(browser.value("document.querySelectorAll('main img').length"), 0);
        assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
    };

    browser.expect_text("#problems dl li", "LockStuck");
    browser.expect_text("#problems h2", &format!("lock {shown} has served no waiter"));
    browser.expect_text("#problems .steps p", "3 tasks wait at ");
    browser.expect_text("#problems .trace > .frames", "hold_for_ever");
    browser.expect_all("#problems [data-cause=awaiting]", &["A task is in an await that has not ended"]);
    browser.expect_all("#actors, #problems .told a, #problems details li", &[]);
    browser.click("#problems summary");
    browser.expect_text("#problems details ul", "tokio");
    browser.expect_all("#locks tbody :is(th, td)", &[&shown, "3", "3"]);
    assert_inert();

    browser.click("#locks a");
    browser.reload();
    browser.expect_text("#tasks .claims", &format!("holds {shown}, taken at "));
    browser.expect_text("#tasks li + li h3", "3 tasks: scripted_app::locked::wait_for_turn");
    browser.expect_all("#problems, #locks, #history", &[]);
    assert_inert();

    app.process.kill();
    browser.expect_text("#tasks .heading p", "5 tasks. The process crashed at ");
    browser.press(ESCAPE);
    browser.expect_text("#problems .told p", "died without a clean exit");
    browser.click("#problems .runbook");
    browser.expect_text(".outline .frame", "hold_for_ever");
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}
