//! What can only be shown by taking over part of the process: its clock, and a fork of it.
#![cfg(target_os = "linux")]

use std::cell::Cell;

use actorscope::{MailboxProbe, ObservabilityHub, mpsc};

thread_local!(static CLOCK_READS: Cell<u32> = const { Cell::new(0) });

/// Replaces the C library's function, for this test binary alone.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> libc::c_int {
    CLOCK_READS.set(CLOCK_READS.get() + 1);
    // SAFETY: the arguments are the caller's, and go to the call that the C library would have made.
    unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) as libc::c_int }
}

fn clock_reads(hub: &ObservabilityHub) -> u32 {
    let before = CLOCK_READS.get();
    let (tx, mut rx) = mpsc::channel_in(hub, "orders", 1);
    let probe = MailboxProbe::builder("payments").hub(hub).build();
    for n in 0..100 {
        tx.try_send(n).unwrap();
        rx.try_recv().unwrap();
        drop(rx.handling());
        probe.end_blocked_send(probe.start_blocked_send());
        probe.suspend();
        probe.resume();
    }
    CLOCK_READS.get() - before
}

#[test]
fn with_no_hub_no_clock_is_read() {
    assert!(clock_reads(&ObservabilityHub::builder("shop").private().build().unwrap()) > 100);
    assert_eq!(clock_reads(&ObservabilityHub::installed()), 0);
}

/// A child must not use its parent's hub, because a thread that only the parent has may hold the hub's lock.
#[test]
fn a_forked_child_keeps_away_from_a_private_hub_too() {
    let hub = ObservabilityHub::builder("shop").private().build().unwrap();
    let is_used = || hub.is_enabled() || MailboxProbe::builder("orders").hub(&hub).build().is_enabled();
    let mut status = -1;
    // SAFETY: the child only allocates, which the C library allows after a fork, and exits.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(is_used().into()),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!((status, is_used()), (0, true));
}
