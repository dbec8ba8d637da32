//! The parts of the sample shop that exist only while one fault lasts.

use std::time::Duration;

use actorscope::mpsc::{self, Receiver, Sender};
use tokio::{
    sync::oneshot,
    task::JoinSet,
    time::{sleep, timeout},
};

/// It is long enough for the collector to see each round of the deadlock.
const ASK_TIMEOUT: Duration = Duration::from_millis(2500);

pub(super) async fn audit_without_consumer() {
    let (audit, _) = mpsc::unbounded_channel::<u64>("audit");
    for entry in 0.. {
        let _ = audit.send(entry);
        sleep(Duration::from_millis(100)).await;
    }
}

enum Request {
    /// It needs the other side's balance first.
    Close,
    /// It needs the asker's balance first.
    Reconcile(oneshot::Sender<()>),
    Balance(oneshot::Sender<()>),
}

pub(super) async fn ask_each_other() {
    let [(billing, billing_inbox), (ledger, ledger_inbox)] = ["billing", "ledger"].map(|name| mpsc::channel(name, 8));
    let mut tasks = JoinSet::new();
    tasks.spawn(keep_books(billing_inbox, ledger));
    tasks.spawn(keep_books(ledger_inbox, billing.clone()));
    while billing.send(Request::Close).await.is_ok() {
        sleep(ASK_TIMEOUT.mul_f32(1.1)).await;
    }
}

async fn keep_books(mut inbox: Receiver<Request>, other: Sender<Request>) {
    while let Some(request) = inbox.recv().await {
        match request {
            Request::Close => {
                let _handling = inbox.handling_as("Close");
                let _ = timeout(ASK_TIMEOUT, other.ask(Request::Reconcile)).await;
            }
            Request::Reconcile(reply) => {
                let _handling = inbox.handling_as("Reconcile");
                let _ = timeout(ASK_TIMEOUT, other.ask(Request::Balance)).await;
                let _ = reply.send(());
            }
            Request::Balance(reply) => _ = reply.send(()),
        }
    }
}
