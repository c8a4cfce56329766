//! Finding the best preamble for a source, and building it if that will pay.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Stamp, bytes_of, entry};
use fatcc_exec::{Failure, Overrides, Worker};
use fatcc_headers::Include;
use fatcc_journal::PreambleFate;
use fatcc_tools::LLVM;

use super::balance::Balance;
use super::build::{Builder, Turn, take_turn};
use super::closed::ClosedSet;
use super::doubt::{Obstacle, Rejection};
use super::mode::Mode;
use super::names::renamed;
use super::precompiled::VirtualFile;
use super::prefix::{Prefix, PrefixFinder};
use super::ready::Preamble;
use super::record::{Built, PreambleRecord, record_fate};
use super::scale::Scale;
use super::self_check;
use super::siblings::Siblings;
use super::synonym::Synonym;
use super::tokens::words;
use super::worth::Appraisal;
use crate::invocation::Invocation;

/// How many prefixes one compile tries to build.
const MAX_BUILDS: usize = 3;

pub(crate) fn choose(
    invocation: &Invocation<'_>,
    tool: Digest,
    siblings: &Siblings,
    worker: &mut Worker<'_>,
) -> Result<Option<Preamble>, Failure> {
    let Invocation { sources, cc1, search, source, .. } = invocation;
    let mode = Mode::of(invocation);
    let Some(folder) = env::current_dir().ok().filter(|_| mode.is_on) else {
        return Ok(None);
    };
    let closed = (!mode.reaches_project).then(|| ClosedSet::of(invocation));
    let closed = closed.as_ref();
    let is_allowed = |include: &Include| {
        let found = search.find(include, Path::new("command line"));
        closed.is_none_or(|closed| found.is_some_and(|found| closed.may_include(include, &found.path)))
    };
    if !fatcc_headers::scan(&cc1.as_source()).includes.iter().all(is_allowed) {
        return Ok(None);
    }
    let chooser =
        Chooser { invocation, tool, flags: flags(invocation, tool, &folder, mode), folder, mode, closed };

    let moves_macros = !cc1.mentions(b"unused-macros") && !cc1.has("-Weverything");
    let checks_encoding =
        ["pedantic", "invalid-utf8", "-Weverything"].iter().any(|flag| cc1.mentions(flag.as_bytes()));
    let finder = PrefixFinder { sources, search, closed, moves_macros, checks_encoding };
    let mut prefixes = finder.prefixes(source);
    // This much of what the builder checks can be seen at once.
    if cc1.debug_info().is_some() && !mode.changes_debug_info {
        prefixes.retain(|prefix| renamed(prefix.headers(), &chooser.folder).is_empty());
    }
    let is_built = |prefix: &Prefix| matches!(chooser.load(prefix), Some(PreambleRecord::Usable(_)));
    let ranked = Appraisal { invocation, finder: &finder, siblings, flags: chooser.flags }
        .rank(worker, prefixes, &is_built);

    let (mut scale, mut culprits, mut builds_left) = (Scale::new(invocation), Vec::new(), MAX_BUILDS);
    for candidate in ranked {
        let (prefix, key) = (candidate.text(), chooser.key(candidate.text()));
        if !culprits.is_empty() && scale.reaches_any(prefix, &culprits) {
            continue;
        }
        if Balance::of(invocation.cache.store, key).is_given_up_for(source) {
            // What follows in a longer prefix would not mend it.
            culprits.extend(prefix.headers().last().cloned());
            builds_left = builds_left.min(1);
            continue;
        }
        let lines = VirtualFile::of(worker, prefix, source)?;
        let builds_before = builds_left;
        let (built, precompiled) = match chooser.obtain(worker, prefix, &lines, &mut builds_left)? {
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
        let prefix = &candidate.prefix;
        let built = match &candidate.model {
            Some(model) => Synonym { invocation, prefix, model }.adopt(worker, key, *built)?,
            None => Some(*built),
        };
        let fits = |built: &Built| can_begin_with(invocation, prefix, &built.files());
        if let Some(built) = built.filter(fits) {
            let flags = lines.load_flags(&precompiled, prefix.skipped, &chooser.folder);
            return Ok(
                flags.map(|flags| Preamble::new(invocation, key, built, candidate, flags, &chooser.folder))
            );
        }
    }
    Ok(None)
}

/// All but the prefix that a preamble depends on. It holds real paths, so unlike other entries it
/// belongs to one machine and one folder.
fn flags(invocation: &Invocation<'_>, tool: Digest, folder: &Path, mode: Mode) -> Digest {
    let Invocation { cache, cc1, .. } = invocation;
    Key::new("preamble flags")
        .field("tool", tool)
        .fields("mode", mode.marks())
        .field("folder", bytes_of(folder))
        .field("language", invocation.language.name())
        .fields("flag", cc1.for_preamble())
        .fields("file", cc1.named_files().filter_map(|(_, file)| cache.files.digest(file)))
        .field("roots", entry::encode(&cache.files.roots.all()))
        .fields(
            "variable",
            cache.options.environment.for_key(LLVM.variables(), &Overrides::default(), &cache.files.roots),
        )
        .finish()
}

struct Chooser<'a> {
    invocation: &'a Invocation<'a>,
    tool: Digest,
    flags: Digest,
    folder: PathBuf,
    mode: Mode,
    closed: Option<&'a ClosedSet>,
}

enum Obtained {
    /// With the path of its precompiled header.
    Usable(Box<Built>, PathBuf),
    Rejected(Rejection),
    Nothing,
}

impl Chooser<'_> {
    fn key(&self, prefix: &Prefix) -> Digest {
        Key::new("preamble")
            .field("flags", self.flags)
            .field("prefix", prefix.identity(&self.invocation.source))
            .finish()
    }

    fn load(&self, prefix: &Prefix) -> Option<PreambleRecord> {
        PreambleRecord::load(self.invocation.cache, self.key(prefix))
    }

    /// `None` if the precompiled header has been evicted.
    fn open(&self, record: PreambleRecord) -> Option<Obtained> {
        Some(match record {
            PreambleRecord::Usable(built) => {
                let path = self.invocation.cache.store.file(built.precompiled)?;
                Obtained::Usable(built, path)
            }
            PreambleRecord::Rejected(rejection, _) | PreambleRecord::RejectedAt(rejection, _) => {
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
            let Self { tool, mode, closed, .. } = *self;
            Builder { invocation, prefix, lines, tool, folder: &self.folder, mode, closed }.build(worker)?
        } else {
            record_fate(worker, PreambleFate::FailedSelfCheck);
            None
        };
        let Some(record) = record else {
            *builds_left = 0;
            return Ok(Obtained::Nothing);
        };
        cache.store.save(key, &record);
        match &record {
            PreambleRecord::Usable(_) => record_fate(worker, PreambleFate::Built),
            PreambleRecord::Rejected(rejection, _) | PreambleRecord::RejectedAt(rejection, _) => {
                record_fate(worker, PreambleFate::EndedEarly(rejection.obstacle.to_string()));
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
