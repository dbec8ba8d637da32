//! Backpressure, a stuck actor among healthy ones, and the samples of a backlog.

use actorscope::{QueueKind::User, RejectReason};
use actorscope_runtime::{
    MailboxConfig,
    events::{MailboxMetricsEvent, MailboxMetricsKind, MailboxPressure},
    remote::ErrorKind,
};
use futures_util::future::poll_immediate;

use crate::support::*;

#[tokio::test]
async fn a_full_remote_mailbox_holds_the_sender_back_and_no_other_actor() {
    const CAPACITY: u64 = WINDOW + 500;
    let systems = TwoSystems::new();
    let (mut stuck, mut healthy) =
        (systems.remote_inbox(MailboxConfig::bounded(10)), systems.remote_inbox(MailboxConfig::bounded(10)));
    let listener = systems.listen(&stuck).await;
    listener.expose(exposed("healthy", &healthy.0)).unwrap();
    let peer = systems.builder().capacity(CAPACITY as usize).connect(&systems.sending).unwrap();
    let send = |name, count| {
        let actor = peer.actor(name);
        tokio::spawn(async move {
            for number in 0..count {
                actor.tell(Number(number)).await.unwrap();
            }
        })
    };

    let sender = send("jobs", 2 * CAPACITY);
    until(|| counts(&peer) == [CAPACITY, 10, 0, 0]).await;
    let error = peer.actor("jobs").try_tell(Number(7)).unwrap_err();
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::Full, Some(Number(7))));
    let error = peer.actor("jobs").ask(SpellNumber(7), MS).await.unwrap_err();
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::Timeout, Some(SpellNumber(7))));

    send("healthy", 2000);
    healthy.expect(0..2000).await;
    until(|| counts(&peer) == [CAPACITY, 2010, 0, 0]).await;
    assert!(!sender.is_finished());
    let reader = systems.hub.sync_handle().unwrap();
    let (slot, of_type) = writer_of(&reader);
    assert_eq!((of_type.name(), reader.pid(&slot).unwrap()), ("EndpointWriterMailbox", "far".into()));
    assert_eq!((slot.queue(User).length(), slot.capacity(), slot.blocked_senders()), (CAPACITY, Some(CAPACITY), 1));
    assert_eq!([RejectReason::Full, RejectReason::Timeout].map(|reason| of_type.rejected(reason)), [1, 1]);

    stuck.expect(0..2 * CAPACITY).await;
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 2 * CAPACITY + 2000, 0, 0]);
}

#[tokio::test]
async fn with_no_link_the_capacity_is_strict_and_a_cancelled_tell_has_sent_nothing() {
    let systems = TwoSystems::new();
    let peer = systems.builder().capacity(2).connect(&systems.sending).unwrap();
    let actor = peer.actor("jobs");
    (0..2).for_each(|number| actor.try_tell(Number(number)).unwrap());
    assert_eq!(peer.actor("other").try_tell(Number(0)).unwrap_err().kind(), ErrorKind::Full);
    assert!(poll_immediate(actor.tell(Number(99))).await.is_none());
    assert_eq!(writer_of(&systems.hub.sync_handle().unwrap()).0.blocked_senders(), 0);

    let mut remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let (sent, _listener) = tokio::join!(with_deadline(actor.tell(Number(2))), systems.listen(&remote_inbox));
    sent.unwrap();
    remote_inbox.expect(0..3).await;
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 3, 0, 0]);
}

#[tokio::test]
async fn a_backlog_is_always_timed_at_its_start_its_threshold_and_its_end() {
    const ROUNDS: usize = 30;
    let systems = TwoSystems::new();
    let (remote_inbox, mut looks) =
        (systems.remote_inbox(MailboxConfig::unbounded()), systems.sending.events().subscribe());
    let mut pressure = systems.sending.events().subscribe::<MailboxPressure>();
    let _listener = systems.listen(&remote_inbox).await;
    let peer =
        systems.builder().capacity(200).endpoint_writer_queue_snapshot_interval(8).connect(&systems.sending).unwrap();
    until(|| peer.is_connected()).await;

    for _ in 0..ROUNDS {
        // The test has one thread, so no message is sent before all are in the mailbox.
        (0..200).for_each(|number| peer.actor("jobs").try_tell(Number(number)).unwrap());
        with_deadline(peer.flush()).await;
        let timed: Vec<_> = std::iter::from_fn(|| looks.try_recv())
            .filter(|look: &MailboxMetricsEvent| matches!(look.kind, MailboxMetricsKind::Dequeued(Some(_))))
            .map(|look| 200 - look.length)
            .collect();
        assert!([2, 160, 200].iter().all(|place| timed.contains(place)), "{timed:?}");
        let changes = [(); 3].map(|()| pressure.try_recv().map(|change| (change.is_high, change.length)));
        assert_eq!(changes, [Some((true, 160)), Some((false, 100)), None]);
    }

    let mut samples = Vec::new();
    systems.hub.sync_handle().unwrap().read_samples(&mut samples, usize::MAX).unwrap();
    assert!(samples.len() < ROUNDS * 200 / 2, "{} samples", samples.len());
    assert_eq!(samples.iter().map(|sample| sample.weight()).max(), Some(8), "the hub's own interval is 1");
}

#[tokio::test]
async fn many_actors_together_go_no_more_than_4096_past_the_capacity() {
    let systems = TwoSystems::new();
    let remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let _listener = systems.listen(&remote_inbox).await;
    let peer = systems.builder().capacity(10).connect(&systems.sending).unwrap();
    until(|| peer.is_connected()).await;

    let taken = (0..10_000).filter(|user| peer.actor(&format!("user-{user}")).try_tell(Number(0)).is_ok());
    assert_eq!(taken.count(), 10 + 4096);
    with_deadline(peer.actor("jobs").tell(Number(0))).await.unwrap();
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 1, 10 + 4096, 0]);
}

#[tokio::test]
async fn a_stuck_actor_does_not_hold_up_the_one_that_takes_its_name() {
    let systems = TwoSystems::new();
    let (_stuck, listener, peer) = systems.open(MailboxConfig::bounded(1)).await;
    (0..2).for_each(|number| peer.actor("jobs").try_tell(Number(number)).unwrap());
    until(|| counts(&peer) == [1, 1, 0, 0]).await;

    let mut fresh = systems.remote_inbox(MailboxConfig::bounded(1));
    listener.expose(exposed("jobs", &fresh.0)).unwrap();
    peer.actor("jobs").try_tell(Number(2)).unwrap();
    fresh.expect([2]).await;
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 2, 1, 0]);
}

#[tokio::test]
async fn a_backlog_that_ends_in_dead_letters_is_seen_to_drain() {
    let systems = TwoSystems::new();
    let (peer, mut looks) = (systems.peer(), systems.sending.events().subscribe::<MailboxMetricsEvent>());
    (0..3).for_each(|number| peer.actor("jobs").try_tell(Number(number)).unwrap());
    peer.close();
    let last = std::iter::from_fn(|| looks.try_recv()).last().unwrap();
    assert!(matches!((last.kind, last.length), (MailboxMetricsKind::Dequeued(None), 0)));
}
