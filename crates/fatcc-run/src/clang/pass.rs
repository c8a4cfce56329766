//! A pass of clang, as the cache sees it.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;

use fatcc_cache::{Digest, Footprint, Key, Moment, Routes, Unsafe, bytes_of, entry};
use fatcc_plan::{File, Job, Pass, Step};
use serde::{Deserialize, Serialize};

use super::compile::{Compiler, FRONT_END, Run};
use super::invocation::Invocation;
use super::preamble::{self, Doubt, Mode, Preamble, Siblings};
use super::registration::Registrations;
use super::remote::RemotePass;
use super::{depfile, driver};
use crate::reuse::{Cache, Inputs};
use crate::task::{Compile, Compiled, Declined, FrontEnd};
use crate::worker::{Failure, Shortcuts, Worker, wherever_sooner};

pub(super) struct ClangPass<'a> {
    pub job: &'a Job,
    pub pass: &'a Pass,
    pub shortcuts: Shortcuts,
    pub siblings: &'a Siblings,
    pub registrations: &'a Registrations,
}

impl FrontEnd for ClangPass<'_> {
    fn step(&self) -> &'static str {
        if self.job.step == Step::DevicePass { FRONT_END } else { self.job.step.name() }
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        let (pass, since) = (self.pass, Moment::now());
        let cc1 = driver::expand(worker, cache, pass)?;
        let invocation = Invocation {
            cache,
            search: cc1.search_path(),
            cc1,
            source: worker.path(&pass.source),
            language: &pass.language,
            unit_id: pass.unit_id.as_ref(),
            ours: pass.clang.inputs().map(|file| worker.path(file)).collect(),
            since,
        };
        let inputs = inputs(&invocation, &pass.source, Mode::of(worker, &invocation))
            .ok_or(Declined::NotCacheable("an input is not a readable file"))?;
        let products = pass.output.iter().map(|file| worker.path(file)).collect();
        Ok(Box::new(Prepared { task: self, invocation, inputs, products, used_preamble: false.into() }))
    }
}

fn inputs(invocation: &Invocation<'_>, source: &File, mode: Mode) -> Option<Inputs> {
    let Invocation { cache, cc1, .. } = invocation;
    let place = match source {
        File::Given(path) => bytes_of(path),
        File::Scratch(name) => name.as_bytes(),
    };
    let unit_id = [b"-cuid=", invocation.unit_id.map(bytes_of).unwrap_or_default()].concat();
    let flags =
        cc1.significant().chain([invocation.language.into(), place.to_vec(), unit_id]).chain(mode.marks());
    let named = cc1.named_files().map(|(_, path)| cache.identities.file(path));
    let ours = invocation.ours.iter().map(|path| Digest::of_file(path).ok());
    let programs = [cache.identities.tool(&cc1.program)?, cache.identities.tool(&cc1.real_program)?];
    Some(Inputs {
        tool: Key::new("compiler").fields("part", programs).finish(),
        // No prefix map applies to the value of a macro.
        flags: flags
            .map(|flag| if flag.starts_with(b"-D") { flag } else { cache.roots.hide(&flag) })
            .collect(),
        files: named.chain(ours).collect::<Option<_>>()?,
        source: invocation.source.is_file().then(|| Digest::of_file(&invocation.source).ok())??,
    })
}

/// What is kept with a result.
#[derive(Serialize, Deserialize)]
struct Notes {
    /// Which of the footprint's files `-MMD` lists, if that has been asked for.
    users: Option<Vec<usize>>,
    /// The key of the preamble that it began with.
    preamble: Option<Digest>,
}

struct Prepared<'a> {
    task: &'a ClangPass<'a>,
    invocation: Invocation<'a>,
    inputs: Inputs,
    products: Vec<PathBuf>,
    /// Of the result that is in place.
    used_preamble: Cell<bool>,
}

struct UsedPreamble {
    key: Digest,
    /// Of the whole compile.
    footprint: Result<Footprint, Unsafe>,
}

impl Prepared<'_> {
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

    fn footprint(
        &self,
        routes: &Routes,
        run: &Run,
        preamble: Option<&Preamble>,
    ) -> Result<Footprint, Unsafe> {
        let invocation = &self.invocation;
        let footprint = invocation.footprint(routes, &run.files, b"", preamble.map(Preamble::footprint))?;
        let source = invocation.cache.sources.get(&invocation.source);
        source.is_some_and(|now| now.digest == self.inputs.source).then_some(footprint).ok_or(Unsafe::Edited)
    }

    /// Compiles with the best preamble, unless there is none or it may have left a mark.
    fn run_with_preamble(
        &self,
        worker: &mut Worker<'_>,
        compiler: &Compiler<'_>,
        routes: &Routes,
    ) -> Result<Option<(Run, UsedPreamble)>, Declined> {
        if self.task.shortcuts == Shortcuts::Forbidden {
            return Ok(None);
        }
        let choose = |worker: &mut Worker<'_>| {
            preamble::choose(&self.invocation, self.inputs.tool, self.task.siblings, worker)
        };
        let Some(preamble) = worker.for_preamble(choose)? else { return Ok(None) };
        let doubt = match compiler.run_with(worker, &preamble)? {
            Ok(run) => match self.footprint(routes, &run, Some(&preamble)) {
                Err(Unsafe::Edited) => Doubt::FileChanged,
                footprint => {
                    worker.record_preamble("used");
                    worker.record.saved_by_preamble = preamble.saves();
                    return Ok(Some((run, UsedPreamble { key: preamble.key, footprint })));
                }
            },
            Err(doubt) => doubt,
        };
        worker.record_preamble(&format!("set aside: {doubt}"));
        Ok(None)
    }
}

impl Compile for Prepared<'_> {
    fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    fn products(&self) -> &[PathBuf] {
        &self.products
    }

    fn causes(&self) -> Option<&[PathBuf]> {
        self.invocation.cc1.causes.as_deref()
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined> {
        let invocation = &self.invocation;
        let routes = invocation.routes();
        let compiler = Compiler { invocation, inputs: &self.inputs, products: &self.products };
        let used = Cell::new(None);
        let run = wherever_sooner(worker, RemotePass::new(&compiler, &routes), |worker| {
            let Some((run, preamble)) = self.run_with_preamble(worker, &compiler, &routes)? else {
                return compiler.run_plainly(worker);
            };
            used.set(Some(preamble));
            Ok(run)
        })?;
        let (preamble, footprint) = match used.take() {
            Some(UsedPreamble { key, footprint }) => (Some(key), footprint),
            None => (None, self.footprint(&routes, &run, None)),
        };
        self.used_preamble.set(preamble.is_some());

        let users =
            self.wants_users().then(|| depfile::users_among(invocation, worker, &run.files)).transpose()?;
        self.write_depfile(worker, &run.files, users.as_deref())?;
        Ok(Compiled {
            printed: run.printed,
            footprint,
            ties: run.ties,
            product: run.product,
            reused_work: run.reused_work,
            notes: entry::encode(&Notes { users, preamble }),
        })
    }

    fn restore(&self, worker: &Worker<'_>, footprint: &Footprint, notes: &[u8]) -> Option<()> {
        let Notes { users, preamble } = entry::decode(notes)?;
        let is_suspect = preamble.is_some() && self.task.shortcuts == Shortcuts::Forbidden;
        if is_suspect || (self.wants_users() && users.is_none()) {
            return None;
        }
        self.used_preamble.set(preamble.is_some());
        let files: Vec<PathBuf> = footprint.files(&self.invocation.cache.roots).collect();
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
