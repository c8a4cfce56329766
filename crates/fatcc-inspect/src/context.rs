//! What every subcommand is given, and what it gives back.

use std::io::{self, Write};

use fatcc_target::{Target, Version};

use crate::error::{InspectError, InspectResult};

/// The machine that `explain` judges for when no GPU is named.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Each GPU's product name and target, with `HSA_OVERRIDE_GFX_VERSION` already applied.
    pub gpus: Vec<(String, Target)>,
    pub cuda_driver: Option<Version>,
}

/// What a subcommand sees of the process around it, files apart.
pub struct Context<'a> {
    /// Finds the machine's GPUs. It is called only if they are needed.
    pub machine: &'a dyn Fn() -> std::result::Result<Machine, String>,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// The width of the terminal, if reports go to one.
    pub columns: Option<usize>,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
}

impl Context<'_> {
    /// A reader that has gone away is no error: the exit status still has something to say.
    pub(crate) fn print(&mut self, bytes: impl AsRef<[u8]>) -> InspectResult<()> {
        match self.stdout.write_all(bytes.as_ref()).and_then(|()| self.stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(InspectError::about("standard output", error))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn report(&mut self, errors: &[InspectError]) -> CommandStatus {
        for line in errors.iter().flat_map(InspectError::lines) {
            // There is nowhere left to report a failure to report.
            let _ = writeln!(self.stderr, "{line}");
        }
        if errors.is_empty() { CommandStatus::Yes } else { CommandStatus::Error }
    }
}

/// How a subcommand ended, with its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandStatus {
    /// It did its work, and any question has the answer yes.
    Yes = 0,
    /// Some code would not load, or no image matched.
    No = 1,
    Error = 2,
}
