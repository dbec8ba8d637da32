//! An app process's resource: its own attributes, then the collector's, then defaults for the two that name a service.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    clock::unix_nanos,
    settings::{InstanceId, OtlpSettings},
};
use crate::report::resource::{SERVICE_INSTANCE_ID, SERVICE_NAME, as_label};

/// An app process as one OTLP resource. A successor with other attributes is another origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct AppResource {
    pub(super) system: String,
    pub(super) name: String,
    pub(super) resource: Vec<(String, String)>,
}

pub(super) struct Resources {
    /// The collector's own attributes.
    attributes: Vec<(String, String)>,
    instance_id: InstanceId,
    dir: Option<PathBuf>,
    /// Worked out for the first process that needs it, since the folder may not be there before.
    replica: Option<u32>,
}

impl Resources {
    pub(super) fn new(settings: &OtlpSettings) -> Self {
        let service_name = settings.service_name.iter().map(|name| (SERVICE_NAME.into(), name.clone()));
        let attributes = service_name.chain(settings.resource_attributes.clone()).collect();
        Self { attributes, instance_id: settings.instance_id, dir: settings.dir.clone(), replica: None }
    }

    pub(super) fn complete(&mut self, mut app: AppResource) -> AppResource {
        let defaults = [(SERVICE_NAME, app.system.clone()), (SERVICE_INSTANCE_ID, self.instance_id(&app.name))];
        for (key, value) in self.attributes.iter().cloned().chain(defaults.map(|(key, value)| (key.into(), value))) {
            if !app.resource.iter().any(|(known, _)| as_label(known) == as_label(&key)) {
                app.resource.push((key, value));
            }
        }
        app.resource.sort();
        app
    }

    fn instance_id(&mut self, process: &str) -> String {
        let may_be_shared = match self.instance_id {
            InstanceId::Auto => is_placeholder(process),
            InstanceId::Process => false,
            InstanceId::Unique => true,
        };
        if !may_be_shared {
            return process.into();
        }
        let of_folder = || self.dir.as_deref().and_then(fingerprint).unwrap_or_else(|| fastrand::u32(..));
        format!("{process}-{:08x}", self.replica.get_or_insert_with(of_folder))
    }
}

/// Whether a process is named after a host that was given no name of its own, as each of its replicas is then.
fn is_placeholder(process: &str) -> bool {
    let numbered = process.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
    ["localhost", "localhost.localdomain", "(none)"].contains(&numbered.map_or(process, |(host, _)| host))
}

/// Tells this folder from every other, on any host, for as long as it lasts. Process names are distinct only within one.
fn fingerprint(dir: &Path) -> Option<u32> {
    let folder = fs::metadata(dir).ok()?;
    let mut sum = flate2::Crc::new();
    sum.update(&fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    for number in [folder.dev(), folder.ino(), folder.created().map_or(0, unix_nanos)] {
        sum.update(&number.to_le_bytes());
    }
    Some(sum.sum())
}
