//! Reads a [`SystemConfig`] from YAML with Pekko's keys.

use std::{
    collections::BTreeMap,
    fmt, format,
    string::{String, ToString},
    time::Duration,
};

use serde::{Deserialize, Deserializer, de};

use super::{Deployment, SystemConfig, find};
use crate::{CoordinatorKind, DispatcherDescriptor, MailboxConfig, Overflow};

/// A configuration was refused. The message gives the place, the cause and the next step.
///
/// ```
/// let error = actorscope_runtime::SystemConfig::from_yaml("mailboxes: { orders: { mailbox-type: bounded } }");
/// assert_eq!(error.unwrap_err().to_string(), "mailboxes.orders: a bounded mailbox needs a mailbox-capacity");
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
    /// For an unknown key or id, and for values that are invalid or contradict each other.
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        let text =
            &rlsp_yaml_parser::encoding::decode(text.as_bytes()).map_err(|error| ConfigError(error.to_string()))?;
        let refuse = |error: serde_yaml::Error| ConfigError(error.to_string());
        // Parse into a `Value` first, because only that refuses a duplicate id. Parsing into a map keeps the last one.
        serde_yaml::from_str::<serde_yaml::Value>(text).map_err(refuse)?;
        let file: Option<ConfigFile> = serde_yaml::from_str(text).map_err(refuse)?;
        let ConfigFile { mailboxes, dispatchers, deployment } = file.unwrap_or_default();
        let at = |section: &'static str, id: &str| {
            let place = format!("{section}.{id}");
            move |problem: String| ConfigError(format!("{place}: {problem}"))
        };

        let mut config = Self::new();
        for (id, keys) in mailboxes.unwrap_or_default() {
            config.mailboxes.register(&id, keys.build().map_err(at("mailboxes", &id))?);
        }
        for (id, keys) in dispatchers.unwrap_or_default() {
            let descriptor = keys.build(config.dispatchers.get(&id)).map_err(at("dispatchers", &id))?;
            config.dispatchers.register(&id, descriptor);
        }
        config.deployments = deployment.unwrap_or_default();
        for (actor, Deployment { mailbox, dispatcher }) in &config.deployments {
            let mailbox = mailbox.iter().try_for_each(|id| find("mailbox", &config.mailboxes.0, id).map(drop));
            let dispatcher =
                dispatcher.iter().try_for_each(|id| find("dispatcher", &config.dispatchers.0, id).map(drop));
            mailbox.and(dispatcher).map_err(at("deployment", actor))?;
        }
        Ok(config)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    mailboxes: Option<BTreeMap<String, MailboxKeys>>,
    dispatchers: Option<BTreeMap<String, DispatcherKeys>>,
    deployment: Option<BTreeMap<String, Deployment>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct MailboxKeys {
    #[serde(alias = "mailbox_type")]
    mailbox_type: Option<MailboxType>,
    #[serde(alias = "mailbox_capacity")]
    mailbox_capacity: Option<usize>,
    #[serde(alias = "mailbox_push_timeout_time")]
    mailbox_push_timeout_time: Option<DurationValue>,
    #[serde(alias = "stash_capacity")]
    stash_capacity: Option<i64>,
    overflow: Option<OverflowName>,
    #[serde(alias = "high_watermark")]
    high_watermark: Option<usize>,
    #[serde(alias = "low_watermark")]
    low_watermark: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct DispatcherKeys {
    executor: Option<ExecutorName>,
    workers: Option<usize>,
    throughput: Option<u32>,
    #[serde(alias = "throughput_deadline_time")]
    throughput_deadline_time: Option<DurationValue>,
    coordinator: Option<CoordinatorName>,
    #[serde(alias = "ready_queue_capacity")]
    ready_queue_capacity: Option<usize>,
}

impl MailboxKeys {
    fn build(self) -> Result<MailboxConfig, String> {
        let kind =
            self.mailbox_type.unwrap_or(MailboxType { is_bounded: None, is_priority: false, overflow: Overflow::Wait });
        let mut mailbox = match (kind.is_bounded, self.mailbox_capacity) {
            (Some(true), None) => return Err("a bounded mailbox needs a mailbox-capacity".into()),
            (Some(false), Some(_)) => {
                return Err("an unbounded mailbox has no mailbox-capacity; make it bounded, or leave that out".into());
            }
            (_, capacity) => capacity.map_or_else(MailboxConfig::unbounded, MailboxConfig::bounded),
        };
        mailbox.is_priority = kind.is_priority;
        mailbox.overflow = self.overflow.map_or(kind.overflow, |name| name.0);
        mailbox.push_timeout = self.mailbox_push_timeout_time.map(|time| time.0);
        // Pekko's way to say "no limit" is a negative number.
        mailbox.stash_capacity = self.stash_capacity.and_then(|capacity| capacity.try_into().ok());
        if mailbox.push_timeout.is_some() && (mailbox.limit().is_none() || mailbox.overflow != Overflow::Wait) {
            return Err(
                "only a bounded mailbox whose overflow is wait has a mailbox-push-timeout-time; leave that out".into(),
            );
        }
        match (self.high_watermark, self.low_watermark) {
            (Some(high), low) => mailbox = mailbox.watermarks(high, low.unwrap_or(high / 2)),
            (None, Some(low)) => mailbox = mailbox.watermarks(mailbox.high_and_low().0, low),
            (None, None) => {}
        }
        mailbox.check().map(|()| mailbox)
    }
}

impl DispatcherKeys {
    /// Builds the descriptor. For the built-in `default` and `blocking`, a key that is left out keeps its built-in
    /// value.
    fn build(self, built_in: Option<DispatcherDescriptor>) -> Result<DispatcherDescriptor, String> {
        let base = self.executor.map(|executor| executor.0).or(built_in).unwrap_or_default();
        let descriptor = DispatcherDescriptor {
            workers: self.workers.or(base.workers),
            throughput: self.throughput.unwrap_or(base.throughput),
            coordinator: self.coordinator.map_or(base.coordinator, |name| name.0),
            ready_queue_capacity: self.ready_queue_capacity,
            ..base.throughput_deadline(self.throughput_deadline_time.map_or(Duration::ZERO, |time| time.0))
        };
        descriptor.check().map(|()| descriptor)
    }
}

#[derive(Clone, Copy)]
struct MailboxType {
    /// `None` means that the mailbox is bounded if a capacity is given.
    is_bounded: Option<bool>,
    is_priority: bool,
    overflow: Overflow,
}

struct DurationValue(Duration);
struct OverflowName(Overflow);
struct ExecutorName(DispatcherDescriptor);
struct CoordinatorName(CoordinatorKind);

/// Parses a scalar inside the deserializer, so that an error has its line.
macro_rules! from_text {
    ($type:ty, $expecting:literal, $parse:expr) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct ScalarVisitor;

                impl de::Visitor<'_> for ScalarVisitor {
                    type Value = $type;

                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str($expecting)
                    }

                    fn visit_str<E: de::Error>(self, text: &str) -> Result<$type, E> {
                        let parse: fn(&str) -> Option<$type> = $parse;
                        parse(&text.to_ascii_lowercase().replace('_', "-"))
                            .ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
                    }
                }

                deserializer.deserialize_str(ScalarVisitor)
            }
        }
    };
}

from_text!(DurationValue, "a time with its unit, such as 250ms or 10s", |text| humantime::parse_duration(text)
    .ok()
    .map(DurationValue));

from_text!(MailboxType, "unbounded, bounded, priority, or the name of one of Pekko's mailbox classes", |text| {
    let class = text.strip_prefix("org.apache.pekko.dispatch.").or(text.strip_prefix("akka.dispatch.")).unwrap_or(text);
    let kind = |is_bounded, is_priority, overflow| Some(MailboxType { is_bounded, is_priority, overflow });
    match class.strip_suffix("mailbox").unwrap_or(class) {
        "unbounded" | "singleconsumeronlyunbounded" | "unboundeddequebased" => kind(Some(false), false, Overflow::Wait),
        "bounded" | "boundeddequebased" => kind(Some(true), false, Overflow::Wait),
        "nonblockingbounded" => kind(Some(true), false, Overflow::DropNewest),
        "priority" => kind(None, true, Overflow::Wait),
        "unboundedpriority" | "unboundedstablepriority" => kind(Some(false), true, Overflow::Wait),
        "boundedpriority" | "boundedstablepriority" => kind(Some(true), true, Overflow::Wait),
        _ => None,
    }
});

from_text!(OverflowName, "wait, reject, drop-newest, drop-oldest or grow", |text| {
    use Overflow::{DropNewest, DropOldest, Grow, Reject, Wait};
    choose(
        text,
        [("wait", Wait), ("reject", Reject), ("drop-newest", DropNewest), ("drop-oldest", DropOldest), ("grow", Grow)],
    )
    .map(OverflowName)
});

from_text!(ExecutorName, "async or blocking", |text| {
    choose(text, [("async", DispatcherDescriptor::new()), ("blocking", DispatcherDescriptor::blocking())])
        .map(ExecutorName)
});

from_text!(CoordinatorName, "adaptive, locked or lock-free", |text| {
    use CoordinatorKind::{Adaptive, LockFree, Locked};
    choose(text, [("adaptive", Adaptive), ("locked", Locked), ("lock-free", LockFree)]).map(CoordinatorName)
});

fn choose<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find(|(name, _)| *name == text).map(|(_, choice)| choice)
}
