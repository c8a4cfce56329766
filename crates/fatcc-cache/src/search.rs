//! Where clang looks for a header, and what it then calls it.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_headers::Include;

use crate::{bytes_of, path_of};

/// The folders that one compile searches, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchPath {
    /// `-iquote`.
    pub quoted: Vec<PathBuf>,
    /// `-I`.
    pub user: Vec<PathBuf>,
    /// `-isystem` and the compiler's own.
    pub system: Vec<PathBuf>,
}

/// Where a header is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// Spelled as clang spells it.
    pub path: PathBuf,
    /// Whether a system folder gave it.
    pub system: bool,
    /// Whether the folder of the including file gave it.
    pub beside: bool,
}

/// The folder of a file as clang spells it: `.` if the path has none.
pub fn folder_of(file: &Path) -> &Path {
    match bytes_of(file).rsplit_once_str("/") {
        Some((b"", _)) => Path::new("/"),
        Some((folder, _)) => path_of(folder),
        None => Path::new("."),
    }
}

/// The file `name` in the folder of `file`.
pub fn beside(file: &Path, name: &[u8]) -> PathBuf {
    folder_of(file).join(path_of(name))
}

impl SearchPath {
    /// The folders for a name, each with whether it is a system folder.
    pub fn folders(&self, angled: bool) -> impl Iterator<Item = (&Path, bool)> {
        // clang ignores -I of a folder that is also a system folder.
        let user = self
            .quoted
            .iter()
            .filter(move |_| !angled)
            .chain(self.user.iter().filter(|folder| !self.system.contains(folder)));
        user.map(|folder| (folder.as_path(), false))
            .chain(self.system.iter().map(|folder| (folder.as_path(), true)))
    }

    /// The header that `includer` gets for an include.
    pub fn find(&self, include: &Include, includer: &Path) -> Option<Found> {
        let near = (!include.angled).then(|| Found {
            path: beside(includer, &include.name),
            system: false,
            beside: true,
        });
        let far = self.folders(include.angled).map(|(folder, system)| Found {
            path: folder.join(path_of(&include.name)),
            system,
            beside: false,
        });
        near.into_iter().chain(far).find(|found| found.path.is_file())
    }

    /// Whether the innermost searched folder that holds `file` is a system folder.
    pub fn is_system(&self, file: &Path) -> bool {
        let holders = self.folders(false).filter(|(folder, _)| file.starts_with(folder));
        holders.max_by_key(|(folder, _)| folder.as_os_str().len()).is_some_and(|(_, system)| system)
    }
}
