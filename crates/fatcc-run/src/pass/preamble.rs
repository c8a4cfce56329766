//! Shared preambles: the beginning of many sources, precompiled once for each pass and set of flags.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint, Key, Moment, Stamp, Unsafe, bytes_of, path_of};
use fatcc_headers::device_only_functions;
use serde::{Deserialize, Serialize};

use super::cc1::arguments;
use super::compile::{Listing, distinct};
use super::prefix::{Finder, Prefix};
use super::{Context, as_precompiled};
use crate::Preambles;
use crate::process::Launch;
use crate::worker::{Failure, Worker};

/// The name of the file that holds a preamble's lines. It exists only in the compiler's mind.
pub(super) const NAME: &str = "__fatcc_preamble.h";
/// A smaller cache would be filled by the preambles of one source.
const MIN_CACHE_SIZE: u64 = 200 << 20;
/// How long a prefix that could not be precompiled is left alone.
const SHUNNED: Duration = Duration::from_secs(3600);
/// How many prefixes are tried before compiling without one.
const MAX_TRIES: usize = 3;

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

/// A preamble, ready for one source.
pub(super) struct Preamble {
    pub built: Built,
    pub prefix: Prefix,
    /// Each file whose name the precompiled header has made absolute, and its name in a plain compile.
    pub respelled: Vec<(PathBuf, PathBuf)>,
    /// What `__builtin_FILE` would give for those files, and a plain compile would not.
    pub telltales: Vec<Vec<u8>>,
    files: Vec<PathBuf>,
    /// Every name of every file in it.
    names: HashSet<PathBuf>,
    precompiled: PathBuf,
    overlay: PathBuf,
}

impl Preamble {
    pub(super) fn flags(&self) -> Vec<OsString> {
        // -fno-validate-pch would also make the compiler forget the value of __COUNTER__.
        let mut flags = vec![
            "-include-pch".into(),
            self.precompiled.clone().into(),
            "-ivfsoverlay".into(),
            self.overlay.clone().into(),
        ];
        flags.extend(
            (self.prefix.skipped > 0).then(|| format!("-preamble-bytes={},1", self.prefix.skipped).into()),
        );
        flags
    }

    /// Its files, and the headers that it reaches into, about where a plain compile would list them.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let first_nested =
            self.prefix.lines.iter().find(|line| line.origin.len() > 1).and_then(|line| line.header.as_ref());
        let (before, after) = self.files.split_at(
            self.files.iter().position(|file| Some(file) == first_nested).unwrap_or(self.files.len()),
        );
        before.iter().chain(&self.prefix.entered).chain(after).cloned()
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        self.names.contains(path) || path.ends_with(NAME)
    }
}

impl Context<'_> {
    fn debug_info(&self) -> Option<&[u8]> {
        self.cc1.last_value("-debug-info-kind=")
    }

    fn suits_preambles(&self, mode: Preambles) -> bool {
        let has_full_debug_info = self.debug_info().is_some_and(|kind| !kind.starts_with(b"line-"));
        // What a preamble makes is checked by its IR, or on the host by its symbols.
        let is_checkable =
            if self.cc1.is_device() { self.cc1.generates_code() } else { self.cc1.has("-emit-obj") };
        let instrumented = ["-fsanitize=", "-fprofile-", "-fcoverage-mapping"]
            .iter()
            .any(|prefix| self.cc1.last_value(prefix).is_some());
        let is_wanted =
            mode == Preambles::EvenWithDebugInfo || (mode == Preambles::On && !has_full_debug_info);
        is_wanted
            && is_checkable
            && !instrumented
            && matches!(self.pass.language.as_str(), "cuda" | "hip")
            && self.cache.store.limit >= MIN_CACHE_SIZE
    }

    /// The best preamble for this source, built now if that will pay. The keys of any that failed to build
    /// are added to `unbuilt`.
    pub(super) fn preamble(
        &self,
        worker: &mut Worker<'_>,
        unbuilt: &mut Vec<Digest>,
    ) -> Result<Option<Preamble>, Failure> {
        let mode = worker.build.settings.preambles;
        let Some(folder) = env::current_dir().ok().filter(|_| self.suits_preambles(mode)) else {
            return Ok(None);
        };
        // A preamble holds real paths, so unlike other entries it belongs to one machine and one folder.
        let flags = Key::new("preamble flags")
            .field("tool", self.inputs.tool)
            .field("folder", bytes_of(&folder))
            .field("language", &self.pass.language);
        let files = self.cc1.named_files().filter_map(|(_, file)| self.cache.identities.file(file));
        let flags = flags.fields("flag", self.cc1.for_preamble()).fields("file", files);
        let flags =
            flags.fields("root", self.cache.roots.all().into_iter().flat_map(<[_; 2]>::from)).finish();
        let key = |prefix: &Prefix| {
            Key::new("preamble 1")
                .field("flags", flags)
                .field("prefix", prefix.identity(&self.source))
                .finish()
        };

        let moves_macros = !self.cc1.mentions(b"unused-macros") && !self.cc1.has("-Weverything");
        let finder = Finder { sources: &self.cache.sources, search: &self.search, moves_macros };
        let mut prefixes = finder.prefixes(&self.source);
        // Debug information names files, and a precompiled header forgets that a name was relative.
        let keeps_names = |prefix: &Prefix| {
            prefix
                .lines
                .iter()
                .filter_map(|line| line.header.as_ref())
                .all(|header| bytes_of(&as_precompiled(header, &folder)) == bytes_of(header))
        };
        let may_respell = self.debug_info().is_none() || mode == Preambles::EvenWithDebugInfo;
        let is_shunned = |prefix: &Prefix| {
            self.cache.store.load::<Moment>(shunned(key(prefix))).is_some_and(|when| when.elapsed() < SHUNNED)
        };
        prefixes.retain(|prefix| (may_respell || keeps_names(prefix)) && !is_shunned(prefix));

        let exists = |prefix: &Prefix| self.load_preamble(key(prefix)).is_some();
        for prefix in self.rank(worker, &finder, flags, prefixes, &exists).into_iter().take(MAX_TRIES) {
            let text = worker.own_path("preamble.h");
            fs::write(&text, prefix.text()).map_err(|error| Failure::file(&text, &error))?;
            let Some((built, precompiled)) = self.obtain(worker, key(&prefix), (&prefix, &text), unbuilt)?
            else {
                if unbuilt.is_empty() { continue } else { break }
            };
            let files: Vec<PathBuf> = built.footprint.files(&self.cache.roots).collect();
            let absolute = |file: &PathBuf| (as_precompiled(file, &folder), file.clone());
            let respelled: Vec<_> = files
                .iter()
                .map(absolute)
                .filter(|(absolute, file)| bytes_of(absolute) != bytes_of(file))
                .collect();
            if self.can_begin_with(&prefix, &files) && (may_respell || respelled.is_empty()) {
                let names = files
                    .iter()
                    .cloned()
                    .chain(respelled.iter().map(|(absolute, _)| absolute.clone()))
                    .collect();
                let overlay = worker.own_path("overlay.json");
                let Some(()) = write_overlay(&overlay, &as_precompiled(&built.name, &folder), &text) else {
                    break;
                };
                // Under FATCC_PREAMBLE=debug the names are bound to be in the debug information.
                let mapped = respelled
                    .iter()
                    .filter(|_| self.debug_info().is_none())
                    .map(|(absolute, file)| [absolute, file].map(|name| self.cc1.as_file_macro(name)));
                let telltales = mapped
                    .filter(|[ours, plain]| ours != super::without_dot(plain))
                    .map(|[ours, _]| ours)
                    .collect();
                return Ok(Some(Preamble {
                    built,
                    prefix,
                    respelled,
                    telltales,
                    files,
                    names,
                    precompiled,
                    overlay,
                }));
            }
        }
        Ok(None)
    }

    fn load_preamble(&self, key: Digest) -> Option<Built> {
        let mut built: Built = self.cache.store.load(key)?;
        if built.footprint.check(&self.cache.roots, &self.stamps).ok()? {
            self.cache.store.save(key, &built);
        }
        Some(built)
    }

    pub(super) fn shun_preamble(&self, key: Digest) {
        self.cache.store.save(shunned(key), &Moment::now());
    }

    /// Loads a preamble, waits for whoever is building it, or builds it.
    fn obtain(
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

    /// Whether reading `files` before the headers that the prefix reaches into changes nothing.
    fn can_begin_with(&self, prefix: &Prefix, files: &[PathBuf]) -> bool {
        let outer: Vec<Stamp> =
            prefix.entered.iter().chain([&self.source]).filter_map(|file| Stamp::of(file)).collect();
        let includes_outer = || {
            files
                .iter()
                .filter_map(|file| Stamp::of(file))
                .any(|file| outer.iter().any(|outer| outer.same_file(file)))
        };
        let disturbs_guards = |text: Vec<u8>| {
            let undefined = text.find_iter("undef").filter_map(|at| {
                text[at + 5..]
                    .trim_ascii_start()
                    .split(|byte| !(byte.is_ascii_alphanumeric() || *byte == b'_'))
                    .next()
            });
            let undefines =
                undefined.into_iter().any(|name| prefix.needed_guards.iter().any(|guard| guard == name));
            undefines || prefix.pending_guards.iter().any(|guard| text.contains_str(guard))
        };
        let has_guards = !prefix.pending_guards.is_empty() || !prefix.needed_guards.is_empty();
        let texts = || {
            files
                .iter()
                .map(|file| fs::read(file).unwrap_or_default())
                .chain([self.cc1.as_source(), prefix.text()])
        };
        !(includes_outer() || (has_guards && texts().any(disturbs_guards)))
    }
}

/// The key that says when a preamble last proved unusable.
fn shunned(preamble: Digest) -> Digest {
    Key::new("shunned preamble 1").field("preamble", preamble).finish()
}

/// Makes `name` exist for the compiler, which reads a preamble's lines again to follow a source position.
fn write_overlay(overlay: &Path, name: &Path, contents: &Path) -> Option<()> {
    let file = serde_json::json!({ "type": "file", "name": name.to_str()?, "external-contents": contents.to_str()? });
    fs::write(
        overlay,
        serde_json::json!({ "version": 0, "use-external-names": false, "roots": [file] }).to_string(),
    )
    .ok()
}

/// The value of `-remap-file`, which gives the compiler `contents` when it opens `name`.
fn remapping(name: &Path, contents: &Path) -> OsString {
    path_of(&[bytes_of(name), b";", bytes_of(contents)].concat()).into()
}
