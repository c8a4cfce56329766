//! The id that ties the passes of one source together, and names its private device symbols.
//!
//! clang hashes every flag, so a change of targets changes all code. This id depends only on where the
//! source is and on the flags that could make two units of one program out of it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_options::{FlagRole, Request, Scope, UnitIds};

use crate::Facts;
use crate::draft::Report;
use crate::flags::prefix_maps;

pub(crate) fn choose(
    request: &Request,
    facts: &Facts,
    source: &Path,
    report: &mut Report,
) -> Option<OsString> {
    let hashed = |salt| Some(hash(request, &facts.folder.join(source), salt));
    let (id, reason) = match (&request.unit_id, &request.unit_ids) {
        (Some(id), _) => (Some(id.clone()), "-cuid= gives it"),
        (None, UnitIds::None) => (None, "-fuse-cuid=none"),
        (None, UnitIds::Random) => (hashed(facts.random), "-fuse-cuid=random"),
        (None, UnitIds::Hash) => {
            (hashed(0), "a hash of the path and flags, but not of the targets or the text")
        }
    };
    if request.explain {
        let id = id.as_deref().map_or("none".into(), OsStr::to_string_lossy);
        report.explain("unit id", format!("{id} for {}", source.display()), reason, "-cuid=, -fuse-cuid=");
    }
    id
}

/// A hash of an absolute path and of the flags that can change code, after prefix maps.
pub(crate) fn hash(request: &Request, path: &Path, salt: u64) -> OsString {
    let path = path.components().collect::<PathBuf>().into_os_string();
    let mut words = vec![&path];
    for flag in &request.flags {
        if flag.role == FlagRole::Code && !matches!(flag.scope, Scope::Target(_)) {
            words.extend(&flag.args);
        }
    }
    let linkage = [request.static_template_stubs, request.hidden_entities];
    let linkage = linkage.iter().any(Option::is_some).then(|| OsString::from(format!("{linkage:?}")));
    words.extend(&linkage);
    let maps: Vec<_> = prefix_maps(request).collect();
    let mut hash = blake3::Hasher::new();
    hash.update(&salt.to_le_bytes());
    for word in words {
        let mut word = word.as_bytes().to_vec();
        for (old, new) in &maps {
            word = word.replace(old.as_os_str().as_bytes(), new);
        }
        hash.update(&word).update(&[0]);
    }
    hash.finalize().to_hex()[..16].into()
}
