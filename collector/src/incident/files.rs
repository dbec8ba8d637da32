//! Writes a file whole or not at all, in a folder that others may read and write too.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

const DRAFT_SUFFIX: &str = ".draft";
/// No write takes this long, so an older draft is that of a collector that was killed.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);

/// If it fails, or the process or the machine stops, any earlier file at `path` is still whole.
pub(super) fn write_whole(dir: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o770).create(dir)?;
    let draft = dir.join(format!(".{:08x}{DRAFT_SUFFIX}", fastrand::u32(..)));
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o640).open(&draft)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| _ = fs::remove_file(&draft))?;
    // Not every file system can do this, and the file is in place either way.
    let _ = File::open(dir).and_then(|dir| dir.sync_all());
    Ok(())
}

/// It is no error if another collector has removed it first.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub(super) fn remove_abandoned_drafts(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let is_draft = entry.file_name().to_str().is_some_and(|it| it.starts_with('.') && it.ends_with(DRAFT_SUFFIX));
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if is_draft && age().is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = remove(&entry.path());
        }
    }
}
