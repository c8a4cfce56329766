//! The cache folder. An entry is one file that appears whole, so readers need no lock.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::ledger::{Counters, Ledger, Usage, on_disk};
use crate::{Digest, Key, bytes_of, entry, packing};

/// The folder of this layout; another layout gets another, and both can share a cache folder.
const LAYOUT: &str = "v1";
/// Text shrinks about eightfold by itself. Where a base does not do much better, the text becomes the base.
const LEAST_GAIN_FROM_BASE: usize = 16;

#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
    pub(crate) ledger: Ledger,
    pub(crate) build: Digest,
    /// The most bytes that it keeps.
    pub limit: u64,
}

/// A lock on a key, which the kernel releases if its holder dies.
#[derive(Debug)]
pub struct Lock(#[allow(dead_code, reason = "closing it unlocks")] File);

/// Makes a folder that only this user can enter. One that exists is closed to others, so its name must be fatcc's own.
pub fn make_private(folder: &Path) -> io::Result<()> {
    let found = folder.symlink_metadata().or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        folder.symlink_metadata()
    })?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it is not a folder of this user's"));
    }
    if found.mode() & 0o077 == 0 {
        Ok(())
    } else {
        fs::set_permissions(folder, Permissions::from_mode(0o700))
    }
}

impl Store {
    /// Opens a cache folder, making it if need be. `build` stands for the program: it sees no entry of another's.
    pub fn open(root: &Path, limit: u64, build: Digest) -> io::Result<Self> {
        let folder = std::path::absolute(root.join(LAYOUT))?;
        make_private(&folder)?;
        Ok(Self { ledger: Ledger::of(folder.clone()), folder, build, limit })
    }

    /// The private folder of this layout. Eviction leaves alone whatever else is kept in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the entry of a key is called, here and in a shared cache.
    pub fn name_of(&self, key: Digest) -> Digest {
        Key::new("name").field("build", self.build).field("key", key).finish()
    }

    fn path(&self, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.folder.join(&name[..2]).join(&name[2..])
    }

    pub(crate) fn name_at(path: &Path) -> Option<Digest> {
        let digits = [path.parent()?.file_name()?, path.file_name()?].map(bytes_of).concat();
        Some(Digest(blake3::Hash::from_hex(digits).ok()?.into()))
    }

    /// The body of an entry. Reading it makes it the most recently used.
    pub fn get(&self, key: Digest) -> Option<Vec<u8>> {
        self.read(self.name_of(key), |base| self.read(base, |_| None))
    }

    fn read(&self, name: Digest, base: impl FnOnce(Digest) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
        let (mut file, mut packed) = (File::open(self.path(name)).ok()?, Vec::new());
        file.read_to_end(&mut packed).ok()?;
        let _ = file.set_modified(SystemTime::now());
        entry::open(name, packing::unpack(packed, base)?)
    }

    /// Stores an entry, or drops it if the folder will not take it.
    pub fn put(&self, key: Digest, body: &[u8]) {
        let name = self.name_of(key);
        let _ = self.install_bytes(name, &packing::pack(&entry::seal(name, body)));
    }

    /// The same for bulk: text that is mostly that of headers, and so much like other text of its `kind`.
    /// It is kept as its differences from the first, and `key` must follow from `body`.
    pub fn put_bulk(&self, key: Digest, body: &[u8], kind: &str) {
        let (name, base_key) = (self.name_of(key), Key::new("base of bulk").field("kind", kind).finish());
        // An entry that is there may be a base, and must stay one.
        if self.get(key).is_some_and(|known| known == body) {
            return;
        }
        let sealed = entry::seal(name, body);
        let base = self.load(base_key).and_then(|base| Some((base, self.read(base, |_| None)?)));
        let differences = base.and_then(|(name, base)| packing::pack_bulk(&sealed, Some((name, &base))));
        if let Some(file) = differences.filter(|file| file.len() < body.len() / LEAST_GAIN_FROM_BASE) {
            let _ = self.install_bytes(name, &file);
        } else if packing::pack_bulk(&sealed, None)
            .is_some_and(|file| self.install_bytes(name, &file).is_ok())
        {
            self.save(base_key, &name);
        }
    }

    pub(crate) fn install_bytes(&self, name: Digest, contents: &[u8]) -> io::Result<()> {
        self.install(name, contents.len() as u64, |file| file.write_all(contents))
    }

    pub fn load<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        entry::decode(&self.get(key)?)
    }

    pub fn save(&self, key: Digest, value: &impl Serialize) {
        self.put(key, &entry::encode(value));
    }

    /// Stores a large file as it is, under its digest, so that a tool can read it in place.
    pub fn put_file(&self, source: &Path) -> Option<Digest> {
        let digest = Digest::of_file(source).ok()?;
        let size = source.metadata().ok()?.len();
        self.install(digest, size, |file| io::copy(&mut File::open(source)?, file).map(drop)).ok()?;
        Some(digest)
    }

    /// Where a file from [`Self::put_file`] is, if it is there and whole.
    pub fn file(&self, digest: Digest) -> Option<PathBuf> {
        let path = self.path(digest);
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        (Digest::of_file(&path).ok()? == digest).then_some(path)
    }

    fn install(
        &self,
        key: Digest,
        size: u64,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        if size > self.limit / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        // A ledger that is missing is made from what is there, which must not include this entry yet.
        if !self.ledger.exists() {
            self.account(0, 0);
        }
        let path = self.path(key);
        let shard = path.parent().unwrap_or(&self.folder);
        DirBuilder::new().recursive(true).mode(0o700).create(shard)?;
        let mut file = NamedTempFile::new_in(shard)?;
        write(file.as_file_mut())?;
        let (before, after) = (path.metadata().map_or(0, |old| old.len()), file.as_file().metadata()?.len());
        file.persist(&path)?;
        self.account(before, after);
        Ok(())
    }

    fn account(&self, before: u64, after: u64) {
        let _ = self.ledger.update(self.limit, |totals| {
            totals.bytes = totals.bytes.saturating_add(on_disk(after)).saturating_sub(on_disk(before))
        });
    }

    /// Adds to the counters, and returns their totals.
    pub fn count(&self, more: &Counters) -> io::Result<Counters> {
        self.ledger.update(self.limit, |totals| {
            for (group, counts) in more {
                for (name, count) in counts {
                    let total =
                        totals.counters.entry(group.clone()).or_default().entry(name.clone()).or_default();
                    *total = total.saturating_add(*count);
                }
            }
            totals.counters.clone()
        })
    }

    pub fn reset_counters(&self) -> io::Result<()> {
        self.ledger.update(self.limit, |totals| totals.counters.clear())
    }

    /// Removes the entries that have not been used `since`, and the least recently used until at most `size` bytes are left.
    pub fn prune(&self, size: u64, since: SystemTime) -> io::Result<Usage> {
        self.ledger.update(self.limit, |totals| {
            let left = self.ledger.evict_older(size, since);
            totals.bytes = left.bytes;
            left
        })
    }

    pub fn usage(&self) -> Usage {
        self.ledger.evict(u64::MAX)
    }

    /// Locks a key, unless another thread or process holds it.
    pub fn try_lock(&self, key: Digest) -> io::Result<Option<Lock>> {
        // A bounded set of lock files is never deleted, so two processes cannot lock different inodes.
        let folder = self.folder.join("locks");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file = File::create(folder.join(&key.to_string()[..3]))?;
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            // On a file system without locks, some work is done twice.
            Ok(()) | Err(fs::TryLockError::Error(_)) => Ok(Some(Lock(file))),
        }
    }
}
