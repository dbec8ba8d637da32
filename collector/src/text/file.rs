//! Reads a file of bounded size as text.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use rlsp_yaml_parser::encoding::{self, EncodingError};
use rustix::fs::OFlags;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TextError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("larger than the limit of {} KiB; check that this is the right file", .0 / 1024)]
    TooLarge(usize),
    /// The file is not valid text. The number is the line of the first bad byte, where that is known.
    #[error("this is neither UTF-8 nor UTF-16; save the file as UTF-8")]
    NotText(Option<usize>),
}

/// The file may be UTF-8 or UTF-16, with or without a byte order mark.
pub(crate) fn read(path: &Path, max_bytes: usize) -> Result<String, TextError> {
    let mut bytes = Vec::new();
    // The limit is applied while reading, because a pipe or a device has no length in its metadata.
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Err(TextError::TooLarge(max_bytes));
    }
    encoding::decode(&bytes).map_err(|error| {
        let valid = bytes.utf8_chunks().next().filter(|_| error == EncodingError::InvalidBytes);
        TextError::NotText(valid.map(|chunk| chunk.valid().split('\n').count()))
    })
}

/// For a folder that others can write to, such as that of the segments. It follows no link and waits for no pipe.
pub(crate) fn open_in_shared_folder(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(path)
}
