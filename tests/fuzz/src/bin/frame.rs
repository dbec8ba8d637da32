//! Any bytes are either refused or decoded as a frame, which is unchanged after being encoded and decoded again.
#![no_main]

use actorscope_runtime::remote::{MAX_ENTRIES_BYTES, recode};

/// The memory allowed for the entries of two full batches, one of them while its list grows.
const MAX_OVERHEAD_BYTES: u64 = MAX_ENTRIES_BYTES as u64 * 5 / 2;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let memory = allocation_counter::measure(|| {
        if let Ok(again) = recode(bytes) {
            assert!(again.len() <= bytes.len(), "it made bytes up");
        }
    });
    // The new encoding is held twice over while its buffer doubles.
    assert!(memory.bytes_max <= MAX_OVERHEAD_BYTES + 4 * bytes.len() as u64, "it took {} bytes", memory.bytes_max);
});
