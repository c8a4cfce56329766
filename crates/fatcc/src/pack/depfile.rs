//! One depfile from those of a source's passes.

use std::collections::HashSet;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use fatcc_cache::path_of;
use fatcc_headers::depfile;

/// The files that any of `depfiles` lists. make must not look in `scratch` or the runtime folder,
/// which may be gone by then. A header there is named by where it really is, or else left out.
pub(super) fn union(depfiles: &[Vec<u8>], scratch: Option<&Path>, runtime: Option<&Path>) -> Vec<Vec<u8>> {
    let temporary: Vec<&Path> = runtime.into_iter().chain(scratch).collect();
    let real_temporary: Vec<_> = temporary.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for mut file in depfiles.iter().flat_map(|text| depfile::prerequisites(text)) {
        if temporary.iter().any(|folder| path_of(&file).starts_with(folder)) {
            match path_of(&file).canonicalize() {
                Ok(real) if !real_temporary.iter().any(|folder| real.starts_with(folder)) => {
                    file = real.into_os_string().into_vec();
                }
                _ => continue,
            }
        }
        if seen.insert(file.clone()) {
            files.push(file);
        }
    }
    files
}
