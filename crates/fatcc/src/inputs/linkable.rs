//! What the objects and archives of a link hold: device code that is still relocatable, and calls to a runtime.

use std::collections::{BTreeSet, HashSet};

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::path_of;
use fatcc_container::bundle::{self, EntryId};
use fatcc_container::{archive, bitcode, elf, fatbin, offload_binary};
use fatcc_inspect::map_file;
use fatcc_options::Request;
use fatcc_plan::{Container, Facts, Relocatable, RelocatableImage};
use fatcc_target::{Target, Vendor};

use super::link_line::link_files;
use crate::Result;

/// An object in nvcc's format calls a function with this prefix, which its device link defines.
const LINKED_BINARY: &[u8] = b"__cudaRegisterLinkedBinary";
/// A relocatable HIP object refers to symbols with these prefixes, which its device link defines.
const HIP_SYMBOLS: [&[u8]; 2] = [b"__hip_fatbin", b"__hip_gpubin_handle"];

/// Calls `visit` with an object, or with each member of an archive and its number.
pub(crate) fn members(path: &Path, mut visit: impl FnMut(Option<usize>, &[u8]) -> Result<()>) -> Result<()> {
    let about = |error: &dyn std::fmt::Display| format!("'{}': {error}", path.display());
    let file = map_file(path).map_err(|error| about(&error))?;
    let Some(members) = archive::members(&file).map_err(|error| about(&error))? else {
        return visit(None, &file).map_err(|error| about(&error).into());
    };
    for (number, member) in members.iter().enumerate() {
        let visited = match member.bytes {
            Some(bytes) => visit(Some(number), bytes),
            None => map_file(&path.with_file_name("").join(path_of(member.name)))
                .map_err(Into::into)
                .and_then(|bytes| visit(Some(number), &bytes)),
        };
        visited.map_err(|error| about(&format!("member {}: {error}", member.name.as_bstr())))?;
    }
    Ok(())
}

/// The fat binary symbols that an object refers to and does not define.
pub(crate) fn unresolved_hip_symbols(object: &[u8]) -> Result<Vec<Vec<u8>>> {
    let symbols = if elf::is_object(object) { elf::symbols(object)? } else { Vec::new() };
    let is_wanted = |name: &[u8]| HIP_SYMBOLS.iter().any(|prefix| name.starts_with(prefix));
    Ok(symbols
        .iter()
        .filter(|symbol| !symbol.defined && is_wanted(symbol.name))
        .map(|symbol| symbol.name.to_vec())
        .collect())
}

#[derive(Default)]
struct Survey {
    runtimes: BTreeSet<Vendor>,
    /// Each with the registration function that it calls, if it is in nvcc's format.
    relocatable: Vec<(Relocatable, Option<Vec<u8>>)>,
    /// The strong symbols of the objects so far.
    defined: HashSet<Vec<u8>>,
}

pub(super) fn survey(request: &Request, facts: &mut Facts) -> Result<()> {
    let mut files = link_files(request, facts);
    // A linker takes an object whether or not an archive has the same symbols, wherever it stands.
    files.sort_by_key(|path| map_file(path).is_ok_and(|bytes| archive::is_archive(&bytes)));
    let mut survey = Survey::default();
    for path in files {
        members(&path, |member, bytes| survey.add(&path, member, bytes))?;
    }
    let Survey { runtimes, relocatable, defined } = survey;
    // What an earlier device link has registered needs no second one.
    let is_linked =
        |registration: &Option<Vec<u8>>| registration.as_ref().is_some_and(|name| defined.contains(name));
    // Nor does the rest of an archive that it has taken members from.
    let linked: HashSet<PathBuf> = relocatable
        .iter()
        .filter(|(_, registration)| is_linked(registration))
        .map(|(object, _)| object.path.clone())
        .collect();
    let unlinked = relocatable.into_iter().filter(|(object, _)| !linked.contains(&object.path));
    facts.relocatable = unlinked.map(|(object, _)| object).collect();
    facts.runtimes = runtimes;
    Ok(())
}

impl Survey {
    fn add(&mut self, path: &Path, member: Option<usize>, bytes: &[u8]) -> Result<()> {
        if bytes.starts_with(bitcode::MAGIC) {
            // Host bitcode has its symbols' names in plain text.
            let calls =
                [(Vendor::Nvidia, "__cudaRegisterFatBinary"), (Vendor::Amd, "__hipRegisterFatBinary")];
            self.runtimes
                .extend(calls.iter().filter(|(_, name)| bytes.contains_str(name)).map(|(vendor, _)| *vendor));
        }
        if !elf::is_object(bytes) {
            return Ok(());
        }
        let symbols = elf::symbols(bytes)?;
        let strong = || {
            symbols
                .iter()
                .filter(|symbol| symbol.defined && symbol.global && !symbol.weak)
                .map(|symbol| symbol.name)
        };
        let undefined = || symbols.iter().filter(|symbol| !symbol.defined).map(|symbol| symbol.name);
        // A member that clashes with what is already there cannot be one that the linker takes.
        if member.is_some()
            && strong().next().is_some()
            && strong().all(|name| self.defined.contains(name) || name.starts_with(b"__hip_cuid"))
        {
            return Ok(());
        }
        self.defined.extend(strong().map(<[u8]>::to_vec));
        self.runtimes.extend(undefined().filter_map(runtime_of));

        if let Some((container, images)) = relocatable_code(bytes)? {
            let registration = undefined().find(|name| name.starts_with(LINKED_BINARY)).map(<[u8]>::to_vec);
            if container != Container::Fatbin || registration.is_some() {
                self.relocatable
                    .push((Relocatable { path: path.to_owned(), member, container, images }, registration));
            }
        }
        Ok(())
    }
}

/// The runtime whose function this is: `cudaMalloc`, `__hipRegisterFatBinary`.
fn runtime_of(symbol: &[u8]) -> Option<Vendor> {
    let name = symbol.strip_prefix(b"__").unwrap_or(symbol);
    let calls = |prefix: &str| {
        name.strip_prefix(prefix.as_bytes()).and_then(<[u8]>::first).is_some_and(u8::is_ascii_uppercase)
    };
    [("cuda", Vendor::Nvidia), ("hip", Vendor::Amd)]
        .into_iter()
        .find(|(prefix, _)| calls(prefix))
        .map(|(_, vendor)| vendor)
}

fn relocatable_code(object: &[u8]) -> Result<Option<(Container, Vec<RelocatableImage>)>> {
    let image = |target: &str, entry: &str, bytes: &[u8]| {
        Some(RelocatableImage {
            target: target.parse().ok()?,
            entry: entry.to_owned(),
            bitcode: bytes.starts_with(bitcode::MAGIC),
        })
    };
    let (container, images): (_, Vec<_>) = if let Some(section) = elf::section(object, ".llvm.offloading")? {
        let ours = offload_binary::read(section)?
            .into_iter()
            .filter(|found| found.offload_kind != offload_binary::offload_kind::OPENMP);
        (Container::Offloading, ours.filter_map(|found| image(found.arch, found.arch, found.bytes)).collect())
    } else if let Some(section) = elf::section(object, "__nv_relfatbin")? {
        let entries = fatbin::read(section)?.into_iter().flat_map(|fatbin| fatbin.entries);
        let target = |entry: fatbin::Entry<'_>| {
            if entry.kind == fatbin::Kind::Ptx { Target::Compute(entry.sm) } else { Target::Sm(entry.sm) }
        };
        (
            Container::Fatbin,
            entries
                .map(|entry| RelocatableImage { target: target(entry), entry: String::new(), bitcode: false })
                .collect(),
        )
    } else {
        let entries = bundle::read(object)?.unwrap_or_default();
        let ours = entries.iter().filter(|entry| entry.id.starts_with("hip"));
        (
            Container::Bundle,
            ours.filter_map(|entry| image(&EntryId::parse(&entry.id).target, &entry.id, &entry.bytes))
                .collect(),
        )
    };
    Ok((!images.is_empty()).then_some((container, images)))
}
