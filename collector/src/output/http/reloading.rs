//! A secret that is read from its files again as it is used, so that replacing them needs no restart.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Mutex,
    task::{JoinHandle, spawn_blocking},
    time::{Instant, timeout_at},
};

const READ_EVERY: Duration = Duration::from_secs(1);
/// How long a request waits for the files to be read again. A file system that hangs must not stop the server.
const READ_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct ReloadingSecret<T> {
    read: Arc<dyn Fn() -> Result<T, String> + Send + Sync>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: T,
    reading: Option<JoinHandle<Result<T, String>>>,
    /// When the last reading began.
    read_at: Instant,
    /// The last error, which is kept so that a lasting problem is logged only once.
    problem: Option<String>,
}

impl<T: Clone + Send + 'static> ReloadingSecret<T> {
    pub(super) fn new(read: impl Fn() -> Result<T, String> + Send + Sync + 'static) -> Result<Self, String> {
        let state = State { value: read()?, reading: None, read_at: Instant::now(), problem: None };
        Ok(Self { read: Arc::new(read), state: Mutex::new(state) })
    }

    /// Returns the last value that was read successfully. The files may be half replaced, and that must neither let
    /// everyone in nor lock everyone out.
    pub(super) async fn get(&self) -> T {
        let state = &mut *self.state.lock().await;
        if state.reading.is_none() && state.read_at.elapsed() >= READ_EVERY {
            let read = self.read.clone();
            (state.reading, state.read_at) = (Some(spawn_blocking(move || read())), Instant::now());
        }
        if let Some(reading) = &mut state.reading
            && let Ok(outcome) = timeout_at(state.read_at + READ_TIMEOUT, reading).await
        {
            let outcome = outcome.unwrap_or_else(|panic| Err(panic.to_string()));
            let problem = outcome.map(|value| state.value = value).err();
            if let Some(reason) = problem.as_ref().filter(|_| problem != state.problem) {
                tracing::warn!(reason, "a secret of the HTTP server cannot be renewed; the last one stays in use");
            }
            (state.problem, state.reading) = (problem, None);
        }
        state.value.clone()
    }
}
