//! Packing a program with everything that it loads, for a worker that has nothing installed.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};
use serde::{Deserialize, Serialize};

use crate::error::{Attempt, Problem, RemoteError, RemoteResult};

/// A program with its dynamic loader and shared libraries.
///
/// ```
/// let tool = fatcc_remote::PortableTool::of("/bin/sh".as_ref())?;
/// assert_eq!(tool.launch.last().unwrap(), "tools/sh/bin/sh");
/// assert!(tool.files.iter().any(|(path, _)| path == "tools/sh/lib/libc.so.6"));
/// # Ok::<(), fatcc_remote::RemoteError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortableTool {
    /// Each file's path in the input root, and where it is here. The first depends only on file names,
    /// never on where the tool is installed. Send them all as executable.
    pub files: Vec<(String, PathBuf)>,
    /// The start of a command line that runs the program from the input root.
    pub launch: Vec<String>,
}

impl PortableTool {
    /// Asks a program's own loader what it would load. Libraries opened later by `dlopen` are not seen.
    pub fn of(program: &Path) -> RemoteResult<Self> {
        Self::gather(program).map_err(|problem| {
            RemoteError::local(Problem::new(format!(
                "cannot send {} to a worker: {problem}",
                program.display()
            )))
        })
    }

    fn gather(program: &Path) -> Attempt<Self> {
        // The name stays as given, because programs such as lld act on it.
        let name = file_name(program)?;
        let program = real_path(program)?;
        let (shipped, libraries) = (format!("tools/{name}/bin/{name}"), format!("tools/{name}/lib"));
        let mut files = vec![(shipped.clone(), program.clone())];
        let Some(loader) = loader_of(&program)? else {
            return Ok(Self { files, launch: vec![shipped] });
        };
        let shipped_loader = format!("{libraries}/{}", file_name(&loader)?);
        files.push((shipped_loader.clone(), real_path(&loader)?));
        for (needed, found) in libraries_of(&loader, &program)? {
            files.push((format!("{libraries}/{}", file_name(&needed)?), real_path(&found)?));
        }
        files.sort();
        files.dedup_by(|a, b| a.0 == b.0);
        Ok(Self { files, launch: vec![shipped_loader, "--library-path".into(), libraries, shipped] })
    }
}

fn file_name(path: &Path) -> Attempt<&str> {
    // The loader splits a library path at ':' and ';', and expands '$'.
    let name = path.file_name().and_then(OsStr::to_str).filter(|name| !name.contains([':', ';', '$']));
    name.ok_or_else(|| Problem::new(format!("{} needs a UTF-8 name without : ; or $", path.display())))
}

fn real_path(path: &Path) -> Attempt<PathBuf> {
    path.canonicalize().map_err(|error| Problem::caused(path.display(), &error))
}

/// The dynamic loader that a program names, or `None` if it is linked statically.
fn loader_of(program: &Path) -> Attempt<Option<PathBuf>> {
    let file =
        ReadCache::new(File::open(program).map_err(|error| Problem::caused("cannot read it", &error))?);
    let read = || -> object::Result<_> {
        let header = FileHeader64::<Endianness>::parse(&file)?;
        let endian = header.endian()?;
        let segments = header.program_headers(endian, &file)?;
        segments.iter().find_map(|segment| segment.interpreter(endian, &file).transpose()).transpose()
    };
    let loader = read().map_err(|_| {
        Problem::new("it is not a 64-bit ELF program; name the real tool, not a wrapper script")
    })?;
    Ok(loader.map(|path| OsStr::from_bytes(path).into()))
}

/// Each library's name and place, from lines such as `libz.so.1 => /lib/libz.so.1 (0x7f78931e1000)`.
fn libraries_of(loader: &Path, program: &Path) -> Attempt<Vec<(PathBuf, PathBuf)>> {
    let listing = (Command::new(loader).arg("--list").arg(program))
        .env_remove("LD_PRELOAD")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Problem::caused(format!("cannot run its loader {}", loader.display()), &error))?;
    if !listing.status.success() {
        return Err(Problem::new(String::from_utf8_lossy(&listing.stderr).trim()));
    }
    let text = String::from_utf8_lossy(&listing.stdout);
    let resolved = text.lines().filter_map(|line| line.trim().split_once(" => "));
    resolved
        .map(|(needed, place)| match place.rsplit_once(" (0x") {
            Some((found, _)) => Ok((needed.into(), found.into())),
            None => Err(Problem::new(format!("its library {needed} is not installed"))),
        })
        .collect()
}
