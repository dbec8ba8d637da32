//! Where the HTTP server listens, and what guards it.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

#[derive(Clone, Debug)]
pub(crate) struct HttpSettings {
    pub(crate) listen: SocketAddr,
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) cert_file: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
    /// The names, besides its own, that a server on loopback with no token answers to.
    pub(crate) allowed_hosts: Vec<String>,
    /// That of `http.external_url`, which is allowed too.
    pub(crate) external_host: Option<String>,
    pub(crate) max_connections: usize,
    pub(crate) timeout: Duration,
    /// Whether some settings were refused and ignored. They may have asked for a token or TLS.
    pub(crate) is_incomplete: bool,
}

impl Default for HttpSettings {
    fn default() -> Self {
        // The timeout differs from the common scrape intervals, so a connection is seldom closed just as it is used
        // again.
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 9464)),
            token_file: None,
            cert_file: None,
            key_file: None,
            allowed_hosts: Vec::new(),
            external_host: None,
            max_connections: 128,
            timeout: Duration::from_secs(20),
            is_incomplete: false,
        }
    }
}

impl HttpSettings {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.cert_file.is_some() { "https" } else { "http" }
    }

    /// What others on the network can do to a server at this address, and how to stop them.
    pub(crate) fn exposure(&self, address: SocketAddr) -> Option<(&'static str, &'static str)> {
        match (&self.token_file, &self.cert_file) {
            _ if address.ip().to_canonical().is_loopback() => None,
            (Some(_), Some(_)) => None,
            (Some(_), None) => {
                Some(("listening beyond loopback with no TLS", "set http.tls, or the token travels as plain text"))
            }
            (None, Some(_)) => Some((
                "listening beyond loopback with no token",
                "set http.token_file, or whoever reaches the port can read every actor's name and figures",
            )),
            (None, None) => Some((
                "listening beyond loopback with no token and no TLS",
                "set http.token_file and http.tls, or whoever reaches the port can read every actor's name and figures",
            )),
        }
    }
}

#[test]
fn only_an_address_beyond_loopback_that_lacks_a_token_or_tls_is_exposed() {
    let exposure = |address: &str, has_token: bool, has_tls: bool| {
        let (token_file, cert_file) = (has_token.then(PathBuf::new), has_tls.then(PathBuf::new));
        let settings = HttpSettings { token_file, cert_file, ..HttpSettings::default() };
        settings.exposure(address.parse().unwrap()).map(|(what, _)| what.split_once(" with ").unwrap().1)
    };
    for address in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
        assert_eq!(exposure(address, false, false), None);
    }
    for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
        assert_eq!(exposure(address, false, false), Some("no token and no TLS"));
        assert_eq!(exposure(address, true, false), Some("no TLS"));
        assert_eq!(exposure(address, false, true), Some("no token"));
        assert_eq!(exposure(address, true, true), None);
    }
}
