//! What else would give a channel's length and dwell: hotpath, and a gauge and a histogram kept by hand.

use std::{
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use opentelemetry::{KeyValue, metrics::MeterProvider};
use opentelemetry_sdk::metrics::{ManualReader, SdkMeterProvider};
use tokio::sync::mpsc::unbounded_channel;

use crate::harness::{Bench, Contender, ns_each};

const NAME: &str = "added cost: unbounded channel, one thread";
/// After so many, everyone pauses, so that hotpath's own thread keeps up.
const RUN: u64 = 10_000;

fn contender<'a>(
    name: &'static str,
    mut send: impl FnMut(u64) + 'a,
    mut receive: impl FnMut() -> u64 + 'a,
    mut between: impl FnMut() + 'a,
) -> Contender<'a> {
    Contender::new(name, move || {
        let start = Instant::now();
        for _ in 0..RUN / 100 {
            (0..100).for_each(|n| send(black_box(n)));
            (0..100).for_each(|_| _ = black_box(receive()));
        }
        let time = ns_each(start.elapsed(), RUN);
        between();
        thread::sleep(Duration::from_millis(20));
        time
    })
}

pub fn run(bench: &mut Bench) {
    if !bench.wants(NAME) {
        return;
    }
    let report = tempfile::NamedTempFile::new().unwrap();
    let _hotpath = hotpath::HotpathGuardBuilder::new("bench").output_path(report.path()).build();
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
    let provider = SdkMeterProvider::builder().with_reader(ManualReader::default()).build();

    macro_rules! plain {
        ($name:literal, $channel:expr) => {{
            let (tx, mut rx) = $channel;
            contender($name, move |n| tx.send(n).unwrap(), move || rx.try_recv().unwrap(), || {})
        }};
    }
    let by_metrics = metrics::with_local_recorder(&recorder, || {
        let (length, dwell) =
            (metrics::gauge!("length", "channel" => "bench"), metrics::histogram!("dwell", "channel" => "bench"));
        let ((tx, mut rx), sent, handle) = (unbounded_channel(), length.clone(), recorder.handle());
        let send = move |n| {
            sent.increment(1);
            tx.send((Instant::now(), n)).unwrap();
        };
        let receive = move || {
            let (sent, n): (Instant, _) = rx.try_recv().unwrap();
            length.decrement(1);
            dwell.record(sent.elapsed());
            n
        };
        contender("metrics by hand", send, receive, move || handle.run_upkeep())
    });
    let (meter, labels) = (provider.meter("bench"), &[KeyValue::new("channel", "bench")]);
    let (length, dwell) = (&meter.i64_up_down_counter("length").build(), meter.f64_histogram("dwell").build());
    let (tx, mut rx) = unbounded_channel();
    let send = move |n| {
        length.add(1, labels);
        tx.send((Instant::now(), n)).unwrap();
    };
    let receive = move || {
        let (sent, n): (Instant, _) = rx.try_recv().unwrap();
        length.add(-1, labels);
        dwell.record(sent.elapsed().as_secs_f64(), labels);
        n
    };
    bench.compare(NAME, 101, || {
        vec![
            plain!("tokio", unbounded_channel()),
            plain!("actorscope", actorscope::mpsc::unbounded_channel("bench")),
            plain!("hotpath", hotpath::channel!(unbounded_channel::<u64>())),
            by_metrics,
            contender("opentelemetry by hand", send, receive, || {}),
        ]
    });
}
