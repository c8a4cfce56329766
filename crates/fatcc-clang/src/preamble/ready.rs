//! A preamble, ready for one source.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint};
use fatcc_journal::Micros;

use super::audit;
use super::doubt::Doubt;
use super::names::{PREAMBLE, Renamed, renamed};
use super::prefix::Prefix;
use super::record::Built;
use super::wording::Wording;
use super::worth::Candidate;
use crate::cc1::{Cc1, WERROR};
use crate::invocation::Invocation;
use crate::listing::{Listing, as_in_depfile, distinct, without_dot};

pub(crate) struct Preamble {
    pub key: Digest,
    built: Built,
    prefix: Prefix,
    /// Whether it was built from other lines than the prefix has.
    is_synonym: bool,
    flags: Vec<OsString>,
    files: Vec<PathBuf>,
    renamed: Vec<Renamed>,
    /// What `__builtin_FILE` would give for those files, and a plain compile would not.
    wrong_names: Vec<Vec<u8>>,
    /// Every name of every file in it, as a depfile has it.
    held: HashSet<Vec<u8>>,
}

impl Preamble {
    /// `flags` load it, and `folder` is the working folder.
    pub(super) fn new(
        invocation: &Invocation<'_>,
        key: Digest,
        built: Built,
        Candidate { prefix, model, .. }: Candidate,
        flags: Vec<OsString>,
        folder: &Path,
    ) -> Self {
        let cc1 = &invocation.cc1;
        let files = built.files();
        let renamed = renamed(&files, folder);
        let mut wrong_names = Vec::new();
        // Under FATCC_PREAMBLE=debug the names are bound to be in the debug information.
        for file in renamed.iter().filter(|_| cc1.debug_info().is_none()) {
            let name = cc1.as_file_macro(&file.precompiled);
            if name != without_dot(&cc1.as_file_macro(&file.plain)) {
                wrong_names.push(name);
            }
        }
        let held = files
            .iter()
            .chain(renamed.iter().map(|file| &file.precompiled))
            .map(|file| as_in_depfile(file))
            .collect();
        Self { key, built, prefix, is_synonym: model.is_some(), flags, files, renamed, wrong_names, held }
    }

    pub(crate) fn flags(&self) -> Vec<OsString> {
        self.flags.clone()
    }

    pub(crate) fn saves(&self) -> Micros {
        self.built.saves
    }

    pub(crate) fn footprint(&self) -> &Footprint {
        &self.built.footprint
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        self.held.contains(&as_in_depfile(path)) || path.ends_with(PREAMBLE)
    }

    /// All the files of a compile that began with it, in the order in which a plain compile would have met them.
    pub(crate) fn files_with(&self, source: &Path, later: &[PathBuf]) -> Vec<PathBuf> {
        let mut early: Vec<(usize, &PathBuf)> = Vec::new();
        for (index, line) in self.prefix.lines.iter().enumerate() {
            early.extend(line.origin.iter().skip(1).map(|(entered, _)| (index + 1, entered)));
        }
        early.extend(self.built.first_lines.iter().copied().zip(&self.files));
        early.sort_by_key(|&(line, _)| line);
        let later = later.iter().filter(|file| !self.holds(file));
        distinct(
            [source.to_owned()]
                .into_iter()
                .chain(early.into_iter().map(|(_, file)| file).chain(later).cloned()),
        )
    }

    /// Checks the unoptimised IR of a compile that began with it.
    pub(crate) fn audit_ir(&self, cc1: &Cc1, ir: &[u8]) -> Result<(), Doubt> {
        if ir.contains_str(PREAMBLE) || self.wrong_names.iter().any(|name| ir.contains_str(name)) {
            return Err(Doubt::HeaderName);
        }
        audit::check_ir(ir, cc1, &self.built.facts)
    }

    /// Checks the text that followed it. Returns the compile's messages as a plain one would have worded them.
    pub(crate) fn audit_rest(
        &self,
        invocation: &Invocation<'_>,
        listing: &Listing,
        stderr: &[u8],
    ) -> Result<Vec<u8>, Doubt> {
        let Invocation { cc1, source, .. } = invocation;
        if self.is_synonym && stderr.contains_str(PREAMBLE) {
            return Err(Doubt::MessagePointsIntoIt);
        }
        let wording = Wording { prefix: &self.prefix, renamed: &self.renamed, early: &self.built.stderr };
        let stderr = wording.as_if_plain(stderr)?;
        if cc1.has(WERROR) && stderr.contains_str("warning: ") {
            return Err(Doubt::Warned);
        }
        for file in listing.files(source).iter().filter(|file| !self.holds(file)) {
            let text = fs::read(file).map_err(|_| Doubt::FileChanged)?;
            if !self.wrong_names.is_empty() && audit::may_read_file_names(&text) {
                return Err(Doubt::HeaderName);
            }
            audit::check_text(&text, cc1, &self.built.facts)?;
        }
        Ok(stderr)
    }
}
