//! Backpressure, a stuck actor among healthy ones, and the samples of a backlog.

use actorscope::{QueueKind::User, RejectReason};
use actorscope_runtime::{
    MailboxConfig,
    events::{MailboxMetricsEvent, MailboxMetricsKind, MailboxPressure},
    remote::ErrorKind,
};
use futures_util::future::poll_immediate;

use crate::kit::*;

#[tokio::test]
async fn a_full_remote_mailbox_holds_the_sender_back_and_no_other_actor() {
    const CAPACITY: u64 = WINDOW + 500;
    let world = World::new();
    let (mut stuck, mut healthy) = (world.door(MailboxConfig::bounded(10)), world.door(MailboxConfig::bounded(10)));
    let listener = world.listen(&stuck).await;
    listener.expose(exposed("healthy", &healthy.0)).unwrap();
    let peer = world.builder().capacity(CAPACITY as usize).connect(&world.here).unwrap();
    let send = |name, count| {
        let actor = peer.actor(name);
        tokio::spawn(async move {
            for number in 0..count {
                actor.tell(Number(number)).await.unwrap();
            }
        })
    };

    let sender = send("door", 2 * CAPACITY);
    until(|| counts(&peer) == [CAPACITY, 10, 0, 0]).await;
    let error = peer.actor("door").try_tell(Number(7)).unwrap_err();
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::Full, Some(Number(7))));
    let error = peer.actor("door").ask(Spell(7), MS).await.unwrap_err();
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::Timeout, Some(Spell(7))));

    send("healthy", 2000);
    healthy.expect(0..2000).await;
    until(|| counts(&peer) == [CAPACITY, 2010, 0, 0]).await;
    assert!(!sender.is_finished());
    let reader = world.hub.sync_handle().unwrap();
    let (slot, of_type) = (reader.slots().next().unwrap(), reader.actor_types().next().unwrap());
    assert_eq!((of_type.name(), reader.pid(&slot).unwrap()), ("EndpointWriterMailbox", "far".into()));
    assert_eq!((slot.queue(User).length(), slot.capacity(), slot.blocked_senders()), (CAPACITY, Some(CAPACITY), 1));
    assert_eq!([RejectReason::Full, RejectReason::Timeout].map(|reason| of_type.rejected(reason)), [1, 1]);

    stuck.expect(0..2 * CAPACITY).await;
    soon(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 2 * CAPACITY + 2000, 0, 0]);
}

#[tokio::test]
async fn with_no_link_the_capacity_is_strict_and_a_cancelled_tell_has_sent_nothing() {
    let world = World::new();
    let peer = world.builder().capacity(2).connect(&world.here).unwrap();
    let actor = peer.actor("door");
    (0..2).for_each(|number| actor.try_tell(Number(number)).unwrap());
    assert_eq!(peer.actor("other").try_tell(Number(0)).unwrap_err().kind(), ErrorKind::Full);
    assert!(poll_immediate(actor.tell(Number(99))).await.is_none());
    assert_eq!(world.hub.sync_handle().unwrap().slots().next().unwrap().blocked_senders(), 0);

    let mut door = world.door(MailboxConfig::unbounded());
    let (sent, _listener) = tokio::join!(soon(actor.tell(Number(2))), world.listen(&door));
    sent.unwrap();
    door.expect(0..3).await;
    soon(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 3, 0, 0]);
}

#[tokio::test]
async fn a_backlog_is_always_timed_at_its_start_its_threshold_and_its_end() {
    const ROUNDS: usize = 30;
    let world = World::new();
    let (door, mut looks) = (world.door(MailboxConfig::unbounded()), world.here.events().subscribe());
    let mut pressure = world.here.events().subscribe::<MailboxPressure>();
    let _listener = world.listen(&door).await;
    let peer = world.builder().capacity(200).endpoint_writer_queue_snapshot_interval(8).connect(&world.here).unwrap();
    until(|| peer.is_connected()).await;

    for _ in 0..ROUNDS {
        // On this one thread, nothing leaves until all have come.
        (0..200).for_each(|number| peer.actor("door").try_tell(Number(number)).unwrap());
        soon(peer.flush()).await;
        let timed: Vec<_> = std::iter::from_fn(|| looks.try_recv())
            .filter(|look: &MailboxMetricsEvent| matches!(look.kind, MailboxMetricsKind::Dequeued(Some(_))))
            .map(|look| 200 - look.length)
            .collect();
        assert!([2, 160, 200].iter().all(|place| timed.contains(place)), "{timed:?}");
        let changes = [(); 3].map(|()| pressure.try_recv().map(|change| (change.is_high, change.length)));
        assert_eq!(changes, [Some((true, 160)), Some((false, 100)), None]);
    }

    let mut samples = Vec::new();
    world.hub.sync_handle().unwrap().read_samples(&mut samples, usize::MAX).unwrap();
    assert!(samples.len() < ROUNDS * 200 / 2, "{} samples", samples.len());
    assert_eq!(samples.iter().map(|sample| sample.weight()).max(), Some(8), "the hub's own interval is 1");
}

#[tokio::test]
async fn many_actors_together_go_no_more_than_4096_past_the_capacity() {
    let world = World::new();
    let door = world.door(MailboxConfig::unbounded());
    let _listener = world.listen(&door).await;
    let peer = world.builder().capacity(10).connect(&world.here).unwrap();
    until(|| peer.is_connected()).await;

    let taken = (0..10_000).filter(|user| peer.actor(&format!("user-{user}")).try_tell(Number(0)).is_ok());
    assert_eq!(taken.count(), 10 + 4096);
    soon(peer.actor("door").tell(Number(0))).await.unwrap();
    soon(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 1, 10 + 4096, 0]);
}

#[tokio::test]
async fn a_stuck_actor_does_not_hold_up_the_one_that_takes_its_name() {
    let world = World::new();
    let (_stuck, listener, peer) = world.open(MailboxConfig::bounded(1)).await;
    (0..2).for_each(|number| peer.actor("door").try_tell(Number(number)).unwrap());
    until(|| counts(&peer) == [1, 1, 0, 0]).await;

    let mut fresh = world.door(MailboxConfig::bounded(1));
    listener.expose(exposed("door", &fresh.0)).unwrap();
    peer.actor("door").try_tell(Number(2)).unwrap();
    fresh.expect([2]).await;
    soon(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 2, 1, 0]);
}

#[tokio::test]
async fn a_backlog_that_ends_in_dead_letters_is_seen_to_drain() {
    let world = World::new();
    let (peer, mut looks) = (world.peer(), world.here.events().subscribe::<MailboxMetricsEvent>());
    (0..3).for_each(|number| peer.actor("door").try_tell(Number(number)).unwrap());
    peer.close();
    let last = std::iter::from_fn(|| looks.try_recv()).last().unwrap();
    assert!(matches!((last.kind, last.length), (MailboxMetricsKind::Dequeued(None), 0)));
}
