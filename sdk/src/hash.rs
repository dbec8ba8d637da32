//! The two hashes that the SDK needs. Their results are stored in names and golden traces, so they never change.

/// Well-spread bits from a counter, by the output function of wyrand.
#[inline]
pub(crate) fn of_number(number: u64) -> u64 {
    let state = number.wrapping_mul(0x2d35_8dcc_aa6c_78a5);
    let product = u128::from(state) * u128::from(state ^ 0x8bb8_4b93_962e_acc9);
    (product >> 64) as u64 ^ product as u64
}

/// 64-bit FNV-1a.
pub(crate) fn of_text(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// A number that differs from call to call, and between a process and its forks.
#[cfg(feature = "std")]
pub(crate) fn entropy() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one((std::process::id(), crate::clock::unix_time_ns()))
}
