//! Finding the entries that were asked for, in a bundle or in an archive of bundles.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use fatcc_container::archive::{self, NewMember};
use fatcc_container::bundle::{self, BundleEntry, EntryId};
use fatcc_container::is_container;
use fatcc_target::TargetId;
use fatcc_target::amd::check_compatible;

use super::flags::{BundlerFlags, FileType};
use crate::error::{About, InspectError, InspectResult};
use crate::input::thin_members;

/// The contents of the output for each of `wanted`.
pub fn unbundle(
    path: &Path,
    bytes: &[u8],
    wanted: &[EntryId],
    flags: &BundlerFlags,
) -> InspectResult<Vec<Vec<u8>>> {
    if flags.file_type == FileType::A {
        return unbundle_archive(path, bytes, wanted, flags);
    }
    let entries = bundle::read(bytes).about(path)?.unwrap_or_default();
    let mut found: Vec<Option<&[u8]>> = vec![None; wanted.len()];
    for entry in &entries {
        let id = EntryId::parse(&entry.id);
        let open =
            (0..wanted.len()).filter(|&index| found[index].is_none() && serves(&id, &wanted[index], flags));
        if let Some(index) = open.min_by_key(|&index| wanted[index] != id) {
            found[index] = Some(&entry.bytes);
        }
    }
    // A file that holds none of the targets is taken to be the host's own.
    let is_plain = found.iter().all(Option::is_none);
    let contents = wanted.iter().zip(found).map(|(id, found)| match found {
        Some(contents) => Ok(contents.to_vec()),
        None if !flags.allow_missing_bundles => Err(missing(path, id, entries.iter())),
        None if is_plain && id.kind == "host" => Ok(bytes.to_vec()),
        None => Ok(Vec::new()),
    });
    contents.collect()
}

fn missing<'a>(
    path: &Path,
    id: &EntryId,
    entries: impl Iterator<Item = &'a BundleEntry<'a>>,
) -> InspectError {
    let mut present: Vec<String> = entries.map(|entry| format!("it has {}", entry.id)).collect();
    present.sort();
    present.dedup();
    InspectError::about(
        path,
        format!("no entry fits {id}; --allow-missing-bundles writes an empty file for it"),
    )
    .with_details(present)
}

/// Whether an entry can be used where another was asked for.
fn serves(entry: &EntryId, wanted: &EntryId, flags: &BundlerFlags) -> bool {
    let kind = |id: &EntryId| match id.kind.as_str() {
        "hipv4" => "hip".to_owned(),
        "openmp" if flags.hip_openmp_compatible => "hip".to_owned(),
        kind => kind.to_owned(),
    };
    let triple = |id: &EntryId| id.triple.trim_end_matches("-unknown").to_owned();
    let targets_fit = match (entry.target.parse::<TargetId>(), wanted.target.parse::<TargetId>()) {
        (Ok(code), Ok(gpu)) => code.covers(gpu),
        _ => entry.target == wanted.target,
    };
    kind(entry) == kind(wanted) && triple(entry) == triple(wanted) && targets_fit
}

/// An archive for each of `wanted`, of every entry in every member that serves it.
fn unbundle_archive(
    path: &Path,
    bytes: &[u8],
    wanted: &[EntryId],
    flags: &BundlerFlags,
) -> InspectResult<Vec<Vec<u8>>> {
    let members = archive::members(bytes).about(path)?;
    let members = members
        .ok_or_else(|| InspectError::about(path, "at offset 0x0: not an archive, which --type=a needs"))?;
    let files = thin_members(path, bytes)?;
    let stored = members.iter().filter_map(|member| Some((member, member.bytes?)));
    let mut entries: Vec<(&Path, BundleEntry)> = Vec::new();
    for (member, contents) in stored.chain(files.iter().map(|(member, _, bytes)| (member, &bytes[..]))) {
        let name = Path::new(OsStr::from_bytes(member.name));
        let label = format!("{}({})", path.display(), name.display());
        let found = if is_container(contents) {
            bundle::read(contents).about(&label)?.unwrap_or_default()
        } else {
            Vec::new()
        };
        if flags.check_input_archive {
            check_together(&found.iter().map(|entry| EntryId::parse(&entry.id)).collect::<Vec<_>>())
                .about(&label)?;
        }
        entries.extend(found.into_iter().map(|entry| (name, entry)));
    }
    let archive_for = |id: &EntryId| {
        let serving = entries.iter().filter(|(_, entry)| serves(&EntryId::parse(&entry.id), id, flags));
        let members: Vec<_> =
            serving.map(|(name, entry)| NewMember::new(member_name(name, &entry.id), &entry.bytes)).collect();
        if members.is_empty() && !flags.allow_missing_bundles {
            return Err(missing(path, id, entries.iter().map(|(_, entry)| entry)));
        }
        Ok(archive::write(members).about(path)?.to_vec())
    };
    wanted.iter().map(archive_for).collect()
}

/// The name that clang-offload-bundler gives, which has the stem twice.
fn member_name(parent: &Path, id: &str) -> String {
    let stem = parent.file_stem().unwrap_or_default().to_string_lossy();
    let extension = match EntryId::parse(id).target {
        target if target.contains("gfx") => ".bc".to_owned(),
        target if target.contains("sm_") => ".cubin".to_owned(),
        _ => parent.extension().map_or(String::new(), |extension| format!(".{}", extension.display())),
    };
    format!("{stem}-{id}{stem}{extension}").replace([':', '/'], "_")
}

/// Refuses AMD targets that the runtime could not choose between.
pub(super) fn check_together<'a>(
    ids: impl IntoIterator<Item = &'a EntryId>,
) -> std::result::Result<(), fatcc_target::TargetError> {
    check_compatible(&ids.into_iter().filter_map(|id| id.target.parse().ok()).collect::<Vec<TargetId>>())
}
