//! Running the compiler for a pass that the cache does not have.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Digest, Key, Root, bytes_of};

use super::invocation::Invocation;
use super::ir::{self, Dump, Positions};
use super::listing::Listing;
use super::preamble::{Doubt, Preamble};
use crate::process::{Finished, Printed};
use crate::reuse::{Inputs, Verdict, product};
use crate::task::Declined;
use crate::worker::{Attempt, Failure, Watch, Worker, check_whole};

/// The parts of a device pass before and after its IR.
pub(super) const FRONT_END: &str = "front end";
pub(super) const BACK_END: &str = "back end";

pub(super) struct Compiler<'a> {
    pub invocation: &'a Invocation<'a>,
    pub inputs: &'a Inputs,
    /// Zero or one.
    pub products: &'a [PathBuf],
    /// The compiler with its libraries.
    pub tool: Digest,
    pub wants_depfile: bool,
}

/// A pass whose output is in place.
pub(super) struct Run {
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
struct Ran {
    finished: Finished,
    listing: Listing,
    /// `None` if it was not asked for, or the front end failed.
    ir: Option<AtIr>,
}

/// What became of a pass once its IR was there.
struct AtIr {
    text: Vec<u8>,
    /// The key of what the back end makes of it.
    key: Option<Digest>,
    /// How much the front end had printed.
    stderr_length: Option<usize>,
    next: Next,
}

enum Next {
    GoOn,
    /// The cache has the back end's product, with this body.
    Restore(Vec<u8>),
    SetAside(Doubt),
}

impl Compiler<'_> {
    pub(super) fn run_plainly(&self, worker: &mut Worker<'_>) -> Result<Run, Declined> {
        let ran = self.run_or_restore(worker, None)?;
        if !ran.finished.halted && worker.exit_code(&ran.finished).is_none() {
            // What fatcc adds to the command may be the cause, as when its IR exceeds `ulimit -f`.
            return Err(Declined::NotCacheable("the compiler crashed"));
        }
        self.complete(worker, ran, None)
    }

    /// The inner error is why the result cannot be trusted to be that of a plain compile.
    pub(super) fn run_with(
        &self,
        worker: &mut Worker<'_>,
        preamble: &Preamble,
    ) -> Result<Result<Run, Doubt>, Declined> {
        let mut ran = self.run_or_restore(worker, Some(preamble))?;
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

    /// Runs the front end, and takes the back end's product from the cache if it is there.
    fn run_or_restore(&self, worker: &mut Worker<'_>, preamble: Option<&Preamble>) -> Result<Ran, Failure> {
        let ran = self.run(worker, preamble)?;
        if let Some(AtIr { next: Next::Restore(body), .. }) = &ran.ir
            && product::unpack(body, self.products.len())
                .and_then(|files| product::write_all(self.products, &files))
                .is_none()
        {
            let folder = worker.build.scratch.path.display();
            return Err(Failure::ours(format!("cannot write in '{folder}'; is the disk full?")));
        }
        Ok(ran)
    }

    fn run(&self, worker: &mut Worker<'_>, preamble: Option<&Preamble>) -> Result<Ran, Failure> {
        let Invocation { cc1, ours, .. } = self.invocation;
        let shows_ir =
            cc1.generates_code() && (cc1.is_device() || preamble.is_some()) && worker.build.observes();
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
                if let (Next::GoOn, Some(key)) = (&ir.next, ir.key) {
                    ir.next = self.known_product(key).map_or(Next::GoOn, Next::Restore);
                }
                matches!(seen.insert(ir).next, Next::GoOn)
            };
            let phases = if cc1.is_device() { [FRONT_END, BACK_END] } else { [worker.label.step; 2] };
            let watch = dump.as_ref().and_then(Dump::descriptor);
            let watch = watch.map(|descriptor| Watch { descriptor, phases, on_ready: &mut on_ready });
            let launch = self.invocation.launch(words, more);
            if let Attempt::Ended(finished) = worker.attempt(worker.label.step, &launch, watch)? {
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

    fn examine(&self, text: Vec<u8>, preamble: Option<&Preamble>) -> AtIr {
        let doubt =
            preamble.and_then(|preamble| preamble.audit_ir(&self.invocation.cc1, ir::body(&text)).err());
        AtIr {
            key: self.back_end_key(&text),
            next: doubt.map_or(Next::GoOn, Next::SetAside),
            stderr_length: None,
            text,
        }
    }

    fn known_product(&self, key: Digest) -> Option<Vec<u8>> {
        self.invocation.cache.get(key).filter(|body| product::unpack(body, self.products.len()).is_some())
    }

    /// `None` for the host.
    fn back_end_key(&self, text: &[u8]) -> Option<Digest> {
        let Invocation { cache, cc1, source, .. } = self.invocation;
        if !cc1.is_device() {
            return None;
        }
        let key = Key::new("back end")
            .field("tool", self.tool)
            .fields("variable", &self.inputs.variables)
            .fields("flag", cc1.for_back_end().map(|flag| cache.files.roots.hide(flag)))
            .fields("file", &self.inputs.files)
            .field("source", cache.files.roots.hide(bytes_of(source)))
            .field(
                "ir",
                ir::digest(text, if cc1.emits_ir() { Positions::Count } else { Positions::Ignored }),
            );
        Some(key.finish())
    }

    fn complete(
        &self,
        worker: &mut Worker<'_>,
        ran: Ran,
        preamble: Option<&Preamble>,
    ) -> Result<Run, Declined> {
        let Ran { mut finished, listing, ir } = ran;
        let Invocation { cache, cc1, .. } = self.invocation;
        let stderr = &finished.printed.stderr;
        if stderr.contains_str("*** IR Dump") {
            return Err(Declined::NotCacheable("this clang does not show its IR as expected"));
        }
        let after_ir = ir.as_ref().and_then(|ir| stderr.get(ir.stderr_length?..)).unwrap_or_default();
        let back_end_spoke = ir::back_end_may_have_spoken(stderr) || after_ir.contains_str(": ");
        finished.printed.stderr.splice(..0, cc1.warnings.iter().copied());
        let printed = if finished.halted { finished.printed } else { worker.judge(finished)? };
        for output in self.products {
            check_whole(output, &printed)?;
        }

        let ties = self.ties(ir.as_ref().map(|ir| &ir.text[..]));
        let files = self.files_read(worker, &listing, preamble)?;
        let skipped_back_end = matches!(ir, Some(AtIr { next: Next::Restore(_), .. }));
        let mut key = ir.and_then(|ir| ir.key);
        if key.is_some() {
            let miss = Verdict::Miss("the device code or its flags are new".into());
            worker.record(BACK_END, if skipped_back_end { &Verdict::Hit } else { &miss });
        }
        if let (Some(new), false) = (key, skipped_back_end) {
            worker.release_slot();
            match product::read_all(self.products).filter(|_| !back_end_spoke) {
                Some(files) => cache.put(new, &product::pack(&files)),
                None => key = None,
            }
        }
        Ok(Run { printed, files, ties, product: key, reused_work: skipped_back_end || preamble.is_some() })
    }

    /// The roots whose paths may be in the output, which is in place.
    pub(super) fn ties(&self, ir: Option<&[u8]>) -> Vec<Root> {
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
        let Invocation { cache, cc1, source, .. } = self.invocation;
        let files = listing.files(source);
        let is_precompiled = |path: &PathBuf| preamble.is_some_and(|preamble| preamble.holds(path));
        // Only a depfile lists a header that was asked about and never included, or a sanitizer's list.
        let asks = |path: &PathBuf| cache.sources.get(path).is_none_or(|file| file.scan.probes);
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
