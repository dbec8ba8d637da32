//! A reverse proxy that serves a collector under a path, as an ingress does, and nothing outside that path.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    thread,
};

const PREFIX: &str = "/team/actors";

/// Takes the collector's address, and returns the URL of its page. The proxy lasts as long as the process.
pub(crate) fn start(upstream: &str) -> String {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), upstream.to_owned());
    let url = format!("http://{}{PREFIX}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let upstream = upstream.clone();
            // A browser opens connections that it never uses.
            thread::spawn(move || forward(client, &upstream));
        }
    });
    url
}

fn forward(mut client: TcpStream, upstream: &str) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first() else { return Ok(()) };
    let Some(rest) = request.strip_prefix(&format!("GET {PREFIX}/")) else {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
    };
    let mut server = TcpStream::connect(upstream)?;
    server.write_all(format!("GET /{rest}\r\nhost: {upstream}\r\nconnection: close\r\n\r\n").as_bytes())?;
    io::copy(&mut server, &mut client).map(drop)
}
