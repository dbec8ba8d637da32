//! The command line and the exit status, through semihosting. A panic prints its message and exits with 1.

use cortex_m_semihosting::{debug, nr, syscall1};

/// Whether the command line ends with this word.
pub fn was_given(word: &str) -> bool {
    let mut line = [0u8; 512];
    let mut block = [line.as_mut_ptr() as usize, line.len()];
    // SAFETY: the host writes at most that many bytes to `line`, and their number to `block`.
    let status = unsafe { syscall1(nr::GET_CMDLINE, block.as_mut_ptr() as usize) };
    assert_eq!(status, 0, "the command line is too long; run from a shorter path");
    line[..block[1]].ends_with(word.as_bytes())
}

pub fn exit_with_success() {
    debug::exit(debug::EXIT_SUCCESS);
}
