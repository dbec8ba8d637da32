//! An actor's timers.

use alloc::boxed::Box;
use core::time::Duration;

use super::definition::{Actor, Context};
use crate::{
    mailbox::{Envelope, Signal},
    services::Sleep,
    timer::TimerId,
    unwind::catch,
};

/// The lower limit on a timer's period. With a period of zero, the timer would fire for ever without the clock moving.
const SHORTEST_PERIOD: Duration = Duration::from_micros(1);

impl<A: Actor> Context<A> {
    /// Sends this actor a message after a delay. It is accepted even if the mailbox is full.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Session;
    ///
    /// impl Actor for Session {
    ///     type Message = &'static str;
    ///
    ///     async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.send_after(Duration::from_secs(60), "expired");
    ///         Ok(())
    ///     }
    ///
    ///     async fn handle(&mut self, _: &'static str, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.stop();
    ///         Ok(())
    ///     }
    /// }
    ///
    /// system.spawn(|| Session).unwrap().stopped().await;
    /// assert_eq!(system.now(), Duration::from_secs(60));
    /// # });
    /// ```
    pub fn send_after(&mut self, delay: Duration, message: A::Message) -> TimerId {
        let (mailbox, mut message) = (self.consumer.mailbox.clone(), Some(message));
        self.start_timer(
            delay,
            None,
            Box::new(move || drop(message.take().map(|message| mailbox.send_past_capacity(Envelope::plain(message))))),
        )
    }

    /// Sends this actor a message once in each period, starting one period from now.
    ///
    /// A tick that finds the mailbox full is a dead letter, and ticks that a pause of the process missed are skipped.
    /// A panic in `message` is this actor's failure. If the handler may be slower than the period, use `tick_every`.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// struct Ticker(ActorRef<Duration>);
    ///
    /// impl Actor for Ticker {
    ///     type Message = ();
    ///
    ///     async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.send_every(Duration::from_secs(10), || ());
    ///         Ok(())
    ///     }
    ///
    ///     async fn handle(&mut self, (): (), cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         Ok(self.0.try_tell(cx.system().now())?)
    ///     }
    /// }
    ///
    /// let (ticks, _inbox) = system.inbox();
    /// system.spawn(Props::once(Ticker(ticks.clone()))).unwrap();
    /// runtime.advance(Duration::from_secs(35));
    /// assert_eq!(ticks.len(), 3);
    /// ```
    pub fn send_every(
        &mut self,
        period: Duration,
        mut message: impl FnMut() -> A::Message + Send + 'static,
    ) -> TimerId {
        self.start_periodic(period, move || Some(Envelope::plain(message())))
    }

    /// Like [`send_every`](Self::send_every), but a tick is skipped while the last one is waiting or being handled, as
    /// with tokio's `MissedTickBehavior::Skip`. So a handler that is slower than the period builds no backlog.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// struct Poller;
    ///
    /// impl Actor for Poller {
    ///     type Message = ();
    ///
    ///     async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.tick_every(Duration::from_millis(10), || ());
    ///         Ok(())
    ///     }
    ///
    ///     async fn handle(&mut self, (): (), cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         Ok(cx.sleep(Duration::from_millis(100)).await)
    ///     }
    /// }
    ///
    /// let poller = system.spawn(|| Poller).unwrap();
    /// runtime.advance(Duration::from_secs(10));
    /// assert!(poller.is_empty());
    /// ```
    #[cfg(feature = "std")]
    pub fn tick_every(
        &mut self,
        period: Duration,
        mut message: impl FnMut() -> A::Message + Send + 'static,
    ) -> TimerId {
        // Each tick holds a clone until it has been handled.
        let tick = crate::sync::Arc::new(());
        self.start_periodic(period, move || {
            (crate::sync::Arc::strong_count(&tick) == 1).then(|| Envelope::plain(message()).with(tick.clone()))
        })
    }

    /// Cancels a timer, and returns whether it was still running. A message that it has sent already stays sent.
    ///
    /// A stop or a restart cancels them all.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Session;
    ///
    /// impl Actor for Session {
    ///     type Message = Option<ReplyTo<bool>>;
    ///
    ///     async fn handle(&mut self, reply: Self::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         let timer = cx.send_after(Duration::from_secs(60), None);
    ///         reply.unwrap().send(cx.cancel_timer(timer));
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let session = system.spawn(|| Session).unwrap();
    /// assert!(session.ask(Some, Duration::from_secs(5)).await.unwrap());
    /// # });
    /// ```
    pub fn cancel_timer(&mut self, timer: TimerId) -> bool {
        self.cell().services.timers.cancel(timer)
    }

    /// Waits on the system's clock, so that a test can skip the wait.
    ///
    /// It is cancel safe. The actor takes no other message while its handler sleeps.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Slow;
    ///
    /// impl Actor for Slow {
    ///     type Message = ReplyTo<Duration>;
    ///
    ///     async fn handle(&mut self, reply: Self::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.sleep(Duration::from_secs(3)).await;
    ///         reply.send(cx.system().now());
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let slow = system.spawn(|| Slow).unwrap();
    /// assert_eq!(slow.ask(|reply| reply, Duration::from_secs(5)).await.unwrap(), Duration::from_secs(3));
    /// # });
    /// ```
    pub fn sleep(&self, duration: Duration) -> Sleep {
        Sleep::new(self.cell().services.clone(), duration)
    }

    fn start_periodic(
        &mut self,
        period: Duration,
        mut next: impl FnMut() -> Option<Envelope<A::Message>> + Send + 'static,
    ) -> TimerId {
        let (mailbox, period) = (self.consumer.mailbox.clone(), period.max(SHORTEST_PERIOD));
        let tick = move || {
            if let Err(panic) = catch(|| next().map(|envelope| mailbox.is_delivered(mailbox.try_send(envelope)))) {
                mailbox.owner.signal(Signal::Failed(panic));
            }
        };
        self.start_timer(period, Some(period), Box::new(tick))
    }

    fn start_timer(&mut self, delay: Duration, period: Option<Duration>, send: Box<dyn FnMut() + Send>) -> TimerId {
        let (timers, own) = (&self.system.services.timers, &mut self.resources.get_or_insert_default().timers);
        // Before the list grows, remove the timers that have fired, so that it does not grow without limit.
        if own.len() == own.capacity() {
            own.retain(|&timer| timers.is_pending(timer));
            own.reserve(own.len());
        }
        let timer = timers.call(delay, period, send);
        own.push(timer);
        timer
    }
}
