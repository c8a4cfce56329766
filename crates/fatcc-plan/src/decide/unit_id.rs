//! The id that ties the passes of one source together, and names its private device symbols.
//!
//! clang hashes every flag, so a change of targets changes all code. This id depends only on where the
//! source is and on the flags that could make two units of one program out of it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use fatcc_options::{Request, Role, Scope, UnitIds};

use crate::planner::Planner;

/// The old and new folder of each flag that remaps `__FILE__`.
pub(crate) fn prefix_maps(request: &Request) -> impl Iterator<Item = (&Path, &[u8])> {
    request.flags.iter().filter(|flag| flag.role == Role::PrefixMap && flag.scope == Scope::All).filter_map(
        |flag| {
            let word = flag.args[0].as_bytes();
            let map = word
                .strip_prefix(b"-ffile-prefix-map=")
                .or_else(|| word.strip_prefix(b"-fmacro-prefix-map="))?;
            let (old, new) = map.split_once_str("=")?;
            Some((Path::new(OsStr::from_bytes(old.strip_suffix(b"/").unwrap_or(old))), new))
                .filter(|(old, _)| old.is_absolute())
        },
    )
}

impl Planner<'_> {
    pub(crate) fn unit_id(&mut self, source: &Path) -> Option<OsString> {
        let request = self.request;
        let (id, reason) = match (&request.unit_id, &request.unit_ids) {
            (Some(id), _) => (Some(id.clone()), "-cuid= gives it"),
            (None, UnitIds::None) => (None, "-fuse-cuid=none"),
            (None, UnitIds::Random) => (Some(self.hash(source, self.facts.random)), "-fuse-cuid=random"),
            (None, UnitIds::Hash) => (
                Some(self.hash(source, 0)),
                "a hash of the path and flags, but not of the targets or the text",
            ),
        };
        if request.explain {
            let id = id.as_deref().map_or("none".into(), OsStr::to_string_lossy);
            self.explain("unit id", format!("{id} for {}", source.display()), reason, "-cuid=, -fuse-cuid=");
        }
        id
    }

    pub(crate) fn hash(&self, source: &Path, salt: u64) -> OsString {
        let path =
            self.facts.folder.join(source).components().collect::<std::path::PathBuf>().into_os_string();
        let telling = self
            .request
            .flags
            .iter()
            .filter(|flag| flag.role == Role::Code && !matches!(flag.scope, Scope::Target(_)));
        let mut hash = blake3::Hasher::new();
        hash.update(&salt.to_le_bytes());
        for word in [&path].into_iter().chain(telling.flat_map(|flag| &flag.args)) {
            let remap =
                |word: Vec<u8>, (old, new): (&Path, &[u8])| word.replace(old.as_os_str().as_bytes(), new);
            hash.update(&prefix_maps(self.request).fold(word.as_bytes().to_vec(), remap)).update(&[0]);
        }
        hash.finalize().to_hex()[..16].into()
    }
}
