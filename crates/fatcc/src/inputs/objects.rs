//! The objects in a file: the file itself, or the members of an archive.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::BString;
use fatcc_cache::path_of;
use fatcc_container::archive;
use fatcc_inspect::map_file;
use memmap2::Mmap;

use crate::report::Result;

pub(crate) struct Objects {
    path: PathBuf,
    bytes: Mmap,
    /// `None` if the file is no archive.
    members: Option<Vec<MemberPlace>>,
}

struct MemberPlace {
    name: BString,
    /// `None` in a thin archive.
    range: Option<Range<usize>>,
}

impl Objects {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let bytes = map_file(path).map_err(|error| about(path, error))?;
        let place = |member: archive::Member<'_>| {
            let start = member.offset as usize;
            MemberPlace {
                name: member.name.into(),
                range: member.bytes.map(|bytes| start..start + bytes.len()),
            }
        };
        let members = archive::members(&bytes).map_err(|error| about(path, error))?;
        let members = members.map(|members| members.into_iter().map(place).collect());
        Ok(Self { path: path.to_owned(), bytes, members })
    }

    /// The number of each member, or a single `None` if the file is no archive.
    pub(crate) fn numbers(&self) -> Vec<Option<usize>> {
        self.members.as_ref().map_or(vec![None], |members| (0..members.len()).map(Some).collect())
    }

    /// The file that holds an object, which for a thin archive is not the archive.
    pub(crate) fn file_of(&self, number: Option<usize>) -> PathBuf {
        match self.member(number) {
            Some(MemberPlace { name, range: None }) => self.path.with_file_name("").join(path_of(name)),
            _ => self.path.clone(),
        }
    }

    /// Calls `read` with the bytes of one object, and names that object in any error.
    pub(crate) fn read<T>(&self, number: Option<usize>, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let Some(member) = self.member(number) else {
            if number.is_some() || self.members.is_some() {
                return Err(about(&self.path, "it has changed during the link; link again").into());
            }
            return read(&self.bytes).map_err(|error| about(&self.path, error).into());
        };
        let result = match &member.range {
            Some(range) => read(&self.bytes[range.clone()]),
            None => map_file(&self.file_of(number)).map_err(Into::into).and_then(|bytes| read(&bytes)),
        };
        result.map_err(|error| about(&self.path, format!("member {}: {error}", member.name)).into())
    }

    fn member(&self, number: Option<usize>) -> Option<&MemberPlace> {
        self.members.as_ref()?.get(number?)
    }
}

fn about(path: &Path, problem: impl Display) -> String {
    format!("'{}': {problem}", path.display())
}
