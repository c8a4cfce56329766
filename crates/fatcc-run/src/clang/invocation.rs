//! One source under one set of flags: how to run the compiler on it, and what such a run has read.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::{Footprint, Moment, Reading, Routes, SearchPath, Unsafe, beside, bytes_of, folder_of};
use fatcc_headers::{Hazard, Include};
use fatcc_plan::joined;

use super::cc1::Cc1;
use crate::process::Launch;
use crate::reuse::Cache;

pub(super) struct Invocation<'a> {
    pub cache: &'a Cache<'a>,
    pub cc1: Cc1,
    pub search: SearchPath,
    pub source: PathBuf,
    pub language: &'a str,
    pub unit_id: Option<&'a OsString>,
    /// The temporary files that the flags name.
    pub ours: Vec<PathBuf>,
    /// A moment before any of its files was read.
    pub since: Moment,
}

impl Invocation<'_> {
    /// The compiler with these flags, then `more`, then the source.
    pub(super) fn launch(&self, words: Vec<Vec<u8>>, more: impl IntoIterator<Item = OsString>) -> Launch {
        let mut launch = self.cc1.launch(words);
        launch.args.extend(["-main-file-name".into(), self.source.file_name().unwrap_or_default().into()]);
        launch.args.extend(self.unit_id.map(|id| joined("-cuid=", id)));
        launch.args.extend(more);
        launch.args.extend(["-x".into(), self.language.into(), self.source.clone().into()]);
        launch
    }

    /// Call this before the compiler reads anything.
    pub(super) fn routes(&self) -> Routes {
        self.since.wait_until_past();
        let searched = self.search.folders(false).map(|(folder, _)| folder);
        let forced = self.cc1.forced_includes().chain([self.source.as_path()]).map(folder_of);
        Routes::to(searched.chain(forced))
    }

    pub(super) fn tolerated_hazard(&self) -> Option<Hazard> {
        self.cc1.has("-source-date-epoch").then_some(Hazard::Clock)
    }

    /// `lines` is any text that was compiled without being in a file.
    pub(super) fn footprint(
        &self,
        routes: &Routes,
        files: &[PathBuf],
        lines: &[u8],
        preamble: Option<&Footprint>,
    ) -> Result<Footprint, Unsafe> {
        let flags = fatcc_headers::scan(&[&self.cc1.as_source(), lines].concat());
        let tolerated = self.tolerated_hazard();
        if let Some(hazard) = flags.hazard.filter(|&hazard| Some(hazard) != tolerated) {
            return Err(Unsafe::Hazard(hazard));
        }
        let mut forced = [flags.includes, flags.mentions].concat();
        // A preamble's lines look in the source's folder first.
        let near = forced.iter().filter(|include| !include.angled && !lines.is_empty());
        let near = near.map(|include| Include {
            name: bytes_of(&beside(&self.source, &include.name)).to_vec(),
            angled: false,
        });
        forced.extend(near.collect::<Vec<_>>());
        let reading =
            Reading { files, forced: &forced, search: &self.search, since: self.since, tolerated, preamble };
        Footprint::take_along(routes, &reading, &self.cache.sources, &self.cache.roots)
    }

    /// Where the headers that the flags include are.
    pub(super) fn forced_headers(&self) -> Vec<fatcc_cache::Found> {
        let forced = fatcc_headers::scan(&self.cc1.as_source()).includes;
        forced.iter().filter_map(|include| self.search.find(include, Path::new("command line"))).collect()
    }
}
