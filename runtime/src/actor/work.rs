//! Streams and futures that belong to an actor, and whose results come to it as messages.

use std::{
    boxed::Box,
    future::poll_fn,
    pin::pin,
    task::{Poll, Waker},
};

use futures_util::Stream;

use super::{
    definition::{Actor, Context},
    work_task::WorkId,
};
use crate::{mailbox::Envelope, reference::ReplyReceiver, system_state::ShutdownStep, trace::Origin};

impl<A: Actor> Context<A> {
    /// Runs a future beside the actor, and sends the actor its result, even if the mailbox is full. Meanwhile the actor
    /// goes on with other messages.
    ///
    /// A stop or a restart drops the future, and a drain or a shutdown waits for it as for a handler. A panic in it is this actor's
    /// failure. It runs on the executor, not on the actor's dispatcher, so it must not block.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Prices;
    ///
    /// enum Lookup {
    ///     Start(ReplyTo<u32>),
    ///     Found(u32, ReplyTo<u32>),
    /// }
    ///
    /// impl Actor for Prices {
    ///     type Message = Lookup;
    ///
    ///     async fn handle(&mut self, lookup: Lookup, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         match lookup {
    ///             Lookup::Start(reply) => {
    ///                 let slow_call = cx.sleep(Duration::from_secs(1));
    ///                 cx.pipe(async move {
    ///                     slow_call.await;
    ///                     Lookup::Found(250, reply)
    ///                 });
    ///             }
    ///             Lookup::Found(price, reply) => reply.send(price),
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let prices = system.spawn(|| Prices).unwrap();
    /// assert_eq!(prices.ask(Lookup::Start, Duration::from_secs(5)).await.unwrap(), 250);
    /// # });
    /// ```
    pub fn pipe(&mut self, future: impl Future<Output = A::Message> + Send + 'static) -> WorkId {
        let (mailbox, origin) = (self.consumer.mailbox.clone(), Origin::current());
        let work = &mut self.resources.get_or_insert_default().work;
        let pending = work.count_pipe(&self.consumer.owner, &self.system);
        let task = Box::pin(async move {
            let sending = pin!(async {
                let message = future.await;
                _ = mailbox.send_result_of_work(mailbox.envelope(message));
            });
            match origin {
                Some(origin) => origin.run(sending).await,
                None => sending.await,
            }
        });
        work.start(&self.consumer.owner, task, Some(pending))
    }

    /// Sends this actor a message for each item of a stream, and one for its end, where `message` is given `None`.
    ///
    /// The next item is taken only once the last has been handled, or stashed, so a slow actor slows the stream's source. That one
    /// message is accepted even if the mailbox is full.
    ///
    /// A stop or a restart drops the stream, so attach it in [`started`](Actor::started) to have one for each instance.
    /// No item is taken once a shutdown has begun. A panic in the stream or in `message` is this actor's failure.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Total(u32, ActorRef<u32>);
    ///
    /// impl Actor for Total {
    ///     type Message = Option<u32>;
    ///
    ///     async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.attach_stream(futures_util::stream::iter([1, 2, 3]), |item| item);
    ///         Ok(())
    ///     }
    ///
    ///     async fn handle(&mut self, item: Option<u32>, _: &mut Context<Self>) -> Result<(), Failure> {
    ///         match item {
    ///             Some(amount) => self.0 += amount,
    ///             None => self.1.tell(self.0).await?,
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let (totals, mut inbox) = system.inbox();
    /// system.spawn(Props::once(Total(0, totals))).unwrap();
    /// assert_eq!(inbox.recv().await, Some(6));
    /// # });
    /// ```
    pub fn attach_stream<S: Stream + Send + 'static>(
        &mut self,
        stream: S,
        mut message: impl FnMut(Option<S::Item>) -> A::Message + Send + 'static,
    ) -> WorkId {
        let (mailbox, system) = (self.consumer.mailbox.clone(), self.system.clone());
        let task = Box::pin(async move {
            let (mut stream, mut has_ended) = (pin!(stream), false);
            while !has_ended {
                let next = poll_fn(|cx| {
                    // An item that was taken now could not be handled, or would keep the shutdown from ever finding the
                    // actor idle.
                    if mailbox.is_closed() || system.shutdown.has_reached(ShutdownStep::Settling) {
                        return Poll::Pending;
                    }
                    stream.as_mut().poll_next(cx).map(|item| (item.is_none(), message(item)))
                });
                // A `ReplyTo` wakes its receiver when it is dropped.
                let (attachment, mut handled) = ReplyReceiver::<()>::new(Waker::noop());
                {
                    let message;
                    (has_ended, message) = next.await;
                    _ = mailbox.send_past_capacity(Envelope::plain(message).with(attachment));
                }
                poll_fn(|cx| handled.poll(cx)).await;
            }
        });
        self.resources.get_or_insert_default().work.start(&self.consumer.owner, task, None)
    }

    /// Drops a stream or a future, and returns whether it was still running. A message that it has sent already stays
    /// sent, as it does at a restart.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Impatient;
    ///
    /// impl Actor for Impatient {
    ///     type Message = ReplyTo<bool>;
    ///
    ///     async fn handle(&mut self, reply: ReplyTo<bool>, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         let call = cx.pipe(std::future::pending());
    ///         reply.send(cx.cancel_work(call));
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let impatient = system.spawn(|| Impatient).unwrap();
    /// assert!(impatient.ask(|reply| reply, Duration::from_secs(5)).await.unwrap());
    /// # });
    /// ```
    pub fn cancel_work(&mut self, work: WorkId) -> bool {
        self.resources.as_ref().is_some_and(|resources| resources.work.cancel(work))
    }
}
