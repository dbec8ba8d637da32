//! TLS, mutual TLS, and secrets kept out of logs and errors.

use std::{fs, path::PathBuf, sync::Arc};

use prost::Message;
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{RootCertStore, ServerConfig, pki_types::PrivatePkcs8KeyDer, server::WebPkiClientVerifier};
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;

use super::{
    fixtures::{BOTH, Log, settings, shop},
    mock::{Mock, Reply, flush},
};
use crate::output::{
    net::tls::{self, TlsFiles},
    otlp::{Exporter, OtlpSettings, Protocol},
};

pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Authority {
    pub(super) fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        Self { issuer, folder: TempDir::new().unwrap() }
    }

    fn issue(&self, name: &str) -> (Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.issuer).unwrap(), key)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    pub(super) fn trusted(&self) -> TlsFiles {
        TlsFiles { ca: Some(self.write("ca.pem", &self.issuer.pem())), identity: None }
    }

    pub(super) fn identity(&self) -> (PathBuf, PathBuf) {
        let (certificate, key) = self.issue("collector");
        (self.write("client.pem", &certificate.pem()), self.write("client.key", &key.serialize_pem()))
    }

    pub(super) async fn serve(&self, protocol: Protocol, name: &str, mutual: bool) -> Mock {
        let provider = tls::provider();
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let verifier = match mutual {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let (certificate, key) = self.issue(name);
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .unwrap();
        config.alpn_protocols = vec![if protocol == Protocol::Grpc { "h2" } else { "http/1.1" }.into()];
        Mock::start_with(protocol, Some(TlsAcceptor::from(Arc::new(config)))).await
    }
}

async fn delivers(mock: &Mock, tls: TlsFiles) -> bool {
    flush(&OtlpSettings { tls, ..mock.settings() }, shop(1)).await.accepted == 1
}

#[tokio::test]
async fn tls_needs_the_servers_authority_and_name() {
    let (ours, other) = (Authority::new(), Authority::new());
    for protocol in BOTH {
        assert!(delivers(&ours.serve(protocol, "127.0.0.1", false).await, ours.trusted()).await);
        for (server, name) in [(&other, "127.0.0.1"), (&ours, "elsewhere.test")] {
            let log = Log::capture();
            assert!(!delivers(&server.serve(protocol, name, false).await, ours.trusted()).await);
            log.assert_one_warning(&["invalid peer certificate", "CA file"]);
        }
    }
}

#[tokio::test]
async fn without_a_ca_file_a_private_authority_is_not_trusted() {
    let mock = Authority::new().serve(Protocol::Grpc, "127.0.0.1", false).await;
    match Exporter::new(&mock.settings()) {
        Ok(_) => assert!(!delivers(&mock, TlsFiles::default()).await),
        Err(error) => assert!(error.to_string().contains("install ca-certificates"), "{error}"),
    }
}

#[tokio::test]
async fn mutual_tls_is_refused_without_a_certificate_and_works_with_one() {
    let authority = Authority::new();
    for protocol in BOTH {
        let log = Log::capture();
        let mock = authority.serve(protocol, "127.0.0.1", true).await;
        assert!(!delivers(&mock, authority.trusted()).await);
        log.assert_one_warning(&["client certificate"]);
        assert!(delivers(&mock, TlsFiles { identity: Some(authority.identity()), ..authority.trusted() }).await);
    }
}

#[test]
fn bad_tls_files_are_refused_at_once_with_file_cause_and_next_step() {
    let authority = Authority::new();
    let (chain, key) = authority.identity();
    let junk = authority.write("junk.pem", "hello");
    let hollow = authority.write("hollow.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    let stranger = authority.write("stranger.key", &KeyPair::generate().unwrap().serialize_pem());
    let ca = |path| TlsFiles { ca: Some(path), identity: None };
    let identity = |chain: &PathBuf, key: &PathBuf| TlsFiles {
        identity: Some((chain.clone(), key.clone())),
        ..authority.trusted()
    };
    let build = |tls| Exporter::new(&OtlpSettings { tls, ..settings(Protocol::Grpc, "https://127.0.0.1") });
    for (tls, words) in [
        (ca(authority.folder.path().join("absent.pem")), ["absent.pem", "No such file", "check the path"]),
        (ca(junk.clone()), ["junk.pem", "no valid PEM certificate", "BEGIN CERTIFICATE"]),
        (ca(hollow), ["hollow.pem", "cannot trust", "X.509"]),
        (identity(&junk, &key), ["junk.pem", "client certificate", "BEGIN CERTIFICATE"]),
        (identity(&chain, &junk), ["junk.pem", "no valid PEM private key", "unencrypted"]),
        (identity(&chain, &stranger), ["stranger.key", "client.pem", "was issued for"]),
    ] {
        let error = build(tls).err().expect("should be refused").to_string();
        assert!(words.iter().all(|words| error.contains(words)), "{error}");
    }
    assert!(build(identity(&chain, &key)).is_ok(), "good files need no runtime and no server");
}

#[test]
fn a_bad_endpoint_is_refused_without_quoting_it() {
    let error = Exporter::new(&settings(Protocol::Grpc, "ftp://ann:hunter2@127.0.0.1")).err().unwrap().to_string();
    assert!(error.contains("http or https") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_login_in_the_url_is_sent_as_basic_authorization() {
    for protocol in BOTH {
        let mock = Mock::start(protocol).await;
        flush(&settings(protocol, &format!("http://ann:p%40ss@{}", mock.address)), shop(1)).await;
        let (url, headers) = &mock.state().heads[0];
        assert_eq!(headers["authorization"], "Basic YW5uOnBAc3M=");
        assert!(!format!("{url} {:?}", headers.get("host")).contains("ann"));
    }
}

#[tokio::test]
async fn no_secret_is_logged_even_when_the_back_end_echoes_it() {
    const ECHO: &str = "denied: Bearer tok-111, tok-111, pass-222, key-333";
    let status = tonic_types::Status { message: ECHO.into(), ..Default::default() };
    for (protocol, reply) in [
        (Protocol::Grpc, Reply::Grpc(tonic::Status::unauthenticated(ECHO))),
        (Protocol::Grpc, Reply::Partial(1, ECHO)),
        (Protocol::HttpProtobuf, Reply::Raw(401, Vec::new(), ECHO.into())),
        (Protocol::HttpProtobuf, Reply::Raw(400, Vec::new(), status.encode_to_vec())),
    ] {
        let log = Log::capture();
        let mock = Mock::start(protocol).await.then(reply);
        let mut settings = settings(protocol, &format!("http://ann:pass-222@{}/?key=key-333", mock.address));
        if protocol == Protocol::Grpc {
            settings.endpoint = format!("http://ann:pass-222@{}", mock.address).parse().unwrap();
            settings.headers.insert("x-key", "key-333".parse().unwrap());
        }
        settings.headers.insert("authorization", "Bearer tok-111".parse().unwrap());
        settings.headers.values_mut().for_each(|value| value.set_sensitive(true));
        flush(&settings, shop(1)).await;
        log.assert_one_warning(&["answer=\"denied: ***, ***, ***, ***\""]);
        let text = log.text();
        assert!(["tok-111", "pass-222", "key-333"].iter().all(|secret| !text.contains(secret)), "{text}");
    }
}
