//! Which threshold a mailbox is held to: the settings for its type, its stated intent, the general settings or the default.

use std::time::Duration;

use actorscope::{
    Intent, MailboxProbe,
    QueueKind::User,
    mpsc::{channel_in, unbounded_channel_in},
};
use tokio::{spawn, time::sleep};

use crate::{
    healthy::repeat,
    rig::{MS, S},
    service::Service,
};

/// Channels in which every message waits 100 ms, in a queue that never empties.
fn standing(service: &Service, channels: &[(&str, Intent)]) {
    for &(name, intent) in channels {
        let (tx, mut rx) = channel_in(&service.hub, intent.named(name), 2);
        spawn(async move { while tx.send(0).await.is_ok() {} });
        repeat(u64::MAX, 50 * MS, move || _ = rx.try_recv());
    }
}

async fn fired(mut service: Service) -> Vec<String> {
    Vec::from_iter(service.pass(320).await.fired.clone())
}

#[tokio::test(start_paused = true)]
async fn an_actor_pages_for_dwell_only_if_its_queue_stands() {
    let service = Service::start("", 7);
    for (name, rest) in [("bursty", 950 * MS), ("standing", Duration::ZERO)] {
        let probe = MailboxProbe::builder(name).hub(&service.hub).build();
        spawn(async move {
            let mut burst = [(); 5].map(|()| probe.enqueue(User));
            loop {
                for stamp in &mut burst {
                    sleep(10 * MS).await;
                    probe.dequeue(User, *stamp);
                    if rest.is_zero() {
                        *stamp = probe.enqueue(User);
                    }
                }
                if !rest.is_zero() {
                    sleep(rest).await;
                    burst = [(); 5].map(|()| probe.enqueue(User));
                }
            }
        });
    }
    let expected =
        ["critical standing", "warning bursty", "warning standing"].map(|it| format!("MailboxDwellHigh {it}"));
    assert_eq!(fired(service).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_channel_alerts_on_dwell_past_its_objective_and_its_type_s_settings_beat_that() {
    let mut service =
        Service::start("alerts.actor_types: {relaxed*: {MailboxDwellHigh: {warning: 1s, critical: 2s}}}", 7);
    let objective = |ms| Intent::new().dwell_objective(ms * MS);
    standing(
        &service,
        &[("plain", Intent::new()), ("met", objective(200)), ("missed", objective(50)), ("relaxed", objective(50))],
    );
    let description = service.pass(250).await.page().unwrap().description().to_owned();
    assert!(description.contains("has been over 50ms for 3m"), "{description}");
    assert_eq!(fired(service).await, ["MailboxDwellHigh critical missed", "MailboxDwellHigh warning missed"]);
}

#[tokio::test(start_paused = true)]
async fn a_general_threshold_reaches_plain_channels_and_one_for_a_type_reaches_stated_ones_too() {
    let settings = "alerts: {MailboxDwellHigh: {warning: off, critical: 30ms}, MailboxNearlyFull: 50%, \
                    actor_types: {named: {MailboxDwellHigh: {critical: 20ms}}}}";
    let service = Service::start(settings, 7);
    standing(&service, &[("plain", Intent::new()), ("pool", Intent::pool()), ("named", Intent::pool())]);
    let expected =
        ["MailboxDwellHigh critical named", "MailboxDwellHigh critical plain", "MailboxNearlyFull warning plain"];
    assert_eq!(fired(service).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_threshold_for_a_type_s_stalls_needs_no_evidence_unless_it_is_a_pool() {
    let service = Service::start("alerts: {MailboxStalled: 40s, actor_types: {set_*: {MailboxStalled: 20s}}}", 7);
    let names = [
        Intent::new().named("plain"),
        Intent::new().named("set_plain"),
        Intent::signal().named("set_signal"),
        Intent::pool().named("set_pool"),
    ];
    let channels = names.map(|name| unbounded_channel_in(&service.hub, name));
    channels.iter().for_each(|(tx, _)| tx.send(S).unwrap());
    assert_eq!(fired(service).await, ["MailboxStalled critical set_plain", "MailboxStalled critical set_signal"]);
}

#[tokio::test(start_paused = true)]
async fn a_general_threshold_for_stalls_needs_no_evidence_of_plain_channels_only_if_it_is_lowered() {
    for (threshold, expected) in [("20s", &["MailboxStalled critical plain"][..]), ("30s", &[]), ("40s", &[])] {
        let mut service = Service::start(&format!("alerts: {{MailboxStalled: {threshold}}}"), 7);
        let names = [Intent::new().named("plain"), Intent::signal().named("signal")];
        let channels = names.map(|name| unbounded_channel_in(&service.hub, name));
        channels.iter().for_each(|(tx, _)| tx.send(S).unwrap());
        assert_eq!(Vec::from_iter(&service.pass(60).await.fired), expected);
    }
}
