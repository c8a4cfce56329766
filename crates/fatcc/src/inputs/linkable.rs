//! What the objects and archives of a link hold: device code that is still relocatable, and calls to a runtime.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::Digest;
use fatcc_container::bundle::{self, EntryId};
use fatcc_container::{archive, bitcode, elf, fatbin, offload_binary};
use fatcc_inspect::map_file;
use fatcc_options::Request;
use fatcc_plan::{Container, Facts, Relocatable, RelocatableImage};
use fatcc_target::{Target, Vendor};

use super::link_line::link_files;
use super::objects::Objects;
use crate::report::Result;

/// An object in nvcc's format calls a function with this prefix, which its device link defines.
const LINKED_BINARY: &[u8] = b"__cudaRegisterLinkedBinary";
/// A relocatable HIP object refers to symbols with these prefixes, which its device link defines.
const HIP_SYMBOLS: [&[u8]; 2] = [b"__hip_fatbin", b"__hip_gpubin_handle"];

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

/// An object with relocatable device code.
struct FoundObject {
    object: Relocatable,
    /// The object or archive that the link line names.
    named: PathBuf,
    /// The registration function that it calls, if it is in nvcc's format.
    registration: Option<Vec<u8>>,
}

#[derive(Default)]
struct Survey {
    runtimes: BTreeSet<Vendor>,
    openmp: BTreeSet<Option<Vendor>>,
    found: Vec<FoundObject>,
    /// The strong symbols of the objects so far.
    defined: HashSet<Vec<u8>>,
    /// The contents of the objects so far that have device code.
    taken: HashSet<Digest>,
}

pub(super) fn survey(request: &Request, facts: &mut Facts, library_path: &OsStr) -> Result<()> {
    let mut files = link_files(request, facts, library_path);
    // Of two copies, the one outside any archive counts.
    files.sort_by_cached_key(|path| map_file(path).is_ok_and(|bytes| archive::is_archive(&bytes)));
    let mut survey = Survey::default();
    for path in files {
        let objects = Objects::open(&path)?;
        for member in objects.numbers() {
            objects.read(member, |bytes| survey.add(&path, &objects, member, bytes))?;
        }
    }
    let Survey { runtimes, openmp, found, defined, .. } = survey;
    // What an earlier device link has registered needs no second one, nor does the rest of its archive.
    let is_linked =
        |found: &&FoundObject| found.registration.as_ref().is_some_and(|name| defined.contains(name));
    let linked: HashSet<PathBuf> = found.iter().filter(is_linked).map(|found| found.named.clone()).collect();
    facts.relocatable =
        found.into_iter().filter(|found| !linked.contains(&found.named)).map(|found| found.object).collect();
    facts.runtimes = runtimes;
    facts.openmp = openmp;
    Ok(())
}

impl Survey {
    fn add(&mut self, path: &Path, objects: &Objects, member: Option<usize>, bytes: &[u8]) -> Result<()> {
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
        let (mut strong, mut undefined) = (Vec::new(), Vec::new());
        for symbol in elf::symbols(bytes)? {
            if !symbol.defined {
                undefined.push(symbol.name);
            } else if symbol.global && !symbol.weak {
                strong.push(symbol.name);
            }
        }
        self.defined.extend(strong.iter().map(|name| name.to_vec()));
        self.runtimes.extend(undefined.iter().copied().filter_map(runtime_of));
        let offloaded = offload_binary::read(elf::section(bytes, ".llvm.offloading")?.unwrap_or_default())?;
        let openmp =
            offloaded.iter().filter(|image| image.offload_kind == offload_binary::offload_kind::OPENMP);
        self.openmp.extend(openmp.map(|image| Vendor::of_triple(image.triple)));

        let Some((container, images)) = relocatable_code(bytes)? else { return Ok(()) };
        // The vendors' drivers take every member, whether or not the host's linker does. A second copy adds nothing.
        if !self.taken.insert(Digest::of(bytes)) && member.is_some() {
            return Ok(());
        }
        let registration =
            undefined.iter().find(|name| name.starts_with(LINKED_BINARY)).map(|name| name.to_vec());
        let holder = match container {
            Container::Fatbin if registration.is_none() => return Ok(()),
            // nvlink would look for a thin archive's members in its own folder, and no cache would see them change.
            Container::Fatbin => objects.file_of(member),
            Container::Bundle | Container::Offloading => path.to_owned(),
        };
        let object = Relocatable { path: holder, member, container, images };
        self.found.push(FoundObject { object, named: path.to_owned(), registration });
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
            target: Target::parse_or_unlisted(target).ok()?,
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
        let target = |entry: fatbin::FatbinEntry<'_>| {
            if entry.kind == fatbin::EntryKind::Ptx {
                Target::Compute(entry.sm)
            } else {
                Target::Sm(entry.sm)
            }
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
