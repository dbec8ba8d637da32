//! Mutual TLS.

use std::sync::Arc;

use actorscope_runtime::{MailboxConfig, remote::Tls};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use tokio::{io::AsyncReadExt, net::TcpStream};
use tokio_rustls::{TlsConnector, rustls};

use crate::support::*;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate for loopback, and its key.
    fn issue(&self, until_year: i32) -> [String; 2] {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new(["127.0.0.1".into()]).unwrap());
        params.not_after = date_time_ymd(until_year, 1, 1);
        [params.signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem()]
    }

    fn trusted_by(&self, [certificate, key]: [String; 2]) -> Tls {
        Tls::from_pem(self.0.pem().as_bytes(), certificate.as_bytes(), key.as_bytes()).unwrap()
    }
}

#[tokio::test]
async fn only_a_sender_with_a_valid_certificate_gets_in_and_only_to_a_listener_with_one() {
    let systems = TwoSystems::new();
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let valid = || ours.trusted_by(ours.issue(4000));
    let mut remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let _listener = systems
        .listener()
        .tls(valid())
        .expose(exposed("jobs", &remote_inbox.0))
        .bind(&systems.receiving)
        .await
        .unwrap();

    for (builder, complaint) in [
        (systems.builder(), "does not require TLS"),
        (systems.builder().tls(ours.trusted_by(theirs.issue(4000))), "trust each other's certificates"),
        (systems.builder().tls(ours.trusted_by(ours.issue(2001))), "trust each other's certificates"),
        (systems.builder().tls(theirs.trusted_by(ours.issue(4000))), "UnknownIssuer"),
        (systems.builder().tls(valid()).server_name("other.test"), "not valid for name"),
    ] {
        let peer = builder.connect(&systems.sending).unwrap();
        peer.actor("jobs").try_tell(Number(0)).unwrap();
        until(|| peer.link_error().is_some()).await;
        assert_says(peer.link_error().unwrap(), complaint);
        peer.close();
        assert_eq!(counts(&peer), [0, 0, 1, 0]);
    }

    // A `Peer` with TLS always has a certificate, so this test uses a plain TLS client.
    let mut roots = rustls::RootCertStore::empty();
    roots.add(ours.0.der().clone()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the runtime uses")]
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let anonymous =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let tcp = TcpStream::connect(systems.address).await.unwrap();
    let mut stream = TlsConnector::from(Arc::new(anonymous)).connect(systems.address.ip().into(), tcp).await.unwrap();
    assert_says(with_deadline(stream.read_u8()).await.unwrap_err(), "CertificateRequired");

    let peer = systems.builder().tls(valid()).connect(&systems.sending).unwrap();
    peer.actor("jobs").try_tell(Number(1)).unwrap();
    remote_inbox.expect([1]).await;
}

#[test]
fn unusable_pem_is_refused_with_which_part_it_is() {
    let authority = Authority::new("ours");
    let (root, [certificate, key], [_, other_key]) = (authority.0.pem(), authority.issue(4000), authority.issue(4000));
    for (parts, complaint) in [
        (["ca.pem", &certificate, &key], "cannot use the authorities: there is no CERTIFICATE"),
        ([&root, &key, &key], "cannot use the certificate:"),
        ([&root, &certificate, &certificate], "cannot use the private key"),
        ([&root, &certificate, &other_key], "cannot use the certificate with this key"),
    ] {
        let [authorities, certificate, key] = parts.map(str::as_bytes);
        assert_says(Tls::from_pem(authorities, certificate, key).unwrap_err(), complaint);
    }
}
