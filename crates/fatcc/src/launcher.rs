//! `fatcc COMPILER ARGS`, as a launcher in front of a compiler.
//!
//! It is for the compiler to refuse a command. Whatever fatcc does not understand, it runs unchanged.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use bstr::ByteSlice;
use fatcc_cache::{Counters, Files, Roots, bytes_of, path_of};
use fatcc_observe::intercept::Intercepted;
use fatcc_options::{Dialect, Language, parse};
use fatcc_run::{
    Handover, Jobserver, Outcome, Role, Settings, Tool, Unsuited, identify, interception, wrappers,
};
use rustix::fs::{Access, access};

use crate::compile::Planned;
use crate::environment::{self, Wishes};
use crate::machine::Finder;
use crate::report::{Result, become_program, exit_as};
use crate::{config, queries};

pub(crate) fn launch_or_compile(
    dialect: Dialect,
    args: &[OsString],
    jobserver: Option<Jobserver>,
) -> Result<ExitCode> {
    config::load()?;
    let first = args.first().filter(|_| dialect == Dialect::Clang);
    match first.map_or(Ok(None), |first| compiler_named(Path::new(first)))? {
        Some(program) => {
            launch(&Compiler::new(program, Path::new(&args[0]), &args[0]), &args[1..], jobserver, None)
        }
        None => answer_or_compile(dialect, args, jobserver),
    }
}

/// For a compiler that a wrapper has started, or for a link that has a compiler's name.
pub(crate) fn stand_in(command: &Intercepted<'_>, jobserver: Option<Jobserver>) -> Result<ExitCode> {
    let program = locate(command.program).ok_or_else(|| not_found(command.program))?;
    let compiler = Compiler::new(program, command.program, command.name);
    if Role::current() == Role::Bystander {
        return become_program(&mut compiler.command(command.args, jobserver.as_ref()));
    }
    config::load()?;
    launch(&compiler, command.args, jobserver, None)
}

fn answer_or_compile(dialect: Dialect, args: &[OsString], jobserver: Option<Jobserver>) -> Result<ExitCode> {
    let request = parse(dialect, args.to_vec(), &config::variable)?;
    let (store, paths) = (environment::cache()?, request.paths.clone());
    let finder = Finder::new(&paths, store.as_ref());
    match queries::answer(&request, args, &finder) {
        Some(answer) => answer,
        None => Planned::new(request, &finder)?.carry_out(store, jobserver, &|_| None),
    }
}

pub(crate) fn is_named_like_a_compiler(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let has_part = |parts: &[&str]| name.split(['-', '.']).any(|part| parts.contains(&part));
    !has_part(&["fatcc"])
        && (name.contains("clang") || has_part(&["nvcc", "hipcc", "gcc", "g++", "cc", "c++"]))
}

fn locate(name: &Path) -> Option<PathBuf> {
    fatcc_run::locate(name, &env::var_os("PATH").unwrap_or_default())
}

fn not_found(compiler: &Path) -> String {
    format!("cannot find the compiler '{}'; put it on PATH, or give its path", compiler.display())
}

/// The program that a first argument names, unless it is an option or an input.
fn compiler_named(first: &Path) -> Result<Option<PathBuf>> {
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let is_input = Language::of_file(first) != Language::Linker
        || [".o", ".obj", ".a", ".so", ".lo"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.");
    let is_local_file =
        first.components().count() == 1 && first.is_file() && !is_named_like_a_compiler(first);
    if is_input || is_local_file || first.to_string_lossy().starts_with(['-', '@']) {
        return Ok(None);
    }
    match locate(first) {
        None if is_named_like_a_compiler(first) && !first.exists() => Err(not_found(first).into()),
        found => Ok(found),
    }
}

/// The file that `--trace=` names, and the other arguments. No compiler has such a flag, so it is ours wherever it stands.
pub(crate) fn take_trace(args: &[OsString]) -> (Option<PathBuf>, Vec<OsString>) {
    let file = |arg: &OsString| bytes_of(arg).strip_prefix(b"--trace=").map(|file| path_of(file).to_owned());
    (
        args.iter().filter_map(file).next_back(),
        args.iter().filter(|arg| file(arg).is_none()).cloned().collect(),
    )
}

pub(crate) struct Compiler {
    program: PathBuf,
    /// What it is told that it is called. gcc and clang find their parts, and choose a language, by that.
    name: OsString,
}

impl Compiler {
    /// `program` was found for `asked`. If that is a link to fatcc, its name would lead the compiler astray.
    fn new(program: PathBuf, asked: &Path, name: &OsStr) -> Self {
        let search_path = env::var_os("PATH").unwrap_or_default();
        let is_itself =
            fatcc_cache::programs_named(asked, &search_path).next().is_some_and(|first| first == program);
        Self { name: if is_itself { name.to_owned() } else { program.clone().into() }, program }
    }

    pub(crate) fn at(program: PathBuf) -> Self {
        Self { name: program.clone().into(), program }
    }

    fn command(&self, args: &[OsString], jobserver: Option<&Jobserver>) -> Command {
        let mut command = Command::new(&self.program);
        command.arg0(&self.name).args(args);
        // The compiler gets the descriptors that it would have inherited.
        jobserver.inspect(|jobserver| jobserver.configure(&mut command));
        command
    }
}

pub(crate) fn launch(
    compiler: &Compiler,
    args: &[OsString],
    jobserver: Option<Jobserver>,
    handover: Option<Handover>,
) -> Result<ExitCode> {
    let store = environment::cache()?;
    let tool = identify(&Files::new(store.as_ref(), Roots::default()), &compiler.program);
    let mut settings = environment::settings(&Wishes::default(), store, jobserver)?;
    let Some(tool) = tool else { return run_wrapper(compiler, args, &settings) };

    if let (Some(store), Some(Handover { reason, .. })) = (&settings.store, &handover) {
        let _ = store.count(&Counters::from([("given to nvcc".to_owned(), [(reason.clone(), 1)].into())]));
    }
    let (trace, args) = take_trace(args);
    (settings.trace, settings.progress, settings.handover) = (trace, false, handover);
    if let Role::Step(_) = settings.role {
        // The step has a slot and memory already, and it is the one that may go to a farm.
        (settings.runtime_folder, settings.remote_exec, settings.timeout) = (None, None, None);
    }
    let reason = match run_tool(tool, compiler, &args, &mut settings) {
        Ok(outcome) => return exit_as(outcome),
        Err(reason) => reason,
    };
    count_as_passed_through(compiler, reason, &settings);
    fatcc_run::log_unchanged(&settings);
    let (role, value) = Role::Bystander.variable();
    become_program(compiler.command(&args, settings.jobserver.as_ref()).env(role, value))
}

/// The error says why the command must run unchanged.
fn run_tool(
    tool: Tool,
    compiler: &Compiler,
    args: &[OsString],
    settings: &mut Settings,
) -> std::result::Result<Outcome, Unsuited> {
    let Compiler { program, name } = compiler;
    // What is behind a descriptor can be read only once, and only by the process that has it.
    if args.iter().any(|arg| {
        ["/dev/stdin", "/dev/fd/", "/proc/self/fd"].iter().any(|path| bytes_of(arg).contains_str(path))
    }) {
        return Err("an argument names standard input or another descriptor");
    }
    // Each compiler has its own way with that.
    if !env::temp_dir().is_dir() || access(env::temp_dir(), Access::WRITE_OK).is_err() {
        return Err("TMPDIR cannot be used");
    }
    let has_own_name = Path::new(name).file_name() == program.file_name();
    match tool {
        Tool::Gnu => Err("it is not a compiler's driver"),
        _ if settings.role != Role::Command && tool != Tool::Nvcc => {
            fatcc_run::run_whole(program, name, args, settings)
        }
        Tool::Nvcc if has_own_name => fatcc_run::run_nvcc(program, args, settings),
        Tool::Clang if has_own_name && let Some(Wishes { jobs, color, .. }) = wishes_for_gpu(args) => {
            (settings.limit, settings.color) = (jobs, color.unwrap_or(settings.color));
            fatcc_run::run_clang(program, args, settings)
        }
        Tool::Gcc | Tool::Clang => fatcc_run::run_whole(program, name, args, settings),
        Tool::Nvcc | Tool::Llvm | Tool::Nvidia => Err("it is not a compiler that fatcc knows"),
    }
}

/// Becomes a program that is no tool that fatcc knows. If that starts one, fatcc is started in its place.
fn run_wrapper(wrapper: &Compiler, args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let mut before = wrappers::so_far();
    let path = wrapper.program.canonicalize()?;
    // A wrapper may well start itself once more, as it does to ask its compiler something.
    if before.iter().filter(|&other| *other == path).count() > 1 {
        let problem =
            "and fatcc start each other without end; let it start the real compiler, or take fatcc out of it";
        return Err(format!("'{}' {problem}", wrapper.program.display()).into());
    }
    before.push(path);
    let variables = interception(settings);
    if variables.is_none() {
        count_as_passed_through(
            wrapper,
            "fatcc has no folder from which a wrapper could load its library",
            settings,
        );
    }
    let mut command = wrapper.command(args, settings.jobserver.as_ref());
    become_program(command.envs(variables.into_iter().flatten()).envs(wrappers::variable(&before)))
}

fn count_as_passed_through(compiler: &Compiler, reason: &str, settings: &Settings) {
    let reason = format!("{}: {reason}", compiler.program.file_name().unwrap_or_default().display());
    if let Some(store) = settings.store.as_ref().filter(|_| settings.role == Role::Command) {
        let _ = store.count(&Counters::from([("passed through".to_owned(), [(reason, 1)].into())]));
    }
}

/// `None` unless a command of clang compiles CUDA or HIP.
fn wishes_for_gpu(args: &[OsString]) -> Option<Wishes> {
    let request = parse(Dialect::Clang, args.to_vec(), &|_| None).ok()?;
    let is_question = request.query.is_some() || request.dry_run || request.verbose;
    let is_for_gpu = request.inputs.iter().any(|input| matches!(input.language, Language::Gpu(_)));
    (is_for_gpu && !is_question).then(|| Wishes::from(&request))
}
