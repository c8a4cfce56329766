//! Handing the outputs to the user: all are made ready before any is put in its place.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fatcc_cache::{Manner, folder_of};
use rustix::fs::{Access, access};
use tempfile::TempPath;

use crate::process::Signals;
use crate::reuse::written::{is_executable, keeps_file, new_file_beside};

pub(super) struct Delivery<'a> {
    /// `None` is standard output.
    pub path: Option<&'a Path>,
    pub manner: Manner,
    pub contents: Contents<'a>,
}

pub(super) enum Contents<'a> {
    Files(Vec<PathBuf>),
    Bytes(Vec<&'a [u8]>),
}

impl Contents<'_> {
    fn files(&self) -> &[PathBuf] {
        match self {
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
        let mut file = new_file_beside(path, self.files().first().is_some_and(|file| is_executable(file)))?;
        self.write_to(file.as_file_mut())?;
        Ok(file.into_temp_path())
    }
}

/// An output for which all that is likely to fail has been done.
enum StagedOutput {
    Beside(TempPath),
    /// The file that is there is written into, as the tool would or as its folder demands.
    Overwritable(File),
}

pub(super) fn publish(deliveries: &[Delivery<'_>], signals: &Signals) -> Result<(), String> {
    let problem = |path: &Path, error: io::Error| format!("cannot write '{}': {error}", path.display());
    let mut files = Vec::new();
    for Delivery { path, manner, contents } in deliveries {
        match *path {
            None => contents
                .write_to(&mut io::stdout().lock())
                .map_err(|error| format!("cannot write to standard output: {error}"))?,
            Some(path) if is_stream(path) => File::options()
                .append(true)
                .open(path)
                .and_then(|mut stream| contents.write_to(&mut stream))
                .map_err(|error| problem(path, error))?,
            Some(path) => files.push((path, *manner, contents)),
        }
    }

    let _uninterrupted = signals.critical_section();
    let mut staged = Vec::new();
    for &(path, manner, contents) in &files {
        staged.push(stage(contents, path, manner).map_err(|error| problem(path, error))?);
    }
    for ((path, _, contents), staged) in files.into_iter().zip(staged) {
        commit(staged, contents, path).map_err(|error| problem(path, error))?;
    }
    Ok(())
}

/// Whether a path is a device or pipe, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|special| path.starts_with(special))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

fn stage(contents: &Contents<'_>, path: &Path, manner: Manner) -> io::Result<StagedOutput> {
    let open = || File::options().write(true).open(path).map(StagedOutput::Overwritable);
    match access(folder_of(path), Access::WRITE_OK) {
        _ if keeps_file(path, manner) => open(),
        Err(refusal) => open().or(Err(refusal.into())),
        Ok(()) => contents.copy_beside(path).map(StagedOutput::Beside),
    }
}

fn commit(staged: StagedOutput, contents: &Contents<'_>, path: &Path) -> io::Result<()> {
    match staged {
        StagedOutput::Beside(file) => Ok(file.persist(path)?),
        StagedOutput::Overwritable(mut file) => {
            file.set_len(0)?;
            // It cannot be removed, but no linker takes an empty file for a whole one.
            contents.write_to(&mut file).inspect_err(|_| _ = file.set_len(0))
        }
    }
}
