//! The SDK through its public API, within one process.

mod allocation;
mod channels;
#[cfg(unix)]
mod damage;
#[cfg(unix)]
mod files;
mod hub;
mod like_tokio;

use actorscope::{HubBuilder, MailboxSyncHandle, ObservabilityHub, QueueKind::User, RejectReason, read::Sample};

/// Times every message, whatever the environment says.
fn builder() -> HubBuilder {
    ObservabilityHub::builder("shop").process("web").queue_latency_snapshot_interval(1)
}

fn private_hub() -> ObservabilityHub {
    builder().private().build().unwrap()
}

fn samples(reader: &mut MailboxSyncHandle) -> Vec<Sample> {
    let (mut all, mut batch) = (Vec::new(), Vec::new());
    loop {
        let has_more = reader.read_samples(&mut batch, 64).unwrap();
        all.append(&mut batch);
        if !has_more {
            return all;
        }
    }
}

/// The counts of a hub that has one channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct ChannelCounts {
    enqueued: u64,
    dequeued: u64,
    abandoned: u64,
    blocked: u64,
    full: u64,
    closed: u64,
    timeout: u64,
}

fn counts(hub: &ObservabilityHub) -> ChannelCounts {
    let reader = hub.sync_handle().unwrap();
    let (slot, actor_type) = (reader.slots().next().unwrap(), reader.actor_types().next().unwrap());
    ChannelCounts {
        enqueued: slot.queue(User).enqueued(),
        dequeued: slot.queue(User).dequeued(),
        abandoned: slot.queue(User).abandoned(),
        blocked: slot.blocked_senders(),
        full: actor_type.rejected(RejectReason::Full),
        closed: actor_type.rejected(RejectReason::Closed),
        timeout: actor_type.rejected(RejectReason::Timeout),
    }
}
