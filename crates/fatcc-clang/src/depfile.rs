//! The depfile of a pass. The compiler must list every header for the cache, so fatcc picks out those of `-MMD`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_exec::{Failure, Worker};
use fatcc_headers::depfile;

use crate::invocation::Invocation;
use crate::listing::{Listing, as_in_depfile};
use crate::search::FoundHeader;

/// The places in `files` of those that are not system headers, in the order in which clang lists them.
pub(crate) fn users_among(
    invocation: &Invocation<'_>,
    worker: &mut Worker<'_>,
    files: &[PathBuf],
) -> Result<Vec<usize>, Failure> {
    if let Some(users) = users_by_place(invocation, files) {
        return Ok(users);
    }
    let listing = Listing::new(worker);
    let more = listing.user_depfile_flags().into_iter().chain(["-Eonly".into(), "-w".into()]);
    worker.run("list headers", &invocation.launch(invocation.cc1.for_preprocessing(), more))?;
    let names: Vec<Vec<u8>> = files.iter().map(|file| as_in_depfile(file)).collect();
    let listed = listing.prerequisites();
    Ok(listed.iter().filter_map(|name| names.iter().position(|other| other == name)).collect())
}

/// The files that lie outside the system's folders; `None` if that may not be all there is to it.
///
/// A header is the system's if a system folder gave it, or if the file that included it was the system's by then.
fn users_by_place(invocation: &Invocation<'_>, files: &[PathBuf]) -> Option<Vec<usize>> {
    let Invocation { sources, search, source, cc1, .. } = invocation;
    let is_users = |file: &Path| file == source || !search.is_system(file);
    let is_misleading = |found: &FoundHeader| !found.system && !is_users(&found.path);
    if !cc1.finds_headers_plainly()
        || cc1.mentions(b"system-header-prefix")
        || invocation.forced_headers().iter().any(is_misleading)
    {
        return None;
    }
    let users_names: HashSet<&[u8]> = files
        .iter()
        .filter(|file| *file != source && is_users(file))
        .filter_map(|file| Some(file.file_name()?.as_encoded_bytes()))
        .collect();
    for file in files {
        let scan = &sources.get(file)?.scan;
        if is_users(file) {
            let mut found = scan.includes.iter().filter_map(|include| search.find(include, file));
            let names_any_file = scan.computes_include && search.is_system(file);
            if names_any_file
                || found.any(|found| is_misleading(&found))
                || changes_its_kind(&fs::read(file).ok()?)
            {
                return None;
            }
        } else {
            // A system header that includes one of the user's passes its kind on.
            if scan.computes_include && !users_names.is_empty() {
                return None;
            }
            let alike = scan.includes.iter().filter(|include| {
                include.name.rsplit_str("/").next().is_some_and(|name| users_names.contains(name))
            });
            if alike.filter_map(|include| search.find(include, file)).any(|found| is_users(&found.path)) {
                return None;
            }
        }
    }
    Some((0..files.len()).filter(|&index| is_users(&files[index])).collect())
}

/// Whether a file has the pragma, or a line marker, that makes the rest of it a system header.
fn changes_its_kind(text: &[u8]) -> bool {
    let is_marker = |line: &[u8]| {
        line.strip_prefix(b"#")
            .is_some_and(|rest| rest.trim_ascii_start().first().is_some_and(u8::is_ascii_digit))
    };
    text.to_ascii_lowercase().contains_str("system_header") || text.lines().any(is_marker)
}

pub(crate) fn text<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<u8> {
    let names: Vec<Vec<u8>> = files.map(|file| as_in_depfile(file)).collect();
    depfile::write(b"pass", &names, false)
}
