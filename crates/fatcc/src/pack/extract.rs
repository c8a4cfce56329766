//! Taking one image out of a bundle, an object or an archive's member.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use fatcc_container::{bundle, elf, offload_binary};

use crate::inputs::Objects;
use crate::report::Result;

pub(super) fn extract(path: &Path, member: Option<usize>, entry: &str) -> Result<Vec<u8>> {
    let objects = if member.is_some() { archive(path)? } else { Arc::new(Objects::open(path)?) };
    let found = objects.read(member, |bytes| image(bytes, entry))?;
    found.ok_or_else(|| format!("'{}' no longer holds {entry}", path.display()).into())
}

/// A link has a step for each member and target, so an archive's list of members is read once for them all.
fn archive(path: &Path) -> Result<Arc<Objects>> {
    static OPEN: Mutex<BTreeMap<PathBuf, Arc<Objects>>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if !open.contains_key(path) {
        open.insert(path.to_owned(), Arc::new(Objects::open(path)?));
    }
    Ok(Arc::clone(&open[path]))
}

fn image(bytes: &[u8], entry: &str) -> Result<Option<Vec<u8>>> {
    if bytes.starts_with(elf::MAGIC)
        && let Some(section) = elf::section(bytes, ".llvm.offloading")?
    {
        let images = offload_binary::read(section)?;
        return Ok(images.iter().find(|image| image.arch == entry).map(|image| image.bytes.to_vec()));
    }
    let entries = bundle::read(bytes)?.unwrap_or_default();
    Ok(entries.into_iter().find(|found| found.id == entry).map(|found| found.bytes.into_owned()))
}
