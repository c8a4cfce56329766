//! The executables `fatcc`, `fatcc-nvcc` and `fatcc-hipcc`: wiring and printing.
//!
//! A command line becomes a request (`fatcc-options`), the request and the toolchain that is found
//! (`fatcc-toolchain`) become a plan (`fatcc-plan`), and the plan is run (`fatcc-run`).
#![doc(hidden)]

mod cmake;
mod codegen;
mod commands;
mod compile;
mod config;
mod environment;
mod folders;
mod inputs;
mod launcher;
mod machine;
mod nvcc_header;
mod pack;
mod queries;
mod report;

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use fatcc_observe::intercept::{self, Intercepted};
use fatcc_options::Dialect;
use fatcc_run::{Jobserver, janitor};

/// Runs the program.
///
/// # Safety
///
/// Call it first of all: no file may have been opened, and no thread started.
pub unsafe fn main(dialect: Dialect) -> ExitCode {
    // SAFETY: those are the conditions of these two.
    let jobserver = unsafe {
        intercept::leave();
        fatcc_run::jobserver()
    };
    fatcc_run::prepare_signals();
    run(dialect, jobserver)
}

fn run(dialect: Dialect, jobserver: Option<Jobserver>) -> ExitCode {
    let (name, args) = (env::args_os().next().unwrap_or_default(), Vec::from_iter(env::args_os().skip(1)));
    let is_link = dialect == Dialect::Clang && launcher::is_named_like_a_compiler(Path::new(&name));
    let by_link = is_link.then(|| Intercepted { program: Path::new(&name), name: &name, args: &args });
    let (result, failure) =
        match (Intercepted::parse(&args).or(by_link), args.first().and_then(|first| first.to_str())) {
            (Some(command), _) => (launcher::stand_in(&command, jobserver), 1),
            (_, Some(janitor::FLAG)) if args.len() == 2 => {
                janitor::serve(Path::new(&args[1]), jobserver.as_ref());
                return ExitCode::SUCCESS;
            }
            (_, Some(machine::PROBE_FLAG)) if args.len() == 1 => return machine::serve_probe(),
            (_, Some("--pack")) => (pack::from_command_line(&args[1..]), 1),
            (_, Some(word)) if dialect == Dialect::Clang && commands::is_subcommand(word) => {
                (commands::run(), 2)
            }
            _ if dialect == Dialect::Nvcc => (codegen::run(&args, jobserver), 1),
            _ => (launcher::launch_or_compile(dialect, &args, jobserver), 1),
        };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "fatcc: error: {error}");
        ExitCode::from(failure)
    })
}
