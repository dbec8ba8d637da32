//! Text in a segment: UTF-8, eight bytes a word. A whole *text* is a word with the length in bytes, then those words.

use alloc::{string::String, vec::Vec};

use super::{Word, max};

pub(crate) const fn words_for(bytes: usize) -> usize {
    bytes.div_ceil(8)
}

/// The words that [`write`] needs.
pub(crate) const fn size_of(text: &str) -> usize {
    1 + words_for(text.len())
}

pub(crate) fn write_bytes(words: &[impl Word], text: &str) {
    for (word, chunk) in words.iter().zip(text.as_bytes().chunks(8)) {
        let mut bytes = [0; 8];
        bytes[..chunk.len()].copy_from_slice(chunk);
        word.set(u64::from_le_bytes(bytes));
    }
}

/// `None` if the length is past the format's limit or past `words`.
pub(crate) fn read_bytes(words: &[impl Word], len: u64) -> Option<String> {
    let len = usize::try_from(len).ok().filter(|&len| len <= max::NAME_BYTES)?;
    let words = words.get(..words_for(len))?;
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.get().to_le_bytes()).take(len).collect();
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes a text, and returns the words after it.
pub(crate) fn write<'a, W: Word>(words: &'a [W], text: &str) -> &'a [W] {
    words[0].set(text.len() as u64);
    write_bytes(&words[1..], text);
    &words[size_of(text)..]
}

/// Reads a text, and returns it with the words after it.
pub(crate) fn read<W: Word>(words: &[W]) -> Option<(String, &[W])> {
    let (len, rest) = words.split_first()?;
    let len = len.get();
    Some((read_bytes(rest, len)?, &rest[words_for(len as usize)..]))
}
