//! Running the compiler for a pass that the cache does not have.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Footprint, Unsafe};
use fatcc_plan::joined;

use super::Context;
use super::back_end::{self, Dump};
use super::cc1::arguments;
use super::listing::Listing;
use super::preamble::Preamble;
use crate::history::{BACK_END, HIT};
use crate::process::{Finished, Launch, Said};
use crate::tool::{Product, check_whole};
use crate::worker::{Attempt, Failure, Worker};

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
            self.footprint(&compiled.files, b"", preamble.map(Preamble::footprint))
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
            if hit { HIT } else { "miss: the device code or its flags are new" },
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
}
