//! The outputs. Each reads a [`Report`](crate::Report) and knows nothing of segments.

pub(crate) mod alertmanager;
pub(crate) mod http;
pub(crate) mod net;
pub(crate) mod otlp;
#[cfg(feature = "cli")]
mod page;
mod prometheus;

use std::sync::Arc;

use crate::Series;

/// The health of the outputs that push, which `/metrics` serves.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stats {
    pub(crate) exports: Option<Arc<otlp::ExportStats>>,
    pub(crate) posts: Option<Arc<alertmanager::PostStats>>,
}

impl Stats {
    fn series<'a>(&self) -> Vec<Series<'a>> {
        let exports = self.exports.iter().flat_map(|exports| exports.series());
        exports.chain(self.posts.iter().flat_map(|posts| posts.series())).collect()
    }
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
