//! From a request to its outputs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use fatcc_cache::Digest;
use fatcc_options::{Flag, Request, Role, Scope};
use fatcc_plan::{Facts, Plan, joined, wants_gpus};
use fatcc_run::{Jobserver, Outcome};
use fatcc_target::Vendor;
use fatcc_toolchain::Toolchain;
use fatcc_toolchain::gpus::Gpu;

use crate::launcher::become_program;
use crate::machine::{self, Finder};
use crate::{Result, cmake, environment, inputs, print, queries};

/// The name of the header that gives clang what nvcc's sources expect.
pub(crate) const NVCC_HEADER: &str = "__fatcc_nvcc.h";

/// `args` is the command line that `request` was read from, and `clang` the one that a launcher was handed.
pub(crate) fn compile(
    mut request: Request,
    args: &[OsString],
    clang: Option<&Path>,
    jobserver: Option<Jobserver>,
) -> Result<ExitCode> {
    let store = environment::cache()?;
    let paths = request.paths.clone();
    let finder = Finder { paths: &paths, clang, store: store.as_ref() };
    if let Some(answer) = queries::answer(&request, args, &finder) {
        return answer;
    }

    let (toolchain, facts) = survey(&request, &finder)?;
    request.flags.splice(..0, host_library(&finder)?);
    let is_cmakes_trial = cmake::nvcc::asks_for_identity(&request);
    request.flags.extend(is_cmakes_trial.then(cmake::nvcc::identity));

    let plan = fatcc_plan::plan(&request, &toolchain, &facts)?;
    inputs::check_outputs(&request, &plan)?;
    if let (true, Some(cuda)) = (is_cmakes_trial, &toolchain.cuda) {
        print(cmake::nvcc::defaults(&request, cuda, &plan))?;
    }
    if request.explain {
        return print(explanation(&plan));
    }
    if request.dry_run {
        let scratch = env::temp_dir().join(format!("fatcc-{:08x}", facts.random as u32));
        let _ = io::stderr().write_all(&plan.script(&scratch, &env::current_exe()?));
        return Ok(ExitCode::SUCCESS);
    }
    let outcome = fatcc_run::run(&plan, &environment::settings(&request, store, jobserver)?);
    let program = plan.outputs.last().and_then(|output| output.path.as_ref());
    match (outcome, request.run.zip(program)) {
        (Outcome::Success, Some((args, program))) => {
            become_program(Command::new(Path::new(".").join(program)).args(args))
        }
        (Outcome::Success, None) => Ok(ExitCode::SUCCESS),
        (Outcome::Failure(code), _) => Ok(ExitCode::from(code)),
        (Outcome::Interrupted(signal), _) => {
            // make and shells act on how a child died, not only on its code.
            signal_hook::low_level::emulate_default_handler(signal)?;
            Ok(ExitCode::FAILURE)
        }
    }
}

/// Finds out all that the planner needs and that takes I/O.
fn survey(request: &Request, finder: &Finder<'_>) -> Result<(Toolchain, Facts)> {
    let mut facts = inputs::examine(request)?;
    let compiles_for = facts.compiles_for(request);
    let vendors = &compiles_for | &facts.links_for(request);
    let brings_its_own = request.has(&["-nogpuinc", "-nocudainc", "--no-offload-inc"])
        && request.has(&["-nogpulib", "-nocudalib", "--no-offloadlib"]);
    let needed = if brings_its_own { &BTreeSet::new() } else { &compiles_for };
    let toolchain = finder.toolchain(needed, &vendors)?;

    facts.folder = env::current_dir().map_err(|error| format!("cannot tell the working folder: {error}"))?;
    facts.random = RandomState::new().hash_one(0);
    if request.nvcc_source && compiles_for.contains(&Vendor::Nvidia) {
        facts.nvcc_header = Some(nvcc_header()?);
    }
    if wants_gpus(request) {
        match machine::gpus(request.paths.gpu_probe.as_deref(), &Vec::from_iter(vendors)) {
            Ok(listing) => facts.gpus = listing.gpus.iter().map(Gpu::build_target).collect(),
            Err(trouble) => facts.gpu_trouble = Some(trouble),
        }
    }
    Ok((toolchain, facts))
}

fn explanation(plan: &Plan) -> String {
    let decisions = plan.decisions.iter().map(|decision| {
        format!(
            "{}: {}\n    why: {}\n    change with: {}\n",
            decision.topic, decision.choice, decision.reason, decision.change
        )
    });
    let outputs = plan.outputs.iter().map(|output| {
        output.path.as_ref().map_or("standard output".into(), |path| path.display().to_string())
    });
    let files = format!(
        "writes: {}\n",
        Some(outputs.collect::<Vec<_>>().join(", "))
            .filter(|list| !list.is_empty())
            .unwrap_or("nothing".into())
    );
    decisions.chain([files]).chain(plan.remarks.iter().map(|remark| format!("{remark}\n"))).collect()
}

/// For `-ccbin`: the flag that makes clang use the standard library of that GCC.
fn host_library(finder: &Finder<'_>) -> Result<Option<Flag>> {
    let Some(named) = &finder.paths.host_compiler else { return Ok(None) };
    let compiler = machine::search().program(if named.is_dir() { named.join("gcc") } else { named.clone() });
    let compiler = compiler.ok_or_else(|| {
        format!("the host compiler '{}' is not a program; correct -ccbin, or drop it", named.display())
    })?;
    let library = finder
        .ask(&compiler, &["-print-libgcc-file-name".into()], &[])
        .map_err(|error| format!("cannot run '{}': {error}", compiler.display()))?;
    let folder = Path::new(library.trim()).parent().filter(|folder| folder.join("crtbegin.o").exists());
    Ok(folder.map(|folder| Flag {
        args: vec![joined("--gcc-install-dir=", folder)],
        scope: Scope::All,
        role: Role::Code,
    }))
}

fn nvcc_header() -> Result<PathBuf> {
    const TEXT: &str = include_str!("nvcc.h");
    let folder = environment::runtime_folder().ok_or(
        "there is no folder for fatcc's own header; set FATCC_RUNTIME_DIR to one that you can write to",
    )?;
    let folder = folder.join(format!("include-{:.16}", Digest::of(TEXT.as_bytes()).to_string()));
    let path = folder.join(NVCC_HEADER);
    if fs::read(&path).ok().is_none_or(|text| text != TEXT.as_bytes()) {
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(TEXT.as_bytes())?;
            io::Result::Ok(file.persist(&path)?)
        };
        write().map_err(|error| format!("cannot write '{}': {error}", path.display()))?;
    }
    Ok(path)
}
