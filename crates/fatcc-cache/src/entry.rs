//! The form of an entry, on disk and in a shared cache: its body, a checksum, and the format's name.

use serde::{Deserialize, Serialize};

use crate::{Digest, Key};

/// The last bytes of every entry. Its number is the format's version.
const FORMAT: &[u8] = b"fatcc-1\n";

/// The checksum covers the key too, so an entry under another's name is damaged as well.
fn trailer(key: Digest, body: &[u8]) -> Vec<u8> {
    [&Key::new("entry").field("key", key).field("body", body).finish().0[..], FORMAT].concat()
}

pub fn seal(key: Digest, body: &[u8]) -> Vec<u8> {
    [body, &trailer(key, body)].concat()
}

/// The body of an entry, unless it is damaged.
pub fn open(key: Digest, mut entry: Vec<u8>) -> Option<Vec<u8>> {
    let found = entry.split_off(entry.len().checked_sub(size_of::<Digest>() + FORMAT.len())?);
    (found == trailer(key, &entry)).then_some(entry)
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).unwrap_or_default()
}

pub fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Option<T> {
    postcard::from_bytes(body).ok()
}
