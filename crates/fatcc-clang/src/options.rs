//! The choices that concern clang alone.

use std::path::{Path, PathBuf};

use fatcc_plan::Pack;

/// Does one of fatcc's own steps, from the paths of its inputs to the path of its output.
pub type Packer<'a> = &'a (dyn Fn(&Pack, &[PathBuf], &Path) -> Result<(), String> + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preambles {
    Off,
    /// They hold only the toolkit's, ROCm's and the standard library's headers.
    Toolchain,
    /// They hold the project's too, as a precompiled header would.
    Project,
    /// The same, under full debug information too, which then lacks the headers' `using` declarations.
    EvenWithDebugInfo,
    /// They hold the project's, and instantiate the templates that their inline functions need, and so miss what a source declares later.
    Eager,
}

#[derive(Clone, Copy)]
pub struct ClangOptions<'a> {
    pub packer: Packer<'a>,
    pub preambles: Preambles,
    /// Whether a build tool is running, so that more sources are likely to follow.
    pub in_build: bool,
}
