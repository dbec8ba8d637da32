//! Cumulative exports to a back end that enforces the rules of real ones. `store` lists them.

use std::time::Duration;

use super::{
    fixtures::{App, shop},
    scripted::{Behaviour, Scripted},
    store::Store,
};
use crate::{
    output::otlp::{InstanceId, OtlpSettings, failure::Remedy},
    report::catalog::{ENQUEUED, QUEUE_LENGTH},
};

fn start(store: &Store, apps: Vec<App>) -> Scripted {
    Scripted::start_with(&OtlpSettings::default(), Some(store), apps)
}

#[tokio::test(start_paused = true)]
async fn no_request_is_larger_than_a_million_bytes() {
    let store = Store::prometheus(1_000_000);
    let run = start(&store, vec![App::new("web").actors(0..10_000)]);
    run.until(9).await;
    assert_eq!((run.counts().retries, store.current(QUEUE_LENGTH.name).len()), (0, 10_000));
}

#[tokio::test(start_paused = true)]
async fn end_marks_hide_neither_live_points_nor_each_other() {
    let store = Store::prometheus(1_000_000);
    let run = start(&store, vec![App::new("web").actors(0..9)]);
    run.until(9).await;
    run.publish(vec![App::new("web").actors(2..4).actors(6..8)]);
    run.until(19).await;
    assert_eq!(store.current(QUEUE_LENGTH.name), [2, 3, 6, 7]);
    assert_eq!(store.series(QUEUE_LENGTH.name).iter().map(Vec::len).collect::<Vec<_>>(), [2; 9]);
}

#[tokio::test(start_paused = true)]
async fn end_marks_in_an_export_of_many_requests_are_in_order() {
    let store = Store::prometheus(2_000);
    let run = start(&store, vec![App::new("web").actors(0..90)]);
    run.until(9).await;
    run.publish(vec![App::new("web").actors(0..50).actors(80..90)]);
    assert!(run.until(19).await.len() > 3);
    assert_eq!((store.out_of_order(), store.current(QUEUE_LENGTH.name)), (0, (0..50).chain(80..90).collect()));
}

#[tokio::test(start_paused = true)]
async fn an_end_mark_that_is_always_refused_costs_no_live_point_and_is_given_up() {
    let store = Store::prometheus(1_000_000);
    let run = start(&store, vec![App::new("web").enqueued(0).actors(0..1)]);
    run.until(9).await;
    for export in 1..=3 {
        run.publish(shop(export));
        run.script([Behaviour::Fail(Remedy::GiveUp)]);
        assert!(run.points_until(export * 10 + 9).await[0].ended);
        assert_eq!(store.current(ENQUEUED.name), [export]);
    }
    assert!(run.points_until(99).await.iter().all(|point| !point.ended));
}

#[tokio::test(start_paused = true)]
async fn churn_deploys_and_failures_never_put_a_point_out_of_order_or_leave_a_series_behind() {
    use Behaviour::{Accept, Fail, LoseAnswer, LoseRequest};
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let store = Store::prometheus(1_500);
        let run = start(&store, Vec::new());
        let mut expected = Vec::new();
        for _ in 0..15 {
            expected.clear();
            let mut apps = Vec::new();
            for name in ["web", "batch"].into_iter().take(random.usize(0..=2)) {
                let actors = random.u32(0..10)..random.u32(10..20);
                expected.extend(actors.clone().map(u64::from));
                apps.push(App::new(name).attribute("service.version", random.u8(1..=2)).actors(actors));
            }
            run.publish(apps);
            let delivered = vec![Accept; random.usize(0..6)];
            let trouble = random.choice([Accept, LoseAnswer, LoseRequest, Fail(Remedy::Retry)]).unwrap();
            run.script([delivered, vec![trouble; random.usize(1..8)]].concat());
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
        run.script([]);
        tokio::time::sleep(Duration::from_secs(20)).await;
        expected.sort();
        assert_eq!((store.out_of_order(), store.current(QUEUE_LENGTH.name)), (0, expected), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn replicas_with_one_name_write_series_of_their_own_which_a_restart_continues() {
    for (name, instance_id, series) in [
        ("web", InstanceId::Unique, 2),
        ("localhost", InstanceId::Auto, 2),
        ("localhost.localdomain-2", InstanceId::Auto, 2),
        ("localhost", InstanceId::Process, 1),
        ("web", InstanceId::Auto, 1),
    ] {
        let (store, folders) = (Store::prometheus(1_000_000), [(); 2].map(|()| tempfile::tempdir().unwrap()));
        for folder in [&folders[0], &folders[1], &folders[0]] {
            let settings = OtlpSettings { instance_id, dir: Some(folder.path().into()), ..OtlpSettings::default() };
            Scripted::start_with(&settings, Some(&store), vec![App::new(name).enqueued(1)]).stop().await;
        }
        assert_eq!(store.series(ENQUEUED.name).len(), series, "{name} {instance_id:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_collectors_attributes_fill_in_what_the_app_leaves_out() {
    let pairs = [("service.name", "beaten"), ("team", "platform"), ("cloud_zone", "a"), ("host.name", "n1")];
    let settings = OtlpSettings {
        service_name: Some("store".into()),
        resource_attributes: pairs.map(|(key, value)| (key.into(), value.into())).into(),
        ..OtlpSettings::default()
    };
    let own = App::new("a").attribute("service.name", "pay").attribute("team", "pay").attribute("cloud.zone", "b");
    let run = Scripted::start_with(&settings, None, vec![own.enqueued(1), App::new("b").enqueued(1)]);
    assert_eq!(
        Vec::from_iter(run.points_until(1).await.into_iter().map(|point| point.resource)),
        [
            "cloud.zone=b,host.name=n1,service.instance.id=a,service.name=pay,team=pay",
            "cloud_zone=a,host.name=n1,service.instance.id=b,service.name=store,team=platform",
        ]
    );
}
