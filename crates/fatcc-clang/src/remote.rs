//! A whole pass on a build farm.
//!
//! The preprocessor lists the pass's files here. The worker sees those and no others, under the same names, so its
//! code and messages are the local ones. Its result is taken only if it has read the same files.

use std::fs;
use std::path::PathBuf;

use fatcc_exec::{Failure, FarmJob, Portable, Printed, Rejected, Worker};
use fatcc_headers::depfile;
use fatcc_remote::RemoteOutcome;
use fatcc_tools::{Overlay, has_twins, may_be_reused};

use crate::compile::{PassRunner, Run};
use crate::invocation::Invocation;
use crate::listing::Listing;

const OUTPUT: &str = "output";
const DEPFILE: &str = "output.d";

pub(crate) struct RemotePass<'a> {
    compiler: &'a PassRunner<'a>,
    files: Vec<PathBuf>,
    /// As the local depfile names them.
    prerequisites: Vec<Vec<u8>>,
}

impl<'a> RemotePass<'a> {
    pub(crate) fn new(compiler: &'a PassRunner<'a>) -> Self {
        Self { compiler, files: Vec::new(), prerequisites: Vec::new() }
    }

    fn describe(&self, worker: &Worker<'_>) -> Option<FarmJob> {
        let invocation @ Invocation { cache, sources, cc1, ours, .. } = self.compiler.invocation;
        if !may_be_reused(worker, &self.files) || has_twins(&self.files, sources) {
            return None;
        }
        let our_names: Vec<PathBuf> =
            (0..ours.len()).map(|index| format!("/fatcc-input-{index}").into()).collect();
        let named = self.files.iter().cloned().chain(cc1.named_files().map(|(_, file)| file.to_owned()));
        let files: Vec<_> = named
            .map(|file| (file.clone(), file))
            .chain(our_names.iter().cloned().zip(ours.clone()))
            .collect();
        let overlay = Overlay::write(&files, worker.own_path("overlay"), |file| cache.files.digest(file))?;

        let listing = ["-sys-header-deps", "-MT", "pass", "-dependency-file", DEPFILE, "-o", OUTPUT];
        let more = overlay.flags.iter().map(String::as_str).chain(listing).map(Into::into);
        let args = invocation.launch(cc1.for_compile(&our_names), more).args;
        Some(FarmJob {
            program: cc1.program.clone(),
            args: args.into_iter().map(|arg| arg.into_string().ok()).collect::<Option<_>>()?,
            variables: Vec::new(),
            inputs: overlay.inputs,
            outputs: vec![OUTPUT.to_owned(), DEPFILE.to_owned()],
        })
    }
}

impl Portable for RemotePass<'_> {
    type Output = Run;
    const LISTS_INPUTS: bool = true;

    fn job(&mut self, worker: &mut Worker<'_>) -> Result<Option<FarmJob>, Failure> {
        let invocation @ Invocation { cc1, source, .. } = self.compiler.invocation;
        if !cc1.generates_code() || self.compiler.products.is_empty() || !cc1.finds_headers_plainly() {
            return Ok(None);
        }
        let listing = Listing::new(worker);
        let more = listing.flags().into_iter().chain(["-Eonly".into(), "-w".into()]);
        let listed = worker.run_to_end("list headers", &invocation.launch(cc1.for_preprocessing(), more))?;
        (self.files, self.prerequisites) = (listing.files(source), listing.prerequisites());
        Ok(listed.status.success().then(|| self.describe(worker)).flatten())
    }

    fn accept(&mut self, worker: &mut Worker<'_>, outcome: RemoteOutcome) -> Result<Run, Rejected> {
        let RemoteOutcome { stdout, stderr, outputs, .. } = outcome;
        let ([(_, output), (_, listed)], [path]) = (&outputs[..], self.compiler.products) else {
            return Err(Rejected::Damaged);
        };
        if depfile::prerequisites(listed) != self.prerequisites {
            return Err(Rejected::MayDiffer("the worker read other headers"));
        }
        let printed =
            Printed { stdout, stderr: [&self.compiler.invocation.cc1.warnings[..], &stderr].concat() };
        fs::write(path, output).or(Err(Rejected::MayDiffer("its result could not be written")))?;
        worker.build.options.check_whole(path, &printed).or(Err(Rejected::Damaged))?;
        let files = std::mem::take(&mut self.files);
        Ok(Run {
            printed,
            files: Some(files),
            ties: self.compiler.ties(None),
            product: None,
            reused_work: true,
        })
    }
}
