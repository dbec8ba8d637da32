//! Links that break and come back, and peers that end.

use actorscope::QueueKind::User;
use actorscope_runtime::{
    DeadLetterReason::{Abandoned, Closed, InFlight},
    MailboxConfig,
    events::{MailboxMetricsEvent, MailboxMetricsKind},
    remote::ErrorKind,
};

use crate::support::*;

#[tokio::test]
async fn a_broken_link_loses_what_was_in_flight_and_keeps_the_rest_for_the_next() {
    let systems = TwoSystems::new();
    let mut looks = systems.sending.events().subscribe::<MailboxMetricsEvent>();
    let (mut remote_inbox, listener, peer, relay) = systems.open_breakable(MailboxConfig::bounded(10)).await;
    let mut probe = systems.remote_inbox(MailboxConfig::unbounded());
    listener.expose(exposed("probe", &probe.0)).unwrap();
    (0..WINDOW + 110).for_each(|number| peer.actor("jobs").try_tell(Number(number)).unwrap());
    until(|| counts(&peer)[1] == 10).await;
    // The actors' queues send in turn, so after this many round trips the whole window has been sent.
    for number in 0..10 {
        peer.actor("probe").try_tell(Number(number)).unwrap();
        probe.expect([number]).await;
    }
    until(|| counts(&peer)[1] == 20).await;

    drop(relay);
    with_deadline(listener.close()).await;
    until(|| !peer.is_connected()).await;
    assert_eq!(counts(&peer), [100, 20, 0, WINDOW]);
    let reader = systems.hub.sync_handle().unwrap();
    let (slot, of_type) = writer_of(&reader);
    assert_eq!((slot.queue(User).length(), slot.queue(User).abandoned()), (100, WINDOW));
    assert!(slot.suspended().is_some());
    assert_eq!(of_type.dead_letters(InFlight), WINDOW);
    until(|| peer.link_error().unwrap().contains("check that the peer is up")).await;

    let _listener = systems.listen(&remote_inbox).await;
    remote_inbox.expect((0..10).chain(WINDOW + 10..WINDOW + 110)).await;
    with_deadline(peer.flush()).await;
    assert_eq!((counts(&peer), peer.link_error()), ([0, 120, 0, WINDOW], None));
    let changes = std::iter::from_fn(|| looks.try_recv()).filter_map(|look| match look.kind {
        MailboxMetricsKind::Suspended => Some(true),
        MailboxMetricsKind::Resumed(_) => Some(false),
        _ => None,
    });
    assert_eq!(changes.collect::<Vec<_>>(), [true, false, true, false]);
}

#[tokio::test]
async fn a_broken_link_fails_its_askers_at_once_and_closes_their_reply_to() {
    let systems = TwoSystems::new();
    let (mut remote_inbox, _listener, peer, relay) = systems.open_breakable(MailboxConfig::unbounded()).await;
    let actor = peer.actor("jobs");
    let (answer, reply) = tokio::join!(actor.ask(SpellNumber(1), LONG), async {
        let reply = remote_inbox.question().await;
        drop(relay);
        reply
    });
    let error = answer.unwrap_err();
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::LinkLost, None));
    until(|| reply.is_closed()).await;
}

#[tokio::test]
async fn closing_a_peer_hands_back_or_accounts_for_every_message() {
    let mut systems = TwoSystems::new();
    let peer = systems.builder().capacity(2).connect(&systems.sending).unwrap();
    let actor = peer.actor("jobs");
    actor.try_tell(Number(1)).unwrap();
    let (asked, blocked, (), ()) = tokio::join!(biased; actor.ask(SpellNumber(2), LONG), actor.tell(Number(3)), peer.flush(), async { peer.close() });
    let (asked, blocked) = (asked.unwrap_err(), blocked.unwrap_err());
    assert_eq!((asked.kind(), asked.into_message()), (ErrorKind::Closed, Some(SpellNumber(2))));
    assert_eq!((blocked.kind(), blocked.into_message()), (ErrorKind::Closed, Some(Number(3))));
    assert_eq!(counts(&peer), [0, 0, 2, 0]);
    assert_eq!(
        systems.dead_letters().iter().map(|letter| letter.2).collect::<Vec<_>>(),
        [Abandoned, Abandoned, Closed]
    );
}

#[tokio::test]
async fn a_peer_that_is_dropped_delivers_first_and_then_frees_its_connection() {
    let systems = TwoSystems::new();
    let mut remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let _listener = systems
        .listener()
        .max_connections(1)
        .expose(exposed("jobs", &remote_inbox.0))
        .bind(&systems.receiving)
        .await
        .unwrap();
    let first = systems.peer();
    until(|| first.is_connected()).await;
    systems.peer().actor("jobs").try_tell(Number(100)).unwrap();
    (0..100).for_each(|number| first.actor("jobs").try_tell(Number(number)).unwrap());
    remote_inbox.expect(0..100).await;
    assert!(remote_inbox.0.is_empty(), "the second peer has to wait for the one connection");
    drop(first);
    remote_inbox.expect([100]).await;
    // Only the subscription to dead letters is left.
    until(|| systems.hub.sync_handle().unwrap().slots().filter(|slot| slot.is_live()).count() == 1).await;
}

#[tokio::test]
async fn both_ends_stop_with_their_systems() {
    let systems = TwoSystems::new();
    let (_door, _listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    until(|| peer.is_connected()).await;
    systems.receiving.shutdown().await.unwrap();
    until(|| !peer.is_connected()).await;
    peer.actor("jobs").try_tell(Number(1)).unwrap();
    systems.sending.shutdown().await.unwrap();
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 0, 1, 0]);
    assert_eq!(peer.actor("jobs").try_tell(Number(2)).unwrap_err().kind(), ErrorKind::Closed);
}
