//! One piece of device code, whatever container it came from.

use fatcc_target::select::Code;
use fatcc_target::{Sm, Target, Vendor, Version};

use crate::bytes::text;
use crate::{Compression, fatbin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ImageKind {
    /// NVIDIA machine code.
    Cubin,
    Ptx,
    /// NVVM IR, for link-time optimisation.
    LtoIr,
    /// AMD machine code.
    CodeObject,
    Bitcode,
    Spirv,
    /// Source, assembly or IR in a text bundle.
    Text,
    Other,
}

impl ImageKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cubin => "cubin",
            Self::Ptx => "ptx",
            Self::LtoIr => "lto-ir",
            Self::CodeObject => "code-object",
            Self::Bitcode => "bitcode",
            Self::Spirv => "spirv",
            Self::Text => "text",
            Self::Other => "other",
        }
    }
}

/// Device code for one target. [`Unit::open`](crate::Unit::open) gives its bytes.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// The name of its target: canonical if the target is known, and otherwise as the file has it.
    pub name: String,
    pub target: Option<Target>,
    /// Whose GPUs it is for, if it is for a GPU.
    pub vendor: Option<Vendor>,
    pub kind: ImageKind,
    /// Its size once decompressed.
    pub size: u64,
    /// Its size in the file. In a compressed bundle, its share of the bundle's size.
    pub stored_size: u64,
    /// How it, or the bundle around it, is compressed.
    pub compression: Option<Compression>,
    pub debug: bool,
    pub ptx_version: Option<Version>,
    pub ptxas_options: Option<String>,
    /// Its number among its container's entries; for a bundle in an object, its section's number.
    pub(crate) index: usize,
    pub(crate) source: ImagePlace<'a>,
}

/// Where an image's bytes are. Offsets count from the start of the unit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ImagePlace<'a> {
    Stored {
        offset: u64,
        bytes: &'a [u8],
    },
    Fatbin(fatbin::FatbinEntry<'a>),
    /// At this offset once the unit has been decompressed.
    Expanded(u64),
}

impl<'a> ImagePlace<'a> {
    /// Its bytes as the file has them; none if they are a part of a compressed unit.
    pub fn stored(self) -> &'a [u8] {
        match self {
            Self::Stored { bytes, .. } => bytes,
            Self::Fatbin(entry) => entry.stored,
            Self::Expanded(_) => &[],
        }
    }

    pub fn offset(self) -> u64 {
        match self {
            Self::Stored { offset, .. } | Self::Expanded(offset) => offset,
            Self::Fatbin(entry) => entry.payload_offset(),
        }
    }
}

impl<'a> Image<'a> {
    /// An image of no known target that is stored as it is.
    pub(crate) fn stored(kind: ImageKind, offset: u64, bytes: &'a [u8]) -> Self {
        Self {
            name: "unknown".to_owned(),
            target: None,
            vendor: None,
            kind,
            size: bytes.len() as u64,
            stored_size: bytes.len() as u64,
            compression: None,
            debug: false,
            ptx_version: None,
            ptxas_options: None,
            index: 0,
            source: ImagePlace::Stored { offset, bytes },
        }
    }

    pub(crate) fn of_fatbin(index: usize, entry: fatbin::FatbinEntry<'a>) -> Self {
        let (kind, options) = match entry.kind {
            fatbin::EntryKind::Cubin => (ImageKind::Cubin, None),
            fatbin::EntryKind::Ptx => (ImageKind::Ptx, entry.ptxas_options()),
            fatbin::EntryKind::LtoIr => (ImageKind::LtoIr, None),
            fatbin::EntryKind::Other(_) => (ImageKind::Other, None),
        };
        let described = match (kind, entry.sm.number) {
            (ImageKind::Other, 0) => Self { vendor: Some(Vendor::Nvidia), ..Self::stored(kind, 0, &[]) },
            _ => Self::stored(kind, 0, &[]).for_sm(entry.sm),
        };
        Self {
            size: entry.size(),
            stored_size: entry.stored_size(),
            compression: entry.compression(),
            debug: entry.is_debug(),
            ptx_version: (kind == ImageKind::Ptx).then(|| entry.version()),
            ptxas_options: options.map(text),
            index,
            source: ImagePlace::Fatbin(entry),
            ..described
        }
    }

    pub(crate) fn for_target(self, target: Target) -> Self {
        Self { name: target.to_string(), target: Some(target), vendor: Some(target.vendor()), ..self }
    }

    pub(crate) fn for_sm(self, sm: Sm) -> Self {
        match self.kind {
            ImageKind::Ptx => self.for_target(Target::Compute(sm)),
            ImageKind::LtoIr => {
                Self { name: format!("lto_{}", sm.digits()), ..self.for_target(Target::Compute(sm)) }
            }
            _ => self.for_target(Target::Sm(sm)),
        }
    }

    /// Whether its bytes can be had; NVIDIA's tools obfuscate some.
    pub fn is_readable(&self) -> bool {
        !matches!(self.source, ImagePlace::Fatbin(entry) if entry.is_obfuscated())
    }

    /// Whether it is an entry of a fatbin of a kind that this crate does not know. The driver may.
    pub fn is_of_unknown_kind(&self) -> bool {
        matches!(self.source, ImagePlace::Fatbin(_)) && self.kind == ImageKind::Other
    }

    /// Whether it may refer to the other images of its unit, so that none of them can be dropped.
    pub fn may_refer_to_others(&self) -> bool {
        matches!(self.source, ImagePlace::Fatbin(entry) if entry.is_compound())
    }

    /// How it takes part in a GPU's choice. Bitcode and text stand for the machine code that they
    /// will become.
    pub fn code(&self) -> Code {
        let loses_ties = matches!(self.source, ImagePlace::Fatbin(entry) if entry.loses_ties());
        match (self.kind, self.target) {
            (ImageKind::LtoIr, _) | (_, None) | (ImageKind::Other, Some(Target::Sm(_))) => Code::Other,
            (_, Some(Target::Sm(sm))) => Code::Cubin { sm, loses_ties },
            (_, Some(Target::Compute(sm))) => Code::Ptx { sm, isa: self.ptx_version },
            (_, Some(Target::Amd(id))) => Code::Amd(id),
        }
    }
}
