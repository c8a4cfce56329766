//! The steps of a plan that fatcc does by itself.

mod depfile;
mod extract;
mod linkage;
mod module_id;
mod ptx;
mod stubs;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, mem};

use bstr::ByteSlice;
use fatcc_container::bundle::{self, BundleEntry};
use fatcc_container::offload_binary::{self, image_kind, offload_kind};
use fatcc_container::{bitcode, elf, fatbin};
use fatcc_plan::{BundleLayout, Container, Edit, Pack};
use fatcc_target::Target;

use crate::inputs::{Objects, unresolved_hip_symbols};
use crate::report::Result;
use crate::settings::Settings;

/// `fatcc --pack HOW OUTPUT INPUT...`, as `-###` prints it.
pub(crate) fn from_command_line(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let [how, output, inputs @ ..] = args else {
        return Err("--pack is for the commands that -### prints; paste one whole".into());
    };
    let how = serde_json::from_str(&how.to_string_lossy())
        .map_err(|error| format!("--pack does not know this step: {error}"))?;
    pack(&how, &inputs.iter().map(PathBuf::from).collect::<Vec<_>>(), Path::new(output), settings)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn pack(
    how: &Pack,
    inputs: &[PathBuf],
    output: &Path,
    settings: &Settings,
) -> std::result::Result<(), String> {
    let bytes = packed(how, inputs, settings).map_err(|error| error.to_string())?;
    fs::write(output, bytes).map_err(|error| format!("cannot write '{}': {error}", output.display()))
}

fn packed(how: &Pack, paths: &[PathBuf], settings: &Settings) -> Result<Vec<u8>> {
    let read = || {
        paths
            .iter()
            .map(|path| fs::read(path).map_err(|error| format!("cannot read '{}': {error}", path.display())))
            .collect::<std::result::Result<Vec<_>, _>>()
    };
    Ok(match how {
        Pack::Placeholder(Container::Fatbin) => fatbin::create(&[]),
        Pack::Placeholder(Container::Bundle) => bundle::write_binary(&[], 1),
        Pack::Placeholder(Container::Offloading) => offloading("", &[String::new()], &[Vec::new()]),
        Pack::Embed(section) => match &mut read()?[..] {
            [object, blob] => embed(mem::take(object), section, blob)?,
            _ => return Err("embedding takes an object and a fat binary".into()),
        },
        Pack::ModuleId(unit_id) => module_id::make_unique(read()?.concat(), unit_id)?,
        Pack::Edit(Edit::Ptx) => ptx::edited(&read()?.concat())?,
        Pack::Edit(Edit::StaticStubs) => linkage::with_static_stubs(read()?.concat())?,
        Pack::Edit(Edit::ProtectEntities) => linkage::with_protected_entities(read()?.concat())?,
        Pack::Bundle { ids, layout, compression } => {
            let contents = read()?;
            let contents =
                std::iter::repeat_n(Vec::new(), ids.len().saturating_sub(contents.len())).chain(contents);
            let entries: Vec<BundleEntry<'_>> =
                ids.iter().zip(contents).map(|(id, bytes)| BundleEntry::new(id, bytes)).collect();
            let plain = match layout {
                BundleLayout::Binary(alignment) => bundle::write_binary(&entries, *alignment),
                BundleLayout::Text(comment) => bundle::write_text(&entries, comment),
                BundleLayout::Object => bundle::write_object(&entries)?,
            };
            match *compression {
                Some((version, level)) => bundle::compress(&plain, version, level)?,
                None => plain,
            }
        }
        Pack::Extract { member, entry } => {
            extract::extract(paths.first().ok_or("there is nothing to extract from")?, *member, entry)?
        }
        Pack::Offloading { triple, targets } => offloading(triple, targets, &read()?),
        Pack::Fatbin(targets) => own_fatbin(targets, &read()?),
        Pack::Depfile { targets, phony } => {
            let files = depfile::union(
                &read()?,
                paths.first().and_then(|first| first.parent()),
                settings.run.runtime_folder.as_deref(),
            );
            fatcc_headers::depfile::write(targets, &files, *phony)
        }
        Pack::HipSymbols => {
            let mut symbols = Vec::new();
            for path in paths {
                let objects = Objects::open(path)?;
                for member in objects.numbers() {
                    symbols.extend(objects.read(member, unresolved_hip_symbols)?);
                }
            }
            stubs::hip_symbols(symbols).into()
        }
        Pack::Registration { kind, suffix } => stubs::registration(*kind, suffix).into(),
        Pack::PartialLinkScript { suffix } => stubs::partial_link_script(suffix).into(),
    })
}

fn embed(object: Vec<u8>, section: &str, blob: &[u8]) -> Result<Vec<u8>> {
    if let Some(filled) = elf::replace_section(&object, section, blob)? {
        return Ok(filled);
    }
    // clang leaves the section out only where the code is not relocatable, and the host has nothing to register.
    if ![".nv_fatbin", ".hip_fatbin"].contains(&section) || shows_device_code(&object)? {
        return Err(format!(
            "the host code has no place for this kind of device code, as it lacks the section '{section}'; \
             make any earlier stage with fatcc and the same -fgpu-rdc, or name another clang with FATCC_CLANG"
        )
        .into());
    }
    Ok(object)
}

/// Whether a host object has kernels or device variables, however it would register them.
fn shows_device_code(object: &[u8]) -> Result<bool> {
    let marks = ["fatbin", "FatBin", "offload"];
    let is_stub = |symbol: &elf::Symbol| symbol.defined && symbol.name.contains_str("__device_stub__");
    // With -ffunction-sections, other sections are named after the user's functions.
    let is_marked = |name: &&[u8]| {
        name.iter().skip(1).all(|&byte| byte != b'.') && marks.iter().any(|mark| name.contains_str(mark))
    };
    Ok(elf::section_names(object)?.iter().any(is_marked)
        || elf::section(object, ".llvm.offloading")?.is_some()
        || elf::symbols(object)?.iter().any(is_stub)
        || !unresolved_hip_symbols(object)?.is_empty())
}

fn own_fatbin(targets: &[String], contents: &[Vec<u8>]) -> Vec<u8> {
    let images =
        targets.iter().zip(contents).filter_map(|(target, bytes)| {
            match Target::parse_or_unlisted(target).ok()? {
                Target::Sm(sm) => Some((fatbin::EntryKind::Cubin, sm, &bytes[..])),
                Target::Compute(sm) => Some((fatbin::EntryKind::Ptx, sm, &bytes[..])),
                Target::Amd(_) => None,
            }
        });
    fatbin::create(&images.collect::<Vec<_>>())
}

fn offloading(triple: &str, targets: &[String], contents: &[Vec<u8>]) -> Vec<u8> {
    let offload_kind = if triple.starts_with("nvptx") { offload_kind::CUDA } else { offload_kind::HIP };
    let images = targets.iter().zip(contents).map(|(arch, bytes)| {
        let image_kind =
            if bytes.starts_with(bitcode::MAGIC) { image_kind::BITCODE } else { image_kind::OBJECT };
        offload_binary::OffloadImage { image_kind, offload_kind, triple, arch, bytes }
    });
    offload_binary::write(&images.collect::<Vec<_>>())
}
