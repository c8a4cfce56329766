//! What the cache must know of a step that preprocesses.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Dates, Digest, Habits, Key, bytes_of, path_of};
use fatcc_exec::{Cache, Declined, Launch, Worker};
use fatcc_headers::{LineMarker, assembly_may_read_files};
use fatcc_observe::{Event, Use};

pub fn preprocessors_habits(worker: &Worker<'_>, dates: Dates) -> Habits {
    let reads_clock = worker.build.options.environment.get("SOURCE_DATE_EPOCH").is_none();
    // They get text in which `__DATE__` has been replaced already.
    let always_read_clock = &["cudafe++", "cicc"];
    Habits { preprocesses: true, always_read_clock, reads_clock, dates, ..worker.habits() }
}

/// Whether a compile that reads these files may be cached, as a farm would do in any case.
pub fn may_be_reused(worker: &Worker<'_>, files: &[PathBuf]) -> bool {
    let mut recording = worker.new_recording();
    if let Some(recording) = &mut recording {
        files.iter().for_each(|file| recording.note(Event::Path(Use::Read, file)));
    }
    worker.finish_recording(recording, &preprocessors_habits(worker, Dates::Ignored)).is_ok()
}

/// Evidence that needs nothing of the kernel: the digest of the text that `launch` writes to `output`, of its messages, and
/// of each file that it names or that `listed` then returns. Messages and debug information show more of a file than its tokens.
pub fn preprocessed_digest(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    (launch, output): (&Launch, &Path),
    listed: impl FnOnce() -> Vec<PathBuf>,
) -> Result<Digest, Declined> {
    let finished = worker.run_to_end("preprocess", launch)?;
    let text = fs::read(output).ok().filter(|_| finished.status.success());
    let text = text.ok_or(Declined::NotCacheable("it does not preprocess"))?;
    let _ = fs::remove_file(output);
    if assembly_may_read_files(&text) || text.contains_str("#pragma GCC pch_preprocess") {
        return Err(Declined::NotCacheable("assembly or a precompiled header, without observation"));
    }
    let marked = LineMarker::all_in(&text).filter(LineMarker::is_file).map(|marker| marker.path());
    let marked = BTreeSet::from_iter(marked).into_iter().map(|name| path_of(&name).to_owned());
    let mut key = Key::new("preprocessed")
        .field("folder", bytes_of(&std::env::current_dir().unwrap_or_default()))
        .field("text", worker.without_scratch(&text))
        .field("messages", worker.without_scratch(&finished.printed.stderr));
    for file in listed().into_iter().chain(marked) {
        key = key
            .field("file", worker.without_scratch(bytes_of(&file)))
            .fields("contents", cache.files.digest(&file));
    }
    Ok(key.finish())
}
