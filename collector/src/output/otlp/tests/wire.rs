//! What crosses a real connection, and how each kind of answer is read, on both protocols.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use opentelemetry_proto::tonic::metrics::v1::{AggregationTemporality, metric::Data};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket},
    sync::watch,
};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::{
    fixtures::{App, BOTH, Counts, Log, SINCE_NS, settings, shop},
    mock::{Mock, Reply, Running, eventually, flush},
};
use crate::output::net::client::MAX_ANSWER_BYTES;
use crate::{
    output::otlp::{
        Exporter, OtlpSettings, Protocol,
        failure::{Failure, Remedy},
        transport::{Network, Transport},
    },
    report::catalog,
    report::{Report, Value},
};

const ONE_FAILURE: Counts = Counts { success: 0, failure: 1, retries: 0, accepted: 0, rejected: 0, dropped: 1 };

async fn remedy(protocol: Protocol, reply: Reply) -> Remedy {
    failure(protocol, reply).await.remedy
}

async fn failure(protocol: Protocol, reply: Reply) -> Failure {
    let settings = Mock::start(protocol).await.then(reply).settings();
    let mut network = Network::new(settings.destination().unwrap(), &settings).unwrap();
    network.attempt(Default::default()).await.unwrap_err()
}

fn status(code: u16) -> Reply {
    Reply::Raw(code, Vec::new(), Vec::new())
}

#[tokio::test]
async fn each_process_is_one_resource_with_the_catalogs_names_and_its_labels() {
    for protocol in BOTH {
        let mock = Mock::start(protocol).await;
        let stall = App::new("b").with(&catalog::STALL_INFO, &["orders", "o-é", "", "Pay"], Value::Gauge(1.0));
        let counts = flush(&mock.settings(), vec![App::new("a").enqueued(7).actors(3..4), stall]).await;
        assert_eq!(counts, Counts { success: 1, accepted: 3, ..Counts::default() });

        let [enqueued, length, stall] = &mock.points()[..] else { panic!("expected three points") };
        assert_eq!(enqueued.resource, "service.instance.id=a,service.name=shop");
        assert_eq!(enqueued.name, "nexus_actor_mailbox_enqueued_total");
        assert_eq!(enqueued.labels, "actor_system=shop,actor_type=orders,process=a,queue_kind=user");
        assert_eq!((enqueued.value, enqueued.start_ns, length.value), (7.0, SINCE_NS, 3.0));
        assert_eq!(stall.resource, "service.instance.id=b,service.name=shop");
        assert_eq!(stall.labels, "actor_system=shop,actor_type=orders,message_type=Pay,pid=o-é,process=b");

        let state = mock.state();
        let [a, _] = &state.accepted[0].resource_metrics[..] else { panic!("expected two resources") };
        let [counter, gauge] = &a.scope_metrics[0].metrics[..] else { panic!("expected two metrics") };
        assert_eq!((&*counter.unit, &*counter.description), (catalog::ENQUEUED.unit, catalog::ENQUEUED.help));
        let Some(Data::Sum(sum)) = &counter.data else { panic!("a counter is a sum") };
        assert!(sum.is_monotonic && sum.aggregation_temporality() == AggregationTemporality::Cumulative);
        assert!(matches!(gauge.data, Some(Data::Gauge(_))));
    }
}

#[tokio::test]
async fn headers_and_gzip_are_sent() {
    for (protocol, path, content_type, encoding) in [
        (Protocol::Grpc, "MetricsService/Export", "application/grpc", "grpc-encoding"),
        (Protocol::HttpProtobuf, "/v1/metrics", "application/x-protobuf", "content-encoding"),
    ] {
        let mock = Mock::start(protocol).await;
        let mut settings = OtlpSettings { gzip: true, ..mock.settings() };
        settings.headers.insert("x-tenant", "blue".parse().unwrap());
        settings.headers.insert("content-type", "text/plain".parse().unwrap());
        flush(&settings, shop(7)).await;
        assert_eq!(mock.points()[0].value, 7.0);
        let (url, headers) = &mock.state().heads[0];
        assert!(url.path().ends_with(path));
        assert_eq!(
            [&headers["x-tenant"], &headers[encoding], &headers["content-type"]],
            ["blue", "gzip", content_type]
        );
    }
}

#[tokio::test]
async fn exports_share_a_connection_and_the_last_report_is_flushed() {
    for protocol in BOTH {
        let mock = Mock::start(protocol).await;
        let run =
            Running::start(&OtlpSettings { export_interval: Duration::from_millis(5), ..mock.settings() }, shop(1));
        run.until(|counts| counts.success >= 10).await;
        assert!(mock.state().opened < 10);
        let last_success = super::fixtures::health(&run.stats).export_last_success_timestamp_seconds.unwrap();
        assert!(last_success > SINCE_NS as f64 / 1e9);
        run.reports.send_replace(Arc::new(shop(2)));
        run.stop().await;
        assert!(mock.points().iter().any(|point| point.value == 2.0) && mock.points().iter().all(|point| !point.ended));
    }
}

#[tokio::test]
async fn run_can_be_spawned_and_returns_when_the_reports_end() {
    let mock = Mock::start(Protocol::Grpc).await;
    let (reports, receiver) = watch::channel(Arc::new(Report::default()));
    let task = tokio::spawn(Exporter::new(&mock.settings()).unwrap().run(receiver));
    drop(reports);
    task.await.unwrap();
    assert_eq!(mock.state().opened, 0);
}

#[tokio::test]
async fn dropping_the_future_stops_the_exporter() {
    let mock = Mock::start(Protocol::Grpc).await;
    let run = Running::start(&mock.settings(), shop(1));
    run.until(|counts| counts.success == 1).await;
    run.task.abort();
    eventually(|| run.reports.is_closed()).await;
    assert_eq!(mock.points().len(), 1);
}

#[tokio::test]
async fn only_the_specified_http_statuses_are_retried() {
    for protocol in BOTH {
        for code in [301, 400, 401, 403, 404, 408, 413, 429, 500, 501, 502, 503, 504] {
            let expected = match code {
                429 | 502 | 503 | 504 => Remedy::Retry,
                413 => Remedy::Split,
                _ => Remedy::GiveUp,
            };
            assert_eq!(remedy(protocol, status(code)).await, expected, "{protocol:?} {code}");
        }
    }
}

#[tokio::test]
async fn only_the_specified_grpc_codes_are_retried() {
    use Code::{Aborted, Cancelled, DataLoss, DeadlineExceeded, OutOfRange, Unavailable};
    for code in (1..=16).map(Code::from_i32) {
        let retried = [Cancelled, DeadlineExceeded, Aborted, OutOfRange, Unavailable, DataLoss].contains(&code);
        let expected = if retried { Remedy::Retry } else { Remedy::GiveUp };
        assert_eq!(remedy(Protocol::Grpc, Reply::Grpc(Status::new(code, "no"))).await, expected, "{code:?}");
    }
    let oversize = Status::resource_exhausted("grpc: received message larger than max (900 vs. 800)");
    assert_eq!(remedy(Protocol::Grpc, Reply::Grpc(oversize)).await, Remedy::Split);
}

#[tokio::test]
async fn throttling_is_read_from_retry_info_and_from_retry_after_as_seconds_or_date() {
    let delay = Duration::from_secs(90);
    for code in [Code::Unavailable, Code::ResourceExhausted] {
        let status = Status::with_error_details(code, "slow down", ErrorDetails::with_retry_info(Some(delay)));
        assert_eq!(remedy(Protocol::Grpc, Reply::Grpc(status)).await, Remedy::RetryAfter(delay));
    }
    // The server's clock is years behind ours.
    let date = |offset| httpdate::fmt_http_date(SystemTime::UNIX_EPOCH + Duration::from_nanos(SINCE_NS) + offset);
    let wait = Remedy::RetryAfter(delay);
    for (value, expected) in [("90".into(), wait), (date(delay), wait), ("soon".into(), Remedy::Retry)] {
        let reply = Reply::Raw(429, vec![("retry-after", value), ("date", date(Duration::ZERO))], Vec::new());
        assert_eq!(remedy(Protocol::HttpProtobuf, reply).await, expected);
    }
}

#[tokio::test]
async fn a_failure_says_whether_the_points_may_have_been_stored() {
    let grpc = |code| (Protocol::Grpc, Reply::Grpc(Status::new(code, "no")));
    let http = |code| (Protocol::HttpProtobuf, status(code));
    let in_doubt = [grpc(Code::DeadlineExceeded), grpc(Code::Cancelled), http(502), http(504)];
    let not_stored = [grpc(Code::Unavailable), grpc(Code::InvalidArgument), http(400), http(429), http(503)];
    for (replies, expected) in [(Vec::from(in_doubt), true), (Vec::from(not_stored), false)] {
        for (protocol, reply) in replies {
            let failure = failure(protocol, reply).await;
            assert_eq!(failure.may_be_stored, expected, "{failure}");
        }
    }
}

#[tokio::test]
async fn an_out_of_order_point_is_put_down_to_a_second_writer() {
    let failure = failure(Protocol::HttpProtobuf, Reply::Raw(400, Vec::new(), "out of order sample\n".into())).await;
    assert!(failure.next_step.contains("otlp.instance_id"), "{}", failure.next_step);
}

#[tokio::test]
async fn a_retry_delivers_the_points() {
    for (protocol, reply) in BOTH.into_iter().zip([Reply::Grpc(Status::unavailable("starting")), status(503)]) {
        let mock = Mock::start(protocol).await.then(reply);
        let counts =
            Running::start(&mock.settings(), shop(7)).until(|counts| counts.accepted * counts.success > 0).await;
        assert_eq!(counts, Counts { success: 1, retries: 1, accepted: 1, ..Counts::default() });
        assert_eq!(mock.points()[0].value, 7.0);
    }
}

#[tokio::test]
async fn partial_success_is_counted_logged_and_not_retried() {
    for protocol in BOTH {
        let log = Log::capture();
        let mock = Mock::start(protocol).await.then(Reply::Partial(2, "too many series"));
        let run = Running::start(&mock.settings(), vec![App::new("web").actors(0..5)]);
        eventually(|| !log.at("WARN").is_empty()).await;
        assert_eq!(Counts::of(&run.stats), Counts { success: 1, accepted: 3, rejected: 2, ..Counts::default() });
        log.assert_one_warning(&["rejected_points=2", "too many series"]);
    }
}

#[tokio::test]
async fn one_large_metric_is_split_into_requests_of_at_most_a_million_bytes() {
    for protocol in BOTH {
        let mock = Mock::start(protocol).await;
        let run = Running::start(&mock.settings(), vec![App::new("web").actors(0..10_000)]);
        assert_eq!(run.until(|counts| counts.accepted == 10_000).await.retries, 0);
        assert_eq!(mock.points().into_iter().map(|point| point.labels).collect::<HashSet<_>>().len(), 10_000);
        let sizes: Vec<_> = mock.state().accepted.iter().map(Message::encoded_len).collect();
        assert!(sizes.len() == 2 && sizes.iter().all(|&size| size <= 1_000_000), "{sizes:?}");
    }
}

#[tokio::test]
async fn an_oversize_request_is_split_and_the_limit_remembered() {
    for (protocol, gzip) in BOTH.into_iter().flat_map(|protocol| [(protocol, false), (protocol, true)]) {
        let mock = Mock::start(protocol).await;
        mock.state().max_bytes = Some(8_000);
        let run = Running::start(&OtlpSettings { gzip, ..mock.settings() }, vec![App::new("web").actors(0..200)]);
        run.until(|counts| counts.accepted == 200).await;
        let splits = Counts::of(&run.stats).retries;
        assert_eq!(mock.points().into_iter().map(|point| point.labels).collect::<HashSet<_>>().len(), 200);
        let counts = run.stop().await;
        assert_eq!((splits, counts.retries, counts.failure, counts.accepted), (2, 2, 0, 400));
    }
}

#[tokio::test]
async fn a_hanging_back_end_is_timed_out_and_its_connection_closed() {
    for protocol in BOTH {
        let mock = Mock::start(protocol).await.then(Reply::Hang);
        let run = Running::start(&OtlpSettings { timeout: Duration::from_millis(300), ..mock.settings() }, shop(7));
        eventually(|| !mock.points().is_empty() && mock.state().closed >= 1).await;
        assert!(Counts::of(&run.stats).retries >= 1 && mock.state().opened >= 2);
    }
}

#[tokio::test]
async fn a_peer_that_never_answers_is_left_no_connection() {
    for protocol in BOTH {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let settings = settings(protocol, &format!("http://{}", listener.local_addr().unwrap()));
        let mut network = Network::new(settings.destination().unwrap(), &settings).unwrap();
        let mut peer = tokio::select! {
            result = network.attempt(Default::default()) => panic!("{result:?}"),
            peer = async {
                let (mut peer, _) = listener.accept().await.unwrap();
                peer.read_u8().await.unwrap();
                peer
            } => peer,
        };
        let closed = tokio::time::timeout(Duration::from_secs(60), peer.read_to_end(&mut Vec::new())).await;
        assert!(closed.is_ok());
    }
}

#[tokio::test]
async fn garbage_answers_fail_the_request_and_do_not_stop_the_exporter() {
    for protocol in BOTH {
        let grpc = |code: &str| vec![("content-type", "application/grpc".into()), ("grpc-status", code.into())];
        let bad_details = [grpc("3"), vec![("grpc-status-details-bin", "not base64!".into())]].concat();
        for (reply, words) in [
            (Reply::Raw(200, Vec::new(), b"<html>Log in</html>".to_vec()), "the answer is not"),
            (Reply::Raw(200, Vec::new(), vec![0; MAX_ANSWER_BYTES + 1]), "larger than 4 MiB"),
            (Reply::Raw(500, Vec::new(), [b"\xff\n\x1b".as_slice(); 9_000].concat()), "HTTP 500"),
            (Reply::Raw(200, grpc("0"), vec![0xff; 64]), "next_step"),
            (Reply::Raw(400, bad_details, Vec::new()), "next_step"),
        ] {
            let log = Log::capture();
            let mock = Mock::start(protocol).await.then(reply);
            let run = Running::start(&mock.settings(), shop(1));
            eventually(|| !log.at("WARN").is_empty()).await;
            assert_eq!(run.stop().await, Counts { success: 1, accepted: 1, ..ONE_FAILURE });
            log.assert_one_warning(&[words]);
            assert!(log.at("WARN")[0].len() < 1_500);
        }
    }
}

#[tokio::test]
async fn a_wrong_port_or_protocol_is_logged_with_the_usual_ports() {
    // Bound, so that no other test gets the port, but not listening.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let babbler = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addresses = [closed.local_addr().unwrap(), babbler.local_addr().unwrap()];
    tokio::spawn(async move {
        while let Ok((mut peer, _)) = babbler.accept().await {
            let _ = peer.write_all(b"220 this is a mail server\r\n").await;
        }
    });
    for (protocol, other) in BOTH.into_iter().zip(BOTH.into_iter().rev()) {
        for address in addresses.into_iter().chain([Mock::start(other).await.address]) {
            let log = Log::capture();
            let settings = settings(protocol, &format!("http://{address}"));
            assert_eq!(flush(&settings, shop(1)).await, ONE_FAILURE);
            log.assert_one_warning(&[&address.to_string(), "4317", "4318"]);
            let mut network = Network::new(settings.destination().unwrap(), &settings).unwrap();
            assert_eq!(network.attempt(Default::default()).await.unwrap_err().remedy, Remedy::Retry);
        }
    }
}
