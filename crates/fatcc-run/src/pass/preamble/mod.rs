//! Shared preambles: the beginning of many sources, precompiled once for each pass and set of flags.
//!
//! [`prefix`] finds the beginnings that could be one, [`worth`] ranks them, [`build`] makes the best, and
//! [`doubt`] checks that it left no mark on the compile.

mod build;
mod doubt;
mod prefix;
mod worth;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint, Key, Stamp, bytes_of};

use super::Context;
use super::listing::without_dot;
use crate::Preambles;
use crate::worker::{Failure, Worker};
use build::Built;
use prefix::{Finder, Prefix};

/// The name of the file that holds a preamble's lines. It exists only in the compiler's mind.
const NAME: &str = "__fatcc_preamble.h";
/// A smaller cache would be filled by the preambles of one source.
const MIN_CACHE_SIZE: u64 = 200 << 20;
/// How many prefixes are tried before compiling without one.
const MAX_TRIES: usize = 3;

/// A preamble, ready for one source.
pub(super) struct Preamble {
    built: Built,
    prefix: Prefix,
    /// Each file whose name the precompiled header has made absolute, and its name in a plain compile.
    respelled: Vec<(PathBuf, PathBuf)>,
    /// What `__builtin_FILE` would give for those files, and a plain compile would not.
    telltales: Vec<Vec<u8>>,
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

    pub(super) fn footprint(&self) -> &Footprint {
        &self.built.footprint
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
        let flags = self.preamble_flags(&folder);
        let key = |prefix: &Prefix| {
            Key::new("preamble 1")
                .field("flags", flags)
                .field("prefix", prefix.identity(&self.source))
                .finish()
        };
        // Debug information names files, and a precompiled header forgets that a name was relative.
        let may_respell = self.debug_info().is_none() || mode == Preambles::EvenWithDebugInfo;
        let keeps_names = |prefix: &Prefix| {
            respellings(prefix.lines.iter().filter_map(|line| line.header.as_ref()), &folder).is_empty()
        };

        let moves_macros = !self.cc1.mentions(b"unused-macros") && !self.cc1.has("-Weverything");
        let finder = Finder { sources: &self.cache.sources, search: &self.search, moves_macros };
        let mut prefixes = finder.prefixes(&self.source);
        prefixes.retain(|prefix| (may_respell || keeps_names(prefix)) && !self.is_shunned(key(prefix)));

        let exists = |prefix: &Prefix| self.load_preamble(key(prefix)).is_some();
        for prefix in self.rank(worker, &finder, flags, prefixes, &exists).into_iter().take(MAX_TRIES) {
            let text = worker.own_path("preamble.h");
            fs::write(&text, prefix.text()).map_err(|error| Failure::file(&text, &error))?;
            let Some((built, precompiled)) = self.obtain(worker, key(&prefix), (&prefix, &text), unbuilt)?
            else {
                if unbuilt.is_empty() { continue } else { break }
            };
            let files: Vec<PathBuf> = built.footprint.files(&self.cache.roots).collect();
            let respelled = respellings(&files, &folder);
            if !self.can_begin_with(&prefix, &files) || !(may_respell || respelled.is_empty()) {
                continue;
            }
            let overlay = worker.own_path("overlay.json");
            if write_overlay(&overlay, &as_precompiled(&built.name, &folder), &text).is_none() {
                break;
            }
            let names = files.iter().chain(respelled.iter().map(|(absolute, _)| absolute)).cloned().collect();
            let telltales = self.telltales(&respelled);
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
        Ok(None)
    }

    /// All but the prefix that a preamble depends on. It holds real paths, so unlike other entries it
    /// belongs to one machine and one folder.
    fn preamble_flags(&self, folder: &Path) -> Digest {
        Key::new("preamble flags")
            .field("tool", self.inputs.tool)
            .field("folder", bytes_of(folder))
            .field("language", &self.pass.language)
            .fields("flag", self.cc1.for_preamble())
            .fields("file", self.cc1.named_files().filter_map(|(_, file)| self.cache.identities.file(file)))
            .fields("root", self.cache.roots.all().into_iter().flat_map(<[_; 2]>::from))
            .finish()
    }

    fn telltales(&self, respelled: &[(PathBuf, PathBuf)]) -> Vec<Vec<u8>> {
        // Under FATCC_PREAMBLE=debug the names are bound to be in the debug information.
        let respelled = respelled.iter().filter(|_| self.debug_info().is_none());
        let mapped =
            respelled.map(|(absolute, file)| [absolute, file].map(|name| self.cc1.as_file_macro(name)));
        mapped.filter(|[ours, plain]| ours != without_dot(plain)).map(|[ours, _]| ours).collect()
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

/// A path as a precompiled header remembers it.
fn as_precompiled(path: &Path, folder: &Path) -> PathBuf {
    folder.join(path).components().collect()
}

/// Each of `files` that a precompiled header remembers under another name, after that name.
fn respellings<'a>(files: impl IntoIterator<Item = &'a PathBuf>, folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let both = files.into_iter().map(|file| (as_precompiled(file, folder), file.clone()));
    both.filter(|(absolute, file)| bytes_of(absolute) != bytes_of(file)).collect()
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
