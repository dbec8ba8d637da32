//! Why kameo's counters are a feature apart: an actor that receives in batches works only without them.

use actorscope::{ObservabilityHub, kameo_0_22};
use kameo::{
    mailbox::Signal,
    message::BoxMessage,
    prelude::*,
    reply::{BoxReplySender, ReplyError},
};

struct Batcher;

impl Actor for Batcher {
    type Args = Self;
    type Error = ();

    async fn on_start(actor: Self, _: ActorRef<Self>) -> Result<Self, ()> {
        Ok(actor)
    }

    async fn next(
        &mut self,
        own: WeakActorRef<Self>,
        mailbox: &mut MailboxReceiver<Self>,
    ) -> Result<Option<Signal<Self>>, ()> {
        let mut batch = Vec::new();
        kameo_0_22::next(own, async {
            mailbox.recv_many(&mut batch, 1).await;
            Ok(batch.pop())
        })
        .await
    }

    async fn on_message(
        &mut self,
        message: BoxMessage<Self>,
        own: ActorRef<Self>,
        reply: Option<BoxReplySender>,
        stop: &mut bool,
    ) -> Result<(), Box<dyn ReplyError>> {
        kameo_0_22::on_message(self, message, own, reply, stop).await
    }
}

impl Message<u32> for Batcher {
    type Reply = u32;

    async fn handle(&mut self, number: u32, _: &mut Context<Self, u32>) -> u32 {
        number
    }
}

#[tokio::test]
async fn recv_many_panics_only_with_the_counters() {
    let _hub = ObservabilityHub::builder("shop").private().build().unwrap().enter();
    let answer = Batcher::spawn(Batcher).ask(7).await.ok();
    assert_eq!(answer, if cfg!(feature = "kameo-0_22-counters") { None } else { Some(7) });
}
