//! Making a precompiled header of a prefix, and beginning a compile with it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, bytes_of, path_of};
use fatcc_exec::{Failure, Finished, Worker};

use super::names::{PREAMBLE, as_precompiled};
use super::prefix::Prefix;
use crate::invocation::Invocation;

/// Text that the compiler takes for a file beside the source.
pub(super) struct VirtualFile {
    pub name: PathBuf,
    contents: PathBuf,
}

impl VirtualFile {
    pub(super) fn new(worker: &Worker<'_>, name: PathBuf, text: &[u8]) -> Result<Self, Failure> {
        let contents = worker.own_path(&format!("{:.16}.h", Digest::of(text).to_string()));
        fs::write(&contents, text).map_err(|error| Failure::file(&contents, &error))?;
        Ok(Self { name, contents })
    }

    /// The lines of a prefix are beside the source only if that matters, so that more sources can share them.
    pub(super) fn name_for(prefix: &Prefix, source: &Path) -> PathBuf {
        if prefix.folder(source).is_some() { source.with_file_name(PREAMBLE) } else { PREAMBLE.into() }
    }

    pub(super) fn of(worker: &Worker<'_>, prefix: &Prefix, source: &Path) -> Result<Self, Failure> {
        Self::new(worker, Self::name_for(prefix, source), &prefix.text())
    }

    /// Runs the compiler with this as its main file.
    pub(super) fn compile(
        &self,
        invocation: &Invocation<'_>,
        worker: &mut Worker<'_>,
        activity: &'static str,
        words: Vec<Vec<u8>>,
        more: impl IntoIterator<Item = OsString>,
    ) -> Result<Finished, Failure> {
        let mut launch = invocation.cc1.launch(words);
        let remapping = [bytes_of(&self.name), b";", bytes_of(&self.contents)].concat();
        launch.args.extend(more);
        launch.args.extend(["-remap-file".into(), path_of(&remapping).into()]);
        launch.args.extend(["-x".into(), invocation.language.name().into(), self.name.clone().into()]);
        worker.run_to_end(activity, &launch)
    }

    pub(super) fn precompile(
        &self,
        invocation: &Invocation<'_>,
        worker: &mut Worker<'_>,
        output: &Path,
        is_eager: bool,
    ) -> Result<Finished, Failure> {
        let more = ["-emit-pch".into(), "-fno-pch-timestamp".into(), "-o".into(), output.into()];
        let more = more.into_iter().chain(is_eager.then(|| "-fpch-instantiate-templates".into()));
        self.compile(invocation, worker, "preamble", invocation.cc1.for_preamble(), more)
    }

    /// The flags that load `precompiled`, which was made of this, in place of the first `skipped` bytes of a source.
    /// `None` if a path is not text.
    pub(super) fn load_flags(
        &self,
        precompiled: &Path,
        skipped: usize,
        folder: &Path,
    ) -> Option<Vec<OsString>> {
        // The compiler reads a preamble's lines again to follow a source position, so they must seem to exist.
        let name = as_precompiled(&self.name, folder);
        let file = serde_json::json!({ "type": "file", "name": name.to_str()?, "external-contents": self.contents.to_str()? });
        let overlay = self.contents.with_extension("json");
        let description = serde_json::json!({ "version": 0, "use-external-names": false, "roots": [file] });
        fs::write(&overlay, description.to_string()).ok()?;
        // -fno-validate-pch would also make the compiler forget the value of __COUNTER__.
        let mut flags =
            vec!["-include-pch".into(), precompiled.into(), "-ivfsoverlay".into(), overlay.into()];
        flags.extend((skipped > 0).then(|| format!("-preamble-bytes={skipped},1").into()));
        Some(flags)
    }
}
