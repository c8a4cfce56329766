//! nvcc's steps as tasks, with fatcc's own between them.

use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, path_of};
use fatcc_exec::{
    Arg, Cacheable, Command, Cost, Failure, File, Label, Shortcuts, Task, ToolRun, UniqueIds, Work,
};
use fatcc_gcc::HostCompile;
use fatcc_tools::files_dated_by_ptxas;

use crate::depfile::NvccRule;
use crate::embed::embed;
use crate::module_id::{ModuleIds, has_unique_id};
use crate::steps::{
    EMBEDDED_FATBIN, EXPECTED_MODULE_ID, MODULE_ID, NvccStep, REAL_FATBIN, STUB, StepKind, Steps, scratch,
};

pub(crate) const DEPFILE: &str = "depfile.d";
/// The host object with the real fat binary in it.
pub(crate) const OBJECT: &str = "output.o";

/// It appears once cicc is known to have had the right id.
const CONFIRMED: &str = "confirmed.module_id";
const HOST_COMPILE: &str = "host compile";

const QUICK: Cost = Cost { time: 1, memory: 100 << 20 };
const PREPROCESSING: Cost = Cost { time: 15, memory: 250 << 20 };
const COMPILING: Cost = Cost { time: 100, memory: 1000 << 20 };
const ASSEMBLING: Cost = Cost { time: 30, memory: 750 << 20 };

pub(crate) struct Parts<'a> {
    pub steps: Steps,
    pub rule: NvccRule,
    pub ids: ModuleIds<'a>,
    /// What tells this command from any other.
    pub identity: Digest,
    /// Whether NVIDIA's tools are known to use only the files that their steps name.
    pub are_tools_closed: bool,
    /// Whether the host compiler may write a temporary object, with an empty fat binary.
    pub may_embed_later: bool,
}

pub(crate) fn tasks<'a>(parts: &'a Parts<'a>, shortcuts: Shortcuts) -> Vec<Task<'a>> {
    let Parts { steps, rule, ids, .. } = parts;
    let mut tasks = Vec::new();
    for step in &steps.steps {
        let makes_id = step.command.args.contains(&Arg::word("--gen_module_id_file"));
        let run = ToolRun {
            is_closed: parts.are_tools_closed,
            may_leave_machine: !step.is_tied_to_machine,
            unique_ids: makes_id.then_some(UniqueIds { owner: parts.identity, are_in: has_unique_id }),
            ..ToolRun::default()
        };
        let host = |step| HostCompile { step, is_shortcut: false };
        match &step.kind {
            StepKind::Preprocess => tasks.push(tool(step, host("preprocess"), PREPROCESSING)),
            StepKind::Compile => tasks.push(in_place(tool(step, host(HOST_COMPILE), COMPILING), steps)),
            StepKind::Depfile { preprocessed, .. } => tasks.push(depfile(rule, preprocessed)),
            StepKind::Cudafe => {
                tasks.push(tool(step, ToolRun { step: "cudafe++", ..run }, COMPILING));
                tasks.extend(module_id(ids, shortcuts));
            }
            StepKind::Cicc => {
                tasks.push(tool(step, ToolRun { step: "cicc", ..run }, Cost { time: 150, ..COMPILING }))
            }
            StepKind::Ptxas => tasks.push(tool(
                step,
                ToolRun { step: "ptxas", dated_files: Some(files_dated_by_ptxas), ..run },
                ASSEMBLING,
            )),
            StepKind::Fatbinary => {
                tasks.push(tool(step, ToolRun { step: "fatbinary", may_leave_machine: false, ..run }, QUICK))
            }
            StepKind::CompileHostCode { stub, .. } => {
                tasks.push(copy(stub.clone(), STUB));
                let fatbinary = steps.steps.iter().find(|step| matches!(step.kind, StepKind::Fatbinary));
                if let Some(fatbinary) = fatbinary.filter(|_| parts.embeds_later(shortcuts)) {
                    let compile =
                        tool(step, HostCompile { step: HOST_COMPILE, is_shortcut: true }, COMPILING);
                    tasks.extend([placeholder(fatbinary, run), compile, embedding(steps.output.0.clone())]);
                } else {
                    // No object may appear that was made with a wrong guess.
                    let mut compile = in_place(tool(step, host(HOST_COMPILE), COMPILING), steps);
                    compile.command.also_reads.push(scratch(CONFIRMED));
                    tasks.extend([copy(scratch(REAL_FATBIN), EMBEDDED_FATBIN), compile]);
                }
            }
        }
    }
    tasks
}

impl Parts<'_> {
    pub(crate) fn embeds_later(&self, shortcuts: Shortcuts) -> bool {
        self.may_embed_later && shortcuts == Shortcuts::Allowed
    }
}

/// Has the host compiler write the user's file, as it does under nvcc.
fn in_place<'a>(mut task: Task<'a>, steps: &Steps) -> Task<'a> {
    task.command.args.pop();
    task.command.args.push(Arg::Output(String::new(), File::Given(steps.output.1.clone())));
    task
}

fn tool<'a>(step: &NvccStep, work: impl Cacheable + 'a, cost: Cost) -> Task<'a> {
    let label = Label { step: work.step(), unit: Some(0), side: step.side };
    Task { label, cost, command: step.command.clone(), work: Work::Cached(Box::new(work)) }
}

/// A step that fatcc does by itself. `work` makes the contents of `output` from those of `inputs`.
fn internal<'a>(
    name: &'static str,
    inputs: Vec<File>,
    output: &'static str,
    work: impl Fn(Vec<Vec<u8>>, &Path) -> Result<Vec<u8>, Failure> + Sync + 'a,
) -> Task<'a> {
    let command = Command {
        program: name.into(),
        also_reads: inputs.clone(),
        also_writes: vec![scratch(output)],
        ..Command::default()
    };
    let run = move |folder: &Path| {
        let read = |path: PathBuf| fs::read(&path).map_err(|error| Failure::file(&path, &error));
        let contents = inputs.iter().map(|input| read(input.locate(folder))).collect::<Result<_, _>>()?;
        let path = folder.join(output);
        fs::write(&path, work(contents, folder)?).map_err(|error| Failure::file(&path, &error))
    };
    Task {
        label: Label { step: name, unit: Some(0), side: None },
        cost: QUICK,
        command,
        work: Work::Internal(Box::new(run)),
    }
}

fn copy<'a>(from: File, to: &'static str) -> Task<'a> {
    internal("copy", vec![from], to, |contents, _| Ok(contents.concat()))
}

fn depfile<'a>(rule: &'a NvccRule, preprocessed: &[File]) -> Task<'a> {
    let mut task = internal("depfile", preprocessed.to_vec(), DEPFILE, |texts, _| {
        rule.write(&texts).ok_or_else(|| Failure::ours("the name of a header has an escape".into()))
    });
    let kinds = format!("system={} phony={}", rule.has_system_headers, rule.has_phony_rules);
    task.command.context = vec![path_of(&rule.target).into(), kinds.into()];
    task
}

/// Gives cicc an id, at once if there is a guess, and checks it when cudafe++ has ended.
fn module_id<'a>(ids: &'a ModuleIds<'a>, shortcuts: Shortcuts) -> [Task<'a>; 2] {
    let is_second_try = shortcuts == Shortcuts::Forbidden;
    let guess = ids.guess().filter(|_| !is_second_try);
    let waits_for = if guess.is_some() { Vec::new() } else { vec![scratch(MODULE_ID)] };
    let both = vec![scratch(MODULE_ID), scratch(EXPECTED_MODULE_ID)];
    [
        internal("module id", waits_for, EXPECTED_MODULE_ID, move |real, _| {
            Ok(guess.clone().unwrap_or_else(|| real.concat()))
        }),
        internal("module id", both, CONFIRMED, move |_, folder| {
            ids.confirm(folder, is_second_try).map(|()| Vec::new())
        }),
    ]
}

/// The command of fatbinary with no images.
fn placeholder<'a>(fatbinary: &NvccStep, run: ToolRun) -> Task<'a> {
    let mut task = tool(fatbinary, ToolRun { step: "placeholder", ..run }, QUICK);
    task.command.args.retain(|arg| matches!(arg, Arg::Word(_)));
    task.command.args.push(Arg::Output("--embedded-fatbin=".into(), scratch(EMBEDDED_FATBIN)));
    task
}

fn embedding<'a>(object: File) -> Task<'a> {
    internal("embed", vec![object, scratch(EMBEDDED_FATBIN), scratch(REAL_FATBIN)], OBJECT, |contents, _| {
        embed(&contents[0], &contents[1], &contents[2]).ok_or(Failure::StartOver)
    })
}
