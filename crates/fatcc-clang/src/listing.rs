//! The compiler's lists of the files that it read.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::Worker;
use fatcc_headers::depfile;

/// The list of headers is written as the compiler goes, so it survives an early end. The depfile comes
/// last, and also has the headers that were only asked about.
pub(crate) struct Listing {
    depfile: PathBuf,
    headers: PathBuf,
}

impl Listing {
    pub(crate) fn new(worker: &Worker<'_>) -> Self {
        let listing = Self { depfile: worker.own_path("d"), headers: worker.own_path("headers") };
        let _ = (fs::remove_file(&listing.depfile), fs::remove_file(&listing.headers));
        listing
    }

    /// For a depfile without the system's headers.
    pub(crate) fn user_depfile_flags(&self) -> Vec<OsString> {
        vec!["-MT".into(), "pass".into(), "-dependency-file".into(), self.depfile.clone().into()]
    }

    pub(crate) fn depfile_flags(&self) -> Vec<OsString> {
        [vec!["-sys-header-deps".into()], self.user_depfile_flags()].concat()
    }

    pub(crate) fn flags(&self) -> Vec<OsString> {
        let headers =
            ["-fshow-skipped-includes".into(), "-header-include-file".into(), self.headers.clone().into()];
        [&self.depfile_flags()[..], &headers].concat()
    }

    pub(crate) fn has_depfile(&self) -> bool {
        self.depfile.exists()
    }

    /// Each header as the compiler spelled it.
    pub(crate) fn included(&self) -> Vec<PathBuf> {
        read(&self.headers).lines().map(|line| path_of(&unescaped(line)).to_owned()).collect()
    }

    pub(crate) fn prerequisites(&self) -> Vec<Vec<u8>> {
        depfile::prerequisites(&read(&self.depfile))
    }

    /// Every file, in the order of the depfile if there is one, and spelled as the compiler found it.
    pub(crate) fn files(&self, source: &Path) -> Vec<PathBuf> {
        let included = self.included();
        let spellings = || [source].into_iter().chain(included.iter().map(PathBuf::as_path));
        let mut by_name: HashMap<Vec<u8>, &Path> = HashMap::new();
        for path in spellings() {
            by_name.entry(as_in_depfile(path)).or_insert(path);
        }
        let names = self.prerequisites();
        let listed = names.iter().map(|name| by_name.get(name).copied().unwrap_or(path_of(name)));
        distinct(listed.chain(spellings()).map(Path::to_owned))
    }
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_default()
}

fn unescaped(name: &[u8]) -> Vec<u8> {
    name.replace("\\\"", "\"").replace("\\\\", "\\")
}

pub(crate) fn without_dot(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"./") {
        path = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    path
}

/// A path as clang writes it in a depfile, where even on Linux a backslash becomes a slash.
pub(crate) fn as_in_depfile(path: &Path) -> Vec<u8> {
    without_dot(bytes_of(path)).replace("\\", "/")
}

pub(crate) fn distinct(files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    files.filter(|path| seen.insert(without_dot(bytes_of(path)).to_vec())).collect()
}
