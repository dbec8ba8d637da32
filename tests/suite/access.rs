//! Who may read the sidecar's HTTP server, and how much any client can take of it.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Command,
};

use actorscope_tests::{Collector, Process, Scene, Source, get, wait_until};

use crate::scene;

const TOKEN: &str = "s3cret-0123456789abcdef";

/// Everything that the server sends before it closes the connection.
fn exchange(collector: &Collector, request: &[u8]) -> String {
    let (mut stream, mut answer) = (connect(collector), Vec::new());
    // It may close before it has read all of that.
    let _ = stream.write_all(request);
    let _ = stream.read_to_end(&mut answer);
    String::from_utf8_lossy(&answer).into()
}

fn connect(collector: &Collector) -> TcpStream {
    let stream = TcpStream::connect(&collector.address).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(45))).unwrap();
    stream
}

fn ask(collector: &Collector, path: &str, authorization: &str) -> String {
    exchange(collector, format!("GET {path} HTTP/1.0\r\nAuthorization: {authorization}\r\n\r\n").as_bytes())
}

fn status(answer: &str) -> &str {
    answer.split(' ').nth(1).unwrap_or("none")
}

/// Writes a new certificate for 127.0.0.1 and its key, and returns the certificate.
pub(crate) fn issue(scene: &Scene) -> String {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    scene.write("server.key", &issued.signing_key.serialize_pem());
    scene.write("server.pem", &issued.cert.pem());
    issued.cert.pem()
}

#[test]
fn with_a_token_only_the_liveness_probe_is_open_and_the_token_shows_nowhere() {
    let scene = scene();
    scene.write("token", &format!("\u{feff}{TOKEN}\r\n"));
    let (_app, mut collector) =
        (scene.app(), scene.collector_with(&[("http.token_file", "token"), ("log.level", "trace")]));
    let mut said = String::new();
    let mut expect = |path: &str, authorization: &str, expected: &str| {
        let answer = ask(&collector, path, authorization);
        assert_eq!(status(&answer), expected, "{path} with {authorization:?}: {answer}");
        said += &answer;
    };
    for path in
        ["/metrics", "/", "/page/main.js", "/api/report", "/api/history", "/api/tasks", "/runbooks/MailboxStalled"]
    {
        for wrong in ["", "Bearer ", TOKEN, &format!("Bearer {}", &TOKEN[1..]), &format!("Bearer {TOKEN}x"), "Basic !"]
        {
            expect(path, wrong, "401");
        }
        expect(path, &format!("bearer {TOKEN}"), "200");
        // "anyone:" and the token, as a browser sends them.
        expect(path, "Basic YW55b25lOnMzY3JldC0wMTIzNDU2Nzg5YWJjZGVm", "200");
    }
    expect("/healthz", "", "200");
    expect("/healthz/../metrics", "", "401");
    assert!(said.contains("www-authenticate: Basic"), "a browser would not ask for the password");

    collector.stop();
    said += &collector.process.stderr();
    said += &Process::spawn(scene.actorscope(&["check"]).env("ACTORSCOPE_HTTP_TOKEN_FILE", "token")).output();
    assert!(!said.contains(&TOKEN[1..]));
}

#[test]
fn on_loopback_with_no_token_a_foreign_host_gets_only_the_probes_until_it_is_allowed() {
    let scene = scene();
    let status_for = |collector: &Collector, host: &str, path: &str| {
        let request = format!("GET {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
        status(&exchange(collector, request.as_bytes())).to_owned()
    };
    let plain = scene.collector();
    let paths = ["/", "/metrics", "/api/report", "/api/incidents", "/incidents/a", "/healthz", "/healthz/app"];
    let expected = ["403", "403", "403", "403", "403", "200", "200"];
    assert_eq!(paths.map(|path| status_for(&plain, "rebound.example:9464", path)), expected);
    assert_eq!(status_for(&plain, "localhost:8000", "/metrics"), "200");

    let proxied =
        scene.collector_with(&[("http.allowed_hosts", "[a.example]"), ("http.external_url", "https://b.example/shop")]);
    assert_eq!(
        ["a.example", "b.example", "c.example"].map(|host| status_for(&proxied, host, "/")),
        ["200", "200", "403"]
    );
}

#[test]
fn a_replaced_token_takes_over_and_a_missing_one_opens_nothing() {
    let scene = scene();
    let file = scene.write("token", TOKEN);
    let collector = scene.collector_with(&[("http.token_file", "token")]);
    let admits = |token: &str| status(&ask(&collector, "/metrics", &format!("Bearer {token}"))) == "200";

    fs::remove_file(file).unwrap();
    wait_until("a warning", || {
        assert!(admits(TOKEN) && !admits(""));
        collector.process.stderr().contains("cannot be renewed")
    });
    scene.write("token", "another-0123456789abcdef");
    wait_until("the new token", || admits("another-0123456789abcdef"));
    assert!(!admits(TOKEN));
}

#[test]
fn a_token_file_that_hangs_stops_no_answer() {
    let scene = scene();
    let file = scene.write("token", TOKEN);
    let collector = scene.collector_with(&[("http.token_file", "token")]);
    fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
    let is_served = || status(&ask(&collector, "/metrics", &format!("Bearer {TOKEN}"))) == "200";

    // Opening the FIFO for writing completes only once the collector has opened it, and the collector's read then
    // blocks.
    let opening = std::thread::spawn(move || fs::File::create(file).unwrap());
    wait_until("the file to be read again", || is_served() && opening.is_finished());
    assert!(is_served());
}

#[test]
fn clients_without_the_token_displace_none_that_has_it() {
    let scene = scene();
    scene.write("token", TOKEN);
    let collector =
        scene.collector_with(&[("http.token_file", "token"), ("http.max_connections", "8"), ("http.timeout", "1h")]);
    let head = |stream: &mut TcpStream, path: &str, token: &str| {
        write!(stream, "HEAD {path} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        status(&String::from_iter(lines.take_while(|line| !line.is_empty()))).to_owned()
    };
    let mut scraper = connect(&collector);
    assert_eq!(head(&mut scraper, "/metrics", TOKEN), "200");
    let _others = [("/metrics", "401"), ("/healthz", "200")]
        .repeat(20)
        .into_iter()
        .map(|(path, expected)| {
            let mut other = connect(&collector);
            assert_eq!(head(&mut other, path, "guess"), expected);
            other
        })
        .collect::<Vec<_>>();
    assert_eq!(head(&mut scraper, "/metrics", TOKEN), "200");
}

#[test]
fn a_bad_token_or_tls_file_stops_the_start_and_is_not_quoted() {
    let scene = scene();
    issue(&scene);
    scene.write("other.key", &rcgen::KeyPair::generate().unwrap().serialize_pem());
    scene.write("short", "s3cret");
    scene.write("two", &format!("{TOKEN} {TOKEN}"));
    for (settings, expected) in [
        ("token_file: missing", "cannot read the token file"),
        (&*format!("token_file: {TOKEN}"), "cannot read the token file of http.token_file"),
        ("tls: {cert_file: server.pem, key_file: '-----BEGIN PRIVATE KEY----- s3cret'}", "the text of a PEM file"),
        ("token_file: short", "does not hold one word of 16 to 4096"),
        ("token_file: two", "does not hold one word of 16 to 4096"),
        ("tls: {cert_file: server.pem}", "set http.tls.key_file too"),
        ("tls: {cert_file: two, key_file: server.key}", "holds no valid PEM certificate"),
        ("tls: {cert_file: server.pem, key_file: two}", "holds no valid PEM private key"),
        ("tls: {cert_file: server.pem, key_file: other.key}", "cannot use the key"),
    ] {
        scene.write("bad.yml", &format!("http: {{{settings}}}"));
        for command in ["check", "run"] {
            let mut process =
                Process::spawn(&mut scene.actorscope(&[command, "--config", "bad.yml", "--listen", "127.0.0.1:0"]));
            let (status, error) = (process.finish(), process.stderr());
            assert!(!status.success() && error.contains(expected) && !error.contains("s3cret"), "{settings}: {error}");
        }
    }
}

#[test]
#[ignore = "needs curl"]
fn with_tls_curl_is_served_plain_http_is_not_and_a_renewed_certificate_takes_over() {
    let scene = scene();
    let (first, _app) = (issue(&scene), scene.app());
    let collector = scene.collector_with(&[("http.tls.cert_file", "server.pem"), ("http.tls.key_file", "server.key")]);
    let is_served = |trusted: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--cacert"]).arg(scene.write("trusted.pem", trusted));
        let output = curl.arg(format!("https://{}/metrics", collector.address)).output().unwrap();
        String::from_utf8_lossy(&output.stdout).contains("nexus_actor_process_up")
    };
    assert!(is_served(&first));
    assert!(get(&collector.url("/metrics")).is_err());

    let second = issue(&scene);
    wait_until("the new certificate", || is_served(&second));
    assert!(!is_served(&first));
}

#[test]
#[ignore = "needs root"]
fn listening_beyond_loopback_unguarded_is_a_warning() {
    let scene = scene();
    issue(&scene);
    scene.write("token", TOKEN);
    let guards =
        [("http.token_file", "token"), ("http.tls.cert_file", "server.pem"), ("http.tls.key_file", "server.key")];
    for (guards, warnings) in [(&guards[..0], 1), (&guards[..1], 1), (&guards[1..], 1), (&guards[..], 0)] {
        // The collector runs in a network namespace of its own, so listening on every interface exposes nothing.
        let settings = [&[("listen", "0.0.0.0:0")], guards].concat();
        let mut collector = scene.within("--net", r#"exec "$@""#).collector_with(&settings);
        collector.stop();
        assert_eq!(collector.process.stderr().matches("listening beyond loopback").count(), warnings, "{guards:?}");
    }
}

#[test]
fn silent_clients_hold_a_bounded_number_of_connections_and_keep_no_scrape_out() {
    let scene = scene();
    let (_app, collector) =
        (scene.app(), scene.collector_with(&[("http.max_connections", "8"), ("http.timeout", "1h")]));
    collector.expect("process_up 1");
    let (_, before) = collector.process.footprint();
    let mut silent = Vec::from_iter((0..100).map(|_| connect(&collector)));
    collector.metrics().assert("process_up 1");
    // A few descriptors open and close while the collector reads the folder.
    assert!(collector.process.footprint().1 <= before + 8 + 4);
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0, "the oldest has been closed");
}

#[test]
fn a_client_that_never_finishes_its_request_is_closed() {
    let scene = scene();
    let collector = scene.collector_with(&[("http.timeout", "100ms")]);
    assert_eq!(connect(&collector).read(&mut [0]).unwrap(), 0);

    let mut slow = connect(&collector);
    slow.write_all(b"GET /metrics HTTP/1.1\r\nx: ").unwrap();
    wait_until("a trickle to be cut off", || slow.write_all(b"x").is_err());
}

#[test]
fn an_oversized_or_malformed_request_is_refused_and_harms_no_other() {
    let scene = scene();
    let (_app, collector) = (scene.app(), scene.collector());
    let padded = |bytes| format!("GET /healthz HTTP/1.0\r\nx: {}\r\n\r\n", "x".repeat(bytes));
    assert_eq!(status(&exchange(&collector, padded(16_000).as_bytes())), "200");
    // The reset that closes the connection may arrive before the answer.
    assert!(["431", "none"].contains(&status(&exchange(&collector, padded(100_000).as_bytes()))));
    let endless = b"POST /metrics HTTP/1.0\r\ncontent-length: 99999999999\r\n\r\n";
    assert_eq!(status(&exchange(&collector, endless)), "405");
    assert_eq!(status(&exchange(&collector, b"\x16\x03\x01 no request\r\n\r\n")), "400");
    collector.metrics().assert("process_up 1");
}

#[test]
fn a_client_can_always_tell_a_whole_answer_from_one_that_was_cut_short() {
    let scene = scene();
    let (_app, collector) = (scene.app(), scene.collector());
    for path in ["/metrics", "/api/report", "/api/history"] {
        let answer = ask(&collector, path, "");
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.lines().any(|line| line == format!("content-length: {}", body.len())), "{head}");

        let streamed = exchange(&collector, format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n").as_bytes());
        assert!(streamed.contains("transfer-encoding: chunked") && streamed.ends_with("\r\n0\r\n\r\n"), "{streamed}");
    }
}
