//! Runs the shop's process and the sidecar, and injects each fault into them.

use std::{net::SocketAddr, path::Path, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdin, Command},
    time::{Instant, timeout},
};

use super::{fault::Fault, shop};
use crate::{Config, Report, Sidecar, cli::console::Outcome};

/// How long the shop gets to stop before it is killed. The user may have frozen it, to see what that looks like.
const STOP_WITHIN: Duration = Duration::from_secs(2);
/// The delay before a crash is long enough for messages to queue up, so that the crash loses some.
const KILL_AFTER: Duration = Duration::from_millis(1500);

/// The order of the fields matters: they drop in order, and the sidecar's last poll removes the shop's segment.
pub(super) struct DemoProcesses {
    shop: Option<Shop>,
    sidecar: Option<Sidecar>,
    own_dir: Option<tempfile::TempDir>,
    pub(super) config: Config,
    fault: Option<Fault>,
    kill_at: Option<Instant>,
    is_quiet: bool,
}

struct Shop {
    child: Child,
    /// The pipe is kept outside the child because `wait` would close it, and the shop would conclude that this process
    /// has died.
    stdin: Option<ChildStdin>,
}

impl DemoProcesses {
    /// With `is_quiet`, the shop prints nothing.
    pub(super) fn open(mut config: Config, is_quiet: bool) -> Outcome<Self> {
        let own_dir = config.source.dir.is_none().then(temporary_dir).transpose()?;
        config.source.dir = config.source.dir.or_else(|| own_dir.as_ref().map(|dir| dir.path().into()));
        let sidecar = Sidecar::start(config.clone())?;
        config.http.listen = sidecar.local_addr();
        let mut processes =
            Self { shop: None, sidecar: Some(sidecar), own_dir, config, fault: None, kill_at: None, is_quiet };
        processes.start_shop()?;
        Ok(processes)
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.config.http.listen
    }

    pub(super) fn shop_id(&self) -> u32 {
        self.shop.as_ref().and_then(|shop| shop.child.id()).unwrap_or_default()
    }

    /// `None` while the sidecar is down.
    pub(super) fn report(&self) -> Option<Report> {
        self.sidecar.as_ref().map(Sidecar::report)
    }

    /// Completes only if polling has died.
    pub(super) async fn failed(&self) {
        match &self.sidecar {
            Some(sidecar) => sidecar.failed().await,
            None => std::future::pending().await,
        }
    }

    pub(super) async fn start(&mut self, fault: Fault) {
        self.fault = Some(fault);
        self.kill_at = matches!(fault, Fault::Crash | Fault::CrashLoop).then(|| Instant::now() + KILL_AFTER);
        self.sidecar.take_if(|_| fault == Fault::CollectorDown).into_iter().for_each(Sidecar::stop_abruptly);
        self.tell(&fault.name()).await;
        self.signal_if_frozen(Signal::STOP);
    }

    /// Kills the shop when a crash is due, and restarts it if the fault is a crash loop.
    pub(super) async fn step(&mut self) -> Outcome {
        if self.kill_at.take_if(|at| *at <= Instant::now()).is_none() {
            return Ok(());
        }
        if let Some(mut shop) = self.shop.take() {
            shop.child.kill().await?;
        }
        if self.fault == Some(Fault::CrashLoop) {
            self.start_shop()?;
            self.start(Fault::CrashLoop).await;
        }
        Ok(())
    }

    pub(super) async fn recover(&mut self) -> Outcome {
        self.signal_if_frozen(Signal::CONT);
        (self.fault, self.kill_at) = (None, None);
        self.tell("").await;
        if self.sidecar.is_none() {
            self.sidecar = Some(Sidecar::start(self.config.clone())?);
        }
        if self.shop.is_none() { self.start_shop() } else { Ok(()) }
    }

    pub(super) async fn close(mut self) -> Outcome {
        self.signal_if_frozen(Signal::CONT);
        self.tell(shop::STOP).await;
        if let Some(shop) = &mut self.shop
            && timeout(STOP_WITHIN, shop.child.wait()).await.is_err()
        {
            shop.child.kill().await?;
        }
        Ok(())
    }

    /// A failure is ignored, because the user is free to kill the shop.
    fn signal_if_frozen(&self, signal: Signal) {
        if let Some(shop) = Pid::from_raw(self.shop_id() as i32).filter(|_| self.fault == Some(Fault::Freeze)) {
            let _ = kill_process(shop, signal);
        }
    }

    /// Sends a line to the shop. A failure is ignored, because the user is free to kill the shop.
    async fn tell(&mut self, line: &str) {
        if let Some(stdin) = self.shop.as_mut().and_then(|shop| shop.stdin.as_mut()) {
            let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
        }
    }

    fn start_shop(&mut self) -> Outcome {
        let config = &self.config;
        let interval = config.snapshot_interval();
        let child = Command::new(std::env::current_exe()?)
            .arg("demo-app")
            .args(self.own_dir.as_ref().map(|_| "--owns-dir"))
            .env("ACTORSCOPE_DIR", config.source.dir())
            .env("ACTORSCOPE_PROFILE", config.profile.to_string())
            .env("ACTORSCOPE_SNAPSHOT_INTERVAL", interval.to_string())
            .env_remove("ACTORSCOPE_DISABLED")
            .stdin(Stdio::piped())
            .stderr(if self.is_quiet { Stdio::null() } else { Stdio::inherit() })
            // The shop has its own process group, so that Ctrl-C does not reach it and it exits cleanly when told to.
            .process_group(0)
            .kill_on_drop(true)
            .spawn();
        let mut child = child.map_err(|error| format!("cannot start the sample app: {error}"))?;
        self.shop = Some(Shop { stdin: child.stdin.take(), child });
        Ok(())
    }
}

fn temporary_dir() -> Outcome<tempfile::TempDir> {
    let default = actorscope::default_dir();
    let parent = default.parent().unwrap_or(Path::new("."));
    let dir = tempfile::Builder::new().prefix("actorscope-demo-").rand_bytes(4).tempdir_in(parent);
    Ok(dir.map_err(|error| format!("cannot make a folder in {}: {error}; name one with --dir", parent.display()))?)
}
