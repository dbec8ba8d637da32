//! A real Alertmanager with the shipped routing, which can reach nothing but mocks of its own.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    Age, Port, Process, Received, Receivers, Scene, eventually,
    http::json,
    post,
    receivers::{PAGERDUTY, ROUTING_KEY, SLACK, SWITCH},
    servers::{answers, serve},
};

/// What an operator is told to uncomment.
const WEBHOOK: &str = "
    # webhook_configs:
    #   - url: https://switch.example.com/your-check
    #     send_resolved: false
";

/// The server and its mocks.
#[derive(Debug)]
pub struct Alertmanager {
    /// Where it listens.
    pub port: Port,
    /// What it notifies.
    pub receivers: Receivers,
    process: Process,
}

impl Alertmanager {
    /// Starts one with the routing of a file, but with `group_wait` as the longest wait, and an interval of a second.
    pub fn start(scene: &Scene, age: Age, routing: &Path, group_wait: &str) -> Self {
        let (receivers, folder) = (Receivers::start(), scene.subfolder());
        // The secrets end in a newline, as they would if `echo` had written them.
        fs::write(folder.join("pagerduty-routing-key"), format!("{ROUTING_KEY}\n")).unwrap();
        fs::write(folder.join("slack-webhook-url"), receivers.url(SLACK) + "\n").unwrap();
        let mut config = redirect(&fs::read_to_string(routing).unwrap(), &receivers, &folder);
        hurry(&mut config["route"], group_wait);
        fs::write(folder.join("alertmanager.yml"), config.to_string()).unwrap();

        let (process, port) = serve(answers("/-/ready"), |address| {
            let program = age.program("prometheus-alertmanager").canonicalize().unwrap();
            let mut command = scene.command(&program);
            // It finds its default templates from the folder that holds its `usr/bin`.
            command.current_dir(program.ancestors().nth(3).unwrap());
            command.arg("--config.file").arg(folder.join("alertmanager.yml")).arg("--storage.path").arg(&folder);
            command.arg(format!("--web.listen-address={address}")).arg("--cluster.listen-address=");
            command.arg(format!("--web.external-url=http://{address}"));
            command
        });
        Self { port, receivers, process }
    }

    /// Posts alerts, as Prometheus would.
    pub fn post(&self, alerts: &[Value]) {
        let (status, body) = post(&self.port.url("/api/v2/alerts"), &json!(alerts).to_string()).unwrap();
        assert_eq!(status, 200, "{body}");
    }

    /// The alerts that are firing, muted or not.
    pub fn alerts(&self) -> Vec<Value> {
        serde_json::from_value(json(&self.port.url("/api/v2/alerts"))).unwrap()
    }

    /// How many alerts its groups hold as firing. A post reaches the groups a little later than [`alerts`](Self::alerts).
    pub fn alerts_in_groups(&self) -> usize {
        let groups = json(&self.port.url("/api/v2/alerts/groups"));
        groups.as_array().unwrap().iter().map(|group| group["alerts"].as_array().unwrap().len()).sum()
    }

    /// Waits until what the mocks have received meets a condition, and returns that.
    #[track_caller]
    pub fn expect(&self, what: &str, holds: impl Fn(&Received) -> bool) -> Received {
        eventually(what, || {
            let (received, log) = (self.receivers.received(), self.process.stderr());
            assert!(!log.to_lowercase().contains("level=error"), "Alertmanager logged an error");
            if holds(&received) { Ok(received) } else { Err(format!("{received:#?}")) }
        })
    }
}

/// Starts `amtool` with these arguments.
pub fn amtool(scene: &Scene, age: Age, args: &[&str]) -> Process {
    Process::spawn(scene.command(age.program("amtool")).args(args))
}

/// Points every receiver at the mocks. Panics if one is left that could reach anything else.
fn redirect(routing: &str, mocks: &Receivers, secrets: &Path) -> Value {
    let routing = routing
        .replace(WEBHOOK, &WEBHOOK.replace("# ", ""))
        .replace("https://switch.example.com/your-check", &mocks.url(SWITCH))
        .replace("https://events.pagerduty.com/v2/enqueue", &mocks.url(PAGERDUTY))
        .replace("/etc/alertmanager/secrets", secrets.to_str().unwrap());
    let config: Value = serde_yaml::from_str(&routing).unwrap();

    // A receiver with no address defaults to the real service, so each one is checked for a mock's address.
    let receivers = config["receivers"].as_array().unwrap().iter().flat_map(|receiver| receiver.as_object().unwrap());
    for (kind, integrations) in receivers.filter(|(key, _)| *key != "name") {
        let is_mocked = |integration: &Value| match kind.as_str() {
            // With a service key, Alertmanager ignores the URL.
            "pagerduty_configs" => {
                integration["url"] == mocks.url(PAGERDUTY) && !integration.to_string().contains("service_key")
            }
            "slack_configs" => integration["api_url_file"] == json!(secrets.join("slack-webhook-url")),
            "webhook_configs" => integration["url"] == mocks.url(SWITCH),
            _ => false,
        };
        assert!(integrations.as_array().unwrap().iter().all(is_mocked), "not a mock: {kind}: {integrations}");
    }
    assert!(!config.to_string().replace(&mocks.url("/"), "").contains("://"), "not a mock: a URL in {config}");
    config
}

fn hurry(route: &mut Value, group_wait: &str) {
    route["group_interval"] = "1s".into();
    if route["receiver"] == "dead-mans-switch" {
        route["repeat_interval"] = "1s".into();
    } else {
        route["group_wait"] = group_wait.into();
    }
    for child in route.get_mut("routes").and_then(Value::as_array_mut).into_iter().flatten() {
        hurry(child, group_wait);
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn routing_that_could_reach_a_real_service_is_never_run() {
        let (shipped, mocks) = (include_str!("../../alert-rules/alertmanager.yml"), Receivers::start());
        let is_accepted =
            |routing: &str| catch_unwind(AssertUnwindSafe(|| redirect(routing, &mocks, Path::new("secrets")))).is_ok();
        assert!(is_accepted(shipped));
        for (from, to) in [
            ("url: https://events.pagerduty.com/v2/enqueue", ""),
            ("https://events.pagerduty.com", "https://pagerduty.invalid"),
            ("routing_key_file", "service_key_file"),
            ("secrets/slack-webhook-url", "slack-webhook-url"),
            ("slack_configs", "opsgenie_configs"),
            ("\nroute:", "\nglobal: {http_config: {proxy_url: 'http://proxy.invalid'}}\nroute:"),
        ] {
            assert!(!is_accepted(&shipped.replace(from, to)), "{from} as {to:?}");
        }
    }
}
