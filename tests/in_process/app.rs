//! An app with the collector inside it, on an executor that it starves: its one thread waits for standard input.
//!
//! It prints the collector's address. Each line of input sends one more order, and its end ends the app.
//! Arguments: `no-init`, `no-http`, `meter`, `fork`, and the path of a `.yml` file.

use actorscope_collector::InProcess;

fn main() {
    let args = Vec::from_iter(std::env::args().skip(1));
    let has = |word: &str| args.iter().any(|arg| arg == word);
    let _hub = (!has("no-init")).then(|| actorscope::init("shop"));

    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let mut builder = InProcess::builder().http(!has("no-http"));
        if let Some(file) = args.iter().find(|arg| arg.ends_with(".yml")) {
            builder = builder.config_file(file);
        }
        if has("meter") {
            builder = builder.opentelemetry_0_33(&opentelemetry::global::meter("shop"));
        }
        let collector = if args.is_empty() { InProcess::start() } else { builder.start() };
        // SAFETY: the child only drops the collector and exits.
        if has("fork") && unsafe { libc::fork() } == 0 {
            drop(collector);
            // SAFETY: it takes no pointer, and does not return.
            unsafe { libc::_exit(0) };
        }

        let (orders, mut inbox) = actorscope::mpsc::unbounded_channel::<()>(("orders", "o-1"));
        tokio::spawn(async move { while inbox.recv().await.is_some() {} });
        orders.send(()).unwrap();
        println!("{}", collector.local_addr().map_or("nowhere".into(), |address| address.to_string()));
        std::io::stdin().lines().for_each(|_| orders.send(()).unwrap());
    });
}
