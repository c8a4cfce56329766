//! A command line of nvcc as a recipe.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::Manner;
use fatcc_exec::{
    Asker, Command, Cost, Driver, Ended, Fault, File, Label, OnFailure, Outcome, Output, Overrides, Recipe,
    RunOptions, Severity, Shortcuts, Task, Unsuited, Work,
};
use fatcc_gcc::{GCC_CONVENTIONS, HostCompile};

use crate::dry_run::DryRun;
use crate::files::UnitFiles;
use crate::link::NvccLink;
use crate::options::Options;
use crate::outlook::SkipOptimiser;
use crate::steps::Steps;
use crate::unit::NvccUnit;

const LINK: &str = "link";

/// Runs a command step by step, if that is certain to give what nvcc gives, or else whole and observed.
pub fn run(
    program: &Path,
    args: &[OsString],
    options: &RunOptions,
    skip_optimiser: SkipOptimiser,
) -> Result<Outcome, Unsuited> {
    let flags = Options::read(args, &options.environment)?;
    if !flags.has_source() && !flags.links_device_code {
        return Err("it compiles nothing".into());
    }
    let listed = DryRun::ask(&Asker::new(options), program, args)?;
    if !listed.is_known_release {
        return Err("it compiles no source with CUDA 12 or 13".into());
    }
    // The names of its temporary files reach what it writes.
    let variables = Overrides {
        set: vec![("TMPDIR".into(), options.environment.temporary_folder().into())],
        ..Overrides::default()
    };
    let nvcc =
        Command { variables, shares_terminal: true, conventions: GCC_CONVENTIONS, ..Command::new(program) };
    match NvccDriver::new(&nvcc, args, &flags, &listed, options, skip_optimiser) {
        Ok(driver) => fatcc_exec::run(&driver, options),
        Err(reason) if !options.observes() || flags.inputs.is_empty() => Err(reason),
        Err(_) => {
            let step = if flags.has_source() { "nvcc" } else { "device link" };
            let work = HostCompile {
                step,
                records_dates: listed.has_line_info && flags.has_source(),
                is_shortcut: false,
            };
            // What it reads from files of options is in its footprint.
            fatcc_gcc::run_whole(nvcc.words(args), work, flags.inputs, options)
        }
    }
}

struct NvccDriver<'a> {
    nvcc: &'a Command,
    listed: &'a DryRun,
    units: Vec<NvccUnit<'a>>,
    sources: Vec<PathBuf>,
    link: Option<NvccLink>,
    /// With shortcuts, and without.
    outputs: [Vec<Output>; 2],
    /// Under a time limit, a step that was ended must not be started again without one.
    may_give_up: bool,
}

impl<'a> NvccDriver<'a> {
    fn new(
        nvcc: &'a Command,
        args: &[OsString],
        flags: &Options,
        listed: &'a DryRun,
        options: &'a RunOptions,
        skip_optimiser: SkipOptimiser,
    ) -> Result<Self, Unsuited> {
        let (unit_lines, link_lines) = listed.split();
        if flags.needs_nvcc || unit_lines.is_empty() {
            return Err("nvcc makes its output by itself".into());
        }
        let unit = |(place, lines)| {
            let files = UnitFiles(place);
            let steps = Steps::of(listed, lines, files, &options.environment)?;
            NvccUnit::new(files, steps, flags, !link_lines.is_empty(), options, skip_optimiser)
        };
        let units = unit_lines.into_iter().enumerate().map(unit).collect::<Result<Vec<_>, _>>()?;
        let outputs = [Shortcuts::Allowed, Shortcuts::Forbidden]
            .map(|shortcuts| units.iter().flat_map(|unit| unit.outputs(shortcuts)).collect());
        let sources = Vec::from_iter(units.iter().map(|unit| unit.steps.source.clone()));
        let link = (!link_lines.is_empty()).then(|| {
            NvccLink::new(&Asker::new(options), (&nvcc.program, args), &sources, link_lines)
                .ok_or("its link cannot be run by itself")
        });
        let (link, may_give_up) = (link.transpose()?, options.timeout.is_none());
        Ok(Self { nvcc, listed, units, sources, link, outputs, may_give_up })
    }
}

impl Driver for NvccDriver<'_> {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_> {
        let object_of =
            |unit: usize| self.units[unit].product(shortcuts).unwrap_or(File::Given(PathBuf::new()));
        let link = self.link.as_ref().map(|link| Task {
            label: Label { step: LINK, unit: None, side: None },
            cost: Cost { time: 10, memory: 500 << 20 },
            command: Command { args: link.args(object_of), ..self.nvcc.clone() },
            work: Work::Cached(Box::new(HostCompile { step: LINK, ..HostCompile::default() })),
        });
        Recipe {
            tasks: self.units.iter().flat_map(|unit| unit.tasks(shortcuts)).chain(link).collect(),
            outputs: &self.outputs[usize::from(shortcuts == Shortcuts::Forbidden)],
            units: &self.sources,
            roots: &self.units[0].steps.roots,
            on_failure: OnFailure::StopLater,
            keeps_crashes: !self.may_give_up,
        }
    }

    fn exit_code(&self, code: u8) -> u8 {
        if self.listed.has_threads { 255 } else { code }
    }

    fn manner(&self, output: &Output) -> Manner {
        let unit = self.units.iter().find(|unit| unit.destination == output.path);
        unit.and_then(|unit| unit.deferred_object).unwrap_or(Manner::Overwrite)
    }

    /// nvcc would have stopped at the first failure.
    fn report(&self, ended: &[Ended], color: bool) -> Result<Vec<u8>, Unsuited> {
        let is_first = ended.first().is_some_and(|task| task.task == 0);
        let mut text = if is_first { self.listed.warnings.to_vec() } else { Vec::new() };
        for task in ended {
            // The nvcc that links repeats its own warnings.
            let is_new =
                |line: &&[u8]| !self.listed.warnings.lines_with_terminator().any(|warning| warning == *line);
            text.extend(task.printed.stderr.lines_with_terminator().filter(is_new).flatten());
            match &task.fault {
                None => continue,
                Some(Fault::Refused(_)) => {}
                Some(Fault::Other(_)) if self.may_give_up => {
                    return Err("a step did not go as expected".into());
                }
                Some(Fault::Other(sentence)) => text.extend(Severity::Error.of(sentence).line(color)),
            }
            break;
        }
        Ok(text)
    }
}
