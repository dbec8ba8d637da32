//! The command line, with its help.

use std::{net::SocketAddr, path::PathBuf};

use actorscope::Profile;
use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::{demo::DemoArgs, dump::DumpArgs, incidents::IncidentsArgs, tasks::TasksArgs};
use crate::config::Flags;

/// Watches actor mailboxes and channels from outside the process, and exports OTLP and Prometheus.
#[derive(Debug, Parser)]
#[command(name = "actorscope", version, after_help = GETTING_STARTED)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

const GETTING_STARTED: &str = "\
To see it work:
  actorscope demo

To watch your own app, put this in place of tokio in its Cargo.toml, and start `actorscope run` beside it:
  tokio = { package = \"actorscope-tokio\", path = \"/path/to/checkout/sdk/tokio\", features = [\"full\"] }

If nothing shows:
  actorscope doctor";

const PRECEDENCE: &str = "\
Flags beat the environment, which beats the file, which beats the profile. The standard OTEL_EXPORTER_OTLP_* variables
apply. `actorscope check` shows the settings in force, and where each came from.";

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Run the sidecar: read every app in the folder, serve /metrics, export OTLP and post alerts
    ///
    /// SIGHUP makes it read its settings and TLS files again.
    #[command(after_help = PRECEDENCE)]
    Run(SidecarFlags),

    /// Watch every process, actor type and actor live, in the terminal
    ///
    /// It reads the apps by itself, and needs no sidecar. Without --config, it takes the settings of one that runs. ? lists the keys.
    Top(ViewFlags),

    /// Print what is wrong now, in words, then a table of the worst actors
    ///
    /// It reads the apps by itself, and needs no sidecar. Without --config, it takes the settings of one that runs.
    Dump {
        #[command(flatten)]
        what: DumpArgs,
        #[command(flatten)]
        flags: ViewFlags,
    },

    /// List what has happened, or show one incident: when, who was to blame, on which line, and how it ended
    ///
    /// It reads what `actorscope run` has recorded, whether or not that or the app still runs. Without --config, it takes the settings of a sidecar that runs.
    Incidents {
        #[command(flatten)]
        what: IncidentsArgs,
        #[command(flatten)]
        flags: FolderFlags,
    },

    /// List every watched task, with equal ones counted together, and what each waits for
    ///
    /// It reads the apps by itself, and needs no sidecar. The app must have actorscope's feature `tasks`.
    Tasks {
        #[command(flatten)]
        what: TasksArgs,
        #[command(flatten)]
        flags: ViewFlags,
    },

    /// Say what is seen of each app and what is not, why, and what to do about it
    ///
    /// It reads the apps by itself, and changes nothing. The exit status is 0 if all is seen, and 1 otherwise.
    Doctor {
        /// Only the process with this OS pid, whether or not it uses actorscope
        #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(i32::MAX)))]
        pid: Option<u32>,
        #[command(flatten)]
        flags: FolderFlags,
    },

    /// Run a sample shop in a child process, with the sidecar beside it, through an incident and the recovery
    ///
    /// A terminal gets the live view, and a pipe plain lines. Without --dir it uses a temporary folder, and without --listen a free port if its own is taken, so it keeps out of a real collector's way.
    #[command(after_help = PRECEDENCE)]
    Demo {
        #[command(flatten)]
        plan: DemoArgs,
        #[command(flatten)]
        settings: SidecarFlags,
    },

    /// Write the alert rules, the Alertmanager routing, the runbooks and the dashboards
    Bundle {
        /// The folder that gets alert-rules/, runbooks/ and dashboards/
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        settings: AlertFlags,
    },

    /// Print an alert's runbook
    Runbook {
        /// An alert, such as MailboxStalled, or PagerDuty [default: the index]
        name: Option<String>,
    },

    /// Validate the settings and print those in force, without secrets
    #[command(after_help = PRECEDENCE)]
    Check(SidecarFlags),

    /// Print a shell's completions
    ///
    /// For bash, add `source <(actorscope completions bash)` to ~/.bashrc.
    Completions { shell: Shell },

    /// The demo's child process.
    #[command(hide = true)]
    DemoApp {
        #[arg(long)]
        owns_dir: bool,
    },
}

#[derive(Debug, Args)]
pub(super) struct ConfigFlags {
    /// A YAML file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// production, staging (or canary) or development [default: production] [env: ACTORSCOPE_PROFILE]
    #[arg(long)]
    profile: Option<Profile>,
}

/// Where a view looks, and what it counts as a problem.
#[derive(Debug, Args)]
pub(super) struct ViewFlags {
    /// Where the apps keep their segments [default: this user's folder on tmpfs] [env: ACTORSCOPE_DIR]
    #[arg(long)]
    dir: Option<PathBuf>,

    #[command(flatten)]
    base: ConfigFlags,
}

/// Where to look, for a command that judges no app.
#[derive(Debug, Args)]
pub(super) struct FolderFlags {
    /// Where the apps keep their segments [default: this user's folder on tmpfs] [env: ACTORSCOPE_DIR]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// A YAML file of settings, for its folder
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// What decides the alerts.
#[derive(Debug, Args)]
pub(super) struct AlertFlags {
    #[command(flatten)]
    base: ConfigFlags,

    /// Where alerts link to for their runbooks [default: the collector's /runbooks] [env: ACTORSCOPE_RUNBOOK_BASE_URL]
    #[arg(long, value_name = "URL")]
    runbook_base_url: Option<String>,
}

#[derive(Debug, Args)]
pub(super) struct SidecarFlags {
    #[command(flatten)]
    alerts: AlertFlags,

    /// Where the apps keep their segments [default: this user's folder on tmpfs] [env: ACTORSCOPE_DIR]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// The IP address and port to serve on [default: 127.0.0.1:9464] [env: ACTORSCOPE_LISTEN]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,

    /// Export OTLP to this URL, such as http://localhost:4318 [env: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL")]
    otlp_endpoint: Option<String>,

    /// grpc or http/protobuf [default: grpc on port 4317, else http/protobuf] [env: OTEL_EXPORTER_OTLP_PROTOCOL]
    #[arg(long, value_name = "PROTOCOL")]
    otlp_protocol: Option<String>,

    /// Post alerts to this Alertmanager, such as http://localhost:9093; once for each peer [env: ACTORSCOPE_ALERTMANAGER]
    #[arg(long = "alertmanager", value_name = "URL")]
    alertmanagers: Vec<String>,

    /// error, warn, info, debug or trace [default: info] [env: ACTORSCOPE_LOG]
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,

    /// text or json [default: text] [env: ACTORSCOPE_LOG_FORMAT]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
}

impl From<ConfigFlags> for Flags {
    fn from(ConfigFlags { config, profile }: ConfigFlags) -> Self {
        Self { config, profile, ..Self::default() }
    }
}

impl From<ViewFlags> for Flags {
    fn from(ViewFlags { dir, base }: ViewFlags) -> Self {
        Self { dir, ..base.into() }
    }
}

impl From<FolderFlags> for Flags {
    fn from(FolderFlags { dir, config }: FolderFlags) -> Self {
        Self { dir, config, ..Self::default() }
    }
}

impl From<AlertFlags> for Flags {
    fn from(AlertFlags { base, runbook_base_url }: AlertFlags) -> Self {
        Self { runbook_base_url, ..base.into() }
    }
}

impl From<SidecarFlags> for Flags {
    fn from(settings: SidecarFlags) -> Self {
        let SidecarFlags { alerts, dir, listen, otlp_endpoint, otlp_protocol, alertmanagers, log_level, log_format } =
            settings;
        Self { dir, listen, otlp_endpoint, otlp_protocol, alertmanagers, log_level, log_format, ..alerts.into() }
    }
}

pub(super) fn completions(shell: Shell) -> String {
    // The generator would offer hidden commands too.
    let (all, mut script) = (Cli::command(), Vec::new());
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("actorscope").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    clap_complete::generate(shell, &mut command, "actorscope", &mut script);
    String::from_utf8_lossy(&script).into()
}

#[test]
fn the_arguments_are_consistent() {
    Cli::command().debug_assert();
}
