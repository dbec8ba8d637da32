//! `scripts/compare-benchmarks.sh` fails past 5%, and tells Slack.

use std::process::Command;

use actorscope_tests::{Process, Receivers};

use crate::scene;

const OLD: &str = "tell\tours\tinstructions\t200\t200\t200\nask\t<ours>\tratio\t1.5\t1.3\t1.7\n";

fn compare(new: &str, webhook: &str) -> (Option<i32>, String) {
    let scene = scene();
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/compare-benchmarks.sh"));
    command
        .args([scene.write("old", OLD), scene.write("new", new)])
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap());
    let mut process = Process::spawn(command.env("SLACK_WEBHOOK_URL", webhook));
    (process.finish().code(), process.stdout() + &process.stderr())
}

#[test]
fn it_fails_past_five_percent_but_not_on_noise() {
    for (from, to, status, said) in [
        ("200", "209", 0, "No figure has changed"),
        ("200", "211", 1, "worse    tell / ours (instructions): 200 to 211"),
        ("200", "150", 0, "better   tell"),
        ("1.5\t1.3\t1.7", "1.8\t1.6\t2", 0, "No figure has changed"),
        ("1.5\t1.3\t1.7", "1.9\t1.8\t2", 1, "worse    ask"),
        ("tell", "send", 1, "missing  tell"),
        ("\t", " ", 2, "holds no results"),
    ] {
        let (found, text) = compare(&OLD.replace(from, to), "");
        assert!(found == Some(status) && text.contains(said), "{to}: {found:?} {text}");
    }
}

#[test]
#[ignore = "needs curl and jq"]
fn differences_go_to_slack_and_a_quiet_night_says_nothing() {
    let mocks = Receivers::start();
    assert_eq!(compare(OLD, &mocks.slack_url()).0, Some(0));
    assert_eq!(compare(&OLD.replace("1.", "2."), &mocks.slack_url()).0, Some(1));
    let [message] = &mocks.received().messages[..] else { panic!("{:?}", mocks.received()) };
    assert_eq!(message.text.trim(), "worse    ask / &lt;ours&gt; (ratio): 1.5 to 2.5");
}
