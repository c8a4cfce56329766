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

struct GccDriver {
    command: Command,
    sources: Vec<PathBuf>,
    roots: Vec<(String, PathBuf)>,
}

impl GccDriver {
    fn new(program: &Path, name: &OsStr, args: &[OsString], options: &RunOptions) -> Result<Self, Unsuited> {
        options.store.as_ref().ok_or("the cache is off")?;
        let words = Words::expand(args)?;
        let (mut sources, mut roots) = (words.sources(), words.roots());
        match &options.role {
            Role::Step(word) => {
                let scratch = word.parent().unwrap_or(word);
                sources.extend(words.files_in(scratch));
                roots.push(("temporary".into(), scratch.to_owned()));
            }
            _ if !words.has(&["-c", "-S"]) || words.has(&["-E", "-M", "-MM"]) => {
                return Err("it is not a compile");
            }
            _ => {}
        }
        words.unobservable().map_or(Ok(()), Err)?;
        if sources.is_empty() {
            return Err("it names no source");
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
        Ok(Self { command, sources, roots })
    }
}

impl Driver for GccDriver {
    fn recipe(&self, _: Shortcuts) -> Recipe<'_> {
        let task = Task {
            label: Label { step: STEP, unit: Some(0), side: None },
            cost: Cost { time: 100, memory: 500 << 20 },
            command: self.command.clone(),
            work: Work::Cached(Box::new(HostCompile { step: STEP, is_shortcut: false })),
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
