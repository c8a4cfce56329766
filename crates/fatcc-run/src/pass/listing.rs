//! Which files a pass read, and its depfile.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, folder_of, path_of};
use fatcc_headers::{Include, depfile};

use super::Context;
use super::preamble::Preamble;
use crate::worker::{Failure, Worker};

impl Context<'_> {
    /// The files that a compile read. `listed` says whether it got as far as writing its depfile.
    pub(super) fn files_read(
        &self,
        worker: &mut Worker<'_>,
        preamble: Option<&Preamble>,
        listed: bool,
    ) -> Result<Vec<PathBuf>, Failure> {
        let listing = Listing::at(worker);
        let included = listing.included();
        // Only a depfile lists a header that was asked about and never included.
        let asks = |path: &PathBuf| {
            self.cache
                .sources
                .get(path)
                .is_none_or(|source| source.scan.probes || source.scan.hazard.is_some())
        };
        let precompiled = |path: &&PathBuf| preamble.is_some_and(|preamble| preamble.holds(path));
        if !listed && included.iter().chain([&self.source]).filter(|path| !precompiled(path)).any(asks) {
            let more = listing.depfile_flags().into_iter().chain(["-Eonly".into(), "-w".into()]);
            worker.run("list headers", &self.launch(self.cc1.for_preamble(), more))?;
        }
        let early = preamble.into_iter().flat_map(Preamble::files);
        let probed = listing.prerequisites().into_iter().filter(|path| !precompiled(&path));
        Ok(distinct([self.source.clone()].into_iter().chain(early).chain(included).chain(probed)))
    }

    /// Which of the files that were read are not system headers. A file below a system folder is still
    /// the user's if one of the user's files reaches it by another way.
    pub(super) fn users_among(&self, files: &[PathBuf]) -> Vec<bool> {
        let read: HashSet<&Path> = files.iter().map(PathBuf::as_path).collect();
        let mut waiting: Vec<&Path> = read
            .iter()
            .copied()
            .filter(|&path| path == self.source || !self.search.is_system(path))
            .collect();
        let not_by_system = |include: &Include, includer: &Path| {
            let found = self.search.find(include, includer).filter(|found| !found.system)?;
            read.get(found.path.as_path()).copied()
        };
        let forced = fatcc_headers::scan(&self.cc1.as_source()).includes;
        waiting.extend(forced.iter().filter_map(|include| not_by_system(include, Path::new("command line"))));
        let mut users: HashSet<&Path> = waiting.iter().copied().collect();
        while let Some(path) = waiting.pop() {
            let Some(source) = self.cache.sources.get(path) else { continue };
            // A macro may have named any file below the includer's folder.
            let computes = source.scan.computes_include && self.search.is_system(path);
            let computed =
                read.iter().copied().filter(|other| computes && other.starts_with(folder_of(path)));
            let found = source.scan.includes.iter().filter_map(|include| not_by_system(include, path));
            waiting.extend(found.chain(computed).filter(|&path| users.insert(path)));
        }
        files.iter().map(|path| users.contains(path.as_path())).collect()
    }

    pub(super) fn write_depfile(
        &self,
        worker: &Worker<'_>,
        files: impl Iterator<Item = PathBuf>,
        users: &[bool],
    ) -> Result<(), Failure> {
        let Some(wanted) = &self.pass.depfile else { return Ok(()) };
        let listed: Vec<PathBuf> = files
            .zip(users)
            .filter(|(_, is_users)| wanted.system || **is_users)
            .map(|(path, _)| path)
            .collect();
        let names: Vec<&[u8]> = listed.iter().map(|path| without_dot(bytes_of(path))).collect();
        let path = worker.path(&wanted.file);
        fs::write(&path, depfile::write(b"pass", &names, false)).map_err(|error| Failure::file(&path, &error))
    }
}

/// A path as clang writes it in a depfile.
pub(super) fn without_dot(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"./") {
        path = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    path
}

pub(super) fn distinct(files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    files.filter(|path| seen.insert(without_dot(bytes_of(path)).to_vec())).collect()
}

/// Where the compiler lists the files that it reads. The list of headers is written as it goes, so it
/// survives an early end; the depfile comes last, and has a little more.
pub(super) struct Listing {
    depfile: PathBuf,
    headers: PathBuf,
}

impl Listing {
    /// Empty lists.
    pub(super) fn new(worker: &Worker<'_>) -> Self {
        let listing = Self::at(worker);
        let _ = (fs::remove_file(&listing.depfile), fs::remove_file(&listing.headers));
        listing
    }

    pub(super) fn at(worker: &Worker<'_>) -> Self {
        Self { depfile: worker.own_path("d"), headers: worker.own_path("headers") }
    }

    pub(super) fn depfile_flags(&self) -> Vec<OsString> {
        vec![
            "-sys-header-deps".into(),
            "-MT".into(),
            "pass".into(),
            "-dependency-file".into(),
            self.depfile.clone().into(),
        ]
    }

    pub(super) fn flags(&self) -> Vec<OsString> {
        [
            self.depfile_flags(),
            vec![
                "-fshow-skipped-includes".into(),
                "-header-include-file".into(),
                self.headers.clone().into(),
            ],
        ]
        .concat()
    }

    /// Each header as the compiler spelled it.
    pub(super) fn included(&self) -> Vec<PathBuf> {
        let unescaped = |line: &[u8]| path_of(&line.replace("\\\"", "\"").replace("\\\\", "\\")).to_owned();
        read(&self.headers).lines().map(unescaped).collect()
    }

    pub(super) fn prerequisites(&self) -> Vec<PathBuf> {
        depfile::prerequisites(&read(&self.depfile)).iter().map(|name| path_of(name).to_owned()).collect()
    }
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_default()
}
