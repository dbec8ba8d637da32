//! `hangs NAME` runs one program until its standard input is closed. `tests/suite/hangs/` has what each must give.
//!
//! They are plain tokio, built with `actorscope-tokio`. What is taken from `unobserved` stands for another crate's code.
//! A comment such as `// @holds` names its line for that test. A name counts from the program's `fn` on.

mod consumers;
mod healthy;
mod locks;
mod opt_in;
mod panics;
mod questions;
mod semaphores;
mod starts;
mod support;
mod threads;
mod with_sdk;

use std::{future::pending, io, process, thread};

use tokio::runtime::Builder;

macro_rules! programs {
    ($($module:ident: $($name:ident)*;)*) => {
        async fn run(name: &str) {
            match name {
                $($(stringify!($name) => $module::$name().await,)*)*
                _ => panic!("no program is named {name}"),
            }
        }
    };
}

programs! {
    locks: consumer_behind_a_lock held_across_await held_by_unwatched_task waiters_time_out opposite_orders locked_again
        upgraded_read read_again_behind_writer cycle_through_channel cycle_with_a_ticker futurelock guard_leaked holder_retries requests_wait_for_lock ring_of_ten
        crowd_of_waiters held_beside_a_shutdown_arm held_across_a_receive holder_retries_slowly
        among_idle_locks;
    semaphores: permits_held permits_forgotten permits_lent permits_put_back_by_hand permits_wanted_twice
        owned_permits_wanted_twice permits_beside_a_shutdown_arm permits_in_one_task;
    threads: std_mutexes dashmap_shard every_worker_blocked one_worker_spins unwatched_tasks_block
        current_thread_blocked;
    consumers: sends_before_it_receives silent_socket awaits_join_handle awaits_join_set
        awaits_unordered never_receives consumer_panics consumer_returns three_of_four_workers broadcast_stops
        broadcast_lags no_waker consumer_has_a_shutdown_arm workers_have_a_shutdown_arm blocking_pool_is_full;
    questions: busy_consumer_keeps_a_question reply_never_comes router_forwards requests_wait_for_reply
        consumers_ask_each_other asks_with_no_budget_left;
    with_sdk: ask_is_never_answered ask_is_forwarded reply_put_by watched_requests_wait_for_ask
        watched_requests_wait_for_lock actor_reads_socket;
    healthy: idle_connections shared_receiver long_downloads dispatched_permits child_processes unwanted_lock
        blocking_jobs semaphore_as_signal busy_lock broadcast_with_a_spare long_polls answers_and_works_on queue_of_jobs
        answers_at_once_and_works_on
        waits_for_shutdown lent_permits hourly_quota downloads_in_one_task static_permits_move downloads_by_a_helper
        receiver_in_a_struct logs_before_it_waits_for_a_stop ignores_progress forks;
}

fn main() {
    let name = std::env::args().nth(1).expect("the name of a program");
    match &*name {
        "opt_in" => opt_in::run(),
        "short_command" => starts::short_command(),
        "ends_cleanly" => starts::ends_cleanly(),
        "panics_in_main" => panics::panics_in_main(),
        "panics_after_own_init" => panics::panics_after_own_init(),
        "panics_among_tasks" => panics::panics_among_tasks(),
        "panics_in_a_task" => panics::panics_in_a_task(),
        "resumes_a_panic" => panics::resumes_a_panic(),
        "catches_a_panic_while_it_unwinds" => panics::catches_a_panic_while_it_unwinds(),
        "recovers_from_a_panic" => panics::recovers_from_a_panic(),
        "catches_a_panic_and_returns" => panics::catches_a_panic_and_returns(),
        "catches_a_panic_and_resumes_it" => panics::catches_a_panic_and_resumes_it(),
        "catches_a_panic_and_panics_again" => panics::catches_a_panic_and_panics_again(),
        "blocks_on_in_a_task" => panics::blocks_on_in_a_task(),
        "blocks_on_while_it_unwinds" => panics::blocks_on_while_it_unwinds(),
        "panics_during_a_hang" => panics::panics_during_a_hang(),
        "ends_slowly" => starts::ends_slowly(),
        "own_init" => starts::own_init(),
        "late_init" => starts::late_init(),
        "only_a_lock" => starts::only_a_lock(),
        "given_names" => starts::given_names(),
        "many_of_each" => starts::many_of_each(),
        _ => run_until_end_of_input(&name),
    }
}

fn run_until_end_of_input(name: &str) {
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    let mut builder = match name.starts_with("current_thread") {
        true => Builder::new_current_thread(),
        false => Builder::new_multi_thread(),
    };
    builder.worker_threads(3).max_blocking_threads(4).enable_all().build().unwrap().block_on(async {
        run(name).await;
        pending().await
    })
}
