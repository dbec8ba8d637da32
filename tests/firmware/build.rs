//! Gives the linker the memory map of the target's board.

use std::{env, fs, io};

fn main() -> io::Result<()> {
    let (target, out) = (env::var("TARGET").unwrap(), env::var("OUT_DIR").unwrap());
    let board = if target.starts_with("thumbv6m") { "microbit" } else { "mps2-an505" };
    fs::copy(format!("memory/{board}.x"), format!("{out}/memory.x"))?;
    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rustc-link-search={out}");
    println!("cargo::rustc-link-arg=-Tlink.x");
    Ok(())
}
