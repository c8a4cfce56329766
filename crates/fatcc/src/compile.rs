//! From a request to its outputs.

use std::collections::BTreeSet;
use std::env;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use fatcc_clang::{ClangOptions, GivesUp};
use fatcc_exec::{Outcome, Output};
use fatcc_options::{Flag, FlagRole, Request, Scope, TargetEdit, joined};
use fatcc_plan::{Decision, Facts, Pack, Plan, wants_gpus};
use fatcc_target::{Side, Target, Vendor};
use fatcc_toolchain::gpus::VisibleGpu;
use fatcc_toolchain::{Ask, Toolchain};

use crate::machine::{self, Finder};
use crate::report::{Result, become_program, exit_as, print};
use crate::settings::Settings;
use crate::{cmake, inputs, nvcc_header, pack};

/// A request that has been understood. Nothing has been run or printed for it yet.
pub(crate) struct Planned {
    request: Request,
    plan: Plan,
    /// What CMake looks for in the output of its trial compile.
    preface: String,
}

impl Planned {
    pub(crate) fn new(mut request: Request, finder: &Finder<'_>) -> Result<Self> {
        let (toolchain, facts) = survey(&request, finder)?;
        request.flags.splice(..0, host_library(finder)?);
        let is_cmakes_trial = cmake::nvcc::asks_for_identity(&request);
        request.flags.extend(is_cmakes_trial.then(cmake::nvcc::identity));

        let plan = fatcc_plan::plan(&request, &toolchain, &facts)?;
        inputs::check_outputs(&request, &plan)?;
        let cuda = toolchain.cuda.as_ref().filter(|_| is_cmakes_trial);
        let preface = cuda.map(|cuda| cmake::nvcc::defaults(&request, cuda, &plan)).unwrap_or_default();
        Ok(Self { request, plan, preface })
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn request(&self) -> &Request {
        &self.request
    }

    /// If `gives_up` finds a reason in the messages of a failure, they are not printed.
    pub(crate) fn carry_out(self, settings: &Settings, gives_up: GivesUp<'_>) -> Result<ExitCode> {
        let Self { request, plan, preface } = self;
        print(preface)?;
        if request.explain {
            return print(explanation(&plan));
        }
        if request.dry_run {
            let scratch = settings
                .run
                .environment
                .temporary_folder()
                .join(format!("fatcc-{:08x}", RandomState::new().hash_one(0) as u32));
            let _ = io::stderr().write_all(&plan.script(&scratch, &env::current_exe()?));
            return Ok(ExitCode::SUCCESS);
        }
        let options = settings.options_for(&request);
        let program = plan.outputs.last().and_then(|output| output.path.as_ref());
        let outcome =
            with_clang_options(settings, |clang| fatcc_clang::run_plan(&plan, &options, clang, gives_up))
                .unwrap_or(Outcome::Failure(1));
        match (outcome, request.run.zip(program)) {
            (Outcome::Success, Some((args, program))) => {
                become_program(Command::new(Path::new(".").join(program)).args(args))
            }
            _ => exit_as(outcome),
        }
    }
}

pub(crate) fn with_clang_options<T>(settings: &Settings, run: impl FnOnce(ClangOptions<'_>) -> T) -> T {
    let packer = &|how: &Pack, inputs: &[PathBuf], output: &Path| pack::pack(how, inputs, output, settings);
    run(ClangOptions { packer, preambles: settings.preambles, in_build: settings.in_build })
}

/// Finds out all that the planner needs and that takes I/O.
fn survey(request: &Request, finder: &Finder<'_>) -> Result<(Toolchain, Facts)> {
    let mut facts = inputs::examine(request, &finder.settings.variable("LIBRARY_PATH").unwrap_or_default())?;
    let compiles_for = facts.compiles_for(request);
    if wants_gpus(request) {
        // With OpenMP, it is the GPUs that tell which toolkits are needed.
        let vendors = match facts.driver_offloads(request) {
            Some(_) => vec![Vendor::Nvidia, Vendor::Amd],
            None => Vec::from_iter(&compiles_for | &facts.links_for(request)),
        };
        match machine::gpus(finder.settings, request.paths.gpu_probe.as_deref(), &vendors) {
            Ok(listing) => facts.gpus = listing.gpus.iter().map(VisibleGpu::build_target).collect(),
            Err(trouble) => facts.gpu_trouble = Some(trouble),
        }
    }
    let vendors = &compiles_for | &facts.links_for(request);
    let brings_its_own = request.has(&["-nogpuinc", "-nocudainc", "--no-offload-inc"])
        && request.has(&["-nogpulib", "-nocudalib", "--no-offloadlib"]);
    let needed = if brings_its_own { &BTreeSet::new() } else { &compiles_for };
    let mut toolchain = finder.toolchain(needed, &vendors)?;

    facts.folder = env::current_dir().map_err(|error| format!("cannot tell the working folder: {error}"))?;
    facts.random = RandomState::new().hash_one(0);
    if request.nvcc_source && compiles_for.contains(&Vendor::Nvidia) {
        facts.nvcc_header = Some(nvcc_header::install(finder.views.clone())?);
    }
    question_clang(request, &facts, &mut toolchain, finder);
    Ok((toolchain, facts))
}

/// Asks clang what this build needs to know, and what its version leaves in doubt.
fn question_clang(request: &Request, facts: &Facts, toolchain: &mut Toolchain, finder: &Finder<'_>) {
    let ask: Ask<'_> = &|program, args| finder.ask(program, args);
    let mut targets = facts.gpus.clone();
    for edit in request.targets.iter().chain(&request.default_targets) {
        match *edit {
            TargetEdit::Add(target) | TargetEdit::Remove(target) => targets.push(target),
            TargetEdit::AddFrom { arch, .. } => targets.push(Target::Sm(arch)),
            TargetEdit::All | TargetEdit::AllMajor => facts
                .compiles_for(request)
                .into_iter()
                .for_each(|vendor| toolchain.ask_about_all(vendor, ask)),
            TargetEdit::Native | TargetEdit::Clear => {}
        }
    }
    for part in facts.staged.values().flat_map(|staged| &staged.parts) {
        if let Side::Device(target) = part.side {
            targets.push(target);
        }
    }
    let straight = ["-march=", "-mcpu="].into_iter().filter_map(|flag| request.last_value(flag));
    targets.extend(straight.filter_map(|name| Target::parse_or_unlisted(name).ok()));
    toolchain.ask_about(targets, ask);
    if request.relocatable && !facts.compiles_for(request).is_empty() {
        toolchain.clang.ask_about_formats(ask);
    }
}

pub(crate) fn explanation_of(decisions: &[Decision]) -> String {
    let text = |Decision { topic, choice, reason, change }: &Decision| {
        format!("{topic}: {choice}\n    why: {reason}\n    change with: {change}\n")
    };
    decisions.iter().map(text).collect()
}

fn explanation(plan: &Plan) -> String {
    let name =
        |output: &Output| output.path.as_deref().unwrap_or("standard output".as_ref()).display().to_string();
    let files = Vec::from_iter(plan.outputs.iter().map(name)).join(", ");
    let files = format!("writes: {}\n", if files.is_empty() { "nothing" } else { &files });
    let remarks = plan.remarks.iter().map(|remark| format!("{}: {}\n", remark.severity.name(), remark.text));
    [explanation_of(&plan.decisions), files].into_iter().chain(remarks).collect()
}

/// For `-ccbin`: the flag that makes clang use the standard library of that GCC.
fn host_library(finder: &Finder<'_>) -> Result<Option<Flag>> {
    let Some(named) = &finder.paths.host_compiler else { return Ok(None) };
    let compiler = finder.program(if named.is_dir() { named.join("gcc") } else { named.clone() });
    let compiler = compiler.ok_or_else(|| {
        format!("the host compiler '{}' is not a program; correct -ccbin, or drop it", named.display())
    })?;
    let library = finder
        .ask(&compiler, &["-print-libgcc-file-name".into()])
        .map_err(|error| format!("cannot run '{}': {error}", compiler.display()))?;
    let folder = Path::new(library.trim()).parent().filter(|folder| folder.join("crtbegin.o").exists());
    Ok(folder.map(|folder| Flag {
        args: vec![joined("--gcc-install-dir=", folder)],
        scope: Scope::All,
        role: FlagRole::Code,
    }))
}
