//! `FATCC_VERIFY`: making a reused result again, plainly, and comparing.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::ByteSlice;
use fatcc_cache::Effect;

use crate::process::{Printed, without_color};
use crate::reuse::Cache;
use crate::sync::lock;
use crate::worker::{Failure, Reproducer, Worker};

/// Compilers do not always repeat themselves, and that is no fault of the cache's.
const REPEATS: usize = 6;

pub(super) enum Verified {
    /// It was not chosen, or the plain run gave the same.
    Stands,
    /// The plain run's result. Its files have taken the place of the reused ones.
    Differs(Result<Printed, Failure>),
}

#[derive(PartialEq)]
struct Snapshot {
    files: Vec<Option<Vec<u8>>>,
    printed: Printed,
}

impl Snapshot {
    fn take(outputs: &[PathBuf], printed: &Printed, timing_lines: &[&str]) -> Self {
        let steady = |text: &[u8]| {
            let is_timing = |line: &&[u8]| timing_lines.iter().any(|mark| line.contains_str(mark));
            without_color(text)
                .lines_with_terminator()
                .filter(|line| !is_timing(line))
                .flatten()
                .copied()
                .collect()
        };
        Self { files: outputs.iter().map(|path| fs::read(path).ok()).collect(), printed: printed.map(steady) }
    }

    fn write(&self, outputs: &[PathBuf], folder: &Path) -> io::Result<()> {
        fs::create_dir(folder)?;
        for (path, contents) in outputs.iter().zip(&self.files) {
            if let (Some(name), Some(contents)) = (path.file_name(), contents) {
                fs::write(folder.join(name), contents)?;
            }
        }
        fs::write(folder.join("stdout"), &self.printed.stdout)?;
        fs::write(folder.join("stderr"), &self.printed.stderr)
    }
}

/// The task's outputs are in place, and `printed` goes with them.
pub(super) fn verify(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    printed: &Printed,
    effects: &[Effect],
) -> Verified {
    if RandomState::new().hash_one(()) % 100 >= worker.build.options.verify.into() {
        return Verified::Stands;
    }
    let timing_lines = worker.command.conventions.timing_lines;
    let declared = worker.command.writes().map(|file| worker.path(file));
    let outputs =
        Vec::from_iter(BTreeSet::from_iter(declared.chain(effects.iter().map(|effect| effect.path.clone()))));
    let snapshot = |printed: &Printed| Snapshot::take(&outputs, printed, timing_lines);
    let reused = snapshot(printed);
    let result = worker.run_plainly();
    let plain = match &result {
        Ok(printed) | Err(Failure::Refused { printed, .. }) => snapshot(printed),
        // A run that was stopped may have left half a file, so the reused result cannot stand.
        Err(_) => return Verified::Differs(result),
    };
    if result.is_ok() && plain == reused {
        cache.count("verified", "same");
        return Verified::Stands;
    }

    for _ in 0..if result.is_ok() { REPEATS } else { 0 } {
        match worker.run_plainly() {
            Ok(printed) if snapshot(&printed) == plain => {}
            again => {
                cache.count("verified", "plain compiles differ too");
                return Verified::Differs(again);
            }
        }
    }

    cache.count("verified", "different");
    let keep_both = || {
        let reproducer = Reproducer::create("fatcc-verify-", worker.command, &worker.build.scratch.path)?;
        reused.write(&outputs, &reproducer.folder.join("reused"))?;
        plain.write(&outputs, &reproducer.folder.join("plain"))?;
        io::Result::Ok(format!("Please report this, with the folder '{}'", reproducer.folder.display()))
    };
    let advice = keep_both().unwrap_or_else(|error| format!("The two results could not be kept: {error}"));
    lock(&worker.build.warnings).push(format!(
        "FATCC_VERIFY: the reused result of {} differs from a plain compile's; the plain one is used, and the entry is dropped. {advice}",
        worker.label.in_words(worker.build.units)
    ));
    Verified::Differs(result)
}
