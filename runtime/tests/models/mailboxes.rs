//! Senders that race each other, the workers, and the mailbox's end. A stranded message shows as a deadlock.

use crate::{
    mailbox::{MailboxConfig, Signal},
    reference::ActorRef,
    world::{World, block_on},
};

fn model(preemptions: usize, f: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(preemptions), 10_000);
    builder.check(f);
}

#[test]
fn two_senders_strand_no_message_and_each_keeps_its_order() {
    model(2, || {
        let world = World::new(1, MailboxConfig::unbounded(), 3);
        let other = world.beside(|actor| actor.try_tell(9).unwrap());
        (1..=2).for_each(|number| world.actor.try_tell(number).unwrap());
        other.join().unwrap();
        let (mut handled, _) = world.finish();
        handled.retain(|&number| number != 9);
        assert_eq!(handled, [1, 2]);
    });
}

#[test]
fn two_workers_never_run_one_actor_at_once() {
    model(2, || {
        let world = World::new(2, MailboxConfig::unbounded(), 2);
        (1..=2).for_each(|number| world.actor.try_tell(number).unwrap());
        assert_eq!(world.finish(), (vec![1, 2], 0));
    });
}

#[test]
fn a_system_message_that_races_a_turn_is_not_stranded() {
    model(3, || {
        let world = World::new(1, MailboxConfig::unbounded(), 3);
        world.actor.try_tell(1).unwrap();
        (0..2).for_each(|_| world.actor.cell().signal(Signal::Resume));
        assert_eq!(world.finish().0.iter().sum::<u32>(), 1);
    });
}

#[test]
fn a_message_that_races_a_suspension_is_handled_after_the_resume() {
    model(2, || {
        let world = World::new(1, MailboxConfig::unbounded(), 1);
        let other = world.beside(|actor| actor.try_tell(1).unwrap());
        world.actor.suspend();
        world.actor.resume();
        other.join().unwrap();
        assert_eq!(world.finish(), (vec![1], 0));
    });
}

#[test]
fn a_message_that_is_sent_after_a_suspension_a_stop_or_a_kill_is_not_handled() {
    for config in [MailboxConfig::unbounded(), MailboxConfig::bounded(1)] {
        for interrupt in [ActorRef::suspend, ActorRef::stop, ActorRef::kill] {
            model(2, move || {
                let world = World::new(1, config, usize::MAX);
                interrupt(&world.actor);
                let _ = world.actor.try_tell(1);
                world.actor.stop();
                assert_eq!(world.finish().0, [0; 0]);
            });
        }
    }
}

#[test]
fn a_stop_that_is_sent_before_a_resume_goes_ahead_of_a_message_that_was_fetched() {
    model(3, || {
        let world = World::new(1, MailboxConfig::unbounded(), usize::MAX);
        (1..=3).for_each(|number| world.actor.try_tell(number).unwrap());
        world.actor.suspend();
        let present = world.handled_so_far() + 1;
        world.actor.stop();
        world.actor.resume();
        assert!(world.finish().0.len() <= present);
    });
}

#[test]
fn a_sender_that_waits_for_room_gets_it() {
    model(3, || {
        let world = World::new(1, MailboxConfig::bounded(1), 3);
        (1..=3).for_each(|number| block_on(world.actor.tell(number)).unwrap());
        assert_eq!(world.finish(), (vec![1, 2, 3], 0));
    });
}

#[test]
fn a_message_that_races_the_end_is_handled_or_is_one_dead_letter() {
    for ending in ["drain", "stop", "cancel"] {
        for config in [MailboxConfig::unbounded(), MailboxConfig::bounded(1)] {
            model(2, move || {
                let world = World::new(1, config, usize::MAX);
                let other =
                    world.beside(|actor| (1..=2).filter(|&number| block_on(actor.tell(number)).is_ok()).count());
                match ending {
                    "drain" => world.actor.drain(),
                    "stop" => world.actor.stop(),
                    _ => world.actor.cell().cancel(),
                }
                let accepted = other.join().unwrap();
                let (handled, dead_letters) = world.finish();
                assert_eq!(handled.len() as u64 + dead_letters, 2);
                assert!(ending != "drain" || handled.len() == accepted);
            });
        }
    }
}
