//! Handing the outputs to the user: each appears whole, and none does unless all can.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fatcc_cache::folder_of;
use rustix::fs::{Access, access};
use tempfile::TempPath;

use crate::process::Signals;

pub(super) struct Delivery<'a> {
    /// `None` is standard output.
    pub path: Option<&'a Path>,
    pub contents: Contents<'a>,
}

pub(super) enum Contents<'a> {
    /// A temporary file that nothing else needs.
    Movable(PathBuf),
    Files(Vec<PathBuf>),
    Bytes(Vec<&'a [u8]>),
}

impl Contents<'_> {
    fn files(&self) -> &[PathBuf] {
        match self {
            Self::Movable(file) => std::slice::from_ref(file),
            Self::Files(files) => files,
            Self::Bytes(_) => &[],
        }
    }

    fn write_to(&self, to: &mut impl Write) -> io::Result<()> {
        for file in self.files() {
            io::copy(&mut File::open(file)?, to)?;
        }
        if let Self::Bytes(parts) = self {
            parts.iter().try_for_each(|part| to.write_all(part))?;
        }
        to.flush()
    }

    fn copy_beside(&self, path: &Path) -> io::Result<TempPath> {
        let first = self.files().first().map(fs::metadata).transpose()?;
        let mode = Permissions::from_mode(0o666 | first.map_or(0, |file| file.mode() & 0o111));
        let mut file =
            tempfile::Builder::new().prefix(".fatcc-").permissions(mode).tempfile_in(folder_of(path))?;
        self.write_to(file.as_file_mut())?;
        Ok(file.into_temp_path())
    }
}

/// An output for which all that is likely to fail has been done.
enum Staged<'a> {
    InScratch(&'a Path),
    Beside(TempPath),
    /// Its folder cannot be written to, but the file that is there can.
    Overwritable(File),
}

pub(super) fn publish(deliveries: &[Delivery<'_>], signals: &Signals) -> Result<(), String> {
    let problem = |path: &Path, error: io::Error| format!("cannot write '{}': {error}", path.display());
    let mut files = Vec::new();
    for Delivery { path, contents } in deliveries {
        match *path {
            None => contents
                .write_to(&mut io::stdout().lock())
                .map_err(|error| format!("cannot write to standard output: {error}"))?,
            Some(path) if is_stream(path) => File::options()
                .append(true)
                .open(path)
                .and_then(|mut stream| contents.write_to(&mut stream))
                .map_err(|error| problem(path, error))?,
            Some(path) => files.push((path, contents)),
        }
    }

    let _all_or_none = signals.critical_section();
    let mut staged = Vec::new();
    for &(path, contents) in &files {
        staged.push(stage(contents, path).map_err(|error| problem(path, error))?);
    }
    for ((path, contents), staged) in files.into_iter().zip(staged) {
        commit(staged, contents, path).map_err(|error| problem(path, error))?;
    }
    Ok(())
}

/// Whether a path is a device or pipe, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|special| path.starts_with(special))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

fn stage<'a>(contents: &'a Contents<'_>, path: &Path) -> io::Result<Staged<'a>> {
    if let Err(refusal) = access(folder_of(path), Access::WRITE_OK) {
        return File::options().write(true).open(path).map(Staged::Overwritable).or(Err(refusal.into()));
    }
    if let Contents::Movable(file) = contents {
        let folder = folder_of(path).metadata()?;
        // A folder with the set-group-id bit gives its group only to files that are made in it.
        if folder.dev() == file.metadata()?.dev() && folder.mode() & 0o2000 == 0 {
            return Ok(Staged::InScratch(file));
        }
    }
    contents.copy_beside(path).map(Staged::Beside)
}

fn commit(staged: Staged<'_>, contents: &Contents<'_>, path: &Path) -> io::Result<()> {
    match staged {
        Staged::Beside(file) => Ok(file.persist(path)?),
        // Two mounts of one device look alike, but nothing can be renamed between them.
        Staged::InScratch(file) => {
            fs::rename(file, path).or_else(|_| Ok(contents.copy_beside(path)?.persist(path)?))
        }
        Staged::Overwritable(mut file) => {
            file.set_len(0)?;
            // It cannot be removed, but no linker takes an empty file for a whole one.
            contents.write_to(&mut file).inspect_err(|_| _ = file.set_len(0))
        }
    }
}
