//! What a step wrote and printed, as an entry of the cache.

use std::fs;
use std::path::PathBuf;

use fatcc_cache::{Digest, Key, entry};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::process::Printed;

#[derive(Serialize, Deserialize)]
pub(crate) struct Product<'a> {
    pub printed: Printed,
    #[serde(borrow)]
    pub files: Vec<&'a Bytes>,
}

/// The body of an entry for these files.
pub(crate) fn pack(printed: &Printed, paths: &[PathBuf]) -> Option<Vec<u8>> {
    let contents: Vec<Vec<u8>> = paths.iter().map(|path| fs::read(path).ok()).collect::<Option<_>>()?;
    let files = contents.iter().map(|bytes| Bytes::new(bytes)).collect();
    Some(entry::encode(&Product { printed: printed.clone(), files }))
}

/// The key under which equal products are kept once.
pub(crate) fn key_of(body: &[u8]) -> Digest {
    Key::new("product 2").field("body", body).finish()
}

pub(crate) fn unpack(body: &[u8], files: usize) -> Option<Product<'_>> {
    entry::decode::<Product<'_>>(body).filter(|product| product.files.len() == files)
}

/// Writes the files of an entry out again.
pub(crate) fn restore(body: &[u8], paths: &[PathBuf]) -> Option<Printed> {
    let product = unpack(body, paths.len())?;
    for (path, bytes) in paths.iter().zip(product.files) {
        fs::write(path, bytes).ok()?;
    }
    Some(product.printed)
}
