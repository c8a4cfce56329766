//! Running the compiler for a pass that the cache does not have.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Root};
use fatcc_exec::{
    Arg, CheaperKey, Declined, Failure, File, Finished, KeyBuilder, Overrides, Printed, ToolAttempt, Watch,
    Worker,
};
use fatcc_tools::LLVM;

use crate::invocation::Invocation;
use crate::ir::{self, Dump, Positions};
use crate::listing::Listing;
use crate::preamble::{Doubt, Preamble};

/// The parts of a device pass before and after its IR.
pub(crate) const FRONT_END: &str = "front end";
pub(crate) const BACK_END: &str = "back end";

pub(crate) struct PassRunner<'a> {
    pub invocation: &'a Invocation<'a>,

    /// Zero or one.
    pub products: &'a [PathBuf],
    /// The compiler with its libraries.
    pub tool: Digest,
    pub wants_depfile: bool,
}

/// A pass whose output is in place.
pub(crate) struct Run {
    pub printed: Printed,
    /// The files that it read, in the order of its depfile; `None` if that is not wanted, and would take another run to tell.
    pub files: Option<Vec<PathBuf>>,
    /// The roots whose paths are in the output.
    pub ties: Vec<Root>,
    /// The entry that holds the output, if one does already.
    pub product: Option<Digest>,
    /// Whether any of the work was done before, or on another machine.
    pub reused_work: bool,
}

/// A run of the compiler that has ended, by itself or at its IR.
struct Ran<'a> {
    finished: Finished,
    listing: Listing,
    /// `None` if it was not asked for, or the front end failed.
    ir: Option<AtIr<'a>>,
}

/// What became of a pass once its IR was there.
struct AtIr<'a> {
    text: Vec<u8>,
    /// The key of what the back end makes of it.
    key: Option<CheaperKey<'a>>,
    /// How much the front end had printed.
    stderr_length: Option<usize>,
    next: Next,
}

enum Next {
    GoOn,
    /// The cache has the back end's product.
    Restore,
    SetAside(Doubt),
}

impl<'a> PassRunner<'a> {
    pub(crate) fn run_plainly(&self, worker: &mut Worker<'_>) -> Result<Run, Declined> {
        let ran = self.run(worker, None)?;
        if !ran.finished.halted && worker.exit_code(&ran.finished).is_none() {
            // What fatcc adds to the command may be the cause, as when its IR exceeds `ulimit -f`.
            return Err(Declined::NotCacheable("the compiler crashed"));
        }
        self.complete(worker, ran, None)
    }

    /// The inner error is why the result cannot be trusted to be that of a plain compile.
    pub(crate) fn run_with(
        &self,
        worker: &mut Worker<'_>,
        preamble: &Preamble,
    ) -> Result<Result<Run, Doubt>, Declined> {
        let mut ran = self.run(worker, Some(preamble))?;
        let audit = match &ran.ir {
            Some(AtIr { next: Next::SetAside(doubt), .. }) => Err(*doubt),
            Some(_) if ran.finished.halted || ran.finished.status.success() => {
                preamble.audit_rest(self.invocation, &ran.listing, &ran.finished.printed.stderr)
            }
            _ => Err(Doubt::CompileFailed),
        };
        match audit {
            Ok(stderr) => {
                if let Some(length) = ran.ir.as_mut().and_then(|ir| ir.stderr_length.as_mut()) {
                    *length = stderr.len().saturating_sub(ran.finished.printed.stderr.len() - *length);
                }
                ran.finished.printed.stderr = stderr;
                self.complete(worker, ran, Some(preamble)).map(Ok)
            }
            Err(doubt) => Ok(Err(doubt)),
        }
    }

    fn run(&self, worker: &mut Worker<'_>, preamble: Option<&Preamble>) -> Result<Ran<'a>, Failure> {
        let Invocation { cc1, ours, .. } = self.invocation;
        let shows_ir = cc1.generates_code()
            && (cc1.is_device() || preamble.is_some())
            && worker.build.options.observes();
        loop {
            let (listing, dump) =
                (Listing::new(worker), shows_ir.then(|| Dump::new(worker.own_path("ir"))).flatten());
            let mut more = listing.flags();
            more.extend(dump.iter().flat_map(|dump| dump.flags(cc1)));
            more.extend(preamble.into_iter().flat_map(Preamble::flags));
            more.extend(self.products.iter().flat_map(|output| ["-o".into(), output.into()]));
            let words = if preamble.is_some() { cc1.after_preamble(ours) } else { cc1.for_compile(ours) };

            let mut seen = None;
            let mut on_ready = |stderr_length: usize| {
                let Some(text) = dump.as_ref().and_then(Dump::read) else { return true };
                let mut ir = AtIr { stderr_length: Some(stderr_length), ..self.examine(text, preamble) };
                if matches!(ir.next, Next::GoOn) && ir.key.as_mut().is_some_and(CheaperKey::look_up) {
                    ir.next = Next::Restore;
                }
                matches!(seen.insert(ir).next, Next::GoOn)
            };
            let phases = if cc1.is_device() { [FRONT_END, BACK_END] } else { [worker.label.step; 2] };
            let watch = dump.as_ref().and_then(Dump::descriptor);
            let watch = watch.map(|descriptor| Watch { descriptor, phases, on_ready: &mut on_ready });
            let launch = self.invocation.launch(words, more);
            if let ToolAttempt::Ended(finished) = worker.attempt(worker.label.step, &launch, watch)? {
                let unwatched = || Some(self.examine(dump.as_ref()?.read()?, preamble));
                let mut ir = seen.or_else(|| finished.status.success().then(unwatched).flatten());
                // What a back end makes of other files than its IR cannot serve another source.
                let read_more = || {
                    worker
                        .recording
                        .as_ref()
                        .is_none_or(|recording| recording.reads_after_writing_in(&worker.own_path("ir")))
                };
                if let Some(AtIr { key, next: Next::GoOn, .. }) = &mut ir {
                    key.take_if(|_| read_more());
                }
                return Ok(Ran { finished, listing, ir });
            }
        }
    }

    fn examine(&self, text: Vec<u8>, preamble: Option<&Preamble>) -> AtIr<'a> {
        let doubt =
            preamble.and_then(|preamble| preamble.audit_ir(&self.invocation.cc1, ir::body(&text)).err());
        AtIr {
            key: self.back_end_key(&text),
            next: doubt.map_or(Next::GoOn, Next::SetAside),
            stderr_length: None,
            text,
        }
    }

    /// `None` for the host.
    fn back_end_key(&self, text: &[u8]) -> Option<CheaperKey<'a>> {
        let Invocation { cache, cc1, source, ours, .. } = self.invocation;
        cc1.is_device().then_some(())?;
        let ir = ir::digest(text, if cc1.emits_ir() { Positions::Count } else { Positions::Ignored });
        let inputs = KeyBuilder::new(cache, &cc1.program, LLVM, &Overrides::default())
            .args(cc1.for_back_end())
            .args([Arg::Input(String::new(), File::Given(source.clone()))])
            .files(cc1.named_files().map(|(_, path)| path))
            .files(ours)
            .digests([self.tool, ir]);
        Some(CheaperKey::new(cache, BACK_END, &inputs.finish()?, self.products))
    }

    fn complete(
        &self,
        worker: &mut Worker<'_>,
        ran: Ran<'_>,
        preamble: Option<&Preamble>,
    ) -> Result<Run, Declined> {
        let Ran { mut finished, listing, mut ir } = ran;
        let Invocation { cc1, .. } = self.invocation;
        let stderr = &finished.printed.stderr;
        if stderr.contains_str("*** IR Dump") {
            return Err(Declined::NotCacheable("this clang does not show its IR as expected"));
        }
        let after_ir = ir.as_ref().and_then(|ir| stderr.get(ir.stderr_length?..)).unwrap_or_default();
        let back_end_spoke = ir::back_end_may_have_spoken(stderr) || after_ir.contains_str(": ");
        finished.printed.stderr.splice(..0, cc1.warnings.iter().copied());
        let printed = if finished.halted { finished.printed } else { worker.judge(finished)? };
        let key = ir.as_mut().and_then(|ir| ir.key.take());
        let product = key.map(|key| key.settle(worker, !back_end_spoke)).transpose()?.flatten();
        for output in self.products {
            worker.build.options.check_whole(output, &printed)?;
        }

        let ties = self.ties(ir.as_ref().map(|ir| &ir.text[..]));
        let files = self.files_read(worker, &listing, preamble)?;
        let skipped_back_end = matches!(ir, Some(AtIr { next: Next::Restore, .. }));
        Ok(Run { printed, files, ties, product, reused_work: skipped_back_end || preamble.is_some() })
    }

    /// The roots whose paths may be in the output, which is in place.
    pub(crate) fn ties(&self, ir: Option<&[u8]>) -> Vec<Root> {
        let Invocation { cache, cc1, .. } = self.invocation;
        // IR shows its strings as text, which PTX, bitcode and compressed debug information do not.
        let hides_strings = (cc1.is_device() && cc1.generates_code())
            || cc1.has("-emit-llvm-bc")
            || cc1.last_value("--compress-debug-sections").is_some();
        match ir {
            Some(ir) if cc1.is_device() => cache.files.roots.named_in(ir::body(ir)),
            _ if hides_strings => cache.files.roots.all(),
            _ => cache
                .files
                .roots
                .named_in(&self.products.first().and_then(|path| fs::read(path).ok()).unwrap_or_default()),
        }
    }

    fn files_read(
        &self,
        worker: &mut Worker<'_>,
        listing: &Listing,
        preamble: Option<&Preamble>,
    ) -> Result<Option<Vec<PathBuf>>, Failure> {
        let Invocation { sources, cc1, source, .. } = self.invocation;
        let files = listing.files(source);
        let is_precompiled = |path: &PathBuf| preamble.is_some_and(|preamble| preamble.holds(path));
        // Only a depfile lists a header that was asked about and never included, or a sanitizer's list.
        let asks = |path: &PathBuf| sources.get(path).is_none_or(|file| file.scan.probes);
        let lists_more =
            || !cc1.finds_headers_plainly() || cc1.mentions(b"list=") || cc1.mentions(b"-fdepfile-entry=");
        if !listing.has_depfile() && !self.wants_depfile {
            return Ok(None);
        }
        if !listing.has_depfile()
            && (lists_more() || files.iter().any(|path| !is_precompiled(path) && asks(path)))
        {
            let listing = Listing::new(worker);
            let more = listing.flags().into_iter().chain(["-Eonly".into(), "-w".into()]);
            worker.run("list headers", &self.invocation.launch(cc1.for_preprocessing(), more))?;
            return Ok(Some(listing.files(source)));
        }
        Ok(Some(preamble.map_or_else(|| files.clone(), |preamble| preamble.files_with(source, &files))))
    }
}
