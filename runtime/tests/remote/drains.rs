//! Listeners and systems that end in mid-stream.

use actorscope_runtime::{Actor, ActorSystem, Context, Failure, MailboxConfig, remote::ErrorKind};

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn rolling_restarts_under_a_stream_lose_nothing_and_keep_the_order() {
    const EACH: u64 = 10_000;
    let systems = TwoSystems::new();
    let (peer, mut next) = (systems.peer(), 0);
    let jobs = peer.actor("jobs");
    let sender = tokio::spawn(async move {
        for number in 0.. {
            jobs.tell(Number(number)).await.unwrap();
        }
    });
    for round in 0..4 {
        let system = ActorSystem::builder().shutdown_timeout(4 * LONG).build();
        let (actor, inbox) = system.inbox_with(MailboxConfig::bounded(100)).unwrap();
        let listener = systems.listener().expose(exposed("jobs", &actor)).bind(&system).await.unwrap();
        let mut remote_inbox = RemoteInbox(actor.clone(), inbox);
        remote_inbox.expect(next..next + EACH).await;
        next += EACH;
        let end = async {
            if round % 2 == 0 {
                listener.close().await
            } else {
                system.shutdown().await.unwrap()
            }
            actor.drain();
        };
        let read = async {
            while let Some(received) = remote_inbox.1.recv().await {
                assert!(matches!(received, Received::Number(number) if number == next), "{received:?} for {next}");
                next += 1;
            }
        };
        with_deadline(async { tokio::join!(end, read) }).await;
        until(|| !peer.is_connected()).await;
        assert_eq!(counts(&peer)[1..], [next, 0, 0]);
    }
    sender.abort();
}

#[tokio::test]
async fn what_a_stuck_actor_has_no_room_for_is_refused_at_the_drains_timeout() {
    let systems = TwoSystems::new();
    let remote_inbox = systems.remote_inbox(MailboxConfig::bounded(10));
    let builder = systems.listener().drain_timeout(20 * MS).expose(exposed("jobs", &remote_inbox.0));
    let (listener, peer) = (builder.bind(&systems.receiving).await.unwrap(), systems.peer());
    (0..100).for_each(|number| peer.actor("jobs").try_tell(Number(number)).unwrap());
    until(|| counts(&peer)[1] == 10).await;
    with_deadline(listener.close()).await;
    with_deadline(peer.flush()).await;
    assert_eq!((counts(&peer), systems.sending.dead_letters()), ([0, 10, 90, 0], 90));
}

#[tokio::test]
async fn a_closing_listener_answers_its_open_questions() {
    let systems = TwoSystems::new();
    let (mut remote_inbox, listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    let jobs = peer.actor("jobs");
    let (answer, ()) = tokio::join!(jobs.ask(SpellNumber(1), LONG), async {
        let (reply, closed) = (remote_inbox.question().await, tokio::spawn(listener.close()));
        until(|| std::net::TcpStream::connect(systems.address).is_err()).await;
        reply.send("one".into());
        closed.await.unwrap();
    });
    assert_eq!(answer.unwrap(), "one");
}

#[tokio::test]
async fn the_senders_shutdown_delivers_first_and_says_what_it_could_not() {
    let systems = TwoSystems::new();
    let (remote_inbox, listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    (0..5000).for_each(|number| peer.actor("jobs").try_tell(Number(number)).unwrap());
    systems.sending.shutdown().await.unwrap();
    assert_eq!((counts(&peer), remote_inbox.0.len()), ([0, 5000, 0, 0], 5000));

    let stuck = systems.remote_inbox(MailboxConfig::bounded(1));
    listener.expose(exposed("stuck", &stuck.0)).unwrap();
    let hurried = ActorSystem::builder().shutdown_timeout(20 * MS).build();
    let peer = systems.builder().connect(&hurried).unwrap();
    (0..10).for_each(|number| peer.actor("stuck").try_tell(Number(number)).unwrap());
    until(|| counts(&peer)[1] == 1).await;
    assert_eq!((hurried.shutdown().await.unwrap_err().unhandled(), hurried.dead_letters()), (9, 9));
}

#[tokio::test]
async fn a_remote_asker_can_tell_a_failure_from_a_dropped_reply() {
    struct Speller;

    impl Actor for Speller {
        type Message = Received;

        async fn handle(&mut self, question: Received, _: &mut Context<Self>) -> Result<(), Failure> {
            if matches!(question, Received::SpellNumber(0, _)) { Ok(()) } else { Err(Failure::new("no dictionary")) }
        }
    }

    let systems = TwoSystems::new();
    let speller = exposed("speller", &systems.receiving.spawn(|| Speller).unwrap());
    let _listener = systems.listener().expose(speller).bind(&systems.receiving).await.unwrap();
    for (number, has_failed, text) in
        [(0, false, "dropped the question"), (1, true, "before it replied: no dictionary")]
    {
        let error = systems.peer().actor("speller").ask(SpellNumber(number), LONG).await.unwrap_err();
        assert_eq!((error.kind(), error.has_actor_failed()), (ErrorKind::NoReply, has_failed));
        assert_says(error, text);
    }
}
