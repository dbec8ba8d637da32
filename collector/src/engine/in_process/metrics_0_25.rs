//! Feeds the global `metrics` 0.25 recorder, from a thread of its own, so that a slow one cannot delay a poll.

use std::{
    sync::{
        Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use metrics::{Key, Label, Level, Metadata, Recorder};

use super::{
    feed::{FedGauges, FeedSource, Reading},
    worst,
};
use crate::{
    engine::service::{self, Service, ThreadError},
    report::{Kind, catalog},
};

const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(5);
static METADATA: Metadata<'_> = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

/// The writing thread. Dropping this makes the thread write once more, and waits for that write.
pub(super) struct Writer {
    stop: Option<mpsc::Sender<()>>,
    /// The mutex is there only to make the writer `Sync`.
    ended: Mutex<mpsc::Receiver<()>>,
}

impl Writer {
    pub(super) fn start(service: &Service, interval: Duration) -> Result<Self, ThreadError> {
        let source = FeedSource::of(service);
        let ((stop, stopped), (running, ended)) = (mpsc::channel(), mpsc::channel());
        service::spawn("actorscope-feed", move || {
            let (_running, mut gauges) = (running, FedGauges::default());
            let mut write = || metrics::with_recorder(|recorder| write(recorder, &source, &mut gauges));
            write();
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                write();
            }
            write();
        })?;
        Ok(Self { stop: Some(stop), ended: Mutex::new(ended) })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.ended.get_mut().map(|ended| ended.recv_timeout(LAST_WRITE_TIMEOUT));
    }
}

/// Registers each series again on every write, because the app may install its recorder later, or have it evict idle
/// series.
fn write(recorder: &dyn Recorder, source: &FeedSource, gauges: &mut FedGauges) {
    // No unit is given, since each name has its own, and an exporter might add it again.
    for metric in catalog::ALL {
        match metric.kind {
            Kind::Gauge => recorder.describe_gauge(metric.name.into(), None, metric.help.into()),
            Kind::Counter => recorder.describe_counter(metric.name.into(), None, metric.help.into()),
            Kind::Histogram => {}
        }
    }
    let (report, holds) = source.read();
    let report = worst::fold(&report);
    for (name, labels, reading) in gauges.update(report.series().filter(holds), Instant::now()) {
        let key =
            Key::from_parts(name, Vec::from_iter(labels.into_iter().map(|(name, value)| Label::new(name, value))));
        match reading {
            Reading::Count(count) => recorder.register_counter(&key, &METADATA).absolute(count),
            Reading::Level(level) => recorder.register_gauge(&key, &METADATA).set(level),
            // NaN is the nearest that a recorder has to no value, and it passes no threshold.
            Reading::Ended => recorder.register_gauge(&key, &METADATA).set(f64::NAN),
        }
    }
}
