//! The executables `fatcc`, `fatcc-nvcc` and `fatcc-hipcc`: wiring and printing.
//!
//! A command line becomes a request (`fatcc-options`), the request and the toolchain that is found
//! (`fatcc-toolchain`) become a plan (`fatcc-plan`), and its jobs become tasks (`fatcc-clang`) that are run (`fatcc-exec`).

mod cmake;
mod codegen;
mod commands;
mod compile;

mod inputs;
mod launcher;
mod machine;
mod nvcc_header;
mod pack;
mod queries;
mod report;
mod rewrite;
mod settings;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

use fatcc_exec::{Environment, Role, Severity, janitor};
use fatcc_observe::intercept::{self, Intercepted};
use fatcc_options::Dialect;

use crate::report::Result;
use crate::settings::Settings;

/// Runs the program.
///
/// # Safety
///
/// Call it first of all: no file may have been opened, and no thread started.
pub unsafe fn main(dialect: Dialect) -> ExitCode {
    let mut variables = BTreeMap::from_iter(env::vars_os());
    let names = Vec::from_iter(variables.keys().cloned());
    intercept::turn_off();
    intercept::remove_from(&mut variables);
    // SAFETY: no other thread can be reading the environment. make may name descriptors that it has closed,
    // but with nothing opened yet, an open one of that number is inherited.
    let jobserver = unsafe {
        names.iter().filter(|&name| !variables.contains_key(name)).for_each(|name| env::remove_var(name));
        variables
            .get(OsStr::new(intercept::PRELOAD))
            .inspect(|users| env::set_var(intercept::PRELOAD, users));
        jobserver::Client::from_env_ext(true).client.ok()
    };
    fatcc_exec::prepare_signals();
    run(dialect, Environment(variables.into()), jobserver)
}

fn run(dialect: Dialect, environment: Environment, jobserver: Option<jobserver::Client>) -> ExitCode {
    let (name, args) = (env::args_os().next().unwrap_or_default(), Vec::from_iter(env::args_os().skip(1)));
    let is_link = dialect == Dialect::Clang && launcher::is_named_like_a_compiler(Path::new(&name));
    let by_link = is_link.then(|| Intercepted { program: Path::new(&name), name: &name, args: &args });
    let settings = || Settings::load(environment.clone(), jobserver.clone());
    let build = |command: &dyn Fn(&Settings) -> Result<ExitCode>| {
        (settings().and_then(|settings| command(&settings.for_build())), 1)
    };
    let (result, failure) =
        match (Intercepted::parse(&args).or(by_link), args.first().and_then(|first| first.to_str())) {
            (Some(command), _) if Role::of(&environment) == Role::Bystander => {
                (launcher::pass_on(&command, &environment, jobserver.as_ref()), 1)
            }
            (Some(command), _) => build(&|settings| launcher::stand_in(&command, settings)),
            (_, Some(janitor::FLAG)) if args.len() == 2 => {
                janitor::serve(Path::new(&args[1]), jobserver.as_ref());
                return ExitCode::SUCCESS;
            }
            (_, Some(machine::PROBE_FLAG)) if args.len() == 1 => return machine::serve_probe(),
            (_, Some("--pack")) => build(&|settings| pack::from_command_line(&args[1..], settings)),
            (_, Some(word)) if dialect == Dialect::Clang && commands::is_subcommand(word) => {
                (commands::run(settings), 2)
            }
            _ if dialect == Dialect::Nvcc => build(&|settings| codegen::run(&args, settings)),
            _ => build(&|settings| launcher::launch_or_compile(dialect, &args, settings)),
        };
    result.unwrap_or_else(|error| {
        Severity::Error.of(error.to_string()).print(false);
        ExitCode::from(failure)
    })
}
