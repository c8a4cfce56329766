//! Surveying, building and probing each preamble once, however many processes want it at the same time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Incomplete, Key, Lock, Moment, bytes_of};
use fatcc_exec::{Failure, Worker};
use fatcc_headers::Hazard;
use fatcc_journal::{Micros, SpanKind};

use super::closed::ClosedSet;
use super::doubt::{Obstacle, Rejection};
use super::mode::Mode;
use super::names::{Renamed, renamed};
use super::precompiled::VirtualFile;
use super::prefix::Prefix;
use super::probe::{Finding, ProbeSubject, canary, probe};
use super::record::{Built, PreambleRecord};
use super::survey::{SurveyFindings, pushed_macros, survey};
use super::symbols::{first_global, qualified_name};
use super::tokens::{Preprocessed, first_lines, words};
use crate::invocation::Invocation;
use crate::listing::{Listing, without_dot};

/// A builder that is alive may still be suspended.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// The user is told of a wait of this length, and of a preamble with this much text, which takes longer.
const LONG_WAIT: Duration = Duration::from_secs(15);
const LONG_TEXT: usize = 7 << 20;

pub(super) enum Turn {
    /// Nobody else is building it.
    Mine(Lock),
    /// Someone else was, and has finished.
    Waited,
    GaveUp,
}

/// Takes the right to build a preamble, or waits for whoever has it.
pub(super) fn take_turn(
    invocation: &Invocation<'_>,
    worker: &mut Worker<'_>,
    key: Digest,
) -> Result<Turn, Failure> {
    let store = invocation.cache.store;
    // The lock is taken only with a slot, so that nobody waits for a builder who is itself waiting.
    worker.acquire_slot()?;
    match store.try_lock(key) {
        Ok(Some(lock)) => return Ok(Turn::Mine(lock)),
        Ok(None) => worker.release_slot(),
        Err(_) => return Ok(Turn::GaveUp),
    }
    let started = Instant::now();
    while matches!(store.try_lock(key), Ok(None)) {
        if worker.is_stopped() {
            return Err(Failure::Stopped);
        }
        if started.elapsed() > LONGEST_WAIT {
            return Ok(Turn::GaveUp);
        }
        if started.elapsed() > LONG_WAIT {
            let source = invocation.source.display();
            worker.build.explain_delay(&format!(
                "'{source}' waits for its headers, which another compile is precompiling"
            ));
        }
        thread::sleep(Duration::from_millis(10));
    }
    worker.span("wait", SpanKind::WaitForPreamble, started);
    Ok(Turn::Waited)
}

/// Why building ends without a preamble.
enum Unbuilt {
    Rejected(Rejection),
    /// Something other than its text is at fault, such as a full disk.
    Unavailable,
    Failed(Failure),
}

impl From<Rejection> for Unbuilt {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<Failure> for Unbuilt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub(super) struct Builder<'a> {
    pub invocation: &'a Invocation<'a>,
    pub prefix: &'a Prefix,
    pub lines: &'a VirtualFile,
    /// The compiler with its libraries.
    pub tool: Digest,
    pub folder: &'a Path,
    pub mode: Mode,
    /// The headers that it may hold, unless any.
    pub closed: Option<&'a ClosedSet>,
}

/// A precompiled header that has passed its probe, and is in the cache.
struct Probed {
    precompiled: Digest,
    /// What the compiler printed while it made it.
    stderr: Vec<u8>,
    facts: SurveyFindings,
    pushed_macros: BTreeSet<Vec<u8>>,
    saves: Micros,
}

impl Builder<'_> {
    /// `None` if nothing was learnt that is worth keeping.
    pub(super) fn build(&self, worker: &mut Worker<'_>) -> Result<Option<PreambleRecord>, Failure> {
        let invocation = self.invocation;
        let (mut recording, listing, output) =
            (worker.new_recording(), Listing::new(worker), worker.own_path("preamble.i"));
        let more =
            listing.flags().into_iter().chain(["-E".into(), "-w".into(), "-o".into(), output.clone().into()]);
        let finished = worker.observed(&mut recording, |worker| {
            self.lines.compile(invocation, worker, "survey", invocation.cc1.for_preamble(), more)
        })?;
        let Some(text) = finished.status.success().then(|| fs::read(&output).ok()).flatten() else {
            return Ok(None);
        };
        let _ = fs::remove_file(&output);
        let mut files = listing.files(&self.lines.name);
        files.retain(|file| *file != self.lines.name);

        let first_lines = first_lines(&files, &text);
        let facts = match files.iter().find(|file| self.closed.is_some_and(|closed| !closed.has(file))) {
            Some(file) => Err(Rejection { obstacle: Obstacle::ProjectHeader, culprit: Some(file.clone()) }),
            None => survey(&Preprocessed::read(&text), invocation.cc1.is_device()),
        };
        if facts.is_ok() && text.len() > LONG_TEXT {
            worker.build.explain_delay(&format!(
                "precompiling the headers of '{}' takes a while, once; later compiles will be several times faster",
                invocation.source.display()
            ));
        }
        let result = facts
            .map_err(Unbuilt::from)
            .and_then(|facts| self.precompile_and_probe(worker, &files, Digest::of(&text), facts));
        let now = Moment::now();
        Ok(match (result, invocation.record(worker, recording).map(|record| record.footprint)) {
            (Err(Unbuilt::Failed(failure)), _) => return Err(failure),
            (_, Err(Incomplete::Edited)) => None,
            (Ok(Probed { precompiled, stderr, facts, pushed_macros, saves }), Ok(footprint)) => {
                let built = Built {
                    footprint,
                    files: files.into_iter().map(Into::into).collect(),
                    first_lines,
                    precompiled,
                    stderr,
                    facts,
                    pushed_macros,
                    saves,
                };
                Some(PreambleRecord::Usable(Box::new(built)))
            }
            (Err(Unbuilt::Rejected(rejection)), Ok(footprint)) => {
                Some(PreambleRecord::Rejected(rejection, footprint.into()))
            }
            (Err(Unbuilt::Rejected(rejection)), Err(_)) => Some(PreambleRecord::RejectedAt(rejection, now)),
            (Ok(_), Err(_)) => Some(PreambleRecord::RejectedAt(
                Rejection { obstacle: Obstacle::NotCacheable, culprit: None },
                now,
            )),
            (Err(Unbuilt::Unavailable), _) => Some(PreambleRecord::RejectedAt(
                Rejection { obstacle: Obstacle::DoesNotCompile, culprit: None },
                now,
            )),
        })
    }

    fn precompile_and_probe(
        &self,
        worker: &mut Worker<'_>,
        files: &[PathBuf],
        text: Digest,
        mut facts: SurveyFindings,
    ) -> Result<Probed, Unbuilt> {
        let Self { invocation, prefix, lines, folder, mode, .. } = *self;
        let renamed = renamed(files, folder);
        self.check_names(&renamed, &facts)?;
        let pushed_macros = self.check_files(files)?;

        let output = worker.own_path("pch");
        let built = lines.precompile(invocation, worker, &output, mode.is_eager)?;
        let does_not_compile = Rejection { obstacle: Obstacle::DoesNotCompile, culprit: None };
        match worker.exit_code(&built) {
            Some(0) => {}
            Some(_) => return Err(does_not_compile.into()),
            None => return Err(Unbuilt::Unavailable),
        }
        let stderr = built.printed.stderr;
        let subject =
            ProbeSubject { prefix, lines, precompiled: &output, stderr: &stderr, renamed: &renamed, folder };
        let (store, key) = (invocation.cache.store, self.key_of_probe(files, text, &renamed));
        let saves;
        (facts.reordered, saves) = match store.load(key) {
            Some(passed) => passed,
            None => self
                .probe(worker, &subject, files, &pushed_macros)
                .inspect(|passed| store.save(key, passed))?,
        };
        let precompiled = invocation.cache.store.put_file(&output).ok_or(Unbuilt::Unavailable)?;
        let _ = fs::remove_file(&output);
        Ok(Probed { precompiled, stderr, facts, pushed_macros, saves })
    }

    /// All that a probe's finding follows from. Another build folder, or other folders of headers, give the same.
    fn key_of_probe(&self, files: &[PathBuf], text: Digest, renamed: &[Renamed]) -> Digest {
        let Invocation { cache, cc1, language, .. } = self.invocation;
        let read = files.iter().map(PathBuf::as_path).chain(cc1.named_files().map(|(_, file)| file));
        Key::new("probe")
            .field("tool", self.tool)
            .field("language", language.name())
            .fields("mode", self.mode.marks())
            .fields("flag", cc1.apart_from_folders())
            .field("text", text)
            .fields("file", read.filter_map(|file| cache.files.digest(file)))
            .fields("renamed", renamed.iter().map(|file| bytes_of(&file.precompiled)))
            .finish()
    }

    /// Returns the functions that it defines out of order, and the time that it saves.
    fn probe(
        &self,
        worker: &mut Worker<'_>,
        subject: &ProbeSubject<'_>,
        files: &[PathBuf],
        pushed_macros: &BTreeSet<Vec<u8>>,
    ) -> Result<(Vec<Vec<u8>>, Micros), Unbuilt> {
        let reordered = match probe(
            self.invocation,
            worker,
            subject,
            &canary(pushed_macros.iter().map(Vec::as_slice)),
        )? {
            Finding::Same => Vec::new(),
            Finding::Reordered(functions) => functions,
            Finding::Unknown => {
                return Err(Rejection { obstacle: Obstacle::DoesNotCompile, culprit: None }.into());
            }
            Finding::Differs(line) => {
                let culprit = self.likely_source_of(&line, files);
                return Err(Rejection { obstacle: Obstacle::ProbeDiffers, culprit }.into());
            }
        };
        let both = worker.record.spans.last_chunk();
        Ok((reordered, both.map_or(0, |[plain, with]| plain.duration.saturating_sub(with.duration))))
    }

    /// Debug information names files, and so can the code itself.
    fn check_names(&self, renamed: &[Renamed], facts: &SurveyFindings) -> Result<(), Rejection> {
        let cc1 = &self.invocation.cc1;
        let in_debug_info = cc1.debug_info().is_some() && !self.mode.changes_debug_info;
        let in_code = |file: &Renamed| {
            facts.reads_file_names
                && cc1.as_file_macro(&file.precompiled) != without_dot(&cc1.as_file_macro(&file.plain))
        };
        match renamed.iter().find(|file| in_debug_info || in_code(file)) {
            Some(file) => {
                Err(Rejection { obstacle: Obstacle::RelativeName, culprit: Some(file.plain.clone()) })
            }
            None => Ok(()),
        }
    }

    /// Looks for what preprocessing leaves no trace of. Returns the macros that may be pushed.
    fn check_files(&self, files: &[PathBuf]) -> Result<BTreeSet<Vec<u8>>, Unbuilt> {
        let Invocation { sources, cc1, .. } = self.invocation;
        let mut pushed = BTreeSet::new();
        for file in files {
            let (Some(source), Ok(text)) = (sources.get(file), fs::read(file)) else {
                return Err(Unbuilt::Unavailable);
            };
            let reject = |obstacle: Obstacle| Err(Rejection { obstacle, culprit: Some(file.clone()) }.into());
            if source.scan.resists_precompiling {
                return reject(Obstacle::DependsOnIncluder);
            }
            if source
                .scan
                .hazard
                .is_some_and(|hazard| hazard != Hazard::Clock || !cc1.has("-source-date-epoch"))
            {
                return reject(Obstacle::NotCacheable);
            }
            pushed.extend(pushed_macros(file, &text)?.into_iter().map(<[u8]>::to_vec));
        }
        let outside_files = [cc1.as_source(), self.prefix.text()].concat();
        if fatcc_headers::scan(&outside_files).resists_precompiling {
            return Err(Rejection { obstacle: Obstacle::DependsOnIncluder, culprit: None }.into());
        }
        pushed.extend(pushed_macros(&self.lines.name, &outside_files)?.into_iter().map(<[u8]>::to_vec));
        Ok(pushed)
    }

    /// A guess at the user's header that a line of messages or IR comes from. A wrong one costs only time.
    fn likely_source_of(&self, line: &[u8], files: &[PathBuf]) -> Option<PathBuf> {
        let name = first_global(line).map(|symbol| qualified_name(symbol).1);
        let is_source = |file: &&PathBuf| match &name {
            Some(name) => fs::read(file).is_ok_and(|text| words(&text).any(|word| word == name)),
            None => line.contains_str(bytes_of(file)),
        };
        files.iter().filter(|file| !self.invocation.search.is_system(file)).find(is_source).cloned()
    }
}
