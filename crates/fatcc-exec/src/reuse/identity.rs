//! What a tool is made of, for the keys of work that has no footprint of its own.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, path_of};

use super::cache::Cache;
use crate::environment::Overrides;
use crate::process::Launch;

impl Cache<'_> {
    pub(crate) fn parts_of(&self, program: &Path, variables: &Overrides) -> Option<Vec<PathBuf>> {
        // The dynamic loader lists what it would load, and runs nothing.
        let mut launch =
            Launch { variables: variables.clone(), ..Launch::new(program, vec!["--version".into()]) };
        launch.variables.set.push(("LD_TRACE_LOADED_OBJECTS".into(), "1".into()));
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
    pub fn identity_of(&self, program: &Path, variables: &Overrides) -> Option<Digest> {
        let parts = self.parts_of(program, variables)?;
        let digests = parts.iter().map(|part| self.files.digest(part)).collect::<Option<Vec<_>>>()?;
        Some(Key::new("tool").fields("part", digests).finish())
    }
}
