//! How log records travel: TLS, headers, and what is sent again. `tests/suite/incidents` has what they hold.

use std::sync::Arc;

use tokio::sync::watch;
use tonic::{Code, Status};

use super::{
    fixtures::{BOTH, Log},
    mock::{Mock, Reply},
    security::Authority,
};
use crate::{
    incident::Event,
    output::{
        net::tls::TlsFiles,
        otlp::{LogBackend, LogExporter, OtlpSettings, Protocol},
    },
};

async fn send(settings: &OtlpSettings, records: usize) {
    let (exporter, events) = LogExporter::new(watch::channel(Some(LogBackend::new(settings).unwrap())).1);
    let (incident, time, text, url) = Default::default();
    let event = Event { incident, time, seconds: 0.0, text, chain: None, url, resource: Arc::default() };
    (0..records).for_each(|_| events.try_send(event.clone()).unwrap());
    drop(events);
    exporter.run(std::future::pending()).await;
}

#[tokio::test]
async fn they_take_the_exporters_mutual_tls_and_headers_and_a_refusal_is_one_line_with_no_secret() {
    let authority = Authority::new();
    for protocol in BOTH {
        let refusal = || match protocol {
            Protocol::Grpc => Reply::Grpc(Status::unimplemented("s3cret-token")),
            Protocol::HttpProtobuf => Reply::Raw(404, Vec::new(), b"no route for s3cret-token".into()),
        };
        let (log, mock) = (Log::capture(), authority.serve(protocol, "127.0.0.1", true).await);
        let mock = mock.then(refusal()).then(refusal()).then(refusal());
        let tls = TlsFiles { identity: Some(authority.identity()), ..authority.trusted() };
        let headers = [("x-key".parse().unwrap(), "s3cret-token".parse().unwrap())].into_iter().collect();
        send(&OtlpSettings { tls, headers, ..mock.settings() }, 3).await;

        let heads = mock.state().heads.clone();
        assert_eq!(heads.len(), 3, "none is sent twice");
        assert!(heads.iter().all(|(_, headers)| headers["x-key"] == "s3cret-token"));
        assert_eq!(heads[0].0.path().ends_with("LogsService/Export"), protocol == Protocol::Grpc);
        log.assert_one_warning(&["cannot send incidents as OTLP logs", "otlp.logs"]);
        assert!(!log.text().contains("s3cret"), "{}", log.text());
    }
}

#[tokio::test]
async fn a_record_is_sent_again_while_the_back_end_is_unavailable() {
    for protocol in BOTH {
        let [unavailable, refusal] = match protocol {
            Protocol::Grpc => [Code::Unavailable, Code::InvalidArgument].map(|code| {
                let headers =
                    vec![("content-type", "application/grpc".into()), ("grpc-status", (code as i32).to_string())];
                Reply::Raw(200, headers, Vec::new())
            }),
            Protocol::HttpProtobuf => [503, 400].map(|status| Reply::Raw(status, Vec::new(), Vec::new())),
        };
        let mock = Mock::start(protocol).await.then(unavailable).then(refusal);
        send(&mock.settings(), 1).await;
        assert_eq!(mock.state().heads.len(), 2);
    }
}
