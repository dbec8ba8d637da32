//! The folder where segments meet their collectors: its default place, the files' names, and the leftovers.

use std::{
    format,
    fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    string::String,
    thread,
    time::{Duration, Instant},
    vec::Vec,
};

use super::read_only;
use crate::{hash, layout::header};

const SEGMENT: &str = "seg";
const DRAFT: &str = "draft";

/// How many ended segments are left for a collector that has yet to start.
const LEFTOVERS: usize = 4;
/// So many are left while they are young, however fast a crash loop turns.
const YOUNG_LEFTOVERS: usize = 8;
/// A running collector has opened any segment of this age.
const GRACE: Duration = Duration::from_secs(10);

/// The folder that apps and collectors use when none is named: the user's own, on tmpfs where the system has one.
pub fn default_dir() -> PathBuf {
    let shm = Path::new("/dev/shm");
    let parent = if shm.is_dir() { shm.into() } else { std::env::temp_dir() };
    parent.join(format!("actorscope-{}", rustix::process::geteuid().as_raw()))
}

/// Its parent is open to all, so anyone could have made the default folder first.
fn check_default(dir: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(dir)?;
    if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0 {
        return Ok(());
    }
    let (uid, mode) = (found.uid(), found.mode() & 0o7777);
    let problem = format!("it is not this user's private folder (owner {uid}, mode {mode:o}); remove it");
    Err(io::Error::new(io::ErrorKind::PermissionDenied, problem))
}

fn list(dir: &Path, extensions: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted)));
    paths.sort();
    Ok(paths)
}

/// The files in a folder that are named as segments are.
///
/// # Errors
/// If the folder cannot be listed, or is the [`default_dir`] and belongs to another user.
pub fn find_segments(dir: impl AsRef<Path>) -> io::Result<Vec<PathBuf>> {
    let dir = dir.as_ref();
    if dir == default_dir() {
        check_default(dir)?;
    }
    list(dir, &[SEGMENT])
}

/// Removes every ended segment, for a live one that has no room to grow. Returns whether there was any.
pub(crate) fn make_room(dir: &Path) -> bool {
    // Without the turn, a draft that is not locked may be one that was made a moment ago.
    sweep(dir, &[SEGMENT], true)
}

fn sweep(dir: &Path, extensions: &[&str], all: bool) -> bool {
    let age = |path: &Path| Some(fs::symlink_metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default());
    let mut ended: Vec<_> = (list(dir, extensions).unwrap_or_default().into_iter())
        .filter(|path| is_ours(path) && !is_live(path))
        .filter_map(|path| Some((has_exited(&path), age(&path)?, path)))
        .collect();
    // What a crash left is worth more than what a clean exit did.
    ended.sort();
    let is_unwanted = |nth: usize, age: Duration| all || nth >= YOUNG_LEFTOVERS || (nth >= LEFTOVERS && age > GRACE);
    let unwanted = ended.iter().enumerate().filter(|&(nth, &(_, age, _))| is_unwanted(nth, age));
    unwanted.filter(|(_, (.., path))| fs::remove_file(path).is_ok()).count() > 0
}

fn has_exited(path: &Path) -> bool {
    let mut mark = [0; 8];
    read_only::open(path).and_then(|file| file.read_exact_at(&mut mark, header::EXITED as u64 * 8)).is_ok()
        && mark != [0; 8]
}

/// Whether stores to a file here can be held up by a disk.
pub(crate) fn is_on_disk(dir: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statfs(dir).is_ok_and(|found| i128::from(found.f_type) != i128::from(libc::TMPFS_MAGIC));
    // Elsewhere there is no better place to suggest.
    #[cfg(not(target_os = "linux"))]
    return dir.as_os_str().is_empty();
}

/// The folder, held for one process's turn to choose its name and add its segment.
#[derive(Debug)]
pub(crate) struct FolderLock {
    dir: PathBuf,
    lock: File,
}

impl FolderLock {
    pub(crate) fn take(dir: &Path) -> io::Result<Self> {
        let is_default = dir == default_dir();
        DirBuilder::new().recursive(true).mode(if is_default { 0o700 } else { 0o770 }).create(dir)?;
        if is_default {
            check_default(dir)?;
        }
        let lock = File::open(dir)?;
        // Whoever has the turn may be frozen. Going on without it risks only a shared name, which collectors resolve.
        let deadline = Instant::now() + Duration::from_secs(1);
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(Self { dir: dir.into(), lock })
    }

    /// `process`, or with the lowest ordinal that no live process of this system has.
    ///
    /// The app chooses, rather than a collector, so that the name outlasts the collector and all readers agree on it.
    pub(crate) fn free_name(&self, system: &str, process: &str) -> io::Result<String> {
        let segments = list(&self.dir, &[SEGMENT])?;
        let mut name = String::from(process);
        for ordinal in 2.. {
            let stem = stem(system, &name);
            let is_namesake =
                |path: &&PathBuf| path.file_name().is_some_and(|n| n.to_string_lossy().starts_with(&stem));
            if !segments.iter().filter(is_namesake).any(|path| is_live(path)) {
                break;
            }
            name = format!("{process}-{ordinal}");
        }
        Ok(name)
    }

    /// Removes ended segments that no collector came for, so that they cannot pile up. Returns whether it removed any.
    pub(crate) fn sweep(&self, all: bool) -> bool {
        sweep(&self.dir, &[SEGMENT, DRAFT], all)
    }

    pub(crate) fn draft(&self, system: &str, process: &str) -> Draft {
        Draft(self.dir.join(format!("{}{:08x}.{DRAFT}", stem(system, process), hash::entropy() as u32)))
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough if a child was forked meanwhile.
        let _ = self.lock.unlock();
    }
}

/// A segment's file before it is complete. Collectors do not look at it, and it is removed unless it is published.
#[derive(Debug)]
pub(crate) struct Draft(PathBuf);

impl Draft {
    pub(crate) fn create(&self) -> io::Result<File> {
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&self.0)?;
        // Whatever the umask: a collector may be another user of the same group.
        file.set_permissions(Permissions::from_mode(0o640))?;
        file.lock()?;
        Ok(file)
    }

    pub(crate) fn publish(self) -> io::Result<PathBuf> {
        let path = self.0.with_extension(SEGMENT);
        fs::rename(&self.0, &path).map(|()| path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// What the file names of one system's process start with: a word for people, and a hash that is safe in a path.
fn stem(system: &str, process: &str) -> String {
    let word: String = system.chars().take(32).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("{word}-{:016x}-", hash::of_text(&format!("{}:{system}{process}", system.len())))
}

/// Whether a file is named as [`FolderLock::draft`] names them. The folder may hold other people's `.seg` files.
fn is_ours(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut parts = name.rsplit('-');
    [8, 16].iter().all(|&len| parts.next().is_some_and(|p| p.len() == len && p.bytes().all(|b| b.is_ascii_hexdigit())))
}

/// When in doubt, yes: that keeps a name from being shared and a file from being removed.
fn is_live(path: &Path) -> bool {
    let probe = read_only::open(path).and_then(|file| read_only::is_locked(&file));
    probe.unwrap_or_else(|error| error.kind() != io::ErrorKind::NotFound)
}
