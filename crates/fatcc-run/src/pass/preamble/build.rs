//! Building each preamble once, however many processes want it at the same time.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use fatcc_cache::{Digest, Footprint, Key, Moment, Unsafe, bytes_of, path_of};
use fatcc_headers::device_only_functions;
use serde::{Deserialize, Serialize};

use super::NAME;
use super::prefix::Prefix;
use crate::pass::Context;
use crate::pass::cc1::arguments;
use crate::pass::listing::{Listing, distinct};
use crate::process::Launch;
use crate::worker::{Failure, Worker};

/// How long a prefix that could not be precompiled is left alone.
const SHUNNED: Duration = Duration::from_secs(3600);

/// What the cache keeps of a preamble.
#[derive(Serialize, Deserialize)]
pub(super) struct Built {
    pub footprint: Footprint,
    /// The precompiled header.
    file: Digest,
    /// Where the compiler believed its lines to be.
    pub name: PathBuf,
    /// The warnings of its headers.
    pub stderr: Vec<u8>,
    /// The functions that the user's headers in it declare for the device alone.
    pub device_functions: Vec<Vec<u8>>,
}

impl Context<'_> {
    pub(super) fn load_preamble(&self, key: Digest) -> Option<Built> {
        let mut built: Built = self.cache.store.load(key)?;
        if built.footprint.check(&self.cache.roots, &self.stamps).ok()? {
            self.cache.store.save(key, &built);
        }
        Some(built)
    }

    pub(super) fn is_shunned(&self, key: Digest) -> bool {
        self.cache.store.load::<Moment>(shunned(key)).is_some_and(|when| when.elapsed() < SHUNNED)
    }

    pub(in crate::pass) fn shun_preamble(&self, key: Digest) {
        self.cache.store.save(shunned(key), &Moment::now());
    }

    /// Loads a preamble, waits for whoever is building it, or builds it.
    pub(super) fn obtain(
        &self,
        worker: &mut Worker<'_>,
        key: Digest,
        lines: (&Prefix, &Path),
        unbuilt: &mut Vec<Digest>,
    ) -> Result<Option<(Built, PathBuf)>, Failure> {
        let store = self.cache.store;
        let load = || {
            self.load_preamble(key)
                .and_then(|built| Some((store.file(built.file)?, built)))
                .map(|(path, built)| (built, path))
        };
        loop {
            if let Some(found) = load() {
                return Ok(Some(found));
            }
            // The lock is taken only with a seat, so that nobody waits for a builder who is itself waiting.
            worker.sit()?;
            match store.try_lock(key) {
                Err(_) => return Ok(None),
                Ok(Some(_lock)) => {
                    return load().map_or_else(
                        || self.build_preamble(worker, key, lines, unbuilt),
                        |found| Ok(Some(found)),
                    );
                }
                Ok(None) => {}
            }
            worker.stand_up();
            let started = Moment::now();
            while matches!(store.try_lock(key), Ok(None)) {
                if worker.build.children.stopped() {
                    return Err(Failure::Stopped);
                }
                // A builder that is alive may still be suspended.
                if started.elapsed() > Duration::from_secs(120) {
                    return Ok(None);
                }
                thread::sleep(Duration::from_millis(10));
            }
        }
    }

    fn build_preamble(
        &self,
        worker: &mut Worker<'_>,
        key: Digest,
        (prefix, text): (&Prefix, &Path),
        unbuilt: &mut Vec<Digest>,
    ) -> Result<Option<(Built, PathBuf)>, Failure> {
        let name = prefix
            .folder(&self.source)
            .map_or_else(|| PathBuf::from(NAME), |_| self.source.with_file_name(NAME));
        let (listing, output) = (Listing::new(worker), worker.own_path("pch"));
        let mut args = [arguments(self.cc1.for_preamble()), listing.flags()].concat();
        args.extend(
            ["-emit-pch", "-fno-pch-timestamp", "-x", &self.pass.language, "-remap-file"].map(Into::into),
        );
        args.extend([remapping(&name, text), "-o".into(), output.clone().into(), name.clone().into()]);
        let finished = worker.run_to_end(
            "preamble",
            &Launch { program: self.cc1.program.clone(), args, ..Launch::default() },
        )?;
        if !finished.status.success() {
            unbuilt.push(key);
            return Ok(None);
        }

        let files = distinct(
            listing
                .included()
                .into_iter()
                .chain(listing.prerequisites())
                .filter(|path| !path.ends_with(NAME)),
        );
        let footprint = self.footprint(&files, &prefix.text(), None);
        let scans = || {
            files.iter().filter_map(|file| Some((self.search.is_system(file), self.cache.sources.get(file)?)))
        };
        let open_pragmas: i32 =
            scans().filter(|(is_system, _)| !is_system).map(|(_, file)| file.scan.open_pragmas).sum();
        let resists = open_pragmas != 0 || scans().any(|(_, file)| file.scan.resists_precompiling);
        let footprint = match footprint {
            Ok(footprint) if !resists => footprint,
            Err(Unsafe::Edited) => return Ok(None),
            _ => {
                self.shun_preamble(key);
                return Ok(None);
            }
        };
        let stored = self
            .cache
            .store
            .put_file(&output)
            .and_then(|digest| Some((digest, self.cache.store.file(digest)?)));
        let _ = fs::remove_file(&output);
        let Some((file, precompiled)) = stored else { return Ok(None) };
        let users_files =
            files.iter().filter(|file| !self.search.is_system(file)).filter_map(|file| fs::read(file).ok());
        let device_functions = users_files.flat_map(|text| device_only_functions(&text)).collect();
        let built = Built { footprint, file, name, stderr: finished.said.stderr, device_functions };
        self.cache.store.save(key, &built);
        self.cache.count("preambles", "built");
        Ok(Some((built, precompiled)))
    }
}

/// The key that says when a preamble last proved unusable.
fn shunned(preamble: Digest) -> Digest {
    Key::new("shunned preamble 1").field("preamble", preamble).finish()
}

/// The value of `-remap-file`, which gives the compiler `contents` when it opens `name`.
fn remapping(name: &Path, contents: &Path) -> OsString {
    path_of(&[bytes_of(name), b";", bytes_of(contents)].concat()).into()
}
