//! A cache in a folder, usually on a network file system.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::error::{Attempt, Problem};
use crate::net::{LARGEST_DOWNLOAD, Meter};
use crate::settings::ServerSettings;

/// How much is read or written between two reports of progress.
const PIECE: usize = 256 << 10;

pub(super) struct FolderCache {
    root: PathBuf,
    meter: Meter,
}

impl FolderCache {
    pub(super) fn new(settings: &ServerSettings, meter: Meter) -> Attempt<Self> {
        let root = (settings.url.to_file_path())
            .map_err(|()| Problem::new("a folder's URL has three slashes, as in file:///mnt/cache"))?;
        Ok(Self { root, meter })
    }

    pub(super) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        let (path, meter) = (self.path(key), self.meter.clone());
        aside(move || read(&path, &meter)).await.map_err(|error| Problem::caused("cannot read", &error))
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        let (path, meter) = (self.path(key), self.meter.clone());
        aside(move || write(&path, &bytes, &meter))
            .await
            .map_err(|error| Problem::caused("cannot write", &error))
    }

    /// `v1/ac/1f2e` is kept as `v1/ac/1f/1f2e`, so that no folder grows huge.
    fn path(&self, key: &str) -> PathBuf {
        let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
        self.root.join(parent).join(format!("{name:_<2.2}")).join(name)
    }
}

/// Works on another thread, which can be left behind if the file system hangs.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn read(path: &Path, meter: &Meter) -> io::Result<Option<Vec<u8>>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= LARGEST_DOWNLOAD {
        match (&file).take(PIECE as u64).read_to_end(&mut bytes)? {
            0 => return Ok(Some(bytes)),
            length => meter.record(length),
        }
    }
    Err(ErrorKind::FileTooLarge.into())
}

fn write(path: &Path, bytes: &[u8], meter: &Meter) -> io::Result<()> {
    let folder = path.parent().expect("an entry is below the root");
    fs::create_dir_all(folder)?;
    // Other users must be able to read the entry, so the umask alone decides its mode.
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    for piece in bytes.chunks(PIECE) {
        file.write_all(piece)?;
        meter.record(piece.len());
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
