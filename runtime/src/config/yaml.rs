//! Reads a [`SystemConfig`] from YAML with Pekko's keys.

use std::{fmt, format, string::String, time::Duration, vec::Vec};

use actorscope_yaml::{Entry, Node, Value, YamlError, duration};

use super::{
    deployment::{Deployment, check_key, check_pool_size},
    system_config::{DEFAULT, SystemConfig, find},
    yaml_values::{self as values, number},
};
use crate::{
    dispatch::DispatcherDescriptor,
    mailbox::{MailboxConfig, Overflow},
};

/// A configuration was refused. The message gives the place, the cause and the next step.
///
/// ```
/// let error = actorscope_runtime::SystemConfig::from_yaml("mailboxes: { orders: { mailbox-type: bounded } }");
/// let expected = "mailboxes.orders: a bounded mailbox needs a mailbox-capacity";
/// assert_eq!(error.unwrap_err().to_string(), expected);
/// ```
#[derive(Clone, Debug)]
pub struct ConfigError(String);

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

impl SystemConfig {
    /// Reads a configuration. The text adds to the defaults, or replaces them.
    ///
    /// ```
    /// use actorscope_runtime::{DispatcherDescriptor, SystemConfig};
    ///
    /// let mut config = SystemConfig::from_yaml("
    /// mailboxes:
    ///   orders: { mailbox-type: bounded, mailbox-capacity: 1000, mailbox-push-timeout-time: 10s }
    /// dispatchers:
    ///   database: { executor: blocking, workers: 4 }
    /// deployment:
    ///   Payments: { mailbox: orders, dispatcher: database }
    /// ")?;
    /// assert_eq!(config.dispatchers().get("database"), Some(DispatcherDescriptor::blocking().workers(4)));
    /// # Ok::<(), actorscope_runtime::ConfigError>(())
    /// ```
    ///
    /// # Errors
    /// For an unknown key or id, for values that are invalid or contradict each other, and for a text of over 64 KiB.
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let root = actorscope_yaml::parse(text).map_err(refuse)?;
        let mut file = Keys::of(String::new(), &root, kebab_case)?;
        let mut config = Self::new();

        let default = file.take("default-mailbox");
        for (id, keys) in file.section("mailboxes", default)? {
            config.mailboxes().register(&id, keys.mailbox()?);
        }
        let default = file.take("default-dispatcher");
        for (id, keys) in file.section("dispatchers", default)? {
            let descriptor = keys.dispatcher(config.dispatchers().get(&id))?;
            config.dispatchers().register(&id, descriptor);
        }
        for (key, keys) in file.section("deployment", None)? {
            check_key(&key).map_err(|problem| keys.refuse(problem))?;
            let deployment = keys.deployment(&mut config)?;
            config.deployments.0.insert(key, deployment);
        }
        file.finish().map(|()| config)
    }
}

fn refuse(YamlError { line, problem }: YamlError) -> ConfigError {
    ConfigError(line.map_or_else(|| problem.clone(), |line| format!("line {line}: {problem}")))
}

fn kebab_case(key: &str) -> String {
    key.replace('_', "-")
}

/// Our name for what Pekko calls `id` in this section.
fn own_name<'a>(section: &str, id: &'a str) -> Option<&'a str> {
    match (section, id) {
        ("mailboxes", "default-mailbox") | ("dispatchers", "default-dispatcher") => Some(DEFAULT),
        ("dispatchers", "default-blocking-io-dispatcher") => Some("blocking"),
        _ => None,
    }
}

/// The keys of one map, and the names of those that have been asked for.
struct Keys<'a> {
    path: String,
    entries: Vec<Entry<'a>>,
    known: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    fn of(path: String, node: &'a Node, canonical: fn(&str) -> String) -> Result<Self, ConfigError> {
        let mut keys = Self { path, entries: Vec::new(), known: Vec::new() };
        match &node.value {
            Value::Null => {}
            Value::Map(map) => keys.entries = actorscope_yaml::entries(map, canonical).map_err(refuse)?,
            _ => return Err(keys.refuse_at(node, "expected keys; write `key: value`, with the space")),
        }
        Ok(keys)
    }

    fn take(&mut self, key: &'static str) -> Option<Entry<'a>> {
        self.known.push(key);
        self.entries.iter().position(|entry| entry.name == key).map(|place| self.entries.remove(place))
    }

    fn value<T>(&mut self, key: &'static str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, ConfigError> {
        let Some(Entry { value, .. }) = self.take(key) else { return Ok(None) };
        let parsed = match &value.value {
            Value::Null => return Ok(None),
            Value::Text(text) => parse(text.trim()),
            _ => Err("expected one value, with no list or keys".into()),
        };
        parsed.map(Some).map_err(|problem| self.refuse_at(value, format_args!("{key}: {problem}")))
    }

    /// The ids of a section with their keys, and `extra` as one more. An id of Pekko's is given under our name too,
    /// unless the file has that as well.
    fn section(&mut self, name: &'static str, extra: Option<Entry<'a>>) -> Result<Vec<(String, Self)>, ConfigError> {
        let section = self.take(name).map(|entry| Self::of(name.into(), entry.value, |id| id.into())).transpose()?;
        let mut entries = section.map(|section| section.entries).unwrap_or_default();
        if let Some(extra) = extra {
            if entries.iter().any(|entry| entry.name == DEFAULT || entry.name == extra.name) {
                return Err(self.refuse_at(extra.key, format_args!("{name} sets the default too; keep one")));
            }
            entries.push(extra);
        }
        let mut found = Vec::new();
        for entry in &entries {
            let own = own_name(name, &entry.name).filter(|own| entries.iter().all(|other| other.name != *own));
            for id in own.into_iter().chain([&*entry.name]) {
                found.push((id.into(), Self::of(format!("{name}.{}", entry.name), entry.value, kebab_case)?));
            }
        }
        Ok(found)
    }

    /// Refuses any key that has not been asked for.
    fn finish(&self) -> Result<(), ConfigError> {
        let Some(unknown) = self.entries.first() else { return Ok(()) };
        let (name, known) = (unknown.name.escape_debug(), self.known.join("`, `"));
        Err(self.refuse_at(unknown.key, format_args!("unknown field `{name}`; use one of `{known}`")))
    }

    fn refuse(&self, problem: impl fmt::Display) -> ConfigError {
        let separator = if self.path.is_empty() { "" } else { ": " };
        ConfigError(format!("{}{separator}{problem}", self.path.escape_debug()))
    }

    fn refuse_at(&self, node: &Node, problem: impl fmt::Display) -> ConfigError {
        refuse(YamlError::at(node, self.refuse(problem)))
    }

    fn mailbox(mut self) -> Result<MailboxConfig, ConfigError> {
        let kind = self.value("mailbox-type", values::mailbox_type)?.unwrap_or_default();
        let capacity = self.value("mailbox-capacity", number)?;
        let mut mailbox = capacity.map_or_else(MailboxConfig::unbounded, MailboxConfig::bounded);
        mailbox.is_priority = kind.is_priority;
        mailbox.push_timeout = self.value("mailbox-push-timeout-time", duration)?;
        mailbox.stash_capacity = self.value("stash-capacity", values::limit)?.flatten();
        mailbox.overflow = self.value("overflow", values::overflow)?.unwrap_or(kind.overflow);
        match (self.value("high-watermark", number)?, self.value("low-watermark", number)?) {
            (Some(high), low) => mailbox = mailbox.watermarks(high, low.unwrap_or(high / 2)),
            (None, Some(low)) => mailbox = mailbox.watermarks(mailbox.high_and_low().0, low),
            (None, None) => {}
        }
        self.finish()?;

        let waits = mailbox.limit().is_some() && mailbox.overflow == Overflow::Wait;
        Err(self.refuse(match (kind.is_bounded, capacity) {
            (Some(true), None) => "a bounded mailbox needs a mailbox-capacity",
            (Some(false), Some(_)) => {
                "an unbounded mailbox has no mailbox-capacity; make it bounded, or leave that out"
            }
            _ if mailbox.push_timeout.is_some() && !waits => {
                "only a bounded mailbox whose overflow is wait has a mailbox-push-timeout-time; leave that out"
            }
            _ => return mailbox.check().map(|()| mailbox).map_err(|problem| self.refuse(problem)),
        }))
    }

    /// For the built-in `default` and `blocking`, a key that is left out keeps its built-in value.
    fn dispatcher(mut self, built_in: Option<DispatcherDescriptor>) -> Result<DispatcherDescriptor, ConfigError> {
        self.value("type", values::dispatcher_type)?;
        let base = self.value("executor", values::executor)?.or(built_in).unwrap_or_default();
        let descriptor = DispatcherDescriptor {
            workers: self.value("workers", number)?.or(base.workers),
            throughput: self.value("throughput", number)?.unwrap_or(base.throughput),
            coordinator: self.value("coordinator", values::coordinator)?.unwrap_or(base.coordinator),
            ready_queue_capacity: self.value("ready-queue-capacity", number)?,
            ..base.throughput_deadline(self.value("throughput-deadline-time", duration)?.unwrap_or(Duration::ZERO))
        };
        self.finish()?;
        descriptor.check().map(|()| descriptor).map_err(|problem| self.refuse(problem))
    }

    fn deployment(mut self, config: &mut SystemConfig) -> Result<Deployment, ConfigError> {
        let deployment = Deployment {
            mailbox: self.value("mailbox", |id| Ok(id.into()))?,
            dispatcher: self.value("dispatcher", |id| Ok(id.into()))?,
            router: self.value("router", values::router)?,
            size: self.value("nr-of-instances", number)?,
        };
        self.finish()?;
        let mailbox = deployment.mailbox.iter().try_for_each(|id| find("mailbox", &config.mailboxes().0, id).map(drop));
        let dispatcher =
            deployment.dispatcher.iter().try_for_each(|id| find("dispatcher", &config.dispatchers().0, id).map(drop));
        let size = deployment.size.into_iter().try_for_each(check_pool_size);
        mailbox.and(dispatcher).and(size).map(|()| deployment).map_err(|problem| self.refuse(problem))
    }
}
