//! A command that reads only what it declares, as a worker runs it: with all its files in the working folder.

use std::fs;
use std::path::{Path, PathBuf};

use fatcc_plan::File;
use fatcc_remote::Outcome;

use crate::command::SCRATCH;
use crate::process::Printed;
use crate::remote::FarmJob;
use crate::worker::{Failure, Portable, Rejected, Worker, check_whole};

pub(super) fn name_of(file: &File) -> PathBuf {
    file.locate(Path::new("")).file_name().unwrap_or_default().into()
}

pub(super) struct DeclaredCommand;

impl Portable for DeclaredCommand {
    type Output = Printed;
    const LISTS_INPUTS: bool = false;

    fn job(&mut self, worker: &mut Worker<'_>) -> Result<Option<FarmJob>, Failure> {
        let command = worker.command;
        let name = |file: &File| name_of(file).to_string_lossy().into_owned();
        let args = command.args.iter().map(|arg| Some(arg.resolve(name_of).to_str()?.replace(SCRATCH, ".")));
        // A variable that leads to the folder of an input must lead to it there too.
        let leads_to_input =
            |folder: &Path| command.reads().any(|file| worker.path(file).parent() == Some(folder));
        let folders = command.variables.iter().filter(|(_, value)| leads_to_input(value.as_ref()));
        Ok(args.collect::<Option<_>>().map(|args| FarmJob {
            program: command.program.clone(),
            args,
            variables: folders
                .map(|(name, _)| (name.to_string_lossy().into_owned(), ".".to_owned()))
                .collect(),
            inputs: command.reads().map(|file| (name(file), worker.path(file))).collect(),
            outputs: command.writes().map(name).collect(),
        }))
    }

    fn accept(&mut self, worker: &mut Worker<'_>, outcome: Outcome) -> Result<Printed, Rejected> {
        let printed = Printed { stdout: outcome.stdout, stderr: outcome.stderr };
        for (file, (_, bytes)) in worker.command.writes().zip(&outcome.outputs) {
            let path = worker.path(file);
            fs::write(&path, bytes).or(Err(Rejected::MayDiffer("its result could not be written")))?;
            check_whole(&path, &printed).or(Err(Rejected::Damaged))?;
        }
        Ok(printed)
    }
}
