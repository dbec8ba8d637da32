//! The ways in which services use plain channels.

use std::{sync::Arc, time::Duration};

use actorscope::{
    Intent,
    mpsc::{channel_in, unbounded_channel_in},
};
use tokio::{spawn, sync::Mutex};

use super::part::{Part, pause};

#[derive(Clone, Copy)]
enum Failure {
    Hang,
    End,
    FallBehind,
}

pub(super) fn steady_hangs(part: Part) {
    steady(part, Failure::Hang);
}

pub(super) fn steady_ends(part: Part) {
    steady(part, Failure::End);
}

pub(super) fn steady_falls_behind(part: Part) {
    steady(part, Failure::FallBehind);
}

/// A consumer that is busy for up to 70% of the time. It may start late, and may have a guard.
fn steady(mut part: Part, failure: Failure) {
    let (rate, capacity) = match failure {
        Failure::FallBehind => (part.between(5.0, 20.0), 1 << 20),
        _ => (part.between(0.1, 20.0), part.between(8.0, 100_000.0) as usize),
    };
    let (load, starts_after, has_guard) = (part.between(0.01, 0.7), part.between(0.0001, 8.0), part.flip());
    let (mut traffic, mut work, fault) = (part.traffic(rate), part.work(load / rate), part.fault);
    let (tx, mut rx) = channel_in(&part.hub, part.name, capacity);
    spawn(async move {
        loop {
            traffic.next().await;
            let _ = tx.send(0u64).await;
        }
    });
    spawn(async move {
        pause(starts_after).await;
        while rx.recv().await.is_some() {
            let _handling = has_guard.then(|| rx.handling());
            match failure {
                _ if !fault.has_begun() => work.once().await,
                Failure::Hang => fault.hang_if_begun().await,
                Failure::End => return,
                Failure::FallBehind => pause(10.0 / rate).await,
            }
        }
    });
}

/// Thousands of messages at a time, of very uneven number, which take up to half the gap to drain.
pub(super) fn bursty(mut part: Part) {
    let gap = part.between(10.0, 1200.0);
    let (most, load) = (part.between(5.0, 10.0 * gap), part.between(0.005, 0.5));
    let (mut gaps, mut work, mut dice) = (part.work(gap), part.work(load * gap / most), part.dice());
    let ((tx, mut rx), fault) = (unbounded_channel_in(&part.hub, part.name), part.fault);
    spawn(async move {
        loop {
            (0..most.powf(dice.f64()) as u64).for_each(|message| _ = tx.send(message));
            gaps.once().await;
        }
    });
    spawn(async move {
        while rx.recv().await.is_some() {
            fault.hang_if_begun().await;
            work.once().await;
        }
    });
}

pub(super) fn batch(mut part: Part) {
    let period = part.between(2.0, 300.0);
    periodic(part, period, Intent::new());
}

pub(super) fn stated_batch(mut part: Part) {
    let period = part.between(10.0, 3600.0);
    periodic(part, period, Intent::batch(Duration::from_secs_f64(period)));
}

/// A consumer that comes round, drains its channel and writes what it found.
fn periodic(mut part: Part, period: f64, intent: Intent) {
    let (rate, writing, ticks_at_once) = (part.between(0.02, 20.0), part.between(0.001, 0.2), part.flip());
    let (mut traffic, mut write, fault) = (part.traffic(rate), part.work(writing * period), part.fault);
    let (tx, mut rx) = unbounded_channel_in(&part.hub, intent.named(part.name));
    spawn(async move {
        loop {
            traffic.next().await;
            let _ = tx.send(0u64);
        }
    });
    spawn(async move {
        pause(if ticks_at_once { 0.0 } else { period }).await;
        loop {
            while rx.try_recv().is_ok() {}
            fault.hang_if_begun().await;
            write.once().await;
            pause(period).await;
        }
    });
}

pub(super) fn pool(part: Part) {
    tokens(part, Intent::new());
}

pub(super) fn stated_pool(part: Part) {
    tokens(part, Intent::pool());
}

/// Tokens that are lent for up to 20 s, in spells of load that may exhaust them, with rests between.
fn tokens(mut part: Part, intent: Intent) {
    let (size, lease) = (part.between(1.0, 200.0) as usize, part.between(0.02, 14.0));
    let (rate, spell) = ((part.between(0.05, 1.2) * size as f64 / lease).clamp(0.05, 20.0), part.between(20.0, 3000.0));
    let (mut traffic, mut leases, mut spells) = (part.traffic(rate), part.work(lease), part.work(spell));
    let ((tx, rx), fault) = (channel_in(&part.hub, intent.named(part.name), size), part.fault);
    (0..size).for_each(|token| tx.try_send(token).unwrap());
    let rx = Arc::new(Mutex::new(rx));
    spawn(async move {
        loop {
            let load = async {
                loop {
                    traffic.next().await;
                    let (rx, tx, lease, fault) = (rx.clone(), tx.clone(), leases.once(), fault.clone());
                    spawn(async move {
                        let taken =
                            tokio::time::timeout(Duration::from_secs(20), async { rx.lock().await.recv().await });
                        let Ok(Some(token)) = taken.await else { return };
                        lease.await;
                        if !fault.has_begun() {
                            let _ = tx.send(token).await;
                        }
                    });
                }
            };
            tokio::select! {
                biased;
                () = spells.once() => spells.once().await,
                () = load => {}
            }
        }
    });
}

/// A proxy keeps a few connections ready, and asks for another whenever a visitor takes one.
pub(super) fn spare_connections(mut part: Part) {
    let (spare, rate, connecting) =
        (part.between(2.0, 64.0) as usize, part.between(0.002, 10.0), part.between(0.001, 3.0));
    let (mut visitors, mut connect) = (part.traffic(rate), part.work(connecting));
    let (tx, mut rx) = channel_in(&part.hub, part.name, 2048);
    let mut order = move || {
        let (tx, connected) = (tx.clone(), connect.once());
        spawn(async move {
            connected.await;
            let _ = tx.send(0u64).await;
        });
    };
    (0..spare).for_each(|_| order());
    spawn(async move {
        loop {
            visitors.next().await;
            order();
            rx.recv().await;
        }
    });
}

/// A consumer that takes messages at a fixed pace, from a producer that the channel holds back.
pub(super) fn rate_limited(mut part: Part) {
    let (rate, capacity) = (part.between(0.15, 20.0), part.between(1.0, 10_000.0) as usize);
    let ((tx, mut rx), fault) = (channel_in(&part.hub, part.name, capacity), part.fault);
    spawn(async move { while tx.send(0u64).await.is_ok() {} });
    spawn(async move {
        while rx.recv().await.is_some() {
            fault.hang_if_begun().await;
            pause(1.0 / rate).await;
        }
    });
}

/// Senders reserve room, and then take a while to make their messages.
pub(super) fn permits(mut part: Part) {
    let (capacity, making, load) = (part.between(1.0, 32.0) as usize, part.between(0.05, 10.0), part.between(0.2, 0.9));
    let rate = (load * capacity as f64 / making).clamp(0.02, 10.0);
    let (mut traffic, mut make, fault) = (part.traffic(rate), part.work(making), part.fault);
    let (tx, mut rx) = channel_in(&part.hub, part.name, capacity);
    spawn(async move { while rx.recv().await.is_some() {} });
    spawn(async move {
        loop {
            traffic.next().await;
            let (tx, made, fault) = (tx.clone(), make.once(), fault.clone());
            spawn(async move {
                let Ok(permit) = tx.reserve().await else { return };
                made.await;
                fault.hang_if_begun().await;
                permit.send(0u64);
            });
        }
    });
}

/// `try_send(())` wakes a task, and most of those calls find that it has been woken already. It has a guard, without
/// which its hang would look like a token bucket that nobody needs.
pub(super) fn wake_up(mut part: Part) {
    let (rate, job) = (part.between(0.1, 20.0), part.between(0.01, 8.0));
    let (mut traffic, mut work, fault) = (part.traffic(rate), part.work(job), part.fault);
    let (tx, mut rx) = channel_in(&part.hub, part.name, 1);
    spawn(async move {
        loop {
            traffic.next().await;
            let _ = tx.try_send(());
        }
    });
    spawn(async move {
        while rx.recv().await.is_some() {
            let _handling = rx.handling();
            fault.hang_if_begun().await;
            work.once().await;
        }
    });
}

/// Connections come and go. Each leaves a few messages unread, is sent one more once it has gone, and ignores a signal.
pub(super) fn connections(mut part: Part) {
    let life = part.between(0.5, 600.0);
    let rate = (part.between(0.5, 8.0) / life).min(2.0);
    let (mut traffic, mut lives, mut dice) = (part.traffic(rate), part.work(life / 4.0), part.dice());
    spawn(async move {
        loop {
            traffic.next().await;
            let (tx, mut rx) = channel_in(&part.hub, &part.name, 16);
            let (stop, never_read) = channel_in(&part.hub, part.helper("stop"), 1);
            let (gaps, unread) = ([(); 4].map(|()| lives.once()), dice.u64(..4));
            spawn(async move {
                let _ = stop.send(()).await;
                for gap in gaps {
                    let _ = tx.send(0).await;
                    rx.recv().await;
                    gap.await;
                }
                (0..unread).for_each(|message| _ = tx.try_send(message));
                drop((rx, never_read));
                let _ = tx.send(0).await;
            });
        }
    });
}
