//! The compressed form: a header of one of three versions, then one stream that expands to a bundle.

use md5::{Digest, Md5};

use crate::bytes::{Fields, slice};
use crate::compression::zstd_frame;
use crate::{Compression, FormatError, FormatResult};

pub(crate) const MAGIC: &[u8] = b"CCOB";
const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

pub(crate) struct Expanded {
    pub bytes: Vec<u8>,
    pub version: u16,
    pub method: Compression,
    /// The size of the compressed bundle, which version 1 does not record.
    pub stored_size: usize,
}

fn header_size(version: u16) -> FormatResult<usize> {
    match version {
        1 => Ok(20),
        2 => Ok(24),
        3 => Ok(32),
        _ => Err(FormatError::new(4, format!("compressed bundles have versions 1 to 3, not {version}"))),
    }
}

fn hash(bundle: &[u8]) -> [u8; 8] {
    Fields(&Md5::digest(bundle)).array(0)
}

pub(crate) fn expand(bytes: &[u8]) -> FormatResult<Expanded> {
    let version = Fields::at(bytes, 0, 8, "a compressed bundle's header")?.u16(4);
    let start = header_size(version)?;
    let header = Fields::at(bytes, 0, start as u64, "a compressed bundle's header")?;
    let method = match header.u16(6) {
        ZLIB => Compression::Zlib,
        ZSTD => Compression::Zstd,
        other => return Err(FormatError::new(6, format!("unknown compression method {other}"))),
    };
    let (total, size) = match version {
        1 => (None, header.u32(8).into()),
        2 => (Some(header.u32(8).into()), header.u32(12).into()),
        _ => (Some(header.u64(8)), header.u64(16)),
    };
    let whole = total.map_or(Ok(bytes), |total| slice(bytes, 0, total, "a compressed bundle"))?;
    let stream = whole
        .get(start..)
        .ok_or_else(|| FormatError::new(8, "a compressed bundle is smaller than its header"))?;
    let (expanded, stream_size) = method.expand(stream, size).map_err(|error| error.shifted(start as u64))?;
    if hash(&expanded) != header.array(start - 8) {
        return Err(FormatError::new(
            start as u64 - 8,
            "damaged: a compressed bundle does not match its hash",
        ));
    }
    let stored_size = total.map_or(start + stream_size, |_| whole.len());
    Ok(Expanded { bytes: expanded, version, method, stored_size })
}

/// Compresses a bundle with zstd at `level`, under a header of version 1, 2 or 3.
///
/// clang's default level is 3. clang 19 writes version 2, and clang 22 version 3, which older HIP
/// runtimes cannot read.
pub fn compress(bundle: &[u8], version: u16, level: i32) -> FormatResult<Vec<u8>> {
    let header_size = header_size(version)?;
    let stream = zstd_frame(bundle, level, true)?;
    let sizes = [header_size + stream.len(), bundle.len()];
    let mut output = [MAGIC, &version.to_le_bytes(), &ZSTD.to_le_bytes()].concat();
    for size in sizes.into_iter().skip(usize::from(version == 1)) {
        match (version, u32::try_from(size)) {
            (3, _) => output.extend((size as u64).to_le_bytes()),
            (_, Ok(size)) => output.extend(size.to_le_bytes()),
            _ => {
                return Err(FormatError::new(
                    0,
                    "a bundle of 4 GiB or more needs version 3 of the compressed form",
                ));
            }
        }
    }
    output.extend(hash(bundle));
    output.extend(stream);
    Ok(output)
}
