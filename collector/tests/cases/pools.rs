//! A pool's hung worker is the root of its askers' stall, however the pool routes.

use std::time::Duration;

use actorscope_runtime::{Actor, ActorRef, Context, Failure, PoolProps, Props, ReplyTo};

use crate::service::{Service, describe};

type Job = (Duration, ReplyTo<()>);

const FOR_EVER: Duration = Duration::from_secs(1_000_000);

struct Renderer;

impl Actor for Renderer {
    type Message = Job;

    async fn handle(&mut self, (time, reply): Job, cx: &mut Context<Self>) -> Result<(), Failure> {
        cx.sleep(time).await;
        reply.send(());
        Ok(())
    }
}

struct Checkout(ActorRef<Job>);

impl Actor for Checkout {
    type Message = Duration;

    async fn handle(&mut self, time: Duration, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(self.0.ask(|reply| (time, reply), FOR_EVER).await?)
    }
}

fn routings(size: usize) -> [PoolProps<Renderer>; 4] {
    let props = || PoolProps::new(size, || Renderer).name("render");
    [props(), props().smallest_mailbox(), props().by_key(|_| 0), props().shared_queue()]
}

fn start(props: PoolProps<Renderer>) -> (Service, Vec<ActorRef<Duration>>) {
    let service = Service::start("", 1);
    let pool = service.actors.spawn_pool(props).unwrap();
    let checkouts = (0..4).map(|_| service.actors.spawn(Props::once(Checkout(pool.clone().into()))).unwrap()).collect();
    (service, checkouts)
}

#[tokio::test(start_paused = true)]
async fn the_hung_worker_is_the_one_problem() {
    // With one worker, the later questions wait in its mailbox, in the pool's handler, or in the pool's mailbox.
    let alerts = ["MailboxStalled", "MailboxStalled", "MailboxStalled", "AskUnanswered"];
    for (props, alert) in [1, 2].into_iter().flat_map(|size| routings(size).into_iter().zip(alerts)) {
        let what = format!("{props:?}");
        let (mut service, checkouts) = start(props);
        checkouts[0].try_tell(FOR_EVER).unwrap();
        for _ in 0..120 {
            checkouts.iter().for_each(|checkout| checkout.try_tell(Duration::ZERO).unwrap());
            service.pass(1).await;
        }
        let (page, problems) = (service.page().map(describe), service.problems());
        assert_eq!(page, Some(format!("{alert} critical Renderer")), "{what}: {problems:#?}");
        assert!(problems.len() == 1 && problems[0].starts_with("Renderer/render/"), "{what}: {problems:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_queue_that_is_only_told_pages_for_its_hung_workers() {
    struct Mailer;

    impl Actor for Mailer {
        type Message = ();

        async fn handle(&mut self, (): (), _: &mut Context<Self>) -> Result<(), Failure> {
            std::future::pending().await
        }
    }

    let mut service = Service::start("", 1);
    let pool = service.actors.spawn_pool(PoolProps::new(2, || Mailer).name("mail").shared_queue()).unwrap();
    (0..10).for_each(|_| pool.try_tell(()).unwrap());
    assert!(service.until_page(60).await.is_some(), "{:#?}", service.problems());
    assert!(service.problems()[0].starts_with("Mailer/mail/"), "{:#?}", service.problems());
    assert_eq!(service.page().map(describe).unwrap(), "AskUnanswered critical Mailer");
}

#[tokio::test(start_paused = true)]
async fn a_pool_whose_workers_are_all_busy_but_moving_does_not_page() {
    for props in routings(2) {
        let (mut service, checkouts) = start(props);
        for _ in 0..600 {
            checkouts.iter().for_each(|checkout| checkout.try_tell(Duration::from_millis(200)).unwrap());
            assert!(service.pass(1).await.page().is_none(), "{:#?}", service.problems());
        }
    }
}
