//! Giving clang on a worker the files of this machine, under the names that they have here.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::Digest;
use serde_json::json;

use crate::sources::Sources;

/// The name of the description among a job's inputs.
const DESCRIPTION: &str = "overlay.json";

/// A virtual file system that has these files and no others.
pub struct Overlay {
    /// The name of each there, and the file to send.
    pub inputs: Vec<(String, PathBuf)>,
    pub flags: [String; 2],
}

impl Overlay {
    /// `files` has the name of each file and where it is now. The description is written to `path`.
    /// `None` if a name is not text, or could mean another file there.
    pub fn write(
        files: &[(PathBuf, PathBuf)],
        path: PathBuf,
        digest_of: impl Fn(&Path) -> Option<Digest>,
    ) -> Option<Self> {
        let (mut inputs, mut roots, mut named) = (Vec::new(), Vec::new(), Vec::new());
        for (name, file) in files {
            let digest = digest_of(file)?;
            let sent = format!("files/{:.32}", digest.to_string());
            roots.push(json!({ "type": "file", "name": name.to_str()?, "external-contents": sent }));
            inputs.push((sent, file.clone()));
            named.push((name.as_path(), digest));
        }
        if may_collide(&named) {
            return None;
        }
        // clang crashes on `-include` unless its working folder is there.
        roots.push(json!({ "type": "file", "name": ".fatcc-folder", "external-contents": DESCRIPTION }));
        let description =
            json!({ "version": 0, "use-external-names": false, "fallthrough": false, "roots": roots });
        std::fs::write(&path, description.to_string()).ok()?;
        inputs.push((DESCRIPTION.to_owned(), path));
        Some(Self { inputs, flags: ["-ivfsoverlay".to_owned(), DESCRIPTION.to_owned()] })
    }
}

/// A path with each `..` taken out as if there were no links, and whether any climbs above its beginning.
pub fn without_dots(path: &Path) -> (PathBuf, bool) {
    let (mut plain, mut climbs) = (PathBuf::new(), false);
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => climbs |= !plain.pop(),
            _ => {}
        }
    }
    (plain, climbs)
}

/// Whether two different files could have one place on a worker, which has no links and a working folder of its own.
fn may_collide(files: &[(&Path, Digest)]) -> bool {
    let places: Vec<(PathBuf, bool)> = files.iter().map(|(name, _)| without_dots(name)).collect();
    let mut known = HashMap::new();
    if places
        .iter()
        .zip(files)
        .any(|((place, _), (_, digest))| *known.entry(place).or_insert(digest) != digest)
    {
        return true;
    }
    // ../build/a.h is a.h, if the worker's folder is called build.
    let relative = || places.iter().zip(files).filter(|(_, (name, _))| name.is_relative());
    relative().filter(|((_, climbs), _)| *climbs).any(|((one, _), (_, digest))| {
        relative().any(|((other, _), (_, its_digest))| digest != its_digest && one.ends_with(other))
    })
}

/// Whether two headers with `#pragma once` have the same text and are not the same file. Compilers tell
/// such twins apart by inode or date, and a worker keeps neither.
pub fn has_twins(files: &[PathBuf], sources: &Sources) -> bool {
    let mut first = HashMap::new();
    files.iter().any(|path| {
        let Some(file) = sources.get(path) else { return true };
        !first.entry(file.digest).or_insert(file.stamp).same_file(file.stamp)
            && std::fs::read(path).is_ok_and(|text| text.contains_str("once"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_a_worker_could_confuse() {
        let collide = |one: &str, other: &str| {
            may_collide(&[(one.as_ref(), Digest::of(b"1")), (other.as_ref(), Digest::of(b"2"))])
        };
        assert!(
            collide("/a/link/../x.h", "/a/x.h") && collide("../x.h", "x.h") && collide("../build/x.h", "x.h")
        );
        assert!(collide("usr/x.h", "/usr/x.h"));
        assert!(
            !collide("x.h", "/usr/x.h") && !collide("../src/x.h", "../lib/x.h") && !collide("a/x.h", "x.h")
        );
    }
}
