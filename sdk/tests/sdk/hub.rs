//! A hub's options, its growth and its limits.

use std::{collections::HashSet, thread, time::Duration};

use actorscope::{
    HubBuilder, MailboxProbe, ManualClock, ObservabilityHub,
    QueueKind::User,
    read::{ProcessStatus, SampleKind},
};

use crate::{builder, private_hub, samples};

fn probe(hub: &ObservabilityHub, actor_type: &str, pid: &str) -> MailboxProbe {
    MailboxProbe::builder((actor_type, pid)).hub(hub).build()
}

fn pids(hub: &ObservabilityHub) -> Vec<String> {
    let reader = hub.sync_handle().unwrap();
    reader.slots().map(|slot| reader.pid(&slot).unwrap()).collect()
}

#[test]
fn a_bad_option_is_refused_with_its_name_and_its_range() {
    let refusal = |set: fn(HubBuilder) -> HubBuilder| set(builder().private()).build().unwrap_err().to_string();
    assert_eq!(
        refusal(|b| b.queue_latency_snapshot_interval(0)),
        "queue_latency_snapshot_interval is 0; use 1 to 65535"
    );
    assert_eq!(refusal(|b| b.max_name_bytes(8)), "max_name_bytes is 8; use 32 to 4096");
    assert_eq!(refusal(|b| b.max_mailboxes(usize::MAX)).split("; ").last(), Some("use 1 to 16777216"));
    assert_eq!(refusal(|b| b.ring_capacity(100)), "ring_capacity is 100; use a power of two up to 16777216");
    assert!(
        refusal(|b| b.static_memory(vec![0; 20].leak())).starts_with("the hub does not fit: its memory is only 160")
    );
}

#[test]
fn a_hub_in_static_memory_counts_until_that_is_full_and_then_counts_what_it_misses() {
    let clock = ManualClock::new();
    let hub = builder().static_memory(vec![u64::MAX; 512].leak()).clock(clock.clone()).build().unwrap();
    let probes: Vec<_> = (0..20).map(|_| probe(&hub, "sensor", "s")).collect();
    let stamps: Vec<_> = probes.iter().map(|probe| probe.enqueue(User)).collect();
    clock.advance(Duration::from_millis(3));
    probes.iter().zip(stamps).for_each(|(probe, stamp)| probe.dequeue(User, stamp));

    let mut reader = hub.sync_handle().unwrap();
    assert_eq!((reader.slots().count(), reader.untracked_mailboxes()), (8, 12));
    let dwells: Vec<_> = samples(&mut reader).iter().map(|sample| sample.duration()).collect();
    assert_eq!(dwells, [Duration::from_millis(3); 8]);
}

#[test]
fn pids_of_any_length_survive_the_reuse_of_their_slot() {
    let hub = private_hub();
    for pid in ["x".repeat(40), "y".repeat(256), "short".into(), "z".repeat(41)] {
        let _probe = probe(&hub, "worker", &pid);
        assert_eq!(pids(&hub), [pid]);
    }
}

#[test]
fn names_past_the_limit_are_cut_at_a_character_and_stay_distinct() {
    let hub = builder().private().max_name_bytes(32).build().unwrap();
    let _probes = [1, 2].map(|n| probe(&hub, "worker", &format!("{}{n}", "注".repeat(20))));
    let pids = pids(&hub);
    assert_ne!(pids[0], pids[1]);
    assert!(pids.iter().all(|pid| pid.len() == 32 && pid.starts_with("注注注注注~")), "{pids:?}");
}

#[test]
fn a_name_is_one_message_type_wherever_it_is_stored_and_its_prefix_is_another() {
    let probe = probe(&private_hub(), "orders", "o");
    let name: &'static str = String::from("ChargeBack").leak();
    assert_eq!(probe.message_type(name), probe.message_type("ChargeBack"));
    assert_ne!(probe.message_type(name), probe.message_type(&name[..6]));
}

#[test]
fn a_reader_follows_the_ring_as_it_is_outgrown() {
    let hub = private_hub();
    let mut reader = hub.sync_handle().unwrap();
    let first_capacity = reader.ring_capacity();
    let open = |_| {
        let probe = MailboxProbe::builder("device").hub(&hub).build();
        probe.dequeue(User, probe.enqueue(User));
        probe
    };
    let _probes: Vec<_> = (0..70_000).map(open).collect();
    reader.refresh().unwrap();
    assert_eq!(reader.ring_capacity(), 4 * first_capacity);
    assert_eq!(samples(&mut reader).iter().map(|sample| sample.slot()).collect::<HashSet<_>>().len(), 70_000);
    assert_eq!(reader.samples_lost(), 0);
}

#[test]
fn racing_writers_on_a_tiny_ring_give_only_true_samples_and_an_exact_count_of_the_rest() {
    const EACH: u64 = 100_000;
    let hub = builder().private().ring_capacity(4).build().unwrap();
    let mut reader = hub.sync_handle().unwrap();
    let [dwelling, suspending] = ["dwelling", "suspending"].map(|name| probe(&hub, name, name));
    let mut read = Vec::new();
    thread::scope(|scope| {
        let writers = [
            scope.spawn(|| (0..EACH).for_each(|_| dwelling.dequeue(User, dwelling.enqueue(User)))),
            scope.spawn(|| (0..EACH).for_each(|_| dwelling.dequeue(User, dwelling.enqueue(User)))),
            scope.spawn(|| (0..EACH).for_each(|_| (suspending.suspend(), suspending.resume()).0)),
        ];
        while !writers.iter().all(|writer| writer.is_finished()) {
            read.extend(samples(&mut reader));
        }
    });
    drop((hub, dwelling, suspending));
    reader.refresh().unwrap();
    read.extend(samples(&mut reader));

    assert_eq!(reader.status(), ProcessStatus::Exited);
    assert_eq!(reader.slots().next().unwrap().queue(User).dequeued(), 2 * EACH, "two consumers lose no count");
    assert_eq!(read.len() as u64 + reader.samples_lost(), 3 * EACH);
    let kinds = [SampleKind::Dwell(User), SampleKind::Suspension];
    assert!(read.iter().all(|sample| sample.kind() == kinds[sample.slot()] && sample.weight() == 1));
}

#[test]
fn a_busy_mailbox_is_sampled_at_the_interval_on_average_but_at_no_fixed_stride() {
    for interval in [8, 10, 64] {
        let hub =
            builder().clock(ManualClock::new()).seed(1).queue_latency_snapshot_interval(interval).build().unwrap();
        let probe = probe(&hub, "orders", "o");
        let picks: Vec<u32> = (0..2_000_000).filter(|_| probe.enqueue(User) != Default::default()).collect();
        assert_eq!(picks[0], 0, "the first message is always picked");
        let mean_gap = 2e6 / picks.len() as f64;
        assert!((mean_gap / f64::from(interval) - 1.0).abs() < 0.02, "{mean_gap} at interval {interval}");
        assert_eq!(picks[1000..].iter().map(|n| n % 64).collect::<HashSet<_>>().len(), 64);
    }
}

#[test]
fn a_mailbox_has_its_own_interval_and_forced_samples_leave_the_weighted_sums_true() {
    const BURSTS: u64 = 4000;
    const EACH: u64 = 20;
    let clock = ManualClock::new();
    let hub = builder().private().clock(clock.clone()).seed(7).build().unwrap();
    let probe = MailboxProbe::builder("writer").hub(&hub).snapshot_interval(8).build();
    let (mut reader, mut all) = (hub.sync_handle().unwrap(), Vec::new());
    // The last of each burst waits a hundred times as long as the rest, and is forced as it leaves.
    for _ in 0..BURSTS {
        let mut stamps: Vec<_> = (0..EACH).map(|_| probe.enqueue_dated(User)).collect();
        let last = stamps.pop().unwrap();
        clock.advance(Duration::from_micros(10));
        stamps.into_iter().for_each(|stamp| probe.dequeue(User, stamp));
        clock.advance(Duration::from_micros(990));
        probe.dequeue(User, probe.force_sample(User, last));
        all.append(&mut samples(&mut reader));
    }
    let weights = |is_slow| {
        let of_kind = all.iter().filter(move |sample| (sample.duration() > Duration::from_micros(500)) == is_slow);
        of_kind.map(|sample| sample.weight())
    };
    assert_eq!((weights(true).count() as u64, weights(true).sum::<u64>()), (BURSTS, BURSTS));
    assert_eq!(weights(false).max(), Some(8), "the hub's own interval is 1");
    let estimate = weights(false).sum::<u64>() as f64 / (BURSTS * (EACH - 1)) as f64;
    assert!((0.96..1.04).contains(&estimate), "{estimate}");
}
