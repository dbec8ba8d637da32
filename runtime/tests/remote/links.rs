//! Links that break and come back, and peers that end.

use actorscope::QueueKind::User;
use actorscope_runtime::{
    DeadLetterReason::{Abandoned, Closed, InFlight},
    MailboxConfig,
    events::{MailboxMetricsEvent, MailboxMetricsKind},
    remote::ErrorKind,
};

use crate::kit::*;

#[tokio::test]
async fn a_broken_link_loses_what_was_in_flight_and_keeps_the_rest_for_the_next() {
    let world = World::new();
    let mut looks = world.here.events().subscribe::<MailboxMetricsEvent>();
    let (mut door, listener, peer) = world.open(MailboxConfig::bounded(10)).await;
    let mut probe = world.door(MailboxConfig::unbounded());
    listener.expose(exposed("probe", &probe.0)).unwrap();
    (0..WINDOW + 110).for_each(|number| peer.actor("door").try_tell(Number(number)).unwrap());
    until(|| counts(&peer)[1] == 10).await;
    // Lanes take turns, so after this many round trips the whole window has been sent.
    for number in 0..10 {
        peer.actor("probe").try_tell(Number(number)).unwrap();
        probe.expect([number]).await;
    }
    until(|| counts(&peer)[1] == 20).await;

    listener.close().await;
    until(|| !peer.is_connected()).await;
    assert_eq!(counts(&peer), [100, 20, 0, WINDOW]);
    let reader = world.hub.sync_handle().unwrap();
    let slot = reader.slots().next().unwrap();
    assert_eq!((slot.queue(User).length(), slot.queue(User).abandoned()), (100, WINDOW));
    assert!(slot.suspended().is_some());
    assert_eq!(reader.actor_types().next().unwrap().dead_letters(InFlight), WINDOW);
    until(|| peer.link_error().unwrap().contains("check that the peer is up")).await;

    let _listener = world.listen(&door).await;
    door.expect((0..10).chain(WINDOW + 10..WINDOW + 110)).await;
    soon(peer.flush()).await;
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
    let world = World::new();
    let (mut door, listener, peer) = world.open(MailboxConfig::unbounded()).await;
    let actor = peer.actor("door");
    let (answer, reply) = tokio::join!(actor.ask(Spell(1), LONG), async {
        let reply = door.question().await;
        drop(listener);
        reply
    });
    let error = answer.unwrap_err();
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::LinkLost, None));
    until(|| reply.is_closed()).await;
}

#[tokio::test]
async fn closing_a_peer_hands_back_or_accounts_for_every_message() {
    let mut world = World::new();
    let peer = world.builder().capacity(2).connect(&world.here).unwrap();
    let actor = peer.actor("door");
    actor.try_tell(Number(1)).unwrap();
    let (asked, blocked, (), ()) =
        tokio::join!(biased; actor.ask(Spell(2), LONG), actor.tell(Number(3)), peer.flush(), async { peer.close() });
    let (asked, blocked) = (asked.unwrap_err(), blocked.unwrap_err());
    assert_eq!((asked.kind(), asked.into_message()), (ErrorKind::Closed, Some(Spell(2))));
    assert_eq!((blocked.kind(), blocked.into_message()), (ErrorKind::Closed, Some(Number(3))));
    assert_eq!(counts(&peer), [0, 0, 2, 0]);
    assert_eq!(world.dead_letters().iter().map(|letter| letter.2).collect::<Vec<_>>(), [Abandoned, Abandoned, Closed]);
}

#[tokio::test]
async fn a_peer_that_is_dropped_delivers_first_and_then_frees_its_connection() {
    let world = World::new();
    let mut door = world.door(MailboxConfig::unbounded());
    let _listener =
        world.listener().max_connections(1).expose(exposed("door", &door.0)).bind(&world.there).await.unwrap();
    let first = world.peer();
    until(|| first.is_connected()).await;
    world.peer().actor("door").try_tell(Number(100)).unwrap();
    (0..100).for_each(|number| first.actor("door").try_tell(Number(number)).unwrap());
    door.expect(0..100).await;
    assert!(door.0.is_empty(), "the second peer has to wait for the one connection");
    drop(first);
    door.expect([100]).await;
    until(|| world.hub.sync_handle().unwrap().slots().all(|slot| !slot.is_live())).await;
}

#[tokio::test]
async fn both_ends_stop_with_their_systems() {
    let world = World::new();
    let (_door, _listener, peer) = world.open(MailboxConfig::unbounded()).await;
    until(|| peer.is_connected()).await;
    world.there.shutdown().await.unwrap();
    until(|| !peer.is_connected()).await;
    peer.actor("door").try_tell(Number(1)).unwrap();
    world.here.shutdown().await.unwrap();
    soon(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 0, 1, 0]);
    assert_eq!(peer.actor("door").try_tell(Number(2)).unwrap_err().kind(), ErrorKind::Closed);
}
