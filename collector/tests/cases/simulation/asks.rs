//! Tasks that ask each other.

use std::time::Duration;

use actorscope::mpsc::{Sender, channel_in};
use tokio::{spawn, sync::oneshot, time::timeout};

use super::part::{Part, pause};

type Reply = oneshot::Sender<()>;

/// Clients ask, each in a task of its own, and give up after a minute.
fn clients<M: Send + 'static>(part: &mut Part, rate: f64, front: Sender<M>, question: fn(Reply) -> M) {
    let mut traffic = part.traffic(rate);
    spawn(async move {
        loop {
            traffic.next().await;
            let front = front.clone();
            spawn(async move { timeout(Duration::from_secs(60), front.ask(question)).await.is_ok() });
        }
    });
}

/// A front asks a router, which passes each question on to a worker.
pub(super) fn forwarded(mut part: Part) {
    let (rate, load, has_guards) = (part.between(0.1, 10.0), part.between(0.01, 0.6), part.flip());
    let [(front, mut front_rx), (router, mut router_rx), (worker, mut worker_rx)] =
        [part.helper("front"), part.helper("router"), part.name.clone()]
            .map(|name| channel_in::<Reply>(&part.hub, name, 64));
    clients(&mut part, rate, front, |reply| reply);
    spawn(async move {
        while let Some(reply) = front_rx.recv().await {
            let _handling = has_guards.then(|| front_rx.handling());
            let _ = router.ask(|reply| reply).await;
            let _ = reply.send(());
        }
    });
    spawn(async move {
        while let Some(reply) = router_rx.recv().await {
            let _handling = has_guards.then(|| router_rx.handling());
            let _ = worker.send(reply).await;
        }
    });
    let mut work = part.work(load / rate);
    spawn(async move {
        while let Some(reply) = worker_rx.recv().await {
            let _handling = has_guards.then(|| worker_rx.handling());
            part.fault.hang_if_begun().await;
            work.once().await;
            let _ = reply.send(());
        }
    });
}

enum Request {
    FromClient(Reply),
    FromPeer(Reply),
}

pub(super) fn deadlock(part: Part) {
    peers(part, Duration::from_secs(1_000_000));
}

pub(super) fn recurring_deadlock(mut part: Part) {
    let patience = Duration::from_secs_f64(part.between(4.0, 20.0));
    peers(part, patience);
}

/// Left asks Right for each request. The fault makes Right ask Left back.
fn peers(mut part: Part, patience: Duration) {
    let (rate, has_guards) = (part.between(0.2, 10.0), part.flip());
    let [(left, mut left_rx), (right, mut right_rx)] =
        ["left", "right"].map(|pid| channel_in(&part.hub, (&*part.name, pid), 4096));
    clients(&mut part, rate, left.clone(), Request::FromClient);
    spawn(async move {
        while let Some(request) = left_rx.recv().await {
            let _handling = has_guards.then(|| left_rx.handling());
            if let Request::FromClient(_) = request {
                let _ = timeout(patience, right.ask(Request::FromPeer)).await;
            }
            let (Request::FromClient(reply) | Request::FromPeer(reply)) = request;
            let _ = reply.send(());
        }
    });
    let mut work = part.work(0.3 / rate);
    spawn(async move {
        while let Some(Request::FromPeer(reply)) = right_rx.recv().await {
            let _handling = has_guards.then(|| right_rx.handling());
            if part.fault.has_begun() {
                let _ = timeout(patience, left.ask(Request::FromPeer)).await;
            } else {
                work.once().await;
            }
            let _ = reply.send(());
        }
    });
}

/// Left asks Right, which gives the reply to a job of up to 25 s and then asks Left. It only looks like a deadlock.
pub(super) fn long_job(mut part: Part) {
    let (job, rest) = (part.between(2.0, 16.0), part.between(1.0, 600.0));
    let [(left, mut left_rx), (right, mut right_rx)] =
        ["left", "right"].map(|pid| channel_in::<Option<Reply>>(&part.hub, (&*part.name, pid), 8));
    let (mut jobs, starter) = (part.work(job), left.clone());
    spawn(async move {
        while starter.send(None).await.is_ok() {
            pause(1.5 * job + rest).await;
        }
    });
    spawn(async move {
        while let Some(question) = left_rx.recv().await {
            let _handling = left_rx.handling();
            match question {
                None => _ = right.ask(Some).await,
                Some(reply) => _ = reply.send(()),
            }
        }
    });
    spawn(async move {
        while let Some(Some(reply)) = right_rx.recv().await {
            let (_handling, job) = (right_rx.handling(), jobs.once());
            spawn(async move {
                job.await;
                let _ = reply.send(());
            });
            let _ = left.ask(Some).await;
        }
    });
}
