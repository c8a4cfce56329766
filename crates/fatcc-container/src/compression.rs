//! The compression methods that containers use, with a bound on what they may expand to.

use std::io::{self, Read};

use zstd::zstd_safe::CParameter;

use crate::{FormatError, FormatResult};

/// The most that one compressed image, bundle or archive member may expand to: 8 GiB.
pub const MAX_EXPANDED_SIZE: u64 = 8 << 30;

/// The zstd level for trimmed files, which are written once and shipped many times.
pub(crate) const TRIM_LEVEL: i32 = 9;

/// An LZ4 block spends at least one byte on this many.
const MAX_LZ4_RATIO: u64 = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Lz4,
    Zstd,
    Zlib,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Zlib => "zlib",
        }
    }

    pub(crate) fn compress(self, input: &[u8]) -> FormatResult<Vec<u8>> {
        match self {
            Self::Lz4 => Ok(lz4_flex::block::compress(input)),
            Self::Zstd => zstd_frame(input, TRIM_LEVEL, false),
            Self::Zlib => Err(FormatError::new(0, "no driver is known to read zlib; choose zstd or lz4")),
        }
    }

    /// Expands the stream at the start of `input` to exactly `size` bytes, and says how much input it took.
    pub(crate) fn expand(self, input: &[u8], size: u64) -> FormatResult<(Vec<u8>, usize)> {
        check_expanded_size(size)?;
        let mut rest = input;
        // Memory grows with what the stream really holds, not with what its header claims.
        let drain = |decoder: &mut dyn Read| {
            let mut output = Vec::new();
            decoder.take(size + 1).read_to_end(&mut output).map(|_| output)
        };
        let output = match self {
            Self::Lz4 => expand_lz4(std::mem::take(&mut rest), size),
            Self::Zlib => drain(&mut flate2::bufread::ZlibDecoder::new(&mut rest)),
            Self::Zstd => zstd::Decoder::with_buffer(&mut rest).and_then(|mut decoder| {
                decoder.window_log_max(31)?;
                drain(&mut decoder.single_frame())
            }),
        };
        let damaged = |why: String| FormatError::new(0, format!("damaged {} data: {why}", self.name()));
        let output = output.map_err(|error| damaged(error.to_string()))?;
        if output.len() as u64 != size {
            return Err(damaged(format!("it does not expand to the {size} bytes that its header gives")));
        }
        Ok((output, input.len() - rest.len()))
    }
}

fn check_expanded_size(size: u64) -> FormatResult<()> {
    if size > MAX_EXPANDED_SIZE {
        let limit = MAX_EXPANDED_SIZE >> 30;
        return Err(FormatError::new(
            0,
            format!("it would expand to {size} bytes, beyond the limit of {limit} GiB"),
        ));
    }
    Ok(())
}

fn expand_lz4(input: &[u8], size: u64) -> io::Result<Vec<u8>> {
    if size > input.len() as u64 * MAX_LZ4_RATIO {
        return Err(io::Error::other(format!("{} bytes cannot expand to {size}", input.len())));
    }
    lz4_flex::block::decompress(input, size as usize).map_err(io::Error::other)
}

/// One zstd frame. Long-distance matching finds what a bundle's targets have in common.
pub(crate) fn zstd_frame(input: &[u8], level: i32, long_distance: bool) -> FormatResult<Vec<u8>> {
    let compress = || {
        let mut compressor = zstd::bulk::Compressor::new(level)?;
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(long_distance))?;
        compressor.compress(input)
    };
    compress().map_err(|error| FormatError::new(0, format!("zstd cannot compress this: {error}")))
}
