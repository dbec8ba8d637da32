//! Whole programs that panic, for the line that a crash is given.

use std::{panic, process, sync::Arc};

use tokio::{
    runtime::Handle,
    sync::Mutex,
    task::{block_in_place, yield_now},
};

use crate::starts::wait_for_end_of_input;

fn catch_a_panic() {
    let _ = panic::catch_unwind(|| panic!("caught"));
}

struct OnDrop(fn());

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

#[tokio::main]
pub(crate) async fn panics_in_main() {
    catch_a_panic();
    wait_for_end_of_input();
    yield_now().await;
    panic!("a secret"); // @panics
}

/// Its hub has only just taken the place of the one that the runtime started.
#[tokio::main]
pub(crate) async fn panics_after_own_init() {
    wait_for_end_of_input();
    let _hub = actorscope::init("shop");
    std::env::var("a secret").unwrap(); // @panics
}

/// Its tasks run on the main thread. One panics before `main` does, and one as the runtime is dropped.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn panics_among_tasks() {
    let guard = OnDrop(|| panic!("caught"));
    tokio::spawn(async move { (std::future::pending::<()>().await, guard) });
    wait_for_end_of_input();
    let _ = tokio::spawn(async { panic!("caught") }).await;
    panic!("a secret"); // @panics
}

/// It lives through that, unless panics abort.
#[tokio::main]
pub(crate) async fn panics_in_a_task() {
    wait_for_end_of_input();
    let _ = tokio::spawn(async { panic!("a secret") }).await; // @panics
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn resumes_a_panic() {
    wait_for_end_of_input();
    catch_a_panic();
    let _ = tokio::spawn(async { panic!("caught") }).await;
    panic::resume_unwind(Box::new("a secret"));
}

#[tokio::main]
pub(crate) async fn catches_a_panic_while_it_unwinds() {
    let _guard = OnDrop(catch_a_panic);
    wait_for_end_of_input();
    panic!("a secret");
}

pub(crate) fn recovers_from_a_panic() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(async { panic!("caught") })));
    runtime.block_on(async { wait_for_end_of_input() });
}

pub(crate) fn catches_a_panic_and_returns() {
    let _ = panic::catch_unwind(panics_in_main);
}

/// It cleans up in a runtime, and then lets the panic go on.
pub(crate) fn catches_a_panic_and_resumes_it() {
    let caught = panic::catch_unwind(panics_in_main).unwrap_err();
    tokio::runtime::Runtime::new().unwrap().block_on(yield_now());
    panic::resume_unwind(caught);
}

pub(crate) fn catches_a_panic_and_panics_again() {
    catches_a_panic_and_returns();
    panic!("a secret");
}

/// tokio refuses the task's `block_on` with a panic. The status is not 0, since that alone would mean a clean exit.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn blocks_on_in_a_task() {
    wait_for_end_of_input();
    tokio::spawn(async { Handle::current().block_on(async {}) }).await.unwrap_err();
    process::exit(3);
}

#[tokio::main]
pub(crate) async fn blocks_on_while_it_unwinds() {
    let _guard = OnDrop(|| block_in_place(|| Handle::current().block_on(yield_now())));
    wait_for_end_of_input();
    panic!("a secret"); // @panics
}

/// Its `main` panics while a task waits for its own lock.
#[tokio::main]
pub(crate) async fn panics_during_a_hang() {
    let stock = Arc::new(Mutex::new(()));
    tokio::spawn(async move { drop((stock.lock().await, stock.lock().await)) });
    tokio::task::spawn_blocking(wait_for_end_of_input).await.unwrap();
    panic!("a secret"); // @panics
}
