//! The settings that a file may have.

/// What a key takes. A variable has the same value as text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A string, a number or a boolean.
    Plain,
    /// That, or a list of them.
    List,
    /// It counts from the file's folder.
    Path,
    /// A name on `PATH`, or a path.
    Program,
    Url,
    Secret,
}

/// Each is a variable's name in lower case, without `FATCC_`.
pub(crate) const KEYS: [(&str, Shape); 20] = [
    ("archs", Shape::List),
    ("codegen", Shape::Plain),
    ("clang", Shape::Program),
    ("jobs", Shape::Plain),
    ("memory", Shape::Plain),
    ("timeout", Shape::Plain),
    ("cache", Shape::Plain),
    ("cache_dir", Shape::Path),
    ("cache_size", Shape::Plain),
    ("observe", Shape::Plain),
    ("preamble", Shape::Plain),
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
