//! Which files a link line names, found as the linker will find them.

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_options::{Language, LinkItem, Request, Scope, joined};
use fatcc_plan::Facts;

/// The objects and static libraries of the link, each once.
pub(super) fn link_files(request: &Request, facts: &Facts, library_path: &OsStr) -> Vec<PathBuf> {
    let items: Vec<LinkItem> = request.link.iter().flat_map(unwrapped).collect();
    let folders = library_folders(&items, library_path);
    let mut only_static = request
        .flags
        .iter()
        .any(|flag| flag.text() == "-static" && matches!(flag.scope, Scope::All | Scope::Host));
    let mut files = Vec::new();
    for item in &items {
        match item {
            LinkItem::Input(index)
                if request.inputs[*index].language == Language::Linker
                    && !facts.staged.contains_key(index) =>
            {
                files.push(request.inputs[*index].path.clone())
            }
            LinkItem::Library(name) => files.extend(find_library(name, &folders, only_static)),
            LinkItem::Word(word) if word == "-Bstatic" || word == "-Bdynamic" => {
                only_static = word == "-Bstatic"
            }
            LinkItem::Word(word) if bytes_of(word).ends_with(b".a") && !bytes_of(word).starts_with(b"-") => {
                files.push(word.into())
            }
            _ => {}
        }
    }
    // The toolkit's own libraries are added to a link by name, where they are needed.
    let is_toolkits =
        |path: &Path| ["libcudart_static.a", "libcudadevrt.a"].iter().any(|name| path.ends_with(name));
    let mut seen = HashSet::new();
    files.retain(|path| path.is_file() && !is_toolkits(path) && seen.insert(path.canonicalize().ok()));
    files
}

/// CMake and others hide archives and libraries in `-Wl,` lists.
fn unwrapped(item: &LinkItem) -> Vec<LinkItem> {
    let LinkItem::Word(word) = item else { return vec![item.clone()] };
    let read = |word: &[u8]| match word {
        [b'-', b'l', name @ ..] => LinkItem::Library(path_of(name).into()),
        [b'-', b'L', folder @ ..] => LinkItem::Folder(path_of(folder).into()),
        _ => LinkItem::Word(path_of(word).into()),
    };
    match bytes_of(word).strip_prefix(b"-Wl,") {
        Some(list) => list.split_str(",").map(read).collect(),
        None => vec![read(bytes_of(word))],
    }
}

fn library_folders(items: &[LinkItem], library_path: &OsStr) -> Vec<PathBuf> {
    let named = items
        .iter()
        .filter_map(|item| if let LinkItem::Folder(folder) = item { Some(folder.clone()) } else { None });

    let system =
        ["/usr/local/lib", &format!("/usr/lib/{}-linux-gnu", env::consts::ARCH), "/usr/lib64", "/usr/lib"]
            .map(PathBuf::from);
    named.chain(env::split_paths(library_path)).chain(system).collect()
}

fn find_library(name: &OsStr, folders: &[PathBuf], only_static: bool) -> Option<PathBuf> {
    let named = |extension: &str| [joined("lib", name), extension.into()].join(OsStr::new(""));
    let names = match bytes_of(name).strip_prefix(b":") {
        Some(exact) => vec![path_of(exact).into()],
        None if only_static => vec![named(".a")],
        None => vec![named(".so"), named(".a")],
    };
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|path| path.is_file())
}
