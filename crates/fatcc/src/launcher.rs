//! `fatcc COMPILER ARGS`, as a launcher in front of a compiler.
//!
//! It is for the compiler to refuse a command. Whatever fatcc does not understand, it runs unchanged.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use bstr::ByteSlice;
use fatcc_cache::{Counters, Store, bytes_of, path_of};
use fatcc_options::{Dialect, Input, Language, ToolPaths, parse};
use fatcc_run::{Jobserver, Outcome, Unsuited};

use crate::compile::Planned;
use crate::environment::{self, Codegen, Wishes};
use crate::machine::{Finder, search};
use crate::report::{Result, become_program, exit_as};
use crate::{config, queries};

pub(crate) fn launch_or_compile(
    dialect: Dialect,
    args: Vec<OsString>,
    jobserver: Option<Jobserver>,
) -> Result<ExitCode> {
    let first = args.first().filter(|_| dialect == Dialect::Clang);
    match first.map_or(Ok(None), |first| compiler_named(Path::new(first)))? {
        Some(compiler) => launch(Family::of(&compiler), &compiler, &args[1..], jobserver),
        None if dialect == Dialect::Nvcc && environment::codegen(&args)? == Codegen::Nvcc => {
            let (nvcc, args) = toolkits_nvcc(&args)?;
            launch(Family::Nvcc, &nvcc, &args, jobserver)
        }
        None => answer_or_compile(dialect, &args, jobserver),
    }
}

fn answer_or_compile(dialect: Dialect, args: &[OsString], jobserver: Option<Jobserver>) -> Result<ExitCode> {
    let request = parse(dialect, args.to_vec(), &config::variable)?;
    let (store, paths) = (environment::cache()?, request.paths.clone());
    let finder = Finder::new(&paths, store.as_ref());
    match queries::answer(&request, args, &finder) {
        Some(answer) => answer,
        None => Planned::new(request, &finder)?.carry_out(store, jobserver),
    }
}

/// The program that a first argument names, unless it is an option or an input.
fn compiler_named(first: &Path) -> Result<Option<PathBuf>> {
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let is_input = Language::of_file(first) != Language::Linker
        || [".o", ".obj", ".a", ".so", ".lo"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.");
    let is_local_file = first.components().count() == 1 && first.is_file();
    if is_input || is_local_file || first.to_string_lossy().starts_with(['-', '@']) {
        return Ok(None);
    }
    match search().program(first) {
        None if Family::of(first) != Family::Other && !first.exists() => {
            Err(format!("cannot find the compiler '{}'; put it on PATH, or give its path", first.display())
                .into())
        }
        found => Ok(found),
    }
}

/// The nvcc of the toolkit that `fatcc-nvcc` would use, and the arguments without the one that names that toolkit.
fn toolkits_nvcc(args: &[OsString]) -> Result<(PathBuf, Vec<OsString>)> {
    let (cuda, args) = take_option("--cuda-path=", args);
    let paths = ToolPaths { cuda, ..ToolPaths::default() };
    let nvcc = Finder::new(&paths, None).cuda()?.bin.join("nvcc");
    let is_ours = |nvcc: &Path| nvcc.canonicalize().ok() == std::env::current_exe().ok();
    if !nvcc.is_file() || is_ours(&nvcc) {
        return Err(format!(
            "FATCC_CODEGEN=nvcc needs NVIDIA's '{}'; install it, or set CUDA_PATH to a toolkit that has it",
            nvcc.display()
        )
        .into());
    }
    Ok((nvcc, args))
}

/// The last value of one of fatcc's own options, and the arguments without it.
fn take_option(name: &str, args: &[OsString]) -> (Option<PathBuf>, Vec<OsString>) {
    let value =
        |arg: &OsString| bytes_of(arg).strip_prefix(name.as_bytes()).map(|value| path_of(value).to_owned());
    (
        args.iter().filter_map(value).next_back(),
        args.iter().filter(|arg| value(arg).is_none()).cloned().collect(),
    )
}

/// What a compiler's name suggests. Each path confirms that before it relies on it.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Nvcc,
    Hipcc,
    Clang,
    Gcc,
    Other,
}

impl Family {
    fn of(compiler: &Path) -> Self {
        let name = compiler.file_name().unwrap_or_default().to_string_lossy();
        let has_part = |parts: &[&str]| name.split(['-', '.']).any(|part| parts.contains(&part));
        if has_part(&["fatcc", "cl"]) {
            Self::Other
        } else if has_part(&["nvcc"]) {
            Self::Nvcc
        } else if has_part(&["hipcc"]) {
            Self::Hipcc
        } else if name.contains("clang") {
            Self::Clang
        } else if has_part(&["gcc", "g++", "cc", "c++"]) {
            Self::Gcc
        } else {
            Self::Other
        }
    }
}

fn launch(
    family: Family,
    compiler: &Path,
    args: &[OsString],
    jobserver: Option<Jobserver>,
) -> Result<ExitCode> {
    let store = environment::cache()?;
    let uses_descriptor = args.iter().any(|arg| names_descriptor(bytes_of(arg)));
    let for_gpu = match family {
        _ if uses_descriptor => None,
        Family::Clang => plan_for_gpu(compiler, args, store.as_ref()),
        Family::Hipcc => {
            behind_hipcc(compiler, args).and_then(|(clang, args)| plan_for_gpu(&clang, &args, store.as_ref()))
        }
        Family::Nvcc | Family::Gcc | Family::Other => None,
    };
    if let Some(planned) = for_gpu {
        return planned.carry_out(store, jobserver);
    }

    // No compiler has a flag of this name, so it is ours wherever it stands.
    let (trace, args) = take_option("--trace=", args);
    let (args, wishes) = (&args[..], Wishes { trace, ..Wishes::default() });
    let settings = environment::settings(&wishes, store, jobserver)?;
    let runner = environment::runner(&settings)?;
    let name = compiler.file_name().unwrap_or_default().display();
    let explained =
        |result: std::result::Result<Outcome, Unsuited>| result.map_err(|reason| format!("{name}: {reason}"));
    let result = match family {
        _ if uses_descriptor => {
            Err(format!("{name}: an argument names standard input or another descriptor"))
        }
        Family::Nvcc => explained(runner.run_nvcc(compiler, args)),
        Family::Clang | Family::Gcc => explained(runner.run_gcc(compiler, args)),
        Family::Hipcc => Err(format!("{name}: no HIP source for a clang that fatcc supports")),
        Family::Other => Err(format!("another compiler ({name})")),
    };
    let reason = match result {
        Ok(outcome) => return exit_as(outcome),
        Err(reason) => reason,
    };
    if let Some(store) = &settings.store {
        let _ = store.count(&Counters::from([("passed through".to_owned(), [(reason, 1)].into())]));
    }
    let mut command = Command::new(compiler);
    // The compiler gets the descriptors that it would have inherited.
    if let Some(jobserver) = &settings.jobserver {
        jobserver.configure(&mut command);
    }
    become_program(command.args(args))
}

/// What is behind a descriptor can be read only once, and only by the process that has it.
fn names_descriptor(arg: &[u8]) -> bool {
    ["/dev/stdin", "/dev/fd/", "/proc/self/"].iter().any(|path| arg.contains_str(path))
}

/// The plan for a command of clang that has a CUDA or HIP source.
fn plan_for_gpu(clang: &Path, args: &[OsString], store: Option<&Store>) -> Option<Planned> {
    let request = parse(Dialect::Clang, args.to_vec(), &config::variable).ok()?;
    let is_for_gpu =
        |input: &Input| matches!(input.language, Language::Gpu(_) | Language::GpuPreprocessed(_));
    if request.query.is_some() || !request.inputs.iter().any(is_for_gpu) {
        return None;
    }
    let paths = request.paths.clone();
    Planned::new(request, &Finder { clang: Some(clang), ..Finder::new(&paths, store) }).ok()
}

/// The command of clang that hipcc would run.
fn behind_hipcc(hipcc: &Path, args: &[OsString]) -> Option<(PathBuf, Vec<OsString>)> {
    const DRY_RUN: &str = "-###";
    if args.iter().any(|arg| arg == DRY_RUN)
        || !args.iter().any(|arg| arg == "-c")
        || config::variable("HIPCC_VERBOSE").is_some()
    {
        return None;
    }
    let answer = Command::new(hipcc)
        .args(args)
        .arg(DRY_RUN)
        .env("HIPCC_VERBOSE", "1")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let line = answer
        .stdout
        .strip_prefix(b"hipcc-cmd: ")
        .filter(|line| answer.status.success() && !line.contains(&b'$') && !line.contains(&b'`'))?;
    let mut words =
        shlex::bytes::split(line)?.into_iter().map(OsString::from_vec).filter(|word| word != DRY_RUN);
    Some((search().program(PathBuf::from(words.next()?))?, words.collect()))
}
