//! Where clang looks for a header, and what it then calls it. This chooses preambles; no cached result rests on it.

use std::path::{Path, PathBuf};

use fatcc_cache::{folder_of, path_of};
use fatcc_headers::Include;

/// The folders that one compile searches, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SearchPath {
    /// `-iquote`.
    pub quoted: Vec<PathBuf>,
    /// `-I`.
    pub user: Vec<PathBuf>,
    /// `-isystem` and the compiler's own.
    pub system: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FoundHeader {
    /// Spelled as clang spells it.
    pub path: PathBuf,
    /// Whether a system folder gave it.
    pub system: bool,
    /// Whether the folder of the including file gave it.
    pub beside: bool,
}

pub(crate) fn beside(file: &Path, name: &[u8]) -> PathBuf {
    folder_of(file).join(path_of(name))
}

impl SearchPath {
    pub(crate) fn folders(&self, angled: bool) -> impl Iterator<Item = (&Path, bool)> {
        // clang ignores -I of a folder that is also a system folder.
        let user = self
            .quoted
            .iter()
            .filter(move |_| !angled)
            .chain(self.user.iter().filter(|folder| !self.system.contains(folder)));
        user.map(|folder| (folder.as_path(), false))
            .chain(self.system.iter().map(|folder| (folder.as_path(), true)))
    }

    pub(crate) fn find(&self, include: &Include, includer: &Path) -> Option<FoundHeader> {
        let near = (!include.angled).then(|| FoundHeader {
            path: beside(includer, &include.name),
            system: false,
            beside: true,
        });
        let far = self.folders(include.angled).map(|(folder, system)| FoundHeader {
            path: folder.join(path_of(&include.name)),
            system,
            beside: false,
        });
        near.into_iter().chain(far).find(|found| found.path.is_file())
    }

    /// Whether the innermost searched folder that holds `file` is a system folder.
    pub(crate) fn is_system(&self, file: &Path) -> bool {
        let holders = self.folders(false).filter(|(folder, _)| file.starts_with(folder));
        holders.max_by_key(|(folder, _)| folder.as_os_str().len()).is_some_and(|(_, system)| system)
    }
}
