//! A pass of clang, made as cheap as it can be without changing a byte of what it writes.
//!
//! 1. If the same command has read the same files before, its result is restored.
//! 2. Otherwise it runs, with a shared preamble where one pays ([`preamble`]).
//! 3. A device pass shows its IR before optimising it, and is ended there if that IR is known ([`back_end`]).

mod back_end;
mod cc1;
mod compile;
mod doubt;
mod expand;
mod preamble;
mod prefix;
mod remote;
mod worth;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use bstr::ByteSlice;
use fatcc_cache::{
    Digest, Footprint, Key, Moment, Reading, SearchPath, Stamps, Unsafe, beside, bytes_of, entry, folder_of,
};
use fatcc_headers::{Include, depfile};
use fatcc_plan::Pass;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::history::PassInputs;
use crate::lock;
use crate::process::Said;
use crate::tool::{Product, check_whole};
use crate::worker::{Failure, Worker};
use cc1::Cc1;
use compile::Compiled;

const FRONT_END: &str = "front end";
/// How many states of its headers are kept for one command and one source text.
const MAX_VARIANTS: usize = 4;

/// The result of a command for one state of its headers.
#[derive(Serialize, Deserialize)]
struct Variant {
    footprint: Footprint,
    /// Which of the footprint's files `-MMD` lists.
    users: Vec<bool>,
    /// The roots whose paths are in the output.
    ties: Vec<(Vec<u8>, Vec<u8>)>,
    /// With roots hidden.
    said: Said,
    /// The entry that holds the output.
    product: Digest,
}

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
            build.histories.verdict(job, step, "hit");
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

    fn key(&self) -> Digest {
        let PassInputs { tool, flags, files, source } = &self.inputs;
        Key::new("pass 1")
            .field("tool", tool)
            .fields("flag", flags)
            .fields("file", files)
            .field("source", source)
            .finish()
    }

    /// Restores the result. On a miss, returns the variants that are known and what has changed since the last.
    fn look_up(&self, worker: &Worker<'_>) -> Result<Said, (Vec<Variant>, Option<String>)> {
        let (cache, key) = (self.cache, self.key());
        let (mut known, mut change) = (Vec::new(), None);
        for is_shared in [false, true] {
            let body = if is_shared { cache.get_shared(key) } else { cache.store.get(key) };
            let mut variants: Vec<Variant> = body.and_then(|body| entry::decode(&body)).unwrap_or_default();
            for index in 0..variants.len() {
                let variant = &mut variants[index];
                let checked =
                    variant.footprint.check(&cache.roots, &cache.stamps).map_err(|change| change.to_string());
                let tied = || "its output names a folder that is elsewhere here".to_owned();
                match checked.and_then(|learnt| {
                    cache.roots.agree_with(&variant.ties).then_some(learnt).ok_or_else(tied)
                }) {
                    Err(why) => change = change.or(Some(why)),
                    Ok(learnt) => {
                        let Some(said) = self.restore(worker, variant) else { continue };
                        if learnt || is_shared {
                            cache.store.save(key, &variants);
                        }
                        let mut evidence = lock(&cache.evidence);
                        evidence.hits += 1;
                        evidence.footprint.merge(variants.swap_remove(index).footprint);
                        evidence.watched.extend(self.cc1.watched.iter().cloned());
                        return Ok(said);
                    }
                }
            }
            known.extend(variants);
        }
        Err((known, change))
    }

    fn restore(&self, worker: &Worker<'_>, variant: &Variant) -> Option<Said> {
        let roots = &self.cache.roots;
        Product::restore(&self.cache.get(variant.product)?, &self.outputs)?;
        self.write_depfile(worker, variant.footprint.files(roots), &variant.users).ok()?;
        Some(Said { stdout: roots.reveal(&variant.said.stdout), stderr: roots.reveal(&variant.said.stderr) })
    }

    fn record(
        &self,
        compiled: &Compiled,
        footprint: Footprint,
        users: Vec<bool>,
        mut variants: Vec<Variant>,
    ) {
        let (cache, said) = (self.cache, &compiled.said);
        let store_product = || {
            let body = Product::of(&Said::default(), &self.outputs)?;
            let key = Key::new("product 1").field("body", &body).finish();
            cache.put(key, &body);
            Some(key)
        };
        let Some(product) = compiled.product.or_else(store_product) else { return };
        let said = Said { stdout: cache.roots.hide(&said.stdout), stderr: cache.roots.hide(&said.stderr) };
        variants.retain(|variant| variant.footprint != footprint);
        variants.insert(0, Variant { footprint, users, ties: compiled.ties.clone(), said, product });
        variants.truncate(MAX_VARIANTS);
        cache.put(self.key(), &entry::encode(&variants));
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

    /// Which of the files that were read are not system headers. A file below a system folder is still
    /// the user's if one of the user's files reaches it by another way.
    fn users_among(&self, files: &[PathBuf]) -> Vec<bool> {
        let read: HashSet<&Path> = files.iter().map(PathBuf::as_path).collect();
        let mut waiting: Vec<&Path> = read
            .iter()
            .copied()
            .filter(|&path| path == self.source || !self.search.is_system(path))
            .collect();
        let not_by_system = |include: &Include, includer: &Path| {
            let found = self.search.find(include, includer).filter(|found| !found.system)?;
            read.get(found.path.as_path()).copied()
        };
        let forced = fatcc_headers::scan(&self.cc1.as_source()).includes;
        waiting.extend(forced.iter().filter_map(|include| not_by_system(include, Path::new("command line"))));
        let mut users: HashSet<&Path> = waiting.iter().copied().collect();
        while let Some(path) = waiting.pop() {
            let Some(source) = self.cache.sources.get(path) else { continue };
            // A macro may have named any file below the includer's folder.
            let computes = source.scan.computes_include && self.search.is_system(path);
            let computed =
                read.iter().copied().filter(|other| computes && other.starts_with(folder_of(path)));
            let found = source.scan.includes.iter().filter_map(|include| not_by_system(include, path));
            waiting.extend(found.chain(computed).filter(|&path| users.insert(path)));
        }
        files.iter().map(|path| users.contains(path.as_path())).collect()
    }

    fn write_depfile(
        &self,
        worker: &Worker<'_>,
        files: impl Iterator<Item = PathBuf>,
        users: &[bool],
    ) -> Result<(), Failure> {
        let Some(wanted) = &self.pass.depfile else { return Ok(()) };
        let listed: Vec<PathBuf> = files
            .zip(users)
            .filter(|(_, is_users)| wanted.system || **is_users)
            .map(|(path, _)| path)
            .collect();
        let names: Vec<&[u8]> = listed.iter().map(|path| without_dot(bytes_of(path))).collect();
        let path = worker.path(&wanted.file);
        fs::write(&path, depfile::write(b"pass", &names, false)).map_err(|error| Failure::file(&path, &error))
    }
}

/// A path as clang writes it in a depfile.
fn without_dot(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"./") {
        path = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    path
}

/// A path as a precompiled header remembers it.
fn as_precompiled(path: &Path, folder: &Path) -> PathBuf {
    folder.join(path).components().collect()
}
