//! Each kind of mailbox, backpressure, and the stash.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Wake, Waker},
};

use actorscope_runtime::{
    Actor, ActorRef, AskError, DeadLetterReason, Failure, MailboxConfig, Overflow, Props, RejectReason,
    RequiresMessageQueue,
    events::{DeadLetter, MailboxPressure},
};

use crate::support::{Command, Env, S, SendCommands, all, on_every_executor, on_fake_clocks};

fn suspended(env: &Env, mailbox: MailboxConfig) -> ActorRef<Command> {
    let actor = env.system.spawn(env.props("a").mailbox(mailbox)).unwrap();
    actor.suspend();
    actor
}

async fn finish(env: &Env, actor: &ActorRef<Command>) -> Vec<u32> {
    actor.resume();
    actor.drain();
    actor.stopped().await;
    env.log.logged_numbers()
}

#[test]
fn each_overflow_policy_keeps_and_counts_what_it_says() {
    for (overflow, kept, handed_back, dropped) in [
        (Overflow::Wait, vec![0, 1], 3, 0),
        (Overflow::Reject, vec![0, 1], 3, 0),
        (Overflow::DropNewest, vec![0, 1], 0, 3),
        (Overflow::DropOldest, vec![3, 4], 0, 3),
        (Overflow::Grow, vec![0, 1, 2, 3, 4], 0, 0),
    ] {
        for mailbox in [MailboxConfig::bounded(2), MailboxConfig::bounded(2).priority()] {
            on_every_executor(async |env| {
                let (actor, mut dead) =
                    (suspended(&env, mailbox.overflow(overflow)), env.system.events().subscribe::<DeadLetter>());
                let refused: Vec<_> = (0..5).filter_map(|n| actor.try_tell(Command::LogNumber(n)).err()).collect();
                assert!(refused.iter().all(|error| error.reason() == RejectReason::Full));
                assert_eq!((refused.len(), actor.len()), (handed_back, kept.len()), "{overflow:?}");
                assert_eq!(finish(&env, &actor).await, kept, "{overflow:?}");

                let letters: Vec<_> =
                    all(&mut dead).iter().map(|letter| (letter.reason, letter.message_type)).collect();
                assert_eq!(letters, [(DeadLetterReason::Overflow, "LogNumber")].repeat(dropped));
                env.assert_counts([5 - handed_back as u64, kept.len() as u64, dropped as u64, 0]);
                env.with_hub(|reader| {
                    assert_eq!(reader.actor_types().next().unwrap().rejected(RejectReason::Full), handed_back as u64)
                });
            });
        }
    }
}

#[test]
fn a_rejecting_mailbox_hands_the_message_back_from_tell_too() {
    on_every_executor(async |env| {
        let actor = suspended(&env, MailboxConfig::bounded(1).overflow(Overflow::Reject));
        actor.tell(Command::LogNumber(1)).await.unwrap();
        assert!(matches!(actor.tell(Command::LogNumber(2)).await.unwrap_err().into_message(), Command::LogNumber(2)));
    });
}

#[test]
fn a_priority_mailbox_goes_by_rank_and_then_by_arrival_and_drops_by_arrival() {
    on_every_executor(async |env| {
        let actor = suspended(&env, MailboxConfig::bounded(5).priority().overflow(Overflow::DropOldest));
        actor.log_numbers([9000, 3, 1002, 1, 2000, 1001]);
        assert_eq!(finish(&env, &actor).await, [2000, 1002, 1001, 3, 1]);
    });
}

#[test]
fn backpressure_reaches_every_sender_and_loses_nothing() {
    on_every_executor(async |env| {
        let slow = env.system.spawn(env.props("slow").mailbox(MailboxConfig::bounded(3))).unwrap();
        for first in [0, 1000, 2000] {
            let slow = slow.clone();
            env.spawn("sender").send(Command::Await(Box::pin(async move {
                for n in first..first + 1000 {
                    slow.tell(Command::LogNumber(n)).await.unwrap();
                    assert!(slow.len() <= 3);
                }
            })));
        }
        env.system.shutdown().await.unwrap();
        let mut logged_numbers = env.log.logged_numbers();
        logged_numbers.sort_by_key(|n| n / 1000);
        assert_eq!((logged_numbers, env.system.dead_letters()), (Vec::from_iter(0..3000), 0));
    });
}

#[derive(Default)]
struct WakeCounter(AtomicUsize);

impl Wake for WakeCounter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[test]
fn waiting_senders_get_room_in_order_and_a_cancelled_one_passes_its_turn_on() {
    on_every_executor(async |env| {
        let (full, mut inbox) = env.system.inbox_with(MailboxConfig::bounded(1)).unwrap();
        full.try_tell(0).unwrap();
        let wakes: [Arc<WakeCounter>; 3] = Default::default();
        let woken = || wakes.each_ref().map(|wakes| wakes.0.swap(0, SeqCst));
        let mut offers = [1, 2, 3].map(|n| Some(full.tell(n)));
        let poll = |offers: &mut [Option<_>; 3], nth: usize| {
            let offer: &mut actorscope_runtime::Offer<'_, u32> = offers[nth].as_mut().unwrap();
            Pin::new(offer).poll(&mut Context::from_waker(&Waker::from(wakes[nth].clone()))).is_ready()
        };
        assert_eq!([0, 1, 2].map(|nth| poll(&mut offers, nth)), [false; 3]);
        env.with_hub(|reader| assert_eq!(reader.slots().next().unwrap().blocked_senders(), 3));

        assert_eq!((inbox.try_recv(), woken()), (Some(0), [1, 0, 0]));
        assert!(full.try_tell(9).is_err() && !poll(&mut offers, 2), "the room is the first one's");
        offers[0] = None;
        assert_eq!(woken(), [0, 1, 0]);
        assert!(poll(&mut offers, 1));
        assert_eq!((inbox.try_recv(), woken()), (Some(2), [0, 0, 1]));
        assert!(poll(&mut offers, 2));
        assert_eq!([inbox.try_recv(), inbox.try_recv()], [Some(3), None]);
        env.with_hub(|reader| assert_eq!(reader.slots().next().unwrap().blocked_senders(), 0));
    });
}

#[test]
fn a_wait_for_room_ends_with_the_push_timeout_the_asks_timeout_or_the_actor() {
    on_fake_clocks(async |env| {
        let actor = suspended(&env, MailboxConfig::bounded(1).push_timeout(10 * S));
        actor.log_numbers([0]);
        assert_eq!(actor.tell(Command::LogNumber(1)).await.unwrap_err().reason(), RejectReason::Timeout);
        assert!(matches!(actor.ask(Command::Count, S).await, Err(AskError::NotSent(_))));
        assert_eq!((env.system.now(), env.system.dead_letters()), (11 * S, 2));

        actor.stop();
        assert_eq!(actor.tell(Command::LogNumber(2)).await.unwrap_err().reason(), RejectReason::Closed);
        let impatient = suspended(&env, MailboxConfig::bounded(1).push_timeout(std::time::Duration::ZERO));
        impatient.log_numbers([0]);
        assert_eq!(impatient.tell(Command::LogNumber(1)).await.unwrap_err().reason(), RejectReason::Timeout);
        assert_eq!(env.system.now(), 11 * S);
    });
}

#[test]
fn pressure_goes_high_once_and_low_once_however_the_length_swings_between() {
    for mailbox in [MailboxConfig::unbounded(), MailboxConfig::bounded(2000)] {
        on_every_executor(async |env| {
            let (to_inbox, mut inbox) = env.system.inbox_with(mailbox.watermarks(1000, 500)).unwrap();
            let mut events = env.system.events().subscribe::<MailboxPressure>();
            let mut change = |by: i32| {
                (0..by).for_each(|_| to_inbox.try_tell(()).unwrap());
                (by..0).for_each(|_| inbox.try_recv().unwrap());
                Vec::from_iter(all(&mut events).iter().map(|event| (event.is_high, event.length)))
            };
            assert_eq!([change(900), change(-10), change(210)], [vec![], vec![], vec![(true, 1000)]]);
            assert!((0..50).all(|_| change(-200).is_empty() && change(200).is_empty()));
            let relief = change(-1100);
            assert!(matches!(relief[..], [(false, ..=500)]), "{relief:?}");
        });
    }
}

#[test]
fn unstashed_messages_go_to_the_front_in_their_order() {
    for mailbox in [MailboxConfig::unbounded(), MailboxConfig::bounded(9)] {
        on_every_executor(async |env| {
            let actor = suspended(&env, mailbox);
            actor.send(Command::run(|scripted, _| scripted.is_stashing = true));
            actor.log_numbers(1..=3);
            actor.send(Command::run(|scripted, cx| {
                scripted.is_stashing = false;
                assert!(cx.unstash() && cx.stashed() == 2);
            }));
            actor.log_numbers([4]);
            actor.send(Command::run(|_, cx| assert_eq!((cx.unstash_all(), cx.unstash()), (2, false))));
            actor.log_numbers([5]);
            assert_eq!(finish(&env, &actor).await, [1, 4, 2, 3, 5]);
            env.assert_counts([11, 11, 0, 0]);
        });
    }
}

#[test]
fn a_stash_that_is_full_or_missing_hands_the_message_back() {
    for (mailbox, stashed, is_full) in
        [(MailboxConfig::unbounded().stash_capacity(2), 2, true), (MailboxConfig::unbounded().priority(), 0, false)]
    {
        on_every_executor(async |env| {
            let actor = env.system.spawn(env.props("a").mailbox(mailbox)).unwrap();
            let error = actor.inside(|_, cx| (0..).find_map(|n| cx.stash(Command::LogNumber(n)).err()).unwrap()).await;
            assert_eq!(error.is_full(), is_full);
            assert!(matches!(error.into_message(), Command::LogNumber(n) if n == stashed));
            env.with_hub(|reader| assert_eq!(reader.slots().next().unwrap().stashed(), u64::from(stashed)));

            actor.stop();
            actor.stopped().await;
            assert_eq!(env.system.dead_letters(), u64::from(stashed));
        });
    }
}

#[test]
fn a_mailbox_that_is_not_what_the_actor_requires_fails_the_spawn() {
    struct NeedsBoundedDeque;

    impl Actor for NeedsBoundedDeque {
        type Message = ();
        const REQUIRES: RequiresMessageQueue = RequiresMessageQueue::DEQUE.and(RequiresMessageQueue::BOUNDED);

        async fn handle(&mut self, (): (), _: &mut actorscope_runtime::Context<Self>) -> Result<(), Failure> {
            Ok(())
        }
    }

    on_every_executor(async |env| {
        let spawn = |mailbox| {
            env.system
                .spawn(Props::once(NeedsBoundedDeque).mailbox(mailbox))
                .map(drop)
                .map_err(|error| error.to_string())
        };
        assert_eq!(spawn(MailboxConfig::bounded(1)), Ok(()));
        let refusal = spawn(MailboxConfig::bounded(1).priority()).unwrap_err();
        assert_eq!(
            refusal,
            "NeedsBoundedDeque requires a mailbox that is bounded, deque, but this one is bounded, priority; give it another"
        );
        assert!(spawn(MailboxConfig::bounded(1).overflow(Overflow::Grow)).is_err());
        assert!(spawn(MailboxConfig::bounded(0)).unwrap_err().contains("use 1 or more"));
    });
}
