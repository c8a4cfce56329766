//! The listing for programs.

use fatcc_container::{FormatResult, Image, Unit, UnitRole};
use serde::Serialize;

use super::arguments::InspectArgs;
use super::figures::Figures;
use super::ranking::{Ranking, rank};
use super::selection::{NamedFigures, Selection};
use crate::input::Binary;
use crate::names::demangle;

#[derive(Serialize)]
pub(super) struct ListingJson {
    pub files: Vec<FileRecord>,
}

#[derive(Serialize)]
pub(super) struct FileRecord {
    path: String,
    size: u64,
    units: Vec<UnitRecord>,
    #[serde(flatten)]
    ranking: Option<Ranking>,
}

#[derive(Serialize)]
struct UnitRecord {
    number: usize,
    container: &'static str,
    role: &'static str,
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
    #[serde(flatten)]
    figures: Figures,
}

pub(super) fn file(binary: &Binary, arguments: &InspectArgs) -> FormatResult<FileRecord> {
    let (mut selection, mut units) = (Selection::new(arguments), Vec::new());
    for (each, number) in binary.units.iter().zip(1..) {
        let kernels = arguments.lists_kernels().then(|| selection.kernels(each)).transpose()?;
        units.push(unit(each, number, kernels.unwrap_or_default()));
        binary.release(each);
    }
    let ranking = arguments.ranks().then(|| rank(binary, arguments)).transpose()?.map(|(ranking, _)| ranking);
    Ok(FileRecord { path: binary.path.display().to_string(), size: binary.size, units, ranking })
}

fn unit(unit: &Unit, number: usize, kernels: Vec<Option<Vec<NamedFigures>>>) -> UnitRecord {
    let mut kernels = kernels.into_iter();
    UnitRecord {
        number,
        container: unit.form.name(),
        role: match unit.role {
            UnitRole::Ordinary => "ordinary",
            UnitRole::DeviceLink => "device-link",
            UnitRole::LinkInput | UnitRole::Reserve => "relocatable",
        },
        member: unit.member.clone(),
        section: unit.section.clone(),
        source: unit.source.clone(),
        offset: unit.offset,
        size: unit.size,
        images: unit.images.iter().map(|each| image(each, kernels.next().flatten())).collect(),
    }
}

fn image(image: &Image, kernels: Option<Vec<NamedFigures>>) -> ImageRecord {
    let record = |(name, figures): NamedFigures| KernelRecord { demangled: demangle(&name), name, figures };
    ImageRecord {
        target: image.name.clone(),
        kind: image.kind.name(),
        size: image.size,
        stored_size: image.stored_size,
        compression: image.compression.map(|method| method.name()),
        debug: image.debug,
        ptx_version: image.ptx_version.map(|version| version.to_string()),
        ptxas_options: image.ptxas_options.clone(),
        kernels: kernels.map(|kernels| kernels.into_iter().map(record).collect()),
    }
}
