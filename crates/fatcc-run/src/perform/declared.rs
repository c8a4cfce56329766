//! A task that reads only what it declares. It is cached by the contents of those files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Instant;

use fatcc_cache::{Digest, Key, Moment, Stamp, bytes_of, entry};
use fatcc_plan::File;

use super::verify::{Verified, verify};
use crate::process::Printed;
use crate::remote::FarmJob;
use crate::reuse::{Cache, Verdict, product};
use crate::sync::lock;
use crate::worker::{Failure, Worker, check_whole};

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
    let run = |worker: &mut Worker<'_>| match may_leave_machine.then(|| on_farm(worker)).flatten() {
        Some(printed) => Ok(printed),
        None => worker.run_plainly(),
    };
    let Some(cache) = build.cache.as_ref().filter(|_| !build.settings.verbose) else { return run(worker) };
    let Some(key) = key(worker, cache, &dated) else { return run(worker) };
    lock(&build.evidence).watched.extend(dated);

    if let Some(printed) = cache.get(key).and_then(|body| product::restore(&body, &outputs)) {
        worker.record(step, &Verdict::Hit);
        worker.span("cache hit", started);
        if let Verified::Differs(plain) = verify(worker, cache, &printed) {
            cache.discard(key);
            return plain;
        }
        lock(&build.evidence).steps.push(worker.label);
        return Ok(printed);
    }
    worker.record(step, &Verdict::Miss("its input or its flags are new"));

    let printed = run(worker)?;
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

fn name_of(worker: &Worker<'_>, file: &File) -> PathBuf {
    worker.path(file).file_name().unwrap_or_default().into()
}

fn key(worker: &Worker<'_>, cache: &Cache<'_>, dated: &[PathBuf]) -> Option<Digest> {
    let command = worker.command;
    let mut key =
        Key::new("tool run 2").field("tool", cache.identities.tool_with(&command.program, &command.starts)?);
    for arg in &command.args {
        key = key.field("arg", bytes_of(&arg.resolve(|file| name_of(worker, file))));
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
        key = key.field("input", bytes_of(&name_of(worker, file))).field("contents", contents);
    }
    for found in dated.iter().map(fs::metadata) {
        key = key.field("date and size", entry::encode(&found.ok().map(|file| (file.mtime(), file.len()))));
    }
    Some(key.fields("context", command.context.iter().map(bytes_of)).finish())
}

/// Runs the command on the farm, and puts its outputs where a local run would.
fn on_farm(worker: &mut Worker<'_>) -> Option<Printed> {
    let command = worker.command;
    let name = |file: &File| name_of(worker, file).to_string_lossy().into_owned();
    let args = command.args.iter().map(|arg| arg.resolve(|file| name_of(worker, file)).into_string().ok());
    let job = FarmJob {
        program: &command.program,
        args: args.collect::<Option<_>>()?,
        inputs: command.reads().map(|file| (name(file), worker.path(file))).collect(),
        outputs: command.writes().map(name).collect(),
    };
    let outcome = worker.run_remotely(worker.label.step, job)?;
    for path in command.writes().map(|file| worker.path(file)) {
        let (_, bytes) = outcome.outputs.iter().find(|(name, _)| path.ends_with(name))?;
        fs::write(path, bytes).ok()?;
    }
    Some(Printed { stdout: outcome.stdout, stderr: outcome.stderr })
}
