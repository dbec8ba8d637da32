//! One part of a simulated service: its name, its random shape, its traffic and its fault.

use std::{f64::consts::TAU, future::pending, time::Duration};

use actorscope::ObservabilityHub;
use actorscope_runtime::ActorSystem;
use fastrand::Rng;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::service::Service;

/// Spawns a part's tasks. The mailbox that is to blame for its fault has the part's own name as its type.
pub(super) type Start = fn(Part);

pub(super) struct Part {
    pub(super) hub: ObservabilityHub,
    pub(super) actors: ActorSystem,
    pub(super) name: String,
    pub(super) fault: Fault,
    /// It gives the same numbers after each deploy, and so chooses what the code and its settings are.
    shape: Rng,
    /// It chooses what happens.
    events: Rng,
    second_of_day: u64,
}

impl Part {
    pub(super) fn new(
        service: &Service,
        name: String,
        shape: u64,
        events: u64,
        second_of_day: u64,
        fault: watch::Receiver<bool>,
    ) -> Self {
        let (hub, actors) = (service.hub.clone(), service.actors.clone());
        let [shape, events] = [shape, events].map(Rng::with_seed);
        Self { hub, actors, name, fault: Fault(fault), shape, events, second_of_day }
    }

    /// Each order of magnitude is as likely as another.
    pub(super) fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.shape.f64())
    }

    pub(super) fn flip(&mut self) -> bool {
        self.shape.bool()
    }

    pub(super) fn helper(&self, what: &str) -> String {
        format!("{}_{what}", self.name)
    }

    /// Independent arrivals, at up to this many a second. Through the day, the rate falls to a third and rises again.
    pub(super) fn traffic(&mut self, peak: f64) -> Traffic {
        let phase = self.shape.f64() + self.second_of_day as f64 / 86_400.0;
        Traffic { peak, phase, started: Instant::now(), rng: self.events.fork() }
    }

    /// Work that takes from half to one and a half times `seconds`.
    pub(super) fn work(&mut self, seconds: f64) -> Work {
        Work { seconds, rng: self.events.fork() }
    }

    pub(super) fn dice(&mut self) -> Rng {
        self.events.fork()
    }
}

#[derive(Clone)]
pub(super) struct Fault(watch::Receiver<bool>);

impl Fault {
    pub(super) fn has_begun(&self) -> bool {
        *self.0.borrow()
    }

    pub(super) async fn hang_if_begun(&self) {
        if self.has_begun() {
            pending::<()>().await;
        }
    }
}

pub(super) struct Traffic {
    peak: f64,
    phase: f64,
    started: Instant,
    rng: Rng,
}

impl Traffic {
    pub(super) async fn next(&mut self) {
        let day = self.phase + self.started.elapsed().as_secs_f64() / 86_400.0;
        let rate = self.peak * (2.0 + (day * TAU).sin()) / 3.0;
        pause(-(1.0 - self.rng.f64()).ln() / rate).await;
    }
}

#[derive(Clone)]
pub(super) struct Work {
    seconds: f64,
    rng: Rng,
}

impl Work {
    pub(super) fn once(&mut self) -> impl Future<Output = ()> + use<> {
        pause(self.seconds * (0.5 + self.rng.f64()))
    }
}

/// tokio's timer counts whole milliseconds, and less takes no time.
pub(super) async fn pause(seconds: f64) {
    if seconds >= 0.0005 {
        sleep(Duration::from_millis((seconds * 1e3).round() as u64)).await;
    }
}
