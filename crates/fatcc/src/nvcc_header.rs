//! The header that gives clang what nvcc's sources expect.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use fatcc_cache::Digest;

use crate::folders;
use crate::report::Result;

const NAME: &str = "__fatcc_nvcc.h";
const TEXT: &str = include_str!("nvcc.h");

/// Where it is, once it has been written there.
pub(crate) fn install() -> Result<PathBuf> {
    let folder = folders::runtime_folder().ok_or(
        "there is no folder for fatcc's own header; set FATCC_RUNTIME_DIR to one that you can write to",
    )?;
    let folder = folder.join(format!("include-{:.16}", Digest::of(TEXT.as_bytes()).to_string()));
    let path = folder.join(NAME);
    if fs::read(&path).ok().is_none_or(|text| text != TEXT.as_bytes()) {
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(TEXT.as_bytes())?;
            io::Result::Ok(file.persist(&path)?)
        };
        write().map_err(|error| format!("cannot write '{}': {error}", path.display()))?;
    }
    Ok(path)
}
