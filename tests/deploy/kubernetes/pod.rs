//! The Deployment's pod, started as a kubelet would start it.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::object;
use crate::{
    image::Image,
    support::{
        Container, Host, Mount, RunningContainer, assert_crash_is_reported_and_cleaned_up, get_ok, on_own_host,
        wait_for,
    },
};

pub(super) const POD_NAME: &str = "shop-0";

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn the_sidecar_answers_its_liveness_probe_over_ipv4_and_ipv6() {
    on_own_host(|host| {
        let pod = Pod::of_deployment();
        let _running = pod.start(host);
        let probe = &pod.sidecar().liveness_probe["httpGet"];
        for address in ["127.0.0.1", "[::1]"] {
            let url = format!("http://{address}:{}{}", probe["port"], probe["path"].as_str().expect("it has a path"));
            wait_for("the liveness probe", || get_ok(&url));
        }
    });
}

#[test]
#[ignore = "needs root and scripts/real-servers.sh"]
fn the_sidecar_reports_a_crash_of_the_app_and_removes_the_segment() {
    on_own_host(|host| {
        let RunningPod { mut app, mut sidecar, volume } = Pod::of_deployment().start(host);
        let (segments, crashes) = (volume.join("segments"), volume.join("segments/crashes"));
        assert_crash_is_reported_and_cleaned_up(&mut app, &mut sidecar, &segments, &crashes);
    });
}

pub(super) struct RunningPod {
    app: RunningContainer,
    pub(super) sidecar: RunningContainer,
    /// The volume that they share, as the host sees it.
    volume: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pod {
    security_context: SecurityContext,
    volumes: Vec<Value>,
    init_containers: Vec<PodContainer>,
    containers: Vec<PodContainer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodContainer {
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    env: Vec<EnvVar>,
    ports: Vec<Value>,
    volume_mounts: Vec<VolumeMount>,
    security_context: SecurityContext,
    restart_policy: String,
    liveness_probe: Value,
}

/// A pod's or a container's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SecurityContext {
    fs_group: Option<u32>,
    run_as_user: Option<u32>,
    run_as_group: Option<u32>,
    read_only_root_filesystem: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EnvVar {
    name: String,
    value: Option<String>,
    value_from: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeMount {
    name: String,
    mount_path: PathBuf,
    read_only: bool,
}

impl Pod {
    pub(super) fn of_deployment() -> Self {
        Self::deserialize(&object("Deployment")["spec"]["template"]["spec"]).unwrap()
    }

    /// Runs the first init container to its end, and then starts the sidecar and the app.
    pub(super) fn start(&self, host: &Host) -> RunningPod {
        let volume = self.mount_volume(host);
        let mut init = self.container(host, &self.init_containers[0]).start(host);
        assert!(init.finish().success(), "the first init container failed");
        let sidecar = self.container(host, self.sidecar()).start(host);
        let app = self.container(host, &self.containers[0]).start(host);
        RunningPod { app, sidecar, volume }
    }

    /// The number of the sidecar's port of this name.
    pub(super) fn port(&self, name: &str) -> u64 {
        let port = self.sidecar().ports.iter().find(|port| port["name"] == name);
        port.and_then(|port| port["containerPort"].as_u64()).unwrap_or_else(|| panic!("the sidecar has no port {name}"))
    }

    fn sidecar(&self) -> &PodContainer {
        let sidecar = self.init_containers.iter().find(|container| container.restart_policy == "Always");
        sidecar.expect("an init container is a sidecar")
    }

    fn mount_volume(&self, host: &Host) -> PathBuf {
        let volume = self.volumes.iter().find(|volume| volume["emptyDir"]["medium"] == "Memory");
        let volume = volume.expect("a volume is in memory");
        // Kubernetes' 64Mi is mount's 64M.
        let size = volume["emptyDir"]["sizeLimit"].as_str().expect("the volume has a limit").trim_end_matches('i');
        // A tmpfs keeps its default mode of 1777, to which fsGroup adds its group and the setgid bit.
        let options = match self.security_context.fs_group {
            Some(group) => format!("size={size},mode=3777,gid={group}"),
            None => format!("size={size},mode=1777"),
        };
        host.tmpfs(volume["name"].as_str().unwrap(), &options)
    }

    fn container(&self, host: &Host, container: &PodContainer) -> Container {
        let image = Image::of_actorscope();
        // A command replaces the image's arguments as well as its entry point.
        let (program, default_arguments) = match container.command.clone() {
            Some(command) => (command, Vec::new()),
            None => (image.entry_point, image.arguments),
        };
        let mounts = container.volume_mounts.iter().map(|mount| Mount {
            source: host.path(&mount.name),
            target: mount.mount_path.clone(),
            is_read_only: mount.read_only,
        });
        Container {
            command: [program, container.args.clone().unwrap_or(default_arguments)].concat(),
            env: image.env.into_iter().chain(container.env.iter().map(EnvVar::resolve)).collect(),
            user: container.security_context.run_as_user.expect("the container names its user"),
            group: container.security_context.run_as_group.expect("the container names its group"),
            more_groups: self.security_context.fs_group.into_iter().collect(),
            mounts: mounts.collect(),
            has_read_only_root: container.security_context.read_only_root_filesystem,
            ..Container::default()
        }
    }
}

impl EnvVar {
    fn resolve(&self) -> (String, String) {
        let value = match &self.value {
            Some(value) => value,
            None if self.value_from["fieldRef"]["fieldPath"] == "metadata.name" => POD_NAME,
            None => panic!("the test cannot take {} from {}", self.name, self.value_from),
        };
        (self.name.clone(), value.into())
    }
}
