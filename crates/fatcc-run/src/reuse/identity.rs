//! What a tool is made of, for the keys of work that has no footprint of its own.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, path_of};

use super::cache::Cache;
use crate::process::Launch;
use crate::program::variables::Overrides;

impl Cache<'_> {
    /// A program, and the libraries that it loads.
    pub(crate) fn parts_of(&self, program: &Path, variables: &Overrides) -> Option<Vec<PathBuf>> {
        // The dynamic loader lists what it would load, and runs nothing.
        let variables = [variables, &[("LD_TRACE_LOADED_OBJECTS".into(), "1".into())]].concat();
        let launch = Launch {
            program: program.to_owned(),
            args: vec!["--version".into()],
            variables,
            ..Launch::default()
        };
        let listing = self
            .asker
            .ask(Key::new("libraries"), &launch, &[], |output| io::Result::Ok(output?.stdout))
            .ok()?
            .value;
        let places =
            listing.lines().filter_map(|line| Some(line.split_once_str(" => ")?.1.rsplit_once_str(" (")?.0));
        Some([program].into_iter().chain(places.map(path_of)).map(Path::to_owned).collect())
    }

    /// The digest of those, wherever they are installed.
    pub(crate) fn identity_of(&self, program: &Path, variables: &Overrides) -> Option<Digest> {
        let parts = self.parts_of(program, variables)?;
        let digests = parts.iter().map(|part| self.files.digest(part)).collect::<Option<Vec<_>>>()?;
        Some(Key::new("tool").fields("part", digests).finish())
    }
}
