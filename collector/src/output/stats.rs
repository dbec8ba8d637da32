//! The health of the outputs that push, which `/metrics` serves.

use std::sync::Arc;

use super::{alertmanager::PostStats, otlp::ExportStats};
use crate::report::Health;

#[derive(Clone, Debug, Default)]
pub(crate) struct Stats {
    pub(crate) exports: Option<Arc<ExportStats>>,
    pub(crate) posts: Arc<PostStats>,
}

impl Stats {
    pub(super) fn add_to(&self, health: &mut Health) {
        self.exports.iter().for_each(|exports| exports.add_to(health));
        self.posts.add_to(health);
    }
}
