//! Running the compiler for a pass that the cache does not have.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint, Unsafe, bytes_of, path_of};
use fatcc_headers::depfile;
use fatcc_plan::joined;

use super::back_end::{self, Dump};
use super::cc1::arguments;
use super::preamble::Preamble;
use super::{Context, without_dot};
use crate::process::{Finished, Launch, Said};
use crate::tool::{Product, check_whole};
use crate::worker::{Attempt, Failure, Worker};

const BACK_END: &str = "back end";

/// A pass whose output is in place.
pub(super) struct Compiled {
    pub said: Said,
    /// The files that it read, the source first.
    pub files: Vec<PathBuf>,
    /// The roots whose paths are in the output.
    pub ties: Vec<(Vec<u8>, Vec<u8>)>,
    /// The entry that holds the output, if one does already.
    pub product: Option<Digest>,
}

/// What became of a device pass once its IR was there.
#[derive(Default)]
struct AtIr {
    ir: Vec<u8>,
    key: Option<Digest>,
    /// How much the front end had printed.
    stderr_length: Option<usize>,
    verdict: Verdict,
}

#[derive(Default, PartialEq)]
enum Verdict {
    #[default]
    GoOn,
    Restored,
    Doubtful(&'static str),
    SendAway,
}

impl Context<'_> {
    pub(super) fn compile(
        &self,
        worker: &mut Worker<'_>,
    ) -> Result<(Compiled, Result<Footprint, Unsafe>), Failure> {
        let footprint_of = |compiled: &Compiled, preamble: Option<&Preamble>| {
            let unchanged = self
                .cache
                .sources
                .get(&self.source)
                .is_some_and(|source| source.digest == self.inputs.source);
            self.footprint(&compiled.files, b"", preamble.map(|preamble| &preamble.built.footprint))
                .and_then(|footprint| if unchanged { Ok(footprint) } else { Err(Unsafe::Edited) })
        };
        let mut unbuilt = Vec::new();
        if let Some(preamble) = self.preamble(worker, &mut unbuilt)? {
            let doubt = match self
                .try_compile(worker, Some(&preamble), true)?
                .map(|compiled| (footprint_of(&compiled, Some(&preamble)), compiled))
            {
                Ok((Err(Unsafe::Edited), _)) => "a file changed",
                Ok((footprint, compiled)) => {
                    self.cache.count("preambles", "used");
                    return Ok((compiled, footprint));
                }
                Err(doubt) => doubt,
            };
            self.cache.count("preambles", &format!("set aside: {doubt}"));
        }
        let compiled =
            self.try_compile(worker, None, true)?.map_err(|doubt| Failure::ours(doubt.to_owned()))?;
        // The source is sound, so it was the preamble that could not stand alone.
        unbuilt.into_iter().for_each(|key| self.shun_preamble(key));
        let footprint = footprint_of(&compiled, None);
        Ok((compiled, footprint))
    }

    /// The inner error is a reason to distrust the preamble.
    fn try_compile(
        &self,
        worker: &mut Worker<'_>,
        preamble: Option<&Preamble>,
        may_send: bool,
    ) -> Result<Result<Compiled, &'static str>, Failure> {
        let farm = worker
            .build
            .farm
            .as_ref()
            .filter(|farm| may_send && self.can_run_remotely() && farm.server.is_up());
        let (finished, at_ir) = self.run_compiler(worker, preamble, farm.is_some())?;
        if let Verdict::Doubtful(doubt) = at_ir.verdict {
            return Ok(Err(doubt));
        }
        let ended_early = finished.halted;
        let mut said = match preamble {
            _ if ended_early => finished.said,
            Some(_) if !finished.status.success() => return Ok(Err("the compile failed")),
            _ => worker.judge(finished).map_err(|failure| self.with_driver_warnings(failure))?,
        };
        let back_end_spoke = back_end::may_have_spoken(&said.stderr)
            || at_ir.stderr_length.is_some_and(|length| said.stderr[length..].contains_str(": "));

        let mut listed = !ended_early;
        if let (Verdict::SendAway, Some(farm)) = (&at_ir.verdict, farm) {
            if !self.run_remotely(worker, farm, &at_ir.ir)? {
                return self.try_compile(worker, preamble, false);
            }
            listed = true;
        }
        self.outputs.iter().try_for_each(|output| check_whole(output, &said))?;

        // The IR of a device pass shows its strings as text, which PTX and bitcode do not.
        let object = if at_ir.ir.is_empty() {
            self.outputs.first().and_then(|output| fs::read(output).ok()).unwrap_or_default()
        } else {
            Vec::new()
        };
        let shown = if at_ir.ir.is_empty() { &object[..] } else { back_end::body(&at_ir.ir) };
        if let Some(preamble) = preamble {
            let doubt = if at_ir.ir.is_empty() { preamble.doubt_about_object(&object) } else { None };
            match doubt.map_or_else(|| preamble.as_if_plain(&said.stderr), Err) {
                Ok(stderr) => said.stderr = stderr,
                Err(doubt) => return Ok(Err(doubt)),
            }
        }
        said.stderr.splice(..0, self.cc1.warnings.iter().copied());
        let is_searchable = self.cc1.last_value("--compress-debug-sections").is_none()
            && (!at_ir.ir.is_empty() || !self.cc1.has("-emit-llvm-bc"));
        let ties = if is_searchable { self.cache.roots.named_in(shown) } else { self.cache.roots.all() };

        let files = self.files_read(worker, preamble, listed)?;
        let product = self.settle_back_end(worker, &at_ir, back_end_spoke);
        Ok(Ok(Compiled { said, files, ties, product }))
    }

    fn with_driver_warnings(&self, mut failure: Failure) -> Failure {
        if let Failure::Tool { said, .. } = &mut failure {
            said.stderr.splice(..0, self.cc1.warnings.iter().copied());
        }
        failure
    }

    /// Counts the back end, and stores what it made. Returns the entry that holds the output.
    fn settle_back_end(&self, worker: &mut Worker<'_>, at_ir: &AtIr, spoke: bool) -> Option<Digest> {
        let key = at_ir.key?;
        let hit = at_ir.verdict == Verdict::Restored;
        self.cache.count_lookup(BACK_END, hit);
        worker.build.histories.verdict(
            worker.job,
            BACK_END,
            if hit { "hit" } else { "miss: the device code or its flags are new" },
        );
        if !hit {
            let body = Product::of(&Said::default(), &self.outputs).filter(|_| !spoke)?;
            worker.stand_up();
            self.cache.put(key, &body);
        }
        Some(key)
    }

    /// The compiler's arguments for this source, with `more` before the source itself.
    pub(super) fn launch(&self, words: Vec<Vec<u8>>, more: impl IntoIterator<Item = OsString>) -> Launch {
        let mut args = arguments(words);
        args.extend(["-main-file-name".into(), self.source.file_name().unwrap_or_default().into()]);
        args.extend(self.pass.unit_id.iter().map(|id| joined("-cuid=", id)));
        args.extend(more.into_iter().chain([
            "-x".into(),
            self.pass.language.clone().into(),
            self.source.clone().into(),
        ]));
        Launch { program: self.cc1.program.clone(), args, ..Launch::default() }
    }

    fn run_compiler(
        &self,
        worker: &mut Worker<'_>,
        preamble: Option<&Preamble>,
        may_send: bool,
    ) -> Result<(Finished, AtIr), Failure> {
        let ours: Vec<PathBuf> = self.pass.clang.inputs().map(|file| worker.path(file)).collect();
        loop {
            let dump = (self.cc1.is_device() && self.cc1.generates_code())
                .then(|| Dump::new(worker.own_path("ir")))
                .flatten();
            let mut more = Listing::new(worker).flags();
            more.extend(
                dump.iter()
                    .flat_map(|dump| dump.flags(&self.cc1))
                    .chain(preamble.into_iter().flat_map(Preamble::flags)),
            );
            more.extend(self.outputs.iter().flat_map(|output| ["-o".into(), output.into()]));
            let launch = self.launch(self.cc1.for_compile(preamble.is_some(), &ours), more);

            let mut at_ir = None;
            let mut known = None;
            let mut on_ir = |stderr_length: usize| {
                let Some(ir) = dump.as_ref().and_then(Dump::read) else { return true };
                let mut seen = AtIr { stderr_length: Some(stderr_length), ..self.examine(ir, preamble) };
                known =
                    seen.key.filter(|_| seen.verdict == Verdict::GoOn).and_then(|key| self.cache.get(key));
                if seen.verdict == Verdict::GoOn && (known.is_some() || may_send) {
                    seen.verdict = if known.is_some() { Verdict::Restored } else { Verdict::SendAway };
                }
                at_ir.insert(seen).verdict == Verdict::GoOn
            };
            let watch = dump
                .as_ref()
                .and_then(Dump::descriptor)
                .map(|descriptor| (descriptor, &mut on_ir as &mut dyn FnMut(usize) -> bool));
            let Attempt::Ended(finished) = worker.attempt(worker.job.step.name(), &launch, watch)? else {
                continue;
            };
            if known.is_some_and(|body| Product::restore(&body, &self.outputs).is_none()) {
                return Err(Failure::ours(format!(
                    "cannot write in '{}'; is the disk full?",
                    worker.build.scratch.display()
                )));
            }
            let unwatched =
                || Some(self.examine(dump.as_ref().filter(|_| finished.status.success())?.read()?, preamble));
            let at_ir = at_ir.or_else(unwatched).unwrap_or_default();
            return Ok((finished, at_ir));
        }
    }

    fn examine(&self, ir: Vec<u8>, preamble: Option<&Preamble>) -> AtIr {
        let doubt = preamble.and_then(|preamble| preamble.doubt_about_ir(back_end::body(&ir)));
        AtIr {
            key: self.back_end_key(&ir),
            verdict: doubt.map_or(Verdict::GoOn, Verdict::Doubtful),
            stderr_length: None,
            ir,
        }
    }

    /// The files that a compile read. `listed` says whether it got as far as writing its depfile.
    fn files_read(
        &self,
        worker: &mut Worker<'_>,
        preamble: Option<&Preamble>,
        listed: bool,
    ) -> Result<Vec<PathBuf>, Failure> {
        let listing = Listing::at(worker);
        let included = listing.included();
        // Only a depfile lists a header that was asked about and never included.
        let asks = |path: &PathBuf| {
            self.cache
                .sources
                .get(path)
                .is_none_or(|source| source.scan.probes || source.scan.hazard.is_some())
        };
        let precompiled = |path: &&PathBuf| preamble.is_some_and(|preamble| preamble.holds(path));
        if !listed && included.iter().chain([&self.source]).filter(|path| !precompiled(path)).any(asks) {
            let more = listing.depfile_flags().into_iter().chain(["-Eonly".into(), "-w".into()]);
            worker.run("list headers", &self.launch(self.cc1.for_preamble(), more))?;
        }
        let early = preamble.into_iter().flat_map(Preamble::files);
        let probed = listing.prerequisites().into_iter().filter(|path| !precompiled(&path));
        Ok(distinct([self.source.clone()].into_iter().chain(early).chain(included).chain(probed)))
    }
}

pub(super) fn distinct(files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    files.filter(|path| seen.insert(without_dot(bytes_of(path)).to_vec())).collect()
}

/// Where the compiler lists the files that it reads. The list of headers is written as it goes, so it
/// survives an early end; the depfile comes last, and has a little more.
pub(super) struct Listing {
    depfile: PathBuf,
    headers: PathBuf,
}

impl Listing {
    /// Empty lists.
    pub(super) fn new(worker: &Worker<'_>) -> Self {
        let listing = Self::at(worker);
        let _ = (fs::remove_file(&listing.depfile), fs::remove_file(&listing.headers));
        listing
    }

    pub(super) fn at(worker: &Worker<'_>) -> Self {
        Self { depfile: worker.own_path("d"), headers: worker.own_path("headers") }
    }

    pub(super) fn depfile_flags(&self) -> Vec<OsString> {
        vec![
            "-sys-header-deps".into(),
            "-MT".into(),
            "pass".into(),
            "-dependency-file".into(),
            self.depfile.clone().into(),
        ]
    }

    pub(super) fn flags(&self) -> Vec<OsString> {
        [
            self.depfile_flags(),
            vec![
                "-fshow-skipped-includes".into(),
                "-header-include-file".into(),
                self.headers.clone().into(),
            ],
        ]
        .concat()
    }

    /// Each header as the compiler spelled it.
    pub(super) fn included(&self) -> Vec<PathBuf> {
        let unescaped = |line: &[u8]| path_of(&line.replace("\\\"", "\"").replace("\\\\", "\\")).to_owned();
        read(&self.headers).lines().map(unescaped).collect()
    }

    pub(super) fn prerequisites(&self) -> Vec<PathBuf> {
        depfile::prerequisites(&read(&self.depfile)).iter().map(|name| path_of(name).to_owned()).collect()
    }
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_default()
}
