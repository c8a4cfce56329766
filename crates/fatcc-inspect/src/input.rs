//! Opening files, folders, wheels and thin archives.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fatcc_container::archive::{self, Member};
use fatcc_container::lto::{self, Embedded};
use fatcc_container::{MAX_EXPANDED_SIZE, MAX_NESTING, Unit, bitcode, is_container, name_sources, scan};
use memmap2::{Mmap, UncheckedAdvice};
use zip::ZipArchive;

use crate::error::{About, InspectError, InspectResult};

const ZIP_MAGIC: &[u8] = b"PK";

/// How much of a file tells what it is.
const HEAD_SIZE: u64 = 4096;

/// The most that a wheel, with any wheels inside it, may expand to.
const MAX_WHEEL_SIZE: u64 = 64 << 30;

/// Maps a file, so that only the parts that are read take memory.
pub fn map(path: &Path) -> InspectResult<Mmap> {
    map_file(path).about(path)
}

pub fn map_file(path: &Path) -> std::io::Result<Mmap> {
    if !fs::metadata(path)?.is_file() {
        return Err(std::io::Error::other("not a regular file"));
    }
    let file = File::open(path)?;
    // SAFETY: the map is read-only, and fatcc replaces files by renaming, never by writing into them.
    // Like a linker, it relies on no other process changing an input while it runs.
    unsafe { Mmap::map(&file) }
}

/// The members of a thin archive, each with its file. Other files have none.
pub fn thin_members<'a>(path: &Path, bytes: &'a [u8]) -> InspectResult<Vec<(Member<'a>, PathBuf, Mmap)>> {
    let members = if archive::is_thin(bytes) { archive::members(bytes).about(path)? } else { None };
    let open = |member: Member<'a>| {
        let file = path.with_file_name("").join(OsStr::from_bytes(member.name));
        let bytes = map(&file)
            .map_err(|error| error.with_details(vec![format!("{} lists it as a member", path.display())]))?;
        Ok((member, file, bytes))
    };
    members.into_iter().flatten().map(open).collect()
}

/// The GPU code that lies within the IR of `-flto`, in a file and in the members of a thin archive.
pub fn embedded(
    path: &Path,
    bytes: &[u8],
    members: &[(Member, PathBuf, Mmap)],
) -> InspectResult<Vec<Embedded>> {
    let mut found = lto::embedded(bytes).about(path)?;
    for (_, file, bytes) in members {
        found.extend(lto::embedded(bytes).about(file)?);
    }
    Ok(found)
}

#[derive(Default)]
pub struct Binary<'a> {
    /// For a file in a wheel, `wheel(file)`.
    pub path: PathBuf,
    pub size: u64,
    pub units: Vec<Unit<'a>>,
    bytes: &'a [u8],
    /// Where `bytes` are a mapped file.
    map: Option<&'a Mmap>,
    has_named_sources: bool,
}

impl<'a> Binary<'a> {
    pub fn scan(
        path: &Path,
        bytes: &'a [u8],
        members: &'a [(Member, PathBuf, Mmap)],
        embedded: &'a [Embedded],
    ) -> InspectResult<Self> {
        let has_units = !archive::is_thin(bytes) && !lto::is_host_bitcode(bytes);
        let units = if has_units { scan(bytes).about(path)? } else { Vec::new() };
        let mut binary =
            Self { path: path.to_owned(), size: bytes.len() as u64, units, bytes, ..Self::default() };
        for (member, file, bytes) in members {
            binary.size += bytes.len() as u64;
            for mut unit in if is_container(bytes) { scan(bytes).about(file)? } else { Vec::new() } {
                unit.member = Some(String::from_utf8_lossy(member.name).into_owned());
                binary.units.push(unit);
            }
        }
        for code in embedded {
            binary.units.extend(code.units().about(path)?);
        }
        binary.units.sort_by_key(|unit| if members.is_empty() { unit.offset } else { 0 });
        Ok(binary)
    }

    /// Finds out where the units came from, which takes decompressing an image of each.
    pub fn name_sources(&mut self) {
        if !std::mem::replace(&mut self.has_named_sources, true) {
            name_sources(self.bytes, &mut self.units);
            self.units.iter().for_each(|unit| self.release(unit));
        }
    }

    /// Gives back the memory that reading a unit has taken, so that a library of gigabytes is never all in memory.
    pub fn release(&self, unit: &Unit) {
        if let Some(map) = self.map.filter(|map| unit.offset.saturating_add(unit.size) <= map.len() as u64) {
            // SAFETY: the map is a read-only view of a file, so a page that is dropped comes back as it was.
            let _ = unsafe {
                map.unchecked_advise_range(
                    UncheckedAdvice::DontNeed,
                    unit.offset as usize,
                    unit.size as usize,
                )
            };
        }
    }
}

/// Calls `visit` with each file that has GPU code in a file, a folder or a wheel, or else once with
/// the input itself and no units. One bad file does not hide the others: errors are added to `errors`.
pub fn walk(
    path: &Path,
    errors: &mut Vec<InspectError>,
    visit: &mut dyn FnMut(&mut Binary) -> InspectResult<()>,
) {
    let errors_before = errors.len();
    let mut walker = Walker { visit, errors, visited: false, seen: HashSet::new() };
    walker.attempt(|walker| if path.is_dir() { walker.folder(path) } else { walker.file(path) });
    if !walker.visited && walker.errors.len() == errors_before {
        let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
        walker.attempt(|walker| {
            (walker.visit)(&mut Binary { path: path.to_owned(), size, ..Binary::default() })
        });
    }
}

struct Walker<'a> {
    visit: &'a mut dyn FnMut(&mut Binary) -> InspectResult<()>,
    errors: &'a mut Vec<InspectError>,
    visited: bool,
    /// By device and inode, because a library usually has several names.
    seen: HashSet<(u64, u64)>,
}

fn head(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HEAD_SIZE).read_to_end(&mut head).map(|_| head)
}

/// Whether a file that was found, and not named, is one to look into.
fn is_wanted(name: &Path, head: &[u8]) -> bool {
    let is = |magic: &[u8], extension: &str| {
        head.starts_with(magic) && name.extension().is_some_and(|end| end == extension)
    };
    is_container(head) || is(ZIP_MAGIC, "whl") || is(bitcode::MAGIC, "o")
}

impl Walker<'_> {
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> InspectResult<()>) {
        let result = step(self);
        self.errors.extend(result.err());
    }

    fn found(&mut self, mut binary: Binary) -> InspectResult<()> {
        self.visited |= !binary.units.is_empty();
        if binary.units.is_empty() { Ok(()) } else { (self.visit)(&mut binary) }
    }

    /// Links to files are followed. Links to folders are not, since they may form a loop.
    fn folder(&mut self, path: &Path) -> InspectResult<()> {
        let mut entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>).about(path)?;
        entries.sort_by_cached_key(|entry| (entry.path().is_symlink(), entry.file_name()));
        for entry in entries {
            let path = entry.path();
            self.attempt(|walker| match fs::metadata(&path) {
                Ok(metadata) if metadata.is_dir() && !path.is_symlink() => walker.folder(&path),
                Ok(metadata)
                    if metadata.is_file() && walker.seen.insert((metadata.dev(), metadata.ino())) =>
                {
                    let head = File::open(&path).and_then(|mut file| head(&mut file)).about(&path)?;
                    if is_wanted(&path, &head) { walker.file(&path) } else { Ok(()) }
                }
                Err(error) if !path.is_symlink() => Err(InspectError::about(&path, error)),
                _ => Ok(()),
            });
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> InspectResult<()> {
        let bytes = map(path)?;
        if bytes.starts_with(ZIP_MAGIC) {
            return self.wheel(path, &bytes, 0, &mut { MAX_WHEEL_SIZE });
        }
        let members = thin_members(path, &bytes)?;
        let embedded = embedded(path, &bytes, &members)?;
        self.found(Binary { map: Some(&bytes), ..Binary::scan(path, &bytes, &members, &embedded)? })
    }

    fn wheel(&mut self, path: &Path, bytes: &[u8], depth: usize, allowance: &mut u64) -> InspectResult<()> {
        let at = |offset: u64, cause: String| {
            InspectError::about(path, fatcc_container::FormatError::new(offset, cause))
        };
        let damaged = |offset: u64, cause: &dyn std::error::Error| {
            at(offset, format!("truncated or damaged wheel: {cause}"))
        };
        if depth == MAX_NESTING {
            return Err(at(0, format!("wheels are nested beyond the limit of {MAX_NESTING}")));
        }
        // A wheel's directory is at its end.
        let mut wheel =
            ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(bytes.len() as u64, &error))?;
        let directory = wheel.central_directory_start();
        let too_large =
            || at(directory, format!("it would expand beyond the limit of {} GiB", MAX_WHEEL_SIZE >> 30));
        for index in 0..wheel.len() {
            let mut file = wheel.by_index(index).map_err(|error| damaged(directory, &error))?;
            let (name, start, size) =
                (Path::new(OsStr::from_bytes(file.name_raw())).to_owned(), file.header_start(), file.size());
            let mut contents = head(&mut file).map_err(|error| damaged(start, &error))?;
            if !is_wanted(&name, &contents) || archive::is_thin(&contents) {
                continue;
            } else if size > MAX_EXPANDED_SIZE {
                let (name, limit) = (name.display(), MAX_EXPANDED_SIZE >> 30);
                return Err(at(
                    start,
                    format!("{name} would expand to {size} bytes, beyond the limit of {limit} GiB"),
                ));
            }
            *allowance = allowance.checked_sub(size).ok_or_else(too_large)?;
            // Reading past the end makes the reader compare its checksum.
            file.take(size + 1).read_to_end(&mut contents).map_err(|error| damaged(start, &error))?;
            let inner = PathBuf::from(format!("{}({})", path.display(), name.display()));
            if contents.len() as u64 != size {
                return Err(at(
                    start,
                    format!("damaged wheel: {} is not of the size that is recorded", name.display()),
                ));
            } else if contents.starts_with(ZIP_MAGIC) {
                self.wheel(&inner, &contents, depth + 1, allowance)?;
            } else {
                self.attempt(|walker| {
                    walker.found(Binary::scan(&inner, &contents, &[], &embedded(&inner, &contents, &[])?)?)
                });
            }
        }
        Ok(())
    }
}
