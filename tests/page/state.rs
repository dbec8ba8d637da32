//! What the reader has chosen outlasts a reload, and the page is honest about how fresh it is.

use actorscope_tests::wait_until;

use crate::{NO_COMPLAINTS, ROWS, browser::Browser, scene};

#[test]
#[ignore = "needs Chromium"]
fn the_link_holds_the_filter_the_order_and_the_page_and_a_reload_keeps_the_scroll() {
    let (scene, browser) = (scene(), Browser::start());
    let (collector, mut app) = (scene.collector_with(&[("listing.actors_per_type", "100")]), scene.app());
    app.run("crowd session 60; crowd other 5");
    browser.open(&collector.url("/"));
    browser.expect_text("#pager", "of 65");
    browser.press("/sess");
    (0..2).for_each(|_| browser.click("thead .who button"));
    browser.click("#pager button:last-child");
    let rows = browser.expect(ROWS, |rows| rows[0] == "session/session-35");
    let assert_same = || {
        assert_eq!(browser.expect(ROWS, |rows| !rows.is_empty()), rows);
        browser.expect_all("[aria-sort=descending]", &["Actor"]);
        assert_eq!(browser.value("document.getElementById('filter').value"), "sess");
    };
    browser.value("scrollTo(0, 333)");
    browser.reload();
    assert_same();
    wait_until("the same scroll", || browser.value("scrollY") == 333);

    let link = browser.value("location.href");
    browser.open("about:blank");
    browser.open(link.as_str().unwrap());
    assert_same();
    browser.click("#table tbody a");
    browser.click("#actor > a");
    assert_same();
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
#[ignore = "needs Chromium"]
fn replicas_are_told_apart_a_runbook_has_the_chosen_theme_and_a_resume_is_live_only_with_an_answer() {
    let (scene, browser) = (scene(), Browser::start());
    let mut collector = scene.collector();
    let _apps = ["x2k4q", "9zt7w"].map(|end| {
        let mut app = scene.app_with(&[("ACTORSCOPE_PROCESS", &format!("checkout-api-7d9f8b6c5d-{end}"))]);
        app.run("probe mail m-1");
        app
    });
    browser.open(&collector.url("/"));
    browser.expect("td.where", |cells| cells.len() == 2);
    // The text at the right end of each name's box.
    let ends = "[...document.querySelectorAll('td.where .name:last-child')].map(name => { \
        const box = name.getBoundingClientRect(); \
        return document.elementFromPoint(box.right - 3, box.top + 8).textContent; }).sort()";
    assert_eq!(browser.value(ends), serde_json::json!(["-9zt7w", "-x2k4q"]));

    browser.click("#theme");
    let chosen = browser.value("getComputedStyle(document.documentElement).colorScheme");
    browser.click("nav a[href='runbooks/']");
    browser.expect_text("main h1", "unbook");
    assert_eq!(browser.value("getComputedStyle(document.documentElement).colorScheme"), chosen);
    browser.back();

    browser.expect_text("#pulse", "Live");
    browser.click("#pause");
    collector.process.freeze();
    browser.click("#pause");
    assert!(browser.value("document.getElementById('pulse').textContent").as_str().unwrap().starts_with("Stale"));
}
