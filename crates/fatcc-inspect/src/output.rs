//! Files that appear whole or not at all.

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{About, InspectResult};

/// A complete file beside its destination. Dropped, it is deleted.
pub struct PendingFile {
    pub file: TempPath,
    destination: PathBuf,
}

impl PendingFile {
    pub fn write<'a>(destination: &Path, pieces: impl IntoIterator<Item = &'a [u8]>) -> InspectResult<Self> {
        let folder = destination.parent().filter(|folder| !folder.as_os_str().is_empty());
        let mut builder = tempfile::Builder::new();
        builder.prefix(".fatcc-").permissions(Permissions::from_mode(0o666));
        let mut writer =
            BufWriter::new(builder.tempfile_in(folder.unwrap_or(Path::new("."))).about(destination)?);
        pieces.into_iter().try_for_each(|piece| writer.write_all(piece)).about(destination)?;
        let file = writer.into_inner().about(destination)?.into_temp_path();
        Ok(Self { file, destination: destination.to_owned() })
    }

    /// Takes the destination's name. A link that had that name is replaced, not followed.
    pub fn commit(self) -> InspectResult<()> {
        self.file.persist(&self.destination).about(&self.destination)
    }
}

/// The file to replace for an output that the user named: the one that its links lead to.
/// `None` means a device or a pipe, which must be written to and not replaced.
pub fn replaceable(path: &Path) -> Option<PathBuf> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => None,
        _ => Some(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())),
    }
}
