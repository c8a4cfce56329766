//! The executables `fatcc`, `fatcc-nvcc` and `fatcc-hipcc`: wiring and printing.
//!
//! A command line becomes a request (`fatcc-options`), the request and the toolchain that is found
//! (`fatcc-toolchain`) become a plan (`fatcc-plan`), and the plan is run (`fatcc-run`).
#![doc(hidden)]

mod cmake;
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
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use fatcc_options::Dialect;
use fatcc_run::{Jobserver, janitor};

/// Runs the program.
pub fn main(dialect: Dialect, jobserver: Option<Jobserver>) -> ExitCode {
    // With this caught, a cache entry that exceeds `ulimit -f` is only an entry that cannot be written.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let (result, failure) =
        match (args.first().and_then(|first| first.to_str()), args.get(1..).unwrap_or_default()) {
            (Some(janitor::FLAG), [scratch]) => {
                janitor::serve(Path::new(scratch), jobserver.as_ref());
                return ExitCode::SUCCESS;
            }
            (Some(machine::PROBE_FLAG), []) => return machine::serve_probe(),
            (Some("--pack"), rest) => (pack::from_command_line(rest), 1),
            (Some(word), _) if dialect == Dialect::Clang && commands::is_subcommand(word) => {
                (commands::run(), 2)
            }
            _ => (
                config::load()
                    .map_err(Into::into)
                    .and_then(|()| launcher::launch_or_compile(dialect, args, jobserver)),
                1,
            ),
        };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "fatcc: error: {error}");
        ExitCode::from(failure)
    })
}
