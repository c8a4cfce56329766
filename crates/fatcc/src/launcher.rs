//! `fatcc COMPILER ARGS`, as a launcher in front of a compiler.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use fatcc_cache::Counters;
use fatcc_options::{Dialect, Language, ToolPaths, parse};
use fatcc_run::Jobserver;

use crate::compile::compile;
use crate::machine::{Finder, search, variables};
use crate::{Result, environment};

pub(crate) fn launch_or_compile(
    dialect: Dialect,
    mut args: Vec<OsString>,
    jobserver: Option<Jobserver>,
) -> Result<ExitCode> {
    let Some(compiler) =
        args.first().filter(|_| dialect == Dialect::Clang).and_then(|first| compiler_named(Path::new(first)))
    else {
        return compile(parse(dialect, args.clone(), &variables)?, &args, None, jobserver);
    };
    args.remove(0);
    let store = environment::cache()?;
    let name = compiler.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let finder = Finder { paths: &ToolPaths::default(), clang: Some(&compiler), store: store.as_ref() };
    let reason = if name.contains("clang") && !name.contains("clang-cl") && finder.around(None, None).is_ok()
    {
        let request = parse(dialect, args.clone(), &variables)?;
        if request
            .inputs
            .iter()
            .any(|input| matches!(input.language, Language::Gpu(_) | Language::GpuPreprocessed(_)))
        {
            return compile(request, &args, Some(&compiler), jobserver);
        }
        "no CUDA or HIP source".to_owned()
    } else {
        format!("another compiler ({name})")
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

/// Replaces this process.
pub(crate) fn become_program(command: &mut Command) -> Result<ExitCode> {
    let error = command.exec();
    Err(format!("cannot run '{}': {error}", command.get_program().display()).into())
}
