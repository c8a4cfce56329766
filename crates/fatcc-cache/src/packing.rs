//! An entry as a file: a byte that tells its form, and then the sealed entry in that form.

use std::io::{Read, Write};

use crate::Digest;

/// Anything smaller takes one block of the disk as it is.
const BLOCK: usize = 4096;
const LEVEL: i32 = 1;
/// Enough for any preprocessed source together with its base.
const WINDOW_LOG: u32 = 27;

const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;
const BULK: u8 = 2;
/// The name of its base follows.
const BULK_AFTER_BASE: u8 = 3;

pub(crate) fn pack(sealed: &[u8]) -> Vec<u8> {
    match (sealed.len() >= BLOCK).then(|| zstd::bulk::compress(sealed, LEVEL)) {
        Some(Ok(compressed)) => [&[COMPRESSED], &compressed[..]].concat(),
        _ => [&[PLAIN], sealed].concat(),
    }
}

/// With a `base`, it is kept as its differences from that entry's body.
pub(crate) fn pack_bulk(sealed: &[u8], base: Option<(Digest, &[u8])>) -> Option<Vec<u8>> {
    let Some((name, base)) = base else {
        return Some([&[BULK], &zstd::bulk::compress(sealed, LEVEL).ok()?[..]].concat());
    };
    let start = [&[BULK_AFTER_BASE], &name.0[..]].concat();
    let mut encoder = zstd::Encoder::with_ref_prefix(start, LEVEL, base).ok()?;
    encoder.set_pledged_src_size(Some(sealed.len() as u64)).ok()?;
    encoder.window_log(WINDOW_LOG).and_then(|()| encoder.long_distance_matching(true)).ok()?;
    encoder.write_all(sealed).and_then(|()| encoder.finish()).ok()
}

pub(crate) fn is_bulk(file: &[u8]) -> bool {
    matches!(file.first(), Some(&(BULK | BULK_AFTER_BASE)))
}

/// `body_of` gives that of a base, by its name.
pub(crate) fn unpack(mut file: Vec<u8>, body_of: impl FnOnce(Digest) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    match *file.first()? {
        PLAIN => Some(file.split_off(1)),
        COMPRESSED | BULK => {
            let size = zstd::zstd_safe::get_frame_content_size(&file[1..]).ok()??;
            let mut sealed = Vec::new();
            sealed.try_reserve_exact(size.try_into().ok()?).ok()?;
            zstd::bulk::Decompressor::new()
                .ok()?
                .decompress_to_buffer(&file[1..], &mut sealed)
                .ok()
                .map(|_| sealed)
        }
        BULK_AFTER_BASE => {
            let (name, differences) = file[1..].split_first_chunk()?;
            let (base, mut sealed) = (body_of(Digest(*name))?, Vec::new());
            zstd::Decoder::with_ref_prefix(differences, &base)
                .ok()?
                .read_to_end(&mut sealed)
                .ok()
                .map(|_| sealed)
        }
        _ => None,
    }
}
