//! nvcc's steps as tasks, with fatcc's own between them.

use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::path_of;
use fatcc_plan::{Arg, File};

use super::depfile::Rule;
use super::embed::embed;
use super::module_id::ModuleIds;
use super::steps::{
    EMBEDDED_FATBIN, EXPECTED_MODULE_ID, Kind, MODULE_ID, REAL_FATBIN, STUB, Step, Steps, scratch,
};
use crate::command::Command;
use crate::label::{Cost, Label};
use crate::ptx;
use crate::task::{FrontEnd, Task, Work};
use crate::worker::{Failure, Shortcuts};

pub(super) const DEPFILE: &str = "depfile.d";
/// The host object with the real fat binary in it.
pub(super) const OBJECT: &str = "output.o";

const QUICK: Cost = Cost { time: 1, memory: 100 << 20 };
const PREPROCESSING: Cost = Cost { time: 15, memory: 250 << 20 };
const COMPILING: Cost = Cost { time: 100, memory: 1000 << 20 };
const ASSEMBLING: Cost = Cost { time: 30, memory: 750 << 20 };

pub(super) fn tasks<'a>(
    steps: &'a Steps,
    rule: &'a Rule,
    ids: &'a ModuleIds<'a>,
    shortcuts: Shortcuts,
) -> Vec<Task<'a>> {
    let mut tasks = Vec::new();
    for step in &steps.steps {
        let declared = |name, cost, may_leave_machine, dated_files| {
            tool(step, name, cost, Work::Declared { may_leave_machine, dated_files })
        };
        let compiling = |compile: &'a dyn FrontEnd, cost| {
            tool(step, compile.step(), cost, Work::Headers(Box::new(compile)))
        };
        let is_portable = !step.is_tied_to_machine;
        match &step.kind {
            Kind::Preprocess(compile) => tasks.push(compiling(compile, PREPROCESSING)),
            Kind::Compile(compile) => tasks.push(compiling(compile, COMPILING)),
            Kind::Depfile { preprocessed, .. } => tasks.push(depfile(rule, preprocessed)),
            Kind::Cudafe => {
                tasks.push(declared("cudafe++", COMPILING, is_portable, None));
                tasks.extend(module_id(ids, shortcuts));
            }
            Kind::Cicc => tasks.push(declared("cicc", Cost { time: 150, ..COMPILING }, is_portable, None)),
            Kind::Ptxas => tasks.push(declared("ptxas", ASSEMBLING, true, Some(ptx::dated_files))),
            Kind::Fatbinary => tasks.push(declared("fatbinary", QUICK, false, None)),
            Kind::CompileHostCode { compile, stub, is_lto } => {
                let fatbinary = steps.steps.iter().find(|step| matches!(step.kind, Kind::Fatbinary));
                let placeholder =
                    fatbinary.filter(|_| shortcuts == Shortcuts::Allowed && !is_lto).map(placeholder);
                let embeds_later = placeholder.is_some();
                tasks.push(copy(stub.clone(), STUB));
                tasks.push(placeholder.unwrap_or_else(|| copy(scratch(REAL_FATBIN), EMBEDDED_FATBIN)));
                tasks.push(compiling(compile, COMPILING));
                let object = steps.output.0.clone();
                tasks.push(if embeds_later { embedding(object) } else { copy(object, OBJECT) });
            }
        }
    }
    tasks
}

fn tool<'a>(step: &Step, name: &'static str, cost: Cost, work: Work<'a>) -> Task<'a> {
    Task {
        label: Label { step: name, unit: Some(0), side: step.side },
        cost,
        command: step.command.clone(),
        work,
    }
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

fn depfile<'a>(rule: &'a Rule, preprocessed: &[File]) -> Task<'a> {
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
        internal("module id", both, "confirmed.module_id", move |_, folder| {
            ids.confirm(folder, is_second_try).map(|()| Vec::new())
        }),
    ]
}

/// The command of fatbinary with no images.
fn placeholder<'a>(fatbinary: &Step) -> Task<'a> {
    let mut task =
        tool(fatbinary, "placeholder", QUICK, Work::Declared { may_leave_machine: false, dated_files: None });
    task.command.args.retain(|arg| matches!(arg, Arg::Word(_)));
    task.command.args.push(Arg::Output("--embedded-fatbin=".into(), scratch(EMBEDDED_FATBIN)));
    task
}

fn embedding<'a>(object: File) -> Task<'a> {
    internal("embed", vec![object, scratch(EMBEDDED_FATBIN), scratch(REAL_FATBIN)], OBJECT, |contents, _| {
        embed(&contents[0], &contents[1], &contents[2]).ok_or(Failure::StartOver)
    })
}
