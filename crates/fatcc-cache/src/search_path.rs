//! Finding a program on `PATH`. That variable differs between machines and shells, so a footprint holds only what it led to.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{Files, bytes_of, path_of};

/// Every program of this name, in the order in which a shell would try them.
pub fn programs_named<'a>(name: &'a Path, search_path: &'a OsStr) -> impl Iterator<Item = PathBuf> + 'a {
    let is_path = bytes_of(name).contains(&b'/');
    let places = env::split_paths(search_path).filter(move |_| !is_path).map(move |folder| folder.join(name));
    let places = places.chain(is_path.then(|| name.to_owned()));
    places.filter(|path| access(path, Access::EXEC_OK).is_ok() && path.is_file())
}

/// What a step found for a name on its `PATH`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProgramSearch {
    /// What its command puts before this process's own `PATH`, with roots hidden.
    prefix: ByteBuf,
    name: ByteBuf,
    found: Option<ByteBuf>,
}

impl ProgramSearch {
    pub(crate) fn new(prefix: &[u8], name: &[u8], Files { roots, search_path, .. }: &Files<'_>) -> Self {
        let search_path = [prefix, bytes_of(search_path)].concat();
        let found = programs_named(path_of(name), path_of(&search_path).as_os_str()).next();
        let found = found.map(|path| roots.hide(bytes_of(&path)).into());
        Self { prefix: roots.hide_in_text(prefix).into(), name: name.to_vec().into(), found }
    }

    /// Its name, if that now leads elsewhere.
    pub(crate) fn changed(&self, files: &Files<'_>) -> Option<&Path> {
        (Self::new(&files.roots.reveal(&self.prefix), &self.name, files).found != self.found)
            .then(|| path_of(&self.name))
    }
}
