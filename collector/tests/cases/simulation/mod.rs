//! Runs seeded services through healthy hours, with deploys and restarts of the collector, and then breaks each.
//!
//! By default one service of each kind runs for a few minutes. `ACTORSCOPE_SIMULATION=FIRST,COUNT,HOURS` runs COUNT seeds
//! from FIRST on, for that long each, and prints the figures that `docs/deployment/harm.md` gives.

mod actors;
mod asks;
mod channels;
mod part;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use fastrand::Rng;
use part::{Part, Start};
use tokio::sync::watch;

use crate::service::Service;

/// The part that breaks, by what it is and how it breaks. A seed takes them in turn.
const FAULTY: [(&str, Start); 17] = [
    ("steady channel hangs", channels::steady_hangs),
    ("steady channel's consumer ends", channels::steady_ends),
    ("steady channel falls behind", channels::steady_falls_behind),
    ("bursty channel hangs", channels::bursty),
    ("batch hangs", channels::batch),
    ("stated batch hangs", channels::stated_batch),
    ("stated pool leaks", channels::stated_pool),
    ("rate-limited channel hangs", channels::rate_limited),
    ("permits are held", channels::permits),
    ("woken task hangs", channels::wake_up),
    ("forwarded ask hangs", asks::forwarded),
    ("tasks deadlock", asks::deadlock),
    ("tasks deadlock under timeouts", asks::recurring_deadlock),
    ("actor hangs", actors::hangs),
    ("actor stashes for ever", actors::stashes),
    ("actor stops", actors::stops),
    ("chain of actors hangs", actors::chain),
];
/// Parts that run beside it, as any of the above may, and that have no fault which could be seen.
const BYSTANDERS: [Start; 4] = [channels::pool, channels::spare_connections, channels::connections, asks::long_job];

/// Alertmanager gathers a page's alerts for this many seconds.
const GROUP_WAIT: u64 = 10;
/// How long a fault is given to page, and how long the page is then watched.
const PATIENCE: u64 = 6 * 3600;
const AFTERMATH: u64 = 240;

struct Outcome {
    seed: u64,
    kind: &'static str,
    /// The alerts of the healthy hours.
    healthy: BTreeSet<String>,
    seconds_to_page: Option<u64>,
    /// What is wrong with the fault's incident.
    flaw: Option<String>,
}

fn run(seed: u64, seconds: u64) -> Outcome {
    let mut rng = Rng::with_seed(seed);
    let (kind, faulty) = FAULTY[seed as usize % FAULTY.len()];
    let all = Vec::from_iter(FAULTY.iter().map(|&(_, start)| start).chain(BYSTANDERS).chain(BYSTANDERS));
    let others = Vec::from_iter((0..rng.usize(1..=2)).map(|_| all[rng.usize(..all.len())]));
    let parts = Vec::from_iter([faulty].into_iter().chain(others).map(|start| (start, rng.u64(..))));
    let mut deploys = Vec::from_iter((0..rng.usize(1..=5)).map(|_| rng.u64(..seconds * 3 / 4)).chain([0, seconds]));
    deploys.sort_unstable();

    let mut outcome = Outcome { seed, kind, healthy: BTreeSet::new(), seconds_to_page: None, flaw: None };
    for release in deploys.windows(2) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let mut service = Service::start("", rng.u64(..));
            let faults = Vec::from_iter(parts.iter().map(|_| watch::Sender::new(false)));
            for (nth, (&(start, shape), fault)) in parts.iter().zip(&faults).enumerate() {
                start(Part::new(&service, format!("part{nth}"), shape, rng.u64(..), release[0], fault.subscribe()));
            }
            let before_restart = rng.u64(..=release[1] - release[0]);
            service.pass(before_restart).await.restart_collector();
            service.pass(release[1] - release[0] - before_restart).await;
            outcome.healthy.append(&mut service.fired);
            if release[1] == seconds {
                faults[0].send_replace(true);
                outcome.seconds_to_page = service.until_page(PATIENCE).await;
                outcome.flaw = flaw(&mut service, outcome.seconds_to_page.is_some()).await;
            }
        });
    }
    outcome
}

/// The incident has to be led by the culprit, to stay open while the fault lasts, and to page for no other part.
async fn flaw(service: &mut Service, has_paged: bool) -> Option<String> {
    if !has_paged {
        return Some("no page".into());
    }
    let title = service.pass(GROUP_WAIT).await.page().map(|page| page.summary().to_owned()).unwrap_or_default();
    if !title.contains("part0/") {
        return Some(format!("the title is {title:?}"));
    }
    for _ in 0..AFTERMATH {
        if service.pass(1).await.page().is_none() {
            return Some(format!("{title:?} resolved by itself"));
        }
    }
    let stray = service.fired.iter().find(|alert| alert.contains(" critical ") && !alert.contains(" part0"));
    stray.map(|alert| format!("{alert} paged too"))
}

fn summarize(outcomes: &[Outcome]) {
    let spread = |outcomes: &mut dyn Iterator<Item = &Outcome>| {
        let mut times = Vec::from_iter(outcomes.filter_map(|outcome| outcome.seconds_to_page));
        times.sort_unstable();
        let at = |place: usize| times.get(place).copied().unwrap_or_default();
        format!(
            "{} pages; median {} s, slowest {} s",
            times.len(),
            at(times.len() / 2),
            at(times.len().saturating_sub(1))
        )
    };
    println!("{} services: {}", outcomes.len(), spread(&mut outcomes.iter()));
    for (kind, _) in FAULTY {
        println!("  {kind}: {}", spread(&mut outcomes.iter().filter(|outcome| outcome.kind == kind)));
    }
    let mut services = BTreeMap::<_, BTreeSet<_>>::new();
    for (outcome, alert) in outcomes.iter().flat_map(|it| it.healthy.iter().map(move |alert| (it, alert))) {
        services.entry(alert.rsplit_once(' ').unwrap().0).or_default().insert(outcome.seed);
    }
    services
        .iter()
        .for_each(|(alert, seeds)| println!("while healthy, {alert} in {} services: {seeds:?}", seeds.len()));
}

#[test]
fn healthy_services_never_page_and_each_fault_gives_one_incident_that_names_its_culprit() {
    let (first, count, seconds) = match std::env::var("ACTORSCOPE_SIMULATION") {
        Ok(text) => match Vec::from_iter(text.split(',').map(str::parse::<u64>))[..] {
            [Ok(first), Ok(count), Ok(hours @ 1..)] => (first, count, hours * 3600),
            _ => panic!("ACTORSCOPE_SIMULATION is {text:?}; write FIRST,COUNT,HOURS"),
        },
        Err(_) => (0, FAULTY.len() as u64, 600),
    };
    let next = AtomicU64::new(first);
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(seeds.take_while(|&seed| seed < first + count).map(|seed| run(seed, seconds)))
    };
    let outcomes = thread::scope(|scope| {
        let workers = Vec::from_iter((0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)));
        Vec::from_iter(workers.into_iter().flat_map(|worker| worker.join().unwrap()))
    });
    summarize(&outcomes);
    let failures = outcomes.iter().flat_map(|outcome| {
        let pages = outcome.healthy.iter().filter(|alert| alert.contains(" critical "));
        let wrongs = pages.map(|page| format!("{page} while healthy")).chain(outcome.flaw.clone());
        wrongs.map(|wrong| format!("seed {} ({}): {wrong}", outcome.seed, outcome.kind))
    });
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{failures:#?}");
}
