//! The folder that is searched: the segments in it, and what cannot be read there.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use actorscope::read::{find_segments, is_on_disk};

use super::{
    proc::{FileId, OsProcess},
    section::{Gap, Section, shell_word, sudo},
};
use crate::{
    cli::dump::source::other_folders,
    source::{Folder, Segment, SourceSettings},
    text::format::plural,
};

pub(super) struct Searched {
    pub(super) dir: PathBuf,
    /// Oldest first.
    pub(super) segments: Vec<Found>,
    /// The files that are named as segments, and could not be read.
    refused: Vec<SegmentFile>,
    folder: Folder,
}

pub(super) struct Found {
    pub(super) segment: Segment,
    file: SegmentFile,
}

struct SegmentFile {
    path: PathBuf,
    /// `None` if it has been deleted.
    id: Option<FileId>,
}

impl SegmentFile {
    fn new(path: PathBuf) -> Self {
        Self { id: FileId::of(&path), path }
    }

    /// A segment's name has a random part, so it tells the file wherever its folder is mounted.
    fn is_of(&self, process: &OsProcess) -> bool {
        match &process.maps {
            Some(maps) => maps.segments.iter().any(|mapped| mapped.path.file_name() == self.path.file_name()),
            None => self.id.is_some_and(|id| process.locked.contains(&id)),
        }
    }
}

impl Found {
    pub(super) fn name(&self) -> String {
        let process = self.segment.handle.process();
        format!("{} on {}", process.actor_system(), process.name())
    }

    pub(super) fn is_of(&self, process: &OsProcess) -> bool {
        self.segment.is_running() && self.file.is_of(process)
    }

    /// Whether something other than its own app has deleted its file.
    pub(super) fn is_deleted(&self) -> bool {
        self.file.id.is_none() && self.segment.needs_file()
    }
}

impl Searched {
    pub(super) fn new(settings: &Arc<SourceSettings>) -> Self {
        let dir = settings.dir();
        let (listed, mut folder) = (find_segments(&dir).unwrap_or_default(), Folder::new(dir.clone()));
        let segments = Vec::from_iter(folder.scan().into_iter().map(|(path, handle)| Found {
            segment: Segment::new(settings.clone(), Some(path.clone()), handle),
            file: SegmentFile::new(path),
        }));
        let refused = listed.into_iter().filter(|path| segments.iter().all(|found| found.file.path != *path));
        Self { dir, refused: refused.map(SegmentFile::new).collect(), segments, folder }
    }

    pub(super) fn is_default(&self) -> bool {
        self.dir == actorscope::default_dir()
    }

    /// Whether an absolute path names this folder.
    pub(super) fn is_at(&self, dir: &Path) -> bool {
        [path::absolute(&self.dir), self.dir.canonicalize()].iter().flatten().any(|own| own == dir)
    }

    /// Whether it is certain that no app is running here.
    pub(super) fn is_idle(&self) -> bool {
        self.folder.read_errors().is_empty() && !self.segments.iter().any(|found| found.segment.is_running())
    }

    /// Whether the process's segment is here, be it readable or not.
    pub(super) fn has_file_of(&self, process: &OsProcess) -> bool {
        self.segments.iter().any(|found| found.is_of(process)) || self.refused_file_of(process).is_some()
    }

    pub(super) fn refused_file_of(&self, process: &OsProcess) -> Option<&Path> {
        self.refused.iter().find(|file| file.is_of(process)).map(|file| &*file.path)
    }

    pub(super) fn section(&self) -> Section {
        let (errors, unreadable) = (self.folder.read_errors(), self.folder.unreadable());
        let read = plural(self.segments.len() as u64, "segment", "segments");
        let state = match unreadable {
            0 if !errors.is_empty() => "cannot be read".into(),
            0 if self.segments.is_empty() && !self.dir.exists() => "does not exist".into(),
            0 => read,
            _ => format!("{read}, and {} that cannot be read", plural(unreadable, "file", "files")),
        };
        let mut section = Section::new(format!("Folder {}: {state}", self.dir.display()));
        errors.iter().for_each(|error| section.gap(Gap::of_message(error)));
        if is_on_disk(&self.dir) {
            section.note(Gap::new(
                "it is not on tmpfs, so a busy disk can pause the apps",
                "point ACTORSCOPE_DIR at tmpfs",
            ));
        }
        section
    }

    /// Names the other users' folders, which are all that shows of their apps if those have no watched task.
    pub(super) fn note_other_folders(&self, section: &mut Section, is_known: impl Fn(&Path) -> bool) {
        for dir in other_folders(&self.dir).into_iter().filter(|dir| !is_known(dir) && !self.is_at(dir)) {
            let command = format!("actorscope doctor --dir {}", shell_word(&dir));
            section.note(match (dir.read_dir(), fs::metadata(&dir).map(|found| found.uid())) {
                (Err(_), Ok(owner)) => Gap::new(
                    format!("{} belongs to user {owner}", dir.display()),
                    format!("run `{} {command}`", sudo(owner)),
                ),
                _ => Gap::new(format!("{} was not searched", dir.display()), format!("run `{command}`")),
            });
        }
    }
}
