//! Topics, and subscriptions to the system's events.

use actorscope::{QueueKind::User, read::SlotSnapshot};
use actorscope_runtime::{Inbox, MailboxConfig, Overflow, Topic};
use futures_util::{FutureExt, future::join};

use crate::support::{Command, S, SendCommands, on_every_executor, on_fake_clocks};

fn all(inbox: &mut Inbox<u32>) -> Vec<u32> {
    std::iter::from_fn(|| inbox.try_recv()).collect()
}

#[test]
fn each_subscriber_falls_behind_by_its_own_policy_and_is_seen_under_the_topics_name() {
    on_fake_clocks(async |env| {
        let topic = Topic::new(&env.system, "prices");
        let policies = [Overflow::DropOldest, Overflow::DropNewest, Overflow::Reject, Overflow::Wait, Overflow::Grow];
        let mut inboxes = policies.map(|overflow| topic.inbox(MailboxConfig::bounded(2).overflow(overflow)).unwrap());
        assert_eq!([1, 2, 3, 4].map(|price| topic.try_publish(price)), [5, 5, 3, 3]);
        assert_eq!(inboxes.each_mut().map(all), [vec![3, 4], vec![1, 2], vec![1, 2], vec![1, 2], vec![1, 2, 3, 4]]);
        assert_eq!(env.system.dead_letters(), 8);
        env.with_hub(|reader| {
            let name = |slot: SlotSnapshot| (reader.actor_type_name(slot.actor_type()), reader.pid(&slot));
            assert_eq!(Vec::from_iter(reader.slots().map(name)), vec![("Subscriber", Some("prices".into())); 5]);
        });
    });
}

#[test]
fn a_publisher_waits_for_full_subscribers_side_by_side_and_after_the_others() {
    on_fake_clocks(async |env| {
        let topic = Topic::new(&env.system, "prices");
        let mut slow = topic.inbox(MailboxConfig::bounded(1)).unwrap();
        let _stuck = [(); 3].map(|()| topic.inbox(MailboxConfig::bounded(1).push_timeout(5 * S)).unwrap());
        let mut quick = topic.inbox(MailboxConfig::unbounded()).unwrap();
        assert_eq!(topic.publish(1).await, 5);
        let read = async {
            env.system.sleep(S).await;
            assert_eq!((all(&mut quick), all(&mut slow)), (vec![1, 2], vec![1]));
        };
        let start = env.system.now();
        assert_eq!(join(topic.publish(2), read).await.0, 2);
        assert_eq!((all(&mut slow), (env.system.now() - start).as_secs()), (vec![2], 5));

        let before = env.system.dead_letters();
        assert_eq!(topic.publish(3).now_or_never(), None);
        assert_eq!(env.system.dead_letters() - before, 3);
    });
}

#[test]
fn an_actor_is_subscribed_once_and_until_it_unsubscribes_or_stops() {
    on_every_executor(async |env| {
        let (topic, [a, b]) = (Topic::new(&env.system, "prices"), ["a", "b"].map(|label| env.spawn(label)));
        [&a, &a, &b].into_iter().for_each(|actor| topic.subscribe(actor, Command::LogNumber));
        assert_eq!((topic.publish(1).await, a.count().await, b.count().await), (2, 1, 1));
        assert_eq!([topic.unsubscribe(&a), topic.unsubscribe(&a)], [true, false]);
        b.stop();
        b.stopped().await;
        assert_eq!((topic.publish(2).await, topic.subscribers(), env.system.dead_letters()), (0, 0, 0));
    });
}

#[test]
fn an_inbox_ends_after_its_last_message_with_its_topic_or_its_system() {
    on_every_executor(async |env| {
        let [dropped, kept] = ["dropped", "kept"].map(|name| Topic::new(&env.system, name));
        let open = |topic: &Topic<u32>| (topic.inbox(MailboxConfig::unbounded()).unwrap(), topic.try_publish(7)).0;
        let (mut first, mut second) = (open(&dropped), open(&kept));
        drop(dropped);
        assert_eq!([first.recv().await, first.recv().await], [Some(7), None]);
        env.system.shutdown().await.unwrap();
        assert_eq!([second.recv().await, second.recv().await, open(&kept).recv().await], [Some(7), None, None]);
    });
}

#[test]
fn a_subscription_that_misses_events_is_counted_like_a_mailbox_and_ends_with_the_system() {
    on_every_executor(async |env| {
        let mut events = env.system.events().subscribe::<u32>();
        (0..5000u32).for_each(|event| env.system.events().publish(event));
        assert_eq!((events.missed(), events.try_recv()), (3976, Some(3976)));
        env.with_hub(|reader| {
            let slot = reader.slots().next().unwrap();
            let (name, queue) = (reader.actor_type_name(slot.actor_type()), slot.queue(User));
            assert_eq!((name, queue.enqueued(), queue.evicted(), queue.length()), ("Subscription", 5000, 3976, 1023));
        });
        let read = async {
            let mut rest = 0;
            while events.next().await.is_some() {
                rest += 1;
            }
            rest
        };
        assert_eq!(join(read, env.system.shutdown()).await.0, 1023);
    });
}
