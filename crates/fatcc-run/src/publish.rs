//! Handing the outputs to the user: each appears whole, and none does unless all can.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fatcc_plan::Plan;
use tempfile::TempPath;

use crate::Outcome;

/// An output that only has to be renamed.
enum Staged {
    InScratch(PathBuf),
    Beside(TempPath),
}

pub(crate) fn publish(
    plan: &Plan,
    scratch: &Path,
    outcome: Outcome,
    made: &dyn Fn(&fatcc_plan::File) -> bool,
) -> Result<(), String> {
    let wanted = plan.outputs.iter().filter(|output| match outcome {
        Outcome::Success => true,
        Outcome::Failure(_) => output.despite_failure && output.parts.iter().all(made),
        Outcome::Interrupted(_) => false,
    });
    let problem = |path: Option<&Path>, error: io::Error| match path {
        Some(path) => format!("cannot write '{}': {error}", path.display()),
        None => format!("cannot write to standard output: {error}"),
    };

    let mut renames = Vec::new();
    for output in wanted {
        let parts: Vec<PathBuf> = output.parts.iter().map(|part| part.locate(scratch)).collect();
        // A file that is also kept, or that is the user's own, must stay where it is.
        let movable = matches!(output.parts[..], [fatcc_plan::File::Scratch(_)]) && !output.despite_failure;
        let written = match output.path.as_deref() {
            None => concatenate(&parts, &mut io::stdout().lock()),
            Some(path) if is_stream(path) => File::options()
                .append(true)
                .open(path)
                .and_then(|mut stream| concatenate(&parts, &mut stream)),
            Some(path) => stage(&parts, path, movable).map(|staged| renames.push((staged, path))),
        };
        written.map_err(|error| problem(output.path.as_deref(), error))?;
    }
    for (staged, path) in renames {
        let renamed = match staged {
            Staged::Beside(file) => file.persist(path).map_err(io::Error::from),
            // Two mounts of one device look alike, but nothing can be renamed between them.
            Staged::InScratch(file) => {
                fs::rename(&file, path).or_else(|_| Ok(copy_beside(&[file], path)?.persist(path)?))
            }
        };
        renamed.map_err(|error| problem(Some(path), error))?;
    }
    Ok(())
}

/// Whether a path is a device or pipe, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|special| path.starts_with(special))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

fn stage(parts: &[PathBuf], path: &Path, movable: bool) -> io::Result<Staged> {
    let folder = fatcc_cache::folder_of(path);
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?;
    let (found, file) = (folder.metadata()?, parts[0].metadata()?);
    // A folder with the set-group-id bit gives its group only to files that are made in it.
    if movable && found.dev() == file.dev() && found.mode() & 0o2000 == 0 {
        return Ok(Staged::InScratch(parts[0].clone()));
    }
    copy_beside(parts, path).map(Staged::Beside)
}

fn copy_beside(parts: &[PathBuf], path: &Path) -> io::Result<TempPath> {
    let mode = Permissions::from_mode(0o666 | parts[0].metadata()?.mode() & 0o111);
    let mut file = tempfile::Builder::new()
        .prefix(".fatcc-")
        .permissions(mode)
        .tempfile_in(fatcc_cache::folder_of(path))?;
    concatenate(parts, file.as_file_mut())?;
    Ok(file.into_temp_path())
}

fn concatenate(parts: &[PathBuf], to: &mut impl Write) -> io::Result<()> {
    parts.iter().try_for_each(|part| io::copy(&mut File::open(part)?, to).map(drop))?;
    to.flush()
}
