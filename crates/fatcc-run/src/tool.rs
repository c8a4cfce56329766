//! Jobs that run one tool. A self-contained one is cached by the contents of its inputs.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use fatcc_cache::{Digest, Key, Moment, Stamp, bytes_of, entry};
use fatcc_plan::{Arg, Command, File, Step};
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::history::HIT;
use crate::lock;
use crate::process::{Launch, Said};
use crate::worker::{Failure, Worker};

/// What a step wrote and printed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Product<'a> {
    pub said: Said,
    #[serde(borrow)]
    pub files: Vec<&'a serde_bytes::Bytes>,
}

impl Product<'_> {
    /// The body of an entry for these files.
    pub(crate) fn of(said: &Said, paths: &[PathBuf]) -> Option<Vec<u8>> {
        let contents: Vec<Vec<u8>> = paths.iter().map(|path| fs::read(path).ok()).collect::<Option<_>>()?;
        Some(entry::encode(&Product {
            said: said.clone(),
            files: contents.iter().map(|bytes| serde_bytes::Bytes::new(bytes)).collect(),
        }))
    }

    /// Writes the files of an entry out again.
    pub(crate) fn restore(body: &[u8], paths: &[PathBuf]) -> Option<Said> {
        let product =
            entry::decode::<Product<'_>>(body).filter(|product| product.files.len() == paths.len())?;
        paths.iter().zip(product.files).try_for_each(|(path, bytes)| fs::write(path, bytes)).ok()?;
        Some(product.said)
    }
}

pub(crate) fn run(worker: &mut Worker<'_>, command: &Command) -> Result<Said, Failure> {
    let (build, job) = (worker.build, worker.job);
    let step = job.step.name();
    if !command.self_contained {
        let mut launch = worker.launch(command);
        let is_clang = launch.args.first().is_some_and(|first| first == "-Qunused-arguments");
        launch.args.extend((is_clang && build.settings.color).then(|| "-fcolor-diagnostics".into()));
        let said = worker.run(step, &launch)?;
        check_outputs(worker, command, &said)?;
        return Ok(said);
    }

    let (started, since) = (Instant::now(), Moment::now());
    let outputs: Vec<PathBuf> = command.outputs().map(|file| worker.path(file)).collect();
    let cached = build
        .cache
        .as_ref()
        .filter(|_| !build.settings.verbose)
        .and_then(|cache| Some((cache, key(worker, cache, command)?)));
    if let Some((cache, key)) = cached {
        let hit = cache.get(key).and_then(|body| Product::restore(&body, &outputs));
        cache.count_lookup(step, hit.is_some());
        build.histories.verdict(
            job,
            step,
            if hit.is_some() { HIT } else { "miss: its input or its flags are new" },
        );
        if let Some(said) = hit {
            lock(&cache.evidence).hits += 1;
            worker.span("cache hit", None, started, Instant::now());
            return Ok(said);
        }
    }

    let remote = build
        .farm
        .as_ref()
        .filter(|_| job.step == Step::Ptxas)
        .and_then(|farm| farm.run_tool(worker, command));
    let said = remote.map_or_else(|| worker.run(step, &in_scratch(command, build.scratch)), Ok)?;
    check_outputs(worker, command, &said)?;
    worker.stand_up();
    let edited = |file: &File| matches!(file, File::Given(path) if Stamp::of(path).is_none_or(|stamp| stamp.changed_since(since)));
    if let (Some((cache, key)), Some(body), false) =
        (cached, Product::of(&said, &outputs), command.inputs().any(edited))
    {
        cache.put(key, &body);
    }
    Ok(said)
}

/// The tool runs among the temporary files, so that their folder's name gets into nothing that it writes.
fn in_scratch(command: &Command, scratch: &Path) -> Launch {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let locate = |file: &File| match file {
        File::Given(path) => absolute(path),
        File::Scratch(name) => name.into(),
    };
    let args = command.args.iter().map(|arg| arg.resolve(locate)).collect();
    Launch {
        program: absolute(&command.program),
        args,
        folder: Some(scratch.to_owned()),
        ..Launch::default()
    }
}

fn key(worker: &Worker<'_>, cache: &Cache<'_>, command: &Command) -> Option<Digest> {
    let mut key = Key::new("tool run 1").field("tool", cache.identities.tool(&command.program)?);
    for arg in &command.args {
        let name_only = |file: &File| worker.path(file).file_name().unwrap_or_default().into();
        key = key.field("arg", bytes_of(&arg.resolve(name_only)));
        key = match arg {
            Arg::Input(_, File::Given(path)) => key.field("input", cache.identities.file(path)?),
            Arg::Input(_, file) => key.field("input", Digest::of_file(&worker.path(file)).ok()?),
            Arg::Word(_) | Arg::Output(..) | Arg::FolderOf(_) => key,
        };
    }
    Some(key.finish())
}

fn check_outputs(worker: &Worker<'_>, command: &Command, said: &Said) -> Result<(), Failure> {
    command.outputs().try_for_each(|file| check_whole(&worker.path(file), said))
}

/// Refuses an output that a tool left unfinished while reporting success, as some do on a full disk.
pub(crate) fn check_whole(path: &Path, said: &Said) -> Result<(), Failure> {
    let mut start = Vec::new();
    let Ok(size) = fs::File::open(path)
        .and_then(|file| (&file).take(64).read_to_end(&mut start).and(file.metadata()))
        .map(|file| file.len())
    else {
        return Ok(());
    };
    let is_binary = path
        .extension()
        .is_some_and(|extension| ["o", "cubin", "fatbin", "out"].iter().any(|binary| extension == *binary));
    if size >= fatcc_container::stated_size(&start).unwrap_or(u64::from(is_binary)) {
        return Ok(());
    }
    let problem =
        format!("the tool reported success, but wrote only {size} bytes of its output; is the disk full?");
    Err(Failure::Other { problem, said: said.clone() })
}
