//! The settings that change a result. Each rewrites the command, and the plain compiler on that command is its oracle.

mod base_dir;
mod only_archs;
mod syntax;

use std::ffi::OsString;

use fatcc_exec::{Environment, Role};

pub(crate) use self::syntax::Syntax;
use crate::settings::Settings;

/// The arguments and variables to run a command with.
pub(crate) fn rewritten(
    args: &[OsString],
    settings: &Settings,
    syntax: Syntax,
) -> (Vec<OsString>, Environment) {
    let environment = settings.run.environment.clone();
    // The command that a step belongs to has been rewritten already.
    if settings.run.role != Role::Command {
        return (args.to_vec(), environment);
    }
    let args = with_fewer_targets(args, settings, syntax);
    match base_dir::rewrite(&args, &settings.base_dirs, syntax) {
        Some(args) if syntax == Syntax::Nvcc => (args, base_dir::for_nvcc(&environment)),
        rewritten => (rewritten.unwrap_or(args), environment),
    }
}

pub(crate) fn with_fewer_targets(args: &[OsString], settings: &Settings, syntax: Syntax) -> Vec<OsString> {
    only_archs::rewrite(args, settings, syntax).unwrap_or_else(|| args.to_vec())
}
