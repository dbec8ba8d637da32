//! A secret that is read from its files again as it is used, so that replacing them needs no restart.

use std::time::{Duration, Instant};

const READ_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Renewed<T> {
    read: Box<dyn Fn() -> Result<T, String> + Send>,
    value: T,
    read_at: Instant,
    /// So that a lasting problem is logged once.
    problem: Option<String>,
}

impl<T> Renewed<T> {
    pub(super) fn new(read: impl Fn() -> Result<T, String> + Send + 'static) -> Result<Self, String> {
        Ok(Self { value: read()?, read: Box::new(read), read_at: Instant::now(), problem: None })
    }

    /// The last good value. Files may be half replaced, and that must neither open the server nor close it.
    pub(super) fn get(&mut self) -> &T {
        if self.read_at.elapsed() >= READ_EVERY {
            let problem = (self.read)().map(|value| self.value = value).err();
            if let Some(reason) = problem.as_ref().filter(|_| problem != self.problem) {
                tracing::warn!(reason, "a secret of the HTTP server cannot be renewed; the last one stays in use");
            }
            (self.problem, self.read_at) = (problem, Instant::now());
        }
        &self.value
    }
}
