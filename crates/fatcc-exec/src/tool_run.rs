//! A run of a tool that has no preprocessor, such as an assembler. Its key has the contents of the inputs that it names.

use std::fs;
use std::path::{Path, PathBuf};

use fatcc_cache::{Dates, Digest, Habits};
use fatcc_journal::SpanKind;
use fatcc_remote::RemoteOutcome;

use crate::arg::{Arg, File, SCRATCH};
use crate::command::WorkingFolder;
use crate::process::Printed;
use crate::remote::FarmJob;
use crate::reuse::{Cache, Inputs, KeyBuilder};
use crate::task::{Cacheable, Compile, Compiled, Declined, UNOBSERVED, UNREADABLE};
use crate::worker::{Failure, Portable, Rejected, Worker, wherever_sooner};

/// Given the contents of an input, the files whose date and size the tool records.
type DatedFiles = fn(&[u8]) -> Vec<PathBuf>;

#[derive(Clone, Copy, Default)]
pub struct ToolRun {
    pub step: &'static str,
    /// Whether it is known to touch only the files that its command declares, so that it need not be observed.
    pub is_closed: bool,
    pub may_leave_machine: bool,
    pub dated_files: Option<DatedFiles>,
    pub unique_ids: Option<UniqueIds>,
}

/// For a tool that may make up an id, which must not be repeated in another compile.
#[derive(Clone, Copy)]
pub struct UniqueIds {
    /// What tells this compile from the others.
    pub owner: Digest,
    pub are_in: fn(&[u8]) -> bool,
}

fn name_of(file: &File) -> PathBuf {
    file.locate(Path::new("")).file_name().unwrap_or_default().into()
}

impl ToolRun {
    /// A variable can open a tool that is closed.
    pub fn is_closed_for(&self, worker: &Worker<'_>) -> bool {
        self.is_closed
            && worker.tool().is_some_and(|tool| !worker.build.options.environment.steers_unseen(tool))
    }

    fn dated(&self, worker: &Worker<'_>) -> Vec<PathBuf> {
        let command = worker.command;
        let all = command
            .reads()
            .filter_map(|file| Some(self.dated_files?(&fs::read(worker.path(file)).ok()?)))
            .flatten();
        all.filter(|path| path.is_absolute() || command.folder == WorkingFolder::Callers).collect()
    }

    fn run(&self, worker: &mut Worker<'_>, dated: &[PathBuf]) -> Result<Printed, Failure> {
        match self.is_closed && self.may_leave_machine && dated.is_empty() {
            true => wherever_sooner(worker, *self, |worker| worker.run_plainly()),
            false => worker.run_plainly(),
        }
    }

    fn has_unique_id(&self, output: &[u8]) -> bool {
        self.unique_ids.is_some_and(|ids| (ids.are_in)(output))
    }
}

impl Cacheable for ToolRun {
    fn step(&self) -> &'static str {
        self.step
    }

    fn run_uncached(&self, worker: &mut Worker<'_>) -> Result<Printed, Failure> {
        self.run(worker, &self.dated(worker))
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        if worker.build.options.verbose {
            return Err(Declined::NotCacheable("-v"));
        }
        let (command, tool) = (worker.command, worker.tool().ok_or(UNOBSERVED)?);
        let is_closed = self.is_closed_for(worker);
        if !is_closed && !worker.build.options.observes() {
            return Err(UNOBSERVED);
        }
        let args = command.args.iter().map(|arg| arg.resolve(name_of));
        let words =
            args.chain(command.reads().map(|file| name_of(file).into())).chain(command.context.clone());
        let inputs = KeyBuilder::new(cache, &command.program, tool, &command.variables)
            .args(
                words.map(Arg::Word).chain([Arg::Input(String::new(), File::Given(command.program.clone()))]),
            )
            .files(command.reads().map(|file| worker.path(file)))
            .finish()
            .ok_or(UNREADABLE)?;
        let products = command
            .writes()
            .filter(|file| matches!(file, File::Scratch(_)))
            .map(|file| worker.path(file))
            .collect();
        Ok(Box::new(PreparedRun { run: ToolRun { is_closed, ..*self }, inputs, products }))
    }
}

struct PreparedRun {
    run: ToolRun,
    inputs: Inputs,
    products: Vec<PathBuf>,
}

impl Compile for PreparedRun {
    fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    fn products(&self) -> &[PathBuf] {
        &self.products
    }

    fn owner(&self) -> Digest {
        self.run.unique_ids.map_or(Digest::of(b""), |ids| ids.owner)
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined> {
        let dated = self.run.dated(worker);
        let mut recording = match worker.build.farm.is_some() || !worker.build.options.observes() {
            true => Some(worker.recording_of_declared(&dated).ok_or(UNOBSERVED)?),
            false => worker.new_recording(),
        };
        let printed = worker.observed(&mut recording, |worker| self.run.run(worker, &dated))?;
        let has_unique_id =
            |path: &PathBuf| fs::read(path).is_ok_and(|output| self.run.has_unique_id(&output));
        let is_owned = self.run.unique_ids.is_some() && self.products.iter().any(has_unique_id);
        // Such a tool asks for its source's date to make the id up, and any date does as well for that.
        let dates = if is_owned && self.run.may_leave_machine { Dates::Ignored } else { Dates::default() };
        Ok(Compiled {
            reused_work: worker.record.time_in(SpanKind::Remote) > 0,
            is_owned,
            ..Compiled::new(printed, worker.finish_recording(recording, &Habits { dates, ..worker.habits() }))
        })
    }
}

/// A worker runs it with all its files in the working folder.
impl Portable for ToolRun {
    type Output = Printed;
    const LISTS_INPUTS: bool = false;

    fn job(&mut self, worker: &mut Worker<'_>) -> Result<Option<FarmJob>, Failure> {
        let command = worker.command;
        let name = |file: &File| name_of(file).to_string_lossy().into_owned();
        let args = command.args.iter().map(|arg| Some(arg.resolve(name_of).to_str()?.replace(SCRATCH, ".")));
        // A variable that leads to the folder of an input must lead to it there too.
        let leads_to_input =
            |folder: &Path| command.reads().any(|file| worker.path(file).parent() == Some(folder));
        let folders = command.variables.set.iter().filter(|(_, value)| leads_to_input(value.as_ref()));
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

    fn accept(&mut self, worker: &mut Worker<'_>, outcome: RemoteOutcome) -> Result<Printed, Rejected> {
        // Every worker's sandbox may give the tool the same process id.
        if outcome.outputs.iter().any(|(_, bytes)| self.has_unique_id(bytes)) {
            return Err(Rejected::MayDiffer("it makes up an id"));
        }
        let printed = Printed { stdout: outcome.stdout, stderr: outcome.stderr };
        for (file, (_, bytes)) in worker.command.writes().zip(&outcome.outputs) {
            let path = worker.path(file);
            fs::write(&path, bytes).or(Err(Rejected::MayDiffer("its result could not be written")))?;
            worker.build.options.check_whole(&path, &printed).or(Err(Rejected::Damaged))?;
        }
        Ok(printed)
    }
}
