//! The listing for programs.

use fatcc_container::kernels::Kernel;
use fatcc_container::{Contents, Image, Unit};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::input::Binary;
use crate::text::{demangle, steers_terminal};

/// Adding a field does not change it; removing one or changing its meaning does.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document {
    version: u32,
    files: Vec<FileRecord>,
}

#[derive(Serialize)]
pub struct FileRecord {
    path: String,
    size: u64,
    units: Vec<UnitRecord>,
}

#[derive(Serialize)]
struct UnitRecord {
    number: usize,
    container: &'static str,
    member: Option<String>,
    section: Option<String>,
    source: Option<String>,
    offset: u64,
    size: u64,
    images: Vec<ImageRecord>,
}

#[derive(Serialize)]
struct ImageRecord {
    target: String,
    kind: &'static str,
    size: u64,
    stored_size: u64,
    compression: Option<&'static str>,
    debug: bool,
    ptx_version: Option<String>,
    ptxas_options: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<Vec<KernelRecord>>,
}

#[derive(Serialize)]
struct KernelRecord {
    name: String,
    demangled: String,
    registers: Option<u64>,
    scalar_registers: Option<u64>,
    shared_memory: Option<u64>,
    stack: Option<u64>,
    spills: Option<u64>,
}

pub fn document(files: Vec<FileRecord>) -> Result<String> {
    let json = serde_json::to_string_pretty(&Document { version: VERSION, files }).map_err(Error::new)?;
    // JSON demands escapes only below the space, but a terminal obeys more than those.
    let mut text = String::with_capacity(json.len());
    for c in json.chars().chain(['\n']) {
        if c > ' ' && steers_terminal(c) {
            text += &format!("\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    Ok(text)
}

pub fn file(binary: &Binary, with_kernels: bool) -> fatcc_container::Result<FileRecord> {
    let units = binary.units.iter().zip(1..).map(|(each, number)| unit(each, number, with_kernels));
    Ok(FileRecord {
        path: binary.path.display().to_string(),
        size: binary.size,
        units: units.collect::<fatcc_container::Result<_>>()?,
    })
}

fn unit(unit: &Unit, number: usize, with_kernels: bool) -> fatcc_container::Result<UnitRecord> {
    let contents = with_kernels.then(|| unit.open()).transpose()?;
    Ok(UnitRecord {
        number,
        container: unit.form.name(),
        member: unit.member.clone(),
        section: unit.section.clone(),
        source: unit.source.clone(),
        offset: unit.offset,
        size: unit.size,
        images: unit
            .images
            .iter()
            .map(|each| image(each, contents.as_ref()))
            .collect::<fatcc_container::Result<_>>()?,
    })
}

fn image(image: &Image, contents: Option<&Contents>) -> fatcc_container::Result<ImageRecord> {
    let kernels = contents.map(|contents| contents.kernels(image)).transpose()?;
    Ok(ImageRecord {
        target: image.name.clone(),
        kind: image.kind.name(),
        size: image.size,
        stored_size: image.stored_size,
        compression: image.compression.map(|method| method.name()),
        debug: image.debug,
        ptx_version: image.ptx_version.map(|version| version.to_string()),
        ptxas_options: image.ptxas_options.clone(),
        kernels: kernels.map(|kernels| kernels.into_iter().map(kernel).collect()),
    })
}

fn kernel(
    Kernel { name, registers, scalar_registers, shared_memory, stack, spills }: Kernel,
) -> KernelRecord {
    KernelRecord {
        demangled: demangle(&name),
        name,
        registers,
        scalar_registers,
        shared_memory,
        stack,
        spills,
    }
}
