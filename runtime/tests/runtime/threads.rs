//! What needs real threads: handlers that block, and senders that race.

use std::{
    sync::{Arc, Barrier, mpsc},
    thread,
};

use actorscope_runtime::{AskError, CoordinatorKind, DispatcherDescriptor, MailboxConfig};

use crate::support::{Command, LONG, MS, SendCommands, on_threads_with};

#[test]
fn a_handler_that_sends_and_then_blocks_strands_neither_that_mailbox_nor_a_timeout() {
    for coordinator in [CoordinatorKind::Locked, CoordinatorKind::LockFree] {
        on_threads_with(
            |builder| builder.dispatcher("default", DispatcherDescriptor::new().workers(2).coordinator(coordinator)),
            async |env| {
                let (blocker, other) = (env.spawn("blocker"), env.spawn("other"));
                // The pause lets every worker go idle, and the second time the watchdog too.
                for pause in [20 * MS, 300 * MS] {
                    env.system.sleep(pause).await;
                    let ((handled, has_handled), (release, released)) = (mpsc::channel(), mpsc::channel());
                    let other = other.clone();
                    blocker.send(Command::run(move |_, _| {
                        other.send(Command::run(move |_, _| handled.send(()).unwrap()));
                        released.recv().unwrap()
                    }));
                    has_handled.recv_timeout(LONG / 4).expect("the other actor was stranded");
                    assert!(matches!(blocker.ask(Command::Count, MS).await, Err(AskError::Timeout)));
                    release.send(()).unwrap();
                }
            },
        );
    }
}

#[test]
fn the_blocking_dispatcher_runs_more_blocked_handlers_than_tokio_has_threads() {
    on_threads_with(
        |builder| builder,
        async |env| {
            let barrier = Arc::new(Barrier::new(9));
            for barrier in std::iter::repeat_n(barrier.clone(), 8) {
                let actor = env.system.spawn(env.props("a").dispatcher("blocking")).unwrap();
                actor.send(Command::run(move |_, _| {
                    // This would panic on one of tokio's own threads.
                    drop(tokio::sync::Mutex::new(()).blocking_lock());
                    barrier.wait();
                }));
                actor.send(Command::Await(Box::pin(async { tokio::time::sleep(MS).await })));
                actor.log_numbers([1]);
            }
            assert_eq!(env.spawn("b").count().await, 0);
            barrier.wait();
            env.system.shutdown().await.unwrap();
            assert!(!env.log.has("a restarting"));
            assert_eq!(env.log.logged_numbers().len(), 8);
        },
    );
}

#[test]
fn racing_threads_keep_their_order_and_a_bounded_mailbox_its_capacity() {
    const EACH: u32 = 5000;
    for (mailbox, most) in [(MailboxConfig::unbounded(), u64::MAX), (MailboxConfig::bounded(3), 3)] {
        on_threads_with(
            |builder| builder,
            async |env| {
                let actor = &env.system.spawn(env.props("a").mailbox(mailbox)).unwrap();
                thread::scope(|scope| {
                    let send = |nth| {
                        move || {
                            (nth * EACH..(nth + 1) * EACH)
                                .for_each(|n| actor.blocking_tell(Command::LogNumber(n)).unwrap())
                        }
                    };
                    let senders = [0, 1, 2, 3].map(|nth| scope.spawn(send(nth)));
                    env.with_hub(|reader| {
                        while !senders.iter().all(|sender| sender.is_finished()) {
                            assert!(
                                reader.slots().all(|slot| slot.queue(actorscope::QueueKind::User).length() <= most)
                            );
                            thread::yield_now();
                        }
                    });
                });
                assert_eq!(actor.count().await, 4 * EACH);
                let mut logged_numbers = env.log.logged_numbers();
                logged_numbers.sort_by_key(|n| n / EACH);
                assert_eq!(logged_numbers, Vec::from_iter(0..4 * EACH));
            },
        );
    }
}
