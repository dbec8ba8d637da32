//! The Actor dashboard: one actor's state and history, then its type's, since counters and histograms have no `pid`.

use super::{
    layout::Dashboard,
    panel::{ACTOR_UID, Panel, unit::*},
    query::{ACTOR, P95, PROCESS, TYPE, USER, max_by, quantile, sum_by},
    shared,
};
use crate::alert::AlertSettings;

const LEGEND: &str = "{{actor_type}}/{{pid}} on {{process}}";

pub(super) fn dashboard(alerts: &AlertSettings) -> Dashboard {
    let about = "Why one actor, or one type, is in trouble. Only listed actors have a pid. Dashed lines and colours \
                 are the alerts' default thresholds; an actor type may have its own.";
    Dashboard::new(ACTOR_UID, "Actor", about, ACTOR)
        .section("How is it now?")
        .row(headlines(alerts))
        .row([chain(alerts)])
        .section("Has it stopped, and since when?")
        .row(stoppages(alerts))
        .row([shared::stall_history(alerts, ACTOR)])
        .section("How long do its messages wait?")
        .row(dwell(alerts))
        .section("Do they pile up?")
        .row(queues(alerts))
        .section("Is it this actor, or the whole type?")
        .row([shared::worst_actors(alerts, "How do the others of its type fare?")])
        .row([shared::dwell_heatmap(), shared::length_heatmap()])
        .section("Has the type more work, or slower work?")
        .row([shared::flow(), shared::handler_time(), busy()])
        .row(side_effects(alerts))
        .section("What does the type lose?")
        .row([shared::losses(alerts), dead_letters(alerts)])
        .row([shared::restarts(alerts), turnover()])
}

fn gauge(metric: &str) -> String {
    ACTOR.each(&ACTOR.select(metric, &[]))
}

/// A line for each chosen actor and each value of `label`.
fn split(panel: Panel, label: &str, series: &str) -> Panel {
    panel.line(&[LEGEND, ": {{", label, "}}"].concat(), &max_by(&format!("{}, {label}", ACTOR.labels()), series))
}

fn headlines(alerts: &AlertSettings) -> [Panel; 6] {
    let longest = |title, metric| Panel::stat(title, SECONDS, &format!("max({})", ACTOR.select(metric, &[])));
    [
        longest("Stalled for?", "mailbox_overdue_seconds")
            .about("How long someone has been kept waiting with nothing taken, in the worst chosen actor. Normally 0.")
            .alert(alerts, "MailboxStalled"),
        longest("In its handler for?", "handler_running_seconds")
            .about("How long the current message has run, in the worst chosen actor. Normally near 0.")
            .alert(alerts, "HandlerStuck"),
        Panel::stat("Suspended?", COUNT, &format!("sum({})", gauge("mailbox_suspension_state")))
            .about("How many of the chosen actors are suspended. Normally 0; absent for a channel.")
            .limits([Some(1.0), None])
            .runbook(alerts, "MailboxSuspended"),
        shared::worst_dwell(alerts, ACTOR),
        shared::longest_queue(alerts, ACTOR),
        Panel::stat("How full?", SHARE, &format!("max({})", ACTOR.fullness()))
            .about("The fullest of the chosen mailboxes. Normally near 0; absent if they are unbounded.")
            .alert(alerts, "MailboxNearlyFull"),
    ]
}

/// A table of the actor's own stall, the stalls that lead to it, and every other stall with the same root.
fn chain(alerts: &AlertSettings) -> Panel {
    let (own, all) = (ACTOR.stalls(&[]), PROCESS.stalls(&[]));
    let behind = PROCESS.stalls(&[r#"root=~"$actor_type/$pid""#]);
    let info = format!("{behind} or {all} and on ({}, root) {own}", PROCESS.labels());
    shared::stalls(alerts, "Why is it stalled, and who else is in the chain?", &info)
}

fn stoppages(alerts: &AlertSettings) -> [Panel; 3] {
    [
        Panel::graph("Has its mailbox stopped moving?", SECONDS)
            .about(
                "How long messages have waited with none taken. Normally 0; a stall is a ramp, and began at its foot.",
            )
            .line(LEGEND, &gauge("mailbox_stalled_seconds"))
            .alert(alerts, "MailboxStalled"),
        Panel::graph("Is its handler stuck?", SECONDS)
            .about(
                "The age of the running handler. Normally near 0. A ramp is one message that hangs; a saw is many slow \
                 ones.",
            )
            .line(LEGEND, &gauge("handler_running_seconds"))
            .alert(alerts, "HandlerStuck"),
        Panel::graph("Is it suspended?", COUNT)
            .about("1 while it is suspended, and so takes no user messages. Normally 0; absent for a channel.")
            .line(LEGEND, &gauge("mailbox_suspension_state"))
            .field("decimals", 0.into())
            .field("max", 1.into())
            .runbook(alerts, "MailboxSuspended"),
    ]
}

fn dwell(alerts: &AlertSettings) -> [Panel; 3] {
    let percentiles = |matcher| ACTOR.select("mailbox_queue_dwell_percentile_seconds", &[matcher]);
    [
        split(Panel::latency("Do all messages wait, or a few?"), "percentile", &percentiles(USER))
            .about(
                "Dwell in the user queue. Normally p95 is under the dashed lines. A high p50 is a standing queue; a \
                 high p99 alone is bursts or a rare slow message. A gap means that no timed message was taken.",
            )
            .alert(alerts, "MailboxDwellHigh"),
        split(Panel::latency("Do system messages wait too?"), "queue_kind", &percentiles(P95)).about(
            "Dwell p95 of each queue. System messages are rare and go first, so their line is normally low or absent. \
             If it is high, single handlers run long or the actor gets no turn.",
        ),
        Panel::graph("How old is the oldest waiting message?", SECONDS)
            .about(
                "Normally near 0. Unlike dwell, which is known once a message is taken, it keeps rising during a \
                 stall.",
            )
            .line(LEGEND, &gauge("mailbox_oldest_message_age_seconds")),
    ]
}

fn queues(alerts: &AlertSettings) -> [Panel; 3] {
    [
        split(
            Panel::graph("Is it the user queue or the system queue?", COUNT),
            "queue_kind",
            &ACTOR.select("mailbox_queue_length", &[]),
        )
        .about("Messages waiting in each queue. Normally both are near 0. The dashed lines are for the user queue.")
        .alert(alerts, "MailboxBacklog"),
        Panel::graph("How high do bursts reach?", COUNT)
            .about("The user queue's recent peak, between polls too. Normally well under the mailbox's capacity.")
            .line(LEGEND, &ACTOR.each(&ACTOR.select("mailbox_queue_length_peak", &[USER]))),
        Panel::graph("Is it running out of room?", SHARE)
            .about("Length over capacity. Normally near 0; absent if unbounded. At 100%, sends block, fail or evict.")
            .line(LEGEND, &ACTOR.fullness())
            .alert(alerts, "MailboxNearlyFull"),
    ]
}

fn busy() -> Panel {
    let seconds = sum_by("actor_type, message_type", &TYPE.rate("handler_duration_seconds_sum", &[]));
    Panel::graph("Which messages take up its time?", COUNT)
        .about(
            "Handler seconds a second: how many actors each message type keeps busy. Normally the lines add up to well \
             under the number of actors; at that number, the type can do no more.",
        )
        .line("{{actor_type}}: {{message_type}}", &seconds)
}

fn side_effects(alerts: &AlertSettings) -> [Panel; 3] {
    let p95 = |buckets| quantile(0.95, &["actor_type"], &TYPE.rate(buckets, &[]));
    let total = |metric| sum_by("actor_type", &TYPE.select(metric, &[]));
    [
        Panel::graph("What waits outside the queue?", COUNT)
            .about(
                "Senders blocked on a full mailbox, and messages that the actors have stashed. Normally 0, or soon \
                 back there.",
            )
            .line("{{actor_type}}: blocked senders", &total("mailbox_blocked_senders"))
            .line("{{actor_type}}: stashed", &total("mailbox_stashed_messages")),
        Panel::latency("How long are senders blocked?")
            .about("The p95 of the waits for room that have ended. Normally empty, since no sender waits.")
            .line("{{actor_type}}", &p95("mailbox_send_blocked_seconds_bucket"))
            .runbook(alerts, "MailboxNearlyFull"),
        Panel::latency("How long do suspensions last?")
            .about("The p95 of the suspensions that have ended. Normally empty, since no actor is suspended.")
            .line("{{actor_type}}", &p95("mailbox_suspension_duration_seconds_bucket"))
            .runbook(alerts, "MailboxSuspended"),
    ]
}

fn dead_letters(alerts: &AlertSettings) -> Panel {
    Panel::graph("What goes to dead letters?", PER_SECOND)
        .about("Undeliverable messages, by reason. Normally 0; absent for a channel.")
        .line("{{reason}}", &sum_by("reason", &TYPE.rate("dead_letters_total", &[])))
        .runbook(alerts, "MessagesDropped")
}

fn turnover() -> Panel {
    Panel::graph("Do actors leak or vanish?", COUNT)
        .about(
            "Live mailboxes, listed or not. Normally steady, or in step with the load. A line that only rises is a \
             leak.",
        )
        .line("{{actor_type}} on {{process}}", &TYPE.each(&TYPE.select("mailboxes", &[])))
}
