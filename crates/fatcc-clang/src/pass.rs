//! A pass of clang, as the cache sees it.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;

use fatcc_cache::{Digest, Footprint, Incomplete, Record, bytes_of, entry, path_of};
use fatcc_exec::{
    Answer, Arg, Cache, Cacheable, Compile, Compiled, Declined, Failure, File, Inputs, KeyBuilder, Overrides,
    Shortcuts, UNREADABLE, Worker, wherever_sooner,
};
use fatcc_journal::{PreambleFate, SpanKind};
use fatcc_options::joined;
use fatcc_plan::{Job, Pass, Step};
use fatcc_tools::{LLVM, Sources, preprocessed_digest};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::compile::{FRONT_END, PassRunner, Run};
use crate::invocation::Invocation;
use crate::listing::Listing;
use crate::options::ClangOptions;
use crate::preamble::{self, Balance, Doubt, Mode, Siblings};
use crate::registration::Registrations;
use crate::remote::RemotePass;
use crate::{depfile, driver};

pub(crate) struct ClangPass<'a> {
    pub job: &'a Job,
    pub pass: &'a Pass,
    pub shortcuts: Shortcuts,
    pub options: ClangOptions<'a>,
    pub sources: &'a Sources,
    pub siblings: &'a Siblings,
    pub registrations: &'a Registrations,
}

impl Cacheable for ClangPass<'_> {
    fn step(&self) -> &'static str {
        if self.job.step == Step::DevicePass { FRONT_END } else { self.job.step.name() }
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        let pass = self.pass;
        let Answer { value: cc1, footprint } = driver::expand(worker, cache, pass)?;
        let invocation = Invocation {
            cache,
            options: self.options,
            sources: self.sources,
            search: cc1.search_path(),
            cc1,
            source: worker.path(&pass.source),
            language: &pass.language,
            unit_id: pass.unit_id.as_ref(),
            ours: pass.clang.reads().map(|file| worker.path(file)).collect(),
        };
        let evidence =
            (!worker.build.options.observes()).then(|| evidence(&invocation, worker)).transpose()?;
        let inputs = inputs(&invocation, &pass.source, evidence).ok_or(UNREADABLE)?;
        let products = pass.output.iter().map(|file| worker.path(file)).collect();
        Ok(Box::new(PreparedPass {
            task: self,
            invocation,
            inputs,
            footprint,
            evidence,
            products,
            used_preamble: false.into(),
        }))
    }
}

/// What stands in for a footprint where there can be none: the compiler with its libraries, and the preprocessor's output.
fn evidence(invocation: &Invocation<'_>, worker: &mut Worker<'_>) -> Result<[Digest; 2], Declined> {
    let Invocation { cache, cc1, source, .. } = invocation;
    let (listing, output) = (Listing::new(worker), worker.own_path("i"));
    let more = listing.flags().into_iter().chain(["-E".into(), "-o".into(), output.clone().into()]);
    let launch = invocation.launch(cc1.for_preprocessing(), more);
    let text = preprocessed_digest(worker, cache, (&launch, &output), || listing.files(source))?;
    Ok([cache.identity_of(&cc1.program, &Overrides::default()).ok_or(UNREADABLE)?, text])
}

fn inputs(invocation: &Invocation<'_>, source: &File, evidence: Option<[Digest; 2]>) -> Option<Inputs> {
    let Invocation { cache, cc1, language, unit_id, ours, .. } = invocation;
    // The driver has turned its own variables into flags.
    KeyBuilder::new(cache, &cc1.program, LLVM, &Overrides::default())
        .args(cc1.significant())
        .args([Arg::word(language.name()), Arg::Input(String::new(), source.clone())])
        .args(Mode::of(invocation).marks().map(Arg::word))
        .derived_arg(unit_id.map(|id| joined("-cuid=", id)).as_ref().map(bytes_of))
        .files(cc1.named_files().map(|(_, path)| path))
        .files(ours)
        .digests(evidence.into_iter().flatten())
        .source(&invocation.source)
        .finish()
}

#[derive(Serialize, Deserialize)]
struct Notes {
    /// What `-MD` lists, with roots hidden, if that is known.
    files: Option<Vec<ByteBuf>>,
    /// Which of those `-MMD` lists, if that has been asked for.
    users: Option<Vec<usize>>,
    preamble: Option<Digest>,
}

struct PreparedPass<'a> {
    task: &'a ClangPass<'a>,
    invocation: Invocation<'a>,
    inputs: Inputs,
    /// Of the driver's answer.
    footprint: Option<Footprint>,
    evidence: Option<[Digest; 2]>,
    products: Vec<PathBuf>,
    /// Of the result that is in place.
    used_preamble: Cell<bool>,
}

struct UsedPreamble {
    key: Digest,
    /// Of the whole compile.
    record: Result<Record, Incomplete>,
}

impl PreparedPass<'_> {
    /// Whether `-MMD` asks for a depfile without the system's headers.
    fn wants_users(&self) -> bool {
        self.task.pass.depfile.as_ref().is_some_and(|depfile| !depfile.system)
    }

    fn write_depfile(
        &self,
        worker: &Worker<'_>,
        files: &[PathBuf],
        users: Option<&[usize]>,
    ) -> Result<(), Failure> {
        let Some(wanted) = &self.task.pass.depfile else { return Ok(()) };
        let text = match users.filter(|_| !wanted.system) {
            Some(users) => depfile::text(users.iter().filter_map(|&index| files.get(index))),
            None => depfile::text(files.iter()),
        };
        let path = worker.path(&wanted.file);
        fs::write(&path, text).map_err(|error| Failure::file(&path, &error))
    }

    /// Compiles with the best preamble, or plainly if there is none or it may have left a mark.
    fn run_here(
        &self,
        worker: &mut Worker<'_>,
        compiler: &PassRunner<'_>,
    ) -> Result<(Run, Option<UsedPreamble>), Declined> {
        let Invocation { cache, source, .. } = &self.invocation;
        let choose = |worker: &mut Worker<'_>| match self.task.shortcuts {
            Shortcuts::Allowed => {
                preamble::choose(&self.invocation, compiler.tool, self.task.siblings, worker)
            }
            Shortcuts::Forbidden => Ok(None),
        };
        let Some(preamble) =
            worker.observed(&mut None, |worker| worker.booked_as(SpanKind::Preamble, choose))?
        else {
            return Ok((compiler.run_plainly(worker)?, None));
        };
        let mut recording = worker.new_recording();
        let doubt = match worker.observed(&mut recording, |worker| compiler.run_with(worker, &preamble))? {
            Ok(run) => match self.invocation.record(worker, recording) {
                Err(Incomplete::Edited) => Doubt::FileChanged,
                mut record => {
                    record.iter_mut().for_each(|record| record.footprint.merge(preamble.footprint().clone()));
                    preamble::record_fate(worker, PreambleFate::Used);
                    worker.record.saved_by_preamble = preamble.saves();
                    Balance::credit(cache.store, preamble.key, preamble.saves());
                    return Ok((run, Some(UsedPreamble { key: preamble.key, record })));
                }
            },
            Err(doubt) => doubt,
        };
        preamble::record_fate(worker, PreambleFate::SetAside(doubt.to_string()));
        let wasted = worker.record.time_taken();
        let run = compiler.run_plainly(worker)?;
        if doubt != Doubt::FileChanged {
            Balance::debit(cache.store, preamble.key, source, wasted);
        }
        Ok((run, None))
    }
}

impl Compile for PreparedPass<'_> {
    fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    fn products(&self) -> &[PathBuf] {
        &self.products
    }

    fn footprint_of_inputs(&self) -> Option<Footprint> {
        self.footprint.clone()
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined> {
        let invocation @ Invocation { cache, cc1, .. } = &self.invocation;
        let tool = cache.identity_of(&cc1.program, &Overrides::default()).ok_or(UNREADABLE)?;
        let wants_depfile = self.task.pass.depfile.is_some();
        let compiler = PassRunner { invocation, products: &self.products, tool, wants_depfile };
        let (used, mut recording) = (Cell::new(None), worker.new_recording());
        let here = |worker: &mut Worker<'_>| {
            let (run, preamble) = self.run_here(worker, &compiler)?;
            used.set(preamble);
            Ok::<_, Declined>(run)
        };
        let run = worker
            .observed(&mut recording, |worker| wherever_sooner(worker, RemotePass::new(&compiler), here))?;
        let (preamble, mut record) = match (used.take(), self.evidence) {
            (Some(UsedPreamble { key, record }), _) => (Some(key), record),
            (None, None) => (None, invocation.record(worker, recording)),
            (None, before) => (
                None,
                (evidence(invocation, worker).ok() == before).then(Record::default).ok_or(Incomplete::Edited),
            ),
        };
        self.used_preamble.set(preamble.is_some());
        if let Ok(Record { footprint, .. }) = &mut record {
            footprint.tie_to(run.ties);
            if footprint.was_merged() && footprint.validate(&cache.files).is_err() {
                record = Err(Incomplete::Edited);
            }
        }

        let files = run.files.as_deref().unwrap_or_default();
        let users =
            self.wants_users().then(|| depfile::users_among(invocation, worker, files)).transpose()?;
        self.write_depfile(worker, files, users.as_deref())?;
        let files = run
            .files
            .map(|files| files.iter().map(|file| cache.files.roots.hide(bytes_of(file)).into()).collect());
        let notes = entry::encode(&Notes { files, users, preamble });
        Ok(Compiled {
            product: run.product,
            reused_work: run.reused_work,
            notes,
            ..Compiled::new(run.printed, record)
        })
    }

    fn restore(&self, worker: &Worker<'_>, notes: &[u8]) -> Option<()> {
        let Notes { files, users, preamble } = entry::decode(notes)?;
        let is_suspect = preamble.is_some() && self.task.shortcuts == Shortcuts::Forbidden;
        if is_suspect
            || (self.task.pass.depfile.is_some() && files.is_none())
            || (self.wants_users() && users.is_none())
        {
            return None;
        }
        self.used_preamble.set(preamble.is_some());
        let roots = &self.invocation.cache.files.roots;
        let files: Vec<PathBuf> =
            files.iter().flatten().map(|name| path_of(&roots.reveal(name)).to_owned()).collect();
        self.write_depfile(worker, &files, users.as_deref()).ok()
    }

    fn distrust(&self, notes: &[u8]) {
        if let Some(Notes { preamble: Some(key), .. }) = entry::decode(notes) {
            preamble::withdraw(self.invocation.cache, key);
        }
    }

    fn check(&self) -> Result<(), Failure> {
        let ClangPass { job, registrations, shortcuts, .. } = self.task;
        let Some(output) = self.products.first().filter(|_| *shortcuts == Shortcuts::Allowed) else {
            return Ok(());
        };
        if registrations.disagree_after(job, output, self.used_preamble.get()) {
            self.invocation.cache.count("preambles", "compiled again: a registered name was missing");
            return Err(Failure::StartOver);
        }
        Ok(())
    }
}
