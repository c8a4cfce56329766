//! The names that a precompiled header gives to files. It makes each of them absolute.

use std::path::{Path, PathBuf};

use fatcc_cache::bytes_of;

/// The name of the file that holds a preamble's lines. The compiler is told of it with `-remap-file`; there is no such file.
pub(super) const PREAMBLE: &str = "__fatcc_preamble.h";

/// A path as a precompiled header remembers it.
pub(super) fn as_precompiled(path: &Path, folder: &Path) -> PathBuf {
    folder.join(path).components().collect()
}

#[derive(Clone)]
pub(super) struct Renamed {
    pub precompiled: PathBuf,
    pub plain: PathBuf,
}

/// Each of `files` that a precompiled header remembers under another name.
pub(super) fn renamed<'a>(files: impl IntoIterator<Item = &'a PathBuf>, folder: &Path) -> Vec<Renamed> {
    let both = files
        .into_iter()
        .map(|file| Renamed { precompiled: as_precompiled(file, folder), plain: file.clone() });
    both.filter(|file| bytes_of(&file.precompiled) != bytes_of(&file.plain)).collect()
}
