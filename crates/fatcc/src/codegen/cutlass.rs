//! Under clang, CUTLASS's TMA kernels lose `__grid_constant__`, and those for sm_100 and later are left out.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::path_of;

/// Whether a source or its headers include it, under any condition.
pub(super) fn is_included_by(source: &Path, folders: &[PathBuf]) -> bool {
    let find = |name: &[u8], beside: Option<&Path>| {
        let folders = beside.and_then(Path::parent).into_iter().chain(folders.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(path_of(name))).find(|path| path.is_file())
    };
    // Headers are read only when it is within reach.
    let mut unread = Vec::from_iter(find(b"cutlass/cutlass.h", Some(source)).map(|_| source.to_owned()));
    let mut seen = BTreeSet::new();
    while let Some(file) = unread.pop() {
        // A pipe can be read only once, and that is for the compiler.
        if !file.is_file() || !seen.insert(file.canonicalize().ok()) {
            continue;
        }
        for include in fatcc_headers::scan(&fs::read(&file).unwrap_or_default()).includes {
            if include.name.starts_with(b"cutlass/") || include.name.starts_with(b"cute/") {
                return true;
            }
            unread.extend(find(&include.name, (!include.angled).then_some(&file)));
        }
    }
    false
}
