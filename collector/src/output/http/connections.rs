//! Accepts connections, and bounds their number, their requests' sizes and their times.
//!
//! With every place taken, a new connection displaces an idle one rather than wait. Otherwise clients that
//! connect and say nothing could keep out the scrapes and the liveness probe.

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
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};
use tokio_rustls::TlsAcceptor;

use super::{
    HttpSettings, Renewed,
    routes::LIVENESS,
    token::{Token, challenge},
};

/// For a request's line and headers, with room for a proxy's cookies. No route reads a body.
const REQUEST_BYTES: usize = 32 * 1024;
/// Accepting fails at once for as long as the process has no descriptor left.
const AFTER_FAILURE: Duration = Duration::from_millis(100);

/// The routes, and the token that a request needs to reach them.
pub(super) struct GuardedRouter {
    pub(super) router: Router,
    pub(super) token: Option<Renewed<Token>>,
}

/// What a connection has done so far. Those that sort lower are displaced first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Activity {
    /// Whether it has been allowed a route other than the liveness probe, which is open to all.
    is_served: bool,
    /// When it connected, or last made a request.
    since: Instant,
}

#[derive(Clone)]
struct Client(Arc<Mutex<Activity>>);

impl Client {
    fn activity(&self) -> Activity {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renew(&self, is_served: bool) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Activity { is_served, since: Instant::now() };
    }

    /// One limit covers the handshake, a request, its answer and the idle time up to the next request.
    async fn overdue(&self, timeout: Duration) {
        while self.activity().since.elapsed() < timeout {
            sleep_until(self.activity().since + timeout).await;
        }
    }
}

pub(super) async fn serve(
    listener: TcpListener,
    routes: Arc<GuardedRouter>,
    tls: Option<Renewed<TlsAcceptor>>,
    settings: &HttpSettings,
) {
    let mut open: Vec<(Client, JoinHandle<()>)> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(AFTER_FAILURE).await;
            continue;
        };
        open.retain(|(_, task)| !task.is_finished());
        if open.len() >= settings.max_connections {
            // Served connections go first once they have half the places. Otherwise new ones would displace each other.
            let is_crowded = 2 * open.iter().filter(|(it, _)| it.activity().is_served).count() > open.len();
            let rank = |&place: &usize| {
                let activity = open[place].0.activity();
                Activity { is_served: activity.is_served != is_crowded, ..activity }
            };
            let (_, task) = open.swap_remove((0..open.len()).min_by_key(rank).unwrap_or(0));
            task.abort();
            let _ = task.await;
        }
        let client = Client(Arc::new(Mutex::new(Activity { is_served: false, since: Instant::now() })));
        let tls = match &tls {
            Some(tls) => Some(tls.get().await),
            None => None,
        };
        let task = run_connection(stream, tls, routes.clone(), client.clone(), settings.timeout);
        open.push((client, tokio::spawn(task)));
        // A flood of connections must leave those that are open their turn.
        tokio::task::yield_now().await;
    }
}

async fn run_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Arc<GuardedRouter>,
    client: Client,
    timeout: Duration,
) {
    let _ = stream.set_nodelay(true);
    let answering = async {
        match tls {
            None => answer(stream, &routes, &client).await,
            Some(tls) => match tls.accept(stream).await {
                Ok(stream) => answer(stream, &routes, &client).await,
                Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
            },
        }
    };
    tokio::select! {
        () = answering => {}
        () = client.overdue(timeout) => {}
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: &GuardedRouter, client: &Client) {
    let router = &TowerToHyperService::new(routes.router.clone());
    let service = service_fn(|request: Request<Incoming>| async move {
        // A liveness probe has no secrets, and learns none.
        let is_probe = request.uri().path() == LIVENESS;
        let is_admitted = match &routes.token {
            Some(token) if !is_probe => token.get().await.admits(request.headers()),
            _ => true,
        };
        client.renew(is_admitted && !is_probe);
        if is_admitted { router.call(request).await } else { Ok(challenge()) }
    });
    let mut http = http1::Builder::new();
    // A client may close its half as soon as it has asked, as `nc` does.
    http.max_buf_size(REQUEST_BYTES).half_close(true);
    // Its errors are the client's, and hyper has answered those that it could.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
