//! Reads a file of bounded size as text, whether an editor saved it as UTF-8 or UTF-16.

use std::{fs::File, io::Read, path::Path};

use super::{ConfigError, error::Origin};

const MAX_BYTES: usize = 64 * 1024;

pub(super) fn read(path: &Path) -> Result<String, ConfigError> {
    let at = |line| Origin::File { path: Some(path.into()), line };
    let mut bytes = Vec::new();
    // The length in the metadata would not do: a pipe or a device has none.
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| at(None).error(format_args!("cannot be read: {error}; check the path and its permissions")))?;
    check_size(bytes.len()).map_err(|problem| at(None).error(problem))?;
    decode(&bytes).map_err(|line| at(line).error("this is neither UTF-8 nor UTF-16; save the file as UTF-8"))
}

pub(super) fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_BYTES {
        return Err(format!("larger than the limit of {} KiB; check that this is the right file", MAX_BYTES / 1024));
    }
    Ok(())
}

/// Fails with the line of the first bad byte, where that is known.
fn decode(bytes: &[u8]) -> Result<String, Option<usize>> {
    // Without a byte order mark, YAML tells UTF-16 by the zero half of its first character.
    let unit = match bytes {
        [0xFF, 0xFE, ..] | [_, 0, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] | [0, _, ..] => u16::from_be_bytes,
        _ => {
            return str::from_utf8(bytes)
                .map(str::to_owned)
                .map_err(|error| Some(bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count()));
        }
    };
    let (pairs, []) = bytes.as_chunks() else { return Err(None) };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().map_err(|_| None)
}
