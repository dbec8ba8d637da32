//! Accepts connections, and bounds their number, their requests' sizes and their times.
//!
//! At the limit on connections, a new connection displaces an idle one rather than wait. Otherwise clients that connect
//! and send nothing could keep out the scrapes and the liveness probe.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::Router;
use http::Request;
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};
use tokio_rustls::TlsAcceptor;

use super::{Server, host, incidents::APP_LIVENESS, routes::LIVENESS, token::challenge};

/// The limit for a request's line and headers, with room for a proxy's cookies. No route reads a body.
const REQUEST_BYTES: usize = 32 * 1024;
/// The pause after a failed accept. While the process has no descriptor left, accepting fails at once, and the loop
/// would spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// The routes, and the server whose token a request needs to reach them.
pub(super) struct GuardedRouter {
    pub(super) router: Router,
    /// A reload replaces it.
    pub(super) server: watch::Receiver<Arc<Server>>,
}

/// What a connection has done so far. Those that sort lower are displaced first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Activity {
    /// Whether it has been allowed a route other than the liveness probes, which are open to all.
    is_served: bool,
    /// When it connected, or last made a request.
    since: Instant,
}

#[derive(Clone)]
struct Connection(Arc<Mutex<Activity>>);

impl Connection {
    fn activity(&self) -> Activity {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renew(&self, is_served: bool) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Activity { is_served, since: Instant::now() };
    }

    /// Completes when the connection times out. One limit covers the handshake, a request, its answer and the idle time
    /// up to the next request.
    async fn overdue(&self, timeout: Duration) {
        while self.activity().since.elapsed() < timeout {
            sleep_until(self.activity().since + timeout).await;
        }
    }
}

pub(super) async fn serve(listener: TcpListener, routes: Arc<GuardedRouter>) {
    let mut open: Vec<(Connection, JoinHandle<()>)> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        open.retain(|(_, task)| !task.is_finished());
        let server = routes.server.borrow().clone();
        let Server { settings, tls, .. } = &*server;
        while open.len() >= settings.max_connections {
            // Served connections are displaced first once they are more than half of those open. Otherwise new
            // connections would only displace each other.
            let is_crowded = 2 * open.iter().filter(|(it, _)| it.activity().is_served).count() > open.len();
            let rank = |&place: &usize| {
                let activity = open[place].0.activity();
                Activity { is_served: activity.is_served != is_crowded, ..activity }
            };
            let (_, task) = open.swap_remove((0..open.len()).min_by_key(rank).unwrap_or(0));
            task.abort();
            let _ = task.await;
        }
        let connection = Connection(Arc::new(Mutex::new(Activity { is_served: false, since: Instant::now() })));
        let tls = match tls {
            Some(tls) => Some(tls.get().await),
            None => None,
        };
        let task = run_connection(stream, tls, routes.clone(), connection.clone(), settings.timeout);
        open.push((connection, tokio::spawn(task)));
        // Yield, so that a flood of new connections cannot starve those that are open.
        tokio::task::yield_now().await;
    }
}

async fn run_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Arc<GuardedRouter>,
    connection: Connection,
    timeout: Duration,
) {
    let _ = stream.set_nodelay(true);
    let answering = async {
        match tls {
            None => answer(stream, &routes, &connection).await,
            Some(tls) => match tls.accept(stream).await {
                Ok(stream) => answer(stream, &routes, &connection).await,
                Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
            },
        }
    };
    tokio::select! {
        () = answering => {}
        () = connection.overdue(timeout) => {}
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: &GuardedRouter, connection: &Connection) {
    let router = &TowerToHyperService::new(routes.router.clone());
    let service = service_fn(|request: Request<Incoming>| async move {
        // The liveness routes are open to all: a probe has no token to send, and the answers hold no name.
        let is_probe = [LIVENESS, APP_LIVENESS].contains(&request.uri().path());
        let server = routes.server.borrow().clone();
        let refusal = match &server.token {
            _ if is_probe => None,
            Some(token) => (!token.get().await.admits(request.headers())).then(challenge),
            None => (!host::admits(&server.settings, &request)).then(host::refusal),
        };
        connection.renew(refusal.is_none() && !is_probe);
        match refusal {
            Some(refusal) => Ok(refusal),
            None => router.call(request).await,
        }
    });
    let mut http = http1::Builder::new();
    // A client may close its half as soon as it has asked, as `nc` does.
    http.max_buf_size(REQUEST_BYTES).half_close(true);
    // A connection's errors are the client's fault, and hyper has already answered those that it could.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
