//! A command line of gcc as a recipe of one task, which is that very command.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatcc_exec::{
    Arg, Command, Cost, Driver, Ended, Fault, File, Label, OnFailure, Outcome, Recipe, Role, RunOptions,
    Severity, Shortcuts, Task, Unsuited, Work,
};
use fatcc_tools::typed_args;

use crate::compile::{GCC_CONVENTIONS, HostCompile};
use crate::words::Words;

const CACHE_IS_OFF: &str = "the cache is off";
const STEP: &str = "C or C++";

/// Runs a compile just as it is written, through the cache. The program is given `name` as its own.
pub fn run(
    program: &Path,
    name: &OsStr,
    args: &[OsString],
    options: &RunOptions,
) -> Result<Outcome, Unsuited> {
    fatcc_exec::run(&GccDriver::new(program, name, args, options)?, options)
}

/// The same for any command of any driver. `inputs` are the files that it is about.
pub fn run_whole(
    command: Command,
    work: HostCompile,
    inputs: Vec<PathBuf>,
    options: &RunOptions,
) -> Result<Outcome, Unsuited> {
    options.store.as_ref().ok_or(CACHE_IS_OFF)?;
    let command = Command { also_reads: inputs.iter().cloned().map(File::Given).collect(), ..command };
    fatcc_exec::run(&GccDriver { command, work, sources: inputs, roots: Vec::new() }, options)
}

struct GccDriver {
    command: Command,
    work: HostCompile,
    sources: Vec<PathBuf>,
    roots: Vec<(String, PathBuf)>,
}

impl GccDriver {
    fn new(program: &Path, name: &OsStr, args: &[OsString], options: &RunOptions) -> Result<Self, Unsuited> {
        options.store.as_ref().ok_or(CACHE_IS_OFF)?;
        let words = Words::expand(args)?;
        let (mut sources, mut roots) = (words.sources(), words.roots());
        match &options.role {
            Role::Step(word) => {
                let scratch = word.parent().unwrap_or(word);
                sources.extend(words.files_in(scratch));
                roots.push(("temporary".into(), scratch.to_owned()));
            }
            // A header becomes a precompiled one without `-c`.
            _ if !(words.has(&["-c", "-S", "-M", "-MM"]) || words.precompiles()) || words.has(&["-E"]) => {
                return Err("it is not a compile".into());
            }
            _ => {}
        }
        words.check_observable()?;
        if sources.is_empty() {
            return Err("it names no source".into());
        }

        let mut typed = typed_args(args);
        if let Some(at) = args.iter().rposition(|arg| arg == "-o").filter(|at| at + 1 < args.len()) {
            typed[at + 1] = Arg::Output(String::new(), File::Given(args[at + 1].clone().into()));
        }
        let command = Command {
            program: program.to_owned(),
            name: Some(name.to_owned()),
            args: typed,
            also_reads: sources.iter().cloned().map(File::Given).collect(),
            shares_terminal: true,
            conventions: GCC_CONVENTIONS,
            ..Command::default()
        };
        Ok(Self { command, work: HostCompile { step: STEP, ..HostCompile::default() }, sources, roots })
    }
}

impl Driver for GccDriver {
    fn recipe(&self, _: Shortcuts) -> Recipe<'_> {
        let task = Task {
            label: Label { step: self.work.step, unit: Some(0), side: None },
            cost: Cost { time: 100, memory: 500 << 20 },
            command: self.command.clone(),
            work: Work::Cached(Box::new(self.work)),
        };
        Recipe {
            tasks: vec![task],
            outputs: &[],
            units: &self.sources[..1],
            roots: &self.roots,
            on_failure: OnFailure::StopAll,
            keeps_crashes: true,
        }
    }

    fn report(&self, ended: &[Ended], color: bool) -> Result<Vec<u8>, Unsuited> {
        let mut text = Vec::new();
        for task in ended {
            text.extend(&task.printed.stderr);
            if let Some(Fault::Other(sentence)) = &task.fault {
                text.extend(Severity::Error.of(sentence).line(color));
            }
        }
        Ok(text)
    }
}
