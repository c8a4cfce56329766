//! A command line of gcc as a recipe of one task, which is that very command.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fatcc_plan::{Arg, File};

use super::compile::{GCC, HostCompile};
use super::words::Words;
use crate::command::Command;
use crate::label::{Cost, Label};
use crate::process::own_message;
use crate::role::Role;
use crate::settings::Settings;
use crate::task::{Compiler, Ended, Fault, OnFailure, Recipe, Task, Work};
use crate::worker::Shortcuts;

const STEP: &str = "C or C++";

pub(crate) struct Gcc {
    command: Command,
    sources: Vec<PathBuf>,
    roots: Vec<(String, PathBuf)>,
}

impl Gcc {
    /// The error says why the command must run without the cache.
    pub(crate) fn new(
        program: &Path,
        name: &OsStr,
        args: &[OsString],
        settings: &Settings,
    ) -> Result<Self, &'static str> {
        settings.store.as_ref().ok_or("the cache is off")?;
        let words = Words::expand(args)?;
        let (mut sources, mut roots) = (words.sources(), words.roots());
        match &settings.role {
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

        let mut typed: Vec<Arg> = args.iter().cloned().map(Arg::Word).collect();
        if let Some(at) = args.iter().rposition(|arg| arg == "-o").filter(|at| at + 1 < args.len()) {
            typed[at + 1] = Arg::Output(String::new(), File::Given(args[at + 1].clone().into()));
        }
        let command = Command {
            program: program.to_owned(),
            name: Some(name.to_owned()),
            args: typed,
            also_reads: sources.iter().cloned().map(File::Given).collect(),
            shares_terminal: true,
            conventions: GCC,
            ..Command::default()
        };
        Ok(Self { command, sources, roots })
    }
}

impl Compiler for Gcc {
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

    fn report(&self, ended: &[Ended], color: bool) -> Vec<u8> {
        let mut text = Vec::new();
        for task in ended {
            text.extend(&task.printed.stderr);
            if let Some(Fault::Other(sentence)) = &task.fault {
                text.extend(own_message("error", sentence, color));
            }
        }
        text
    }
}
