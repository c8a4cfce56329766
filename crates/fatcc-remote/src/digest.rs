//! How the Remote Execution API names content.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use bazel_remote_apis::build::bazel::remote::execution::v2::Digest;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// The SHA-256 hash and the length of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileDigest {
    pub sha256: [u8; 32],
    pub size: u64,
}

impl FileDigest {
    /// Reads a file, a piece at a time.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(256 << 10, File::open(path)?);
        let (mut hash, mut size) = (Context::new(&SHA256), 0);
        loop {
            let piece = file.fill_buf()?;
            let length = piece.len();
            if length == 0 {
                return Ok(Self::finish(hash, size));
            }
            hash.update(piece);
            size += length as u64;
            file.consume(length);
        }
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        let mut hash = Context::new(&SHA256);
        hash.update(bytes);
        Self::finish(hash, bytes.len() as u64)
    }

    fn finish(hash: Context, size: u64) -> Self {
        Self { sha256: hash.finish().as_ref().try_into().expect("SHA-256 has 32 bytes"), size }
    }

    pub fn hex(&self) -> String {
        hex(&self.sha256)
    }

    /// The name that ByteStream resources end in, and that servers give a missing blob.
    pub(crate) fn resource(&self) -> String {
        format!("blobs/{}/{}", self.hex(), self.size)
    }

    pub(crate) fn to_wire(self) -> Digest {
        Digest { hash: self.hex(), size_bytes: self.size as i64 }
    }

    pub(crate) fn from_wire(digest: &Digest) -> Option<Self> {
        let mut sha256 = [0; 32];
        for (index, byte) in sha256.iter_mut().enumerate() {
            *byte = u8::from_str_radix(digest.hash.get(2 * index..2 * index + 2)?, 16).ok()?;
        }
        (digest.hash.len() == 64).then_some(Self { sha256, size: digest.size_bytes.try_into().ok()? })
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
