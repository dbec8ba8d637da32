//! The limit on the bytes in a peer's mailbox, and that on replies.

use actorscope_runtime::{
    MailboxConfig, Overflow,
    remote::{ErrorKind, RemoteRef},
};
use futures_util::{StreamExt, stream::FuturesUnordered};

use crate::support::*;

/// Sends texts of about this size until there is no room, and returns how many were accepted.
fn fill(actor: &RemoteRef, bytes: usize) -> usize {
    let refused = |_: &usize| actor.try_tell(Text("a".repeat(bytes - 5))).is_err_and(|it| it.kind() == ErrorKind::Full);
    (0..).find(refused).unwrap()
}

#[tokio::test]
async fn a_peer_that_is_down_holds_64_mib_and_a_waiting_sender_goes_on_when_it_is_back() {
    let systems = TwoSystems::new();
    let jobs = systems.peer().actor("jobs");
    assert_eq!(fill(&jobs, 256 << 10), 256);
    let remote_inbox = systems.remote_inbox(MailboxConfig::unbounded());
    let (sent, _listener) = tokio::join!(biased; jobs.tell(Text("a".repeat(1 << 20))), systems.listen(&remote_inbox));
    sent.unwrap();
    until(|| remote_inbox.0.len() == 257).await;
}

#[tokio::test]
async fn a_message_over_the_limit_fits_an_empty_mailbox_and_stuck_actors_exceed_it_by_half_at_most() {
    let systems = TwoSystems::new();
    let down = systems.builder().capacity_bytes(1000).connect(&systems.sending).unwrap();
    assert_eq!(fill(&down.actor("jobs"), 5000), 1);
    down.close();

    let stuck = systems.remote_inbox(MailboxConfig::bounded(1));
    stuck.0.try_tell(Received::Number(0)).unwrap();
    let _listener = systems.listen(&stuck).await;
    let peer = systems.builder().capacity_bytes(1 << 20).connect(&systems.sending).unwrap();
    until(|| peer.is_connected()).await;
    assert_eq!(fill(&peer.actor("jobs"), 128 << 10), 12);
}

#[tokio::test]
async fn the_limit_on_replies_leaves_a_mailbox_that_rejects_to_do_so() {
    let systems = TwoSystems::new();
    let (_remote_inbox, _listener, peer) = systems.open(MailboxConfig::bounded(200).overflow(Overflow::Reject)).await;
    let jobs = peer.actor("jobs");
    let asks = FuturesUnordered::from_iter((0..300).map(|number| jobs.ask(SpellNumber(number), LONG)));
    let first: Vec<_> = asks.take(100).map(|answer| answer.unwrap_err().kind()).collect().await;
    assert_eq!(first, [ErrorKind::Full; 100]);
}

#[tokio::test]
async fn the_limit_on_replies_holds_for_a_mailbox_that_grows() {
    let systems = TwoSystems::new();
    let (remote_inbox, _listener, peer) = systems.open(MailboxConfig::bounded(8).overflow(Overflow::Grow)).await;
    let jobs = peer.actor("jobs");
    let mut asks = FuturesUnordered::from_iter((0..300).map(|number| jobs.ask(SpellNumber(number), LONG)));
    let at_the_limit = async {
        until(|| remote_inbox.0.len() >= 128).await;
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    };
    tokio::select! {
        () = at_the_limit => assert_eq!(remote_inbox.0.len(), 128),
        answer = asks.next() => panic!("{answer:?}"),
    }
}
