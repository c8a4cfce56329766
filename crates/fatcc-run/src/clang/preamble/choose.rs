//! Finding the best preamble for a source, and building it if that will pay.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Stamp, Stamps, bytes_of};

use super::build::{Builder, Turn, take_turn};
use super::doubt::{Obstacle, Rejection};
use super::names::renamed;
use super::precompiled::VirtualFile;
use super::prefix::{Finder, Prefix};
use super::ready::Preamble;
use super::record::Record;
use super::self_check;
use super::tokens::words;
use super::worth::{Scale, Siblings, rank};
use crate::clang::invocation::Invocation;
use crate::settings::Preambles;
use crate::worker::{Failure, Worker};

/// A smaller cache would be filled by the preambles of one source.
const MIN_CACHE_SIZE: u64 = 200 << 20;
/// How many prefixes one compile tries to build.
const MAX_BUILDS: usize = 3;

/// Flags under which the compiler keeps more state than `docs/preambles.md` accounts for.
#[rustfmt::skip]
const UNSUITABLE_FLAGS: &[&str] = &[
    "-fsanitize=", "-fprofile-", "-fcoverage-mapping", "-foffload-implicit-host-device-templates", "--hipstdpar", "-fms-extensions",
    "-fms-compatibility", "-fdelayed-template-parsing", "-fopenmp-targets", "--offload-targets", "-fblocks", "-fgpu-defer-diag",
    "-fmax-tokens", "-Wsystem-headers", "-debug-info-macro", "-fdepfile-entry",
];

pub(in crate::clang) fn choose(
    invocation: &Invocation<'_>,
    tool: Digest,
    siblings: &Siblings,
    worker: &mut Worker<'_>,
) -> Result<Option<Preamble>, Failure> {
    let Invocation { cache, cc1, search, source, .. } = invocation;
    let mode = worker.build.settings.preambles;
    let Some(folder) = env::current_dir().ok().filter(|_| suits_preambles(invocation, mode)) else {
        return Ok(None);
    };
    let chooser = Chooser {
        invocation,
        tool,
        flags: flags(invocation, tool, &folder, mode),
        folder,
        stamps: Stamps::default(),
    };

    let moves_macros = !cc1.mentions(b"unused-macros") && !cc1.has("-Weverything");
    let checks_encoding =
        ["pedantic", "invalid-utf8", "-Weverything"].iter().any(|flag| cc1.mentions(flag.as_bytes()));
    let finder = Finder { sources: &cache.sources, search, moves_macros, checks_encoding };
    let mut prefixes = finder.prefixes(source);
    // This much of what the builder checks can be seen at once.
    if cc1.debug_info().is_some() && mode != Preambles::EvenWithDebugInfo {
        prefixes.retain(|prefix| renamed(prefix.headers(), &chooser.folder).is_empty());
    }
    let is_built = |prefix: &Prefix| matches!(chooser.load(prefix), Some(Record::Usable(_)));
    let ranked = rank(invocation, worker, &finder, siblings, chooser.flags, prefixes, &is_built);

    let (mut scale, mut culprits, mut builds_left) = (Scale::new(invocation), Vec::new(), MAX_BUILDS);
    for prefix in ranked {
        if !culprits.is_empty() && scale.reaches_any(&prefix, &culprits) {
            continue;
        }
        let lines = VirtualFile::of(worker, &prefix, source)?;
        let builds_before = builds_left;
        let (built, precompiled) = match chooser.obtain(worker, &prefix, &lines, &mut builds_left)? {
            Obtained::Usable(built, precompiled) => (built, precompiled),
            // Most likely a header has an error, which the user should see without delay.
            Obtained::Rejected(Rejection { obstacle: Obstacle::DoesNotCompile, .. })
                if builds_left < builds_before =>
            {
                break;
            }
            Obtained::Rejected(Rejection { culprit, .. }) => {
                culprits.extend(culprit.or_else(|| prefix.headers().last().cloned()));
                continue;
            }
            Obtained::Nothing => continue,
        };
        let files: Vec<PathBuf> = built.footprint.files(&cache.roots).collect();
        if can_begin_with(invocation, &prefix, &files) {
            let (key, flags) =
                (chooser.key(&prefix), lines.load_flags(&precompiled, prefix.skipped, &chooser.folder));
            return Ok(
                flags.map(|flags| Preamble::new(invocation, key, *built, prefix, flags, &chooser.folder))
            );
        }
    }
    Ok(None)
}

fn suits_preambles(Invocation { cache, cc1, language, .. }: &Invocation<'_>, mode: Preambles) -> bool {
    let is_wanted =
        mode == Preambles::EvenWithDebugInfo || (mode == Preambles::On && !cc1.has_full_debug_info());
    is_wanted
        && cc1.generates_code()
        && !UNSUITABLE_FLAGS.iter().any(|flag| cc1.last_value(flag).is_some())
        && matches!(*language, "cuda" | "hip")
        && cache.store.limit >= MIN_CACHE_SIZE
}

/// All but the prefix that a preamble depends on. It holds real paths, so unlike other entries it
/// belongs to one machine and one folder.
fn flags(invocation: &Invocation<'_>, tool: Digest, folder: &Path, mode: Preambles) -> Digest {
    let Invocation { cache, cc1, .. } = invocation;
    Key::new("preamble flags")
        .field("tool", tool)
        .field("mode", [mode as u8])
        .field("folder", bytes_of(folder))
        .field("language", invocation.language)
        .fields("flag", cc1.for_preamble())
        .fields("file", cc1.named_files().filter_map(|(_, file)| cache.identities.file(file)))
        .fields("root", cache.roots.all().into_iter().flat_map(<[_; 2]>::from))
        .finish()
}

struct Chooser<'a> {
    invocation: &'a Invocation<'a>,
    tool: Digest,
    flags: Digest,
    folder: PathBuf,
    /// Taken since the compile began.
    stamps: Stamps,
}

enum Obtained {
    /// With the path of its precompiled header.
    Usable(Box<super::record::Built>, PathBuf),
    Rejected(Rejection),
    Nothing,
}

impl Chooser<'_> {
    fn key(&self, prefix: &Prefix) -> Digest {
        Key::new("preamble 2")
            .field("flags", self.flags)
            .field("prefix", prefix.identity(&self.invocation.source))
            .finish()
    }

    fn load(&self, prefix: &Prefix) -> Option<Record> {
        Record::load(self.invocation.cache, self.key(prefix), &self.stamps)
    }

    /// `None` if the precompiled header has been evicted.
    fn open(&self, record: Record) -> Option<Obtained> {
        Some(match record {
            Record::Usable(built) => {
                let path = self.invocation.cache.store.file(built.precompiled)?;
                Obtained::Usable(built, path)
            }
            Record::Rejected(rejection, _) | Record::RejectedAt(rejection, _) => {
                Obtained::Rejected(rejection)
            }
        })
    }

    /// Loads a preamble, waits for whoever is building it, or builds it.
    fn obtain(
        &self,
        worker: &mut Worker<'_>,
        prefix: &Prefix,
        lines: &VirtualFile,
        builds_left: &mut usize,
    ) -> Result<Obtained, Failure> {
        let (invocation, cache, key) = (self.invocation, self.invocation.cache, self.key(prefix));
        let mut lock = None;
        loop {
            if let Some(obtained) = self.load(prefix).and_then(|record| self.open(record)) {
                return Ok(obtained);
            }
            if lock.is_some() {
                break;
            }
            if *builds_left == 0 {
                return Ok(Obtained::Nothing);
            }
            match take_turn(invocation, worker, key)? {
                Turn::Mine(mine) => lock = Some(mine),
                Turn::Waited => {}
                Turn::GaveUp => *builds_left = 0,
            }
        }

        *builds_left -= 1;
        let record = if self_check::passes(invocation, worker, self.tool, &self.folder)? {
            Builder { invocation, prefix, lines, folder: &self.folder }.build(worker)?
        } else {
            cache.count("preambles", "not built: the compiler failed the self-check");
            None
        };
        let Some(record) = record else {
            *builds_left = 0;
            return Ok(Obtained::Nothing);
        };
        cache.store.save(key, &record);
        match &record {
            Record::Usable(_) => cache.count("preambles", "built"),
            Record::Rejected(rejection, _) | Record::RejectedAt(rejection, _) => {
                cache.count("preambles", &format!("ended early: {}", rejection.obstacle));
            }
        }
        Ok(self.open(record).unwrap_or(Obtained::Nothing))
    }
}

/// Whether reading `files` before the headers that the prefix reaches into changes nothing.
fn can_begin_with(invocation: &Invocation<'_>, prefix: &Prefix, files: &[PathBuf]) -> bool {
    let outer: Vec<Stamp> =
        prefix.entered.iter().chain([&invocation.source]).filter_map(|file| Stamp::of(file)).collect();
    let mut inner = files.iter().filter_map(|file| Stamp::of(file));
    if inner.any(|file| outer.iter().any(|outer| outer.same_file(file))) {
        return false;
    }
    if prefix.pending_guards.is_empty() && prefix.needed_guards.is_empty() {
        return true;
    }
    let disturbs_guards = |text: Vec<u8>| {
        let mut undefined =
            text.find_iter("undef").filter_map(|at| words(&text[at + "undef".len()..]).next());
        undefined.any(|name| prefix.needed_guards.iter().any(|guard| guard == name))
            || prefix.pending_guards.iter().any(|guard| text.contains_str(guard))
    };
    let texts = files.iter().map(|file| fs::read(file).unwrap_or_default());
    !texts.chain([invocation.cc1.as_source(), prefix.text()]).any(disturbs_guards)
}
