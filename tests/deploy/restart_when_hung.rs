//! The examples' optional restart of a hung app. Each one's command is run as its manager would run it.

use std::process::Command;

use actorscope_tests::{Process, Scene, Signal};

use crate::{
    kubernetes,
    support::{on_own_host, read, wait_for},
};

/// Each command as a test of whether it asks for a restart.
fn commands(deployment: &serde_json::Value) -> [Box<dyn Fn() -> bool>; 2] {
    let probe = &deployment["spec"]["template"]["spec"]["containers"][0]["livenessProbe"]["exec"]["command"];
    let probe: Vec<String> = serde_json::from_value(probe.clone()).expect("the app has a probe");
    let unit = read("deploy/systemd/restart-when-hung@.service");
    let condition =
        unit.lines().find_map(|line| line.strip_prefix("ExecCondition=sh -c '")?.strip_suffix('\'')).unwrap();
    let condition = condition.replace("%i", "shop").replace("%%", "%").replace("$$", "$");
    let succeeds = |command: &mut Command| Process::spawn(command).finish().success();
    [
        Box::new(move || !succeeds(Command::new(&probe[0]).args(&probe[1..]))),
        Box::new(move || succeeds(Command::new("sh").args(["-c", &condition]))),
    ]
}

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn both_ask_for_a_restart_of_a_frozen_app_and_never_while_the_collector_is_down_or_hangs() {
    on_own_host(|host| {
        let commands = commands(&kubernetes::deployment_with_restarts(host));
        let verdicts = || commands.each_ref().map(|asks_for_restart| asks_for_restart());
        let scene = Scene::new(env!("CARGO_BIN_EXE_actorscope-under-test"), env!("CARGO_BIN_EXE_scripted-app"));
        let mut app = scene.app();
        assert_eq!(verdicts(), [false; 2]);
        let mut collector =
            scene.collector_with(&[("listen", "127.0.0.1:9464"), ("alerts", "{ProcessFrozen: {for: 1s}}")]);
        assert_eq!(verdicts(), [false; 2]);

        app.process.freeze();
        wait_for("both to ask for a restart", || {
            Some(verdicts()).filter(|it| *it == [true; 2]).ok_or_else(String::new)
        });
        collector.process.freeze();
        assert_eq!(verdicts(), [false; 2]);
        collector.process.signal(Signal::CONT);
    });
}
