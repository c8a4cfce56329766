//! The settings that a file may have.

use std::env;
use std::path::{Path, PathBuf};

/// What a key takes. A variable has the same value as text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A string, a number or a boolean.
    Plain,
    /// That, or a list of them.
    List,
    /// It counts from the file's folder.
    Path,
    /// A list of those, or `auto`.
    Folders,
    /// A name on `PATH`, or a path.
    Program,
    Url,
    Secret,
}

/// Each is a variable's name in lower case, without `FATCC_`.
pub(crate) const KEYS: [(&str, Shape); 23] = [
    ("archs", Shape::List),
    ("only_archs", Shape::List),
    ("codegen", Shape::Plain),
    ("clang", Shape::Program),
    ("jobs", Shape::Plain),
    ("memory", Shape::Plain),
    ("timeout", Shape::Plain),
    ("cache", Shape::Plain),
    ("cache_dir", Shape::Path),
    ("cache_size", Shape::Plain),
    ("base_dir", Shape::Folders),
    ("observe", Shape::Plain),
    ("preamble", Shape::Plain),
    ("skip_optimiser", Shape::Plain),
    ("verify", Shape::Plain),
    ("remote_cache", Shape::Url),
    ("remote_cache_token", Shape::Secret),
    ("remote_exec", Shape::Url),
    ("remote_exec_headers", Shape::Secret),
    ("remote_placement", Shape::Plain),
    ("gpu_timeout", Shape::Plain),
    ("kfd_topology", Shape::Path),
    ("runtime_dir", Shape::Path),
];

pub(crate) fn variable_of(key: &str) -> String {
    format!("FATCC_{}", key.to_ascii_uppercase())
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Codegen {
    Clang,
    Nvcc,
}

impl Codegen {
    pub(super) const EXPECTED: &str = "clang or nvcc";

    pub(super) fn named(text: &str) -> Option<Self> {
        [Self::Clang, Self::Nvcc].into_iter().find(|known| known.name().eq_ignore_ascii_case(text))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Clang => "clang",
            Self::Nvcc => "nvcc",
        }
    }
}

/// An item of `base_dir`.
#[derive(Clone, PartialEq)]
pub(crate) enum BaseDir {
    Auto,
    Folder(PathBuf),
}

impl BaseDir {
    pub(super) fn all_in(list: &Path) -> Vec<Self> {
        let read =
            |folder: PathBuf| if folder.as_os_str() == "auto" { Self::Auto } else { Self::Folder(folder) };
        env::split_paths(list).filter(|folder| !folder.as_os_str().is_empty()).map(read).collect()
    }
}
