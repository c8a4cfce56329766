//! A task that reads only what it declares. It is cached by the contents of those files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Instant;

use fatcc_cache::{Digest, Key, Moment, Stamp, bytes_of, entry};
use fatcc_journal::Kind;
use fatcc_plan::File;

use super::portable::{DeclaredCommand, name_of};
use super::verify::{Verified, verify};
use crate::process::Printed;
use crate::reuse::{Cache, Verdict, product};
use crate::sync::lock;
use crate::worker::{Failure, Worker, check_whole, wherever_sooner};

/// These only lead to programs and libraries, whose identity is in the key.
const SEARCH_VARIABLES: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// The tool records the date and size of each of `dated`.
pub(super) fn perform(
    worker: &mut Worker<'_>,
    may_leave_machine: bool,
    dated: Vec<PathBuf>,
) -> Result<Printed, Failure> {
    let (build, step) = (worker.build, worker.label.step);
    let (started, since, stamps) = (Instant::now(), Moment::now(), users_inputs(worker));
    let outputs: Vec<PathBuf> = worker.command.writes().map(|file| worker.path(file)).collect();
    let may_leave_machine = may_leave_machine && dated.is_empty();
    let run = |worker: &mut Worker<'_>| match may_leave_machine {
        true => wherever_sooner(worker, DeclaredCommand, |worker| worker.run_plainly()),
        false => worker.run_plainly(),
    };
    let Some(cache) = build.cache.as_ref().filter(|_| !build.settings.verbose) else { return run(worker) };
    let Some(key) = key(worker, cache, &dated) else { return run(worker) };
    lock(&build.evidence).watched.extend(dated);

    if let Some(printed) = cache.get(key).and_then(|body| product::restore(&body, &outputs)) {
        worker.record(step, &Verdict::Hit);
        worker.span("cache hit", Kind::Hit, started);
        if let Verified::Differs(plain) = verify(worker, cache, &printed) {
            cache.discard(key);
            return plain;
        }
        lock(&build.evidence).steps.push(worker.label);
        return Ok(printed);
    }
    worker.record(step, &Verdict::Miss("its input or its flags are new"));

    let printed = run(worker)?;
    if worker.record.time_in(Kind::Remote) > 0
        && let Verified::Differs(plain) = verify(worker, cache, &printed)
    {
        return plain;
    }
    worker.release_slot();
    for output in &outputs {
        check_whole(output, &printed)?;
    }
    let held_still =
        users_inputs(worker) == stamps && !stamps.iter().flatten().any(|stamp| stamp.changed_since(since));
    if let Some(body) = product::pack(&printed, &outputs).filter(|_| held_still) {
        cache.put(key, &body);
        lock(&build.evidence).steps.push(worker.label);
    }
    Ok(printed)
}

fn users_inputs(worker: &Worker<'_>) -> Vec<Option<Stamp>> {
    let given = worker.command.reads().filter(|file| matches!(file, File::Given(_)));
    given.map(|file| Stamp::of(&worker.path(file))).collect()
}

fn key(worker: &Worker<'_>, cache: &Cache<'_>, dated: &[PathBuf]) -> Option<Digest> {
    let command = worker.command;
    let mut key =
        Key::new("tool run 2").field("tool", cache.identities.tool_with(&command.program, &command.starts)?);
    for arg in &command.args {
        key = key.field("arg", bytes_of(&arg.resolve(name_of)));
    }
    for (name, value) in &command.variables {
        if !SEARCH_VARIABLES.iter().any(|search| name == search) {
            key = key.field("variable", bytes_of(name)).field("value", cache.roots.hide(bytes_of(value)));
        }
    }
    for file in command.reads() {
        let contents = match file {
            File::Given(path) => cache.identities.file(path)?,
            File::Scratch(_) => Digest::of_file(&worker.path(file)).ok()?,
        };
        key = key.field("input", bytes_of(&name_of(file))).field("contents", contents);
    }
    for found in dated.iter().map(fs::metadata) {
        key = key.field("date and size", entry::encode(&found.ok().map(|file| (file.mtime(), file.len()))));
    }
    Some(key.fields("context", command.context.iter().map(bytes_of)).finish())
}
