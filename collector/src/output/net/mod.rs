//! What the outputs that push have in common: where to, over which TLS, and the HTTP client.

pub(crate) mod client;
pub(crate) mod destination;
pub(crate) mod tls;

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
