//! Using the preamble of one prefix for another that is spelled otherwise, such as `"a.h"` and `"../src/a.h"`,
//! or `"b.h"` with and without its own first include before it.
//!
//! The evidence is the preprocessor's: both must read the same files, and give the same tokens, macros and
//! pragmas from the same lines in the same order.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint, Key, bytes_of};
use fatcc_exec::{Failure, Worker};
use fatcc_headers::LineMarker;
use serde::{Deserialize, Serialize};

use super::precompiled::VirtualFile;
use super::prefix::Prefix;
use super::probe::canary;
use super::record::Built;
use super::tokens::first_lines;
use crate::invocation::Invocation;
use crate::listing::Listing;

/// What the cache keeps of a prefix that has been compared with a preamble's.
#[derive(Serialize, Deserialize)]
struct SynonymCheck {
    is_same: bool,
    footprint: Footprint,
    files: Vec<OsString>,
    first_lines: Vec<usize>,
}

struct Expansion {
    digest: Digest,
    files: Vec<PathBuf>,
    first_lines: Vec<usize>,
}

pub(super) struct Synonym<'a> {
    pub invocation: &'a Invocation<'a>,
    pub prefix: &'a Prefix,
    pub model: &'a Prefix,
}

impl Synonym<'_> {
    /// The preamble that was built from the model under `key`, as one of the prefix; `None` if it is not.
    pub(super) fn adopt(
        &self,
        worker: &mut Worker<'_>,
        key: Digest,
        built: Built,
    ) -> Result<Option<Built>, Failure> {
        let Invocation { cache, source, .. } = self.invocation;
        // A warning says by which includes its header was reached.
        if !built.stderr.is_empty() {
            return Ok(None);
        }
        let key = Key::new("synonym")
            .field("model", key)
            .field("precompiled", built.precompiled)
            .field("prefix", self.prefix.identity(source))
            .finish();
        let mut known: Option<SynonymCheck> = cache.store.load(key);
        known.take_if(|known| known.footprint.validate(&cache.files).is_err());
        if known.is_none() {
            known = self.compare(worker, &built)?.inspect(|new| cache.store.save(key, new));
        }
        let adopted = |SynonymCheck { footprint, files, first_lines, .. }| Built {
            footprint,
            files,
            first_lines,
            ..built
        };
        Ok(known.filter(|comparison| comparison.is_same).map(adopted))
    }

    fn compare(&self, worker: &mut Worker<'_>, built: &Built) -> Result<Option<SynonymCheck>, Failure> {
        let (mut recording, canary) =
            (worker.new_recording(), canary(built.pushed_macros.iter().map(Vec::as_slice)));
        let own = worker.observed(&mut recording, |worker| self.expand(worker, self.prefix, &canary))?;
        let (Some(own), Some(models)) = (own, self.expand(worker, self.model, &canary)?) else {
            return Ok(None);
        };
        let names = |files: &[PathBuf]| BTreeSet::from_iter(files.iter().map(|file| bytes_of(file).to_vec()));
        let is_same = own.digest == models.digest && names(&own.files) == names(&models.files);
        let files = own.files.into_iter().map(Into::into).collect();
        let record = self.invocation.record(worker, recording).ok();
        Ok(record.map(|record| SynonymCheck {
            is_same,
            footprint: record.footprint,
            files,
            first_lines: own.first_lines,
        }))
    }

    /// `None` if the preprocessor has anything to say.
    fn expand(
        &self,
        worker: &mut Worker<'_>,
        prefix: &Prefix,
        canary: &[u8],
    ) -> Result<Option<Expansion>, Failure> {
        let invocation = self.invocation;
        let name = VirtualFile::name_for(prefix, &invocation.source);
        let file = VirtualFile::new(worker, name, &[&prefix.text(), canary].concat())?;
        let (listing, output) = (Listing::new(worker), worker.own_path("synonym.i"));
        let more = listing.flags().into_iter().chain([
            "-E".into(),
            "-dD".into(),
            "-o".into(),
            output.clone().into(),
        ]);
        let finished =
            file.compile(invocation, worker, "compare preambles", invocation.cc1.for_preamble(), more)?;
        let is_quiet = finished.status.success() && finished.printed.stderr.is_empty();
        Ok(fs::read(&output).ok().filter(|_| is_quiet).map(|text| {
            let mut files = listing.files(&file.name);
            files.retain(|listed| *listed != file.name);
            Expansion { digest: digest_of_lines(&text), first_lines: first_lines(&files, &text), files }
        }))
    }
}

/// Each line that is not blank, with its file, its number, and whether it is the system's. Those of the main file have no place.
fn digest_of_lines(text: &[u8]) -> Digest {
    let (mut key, mut main_file) = (Key::new("expansion"), None);
    let (mut file, mut number, mut is_system): (&[u8], usize, bool) = (b"", 0, false);
    for line in text.lines() {
        if let Some(marker) = LineMarker::parse(line) {
            (file, number, is_system) = (marker.name, marker.line, marker.is_system);
            main_file.get_or_insert(file);
            continue;
        }
        if !line.trim_ascii().is_empty() {
            if main_file != Some(file) {
                key = key
                    .field("file", file)
                    .field("number", number.to_le_bytes())
                    .field("system", [is_system.into()]);
            }
            key = key.field("line", line);
        }
        number += 1;
    }
    key.finish()
}
