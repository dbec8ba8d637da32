//! A process's problems and firing alerts in one form, each with what ties it to others: its root, and its victims.

use std::{collections::HashMap, sync::Arc, time::Duration};

use crate::{
    alert::{
        AlertSettings, Definition, Recording,
        alerts::{self, actor_deadlock, process_frozen},
    },
    report::{
        ActorReport, AlertRecord, Cause, Chain, HangReport, ProblemRecord, ProcessReport, Subject, Tone, TypeReport,
        UnixTime, View,
    },
};

type Actor<'a> = (&'a TypeReport, &'a ActorReport);

/// One problem, or one alert whose condition holds.
pub(super) struct Sign<'a> {
    pub(super) alert: &'static Definition,
    pub(super) problem: ProblemRecord,
    /// `None` for a problem.
    pub(super) firing: Option<&'a AlertRecord>,
    pub(super) actor: Option<&'a ActorReport>,
    /// The type of the actor at the end of its waits, or the name of its lock or thread. `None` for a whole process.
    pub(super) origin: Option<&'a Arc<str>>,
    /// It only waits on that actor.
    pub(super) is_victim: bool,
    /// It only counts the rest of a type's actors, behind problems that name the first few.
    pub(super) is_rest: bool,
    /// How long the trouble has lasted, at least.
    pub(super) lasted: Duration,
}

/// Something that several signs of one report can have in common, though their roots are at different lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shared {
    Cycle(usize),
    StoppedExecutor,
}

/// The actors of a process that stand still, by name and by root.
pub(super) struct Stalls<'a> {
    pub(super) process: &'a ProcessReport,
    by_name: HashMap<String, Actor<'a>>,
    by_root: HashMap<String, Vec<Actor<'a>>>,
}

/// Whether work may have stopped in the process. It is much quicker than finding its problems.
pub(super) fn may_have_stopped(process: &ProcessReport) -> bool {
    process.process_frozen.is_some()
        || !process.hangs.is_empty()
        || process.actors().any(|(_, actor)| actor.stall_info.is_some())
}

impl<'a> Stalls<'a> {
    pub(super) fn of(process: &'a ProcessReport) -> Self {
        let (mut by_name, mut by_root) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        // A wait shows some seconds before its actor counts as stalled, and the actor may lose messages meanwhile.
        let roots: HashMap<_, _> =
            process.waits.iter().map(|it| ((&*it.actor.actor_type, &*it.actor.pid), &it.root)).collect();
        for (of_type, actor) in process.actors() {
            if actor.stall_info.is_some() || actor.actors_waiting.get().is_some() {
                by_name.insert(of_type.name_of(actor), (of_type, actor));
            }
            let of_stall =
                actor.stall_info.as_ref().filter(|stall| stall.waiting_on.is_some()).map(|it| it.root.clone());
            let of_wait = || roots.get(&(&*of_type.actor_type, &*actor.pid)).map(ToString::to_string);
            if let Some(root) = of_stall.or_else(of_wait) {
                by_root.entry(root).or_default().push((of_type, actor));
            }
        }
        Self { process, by_name, by_root }
    }

    /// The problems, the worst first, and then the alerts. `alerts` are those of this process.
    pub(super) fn signs(
        &self,
        process: &Arc<ProcessReport>,
        alerts: &[&'a AlertRecord],
        settings: &AlertSettings,
    ) -> Vec<Sign<'a>> {
        let view = View {
            time: UnixTime::now(),
            alerts: alerts.iter().copied().cloned().collect(),
            processes: vec![process.clone()],
            ..View::default()
        };
        let problems = settings.problems(&view).into_iter().filter_map(|problem| self.sign(problem));
        let of_alert = |&alert: &&'a AlertRecord| {
            let sign = self.sign(ProblemRecord {
                severity: alert.severity,
                text: alert.summary.clone(),
                runbook: alert.name.clone(),
                subject: alert.labels.clone(),
                ..ProblemRecord::default()
            })?;
            Some(Sign { firing: Some(alert), lasted: sign.lasted.max(alert.met_for?), ..sign })
        };
        problems.chain(alerts.iter().filter_map(of_alert)).collect()
    }

    fn sign(&self, mut problem: ProblemRecord) -> Option<Sign<'a>> {
        let alert = alerts::named(&problem.runbook).filter(|it| !matches!(it.recording, Recording::Never))?;
        problem.subject.process.as_ref()?;
        let (actor, hang) = (self.actor(&problem.subject), self.hang(&problem.subject));
        let stall = actor.and_then(|(_, actor)| actor.stall_info.as_deref());
        let root = stall.filter(|it| it.waiting_on.is_some()).and_then(|stall| self.by_name.get(&stall.root));
        let own_type =
            || self.process.actor_types.iter().find(|it| Some(&it.actor_type) == problem.subject.actor_type.as_ref());
        let origin = (root.or(actor.as_ref()).map(|(of_type, _)| &of_type.actor_type))
            .or(hang.map(|hang| &hang.name))
            .or_else(|| own_type().map(|of_type| &of_type.actor_type));
        let is_stop = alert.is_stop();
        if is_stop && problem.chain.is_none() {
            problem.chain = stall.and_then(|it| it.chain.clone()).or(hang.map(|hang| hang.hang_info.0.clone()));
        }
        let seconds = actor.map(|(_, actor)| stopped_seconds(actor)).or(hang.and_then(HangReport::seconds));
        Some(Sign {
            alert,
            firing: None,
            is_rest: is_stop && hang.is_none() && problem.subject.actor_type.is_some() && problem.subject.pid.is_none(),
            actor: actor.map(|(_, actor)| actor),
            origin,
            is_victim: root.zip(actor).is_some_and(|(root, (_, actor))| !std::ptr::eq(root.1, actor)),
            lasted: Duration::try_from_secs_f64(seconds.filter(|_| is_stop).unwrap_or(0.0)).unwrap_or_default(),
            problem,
        })
    }

    fn actor(&self, subject: &Subject) -> Option<Actor<'a>> {
        self.by_name.get(&actor_name(subject)?).copied()
    }

    fn hang(&self, subject: &Subject) -> Option<&'a HangReport> {
        let name = subject.actor_type.as_ref().filter(|_| subject.pid.is_none())?;
        self.process.hangs.iter().find(|hang| hang.name == *name)
    }

    /// The actors whose waits end in the sign's, which in a deadlock include the cycle's members.
    pub(super) fn behind(&self, sign: &Sign<'_>) -> &[Actor<'a>] {
        actor_name(&sign.problem.subject).and_then(|name| self.by_root.get(&name)).map_or(&[], Vec::as_slice)
    }

    /// The locks and threads whose chains end where the sign's does.
    pub(super) fn hangs_like(&self, sign: &Sign<'_>) -> impl Iterator<Item = &'a HangReport> {
        self.process.hangs.iter().filter(|hang| {
            let chain = &hang.hang_info.0;
            sign.shared().is_some_and(|it| Shared::of(chain) == Some(it))
                || sign.root_place().is_some_and(|place| chain.root_place.as_deref() == Some(place))
        })
    }
}

/// `None` unless the subject is one actor.
fn actor_name(subject: &Subject) -> Option<String> {
    subject.pid.as_ref().and(subject.name())
}

pub(super) fn stopped_seconds(actor: &ActorReport) -> f64 {
    let others = [actor.mailbox_oldest_ask_age_seconds.get(), actor.mailbox_refusing_seconds.get()];
    others.into_iter().flatten().fold(actor.standstill_seconds(), f64::max)
}

impl Shared {
    fn of(chain: &Chain) -> Option<Self> {
        chain.cycle.map(Self::Cycle).or(chain.has_stopped_executor.then_some(Self::StoppedExecutor))
    }
}

impl Sign<'_> {
    pub(super) fn is_stop(&self) -> bool {
        self.alert.is_stop()
    }

    pub(super) fn began(&self, process: &ProcessReport) -> UnixTime {
        process.last_seen.0.checked_sub(self.lasted).map_or(process.last_seen, UnixTime)
    }

    pub(super) fn is_freeze(&self) -> bool {
        self.alert.name == process_frozen::ALERT.name
    }

    pub(super) fn root_place(&self) -> Option<&str> {
        self.problem.chain.as_ref()?.root_place.as_deref()
    }

    pub(super) fn shared(&self) -> Option<Shared> {
        Shared::of(self.problem.chain.as_ref()?)
    }

    pub(super) fn message_type(&self) -> Option<&str> {
        self.actor?.stall_info.as_ref()?.message_type.as_deref()
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        let of_actor = self.actor.and_then(|actor| actor.stall_info.as_ref()).map(|stall| stall.cause);
        // The words for an unknown cause fit only a mailbox.
        let of_chain = self.problem.chain.as_ref().map(|chain| chain.cause).filter(|&it| it != Cause::Unknown);
        of_actor.or(of_chain).filter(|_| self.is_stop())
    }

    /// Why only a restart can help, if that is so. It takes a page, whose hold has ruled out what ends by itself.
    pub(super) fn verdict(&self) -> Option<&'static str> {
        self.firing.filter(|_| self.is_stop() && self.problem.severity == Tone::Critical)?;
        let chain = self.problem.chain.as_deref();
        let is_deadlock = match self.cause() {
            // Timeouts break it, so its actors do go on.
            Some(Cause::RecurringDeadlock) => false,
            Some(Cause::Deadlock) => true,
            _ => self.alert.name != actor_deadlock::ALERT.name && chain.is_some_and(|it| it.cause == Cause::Deadlock),
        };
        (self.is_freeze().then_some("the process is frozen"))
            .or(is_deadlock.then_some("the process has a deadlock"))
            .or(chain.filter(|chain| chain.has_stopped_executor).map(|_| "the process's executor has stopped"))
    }
}
