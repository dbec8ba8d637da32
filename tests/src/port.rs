//! A loopback port that is kept for a program which has yet to start, or which stops and starts again.

use tokio::net::TcpSocket;

/// Until this is dropped the system gives the port to nobody else, and refuses connections while nothing listens.
///
/// It is a socket that is bound and never listens. Linux lets a server bind beside it if both set `SO_REUSEADDR`,
/// as Rust's and Go's listeners do.
#[derive(Debug)]
pub struct Port {
    /// The IP address and port.
    pub address: String,
    _socket: TcpSocket,
}

impl Port {
    /// Takes a free one.
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { address: socket.local_addr().unwrap().to_string(), _socket: socket }
    }

    /// The URL of a path there.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}
