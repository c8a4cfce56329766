//! How a command ends: with a report, an error, the outcome of a build, or by becoming another program.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use fatcc_exec::Outcome;

/// An error is a message that names a cause and its fix.
pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Prints a report. A reader that has gone away is no error.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<ExitCode> {
    match io::stdout().write_all(text.as_ref()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub(crate) fn exit_as(outcome: Outcome) -> Result<ExitCode> {
    match outcome {
        Outcome::Success => Ok(ExitCode::SUCCESS),
        Outcome::Failure(code) => Ok(ExitCode::from(code)),
        Outcome::Interrupted(signal) => {
            // make and shells act on how a child died, not only on its code.
            signal_hook::low_level::emulate_default_handler(signal)?;
            Ok(ExitCode::FAILURE)
        }
    }
}

pub(crate) fn become_program(command: &mut Command) -> Result<ExitCode> {
    let error = command.exec();
    Err(format!("cannot run '{}': {error}", command.get_program().display()).into())
}
