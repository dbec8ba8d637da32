//! `deploy/compose/`, as `docker compose config` reads it. Grafana is not started.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use actorscope_tests::fetched;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    image::{Image, user_and_group},
    support::{
        Container, Host, Mount, assert_crash_is_reported_and_cleaned_up, on_own_host, repository, run, tool,
        wait_for_json,
    },
};

/// The user and the group of Prometheus's and Alertmanager's images.
const NOBODY: u32 = 65534;

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn every_port_is_published_only_on_loopback() {
    for (name, service) in Project::with_fault("none").services {
        for port in service.ports {
            assert_eq!(port["host_ip"], "127.0.0.1", "{name} publishes {port}");
        }
    }
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn every_file_that_is_mounted_or_built_from_exists() {
    for (name, service) in Project::with_fault("none").services {
        let mounted = service.volumes.iter().filter(|volume| volume.is_bind()).map(|bind| PathBuf::from(&bind.source));
        let dockerfile = service.build.map(|build| build.context.join(build.dockerfile));
        for path in mounted.chain(dockerfile) {
            assert!(path.exists(), "{name} names {}, which is missing", path.display());
        }
    }
}

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn a_fault_in_the_app_reaches_alertmanager_and_is_routed_to_slack() {
    on_own_host(|host| {
        let project = Project::with_fault("suspend");
        project.create_network_and_volumes(host);
        let mut alertmanager = project.container(host, "alertmanager", server_image("prometheus-alertmanager"));
        alertmanager.working_dir = Some(alertmanager_folder());
        let _running = [
            alertmanager,
            project.container(host, "prometheus", server_image("prometheus")),
            project.container(host, "collector", Image::of_actorscope()),
            project.container(host, "shop", Image::of_actorscope()),
        ]
        .map(|container| container.start(host));

        wait_for_json("the alert to be routed", "http://127.0.0.1:9093/api/v2/alerts", |alerts| {
            alerts.as_array().unwrap().iter().any(|alert| {
                alert["labels"]["alertname"] == "MailboxSuspended"
                    && alert["labels"]["process"] == "shop-1"
                    && alert["receivers"] == json!([{"name": "slack"}])
            })
        });
    });
}

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn a_crash_is_reported_in_its_volume_and_the_segment_is_removed() {
    on_own_host(|host| {
        let project = Project::with_fault("suspend");
        project.create_network_and_volumes(host);
        let mut collector = project.container(host, "collector", Image::of_actorscope()).start(host);
        let mut app = project.container(host, "shop", Image::of_actorscope()).start(host);
        let (segments, crashes) = (host.path("segments"), host.path("crashes"));
        assert_crash_is_reported_and_cleaned_up(&mut app, &mut collector, &segments, &crashes);
    });
}

/// Stands in for a server's official image.
fn server_image(program: &str) -> Image {
    let entry_point = vec![format!("/opt/newest/bin/{program}")];
    Image { user: NOBODY, group: NOBODY, entry_point, ..Image::default() }
}

/// The fetched Alertmanager finds its templates from the folder that holds its `usr/bin`. This is that folder, as a
/// container sees it.
fn alertmanager_folder() -> PathBuf {
    let program = fetched("newest/bin/prometheus-alertmanager").canonicalize().unwrap();
    let folder = program.ancestors().nth(3).unwrap();
    Path::new("/opt").join(folder.strip_prefix(fetched(".").canonicalize().unwrap()).unwrap())
}

#[derive(Deserialize)]
struct Project {
    services: BTreeMap<String, Service>,
    volumes: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    build: Option<Build>,
    command: Option<Vec<String>>,
    environment: BTreeMap<String, String>,
    user: Option<String>,
    group_add: Vec<String>,
    read_only: bool,
    volumes: Vec<Volume>,
    ports: Vec<Value>,
}

#[derive(Deserialize)]
struct Build {
    context: PathBuf,
    dockerfile: PathBuf,
}

#[derive(Deserialize)]
struct Volume {
    r#type: String,
    /// A path for a bind mount, and otherwise a volume's name.
    source: String,
    target: PathBuf,
    #[serde(default)]
    read_only: bool,
}

impl Project {
    fn with_fault(fault: &str) -> Self {
        let mut compose = tool("docker-compose");
        compose.arg("--file").arg(repository("deploy/compose/compose.yml")).env("FAULT", fault);
        serde_json::from_str(&run(compose.args(["config", "--format", "json"]))).unwrap()
    }

    fn create_network_and_volumes(&self, host: &Host) {
        host.name_loopback(self.services.keys());
        host.tmpfs("segments", self.volumes["segments"]["driver_opts"]["o"].as_str().expect("it has mount options"));
        // A new volume takes the owner of the image's folder that it is mounted on.
        host.folder_of(Image::of_actorscope().user, "crashes");
        host.folder_of(NOBODY, "prometheus");
        host.folder_of(NOBODY, "alertmanager");
    }

    fn container(&self, host: &Host, name: &str, image: Image) -> Container {
        let service = &self.services[name];
        let (user, group) = service.user.as_deref().map_or((image.user, image.group), user_and_group);
        Container {
            command: [image.entry_point, service.command.clone().unwrap_or(image.arguments)].concat(),
            env: image.env.into_iter().chain(service.environment.clone()).collect(),
            user,
            group,
            more_groups: service.group_add.iter().map(|group| group.parse().unwrap()).collect(),
            mounts: service.volumes.iter().map(|volume| volume.mount(host)).collect(),
            has_read_only_root: service.read_only,
            ..Container::default()
        }
    }
}

impl Volume {
    fn is_bind(&self) -> bool {
        self.r#type == "bind"
    }

    fn mount(&self, host: &Host) -> Mount {
        let source = if self.target.ends_with("secrets") {
            // Whoever runs the tests may keep real keys in the example's folder, so an empty one takes its place.
            host.folder("no-secrets")
        } else if self.is_bind() {
            self.source.clone().into()
        } else {
            host.path(&self.source)
        };
        Mount { source, target: self.target.clone(), is_read_only: self.read_only }
    }
}
