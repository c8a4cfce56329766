//! What the answer of a compiler's driver can depend on, besides its flags.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use rustix::fs::{Access, access};

/// What `-march=native` looks at.
pub(crate) fn this_cpu() -> Vec<u8> {
    let all = fs::read("/proc/cpuinfo").unwrap_or_default();
    let telling = ["vendor_id", "cpu family", "model", "flags", "Features", "CPU "];
    let first = all.lines().take_while(|line| !line.is_empty());
    first
        .filter(|line| telling.iter().any(|name| line.starts_with(name.as_bytes())))
        .flatten()
        .copied()
        .collect()
}

/// The folders below a root whose listings decide which GCC and which system headers the driver takes.
pub(crate) fn gcc_folders_below(root: &Path) -> Vec<PathBuf> {
    let entries =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders = vec![root.to_owned(), root.join("include"), root.join("include/c++")];
    for library in ["lib", "lib64", "lib32"] {
        for gcc in ["gcc", "gcc-cross"].map(|name| root.join(library).join(name)) {
            for triple in entries(&gcc) {
                folders.extend(entries(&triple));
                folders.push(triple);
            }
            folders.push(gcc);
        }
    }
    folders
}

pub(crate) struct Located {
    pub path: Option<PathBuf>,
    /// Each place that was looked at, that one included.
    pub tried: Vec<PathBuf>,
}

/// Finds a program as a shell would.
pub(crate) fn locate(name: &Path, search_path: &OsStr) -> Located {
    let mut places = vec![name.to_owned()];
    if name.components().count() == 1 {
        places = env::split_paths(search_path).map(|folder| folder.join(name)).collect();
    }
    let found = places.iter().position(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok());
    places.truncate(found.map_or(places.len(), |index| index + 1));
    Located { path: found.map(|index| places[index].clone()), tried: places }
}
