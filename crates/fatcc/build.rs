//! Writes a digest of the source of every crate of fatcc. The cache puts it in each key.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hash = blake3::Hasher::new();
    // In the workspace and in Cargo's registry alike, the crates lie side by side.
    for folder in sorted_entries(Path::new(".."))? {
        if folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with("fatcc")) {
            for part in ["src", "preload"].map(|name| folder.join(name)).iter().filter(|part| part.is_dir()) {
                println!("cargo::rerun-if-changed={}", part.display());
                add(part, &mut hash)?;
            }
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("source-digest"), hash.finalize().as_bytes())
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}

fn add(path: &Path, hash: &mut blake3::Hasher) -> io::Result<()> {
    if path.is_dir() {
        return sorted_entries(path)?.iter().try_for_each(|entry| add(entry, hash));
    }
    hash.update(blake3::hash(&fs::read(path)?).as_bytes());
    Ok(())
}
