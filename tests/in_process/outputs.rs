//! The sidecar's own outputs, from a real app whose executor never runs a task.

use std::{
    io::Read,
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use actorscope_tests::{Metrics, MockBehaviour, OtlpMock, Process, Scene, Source, eventually, scrape, wait_until};

use crate::scene;

const QUICK: &str = "
mailbox_metrics_poll_interval: 20ms
stalled_after: 100ms
alerts: {MailboxStalled: {threshold: 200ms}}
";

struct App {
    process: Process,
    address: String,
}

impl App {
    fn start(scene: &Scene, args: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = scene.actorscope(args);
        command.env("ACTORSCOPE_DIR", scene.dir()).env("ACTORSCOPE_LISTEN", "127.0.0.1:0");
        let process = Process::spawn(command.envs(variables.iter().copied()));
        wait_until("the app to start", || !process.stdout().is_empty());
        Self { address: process.stdout().trim().into(), process }
    }

    /// Returns its warnings.
    fn finish(mut self) -> String {
        assert!(self.process.finish().success());
        self.process.stderr()
    }
}

impl Source for App {
    fn name(&self) -> String {
        "the app's /metrics".into()
    }

    fn metrics(&self) -> Metrics {
        scrape(&format!("http://{}/metrics", self.address))
    }
}

fn last_export(backend: &OtlpMock) -> Metrics {
    backend.requests().pop().and_then(|mut resources| resources.pop()).map(|it| it.metrics).unwrap_or_default()
}

/// Stands in for an Alertmanager: keeps the bytes that it is sent, and answers by hanging up after the heartbeat.
fn listen_for_alerts() -> (String, Arc<Mutex<String>>) {
    let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
    let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), heard.clone());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut request, mut bytes) = (String::new(), [0; 4096]);
            while let Ok(length @ 1..) = stream.read(&mut bytes) {
                request += &String::from_utf8_lossy(&bytes[..length]);
                if request.contains("CollectorHeartbeat") {
                    break;
                }
            }
            *shared.lock().unwrap() += &request;
        }
    });
    (url, heard)
}

#[test]
fn a_starved_executor_silences_no_output() {
    let (scene, backend, (alertmanager, heard)) = (scene(), OtlpMock::accepting(), listen_for_alerts());
    scene.write("quick.yml", QUICK);
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*backend.endpoint),
        ("OTEL_METRIC_EXPORT_INTERVAL", "50"),
        ("ACTORSCOPE_ALERTMANAGER", &alertmanager),
    ];
    let app = App::start(&scene, &["quick.yml"], &variables);

    app.expect(r#"mailbox_stalled_seconds{pid="o-1"} >= 0.2"#);
    wait_until("the stall to be exported", || last_export(&backend).values("stall_info") == [1.0]);
    eventually("the stall to be posted", || {
        let heard = heard.lock().unwrap().clone();
        if heard.contains("orders/o-1 has taken no message") { Ok(()) } else { Err(heard) }
    });
    app.metrics().assert("mailbox_dequeued_total 0");
    assert_eq!(app.finish(), "");
}

#[test]
fn one_call_serves_and_its_drop_flushes() {
    let (scene, backend) = (scene(), OtlpMock::accepting());
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*backend.endpoint), ("OTEL_METRIC_EXPORT_INTERVAL", "1h")];
    let mut app = App::start(&scene, &[], &variables);
    app.expect("mailbox_enqueued_total 1\nprocess_watched 1");
    app.process.write("\n\n");
    assert_eq!(app.finish(), "");
    last_export(&backend).assert("mailbox_enqueued_total 3\nprocess_watched 0");
}

#[test]
fn a_taken_port_and_bad_settings_leave_the_rest_running() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let unguarded = ("may have set a token or TLS", "HTTP.");
    for (args, variable, expected) in [
        (&[][..], ("ACTORSCOPE_LISTEN", &*address), &[(&*address, "HTTP.")][..]),
        (&["bad.yml"], ("ACTORSCOPE_PROFILE", "staging"), &[("bad.yml:1", "that file."), unguarded]),
    ] {
        let (scene, backend) = (scene(), OtlpMock::accepting());
        scene.write("bad.yml", "window: 60");
        let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*backend.endpoint), ("ACTORSCOPE_LOG", "loud"), variable];
        let app = App::start(&scene, args, &variables);
        assert_eq!(app.address, "nowhere");

        let warnings = app.finish();
        assert_eq!(warnings.lines().count(), expected.len() + 1, "{warnings}");
        for (cause, left_out) in expected.iter().chain(&[("ACTORSCOPE_LOG", "that variable.")]) {
            assert!(warnings.lines().any(|line| line.contains(cause) && line.ends_with(left_out)), "{warnings}");
        }
        last_export(&backend).assert("mailbox_enqueued_total 1");
    }
}

#[test]
fn it_does_not_serve_without_a_token_that_it_had_to_leave_out() {
    let scene = scene();
    scene.write("token", "0123456789abcdef");
    let app = App::start(&scene, &[], &[("ACTORSCOPE_HTTP_TOKEN_FILE", "token"), ("ACTORSCOPE_HTTP_KEY_FILE", "key")]);
    assert_eq!(app.address, "nowhere");
    assert!(app.finish().contains("set http.tls.cert_file too"));
}

#[test]
fn otlp_variables_that_are_not_for_us_export_nothing() {
    for (args, variable, warning) in [
        (&["meter"][..], ("OTEL_EXPORTER_OTLP_COMPRESSION", "none"), None),
        (&[], ("OTEL_METRICS_EXPORTER", "none"), None),
        (&[], ("OTEL_SDK_DISABLED", "true"), None),
        (&[], ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"), Some("without the OTLP export.")),
    ] {
        let (scene, backend) = (scene(), OtlpMock::accepting());
        let app = App::start(&scene, args, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &backend.endpoint), variable]);
        app.expect("process_up 1");
        let warnings = app.finish();
        assert!(warning.map_or(warnings.is_empty(), |text| warnings.contains(text)), "{variable:?}: {warnings}");
        assert!(backend.requests().is_empty(), "{variable:?}");
    }
}

#[test]
fn it_listens_nowhere_if_told_not_to_or_with_no_hub() {
    let scene = scene();
    let [quiet, hubless] = ["no-http", "no-init"].map(|arg| App::start(&scene, &[arg], &[]));
    assert_eq!([&quiet.address, &hubless.address], ["nowhere"; 2]);
    assert_eq!(quiet.finish(), "");
    assert!(hubless.finish().contains("call actorscope::init first"));
}

#[test]
fn neither_a_hanging_back_end_nor_a_fork_keeps_the_app_from_ending() {
    let (scene, backend) = (scene(), OtlpMock::new(MockBehaviour::Hanging));
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*backend.endpoint), ("OTEL_EXPORTER_OTLP_TIMEOUT", "1h")];
    let app = App::start(&scene, &["fork"], &variables);
    wait_until("an export to hang", || !backend.requests().is_empty());
    // This also waits for the child, which shares the app's output.
    assert_eq!(app.finish(), "");
}
