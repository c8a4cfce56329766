//! A pass of clang, made as cheap as it can be without changing a byte of what it writes.
//!
//! 1. If the same command has read the same files before, its result is restored ([`variants`]).
//! 2. Otherwise it runs, with a shared preamble where one pays ([`preamble`]).
//! 3. A device pass shows its IR before optimising it, and is ended there if that IR is known ([`back_end`]).

mod back_end;
mod cc1;
mod compile;
mod expand;
mod listing;
mod preamble;
mod remote;
mod variants;

use std::path::PathBuf;
use std::time::Instant;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint, Key, Moment, Reading, SearchPath, Stamps, Unsafe, beside, bytes_of};
use fatcc_headers::Include;
use fatcc_plan::Pass;

use crate::cache::Cache;
use crate::history::{HIT, PassInputs};
use crate::process::Said;
use crate::tool::check_whole;
use crate::worker::{Failure, Worker};
use cc1::Cc1;

const FRONT_END: &str = "front end";

/// A pass, with all that the steps of running it share.
struct Context<'a> {
    cache: &'a Cache<'a>,
    pass: &'a Pass,
    cc1: Cc1,
    search: SearchPath,
    source: PathBuf,
    /// Zero or one.
    outputs: Vec<PathBuf>,
    inputs: PassInputs,
    /// A moment before any of its files was read.
    since: Moment,
    /// Stamps that were taken after that moment.
    stamps: Stamps,
}

pub(crate) fn run(worker: &mut Worker<'_>, pass: &Pass) -> Result<Said, Failure> {
    let (build, job) = (worker.build, worker.job);
    let Some(cache) = &build.cache else { return verbatim(worker, pass) };
    let started = Instant::now();
    let context = match Context::new(worker, cache, pass)? {
        Ok(context) => context,
        Err(reason) => {
            not_cached(worker, cache, reason);
            return verbatim(worker, pass);
        }
    };

    let step = context.step(worker);
    let difference = build.histories.compare(job, &context.inputs);
    let (variants, change) = match context.look_up(worker) {
        Ok(said) => {
            cache.count_lookup(step, true);
            build.histories.verdict(job, step, HIT);
            worker.span("cache hit", None, started, Instant::now());
            return Ok(said);
        }
        Err(missed) => missed,
    };
    cache.count_lookup(step, false);
    build.histories.verdict(job, step, format!("miss: {}", change.unwrap_or(difference)));

    context.since.wait_until_past();
    let (compiled, footprint) = context.compile(worker)?;
    if compiled.said.stderr.contains_str("*** IR Dump") {
        not_cached(worker, cache, "this clang does not show its IR as expected");
        return verbatim(worker, pass);
    }
    worker.stand_up();
    let users = context.users_among(&compiled.files);
    context.write_depfile(worker, compiled.files.iter().cloned(), &users)?;
    match footprint {
        Ok(footprint) => context.record(&compiled, footprint, users, variants),
        Err(Unsafe::Edited) => not_cached(worker, cache, "a file changed during the compile"),
        Err(Unsafe::Hazard(hazard)) => not_cached(worker, cache, hazard.name()),
    }
    Ok(compiled.said)
}

fn not_cached(worker: &Worker<'_>, cache: &Cache<'_>, reason: &str) {
    cache.count("not cached", reason);
    let step =
        if worker.job.step == fatcc_plan::Step::DevicePass { FRONT_END } else { worker.job.step.name() };
    worker.build.histories.verdict(worker.job, step, format!("not cached: {reason}"));
}

/// Runs the command just as `-###` prints it.
fn verbatim(worker: &mut Worker<'_>, pass: &Pass) -> Result<Said, Failure> {
    let mut launch = worker.launch(&pass.command());
    launch.args.extend(worker.build.settings.color.then(|| "-fcolor-diagnostics".into()));
    let said = worker.run(worker.job.step.name(), &launch)?;
    pass.output
        .iter()
        .filter(|file| matches!(file, fatcc_plan::File::Scratch(_)))
        .try_for_each(|file| check_whole(&worker.path(file), &said))?;
    Ok(said)
}

impl<'a> Context<'a> {
    /// The inner error says why the pass cannot be cached.
    fn new(
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
        pass: &'a Pass,
    ) -> Result<Result<Self, &'static str>, Failure> {
        let since = Moment::now();
        let cc1 = match pass
            .verbatim
            .map_or_else(|| expand::expand(worker, cache, pass), |reason| Ok(Err(reason)))?
        {
            Ok(cc1) => cc1,
            Err(reason) => return Ok(Err(reason)),
        };
        let source = worker.path(&pass.source);
        // No prefix map applies to the value of a macro.
        let hide = |flag: Vec<u8>| if flag.starts_with(b"-D") { flag } else { cache.roots.hide(&flag) };
        let inputs = || {
            let named = cc1.named_files().map(|(_, path)| cache.identities.file(path));
            let ours = pass.clang.inputs().map(|file| Digest::of_file(&worker.path(file)).ok());
            let identity = [cache.identities.tool(&cc1.program)?, cache.identities.tool(&cc1.real_program)?];
            let place = match &pass.source {
                fatcc_plan::File::Given(path) => bytes_of(path),
                fatcc_plan::File::Scratch(name) => name.as_bytes(),
            };
            let unit = [
                pass.language.as_bytes().to_vec(),
                place.to_vec(),
                [b"-cuid=", bytes_of(pass.unit_id.as_deref().unwrap_or_default())].concat(),
            ];
            Some(PassInputs {
                tool: Key::new("compiler").fields("part", identity).finish(),
                flags: cc1.significant().chain(unit).map(hide).collect(),
                files: named.chain(ours).collect::<Option<_>>()?,
                source: source.is_file().then(|| Digest::of_file(&source).ok())??,
            })
        };
        let Some(inputs) = inputs() else { return Ok(Err("an input is not a readable file")) };
        let outputs = pass.output.iter().map(|file| worker.path(file)).collect();
        Ok(Ok(Self {
            cache,
            pass,
            search: cc1.search_path(),
            cc1,
            source,
            outputs,
            inputs,
            since,
            stamps: Stamps::default(),
        }))
    }

    fn step(&self, worker: &Worker<'_>) -> &'static str {
        if self.cc1.is_device() { FRONT_END } else { worker.job.step.name() }
    }

    /// `lines` is any text that was compiled without being in a file.
    fn footprint(
        &self,
        files: &[PathBuf],
        lines: &[u8],
        preamble: Option<&Footprint>,
    ) -> Result<Footprint, Unsafe> {
        let flags = fatcc_headers::scan(&[&self.cc1.as_source(), lines].concat());
        let tolerated = self.cc1.has("-source-date-epoch").then_some(fatcc_headers::Hazard::Clock);
        if let Some(hazard) = flags.hazard.filter(|&hazard| Some(hazard) != tolerated) {
            return Err(Unsafe::Hazard(hazard));
        }
        let mut forced = [flags.includes, flags.mentions].concat();
        // A preamble's lines look in the source's folder first.
        let near = forced.iter().filter(|include| !include.angled && !lines.is_empty());
        let near = near.map(|include| Include {
            name: bytes_of(&beside(&self.source, &include.name)).to_vec(),
            angled: false,
        });
        forced.extend(near.collect::<Vec<_>>());
        let reading =
            Reading { files, forced: &forced, search: &self.search, since: self.since, tolerated, preamble };
        Footprint::take(&reading, &self.cache.sources, &self.cache.roots)
    }
}
