//! `actorscope demo`: a sample app in a child process, the sidecar beside it, and a summary of what that sees.

pub(super) mod shop;
mod summary;

use std::{
    future::pending,
    io::{self, Write},
    net::TcpListener,
    path::Path,
    process::Stdio,
    time::Duration,
};

use summary::Summary;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    time,
};

use super::{Outcome, POLLING_DIED, StopSignals, start_logging};
use crate::{Config, Sidecar};

/// A shop that does not stop when told may have been frozen, to see what that looks like.
const STOP_WITHIN: Duration = Duration::from_secs(2);

pub(super) async fn run(mut config: Config, duration: Option<Duration>) -> Outcome {
    adapt(&mut config);
    start_logging(&config);
    let mut signals = StopSignals::new()?;
    let own_dir = config.dir.is_none().then(temporary_dir).transpose()?;
    config.dir = config.dir.or_else(|| own_dir.as_ref().map(|dir| dir.path().into()));

    let sidecar = Sidecar::start(config.clone())?;
    let mut shop = start_shop(&config, own_dir.is_some())?;
    // `wait` would close it, which the shop takes for this process's death.
    let mut stdin = shop.stdin.take();
    let shop_id = shop.id().unwrap_or_default();
    let mut summary = Summary::new();
    writeln!(
        io::stdout(),
        "A sample shop runs as process {shop_id}. This process reads its mailboxes from outside, through shared memory.\n\
         Metrics: http://{}/metrics\n\
         Try `kill -STOP {shop_id}`, then `kill -CONT {shop_id}`. Ctrl-C ends the demo.",
        sidecar.local_addr(),
    )?;

    let mut end = std::pin::pin!(async {
        match duration {
            Some(duration) => time::sleep(duration).await,
            None => pending().await,
        }
    });
    let mut ticks = time::interval_at(time::Instant::now() + summary::EVERY / 2, summary::EVERY);
    ticks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = signals.next() => break,
            () = &mut end => break,
            () = sidecar.failed() => return Err(POLLING_DIED.into()),
            // Nobody is reading any more.
            _ = ticks.tick() => if summary.print(&sidecar.report()).is_err() { break },
        }
    }

    if let Some(stdin) = &mut stdin {
        let _ = stdin.write_all(shop::STOP).await;
    }
    if time::timeout(STOP_WITHIN, shop.wait()).await.is_err() {
        shop.kill().await?;
    }
    // Its last poll removes the shop's segment.
    drop(sidecar);
    Ok(())
}

/// Changes the defaults that suit a sidecar better than a first look.
fn adapt(config: &mut Config) {
    if !config.is_given("listing.min_age") {
        config.listing.min_age = Duration::ZERO;
    }
    if !config.is_given("log.level") {
        config.log_level = tracing::Level::WARN;
    }
    if !config.is_given("listen") && TcpListener::bind(config.listen).is_err() {
        config.listen.set_port(0);
    }
}

fn temporary_dir() -> Outcome<tempfile::TempDir> {
    let default = actorscope::default_dir();
    let parent = default.parent().unwrap_or(Path::new("."));
    let dir = tempfile::Builder::new().prefix("actorscope-demo-").tempdir_in(parent);
    Ok(dir.map_err(|error| format!("cannot make a folder in {}: {error}; name one with --dir", parent.display()))?)
}

fn start_shop(config: &Config, owns_dir: bool) -> Outcome<Child> {
    let interval = config.snapshot_interval.unwrap_or(config.profile.queue_latency_snapshot_interval());
    let shop = Command::new(std::env::current_exe()?)
        .arg("demo-app")
        .args(owns_dir.then_some("--owns-dir"))
        .env("ACTORSCOPE_DIR", config.dir())
        .env("ACTORSCOPE_PROFILE", config.profile.to_string())
        .env("ACTORSCOPE_SNAPSHOT_INTERVAL", interval.to_string())
        .env_remove("ACTORSCOPE_DISABLED")
        .stdin(Stdio::piped())
        // Out of Ctrl-C's reach, so that it exits cleanly when told.
        .process_group(0)
        .kill_on_drop(true)
        .spawn();
    Ok(shop.map_err(|error| format!("cannot start the sample app: {error}"))?)
}
