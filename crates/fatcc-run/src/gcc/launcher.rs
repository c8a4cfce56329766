//! A command line of gcc as a recipe of one task.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_plan::{File, Output};

use super::compile::HostCompile;
use super::flags::{Action, Flags};
use crate::command::Command;
use crate::label::{Cost, Label};
use crate::process::own_message;
use crate::settings::Settings;
use crate::task::{Compiler, Ended, Fault, OnFailure, Recipe, Task, Work};
use crate::worker::Shortcuts;

const STEP: &str = "C or C++";

pub(crate) struct Gcc {
    compile: HostCompile,
    command: Command,
    outputs: Vec<Output>,
    units: [PathBuf; 1],
    roots: Vec<(String, PathBuf)>,
}

impl Gcc {
    /// The error says why the command must run unchanged.
    pub(crate) fn new(program: &Path, args: &[OsString], settings: &Settings) -> Result<Self, &'static str> {
        let store = settings.store.as_ref().ok_or("the cache is off")?;
        let mut flags = Flags::parse(
            fatcc_options::response_file::expand(args.to_vec()).or(Err("a response file cannot be read"))?,
        )?;
        let extension = match flags.action {
            Action::Preprocess => return Err("it only preprocesses"),
            Action::Assembly => "s",
            Action::Object => "o",
        };
        let by_default = Path::new(flags.source.file_name().unwrap_or_default()).with_extension(extension);
        let target = flags.output.clone().unwrap_or(by_default);
        let mut paths = vec![target.clone()];
        if let Some(depfile) = &mut flags.depfile {
            paths.push(depfile.path.clone().unwrap_or_else(|| target.with_extension("d")));
            if depfile.targets.is_empty() {
                // Without -o, the target is an object even under -S.
                let name = flags.output.clone().unwrap_or_else(|| target.with_extension("o"));
                depfile.targets = vec!["-MQ".into(), name.into()];
            }
        }
        if !paths.iter().all(|path| crate::command::can_replace(path, &flags.source)) {
            return Err("an output is a link, the source, or not in a writable folder");
        }
        let chooses_color = [
            "-fdiagnostics-color",
            "-fno-diagnostics-color",
            "-fcolor-",
            "-fno-color-",
            "-fdiagnostics-plain",
        ];
        if settings.color && !chooses_color.iter().any(|flag| flags.any_begins_with(flag)) {
            flags.options.push(vec!["-fdiagnostics-color=always".into()]);
        }

        let (units, roots) = ([flags.source.clone()], flags.roots());
        let output = File::Scratch(format!("output.{extension}"));
        let files = [File::Given(flags.source.clone()), output.clone()];
        let command = Command { program: program.to_owned(), ..Command::default() };
        let (compile, command) = HostCompile::new(STEP, Some(store), command, flags, files)?;
        let parts = [output].into_iter().chain(compile.depfile().cloned());
        let outputs = parts.zip(paths).map(|(part, path)| Output {
            parts: vec![part],
            path: Some(path),
            despite_failure: false,
        });
        Ok(Self { outputs: outputs.collect(), compile, command, units, roots })
    }
}

impl Compiler for Gcc {
    fn recipe(&self, _: Shortcuts) -> Recipe<'_> {
        let task = Task {
            label: Label { step: STEP, unit: Some(0), side: None },
            cost: Cost { time: 100, memory: 500 << 20 },
            command: self.command.clone(),
            work: Work::Headers(Box::new(&self.compile)),
        };
        let Self { outputs, units, roots, .. } = self;
        Recipe {
            tasks: vec![task],
            outputs,
            units,
            roots,
            on_failure: OnFailure::StopAll,
            keeps_crashes: true,
            causes: Some(Vec::new()),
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
