//! Where each message of a writer is: waiting in its actor's lane, or in flight. It leaves only through `count_out`.

use core::mem;
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};

use actorscope::Stamp;
use tokio::sync::{Notify, oneshot};

use super::{Answer, Letter, Refusal, Shared, closed, watch::Phase};
use crate::{
    DeadLetterReason,
    remote::{
        ErrorKind,
        error::Problem,
        wire::{self, Batch, Entry, Frame, MAX_BATCH},
    },
};

/// A lane with fewer messages than this may go past the capacity.
const RESERVE: usize = 64;
/// How far all of them together may go past it.
const MAX_EXCESS: usize = 4096;
/// A batch stays within this unless it has one message, so that the lanes take short turns.
const BATCH_BYTES: usize = 64 << 10;

/// What has become of the messages that a [`Peer`](crate::remote::Peer) accepted. At any moment,
/// `accepted = waiting + delivered + undelivered + lost_in_flight`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// All of them.
    pub accepted: u64,
    /// Those in the mailbox: not yet sent, or with no receipt yet.
    pub waiting: u64,
    /// Those that the remote actor's mailbox took.
    pub delivered: u64,
    /// Dead letters that the actor never got: the other end refused them, or the peer was closed before they were sent.
    pub undelivered: u64,
    /// Dead letters that were in flight when a link broke. The actor may have got them.
    pub lost_in_flight: u64,
}

pub(super) struct Ledger {
    shared: Arc<Shared>,
    pub(super) counts: Counts,
    pub(super) link_error: Option<String>,
    /// Each actor's window, while there is a link.
    window: Option<usize>,
    reserve: usize,
    /// Messages that went past the capacity. As many have to leave before a place is free.
    excess: usize,
    /// Only those that have messages.
    lanes: BTreeMap<Arc<str>, Lane>,
    /// The lanes that can send, in the order of their turns.
    ready: VecDeque<Arc<str>>,
    /// What is left of each batch, by the number of its next message.
    in_flight: BTreeMap<u64, (Arc<str>, VecDeque<Sent>)>,
    next_number: u64,
    askers: HashMap<u64, Asker>,
    next_question: u64,
    cancelled: Vec<u64>,
    phase: Phase,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<(Stamp, Letter)>,
    /// With those in flight.
    length: usize,
    cost_in_flight: usize,
    is_ready: bool,
    /// The length has fallen below the reserve.
    thinned: Option<Arc<Notify>>,
}

struct Sent {
    stamp: Stamp,
    message_type: &'static str,
    question: Option<u64>,
    cost: usize,
}

struct Asker {
    answer: oneshot::Sender<Answer>,
    is_sent: bool,
}

/// A frame that has yet to be encoded, which is done outside the lock.
pub(super) enum Outgoing {
    Batch { first: u64, actor: Arc<str>, letters: Vec<Letter> },
    Cancel { question: u64 },
}

impl Ledger {
    pub(super) fn new(shared: Arc<Shared>, capacity: usize) -> Self {
        Self {
            phase: Phase::start(&shared.watch),
            shared,
            counts: Counts::default(),
            link_error: None,
            window: None,
            reserve: RESERVE.min(capacity),
            excess: 0,
            lanes: BTreeMap::new(),
            ready: VecDeque::new(),
            in_flight: BTreeMap::new(),
            next_number: 0,
            askers: HashMap::new(),
            next_question: 0,
            cancelled: Vec::new(),
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        self.window.is_some()
    }

    /// `has_place` says that the sender brings one of the places within the capacity.
    pub(super) fn accept(&mut self, actor: &Arc<str>, letter: Letter, has_place: bool) -> Result<(), Refusal> {
        if self.shared.room.is_closed() {
            return Err(Refusal::Closed);
        }
        if !has_place && (!self.is_connected() || self.excess == MAX_EXCESS) {
            return Err(Refusal::Full(letter, self.shared.changed.clone().notified_owned()));
        }
        let lane = match self.lanes.get_mut(actor) {
            Some(lane) => lane,
            None => self.lanes.entry(actor.clone()).or_default(),
        };
        if !has_place && lane.length >= self.reserve {
            return Err(Refusal::Full(letter, lane.thinned.get_or_insert_default().clone().notified_owned()));
        }
        self.excess += usize::from(!has_place);
        self.counts.accepted += 1;
        self.counts.waiting += 1;
        lane.length += 1;
        lane.waiting.push_back((self.phase.enqueued(&self.shared.watch, self.counts.waiting), letter));
        if lane.becomes_ready(self.window) {
            self.ready.push_back(actor.clone());
            self.shared.has_work.notify_one();
        }
        Ok(())
    }

    pub(super) fn next_outgoing(&mut self) -> Option<Outgoing> {
        let window = self.window?;
        if let Some(question) = self.cancelled.pop() {
            return Some(Outgoing::Cancel { question });
        }
        let actor = self.ready.pop_front()?;
        let lane = self.lanes.get_mut(&actor).expect("a lane that is ready has messages");
        let most = lane.waiting.len().min(MAX_BATCH);
        let (mut letters, mut sent, mut bytes) = (Vec::with_capacity(most), VecDeque::with_capacity(most), 0);
        while letters.len() < most && lane.cost_in_flight < window {
            bytes += lane.waiting[0].1.payload.len();
            let fits = |_: &mut _| letters.is_empty() || bytes <= BATCH_BYTES;
            let Some((stamp, letter)) = lane.waiting.pop_front_if(fits) else { break };
            if let Some(question) = letter.question {
                match self.askers.get_mut(&question) {
                    Some(asker) => asker.is_sent = true,
                    None => self.cancelled.push(question),
                }
            }
            let record = Sent::of(stamp, &letter);
            lane.cost_in_flight += record.cost;
            sent.push_back(record);
            letters.push(letter);
        }
        lane.is_ready = false;
        if lane.becomes_ready(self.window) {
            self.ready.push_back(actor.clone());
        }
        let first = self.next_number;
        self.next_number += letters.len() as u64;
        self.in_flight.insert(first, (actor.clone(), sent));
        Some(Outgoing::Batch { first, actor, letters })
    }

    /// Takes a receipt.
    pub(super) fn settle(&mut self, first: u64, count: usize, fate: &Result<(), Problem>) -> Result<(), &'static str> {
        if self.in_flight.get(&first).is_none_or(|(_, sent)| sent.len() < count) {
            return Err("is a receipt for messages that are not in flight");
        }
        let (actor, mut sent) = self.in_flight.remove(&first).expect("it has just been found");
        let fate = fate.as_ref().map_err(|problem| (problem, problem.kind.dead_letter_reason())).copied();
        self.count_out(&actor, sent.drain(..count), fate);
        if !sent.is_empty() {
            self.in_flight.insert(first + count as u64, (actor, sent));
        }
        Ok(())
    }

    fn count_out(
        &mut self,
        actor: &Arc<str>,
        messages: impl ExactSizeIterator<Item = Sent>,
        fate: Result<(), (&Problem, DeadLetterReason)>,
    ) {
        let (shared, count) = (&*self.shared, messages.len());
        let lane = self.lanes.get_mut(actor).expect("a lane lasts as long as its messages");
        for message in messages {
            lane.cost_in_flight -= message.cost;
            self.counts.waiting -= 1;
            let Err((problem, reason)) = fate else {
                self.counts.delivered += 1;
                self.phase.delivered(&shared.watch, message.stamp, self.counts.waiting);
                continue;
            };
            if reason == DeadLetterReason::InFlight {
                self.counts.lost_in_flight += 1;
            } else {
                self.counts.undelivered += 1;
                if let Some(asker) = message.question.and_then(|question| self.askers.remove(&question)) {
                    _ = asker.answer.send(Answer::NotDelivered(problem.clone()));
                }
            }
            self.phase.dropped(&shared.watch, self.counts.waiting);
            shared.watch.dead_letter(Some(actor), message.message_type, reason);
        }

        if self.excess == MAX_EXCESS {
            shared.changed.notify_waiters();
        }
        let repaid = count.min(self.excess);
        self.excess -= repaid;
        shared.room.add_permits(count - repaid);
        lane.length -= count;
        if let Some(thinned) = lane.thinned.take_if(|_| lane.length < self.reserve) {
            thinned.notify_waiters();
        }
        if lane.length == 0 {
            self.lanes.remove(actor);
        } else if lane.becomes_ready(self.window) {
            self.ready.push_back(actor.clone());
            shared.has_work.notify_one();
        }
        if self.counts.waiting == 0 {
            shared.emptied.notify_waiters();
        }
    }

    pub(super) fn add_asker(&mut self, answer: oneshot::Sender<Answer>) -> u64 {
        self.next_question += 1;
        self.askers.insert(self.next_question, Asker { answer, is_sent: false });
        self.next_question
    }

    pub(super) fn remove_asker(&mut self, question: u64) {
        if self.askers.remove(&question).is_some_and(|asker| asker.is_sent) {
            self.cancelled.push(question);
            self.shared.has_work.notify_one();
        }
    }

    pub(super) fn answer(&mut self, question: u64, answer: Answer) {
        match (self.askers.remove(&question), answer) {
            (Some(asker), answer) => _ = asker.answer.send(answer),
            (None, Answer::Reply(_)) => self.shared.watch.dead_letter(None, "reply", DeadLetterReason::Timeout),
            (None, _) => {}
        }
    }

    pub(super) fn link_opened(&mut self, window: usize) {
        if self.shared.room.is_closed() {
            return;
        }
        (self.window, self.link_error) = (Some(window), None);
        for (actor, lane) in &mut self.lanes {
            self.ready.extend(lane.becomes_ready(self.window).then(|| actor.clone()));
        }
        self.phase.resume(&self.shared.watch, self.counts.waiting);
        self.shared.changed.notify_waiters();
    }

    /// Nothing is sent twice, so what has no receipt by now is given up.
    pub(super) fn link_broke(&mut self, error: String) {
        if self.shared.room.is_closed() {
            return;
        }
        self.end_link(&error);
        self.phase.suspend(&self.shared.watch, self.counts.waiting);
        self.link_error = Some(error);
    }

    pub(super) fn close(&mut self) {
        if self.shared.room.is_closed() {
            return;
        }
        self.shared.room.close();
        let problem = closed();
        self.end_link(&problem.text);
        while let Some(mut first) = self.lanes.first_entry() {
            let waiting = mem::take(&mut first.get_mut().waiting);
            let unsent = waiting.iter().map(|(stamp, letter)| Sent { cost: 0, ..Sent::of(*stamp, letter) });
            let actor = first.key().clone();
            self.count_out(&actor, unsent, Err((&problem, DeadLetterReason::Abandoned)));
        }
        self.link_error = Some(problem.text.into());
        self.shared.watch.probe.close();
        self.shared.changed.notify_waiters();
    }

    fn end_link(&mut self, error: &str) {
        if self.window.take().is_none() {
            return;
        }
        self.ready.clear();
        self.cancelled.clear();
        self.lanes.values_mut().for_each(|lane| lane.is_ready = false);
        let problem = Problem::new(ErrorKind::LinkLost, format!("{error}; the actor may have got the question"));
        for (actor, sent) in mem::take(&mut self.in_flight).into_values() {
            self.count_out(&actor, sent.into_iter(), Err((&problem, DeadLetterReason::InFlight)));
        }
        for (_, asker) in self.askers.extract_if(|_, asker| asker.is_sent) {
            _ = asker.answer.send(Answer::Failed(problem.clone()));
        }
    }
}

impl Lane {
    /// If so, the caller owes it a place among the ready ones.
    #[must_use]
    fn becomes_ready(&mut self, window: Option<usize>) -> bool {
        let can_send = !self.waiting.is_empty() && window.is_some_and(|window| self.cost_in_flight < window);
        can_send && !mem::replace(&mut self.is_ready, true)
    }
}

impl Sent {
    fn of(stamp: Stamp, letter: &Letter) -> Self {
        Self { stamp, message_type: letter.message_type, question: letter.question, cost: wire::cost(&letter.payload) }
    }
}

impl Outgoing {
    pub(super) fn encode(&self) -> Vec<u8> {
        match self {
            Self::Batch { first, actor, letters } => {
                let entries = letters.iter().map(|letter| {
                    let Letter { message_type, question, payload } = letter;
                    Entry { message_type, question: *question, payload }
                });
                Frame::Batch(Batch { first: *first, actor, entries: entries.collect() }).encode()
            }
            Self::Cancel { question } => Frame::Cancel { question: *question }.encode(),
        }
    }
}
