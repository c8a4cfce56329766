//! Libraries that are known to drop or break GPU code when clang compiles them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fatcc_target::Sm;

/// What one library does under clang, for some GPUs.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trouble {
    /// The library's name.
    pub library: &'static str,
    /// What happens, as the rest of a sentence that begins with the name.
    pub effect: &'static str,
    /// The oldest architecture that it concerns.
    from_sm: u32,
    /// A header that shows that the library is installed.
    marker: &'static str,
    /// How the names of its headers begin.
    prefixes: &'static [&'static str],
}

const fn cutlass(from_sm: u32, effect: &'static str) -> Trouble {
    Trouble {
        library: "CUTLASS",
        effect,
        from_sm,
        marker: "cutlass/cutlass.h",
        prefixes: &["cutlass/", "cute/"],
    }
}

static TABLE: &[Trouble] = &[
    cutlass(90, "drops __grid_constant__, which its TMA kernels need"),
    cutlass(100, "leaves out its kernels for SM100 and later"),
];

/// The troubles of a source that is built for architectures up to `newest`, with these folders of headers.
pub fn troubles(source: &Path, folders: &[PathBuf], newest: Sm) -> Vec<&'static Trouble> {
    let is_installed = |trouble: &Trouble| find(trouble.marker.as_ref(), Some(source), folders).is_some();
    // Headers are read only when one of these libraries is within reach.
    let mut found: Vec<&Trouble> =
        TABLE.iter().filter(|it| newest.number >= it.from_sm && is_installed(it)).collect();
    if !found.is_empty() {
        let names = included_names(source, folders);
        let includes = |prefix: &&str| names.iter().any(|name| name.starts_with(prefix.as_bytes()));
        found.retain(|trouble| trouble.prefixes.iter().any(includes));
    }
    found
}

/// What `source` and its headers include, under any condition. A library of the table is not entered.
fn included_names(source: &Path, folders: &[PathBuf]) -> BTreeSet<Vec<u8>> {
    let is_known =
        |name: &[u8]| TABLE.iter().flat_map(|it| it.prefixes).any(|start| name.starts_with(start.as_bytes()));
    let (mut names, mut seen, mut unread) = (BTreeSet::new(), BTreeSet::new(), vec![source.to_owned()]);
    while let Some(file) = unread.pop() {
        // A pipe can be read only once, and that is for the compiler.
        if !file.is_file() || !seen.insert(file.canonicalize().ok()) {
            continue;
        }
        for include in fatcc_headers::scan(&fs::read(&file).unwrap_or_default()).includes {
            if !is_known(&include.name) {
                let beside = (!include.angled).then_some(file.as_path());
                unread.extend(find(OsStr::from_bytes(&include.name).as_ref(), beside, folders));
            }
            names.insert(include.name);
        }
    }
    names
}

fn find(name: &Path, beside: Option<&Path>, folders: &[PathBuf]) -> Option<PathBuf> {
    let folders = beside.and_then(Path::parent).into_iter().chain(folders.iter().map(PathBuf::as_path));
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}
