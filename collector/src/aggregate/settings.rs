//! What figures look back over, and which actors get series of their own.

use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) struct AggregateSettings {
    /// What percentiles and peaks look back over.
    pub(crate) window: Duration,
    pub(crate) stalled_after: Duration,
    pub(crate) series_per_process: usize,
    pub(crate) listing: ListingSettings,
    /// Whether the histograms also count in exponential buckets, which only the OTLP export may need.
    pub(crate) has_exponential_buckets: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ListingSettings {
    pub(crate) actors_per_type: usize,
    /// How long a healthy actor has to live to be listed.
    pub(crate) min_age: Duration,
    /// The queue length that lists an actor at once.
    pub(crate) backlog: u64,
    /// The age of a waiting message, a running handler or a suspension that lists an actor at once.
    pub(crate) old_message: Duration,
}

impl Default for AggregateSettings {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        let listing =
            ListingSettings { actors_per_type: 20, min_age: seconds(5), backlog: 256, old_message: seconds(1) };
        Self {
            window: seconds(60),
            stalled_after: seconds(5),
            series_per_process: 50_000,
            listing,
            has_exponential_buckets: false,
        }
    }
}

impl AggregateSettings {
    /// How long an actor has to stand still to be listed at once, and for its wait to be followed.
    pub(crate) fn standstill_after(&self) -> Duration {
        self.listing.old_message.min(self.stalled_after)
    }
}
