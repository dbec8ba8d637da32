//! `deploy/systemd/`, by systemd's own tools. No service manager runs, so the unit's sandbox is only validated.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use actorscope_tests::Process;
use ini::Ini;

use crate::{
    image::variable,
    support::{
        Container, Host, Mount, assert_crash_is_reported_and_cleaned_up, on_own_host, read, repository, run,
        run_with_input,
    },
};

/// The app's own user and group, which the example leaves to the reader.
const APP_USER: u32 = 10002;

#[test]
#[ignore = "needs root and systemd"]
fn systemd_has_nothing_to_say_about_the_unit_or_the_apps_drop_in() {
    // The programs that a unit names have to be installed, as they are on the test's own host.
    on_own_host(|host| {
        host.folder("units/shop.service.d");
        host.write("units/shop.service.d/app.conf", &read("deploy/systemd/app.conf"));
        let optional = ["service", "timer"].map(|kind| {
            let text = read(&format!("deploy/systemd/restart-when-hung@.{kind}"));
            host.write(&format!("units/restart-when-hung@shop.{kind}"), &text)
        });
        let units = [
            host.write("units/actorscope.service", &read("deploy/systemd/actorscope.service")),
            host.write("units/shop.service", "[Service]\nExecStart=/usr/local/bin/actorscope demo\n"),
        ];
        let mut analyze = Command::new("systemd-analyze");
        let mut verify =
            Process::spawn(analyze.args(["verify", "--man=no", "--recursive-errors=no"]).args(units).args(optional));
        assert!(verify.finish().success());
        // It can succeed after a mere warning, such as of an unknown key, so any output counts as a failure.
        assert_eq!(verify.stdout() + &verify.stderr(), "");
    });
}

#[test]
#[ignore = "needs systemd"]
fn the_units_exposure_is_at_most_1_5() {
    let unit = repository("deploy/systemd/actorscope.service");
    // The threshold is in tenths.
    run(Command::new("systemd-analyze").args(["security", "--offline=yes", "--threshold=15"]).arg(unit));
}

#[test]
#[ignore = "needs root, systemd and scripts/real-servers.sh"]
fn the_units_user_reports_a_crash_of_another_users_app_and_removes_the_segment() {
    on_own_host(|host| {
        let root = RootFolder::with_users_and_folders(host);
        let (unit, drop_in) = (Unit::read("actorscope.service"), Unit::read("app.conf"));
        let mut app = app_service(&root, &drop_in).start(host);
        let mut collector = collector_service(&root, &unit).start(host);
        let (segments, crashes) = (root.path(unit.setting("ReadWritePaths")), root.path(&unit.state_directory()));
        assert_crash_is_reported_and_cleaned_up(&mut app, &mut collector, &segments, &crashes);
    });
}

/// The collector as systemd would start it, having made its state directory.
fn collector_service(root: &RootFolder, unit: &Unit) -> Container {
    let user = root.id("passwd", unit.setting("User"));
    let state = root.path(&unit.state_directory());
    fs::create_dir_all(&state).unwrap();
    std::os::unix::fs::chown(&state, Some(user), None).unwrap();
    fs::set_permissions(&state, Permissions::from_mode(unit.octal("StateDirectoryMode"))).unwrap();

    let source = repository("deploy/systemd/actorscope.yml");
    let settings = Mount { source, target: "/etc/actorscope.yml".into(), is_read_only: true };
    Container {
        command: words(unit.setting("ExecStart")),
        user,
        group: root.id("group", unit.setting("Group")),
        mounts: vec![root.writable(&unit.state_directory()), root.writable(unit.setting("ReadWritePaths")), settings],
        has_read_only_root: true,
        umask: Some(unit.octal("UMask")),
        ..Container::default()
    }
}

/// The demo as an app under `ProtectSystem=strict`, with only what the drop-in gives it.
fn app_service(root: &RootFolder, drop_in: &Unit) -> Container {
    let (name, segments) = variable(drop_in.setting("Environment"));
    Container {
        command: words(&format!("actorscope demo --fault none --listen 127.0.0.1:0 --dir {segments}")),
        env: [(name, segments)].into(),
        user: APP_USER,
        group: APP_USER,
        more_groups: vec![root.id("group", drop_in.setting("SupplementaryGroups"))],
        mounts: vec![root.writable(drop_in.setting("ReadWritePaths").trim_start_matches('-'))],
        has_read_only_root: true,
        ..Container::default()
    }
}

fn words(command: &str) -> Vec<String> {
    command.split_whitespace().map(String::from).collect()
}

/// A unit file or a drop-in.
struct Unit(Ini);

impl Unit {
    fn read(name: &str) -> Self {
        Self(Ini::load_from_str(&read(&format!("deploy/systemd/{name}"))).unwrap())
    }

    /// The last value of a key in the section `[Service]`.
    fn setting(&self, key: &str) -> &str {
        let service = self.0.section(Some("Service")).expect("the file has a [Service] section");
        service.get_all(key).next_back().unwrap_or_else(|| panic!("{key} is not set"))
    }

    fn octal(&self, key: &str) -> u32 {
        u32::from_str_radix(self.setting(key), 8).unwrap()
    }

    fn state_directory(&self) -> String {
        format!("/var/lib/{}", self.setting("StateDirectory"))
    }
}

/// A folder that stands for `/` on the machine where the example is installed.
struct RootFolder(PathBuf);

impl RootFolder {
    fn with_users_and_folders(host: &Host) -> Self {
        host.folder("root/etc");
        let root = host.path("root");
        let (users, folders) = (read("deploy/systemd/sysusers.conf"), read("deploy/systemd/tmpfiles.conf"));
        run_with_input(Command::new("systemd-sysusers").arg("--root").arg(&root).arg("-"), &users);
        run_with_input(Command::new("systemd-tmpfiles").arg("--root").arg(&root).args(["--create", "-"]), &folders);
        Self(root)
    }

    fn path(&self, absolute: &str) -> PathBuf {
        self.0.join(Path::new(absolute).strip_prefix("/").unwrap())
    }

    fn writable(&self, absolute: &str) -> Mount {
        Mount { source: self.path(absolute), target: absolute.into(), is_read_only: false }
    }

    /// The number that `systemd-sysusers` gave to a name in `passwd` or in `group`.
    fn id(&self, database: &str, name: &str) -> u32 {
        let text = fs::read_to_string(self.path("/etc").join(database)).unwrap();
        let mut entries = text.lines().map(|line| line.split(':').collect::<Vec<_>>());
        let entry = entries.find(|fields| fields[0] == name);
        entry.unwrap_or_else(|| panic!("sysusers.conf does not add {name} to /etc/{database}"))[2].parse().unwrap()
    }
}
