//! Whole programs, for how a hub that starts by itself begins and ends.

use std::{
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use tokio::{
    names::{self, Intent},
    sync::{Mutex, mpsc},
};

struct Order;

pub(crate) fn wait_for_end_of_input() {
    let _ = io::stdin().read_to_end(&mut Vec::new());
}

fn wait_for_a_line() {
    let _ = io::stdin().read_line(&mut String::new());
}

#[tokio::main]
pub(crate) async fn short_command() {
    let (sender, mut numbers) = mpsc::channel(1);
    tokio::spawn(async move { sender.send(*Mutex::new(7).lock().await).await });
    println!("{}", numbers.recv().await.unwrap());
}

#[tokio::main]
pub(crate) async fn ends_cleanly() {
    let (sender, _orders) = mpsc::channel(8); // @made
    sender.send(Order).await.unwrap();
    println!("started");
    wait_for_end_of_input();
}

/// It returns at the first line of input, and then waits in an exit handler that runs after the hub's.
pub(crate) fn ends_slowly() {
    extern "C" fn linger() {
        wait_for_end_of_input();
    }
    // SAFETY: the function takes no arguments and never unwinds.
    unsafe { libc::atexit(linger) };
    let _orders = mpsc::channel::<Order>(8);
    wait_for_a_line();
}

/// The runtime has started a hub by the time that `init` is called.
#[tokio::main]
pub(crate) async fn own_init() {
    let _before = mpsc::channel::<u8>(1);
    let _hub = actorscope::init("shop");
    let _after = mpsc::channel::<Order>(1);
    wait_for_end_of_input();
}

/// It calls `init` at the first line of input, with a message waiting in a channel that it made before.
#[tokio::main]
pub(crate) async fn late_init() {
    let (sender, _before) = mpsc::channel(1);
    sender.send(7_u8).await.unwrap();
    wait_for_a_line();
    let _hub = actorscope::init("shop");
    let _after = mpsc::channel::<Order>(1);
    wait_for_end_of_input();
}

/// It calls no function of `actorscope-tokio`, and has no runtime.
pub(crate) fn only_a_lock() {
    let stock = Arc::new(Mutex::new(0_u8));
    let (_held, wanted) = (stock.blocking_lock(), stock.clone());
    std::thread::spawn(move || drop(wanted.blocking_lock()));
    wait_for_end_of_input();
}

#[tokio::main]
pub(crate) async fn given_names() {
    static STOCK: Mutex<u8> = Mutex::const_new(0);
    names::lock("stock", &STOCK);
    let (spare, _takers) = names::channel(Intent::pool().named("connections"), 8);
    spare.send(()).await.unwrap();
    let _held = STOCK.lock().await;
    tokio::spawn(names::task("restock", async { drop(STOCK.lock().await) }));
    tokio::task::spawn_blocking(wait_for_end_of_input).await.unwrap();
}

/// A channel, a lock and a task for each connection.
#[tokio::main]
pub(crate) async fn many_of_each() {
    for _ in 0..20_000 {
        let (sender, mut orders) = mpsc::channel::<Order>(8);
        tokio::spawn(async move {
            let state = Mutex::new(sender);
            let _state = state.lock().await;
            tokio::time::timeout(Duration::from_secs(3600), orders.recv()).await
        });
    }
    wait_for_end_of_input();
}
