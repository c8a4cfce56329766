//! The jobs of a plan as tasks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::Manner;
use fatcc_exec::{
    Command, Conventions, Cost, Driver, Ended, Failure, File, History, Label, OnFailure, Outcome, Output,
    Recipe, RunOptions, STDIN, Shortcuts, Task, ToolRun, Unsuited, Work, WorkingFolder,
};
use fatcc_gcc::{HostCompile, Words};
use fatcc_plan::{Action, Job, Pass, Plan, Step};
use fatcc_target::{Side, Target};
use fatcc_tools::{NVIDIA_CONVENTIONS, Sources, files_dated_by_ptxas};

use crate::cc1::CLANG_CONVENTIONS;
use crate::compile::BACK_END;
use crate::listed;
use crate::options::ClangOptions;
use crate::pass::ClangPass;
use crate::preamble::Siblings;
use crate::registration::Registrations;
use crate::report::{GivesUp, MessageStyle, report};

const LLD: Conventions = Conventions { response_file_after: Some(2), ..CLANG_CONVENTIONS };

pub fn run_plan(
    plan: &Plan,
    options: &RunOptions,
    clang: ClangOptions<'_>,
    gives_up: GivesUp<'_>,
) -> Result<Outcome, Unsuited> {
    plan.remarks.iter().for_each(|remark| remark.print(options.color));
    fatcc_exec::run(&ClangDriver::new(plan, options, clang, MessageStyle::MergedUnless(gives_up)), options)
}

/// Runs the jobs that clang's driver lists for a CUDA or HIP source, or else the whole command through the cache.
/// If one fails, clang must run: what it leaves behind depends on which.
pub fn run_listed(
    program: &Path,
    args: &[OsString],
    options: &RunOptions,
    clang: ClangOptions<'_>,
) -> Result<Outcome, Unsuited> {
    let words = Words::expand(args)?;
    words.check_observable()?;
    let Some((plan, warnings)) = listed::plan(options, program, args) else {
        return fatcc_gcc::run(program, program.as_os_str(), args, options);
    };
    let plan = Plan { roots: words.roots(), ..plan };
    fatcc_exec::run(&ClangDriver::new(&plan, options, clang, MessageStyle::AsClangs(&warnings)), options)
}

struct ClangDriver<'a> {
    plan: &'a Plan,
    options: &'a RunOptions,
    clang: ClangOptions<'a>,
    messages: MessageStyle<'a>,
    sources: Sources,
    siblings: Siblings,
    registrations: Registrations,
}

impl<'a> ClangDriver<'a> {
    fn new(
        plan: &'a Plan,
        options: &'a RunOptions,
        clang: ClangOptions<'a>,
        messages: MessageStyle<'a>,
    ) -> Self {
        let (sources, siblings, registrations) =
            (Sources::default(), Siblings::default(), Registrations::of(plan));
        Self { plan, options, clang, messages, sources, siblings, registrations }
    }

    fn task<'t>(&'t self, job: &'t Job, shortcuts: Shortcuts) -> Task<'t> {
        let label = Label { step: job.step.name(), unit: job.unit, side: job.side };
        let mut command = job.command("fatcc".as_ref());
        command.conventions = conventions(job, &command);
        let is_driver = command.conventions.response_file_after == Some(0)
            && command.folder == WorkingFolder::Callers
            && job.step != Step::Bundle;
        if is_driver || matches!(job.action, Action::Pass(_)) {
            command = command.word_if(self.options.color, "-fcolor-diagnostics");
        }
        if command.reads().any(|input| *input == File::Given("-".into())) {
            command.stdin = Some(File::Scratch(STDIN.into()));
        }
        let work = match &job.action {
            Action::Pass(Pass { verbatim: reason @ Some(_), .. }) => Work::Unknown { reason: *reason },
            Action::Pass(pass) => {
                command.context.push(format!("{:?}", self.clang.preambles).into());
                let Self { clang: options, sources, siblings, registrations, .. } = self;
                Work::Cached(Box::new(ClangPass {
                    job,
                    pass,
                    shortcuts,
                    options: *options,
                    sources,
                    siblings,
                    registrations,
                }))
            }
            Action::Tool(_) => work_of_tool(job.step, &command),
            Action::Pack { pack, inputs, output } => Work::Internal(Box::new(move |scratch: &Path| {
                let inputs: Vec<PathBuf> = inputs.iter().map(|input| input.locate(scratch)).collect();
                (self.clang.packer)(pack, &inputs, &output.locate(scratch)).map_err(Failure::ours)
            })),
        };
        Task { label, cost: self.cost(job), command, work }
    }

    fn cost(&self, job: &Job) -> Cost {
        let memory = match job.step {
            Step::DevicePass | Step::HostPass | Step::Offloading => 1500 << 20,
            Step::Ptxas | Step::DeviceLink | Step::Compile => 750 << 20,
            Step::Link | Step::Lld | Step::Assemble | Step::Fatbinary | Step::Bundle | Step::Pack => {
                250 << 20
            }
        };
        // While only host code is being edited, the device passes stop early and the host's is the longest chain.
        let outlasts_devices = job.step == Step::HostPass && self.spared_back_ends(job.unit) == Some(true);
        Cost { time: job.step.weight() * if outlasts_devices { 2 } else { 1 }, memory }
    }

    /// Whether the last build of a source ran no back end.
    fn spared_back_ends(&self, unit: Option<usize>) -> Option<bool> {
        let last = History::of(self.options.store.as_ref()?, &self.plan.units[unit?])?;
        let mut passes = self.plan.jobs.iter().filter(|job| job.unit == unit && job.step == Step::DevicePass);
        Some(!passes.any(|pass| last.ran(&Label { step: BACK_END, unit, side: pass.side })))
    }
}

impl Driver for ClangDriver<'_> {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_> {
        let Plan { jobs, outputs, units, roots, .. } = self.plan;
        let tasks = jobs.iter().map(|job| self.task(job, shortcuts)).collect();
        Recipe { tasks, outputs, units, roots, on_failure: OnFailure::StopAll, keeps_crashes: true }
    }

    fn report(&self, ended: &[Ended], color: bool) -> Result<Vec<u8>, Unsuited> {
        let text = |color: bool| report(&self.plan.jobs, ended, self.messages, color);
        let reason = match self.messages {
            _ if ended.iter().all(|task| task.fault.is_none()) => None,
            MessageStyle::MergedUnless(reason_in) => reason_in(&text(false)),
            // Under a time limit, a step that was ended must not be started again without one.
            MessageStyle::AsClangs(_) => self.options.timeout.is_none().then_some("the compile fails"),
        };
        reason.map_or_else(|| Ok(text(color)), |reason| Err(reason.into()))
    }

    fn manner(&self, output: &Output) -> Manner {
        let is_depfile = output
            .path
            .as_ref()
            .is_some_and(|path| path.extension().is_some_and(|extension| extension == "d"));
        if is_depfile { Manner::Overwrite } else { Manner::Replace }
    }
}

/// Of device links, only that of LTO code goes through clang, which is told where NVIDIA's tools are.
fn goes_through_clang(link: &Command) -> bool {
    !link.variables.path_prefix.is_empty()
}

fn conventions(job: &Job, command: &Command) -> Conventions {
    match (&job.action, job.step, job.side) {
        (Action::Pack { .. }, ..) => Conventions::default(),
        (Action::Pass(pass), ..) => {
            Conventions { response_file_after: Some(usize::from(pass.is_cc1())), ..CLANG_CONVENTIONS }
        }
        (_, Step::Lld, _) | (_, Step::DeviceLink, Some(Side::Device(Target::Amd(_)))) => LLD,
        (_, Step::DeviceLink, _) if goes_through_clang(command) => CLANG_CONVENTIONS,
        (_, Step::DeviceLink | Step::Ptxas | Step::Fatbinary, _) => NVIDIA_CONVENTIONS,
        _ => CLANG_CONVENTIONS,
    }
}

fn work_of_tool<'a>(step: Step, command: &Command) -> Work<'a> {
    let run = ToolRun {
        step: step.name(),
        is_closed: command.folder == WorkingFolder::Scratch,
        ..ToolRun::default()
    };
    match step {
        Step::Ptxas => Work::Cached(Box::new(ToolRun {
            may_leave_machine: true,
            dated_files: Some(files_dated_by_ptxas),
            ..run
        })),
        Step::Offloading => Work::Cached(Box::new(HostCompile { step: run.step, ..HostCompile::default() })),
        Step::Lld | Step::Fatbinary | Step::Bundle => Work::Cached(Box::new(run)),
        _ if run.is_closed || (step == Step::DeviceLink && !goes_through_clang(command)) => {
            Work::Cached(Box::new(run))
        }
        _ => Work::Unknown { reason: None },
    }
}
