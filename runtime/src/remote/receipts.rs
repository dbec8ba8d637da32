//! Tells a sender what has become of the messages of one batch.

use core::mem;

use super::{error::DeliveryError, questions::Questions, wire::Frame};

/// Gathers one batch's outcomes into as few receipts as it can.
pub(super) struct Receipts<'a> {
    pub(super) link: &'a Questions,
    /// Gives this much back to the actor's flow-control window.
    free_window: &'a (dyn Fn(usize) + Sync),
    first: u64,
    count: u16,
    cost: usize,
    outcome: Result<(), DeliveryError>,
}

impl<'a> Receipts<'a> {
    pub(super) fn new(link: &'a Questions, free_window: &'a (dyn Fn(usize) + Sync), first: u64) -> Self {
        Self { link, free_window, first, count: 0, cost: 0, outcome: Ok(()) }
    }

    pub(super) async fn note(&mut self, outcome: Result<(), DeliveryError>, cost: usize) {
        if outcome != self.outcome {
            self.flush().await;
            self.outcome = outcome;
        }
        self.count += 1;
        self.cost += cost;
    }

    pub(super) async fn flush(&mut self) {
        let (first, count, cost) = (self.first, mem::take(&mut self.count), mem::take(&mut self.cost));
        if count > 0 {
            self.first += u64::from(count);
            // Free the window before sending the receipt, since the sender may use the window as soon as it has the
            // receipt.
            (self.free_window)(cost);
            self.link.send(Frame::Receipt { first, count, outcome: self.outcome.clone() }).await;
        }
    }
}
