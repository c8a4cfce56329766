//! The contents of files, each read once for as long as its stamp can be trusted.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bstr::ByteSlice;
use rustix::fs::OFlags;

use crate::mentions::Mentions;
use crate::{Digest, Key, Roots, Stamp, Store, entry, machine};

/// Reading a larger file costs more than looking up its digest in the store.
const LARGE: u64 = 128 << 10;
/// LLVM's libraries are too large to read before a first compile. Their build id is a digest of them.
const HUGE: u64 = 48 << 20;
const BUILD_ID_NOTE: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
const START: u64 = 4096;

/// The files of this machine, as one command sees them.
pub struct Files<'a> {
    /// Where the digests of large files are kept from one command to the next.
    pub store: Option<&'a Store>,
    /// The folders whose place should not matter.
    pub roots: Roots,
    pub(crate) search_path: &'a OsStr,
    digests: Mutex<HashMap<Stamp, Digest>>,
    mentions: Mutex<HashMap<Stamp, Mentions>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A regular file, opened. Unlike `stat`, that makes NFS ask its server.
struct Opened {
    file: File,
    size: u64,
    trusted: Option<Stamp>,
}

impl Opened {
    fn at(path: &Path) -> Option<Self> {
        let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path).ok()?;
        let stamp = Stamp::from_metadata(&file.metadata().ok().filter(|found| found.is_file())?);
        Some(Self { file, size: stamp.size, trusted: stamp.trusted(path) })
    }

    fn read(&self, most: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size.min(most) as usize + 1);
        (&self.file).take(most).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    fn digest(&mut self) -> Option<Digest> {
        if self.size > HUGE {
            let start = self.read(START)?;
            if start.starts_with(b"\x7fELF") && start.contains_str(BUILD_ID_NOTE) {
                return Some(
                    Key::new("build id")
                        .field("start", start)
                        .field("size", self.size.to_le_bytes())
                        .finish(),
                );
            }
        }
        self.file.rewind().ok()?;
        Some(Digest(blake3::Hasher::new().update_reader(&self.file).ok()?.finalize().into()))
    }
}

impl<'a> Files<'a> {
    pub fn new(store: Option<&'a Store>, roots: Roots, search_path: &'a OsStr) -> Self {
        Self { store, roots, search_path, digests: Mutex::default(), mentions: Mutex::default() }
    }

    /// `None` unless it is a regular file that can be read.
    pub fn digest(&self, path: &Path) -> Option<Digest> {
        self.digest_of(&mut Opened::at(path)?)
    }

    /// Something that changes whenever the contents do. It is quicker than the digest, and holds only on this machine.
    pub fn version(&self, path: &Path) -> Option<Digest> {
        Stamp::of(path)?.trusted(path).map(key_of).or_else(|| self.digest(path))
    }

    fn digest_of(&self, opened: &mut Opened) -> Option<Digest> {
        let Some(stamp) = opened.trusted else { return opened.digest() };
        if let Some(&digest) = lock(&self.digests).get(&stamp) {
            return Some(digest);
        }
        let store = self.store.filter(|_| opened.size > LARGE);
        let digest = store.and_then(|store| store.load(key_of(stamp))).or_else(|| {
            opened.digest().inspect(|digest| _ = store.inspect(|store| store.save(key_of(stamp), digest)))
        })?;
        lock(&self.digests).insert(stamp, digest);
        Some(digest)
    }

    pub(crate) fn examine(&self, path: &Path) -> Option<(Digest, Mentions)> {
        let mut opened = Opened::at(path)?;
        if let Some(mentions) = opened.trusted.and_then(|stamp| lock(&self.mentions).get(&stamp).cloned()) {
            return Some((self.digest_of(&mut opened)?, mentions));
        }
        let mut text = opened.read(if opened.size > LARGE { START } else { u64::MAX })?;
        if text.starts_with(b"\x7fELF") || (opened.size > LARGE && text.contains(&0)) {
            opened.file.rewind().ok()?;
            return Some((self.digest_of(&mut opened)?, Mentions::default()));
        }
        opened.file.read_to_end(&mut text).ok()?;
        let (digest, mentions) = (Digest::of(&text), Mentions::within(&text, &self.roots));
        if let Some(stamp) = opened.trusted {
            lock(&self.digests).insert(stamp, digest);
            lock(&self.mentions).insert(stamp, mentions.clone());
        }
        Some((digest, mentions))
    }
}

fn key_of(stamp: Stamp) -> Digest {
    Key::new("stamp").fields("machine", machine::boot()).field("stamp", entry::encode(&stamp)).finish()
}
