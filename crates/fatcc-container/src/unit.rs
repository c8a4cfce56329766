//! A set of images from which a GPU loads one: a fatbin or a bundle, usually of one source file.

use std::borrow::Cow;
use std::collections::HashSet;

use fatcc_target::Version;

use crate::bundle::{self, EntryId, LocatedEntry, binary, compressed, text};
use crate::bytes::{self, skip_zeros};
use crate::elf::{self, Elf};
use crate::fatbin::{self, Fatbin};
use crate::identify::{identify, identify_as, toolkit_of};
use crate::image::ImagePlace;
use crate::kernels::{self, Digests, Kernel, StableName};
use crate::{FormatError, FormatResult, Image, ImageKind, offload_binary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitFormat {
    Fatbin,
    Bundle,
    TextBundle,
    /// A compressed bundle, with the version of its header.
    CompressedBundle(u16),
    /// Sections of an object that together are a bundle.
    ObjectBundle,
    OffloadBinaries,
    Bare,
}

impl UnitFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fatbin => "fatbin",
            Self::Bundle => "bundle",
            Self::TextBundle => "text-bundle",
            Self::CompressedBundle(_) => "compressed-bundle",
            Self::ObjectBundle => "object-bundle",
            Self::OffloadBinaries => "offload-binary",
            Self::Bare => "bare",
        }
    }
}

/// The part that a unit plays in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitRole {
    /// The runtime loads it, or a linker has yet to take it in.
    Ordinary,
    /// The result of nvcc's device link. A GPU that it has no image for links the inputs again.
    DeviceLink,
    /// An input of nvcc's device link, in an object.
    LinkInput,
    /// An input of nvcc's device link that a linked file keeps in reserve.
    Reserve,
}

/// A fatbin, a bundle or the like, with its images.
#[derive(Clone, Debug)]
pub struct Unit<'a> {
    pub member: Option<String>,
    pub section: Option<String>,
    /// The name of its source file, if that was recorded.
    pub source: Option<String>,
    /// Where it starts in the bytes that were scanned.
    pub offset: u64,
    /// The room that it takes there.
    pub size: u64,
    pub form: UnitFormat,
    pub role: UnitRole,
    /// Its images in the order of the file, without the host's entry.
    pub images: Vec<Image<'a>>,
    /// All of it, unless it is a bundle in an object.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Unit<'a> {
    fn new(form: UnitFormat, bytes: &'a [u8], images: Vec<Image<'a>>) -> Self {
        let size = bytes.len() as u64;
        Self {
            member: None,
            section: None,
            source: None,
            offset: 0,
            size,
            form,
            role: UnitRole::Ordinary,
            images,
            bytes,
        }
    }

    pub(crate) fn read(bytes: &'a [u8]) -> FormatResult<Self> {
        if bytes.starts_with(fatbin::MAGIC) {
            let Fatbin { bytes, entries, .. } = Fatbin::read(bytes, 0)?;
            let source = entries.iter().find_map(fatbin::FatbinEntry::identifier).map(bytes::text);
            let images = entries.into_iter().enumerate().map(|(index, entry)| Image::of_fatbin(index, entry));
            Ok(Self { source, ..Self::new(UnitFormat::Fatbin, bytes, images.collect()) })
        } else if bytes.starts_with(compressed::MAGIC) {
            Self::read_compressed(bytes)
        } else if bytes.starts_with(offload_binary::MAGIC) {
            Self::read_offload_binaries(bytes)
        } else if let Some(unit) = Self::read_bundle(bytes)? {
            Ok(unit)
        } else {
            match identify(0, bytes)? {
                image if image.vendor.is_some() => Ok(Self::new(UnitFormat::Bare, bytes, vec![image])),
                _ => {
                    Err(FormatError::new(0, "damaged: a fatbin or a bundle should start here, but none does"))
                }
            }
        }
    }

    fn read_bundle(bytes: &'a [u8]) -> FormatResult<Option<Self>> {
        if bytes.starts_with(bundle::MAGIC.as_bytes()) {
            let binary::BinaryBundle { entries, size } = binary::read(bytes)?;
            return Ok(Some(Self::new(
                UnitFormat::Bundle,
                &bytes[..size],
                bundle_images(entries.into_iter().enumerate())?,
            )));
        }
        let Some(bundle) = text::read(bytes)? else { return Ok(None) };
        let mut images = bundle_images(bundle.entries.into_iter().enumerate())?;
        images
            .iter_mut()
            .filter(|image| image.kind == ImageKind::Other)
            .for_each(|image| image.kind = ImageKind::Text);
        Ok(Some(Self::new(UnitFormat::TextBundle, bytes, images)))
    }

    /// The expanded bytes are let go, so that listing a library never holds more than one unit's.
    fn read_compressed(bytes: &'a [u8]) -> FormatResult<Self> {
        let expanded = compressed::expand(bytes)?;
        let inner = Unit::read_bundle(&expanded.bytes).map_err(|error| error.expanded_from(0))?;
        let inner = inner.ok_or_else(|| FormatError::new(0, "this compressed bundle holds no bundle"))?;
        let share =
            |size: u64| (u128::from(size) * expanded.stored_size as u128 / u128::from(inner.size)) as u64;
        let images = inner.images.into_iter().map(|image| Image {
            source: ImagePlace::Expanded(image.source.offset()),
            stored_size: share(image.size),
            compression: Some(expanded.method),
            name: image.name,
            target: image.target,
            vendor: image.vendor,
            kind: image.kind,
            size: image.size,
            debug: image.debug,
            ptx_version: image.ptx_version,
            ptxas_options: None,
            index: image.index,
        });
        Ok(Self::new(
            UnitFormat::CompressedBundle(expanded.version),
            &bytes[..expanded.stored_size],
            images.collect(),
        ))
    }

    /// Nothing marks where one source file's binaries end, but a target that repeats starts another's.
    fn read_offload_binaries(bytes: &'a [u8]) -> FormatResult<Self> {
        let (mut images, mut seen, mut end) = (Vec::new(), HashSet::new(), 0);
        while bytes[skip_zeros(bytes, end)..].starts_with(offload_binary::MAGIC) {
            let binary = offload_binary::read_at(bytes, skip_zeros(bytes, end))?;
            let keys = || binary.images.iter().map(|(_, image)| (image.image_kind, image.triple, image.arch));
            if keys().any(|key| seen.contains(&key)) {
                break;
            }
            seen.extend(keys());
            for (offset, image) in binary.images {
                images.push(Image {
                    index: images.len(),
                    ..identify_as(offset, image.bytes, image.triple, image.arch)?
                });
            }
            end = binary.range.end;
        }
        Ok(Self::new(UnitFormat::OffloadBinaries, &bytes[..end], images))
    }

    /// The bundle that an object's sections make up, if they do. It starts where the object does.
    pub(crate) fn of_object(elf: &Elf<'a>) -> FormatResult<Option<Self>> {
        let entries = elf.sections.iter().map(bundle::object::entry_of).enumerate();
        let images = bundle_images(entries.filter_map(|(index, entry)| Some((index, entry?))))?;
        let size = images.iter().map(|image| image.size).sum();
        Ok((!images.is_empty()).then(|| Self { size, ..Self::new(UnitFormat::ObjectBundle, &[], images) }))
    }

    /// All its bytes as the file has them; `None` for a bundle in an object, whose images lie apart.
    pub fn stored(&self) -> Option<&'a [u8]> {
        Some(self.bytes).filter(|bytes| !bytes.is_empty())
    }

    /// Gets ready to read its images, which for a compressed bundle means decompressing it.
    pub fn open(&self) -> FormatResult<OpenUnit> {
        let expanded = match self.form {
            UnitFormat::CompressedBundle(_) => {
                compressed::expand(self.bytes).map_err(|error| error.shifted(self.offset))?.bytes
            }
            _ => Vec::new(),
        };
        Ok(OpenUnit { offset: self.offset, expanded })
    }

    /// Whether this is a fatbin of cubins that have no functions or variables. nvcc adds one to
    /// every program that it links.
    pub fn is_empty(&self) -> FormatResult<bool> {
        if self.form != UnitFormat::Fatbin
            || self.images.iter().any(|image| image.kind != ImageKind::Cubin || !image.is_readable())
        {
            return Ok(false);
        }
        let contents = self.open()?;
        for image in &self.images {
            if contents.parse(image, has_device_code)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn has_device_code(cubin: &[u8]) -> FormatResult<bool> {
    let is_code = |section: &elf::Section| {
        section.size != 0
            && [".text.", ".nv.global", ".nv.constant"]
                .iter()
                .any(|name| section.name.starts_with(name.as_bytes()))
    };
    Ok(Elf::parse(cubin)?.sections.iter().any(is_code))
}

fn bundle_images<'a>(
    entries: impl Iterator<Item = (usize, LocatedEntry<'a>)>,
) -> FormatResult<Vec<Image<'a>>> {
    let image = |(index, entry): (usize, LocatedEntry<'a>)| {
        let id = EntryId::parse(&entry.id);
        Ok(Image { index, ..identify_as(entry.offset, entry.bytes, &id.triple, &id.target)? })
    };
    entries.filter(|(_, entry)| !bundle::is_host(&entry.id)).map(image).collect()
}

/// Access to the bytes of one unit's images.
pub struct OpenUnit {
    offset: u64,
    expanded: Vec<u8>,
}

impl OpenUnit {
    /// The bytes of one of the unit's images, decompressed.
    pub fn bytes<'a>(&'a self, image: &Image<'a>) -> FormatResult<Cow<'a, [u8]>> {
        let bytes = match image.source {
            ImagePlace::Stored { bytes, .. } => Ok(bytes.into()),
            ImagePlace::Fatbin(entry) => entry.payload(),
            ImagePlace::Expanded(offset) => {
                bytes::slice(&self.expanded, offset, image.size, "an image").map(Cow::from)
            }
        };
        bytes.map_err(|error| error.shifted(self.offset))
    }

    /// The kernels of one of the unit's images, as far as its kind reveals them.
    pub fn kernels(&self, image: &Image) -> FormatResult<Vec<Kernel>> {
        if image.is_readable() && image.kind != ImageKind::Other {
            self.parse(image, |bytes| kernels::read(image.kind, bytes))
        } else {
            Ok(Vec::new())
        }
    }

    /// The same, with digests of all the image's code. `stable` gives a symbol's name without what varies
    /// from build to build.
    pub fn digested_kernels(
        &self,
        image: &Image,
        stable: StableName,
    ) -> FormatResult<(Vec<Kernel>, Digests)> {
        if !image.is_readable() {
            return Ok((Vec::new(), Digests::of_opaque(image.source.stored())));
        }
        self.parse(image, |bytes| {
            Ok((kernels::read(image.kind, bytes)?, Digests::of(image.kind, bytes, stable)?))
        })
    }

    /// The CUDA release that made an image, if it is a cubin that says.
    pub fn toolkit(&self, image: &Image) -> FormatResult<Option<Version>> {
        if image.is_readable() && image.kind == ImageKind::Cubin {
            self.parse(image, toolkit_of)
        } else {
            Ok(None)
        }
    }

    /// Runs a parser on an image, and places its errors in the file.
    fn parse<T>(&self, image: &Image, parser: impl Fn(&[u8]) -> FormatResult<T>) -> FormatResult<T> {
        let start = image.source.offset();
        parser(&self.bytes(image)?).map_err(|error| match image.source {
            ImagePlace::Expanded(_) => error.shifted(start).expanded_from(self.offset),
            _ if image.compression.is_some() => error.expanded_from(self.offset + start),
            _ => error.shifted(self.offset + start),
        })
    }
}
