//! The jobs of a plan as tasks.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use fatcc_cache::Manner;
use fatcc_plan::{Action, Arg, File, Job, Output, Pack, Plan, Side, Step};
use fatcc_target::Target;

use super::cc1::CLANG;
use super::compile::BACK_END;
use super::pass::ClangPass;
use super::preamble::Siblings;
use super::registration::Registrations;
use super::report::{Messages, report};
use crate::command::{Command, Folder};
use crate::gcc::HostCompile;
use crate::label::{Cost, Label};
use crate::process::{Conventions, NVIDIA_TOOL, own_message, print_stderr};
use crate::ptx;
use crate::reuse::History;
use crate::settings::Settings;
use crate::task::{Compiler, Ended, OnFailure, Recipe, STDIN, Task, Work};
use crate::tool_run::ToolRun;
use crate::worker::{Failure, Shortcuts};

const LLD: Conventions = Conventions { response_file_after: Some(2), ..CLANG };

pub(crate) struct Clang<'a> {
    plan: &'a Plan,
    settings: &'a Settings,
    messages: Messages<'a>,
    siblings: Siblings,
    registrations: Registrations,
    given_up: OnceLock<&'static str>,
}

impl<'a> Clang<'a> {
    pub(crate) fn new(plan: &'a Plan, settings: &'a Settings, messages: Messages<'a>) -> Self {
        Self {
            plan,
            settings,
            messages,
            siblings: Siblings::default(),
            registrations: Registrations::of(plan),
            given_up: OnceLock::new(),
        }
    }

    pub(crate) fn print_remarks(&self) {
        for (severity, text) in self.plan.remarks.iter().filter_map(|remark| remark.split_once(": ")) {
            print_stderr(&own_message(severity, text, self.settings.color));
        }
    }

    fn task<'t>(&'t self, job: &'t Job, shortcuts: Shortcuts) -> Task<'t> {
        let label = Label { step: job.step.name(), unit: job.unit, side: job.side };
        let (command, work) = match &job.action {
            Action::Pass(pass) => {
                let work = match pass.verbatim {
                    Some(reason) => Work::Unknown { reason: Some(reason) },
                    None => Work::Cached(Box::new(ClangPass {
                        job,
                        pass,
                        shortcuts,
                        siblings: &self.siblings,
                        registrations: &self.registrations,
                    })),
                };
                let mut command = self.clang_command(&pass.command());
                command.conventions.response_file_after = Some(usize::from(pass.is_cc1()));
                (command, work)
            }
            Action::Tool(planned) => self.tool(job, planned),
            Action::Pack { pack, inputs, output } => self.packing(pack, inputs, output),
        };
        Task { label, cost: self.cost(job), command, work }
    }

    fn clang_command(&self, planned: &fatcc_plan::Command) -> Command {
        let mut command = lowered(planned, CLANG);
        command.args.extend(self.settings.color.then(|| Arg::Word("-fcolor-diagnostics".into())));
        command
    }

    fn tool<'t>(&self, job: &Job, planned: &fatcc_plan::Command) -> (Command, Work<'t>) {
        let mut command = match (job.step, job.side) {
            (Step::Lld, _) | (Step::DeviceLink, Some(Side::Device(Target::Amd(_)))) => lowered(planned, LLD),
            // Only the link of LTO code goes through clang, which is told where NVIDIA's tools are.
            (Step::DeviceLink, _) if planned.tools.is_some() => self.clang_command(planned),
            (Step::DeviceLink | Step::Ptxas | Step::Fatbinary, _) => lowered(planned, NVIDIA_TOOL),
            _ if planned.self_contained || job.step == Step::Bundle => lowered(planned, CLANG),
            _ => self.clang_command(planned),
        };
        if planned.self_contained {
            command.folder = Folder::Scratch;
        }
        let run = ToolRun { step: job.step.name(), is_closed: planned.self_contained, ..ToolRun::default() };
        let work = match job.step {
            Step::Ptxas => Work::Cached(Box::new(ToolRun {
                may_leave_machine: true,
                dated_files: Some(ptx::dated_files),
                ..run
            })),
            Step::Lld | Step::Fatbinary | Step::Bundle => Work::Cached(Box::new(run)),
            Step::Offloading => Work::Cached(Box::new(HostCompile { step: run.step, is_shortcut: false })),
            Step::DeviceLink if planned.tools.is_none() => Work::Cached(Box::new(run)),
            _ if planned.self_contained => Work::Cached(Box::new(run)),
            _ => Work::Unknown { reason: None },
        };
        (command, work)
    }

    fn packing<'t>(&self, pack: &'t Pack, inputs: &'t [File], output: &'t File) -> (Command, Work<'t>) {
        let how = serde_json::to_string(pack).unwrap_or_default();
        let mut args = vec![
            Arg::Word("--pack".into()),
            Arg::Word(how.into()),
            Arg::Output(String::new(), output.clone()),
        ];
        args.extend(inputs.iter().map(|input| Arg::Input(String::new(), input.clone())));
        let packer = self.settings.packer;
        let work = move |scratch: &Path| {
            let inputs: Vec<PathBuf> = inputs.iter().map(|input| input.locate(scratch)).collect();
            packer(pack, &inputs, &output.locate(scratch)).map_err(Failure::ours)
        };
        (Command { program: "fatcc".into(), args, ..Command::default() }, Work::Internal(Box::new(work)))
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
        let last = History::of(self.settings.store.as_ref()?, &self.plan.units[unit?])?;
        let mut passes = self.plan.jobs.iter().filter(|job| job.unit == unit && job.step == Step::DevicePass);
        Some(!passes.any(|pass| last.ran(&Label { step: BACK_END, unit, side: pass.side })))
    }
}

impl Compiler for Clang<'_> {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_> {
        let Plan { jobs, outputs, units, roots, .. } = self.plan;
        let tasks = jobs.iter().map(|job| self.task(job, shortcuts)).collect();
        Recipe { tasks, outputs, units, roots, on_failure: OnFailure::StopAll, keeps_crashes: true }
    }

    fn report(&self, ended: &[Ended], color: bool) -> Vec<u8> {
        let has_failed = ended.iter().any(|task| task.fault.is_some());
        let reason = match self.messages {
            _ if !has_failed => None,
            Messages::MergedUnless(reason_in) => {
                reason_in(&report(&self.plan.jobs, ended, self.messages, false))
            }
            // Under a time limit, a step that was ended must not be started again without one.
            Messages::AsClangs(_) => self.settings.timeout.is_none().then_some("the compile fails"),
        };
        reason.inspect(|reason| _ = self.given_up.set(reason));
        if self.given_up().is_some() {
            Vec::new()
        } else {
            report(&self.plan.jobs, ended, self.messages, color)
        }
    }

    fn given_up(&self) -> Option<&'static str> {
        self.given_up.get().copied()
    }

    fn manner(&self, output: &Output) -> Manner {
        let is_depfile = output
            .path
            .as_ref()
            .is_some_and(|path| path.extension().is_some_and(|extension| extension == "d"));
        if is_depfile { Manner::Overwrite } else { Manner::Replace }
    }
}

fn lowered(planned: &fatcc_plan::Command, conventions: Conventions) -> Command {
    let on_path = |folder: &PathBuf| {
        ("PATH".into(), [folder.into(), env::var_os("PATH").unwrap_or_default()].join(":".as_ref()))
    };
    let reads_stdin = planned.inputs().any(|input| *input == File::Given("-".into()));
    Command {
        program: planned.program.clone(),
        args: planned.args.clone(),
        variables: planned.tools.iter().map(on_path).collect(),
        stdin: reads_stdin.then(|| File::Scratch(STDIN.into())),
        conventions,
        ..Command::default()
    }
}
