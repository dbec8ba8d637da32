//! What an input's words mean, the inputs to start from, and how they are changed.
//!
//! ```text
//! word 0  mode   1..33  steps, each an action with a place in its high bits, then a value   33..  the segment
//! ```

use std::{fs, path::Path};

use crate::{
    clock,
    kit::{USED, busy_segment, bytes_of},
};

const STEPS: usize = 16;
pub const SCRIPT_WORDS: usize = 1 + 2 * STEPS;

// The bits of the mode.
/// The file is locked at first, as a live app's is.
pub const IS_LIVE: u64 = 1;
/// The collector finds the file by itself, and so writes a report of a crash.
pub const IS_IN_FOLDER: u64 = 2;
/// The collector's limits are so low that a small segment reaches them.
pub const IS_CRAMPED: u64 = 4;

// The actions. Any other does nothing.
pub const SET: u8 = 1;
pub const ADD: u8 = 2;
/// Lets the value pass in milliseconds, and polls.
pub const POLL: u8 = 3;
/// Like `POLL`, but the collector does only what is due.
pub const TICK: u8 = 4;
pub const UNLOCK: u8 = 5;
pub const CUT: u8 = 6;

const PLACE_SHIFT: u32 = 8;

/// Each step's action, place and value.
pub fn steps(script: &[u64]) -> impl Iterator<Item = (u8, u64, u64)> {
    script[1..]
        .as_chunks()
        .0
        .iter()
        .map(|&[first, value]| (first as u8, u64::from((first >> PLACE_SHIFT) as u16), value))
}

pub fn words_of(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

/// Real segments, in every mode. Some get their later blocks while they are being read.
pub fn write_seeds(corpus: &Path, scratch: &Path) {
    for ring_capacity in [8, 64] {
        clock::reset();
        let whole = busy_segment(scratch, ring_capacity);
        // A block's first word holds its length in the bits above its kind.
        let after = |start: usize| start + (whole[start] >> 16) as usize;
        let used_at_first = if ring_capacity == 8 { whole.len() } else { after(after(16)) };
        for mode in 0..8 {
            let mut words = vec![mode];
            for (action, place, value) in [
                (POLL, 0, 250),
                (SET, USED as u64, whole[USED]),
                (POLL, 0, 10_000),
                (ADD, 0, 0),
                (POLL, 0, 250),
                (ADD, 0, 0),
                (TICK, 0, 70_000),
                (UNLOCK, 0, 0),
            ] {
                words.extend([u64::from(action) | place << PLACE_SHIFT, value]);
            }
            words.resize(SCRIPT_WORDS, 0);
            words.extend(&whole);
            words[SCRIPT_WORDS + USED] = used_at_first as u64;
            fs::write(corpus.join(format!("seed-{ring_capacity}-{mode}")), bytes_of(&words)).unwrap();
        }
    }
}

/// Mutates an input word by word. libFuzzer's own mutator would mostly misalign the words, or change those that are
/// never read.
pub fn mutate(bytes: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (mut rng, mut words) = (fastrand::Rng::with_seed(seed.into()), words_of(&bytes[..size]));
    if words.len() <= SCRIPT_WORDS || size > max_size || rng.u8(..32) == 0 {
        return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    }
    let lines = words[SCRIPT_WORDS..].chunks(8).enumerate().filter(|(_, line)| line.iter().any(|&word| word != 0));
    let used = Vec::from_iter(lines.flat_map(|(nth, line)| (0..line.len()).map(move |word| nth * 8 + word)));
    for _ in 0..rng.usize(1..=4) {
        let [place, other] = [(); 2].map(|()| rng.choice(&used).copied().unwrap_or(0));
        let (word, other) = (SCRIPT_WORDS + place, SCRIPT_WORDS + other);
        let (old, bit) = (words[word], 1 << rng.u32(..64));
        let mut guided = old.to_ne_bytes();
        libfuzzer_sys::fuzzer_mutate(&mut guided, 8, 8);
        let values = [
            u64::from_ne_bytes(guided),
            words[other],
            old ^ bit,
            old.wrapping_add(bit),
            old | bit.wrapping_neg(),
            old & (bit - 1),
            bit.wrapping_sub(rng.u64(..2)),
            u64::MAX - rng.u64(..4),
            rng.u64(..600),
        ];
        let value = values[rng.usize(..values.len())];
        match rng.u8(..16) {
            0 => words[0] = rng.u64(..8),
            1..=5 => {
                let step = 1 + 2 * rng.usize(..STEPS);
                words[step..step + 2].copy_from_slice(&[rng.u64(..8) | (place as u64) << PLACE_SHIFT, value]);
            }
            // Copying whole lines makes more slots and blocks, some of them duplicates.
            6..=7 => {
                let (from, length) = (word - place % 8, 8 * rng.usize(1..=8));
                let to = SCRIPT_WORDS + rng.usize(..words.len() - SCRIPT_WORDS) / 8 * 8;
                let length = length.min(words.len() - from.max(to));
                words.copy_within(from..from + length, to);
            }
            _ => words[word] = value,
        }
    }
    bytes[..words.len() * 8].copy_from_slice(&bytes_of(&words));
    size
}
