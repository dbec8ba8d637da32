//! Headless Chromium, driven through the few WebDriver commands that these tests need.

use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    time::Duration,
};

use actorscope_tests::{Process, Signal, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const ESCAPE: &str = "\u{e00c}";
pub(crate) const HOME: &str = "\u{e011}";
pub(crate) const DOWN: &str = "\u{e015}";

const FLAGS: [&str; 11] = [
    "--headless",
    "--window-size=1280,800",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    // The sandbox is not available in containers, and the browser opens only this project's pages.
    "--no-sandbox",
    // With a pipe, the browser opens no port, and ends when its driver does.
    "--remote-debugging-pipe",
    // Nothing but loopback can be reached, by name or by address.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub(crate) struct Browser {
    driver: Process,
    agent: ureq::Agent,
    session: String,
    _home: TempDir,
}

impl Browser {
    pub(crate) fn start() -> Self {
        for program in ["chromium", "chromedriver"] {
            let run = Command::new(program).arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status();
            assert!(
                run.as_ref().is_ok_and(|status| status.success()),
                "{program} does not run ({run:?}); install it with `apt-get install chromium chromium-driver`"
            );
        }
        let home = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path()).process_group(0);
        let driver = Process::spawn(&mut command);
        let port = word_after(&driver, "started successfully on port ");
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(Duration::from_secs(90))).build().new_agent();
        let session = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let mut browser = Self { driver, agent, session, _home: home };
        let wishes = json!({"goog:chromeOptions": {"args": FLAGS}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let opened = browser.post("", json!({"capabilities": {"alwaysMatch": wishes}}));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut answer = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let text = answer.body_mut().read_to_string().unwrap();
        assert!(answer.status().is_success(), "WebDriver refused {path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub(crate) fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// A window cannot be made as narrow as a phone.
    pub(crate) fn set_size(&self, width: u32, height: u32) {
        let params = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": true});
        self.post("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params}));
    }

    pub(crate) fn back(&self) {
        self.post("/back", json!({}));
    }

    pub(crate) fn reload(&self) {
        self.post("/refresh", json!({}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub(crate) fn value(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until the texts of the visible elements that match pass the test, and returns them.
    #[track_caller]
    pub(crate) fn expect(&self, selector: &str, holds: impl Fn(&[String]) -> bool) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let expression = format!("{all}.filter(it => it.checkVisibility()).map(it => it.textContent)");
        eventually(&format!("the right text in {selector}"), || {
            let texts: Vec<String> = serde_json::from_value(self.value(&expression)).unwrap();
            if holds(&texts) { Ok(texts) } else { Err(format!("{texts:#?}")) }
        })
    }

    /// Waits until the first visible element that matches contains this.
    #[track_caller]
    pub(crate) fn expect_text(&self, selector: &str, part: &str) -> String {
        self.expect(selector, |texts| texts.first().is_some_and(|text| text.contains(part))).remove(0)
    }

    /// Waits until the visible elements that match have just these texts.
    #[track_caller]
    pub(crate) fn expect_all(&self, selector: &str, wanted: &[&str]) {
        self.expect(selector, |texts| texts == wanted);
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        let id = found.as_object().and_then(|found| found.values().next()?.as_str()).unwrap();
        self.post(&format!("/element/{id}/click"), json!({}));
    }

    /// Types into whatever has the focus.
    pub(crate) fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}));
    }

    /// Presses Tab until the focus is on an element that matches.
    #[track_caller]
    pub(crate) fn tab_to(&self, selector: &str) {
        let has_focus = format!("document.activeElement.matches({})", json!(selector));
        let is_reached = (0..100).any(|_| {
            self.press(TAB);
            self.value(&has_focus) == true
        });
        assert!(is_reached, "Tab never reaches {selector}");
    }

    /// The console's warnings and errors since the last call, failed requests and breaches of the policy among them.
    pub(crate) fn complaints(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({"type": "browser"}));
        log.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        if self.driver.is_running() {
            self.driver.signal_group(Signal::KILL);
        }
    }
}

/// Waits for a program to print this, and returns the word that follows.
#[track_caller]
pub(crate) fn word_after(process: &Process, lead: &str) -> String {
    let find = || Some(process.stdout().split_once(lead)?.1.split_whitespace().next()?.to_owned());
    eventually(&format!("a program to print {lead:?}"), || find().ok_or_else(String::new))
}
