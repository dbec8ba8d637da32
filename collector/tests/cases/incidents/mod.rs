//! Which faults become incidents, which are one and the same, and what their records hold.

mod day;
mod faults;

use std::{fs, future::pending, pin::Pin, time::Duration};

use actorscope::mpsc::{self, Receiver, Sender};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{runtime::Runtime, sync::oneshot};

use crate::rig::{POLL, Rig};

/// A message: the name of its type, and what its handler does.
type Job = (&'static str, Pin<Box<dyn Future<Output = ()> + Send>>);

fn nothing() -> Job {
    ("Ping", Box::pin(async {}))
}

struct Shop {
    rig: Rig,
    tasks: Runtime,
    dir: TempDir,
}

impl Shop {
    fn new(settings: &str) -> Self {
        // In memory, since each write is synced.
        let dir = tempfile::tempdir_in(actorscope::default_dir().parent().unwrap()).unwrap();
        let settings = format!("listing.min_age: 0s\nincidents.dir: {}\n{settings}", dir.path().display());
        let rig = Rig::with(&settings, |hub| hub.private());
        Self { rig, tasks: tokio::runtime::Builder::new_current_thread().build().unwrap(), dir }
    }

    /// A channel of two places, with a task that runs its jobs.
    fn actor(&self, actor_type: &str, pid: &str) -> Sender<Job> {
        let (tx, mut rx): (_, Receiver<Job>) = mpsc::channel_in(&self.rig.hub, (actor_type, pid), 2);
        self.tasks.spawn(async move {
            while let Some((message_type, job)) = rx.recv().await {
                let _handling = rx.handling_as(message_type);
                job.await;
            }
        });
        tx
    }

    /// Has the actor hang in a message, with another behind it, until the result is dropped.
    fn hang(&self, actor: &Sender<Job>, message_type: &'static str) -> oneshot::Sender<()> {
        let (release, released) = oneshot::channel();
        assert!(actor.try_send((message_type, Box::pin(async { _ = released.await }))).is_ok());
        assert!(actor.try_send(nothing()).is_ok());
        release
    }

    /// Has one actor send `count` messages to another, which it waits for room in.
    fn relay(&self, from: &Sender<Job>, to: &Sender<Job>, count: usize) {
        let to = to.clone();
        let relay = async move {
            for _ in 0..count {
                if to.send(nothing()).await.is_err() {
                    pending::<()>().await;
                }
            }
        };
        assert!(from.try_send(("Relay", Box::pin(relay))).is_ok() && from.try_send(nothing()).is_ok());
    }

    fn run(&mut self, seconds: u32) {
        (0..seconds * 4).for_each(|_| self.step(POLL));
    }

    fn step(&mut self, time: Duration) {
        (0..10).for_each(|_| self.tasks.block_on(tokio::task::yield_now()));
        self.rig.clock.advance(time);
        self.rig.poll();
    }

    /// The records in the folder, by title.
    fn records(&self) -> Vec<Value> {
        let files = fs::read_dir(self.dir.path()).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
        let mut records = Vec::from_iter(files.map(|json| serde_json::from_slice::<Value>(&json).unwrap()));
        records.sort_by_key(|record| (record["summary"]["title"].to_string(), record["summary"]["ending"].to_string()));
        records
    }

    /// Each as its title, how often it happened, its ending and its alerts.
    fn stories(&self) -> Vec<String> {
        let story = |record: &Value| {
            let [title, count, ending, alerts] =
                ["title", "count", "ending", "alert_names"].map(|key| &record["summary"][key]);
            format!("{} x{count} {} {alerts}", title.as_str().unwrap(), ending.as_str().unwrap_or("open"))
                .replace('"', "")
        };
        self.records().iter().map(story).collect()
    }
}
