//! Telling what an image is, and for which target, from its own bytes.

use fatcc_target::amd::{Feature, PROCESSORS};
use fatcc_target::{Sm, Suffix, Target, TargetId, Vendor, Version};

use crate::bytes::{Fields, slice};
use crate::elf::read::{EM_AMDGPU, EM_CUDA, field};
use crate::elf::{self, Elf};
use crate::kernels::cubin::attributes;
use crate::{FormatResult, Image, ImageKind, bitcode};

const SPIRV_MAGIC: &[u8] = &0x0723_0203_u32.to_le_bytes();

/// PTX names its version and target within this many bytes.
const PTX_HEAD_SIZE: usize = 4096;

/// The least size of an ELF file or fatbin that begins with these bytes.
pub fn stated_size(start: &[u8]) -> Option<u64> {
    let header = |size: usize| start.get(..size).map(Fields);
    if start.starts_with(b"\x7fELF\x02\x01") {
        let end_of = |header: Fields, offset: usize, size: usize| {
            header.u64(offset).saturating_add(u64::from(header.u16(size)) * u64::from(header.u16(size + 2)))
        };
        Some(header(64).map_or(64, |header| end_of(header, 0x20, 0x36).max(end_of(header, 0x28, 0x3a))))
    } else {
        start
            .starts_with(crate::fatbin::MAGIC)
            .then(|| header(16).map_or(16, |header| header.u64(8).saturating_add(16)))
    }
}

/// The target of a cubin, code object or PTX file.
pub fn target_of(bytes: &[u8]) -> Option<Target> {
    identify(0, bytes).ok()?.target
}

/// The CUDA release that made a cubin, if it says.
pub(crate) fn toolkit_of(cubin: &[u8]) -> FormatResult<Option<Version>> {
    const ELF_VERSION: usize = 0x14;
    const IN_CUINFO: usize = 28;
    let elf = Elf::parse(cubin)?;
    let contents = |name| elf.section(name).map_or(&[][..], |section| section.data);
    let number = match elf.header.0[field::ABI_VERSION] {
        ..8 => Some(elf.header.u32(ELF_VERSION)),
        _ => {
            contents(".note.nv.cuinfo").get(IN_CUINFO..IN_CUINFO + 2).map(|bytes| Fields(bytes).u16(0).into())
        }
    };
    // CUDA 12 has no such note, but records the banner of its tool.
    let in_banner = || {
        let banner = String::from_utf8_lossy(contents(".note.nv.tkinfo"));
        Version::parse(banner.split_once(", release ")?.1.split(',').next()?)
    };
    Ok(number
        .filter(|&number| number >= 10)
        .map(|number| Version::new(number / 10, number % 10))
        .or_else(in_banner))
}

/// Describes the image that lies at `offset` in its unit.
pub(crate) fn identify(offset: u64, bytes: &[u8]) -> FormatResult<Image<'_>> {
    let image = |kind| Image::stored(kind, offset, bytes);
    if bytes.starts_with(elf::MAGIC) {
        let elf = Elf::parse(bytes).map_err(|error| error.shifted(offset))?;
        // A cubin ends with its program headers, which nothing else here reads.
        slice(bytes, 0, stated_size(bytes).unwrap_or(0), "the ELF file")
            .map_err(|error| error.shifted(offset))?;
        let image = match (elf.machine(), amd_target(&elf)) {
            (EM_CUDA, _) => image(ImageKind::Cubin).for_sm(cubin_target(&elf)),
            (EM_AMDGPU, Some(id)) => image(ImageKind::CodeObject).for_target(Target::Amd(id)),
            (EM_AMDGPU, None) => Image { vendor: Some(Vendor::Amd), ..image(ImageKind::CodeObject) },
            _ => image(ImageKind::Other),
        };
        Ok(Image { debug: elf.section(".debug_info").is_some(), ..image })
    } else if bytes.starts_with(bitcode::MAGIC) {
        Ok(image(ImageKind::Bitcode))
    } else if bytes.starts_with(SPIRV_MAGIC) {
        Ok(image(ImageKind::Spirv))
    } else if let Some((version, sm, debug)) = ptx_header(bytes) {
        Ok(Image { ptx_version: Some(version), debug, ..image(ImageKind::Ptx).for_sm(sm) })
    } else {
        Ok(image(ImageKind::Other))
    }
}

/// Describes an image whose container names its triple and target. The runtime trusts those names,
/// so they outrank what the image says of itself.
pub(crate) fn identify_as<'a>(
    offset: u64,
    bytes: &'a [u8],
    triple: &str,
    target: &str,
) -> FormatResult<Image<'a>> {
    let image = identify(offset, bytes)?;
    let mut fields = triple.split('-');
    let (architecture, maker) = (fields.next().unwrap_or_default(), fields.next());
    let vendor = Vendor::of_triple(triple).or((maker == Some("amd")).then_some(Vendor::Amd));
    Ok(if let Some(sm) = target.strip_prefix("sm_").and_then(Sm::from_digits) {
        image.for_sm(sm)
    } else if let Ok(target @ Target::Amd(_)) = Target::parse_or_unlisted(target) {
        image.for_target(target)
    } else if target.is_empty() && image.target.is_some() {
        image
    } else if let ("", Ok(id)) = (target, architecture.parse()) {
        image.for_target(Target::Amd(id))
    } else {
        Image {
            name: if target.is_empty() { triple } else { target }.to_owned(),
            target: None,
            vendor,
            ..image
        }
    })
}

pub(crate) fn ptx_header(bytes: &[u8]) -> Option<(Version, Sm, bool)> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(PTX_HEAD_SIZE)]);
    let mut lines = head
        .lines()
        .filter_map(|line| line.split("//").next())
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let version = Version::parse(lines.next()?.strip_prefix(".version")?)?;
    let mut target = lines.next()?.strip_prefix(".target")?.split(',').map(str::trim);
    let sm = Sm::from_digits(target.next()?.strip_prefix("sm_")?)?;
    Some((version, sm, target.any(|option| option == "debug")))
}

fn cubin_target(elf: &Elf) -> Sm {
    const ACCELERATOR_ATTRIBUTE: u8 = 9;
    let flags = elf.header.u32(field::FLAGS);
    let (number, flagged) = match elf.header.0[field::ABI_VERSION] {
        ..8 => (flags & 0xff, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xff, flags & 0x8 != 0),
    };
    // CUDA 13 moved the `a` from the flags to an attribute. Only ptxas's recorded command line has the `f`.
    let contents = |name| elf.section(name).map_or(&[][..], |section| section.data);
    let mut compatibility = attributes(contents(".nv.compat"));
    let family = format!("-arch sm_{number}f");
    let suffix = if flagged
        || compatibility.any(|(name, value)| name == ACCELERATOR_ATTRIBUTE && value.starts_with(&[1]))
    {
        Suffix::Architecture
    } else if memchr::memmem::find(contents(".note.nv.tkinfo"), family.as_bytes()).is_some() {
        Suffix::Family
    } else {
        Suffix::None
    };
    Sm { number, suffix }
}

fn amd_target(elf: &Elf) -> Option<TargetId> {
    let flags = elf.header.u32(field::FLAGS);
    let processor =
        PROCESSORS.iter().find(|known| !known.is_spirv() && u32::from(known.mach) == flags & 0xff)?;
    let setting = |feature| match (elf.header.0[field::ABI_VERSION], feature) {
        // Code object v3 has one bit for each feature, and no way to say "any".
        (..2, Feature::Xnack) => Some(flags & 0x100 != 0),
        (..2, Feature::SramEcc) => Some(flags & 0x200 != 0),
        (_, Feature::Xnack) => (flags & 0x200 != 0).then_some(flags & 0x100 != 0),
        (_, Feature::SramEcc) => (flags & 0x800 != 0).then_some(flags & 0x400 != 0),
    };
    Some(
        processor
            .features
            .iter()
            .fold(TargetId::any(processor), |id, &feature| id.with(feature, setting(feature))),
    )
}
