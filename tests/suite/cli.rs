//! The command line as a user meets it: exit codes, messages and logs.

use std::{net::TcpListener, process::Command};

use actorscope_tests::{Process, Source};

use crate::scene;

/// The exit code, standard output and standard error.
#[track_caller]
fn outcome(command: &mut Command) -> (Option<i32>, String, String) {
    let mut process = Process::spawn(command);
    (process.finish().code(), process.stdout(), process.stderr())
}

#[test]
fn check_prints_each_setting_in_force_with_its_origin() {
    let scene = scene();
    scene.write("good.yml", "window: 45s\nprofile: development\nlog:\n  level: warn\n");
    let mut check = scene.actorscope(&["check", "--config", "good.yml", "--profile", "staging"]);
    let (code, stdout, stderr) = outcome(check.env("ACTORSCOPE_PROFILE", "production").env("ACTORSCOPE_LOG", "debug"));

    assert_eq!((code, stderr.as_str()), (Some(0), ""));
    for (setting, origin) in [
        ("window: 45s", "good.yml:1"),
        ("level: debug", "ACTORSCOPE_LOG"),
        ("profile: staging", "--profile"),
        ("mailbox_metrics_poll_interval: 250ms", "default"),
    ] {
        let is_shown = stdout.lines().any(|line| line.trim().starts_with(setting) && line.contains(origin));
        assert!(is_shown, "{setting} from {origin} is not in\n{stdout}");
    }
}

#[test]
fn a_bad_setting_is_refused_with_its_file_its_line_and_the_fix() {
    let scene = scene();
    scene.write("bad.yml", "profile: staging\n\nmailbox_metrics_poll_interval: 250\n");
    for command in ["check", "run"] {
        let args = [command, "--config", "bad.yml", "--listen", "127.0.0.1:0"];
        let (code, stdout, stderr) = outcome(scene.actorscope(&args).arg("--dir").arg(scene.dir()));
        assert_eq!((code, stdout.as_str()), (Some(1), ""), "{command}");
        assert!(stderr.contains("bad.yml:3: mailbox_metrics_poll_interval") && stderr.contains("250ms"), "{stderr}");
    }
}

#[test]
fn check_shows_no_secret() {
    let scene = scene();
    scene.write(
        "secrets.yml",
        "otlp:\n  endpoint: http://ops:s3cret@127.0.0.1:1/?key=s3cret\n  headers:\n    x-from-file: s3cret\n",
    );
    for (variable, header) in [("", "x-from-file"), ("x-from-variable=s3cret", "x-from-variable")] {
        let mut check = scene.actorscope(&["check", "--config", "secrets.yml"]);
        let (code, stdout, stderr) = outcome(check.env("OTEL_EXPORTER_OTLP_HEADERS", variable));
        assert_eq!((code, stderr.as_str()), (Some(0), ""));
        assert!(stdout.contains("127.0.0.1:1") && stdout.contains(header) && !stdout.contains("s3cret"), "{stdout}");
    }
}

#[test]
fn check_warns_of_a_variable_that_was_not_expanded_even_if_it_then_fails() {
    let scene = scene();
    for (variable, value, expected) in
        [("OTEL_EXPORTER_OTLP_ENDPOINT", "http://$(HOST_IP):4318", 0), ("ACTORSCOPE_HTTP_TOKEN_FILE", "$TOKEN", 1)]
    {
        let (code, _, stderr) = outcome(scene.actorscope(&["check"]).env(variable, value));
        assert_eq!(code, Some(expected), "{stderr}");
        assert!(stderr.starts_with(&format!("actorscope: warning: {variable}: ")), "{stderr}");
        assert!(stderr.contains("not expanded"), "{stderr}");
    }
}

#[test]
fn help_names_the_commands_their_flags_and_the_first_step() {
    let scene = scene();
    for (args, expected) in [
        (&["--help"][..], &["\n  run ", "\n  demo ", "\n  check ", "package = \"actorscope-tokio\""][..]),
        (&["run", "--help"], &["--dir", "--listen", "--config", "--profile", "--otlp-endpoint"]),
        (&["demo", "--help"], &["--duration", "--listen"]),
    ] {
        let (code, stdout, _) = outcome(&mut scene.actorscope(args));
        assert_eq!(code, Some(0));
        assert!(expected.iter().all(|text| stdout.contains(text)) && !stdout.contains("demo-app"), "{stdout}");
    }
}

#[test]
fn a_taken_port_is_refused_with_the_address_and_the_flag_to_change() {
    let scene = scene();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (code, _, stderr) = outcome(scene.actorscope(&["run", "--listen", &address]).arg("--dir").arg(scene.dir()));
    assert_eq!(code, Some(1));
    assert!(stderr.contains(&address) && stderr.contains("--listen"), "{stderr}");
}

#[test]
fn the_json_log_tells_a_crash_in_fields_whatever_the_process_is_called() {
    let name = "web \"one\"\nof\\two";
    let scene = scene();
    let mut collector = scene.collector();
    let mut app = scene.app_with(&[("ACTORSCOPE_PROCESS", name)]);
    app.run("unbounded jobs j-1; send j-1 3");
    app.process.kill();
    collector.expect("process_up 0");
    collector.stop();

    // Another thread writes the lines of its incident, so they have no fixed place.
    let (of_incident, log): (Vec<_>, Vec<_>) =
        collector.log().into_iter().partition(|line| line["incident"].is_string());
    assert!(of_incident.len() == 2 && of_incident.iter().all(|line| line["process"] == name), "{of_incident:#?}");
    let lines: Vec<_> = log.iter().map(|line| ["level", "message"].map(|key| line[key].as_str().unwrap())).collect();
    let died = ["WARN", "a process died without a clean exit"];
    assert_eq!(lines, [["INFO", "started"], ["INFO", "found a process"], died, ["INFO", "stopping"]]);
    assert!(log.iter().all(|line| line["timestamp"].is_string()));
    assert_eq!((log[2]["process"].as_str(), log[2]["waiting_messages"].as_u64()), (Some(name), Some(3)));
}

#[test]
fn bash_completes_commands_flags_and_faults_but_nothing_hidden() {
    let scene = scene();
    let script = Process::spawn(&mut scene.actorscope(&["completions", "bash"])).output();
    let complete = |line: &str| {
        let ask = r#"COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _actorscope "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        let file = scene.write("complete.sh", &format!("{script}\n{ask}"));
        Process::spawn(std::process::Command::new("bash").arg(file).args(line.split(' '))).output()
    };
    assert_eq!(complete("actorscope d"), "dump doctor demo\n");
    assert_eq!(complete("actorscope run --otlp-e"), "--otlp-endpoint\n");
    assert_eq!(complete("actorscope demo --fault deadl"), "deadlock\n");
    for shell in ["zsh", "fish"] {
        assert!(Process::spawn(&mut scene.actorscope(&["completions", shell])).output().contains("otlp-endpoint"));
    }
}
