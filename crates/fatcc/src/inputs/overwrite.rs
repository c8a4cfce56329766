//! No output may replace an input.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::File;
use fatcc_options::{Flag, FlagRole, Request};
use fatcc_plan::Plan;

use crate::report::Result;

pub(crate) fn check_outputs(request: &Request, plan: &Plan) -> Result<()> {
    let inputs: HashSet<_> = request.inputs.iter().filter_map(|input| identity(&input.path)).collect();
    let check = |path: &Path, flag: &str| match identity(path) {
        Some(output) if inputs.contains(&output) => Err(format!(
            "'{}' is both an input and an output; name another output with {flag}",
            path.display()
        )),
        _ => Ok(()),
    };
    for path in written_by(plan) {
        check(&path, "-o")?;
    }
    for (flag, path) in request.flags.iter().filter_map(side_output) {
        check(path, flag)?;
    }
    if let Some(path) = &request.trace {
        check(path, "--trace")?;
    }
    Ok(())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()))
}

/// The outputs, and what clang writes in place because it names other files after it.
fn written_by(plan: &Plan) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = plan.outputs.iter().filter_map(|output| output.path.clone()).collect();
    for file in
        plan.jobs.iter().flat_map(|job| Vec::from_iter(job.command("fatcc".as_ref()).writes().cloned()))
    {
        if let File::Given(path) = file {
            paths.push(path);
        }
    }
    paths
}

/// The name of a flag that tells clang to write a file of its own, and that file.
fn side_output(flag: &Flag) -> Option<(&str, &Path)> {
    match &flag.args[..] {
        _ if flag.role != FlagRole::SideOutput => None,
        [_, path] => Some((flag.text(), Path::new(path))),
        [word] => ["-MJ", "-ftime-trace=", "-foptimization-record-file="].into_iter().find_map(|name| {
            let path = bytes_of(word).strip_prefix(name.as_bytes())?;
            Some((name, path_of(path)))
        }),
        _ => None,
    }
}
