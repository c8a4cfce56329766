//! nvcc's steps as tasks, with fatcc's own between them.

use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::path_of;
use fatcc_exec::{
    Arg, Cacheable, Command, Cost, Failure, File, Label, Shortcuts, Task, ToolRun, UniqueIds, Work,
};
use fatcc_gcc::HostCompile;
use fatcc_journal::PREPROCESS;
use fatcc_tools::files_dated_by_ptxas;

use crate::cicc::Cicc;
use crate::embed::embed;
use crate::files::{
    CONFIRMED, DEPFILE, EMBEDDED_FATBIN, EXPECTED_MODULE_ID, MODULE_ID, OBJECT, REAL_FATBIN, STUB,
};
use crate::module_id::has_unique_id;
use crate::steps::{NvccStep, StepKind};
use crate::unit::NvccUnit;

const HOST_COMPILE: &str = "host compile";

const QUICK: Cost = Cost { time: 1, memory: 100 << 20 };
const PREPROCESSING: Cost = Cost { time: 15, memory: 250 << 20 };
const COMPILING: Cost = Cost { time: 100, memory: 1000 << 20 };
const ASSEMBLING: Cost = Cost { time: 30, memory: 750 << 20 };

impl NvccUnit<'_> {
    pub(crate) fn tasks(&self, shortcuts: Shortcuts) -> Vec<Task<'_>> {
        let (mut tasks, files) = (Vec::new(), self.files);
        for step in &self.steps.steps {
            let makes_id = step.command.args.contains(&Arg::word("--gen_module_id_file"));
            let run = |name: &'static str| ToolRun {
                step: name,
                is_closed: self.are_tools_closed,
                may_leave_machine: !step.is_tied_to_machine,
                unique_ids: makes_id.then_some(UniqueIds { owner: self.identity, are_in: has_unique_id }),
                dated_files: None,
            };
            let host = |step| HostCompile { step, ..HostCompile::default() };
            match &step.kind {
                StepKind::Preprocess => tasks.push(self.tool(step, host(PREPROCESS), PREPROCESSING)),
                StepKind::Compile => {
                    tasks.push(self.in_place(self.tool(step, host(HOST_COMPILE), COMPILING)))
                }
                StepKind::Depfile { preprocessed, .. } => tasks.push(self.depfile(preprocessed)),
                StepKind::Cudafe => {
                    tasks.push(self.tool(step, run("cudafe++"), COMPILING));
                    tasks.extend(self.module_id(shortcuts));
                }
                StepKind::Cicc => {
                    let cicc = Cicc { run: run("cicc"), skip_optimiser: self.skip_optimiser };
                    tasks.push(self.tool(step, cicc, Cost { time: 150, ..COMPILING }))
                }
                StepKind::Ptxas => {
                    let run = ToolRun { dated_files: Some(files_dated_by_ptxas), ..run("ptxas") };
                    tasks.push(self.tool(step, run, ASSEMBLING));
                }
                StepKind::Fatbinary => tasks.push(self.tool(
                    step,
                    ToolRun { may_leave_machine: false, ..run("fatbinary") },
                    QUICK,
                )),
                StepKind::CompileHostCode { stub, .. } => {
                    tasks.push(self.copy(stub.clone(), STUB));
                    let fatbinary =
                        self.steps.steps.iter().find(|step| matches!(step.kind, StepKind::Fatbinary));
                    if let Some(fatbinary) = fatbinary.filter(|_| self.embeds_later(shortcuts)) {
                        let compile = self.tool(
                            step,
                            HostCompile { is_shortcut: true, ..host(HOST_COMPILE) },
                            COMPILING,
                        );
                        tasks.extend([
                            self.placeholder(fatbinary, run("placeholder")),
                            compile,
                            self.embedding(),
                        ]);
                    } else {
                        // No object may appear that was made with a wrong guess.
                        let mut compile = self.in_place(self.tool(step, host(HOST_COMPILE), COMPILING));
                        compile.command.also_reads.push(files.file(CONFIRMED));
                        tasks.extend([self.copy(files.file(REAL_FATBIN), EMBEDDED_FATBIN), compile]);
                    }
                }
            }
        }
        tasks
    }

    /// Has the host compiler write the user's file, as it does under nvcc.
    fn in_place<'t>(&self, mut task: Task<'t>) -> Task<'t> {
        if let Some(destination) = &self.destination {
            task.command.args.pop();
            task.command.args.push(Arg::Output(String::new(), File::Given(destination.clone())));
        }
        task
    }

    fn tool<'t>(&self, step: &NvccStep, work: impl Cacheable + 't, cost: Cost) -> Task<'t> {
        let label = Label { step: work.step(), unit: Some(self.files.0), side: step.side };
        Task { label, cost, command: step.command.clone(), work: Work::Cached(Box::new(work)) }
    }

    /// A step that fatcc does by itself. `work` makes the contents of `output` from those of `inputs`.
    fn internal<'t>(
        &self,
        name: &'static str,
        inputs: Vec<File>,
        output: &str,
        work: impl Fn(Vec<Vec<u8>>) -> Result<Vec<u8>, Failure> + Sync + 't,
    ) -> Task<'t> {
        let output = self.files.file(output);
        let command = Command {
            program: name.into(),
            also_reads: inputs.clone(),
            also_writes: vec![output.clone()],
            ..Command::default()
        };
        let run = move |folder: &Path| {
            let read = |path: PathBuf| fs::read(&path).map_err(|error| Failure::file(&path, &error));
            let contents = inputs.iter().map(|input| read(input.locate(folder))).collect::<Result<_, _>>()?;
            let path = output.locate(folder);
            fs::write(&path, work(contents)?).map_err(|error| Failure::file(&path, &error))
        };
        let label = Label { step: name, unit: Some(self.files.0), side: None };
        Task { label, cost: QUICK, command, work: Work::Internal(Box::new(run)) }
    }

    fn copy<'t>(&self, from: File, to: &str) -> Task<'t> {
        self.internal("copy", vec![from], to, |contents| Ok(contents.concat()))
    }

    fn depfile(&self, preprocessed: &[File]) -> Task<'_> {
        let rule = &self.rule;
        let mut task = self.internal("depfile", preprocessed.to_vec(), DEPFILE, |texts| {
            rule.write(&texts).ok_or_else(|| Failure::ours("the name of a header has an escape".into()))
        });
        let kinds = format!("system={} phony={}", rule.has_system_headers, rule.has_phony_rules);
        task.command.context = vec![path_of(&rule.target).into(), kinds.into()];
        task
    }

    /// Gives cicc an id, at once if there is a guess, and checks it when cudafe++ has ended.
    fn module_id(&self, shortcuts: Shortcuts) -> [Task<'_>; 2] {
        let is_second_try = shortcuts == Shortcuts::Forbidden;
        let guess = self.ids.guess().filter(|_| !is_second_try);
        let both = [MODULE_ID, EXPECTED_MODULE_ID].map(|role| self.files.file(role));
        let waits_for = if guess.is_some() { Vec::new() } else { both[..1].to_vec() };
        [
            self.internal("module id", waits_for, EXPECTED_MODULE_ID, move |real| {
                Ok(guess.clone().unwrap_or_else(|| real.concat()))
            }),
            self.internal("module id", both.into(), CONFIRMED, move |ids| {
                self.ids.confirm(&ids[0], &ids[1], is_second_try).map(|()| Vec::new())
            }),
        ]
    }

    /// The command of fatbinary with no images.
    fn placeholder<'t>(&self, fatbinary: &NvccStep, run: ToolRun) -> Task<'t> {
        let mut task = self.tool(fatbinary, run, QUICK);
        task.command.args.retain(|arg| matches!(arg, Arg::Word(_)));
        task.command.args.push(Arg::Output("--embedded-fatbin=".into(), self.files.file(EMBEDDED_FATBIN)));
        task
    }

    fn embedding<'t>(&self) -> Task<'t> {
        let inputs =
            vec![self.steps.output.0.clone(), self.files.file(EMBEDDED_FATBIN), self.files.file(REAL_FATBIN)];
        self.internal("embed", inputs, OBJECT, |contents| {
            embed(&contents[0], &contents[1], &contents[2]).ok_or(Failure::StartOver)
        })
    }
}
