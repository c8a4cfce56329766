//! Entries in one file, for a CI system to keep. After a header, one zstd stream has each name, length and sealed entry.

use std::fs;
use std::io::{self, Read, Write};
use std::time::SystemTime;

use crate::{Digest, Store, entry, packing};

/// Its number is the format's version. The digest of the build that wrote it follows.
const FORMAT: &[u8] = b"fatcc-export-1\n";
const LEVEL: i32 = 9;
/// Footprints repeat each other, and so do the steps and the outputs of a compile.
const WINDOW_LOG: u32 = 27;
const LARGEST_ENTRY: u64 = 2 << 30;

#[derive(Debug, PartialEq, Eq)]
pub enum Imported {
    Entries(u64),
    /// Another build of fatcc wrote it, whose entries this one would never ask for.
    OfAnotherBuild,
}

impl Store {
    /// Writes the entries that have been used since a time, but for bulk and preambles. Returns their number.
    pub fn export(&self, since: SystemTime, mut to: impl Write) -> io::Result<u64> {
        to.write_all(&[FORMAT, &self.build.0].concat())?;
        let (mut stream, mut count) = (zstd::Encoder::new(to, LEVEL)?, 0);
        stream.window_log(WINDOW_LOG).and_then(|()| stream.long_distance_matching(true))?;
        for (_, _, path) in self.ledger.files().into_iter().filter(|(used, ..)| *used >= since) {
            let read = || {
                let name = Self::name_at(&path)?;
                let file = fs::read(&path).ok().filter(|file| !packing::is_bulk(file))?;
                let body = entry::open(name, packing::unpack(file, |_| None)?)?;
                Some((name, entry::seal(name, &body)))
            };
            if let Some((name, sealed)) = read() {
                stream.write_all(&[&name.0[..], &(sealed.len() as u64).to_le_bytes(), &sealed].concat())?;
                count += 1;
            }
        }
        stream.finish()?.flush().map(|()| count)
    }

    /// Each entry is checked by itself, so those before any damage are kept.
    pub fn import(&self, mut from: impl Read) -> io::Result<Imported> {
        let mut header = Vec::new();
        (&mut from).take((FORMAT.len() + size_of::<Digest>()) as u64).read_to_end(&mut header)?;
        let build = header.strip_prefix(FORMAT).filter(|build| build.len() == size_of::<Digest>());
        if build.ok_or_else(|| io::Error::other("it was not written by 'fatcc cache export'"))?
            != self.build.0
        {
            return Ok(Imported::OfAnotherBuild);
        }
        let damaged = || io::Error::other("it is truncated or damaged; export it again");
        let (mut stream, mut count) = (zstd::Decoder::new(from)?, 0);
        let mut next = |length: u64| {
            let mut bytes = Vec::new();
            (&mut stream)
                .take(length.min(LARGEST_ENTRY))
                .read_to_end(&mut bytes)
                .map(|_| bytes)
                .map_err(|_| damaged())
        };
        loop {
            let name = next(size_of::<Digest>() as u64)?;
            if name.is_empty() {
                return Ok(Imported::Entries(count));
            }
            let name = Digest(name.try_into().map_err(|_| damaged())?);
            let length = u64::from_le_bytes(next(8)?.try_into().map_err(|_| damaged())?);
            let sealed = next(length)?;
            let file = packing::pack(&sealed);
            entry::open(name, sealed).ok_or_else(damaged)?;
            match self.install_bytes(name, &file) {
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {}
                installed => count += installed.map(|()| 1)?,
            }
        }
    }
}
