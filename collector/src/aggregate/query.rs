//! Which actors a live view or a crash report wants in a report, besides the listed ones.
#![cfg_attr(not(feature = "cli"), expect(dead_code, reason = "without the command line, only a crash report asks"))]

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ActorQuery {
    pub(crate) filter: Filter,
    pub(crate) sort: Sort,
    pub(crate) is_reversed: bool,
    /// The most actors of one process.
    pub(crate) limit: usize,
    /// The pid of an actor that is wanted whatever the filter and the limit say, with its histogram.
    pub(crate) detail: Option<String>,
}

/// Each part that is given has to match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Filter {
    pub(crate) system: Option<String>,
    pub(crate) process: Option<String>,
    pub(crate) actor_type: Option<String>,
    pub(crate) pid: Option<String>,
    /// A part of `type/pid`, in lower case.
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sort {
    #[default]
    Trouble,
    Name,
    In,
    Out,
    Length,
    Dwell,
    Oldest,
}

impl Sort {
    /// Puts `w-9` before `w-10`.
    pub(crate) fn name_key(name: &str) -> impl Ord {
        (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), name)
    }
}

impl Filter {
    pub(crate) fn admits_process(&self, system: &str, process: &str) -> bool {
        admits(&self.system, system) && admits(&self.process, process)
    }

    pub(crate) fn admits_type(&self, actor_type: &str) -> bool {
        admits(&self.actor_type, actor_type)
    }

    /// `folded` is its `type/pid` in lower case. Actors that share a pid are shown as `pid#2`; asking for one gives all.
    pub(crate) fn admits_actor(&self, pid: &str, folded: &str) -> bool {
        fn plain(pid: &str) -> &str {
            pid.rsplit_once('#').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map_or(pid, |(name, _)| name)
        }
        let is_wanted = |wanted: &str| {
            // Alerts name an actor as `type/pid`.
            let is_whole = wanted.ends_with(pid) && wanted.to_lowercase() == folded;
            wanted == pid || wanted == plain(pid) || plain(wanted) == pid || is_whole
        };
        self.pid.as_deref().is_none_or(is_wanted) && folded.contains(&self.text)
    }
}

fn admits(wanted: &Option<String>, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}
