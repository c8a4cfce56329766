//! Whether a path has led to the same place all through a compile.
//!
//! A file's own stamp does not show that a link on the way to it was retargeted, or a folder renamed.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::stamp::{Moment, Stamp};

/// The kernel gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// The folders on the way to some places, as they were before a compile.
///
/// A folder that gains files has the same stamp as one that was swapped and then gained files. Only a
/// look beforehand tells them apart, so give it every folder that the build is likely to write in.
#[derive(Debug, Default)]
pub struct Routes(HashMap<PathBuf, Stamp>);

impl Routes {
    /// Looks at the way to each of these places.
    pub fn to<'a>(places: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut seen = HashMap::new();
        let mut walk = Walk::new(|path: &Path, stamp: Stamp, _| {
            seen.insert(path.to_owned(), stamp);
            true
        });
        places.into_iter().for_each(|place| _ = walk.resolve(place, 0));
        Self(seen)
    }

    /// Whether each of these paths leads where it has led since `since`.
    pub(crate) fn held_still<'a>(&self, mut paths: impl Iterator<Item = &'a Path>, since: Moment) -> bool {
        let mut walk = Walk::new(|path: &Path, stamp: Stamp, kind: fs::FileType| {
            let before = self.0.get(path);
            if before.is_some_and(|before| !before.same_file(stamp)) {
                return false;
            }
            if !stamp.changed_since(since) {
                return true;
            }
            let parent_is_quiet = || {
                let parent = Stamp::of(path.parent().unwrap_or(path));
                parent.is_some_and(|parent| !parent.changed_since(since))
            };
            kind.is_dir() && ((before.is_some() && stamp.last_change_was_a_write()) || parent_is_quiet())
        });
        paths.all(|path| walk.resolve(path, 0).is_some())
    }
}

/// Follows paths as the kernel does, and shows `accept` each folder and link on the way, once.
struct Walk<F> {
    accept: F,
    /// The path without links for each that has been followed.
    resolved: HashMap<PathBuf, PathBuf>,
}

impl<F: FnMut(&Path, Stamp, fs::FileType) -> bool> Walk<F> {
    fn new(accept: F) -> Self {
        Self { accept, resolved: HashMap::new() }
    }

    /// `None` if a step was not accepted.
    fn resolve(&mut self, path: &Path, links: usize) -> Option<PathBuf> {
        if let Some(known) = self.resolved.get(path) {
            return Some(known.clone());
        }
        let mut parts = path.components();
        let resolved = match parts.next_back() {
            None | Some(Component::CurDir) => PathBuf::from("."),
            Some(Component::RootDir | Component::Prefix(_)) => PathBuf::from("/"),
            Some(Component::ParentDir) => self.resolve(parts.as_path(), links)?.join(".."),
            Some(Component::Normal(name)) => {
                let folder = self.resolve(parts.as_path(), links)?;
                self.step(&folder, folder.join(name), links)?
            }
        };
        self.resolved.insert(path.to_owned(), resolved.clone());
        Some(resolved)
    }

    fn step(&mut self, folder: &Path, entry: PathBuf, links: usize) -> Option<PathBuf> {
        let Some(found) = entry.symlink_metadata().ok().filter(|found| !found.is_file()) else {
            return Some(entry);
        };
        if !(self.accept)(&entry, Stamp::from_metadata(&found), found.file_type()) {
            return None;
        }
        match fs::read_link(&entry) {
            Ok(target) if links < MAX_LINKS => self.resolve(&folder.join(target), links + 1),
            _ => Some(entry),
        }
    }
}
