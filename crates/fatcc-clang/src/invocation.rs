//! One source under one set of flags, and how to run the compiler on it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::{Dates, Incomplete, Record, Recording};
use fatcc_exec::{Cache, Launch, Worker};
use fatcc_options::{Language, joined};
use fatcc_tools::{Sources, preprocessors_habits};

use crate::cc1::Cc1;
use crate::options::ClangOptions;
use crate::search::{FoundHeader, SearchPath};

pub(crate) struct Invocation<'a> {
    pub cache: &'a Cache<'a>,
    pub options: ClangOptions<'a>,
    pub sources: &'a Sources,
    pub cc1: Cc1,
    pub search: SearchPath,
    pub source: PathBuf,
    pub language: &'a Language,
    pub unit_id: Option<&'a OsString>,
    /// The temporary files that the flags name.
    pub ours: Vec<PathBuf>,
}

impl Invocation<'_> {
    /// The compiler with these flags, then `more`, then the source.
    pub(crate) fn launch(&self, words: Vec<Vec<u8>>, more: impl IntoIterator<Item = OsString>) -> Launch {
        let mut launch = self.cc1.launch(words);
        launch.args.extend(["-main-file-name".into(), self.source.file_name().unwrap_or_default().into()]);
        launch.args.extend(self.unit_id.map(|id| joined("-cuid=", id)));
        launch.args.extend(more);
        launch.args.extend(["-x".into(), self.language.name().into(), self.source.clone().into()]);
        launch
    }

    /// A precompiled header of the user's holds the dates of its files. With one of ours, those files are in its own footprint.
    pub(crate) fn record(
        &self,
        worker: &Worker<'_>,
        recording: Option<Recording<'_>>,
    ) -> Result<Record, Incomplete> {
        let dates = if self.cc1.finds_headers_plainly() { Dates::Ignored } else { Dates::OfFilesNotRead };
        worker.finish_recording(recording, &preprocessors_habits(worker, dates))
    }

    /// Where the headers that the flags include are.
    pub(crate) fn forced_headers(&self) -> Vec<FoundHeader> {
        let forced = fatcc_headers::scan(&self.cc1.as_source()).includes;
        forced.iter().filter_map(|include| self.search.find(include, Path::new("command line"))).collect()
    }
}
