//! Digests of contents, and keys made of labelled fields.

use std::fs::File;
use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The digest of a file, which is never whole in memory.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(Self(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().into()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

/// A key under construction. Each field has a label and a length, so no two can run together.
#[derive(Clone)]
pub struct Key(blake3::Hasher);

impl Key {
    /// A key for one kind of entry. The store adds the build of fatcc, so no kind has a version.
    pub fn new(kind: &str) -> Self {
        Self(blake3::Hasher::new()).field("kind", kind)
    }

    #[must_use]
    pub fn field(mut self, label: &str, value: impl AsRef<[u8]>) -> Self {
        for part in [label.as_bytes(), value.as_ref()] {
            self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        self
    }

    #[must_use]
    pub fn fields<V: AsRef<[u8]>>(self, label: &str, values: impl IntoIterator<Item = V>) -> Self {
        values.into_iter().fold(self, |key, value| key.field(label, value))
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
