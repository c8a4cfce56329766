//! `fatcc COMPILER ARGS`, as a launcher in front of a compiler.
//!
//! It is for the compiler to refuse a command. Whatever fatcc does not understand, it runs unchanged.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use bstr::ByteSlice;
use fatcc_cache::{Counters, bytes_of, path_of};
use fatcc_exec::{
    Environment, NO_LIBRARY, Outcome, Overrides, Role, RunOptions, Tool, Unsuited, identify, interception,
    locate, log_unchanged, wrappers_so_far, wrappers_variable,
};
use fatcc_gcc::Words;
use fatcc_observe::intercept::Intercepted;
use fatcc_options::{Dialect, Language, Request, parse};
use fatcc_tools::{CLANG, GCC, GNU, NVCC};
use rustix::fs::{Access, access};

use crate::compile::{Planned, with_clang_options};
use crate::machine::Finder;
use crate::queries;
use crate::report::{Result, become_program, exit_as};
use crate::rewrite::{Syntax, rewritten};
use crate::settings::Settings;

pub(crate) fn launch_or_compile(
    dialect: Dialect,
    args: &[OsString],
    settings: &Settings,
) -> Result<ExitCode> {
    let environment = &settings.run.environment;
    if let [first, rest @ ..] = args
        && dialect == Dialect::Clang
        && let Some(program) = compiler_named(Path::new(first), environment)?
    {
        return launch(&Compiler::new(program, Path::new(first), first, environment), rest, settings, None);
    }
    let words = (!names_descriptor(args)).then(|| rewritten(args, settings, Syntax::Gcc).0);
    let request = settings.parse(dialect, words.as_deref().unwrap_or(args))?;
    let paths = request.paths.clone();
    let finder = Finder::new(&paths, settings);
    queries::answer(&request, args, &finder)
        .unwrap_or_else(|| Planned::new(request, &finder)?.carry_out(settings, &|_| None))
}

/// For a compiler that a wrapper has started, or for a link that has a compiler's name.
pub(crate) fn stand_in(command: &Intercepted<'_>, settings: &Settings) -> Result<ExitCode> {
    launch(&Compiler::meant_by(command, &settings.run.environment)?, command.args, settings, None)
}

/// The same, below a compiler that another fatcc runs.
pub(crate) fn pass_on(
    command: &Intercepted<'_>,
    environment: &Environment,
    jobserver: Option<&jobserver::Client>,
) -> Result<ExitCode> {
    become_program(&mut Compiler::meant_by(command, environment)?.command(command.args, jobserver))
}

pub(crate) fn is_named_like_a_compiler(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let has_part = |parts: &[&str]| name.split(['-', '.']).any(|part| parts.contains(&part));
    !has_part(&["fatcc"])
        && (name.contains("clang") || has_part(&["nvcc", "hipcc", "gcc", "g++", "cc", "c++"]))
}

fn not_found(compiler: &Path) -> String {
    format!("cannot find the compiler '{}'; put it on PATH, or give its path", compiler.display())
}

/// The program that a first argument names, unless it is an option or an input.
fn compiler_named(first: &Path, environment: &Environment) -> Result<Option<PathBuf>> {
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let is_input = Language::of_file(first) != Language::Linker
        || [".o", ".obj", ".a", ".so", ".lo"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.");
    let is_local_file =
        first.components().count() == 1 && first.is_file() && !is_named_like_a_compiler(first);
    if is_input || is_local_file || first.to_string_lossy().starts_with(['-', '@']) {
        return Ok(None);
    }
    match locate(first, &Overrides::default(), environment) {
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
    fn new(program: PathBuf, asked: &Path, name: &OsStr, environment: &Environment) -> Self {
        let is_itself = fatcc_cache::programs_named(asked, environment.search_path())
            .next()
            .is_some_and(|first| first == program);
        Self { name: if is_itself { name.to_owned() } else { program.clone().into() }, program }
    }

    fn meant_by(
        &Intercepted { program: asked, name, .. }: &Intercepted<'_>,
        environment: &Environment,
    ) -> Result<Self> {
        let program = locate(asked, &Overrides::default(), environment).ok_or_else(|| not_found(asked))?;
        Ok(Self::new(program, asked, name, environment))
    }

    pub(crate) fn at(program: PathBuf) -> Self {
        Self { name: program.clone().into(), program }
    }

    fn command(&self, args: &[OsString], jobserver: Option<&jobserver::Client>) -> Command {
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
    settings: &Settings,
    handover: Option<String>,
) -> Result<ExitCode> {
    let Some(tool) = identify(&settings.run, &compiler.program) else {
        return run_wrapper(compiler, args, &settings.run);
    };
    if let (Some(store), Some(reason)) = (&settings.run.store, &handover) {
        let _ = store.count(&Counters::from([("given to nvcc".to_owned(), [(reason.clone(), 1)].into())]));
    }
    let (trace, mut args) = take_trace(args);
    let mut options = RunOptions { trace, progress: false, handover, ..settings.run.clone() };
    if [NVCC, GCC, CLANG].contains(&tool) && !names_descriptor(&args) {
        (args, options.environment) =
            rewritten(&args, settings, if tool == NVCC { Syntax::Nvcc } else { Syntax::Gcc });
    }
    if let Role::Step(_) = options.role {
        // The step has a slot and memory already, and it is the one that may go to a farm.
        (options.runtime_folder, options.remote_exec, options.timeout) = (None, None, None);
    }
    let reason = match run_tool(tool, compiler, &args, settings, &mut options) {
        Ok(outcome) => return exit_as(outcome),
        Err(reason) => reason,
    };
    log_passed_through(compiler, &args, &reason, &options);
    let mut command = compiler.command(&args, options.jobserver.as_ref());
    become_program(
        command
            .envs(options.environment.get("PWD").map(|folder| ("PWD", folder)))
            .envs([Role::Bystander.variable()]),
    )
}

fn run_tool(
    tool: Tool,
    compiler: &Compiler,
    args: &[OsString],
    settings: &Settings,
    options: &mut RunOptions,
) -> std::result::Result<Outcome, Unsuited> {
    let Compiler { program, name } = compiler;
    if names_descriptor(args) {
        return Err("an argument names standard input or another descriptor".into());
    }
    // Each compiler has its own way with that.
    let temporary = options.environment.temporary_folder();
    if !temporary.is_dir() || access(temporary, Access::WRITE_OK).is_err() {
        return Err("TMPDIR cannot be used".into());
    }
    let has_own_name = Path::new(name).file_name() == program.file_name();
    if tool == GNU {
        Err("it is not a compiler's driver".into())
    } else if tool == NVCC && has_own_name {
        fatcc_nvcc::run(program, args, options, settings.skip_optimiser)
    } else if tool != NVCC && options.role != Role::Command {
        fatcc_gcc::run(program, name, args, options)
    } else if tool == CLANG
        && has_own_name
        && let Some(Request { jobs, color, .. }) = request_for_gpu(args)
    {
        (options.limit, options.color) = (jobs, color.unwrap_or(options.color));
        with_clang_options(settings, |clang| fatcc_clang::run_listed(program, args, options, clang))
    } else if tool == GCC || tool == CLANG {
        fatcc_gcc::run(program, name, args, options)
    } else {
        Err("it is not a compiler that fatcc knows".into())
    }
}

/// Becomes a program that is no tool that fatcc knows. If that starts one, fatcc is started in its place.
fn run_wrapper(wrapper: &Compiler, args: &[OsString], options: &RunOptions) -> Result<ExitCode> {
    let mut before = wrappers_so_far(&options.environment);
    let path = wrapper.program.canonicalize()?;
    // A wrapper may well start itself once more, as it does to ask its compiler something.
    if before.iter().filter(|&other| *other == path).count() > 1 {
        let problem =
            "and fatcc start each other without end; let it start the real compiler, or take fatcc out of it";
        return Err(format!("'{}' {problem}", wrapper.program.display()).into());
    }
    before.push(path);
    let variables = interception(options);
    if variables.is_none() {
        log_passed_through(wrapper, args, &NO_LIBRARY.into(), options);
    }
    let mut command = wrapper.command(args, options.jobserver.as_ref());
    become_program(command.envs(variables.into_iter().flatten()).envs(wrappers_variable(&before)))
}

fn log_passed_through(compiler: &Compiler, args: &[OsString], reason: &Unsuited, options: &RunOptions) {
    // A command that only preprocesses is no compile.
    let words = (!names_descriptor(args))
        .then(|| Words::expand(args).ok())
        .flatten()
        .filter(|words| !words.has(&["-E", "-M", "-MM"]));
    let name = compiler.program.file_name().unwrap_or_default().display();
    log_unchanged(
        options,
        &words.map(|words| words.sources()).unwrap_or_default(),
        &format!("{name}: {reason}"),
    );
}

/// `None` unless a command of clang compiles CUDA or HIP.
fn request_for_gpu(args: &[OsString]) -> Option<Request> {
    let request = parse(Dialect::Clang, args.to_vec(), &|_| None).ok()?;
    let is_question = request.query.is_some() || request.dry_run || request.verbose;
    let is_for_gpu = request.inputs.iter().any(|input| matches!(input.language, Language::Gpu(_)));
    (is_for_gpu && !is_question).then_some(request)
}

/// What is behind one can be read only once, and only by the process that has it.
fn names_descriptor(args: &[OsString]) -> bool {
    args.iter().any(|arg| {
        ["/dev/stdin", "/dev/fd/", "/proc/self/fd"].iter().any(|path| bytes_of(arg).contains_str(path))
    })
}
