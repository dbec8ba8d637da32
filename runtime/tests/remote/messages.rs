//! Tell and ask, and what comes of a message that cannot be delivered.

use actorscope_runtime::{
    DeadLetterReason::{Closed, Malformed, Overflow, Unroutable},
    MailboxConfig,
    remote::{ErrorKind, Exposed, Listener, MAX_MESSAGE_BYTES, Message, Peer, Question},
};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_senders_messages_arrive_in_order_whatever_their_types() {
    const EACH: u64 = 5000;
    let systems = TwoSystems::new();
    let mut remote_inbox = systems.remote_inbox(MailboxConfig::bounded(16));
    let _listener = systems.listen(&remote_inbox).await;
    let peer = systems.builder().capacity(100).connect(&systems.sending).unwrap();
    for sender in 0..3 {
        let actor = peer.actor("jobs");
        tokio::spawn(async move {
            for number in sender * EACH..(sender + 1) * EACH {
                match number % 3 {
                    0 => actor.tell(Text(number.to_string())).await.unwrap(),
                    _ => actor.tell(Number(number)).await.unwrap(),
                }
            }
        });
    }
    let actor = peer.actor("jobs");
    let thread = std::thread::spawn(move || (3 * EACH..4 * EACH).try_for_each(|it| actor.blocking_tell(Number(it))));

    let mut next = [0, 1, 2, 3].map(|sender| sender * EACH);
    for _ in 0..4 * EACH {
        let number = match remote_inbox.next().await {
            Received::Text(text) => text.parse().unwrap(),
            Received::Number(number) => number,
            other => panic!("{other:?}"),
        };
        assert_eq!(std::mem::replace(&mut next[(number / EACH) as usize], number + 1), number);
    }
    thread.join().unwrap().unwrap();
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 4 * EACH, 0, 0]);
}

#[tokio::test]
async fn questions_keep_their_place_among_tells_and_are_answered_in_any_order() {
    let systems = TwoSystems::new();
    let (mut remote_inbox, _listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    let actor = peer.actor("jobs");
    actor.try_tell(Number(0)).unwrap();
    let remote = async {
        remote_inbox.expect([0]).await;
        let mut questions = vec![remote_inbox.next().await, remote_inbox.next().await, remote_inbox.next().await];
        while let Some(Received::SpellNumber(number, reply)) = questions.pop() {
            if number != 3 {
                reply.send(number.to_string());
            }
        }
    };
    let ask = |number| actor.ask(SpellNumber(number), LONG);
    let (one, two, three, ()) = tokio::join!(ask(1), ask(2), ask(3), remote);
    assert_eq!([one.unwrap(), two.unwrap()], ["1", "2"]);
    let dropped = three.unwrap_err();
    assert_eq!((dropped.kind(), dropped.into_message()), (ErrorKind::NoReply, None));
}

#[tokio::test]
async fn an_asker_that_leaves_closes_the_remote_reply_to() {
    let systems = TwoSystems::new();
    let remote_inbox = &mut systems.remote_inbox(MailboxConfig::unbounded());
    let actor = systems.peer().actor("jobs");

    // This ask gives up before its question is sent, and the next one gives up after.
    let error = actor.ask(SpellNumber(1), 10 * MS).await.unwrap_err();
    assert_says(&error, "far/jobs did not reply in time");
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::Timeout, None));
    let _listener = systems.listen(remote_inbox).await;
    let early = remote_inbox.question().await;
    let late = tokio::select! {
        answer = actor.ask(SpellNumber(2), LONG) => panic!("{answer:?}"),
        reply = remote_inbox.question() => reply,
    };
    until(|| early.is_closed() && late.is_closed()).await;
    late.send("too late".into());
    assert_eq!(systems.receiving.dead_letters(), 1);
}

/// A message with `SpellNumber`'s wire name and any contents, as a process of another release might send.
#[derive(Debug, Serialize, Deserialize)]
struct Other<T>(T);

impl<T: Serialize + for<'a> Deserialize<'a> + Send + 'static> Message for Other<T> {
    const NAME: &str = SpellNumber::NAME;
}

impl<T: Serialize + for<'a> Deserialize<'a> + Send + 'static> Question for Other<T> {
    type Reply = u8;
}

#[tokio::test]
async fn what_is_not_exposed_or_does_not_decode_is_refused_and_harms_nothing_else() {
    let mut systems = TwoSystems::new();
    let (mut remote_inbox, listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    let touchy = Exposed::new("touchy", &remote_inbox.0).tell(|Number(number)| Received::Number(12 / number));
    listener.expose(touchy).unwrap();
    let actor = peer.actor("jobs");

    actor.tell(Number(1)).await.unwrap();
    actor.tell(SpellNumber(0)).await.unwrap();
    let error = actor.ask(Other("seven".to_owned()), LONG).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Malformed);
    assert_says(error, "test.SpellNumber does not decode");

    let error = peer.actor("nobody").ask(SpellNumber(7), LONG).await.unwrap_err();
    assert_says(&error, "no actor is exposed as \"nobody\"");
    assert_eq!((error.kind(), error.into_message()), (ErrorKind::UnknownActor, Some(SpellNumber(7))));
    let error = peer.actor("touchy").ask(SpellNumber(7), LONG).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownType);
    assert_says(error, "\"touchy\" is not exposed to ask a \"test.SpellNumber\"");
    peer.actor("touchy").tell(Number(0)).await.unwrap();
    peer.actor("touchy").tell(Number(6)).await.unwrap();

    remote_inbox.expect([1, 2]).await;
    with_deadline(peer.flush()).await;
    assert_eq!(counts(&peer), [0, 2, 5, 0]);
    let expected = [
        ("far/jobs", SpellNumber::NAME, Unroutable),
        ("far/jobs", SpellNumber::NAME, Malformed),
        ("far/nobody", SpellNumber::NAME, Unroutable),
        ("far/touchy", SpellNumber::NAME, Unroutable),
        ("far/touchy", Number::NAME, Malformed),
    ];
    assert_eq!(systems.dead_letters(), expected.map(|(actor, name, reason)| (actor.into(), name, reason)));
    assert_eq!(systems.sending.dead_letters(), 5);

    let (answer, ()) =
        tokio::join!(actor.ask(Other(7), LONG), async { remote_inbox.question().await.send("seven".into()) });
    assert_says(answer.unwrap_err(), "the reply does not decode");
    assert!(listener.withdraw("jobs") && !listener.withdraw("jobs"));
    assert_eq!(actor.ask(SpellNumber(7), LONG).await.unwrap_err().kind(), ErrorKind::UnknownActor);
    assert_eq!(peer.actor(&"x".repeat(256)).try_tell(Number(1)).unwrap_err().kind(), ErrorKind::UnknownActor);
}

#[tokio::test]
async fn a_remote_mailbox_that_refuses_makes_a_dead_letter_at_the_sender() {
    let mut systems = TwoSystems::new();
    let (remote_inbox, _listener, peer) =
        systems.open(MailboxConfig::bounded(1).overflow(actorscope_runtime::Overflow::Reject)).await;
    let actor = peer.actor("jobs");
    actor.tell(Number(1)).await.unwrap();
    assert_eq!(actor.ask(SpellNumber(2), LONG).await.unwrap_err().kind(), ErrorKind::Full);
    drop(remote_inbox);
    assert_eq!(actor.ask(SpellNumber(3), LONG).await.unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(systems.dead_letters().iter().map(|letter| letter.2).collect::<Vec<_>>(), [Overflow, Closed]);
}

#[tokio::test]
async fn the_largest_message_passes_and_one_byte_more_is_handed_back() {
    let systems = TwoSystems::new();
    let (mut remote_inbox, listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    let name = "x".repeat(255);
    listener.expose(exposed(&name, &remote_inbox.0)).unwrap();
    // A long string has five bytes before it.
    let (actor, text) = (peer.actor(&name), |more| "x".repeat(MAX_MESSAGE_BYTES - 5 + more));

    let error = actor.tell(Text(text(1))).await.unwrap_err();
    assert_says(&error, "test.Text has 4194305 bytes, and the limit is 4194304");
    assert!(error.kind() == ErrorKind::TooLarge && error.into_message() == Some(Text(text(1))));
    actor.tell(Number(1)).await.unwrap();
    actor.tell(Text(text(0))).await.unwrap();
    remote_inbox.expect([1]).await;
    assert!(matches!(remote_inbox.next().await, Received::Text(received) if received == text(0)));

    for (more, expected) in [(1, Err(ErrorKind::TooLarge)), (0, Ok(text(0).len()))] {
        let (answer, ()) =
            tokio::join!(actor.ask(SpellNumber(1), LONG), async { remote_inbox.question().await.send(text(more)) });
        assert_eq!(answer.map(|text| text.len()).map_err(|error| error.kind()), expected);
    }
}

#[tokio::test]
async fn a_field_can_be_added_at_either_end_first() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        id: u64,
    }
    #[derive(Serialize, Deserialize)]
    struct New {
        #[serde(default)]
        bonus: u64,
        id: u64,
    }
    impl Message for Old {
        const NAME: &str = "test.Order";
    }
    impl Message for New {
        const NAME: &str = "test.Order";
    }

    let systems = TwoSystems::new();
    let (mut remote_inbox, listener, peer) = systems.open(MailboxConfig::unbounded()).await;
    listener.expose(Exposed::new("old", &remote_inbox.0).tell(|Old { id }| Received::Number(id))).unwrap();
    listener
        .expose(Exposed::new("new", &remote_inbox.0).tell(|New { id, bonus }| Received::Number(id + bonus)))
        .unwrap();
    peer.actor("old").try_tell(New { id: 1, bonus: 10 }).unwrap();
    remote_inbox.expect([1]).await;
    peer.actor("new").try_tell(Old { id: 2 }).unwrap();
    remote_inbox.expect([2]).await;

    let both = Exposed::new("both", &remote_inbox.0)
        .tell(|Old { id }| Received::Number(id))
        .tell(|New { id, .. }| Received::Number(id));
    assert_says(listener.expose(both).unwrap_err(), "\"both\" is exposed twice for \"test.Order\"");
}

#[tokio::test]
async fn a_bad_option_is_refused_with_the_next_step() {
    let systems = TwoSystems::new();
    for address in ["localhost", "http://localhost:1", ":1", "localhost:0", "me@localhost:1", ""] {
        assert_says(Peer::builder(address).connect(&systems.sending).unwrap_err(), "use host:port");
    }
    for (builder, advice) in [
        (systems.builder().capacity(0), "the capacity is 0; use 1 to"),
        (systems.builder().endpoint_writer_queue_snapshot_interval(0), "is 0; use 1 to 65535"),
        (systems.builder().backoff(LONG, MS), "swap them"),
        (systems.builder().keepalive(MS, std::time::Duration::MAX), "use 1 ms to 24 h"),
        (systems.builder().server_name("far"), "set tls too"),
    ] {
        assert_says(builder.connect(&systems.sending).unwrap_err(), advice);
    }

    let remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let listener = Listener::builder().bind(&systems.receiving).await.unwrap();
    assert!(listener.address().ip().is_loopback());
    for (builder, advice) in [
        (Listener::builder().address(listener.address()), "cannot listen on 127.0.0.1:"),
        (Listener::builder().max_connections(0), "use 1 or more"),
        (Listener::builder().expose(exposed("", &remote_inbox.0)), "use 1 to 255 bytes"),
        (Listener::builder().expose(Exposed::new("jobs", &remote_inbox.0)), "for no message type"),
        (
            Listener::builder().expose(exposed("jobs", &remote_inbox.0)).expose(exposed("jobs", &remote_inbox.0)),
            "two actors",
        ),
    ] {
        assert_says(builder.bind(&systems.receiving).await.unwrap_err(), advice);
    }
}
