//! `fatcc COMPILER ARGS`, as a launcher in front of a compiler.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use fatcc_cache::{Counters, Store};
use fatcc_options::{Dialect, Language, ToolPaths, parse};
use fatcc_run::Jobserver;

use crate::compile::{Planned, compile};
use crate::environment;
use crate::machine::{Finder, search, variables};
use crate::report::{Result, become_program};

pub(crate) fn launch_or_compile(
    dialect: Dialect,
    mut args: Vec<OsString>,
    jobserver: Option<Jobserver>,
) -> Result<ExitCode> {
    let Some(compiler) =
        args.first().filter(|_| dialect == Dialect::Clang).and_then(|first| compiler_named(Path::new(first)))
    else {
        return compile(parse(dialect, args.clone(), &variables)?, &args, jobserver);
    };
    args.remove(0);
    let store = environment::cache()?;
    let reason = match understand(&compiler, &args, store.as_ref()) {
        Ok(planned) => return planned.carry_out(store, jobserver),
        Err(reason) => reason,
    };
    if let Some(store) = store {
        let _ = store.count(&Counters::from([("passed through".to_owned(), [(reason, 1)].into())]));
    }
    let mut command = Command::new(&compiler);
    // The compiler gets the descriptors that it would have inherited.
    if let Some(jobserver) = &jobserver {
        jobserver.configure(&mut command);
    }
    become_program(command.args(args))
}

/// The error says why the command is to run unchanged. It is for the compiler to refuse a command, not for us.
fn understand(
    compiler: &Path,
    args: &[OsString],
    store: Option<&Store>,
) -> std::result::Result<Planned, String> {
    let name = compiler.file_name().unwrap_or_default().to_string_lossy();
    let finder = Finder { paths: &ToolPaths::default(), clang: Some(compiler), store };
    if !name.contains("clang") || name.contains("clang-cl") || finder.around(None, None).is_err() {
        return Err(format!("another compiler ({name})"));
    }
    let not_understood = || "a command that fatcc cannot plan".to_owned();
    let request = parse(Dialect::Clang, args.to_vec(), &variables).map_err(|_| not_understood())?;
    let is_for_gpu = |input: &fatcc_options::Input| {
        matches!(input.language, Language::Gpu(_) | Language::GpuPreprocessed(_))
    };
    if request.query.is_some() || !request.inputs.iter().any(is_for_gpu) {
        return Err("no CUDA or HIP source".to_owned());
    }
    let paths = request.paths.clone();
    Planned::new(request, &Finder { paths: &paths, ..finder }).map_err(|_| not_understood())
}

/// The program that a first argument names, unless it is an option or an input.
fn compiler_named(first: &Path) -> Option<PathBuf> {
    let name = first.file_name()?.to_string_lossy();
    let is_input = Language::of_file(first) != Language::Linker
        || [".o", ".obj", ".a", ".so", ".lo"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.");
    let is_local_file = first.components().count() == 1 && first.is_file();
    (!is_input && !is_local_file && !first.to_string_lossy().starts_with(['-', '@']))
        .then(|| search().program(first))?
}
