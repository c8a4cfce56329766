//! A command line of nvcc as a recipe.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Key, Manner, Roots, bytes_of};
use fatcc_exec::{
    Asker, Command, Cost, Driver, Ended, Environment, Fault, File, Label, OnFailure, Outcome, Output,
    Overrides, Recipe, RunOptions, Severity, Shortcuts, Task, Unsuited, Work, can_replace, identify,
};
use fatcc_gcc::{GCC_CONVENTIONS, HostCompile};
use fatcc_tools::{CLANG, NVCC};

use crate::depfile::NvccRule;
use crate::dry_run::DryRun;
use crate::files::{DEPFILE, UnitFiles};
use crate::link::NvccLink;
use crate::module_id::ModuleIds;
use crate::options::Options;
use crate::steps::{StepKind, Steps};
use crate::tasks::NvccUnit;

const LINK: &str = "link";

/// Runs a command step by step, if that is certain to give what nvcc gives, or else whole and observed.
pub fn run(program: &Path, args: &[OsString], options: &RunOptions) -> Result<Outcome, Unsuited> {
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
    match NvccDriver::new(&nvcc, args, &flags, &listed, options) {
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

/// What tells a command from any other. One that keeps its checkout's path out of the module id is the same in every checkout.
fn identity_of(flags: &Options, steps: &Steps, environment: &Environment) -> Key {
    let names_source = flags.words.iter().any(|word| bytes_of(word).contains_str("--orig_src_path_name="));
    let checkouts = Roots::new(if names_source { &steps.roots } else { &[] });
    let folder = env::current_dir().unwrap_or_default();
    let variables = environment.for_key(NVCC.variables(), &Overrides::default(), &checkouts);
    Key::new("command of nvcc")
        .field("folder", checkouts.hide(bytes_of(&folder)))
        .fields("variable", variables)
        .fields("word", flags.words.iter().map(|word| checkouts.hide_in_text(bytes_of(word))))
}

struct NvccDriver<'a> {
    nvcc: &'a Command,
    listed: &'a DryRun,
    units: Vec<NvccUnit<'a>>,
    sources: Vec<PathBuf>,
    link: Option<NvccLink>,
    /// With shortcuts, and without.
    outputs: [Vec<Output>; 2],
    /// The objects that the host compiler would write, each with its manner.
    objects: Vec<(PathBuf, Manner)>,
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
    ) -> Result<Self, Unsuited> {
        let (store, environment, (unit_lines, link_lines)) =
            (options.store.as_ref(), &options.environment, listed.split());
        if flags.needs_nvcc || unit_lines.is_empty() {
            return Err("nvcc makes its output by itself".into());
        }
        let are_tools_closed = !flags.has_unknown_tool_word && !environment.steers_unseen(NVCC);
        let (mut units, mut objects, mut outputs) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
        for (place, lines) in unit_lines.into_iter().enumerate() {
            let (files, is_linked) = (UnitFiles(place), !link_lines.is_empty());
            let steps = Steps::of(listed, lines, files, environment)?;
            let destination = (!is_linked).then(|| steps.output.1.clone());
            let (mut may_embed_later, mut depfile) = (false, None);
            for step in &steps.steps {
                let tool = || identify(options, &step.command.program);
                match &step.kind {
                    StepKind::Depfile { .. } if flags.has_output_folder || is_linked => {
                        return Err("an unusual way to ask for a depfile".into());
                    }
                    StepKind::Depfile { path, .. } => depfile = Some(path.clone()),
                    StepKind::Compile | StepKind::CompileHostCode { .. }
                        if is_linked && !steps.are_host_flags_plain =>
                    {
                        return Err("the host compiler may write files beside a temporary object".into());
                    }
                    // A wrapper may add any flag.
                    StepKind::CompileHostCode { is_plain: true, .. }
                        if tool().is_some_and(|tool| !environment.steers_unseen(tool)) =>
                    {
                        let manner =
                            if tool() == Some(CLANG) { Manner::Replace } else { Manner::ReplaceUnlessEmpty };
                        objects.extend(destination.clone().map(|path| (path, manner)));
                        may_embed_later = true;
                    }
                    _ => {}
                }
            }
            if !depfile
                .iter()
                .chain(&destination)
                .all(|path| path != Path::new("-") && can_replace(path, &steps.source))
            {
                return Err("an output is a link, the source, or not in a writable folder".into());
            }

            let by_default =
                || Path::new(steps.source.file_name().unwrap_or_default()).with_extension("o").into();
            let rule = NvccRule {
                target: bytes_of(
                    &flags.depfile_target.clone().or(flags.output.clone()).unwrap_or_else(by_default),
                )
                .to_vec(),
                has_system_headers: flags.lists_system_headers,
                has_phony_rules: flags.has_phony_rules,
            };
            let ids = ModuleIds::of(store, &steps.source, destination.as_deref().unwrap_or(Path::new(LINK)));
            let identity =
                identity_of(flags, &steps, environment).field("place", place.to_le_bytes()).finish();
            let unit =
                NvccUnit { files, steps, rule, ids, identity, are_tools_closed, may_embed_later, is_linked };
            for (outputs, shortcuts) in outputs.iter_mut().zip([Shortcuts::Allowed, Shortcuts::Forbidden]) {
                let made = depfile
                    .clone()
                    .map(|path| (files.file(DEPFILE), path))
                    .into_iter()
                    .chain(unit.product(shortcuts).zip(destination.clone()));
                outputs.extend(made.map(|(part, path)| Output {
                    parts: vec![part],
                    path: Some(path),
                    despite_failure: true,
                }));
            }
            units.push(unit);
        }
        let sources = Vec::from_iter(units.iter().map(|unit| unit.steps.source.clone()));
        let link = (!link_lines.is_empty()).then(|| {
            NvccLink::new(&Asker::new(options), (&nvcc.program, args), &sources, link_lines)
                .ok_or("its link cannot be run by itself")
        });
        let (link, may_give_up) = (link.transpose()?, options.timeout.is_none());
        Ok(Self { nvcc, listed, units, sources, link, outputs, objects, may_give_up })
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
        let object = self.objects.iter().find(|(path, _)| Some(path) == output.path.as_ref());
        object.map_or(Manner::Overwrite, |&(_, manner)| manner)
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
