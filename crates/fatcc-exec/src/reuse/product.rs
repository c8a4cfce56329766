//! The files that a step wrote, as an entry of the cache.

use std::fs;
use std::path::PathBuf;

use fatcc_cache::{Digest, Key, entry};
use serde_bytes::Bytes;

pub(crate) fn read_all(paths: &[PathBuf]) -> Option<Vec<Vec<u8>>> {
    paths.iter().map(|path| fs::read(path).ok()).collect()
}

/// The body of an entry for files with these contents.
pub(crate) fn pack(files: &[Vec<u8>]) -> Vec<u8> {
    entry::encode(&Vec::from_iter(files.iter().map(|bytes| Bytes::new(bytes))))
}

/// The key under which equal products are kept once.
pub(crate) fn key_of(body: &[u8]) -> Digest {
    Key::new("product").field("body", body).finish()
}

pub(crate) fn unpack(body: &[u8], count: usize) -> Option<Vec<&[u8]>> {
    entry::decode::<Vec<&[u8]>>(body).filter(|files| files.len() == count)
}

pub(crate) fn write_all(paths: &[PathBuf], files: &[impl AsRef<[u8]>]) -> Option<()> {
    paths.iter().zip(files).try_for_each(|(path, bytes)| fs::write(path, bytes)).ok()
}
