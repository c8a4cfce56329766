//! A path that a step found something at, and what that was.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::stamp::Inode;
use crate::text::split;
use crate::{Digest, Files, Key, Roots, Stamp, bytes_of};

/// How much of a path's state a step can have learnt. Its kind, and the target of a link, always count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Question {
    pub contents: Option<ContentsAsked>,
    pub date: bool,
    pub inode: bool,
    pub mode: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ContentsAsked {
    /// The bytes of a file, or the names in a folder.
    Whole,
    /// Where the dynamic loader's index has the libraries of these names. The rest changes with any installation.
    PlacesOf(Vec<ByteBuf>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum FileKind {
    /// A link leads nowhere.
    Nothing,
    Folder,
    File,
    /// A device, a pipe or a socket.
    Special,
}

/// One look at a path, without reading it.
pub(crate) struct Look {
    pub link: Option<Vec<u8>>,
    /// Of what it leads to.
    pub metadata: Option<Metadata>,
}

impl Look {
    /// `None` if the path is not there at all.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        Some(match found.is_symlink() {
            true => Self {
                link: Some(bytes_of(&fs::read_link(path).ok()?).to_vec()),
                metadata: path.metadata().ok(),
            },
            false => Self { link: None, metadata: Some(found) },
        })
    }

    pub(crate) fn kind(&self) -> FileKind {
        match &self.metadata {
            None => FileKind::Nothing,
            Some(found) if found.is_dir() => FileKind::Folder,
            Some(found) if found.is_file() => FileKind::File,
            Some(_) => FileKind::Special,
        }
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        self.metadata.as_ref().map(Stamp::from_metadata)
    }

    pub(crate) fn is_executable(&self) -> bool {
        self.metadata.as_ref().is_some_and(|found| found.is_file() && found.mode() & 0o111 != 0)
    }
}

/// All of the answer to a [`Question`] but the contents.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Outside {
    /// With roots hidden.
    link: Option<ByteBuf>,
    pub kind: FileKind,
    is_executable: bool,
    date_and_size: Option<(i64, u64)>,
    inode: Option<Inode>,
}

impl Outside {
    pub(crate) fn of(look: &Look, question: &Question, roots: &Roots) -> Self {
        Self {
            link: look.link.as_ref().map(|target| roots.hide(target).into()),
            kind: look.kind(),
            is_executable: question.mode && look.is_executable(),
            date_and_size: look
                .stamp()
                .filter(|_| question.date)
                .map(|stamp| (stamp.modified_second(), stamp.size)),
            inode: look.stamp().filter(|_| question.inode).map(|stamp| stamp.inode),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FoundPath {
    /// As the step spelled it, with its root hidden.
    #[serde(with = "serde_bytes")]
    pub path: Vec<u8>,
    pub question: Question,
    pub outside: Outside,
    pub digest: Option<Digest>,
    /// A short cut: while the stamp is the same, so is the digest.
    pub stamp: Option<Stamp>,
}

impl ContentsAsked {
    /// `None` if they cannot be read.
    pub(crate) fn digest(&self, path: &Path, kind: FileKind, files: &Files<'_>) -> Option<Digest> {
        match self {
            Self::Whole if kind == FileKind::Folder => {
                let names = fs::read_dir(path).ok()?.map(|entry| Some(entry.ok()?.file_name()));
                let mut names = names.collect::<Option<Vec<_>>>()?;
                names.sort();
                Some(Key::new("folder").fields("name", names.iter().map(bytes_of)).finish())
            }
            Self::Whole => files.digest(path),
            Self::PlacesOf(names) => {
                let index = fs::read(path).ok()?;
                let is_wanted =
                    |text: &&[u8]| text.starts_with(b"/") && names.iter().any(|name| name == split(text).1);
                let mut places: Vec<&[u8]> = index.split_str("\0").filter(is_wanted).collect();
                places.sort();
                Some(Key::new("libraries").fields("place", places).finish())
            }
        }
    }
}
