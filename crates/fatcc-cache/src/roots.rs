//! Folders whose place must not matter: toolchains, checkouts under a prefix map, and the working folder.

use std::env;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::text::is_within;
use crate::{bytes_of, path_of};

const WORKING_FOLDER: &[u8] = b"\0.\0";

/// A folder, and the marker that stands for it. No path can hold a marker.
///
/// A result that depends on where the folder is keeps this as a tie.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    #[serde(with = "serde_bytes")]
    marker: Vec<u8>,
    #[serde(with = "serde_bytes")]
    folder: Vec<u8>,
}

impl Root {
    fn new(name: &str, folder: &Path) -> Self {
        // A compiler may go by the real path, which therefore must be the same.
        let real = folder.canonicalize().ok().filter(|real| real != folder).unwrap_or_default();
        let marker = [b"\0", name.as_bytes(), bytes_of(&real), b"\0"].concat();
        Self { marker, folder: bytes_of(folder).trim_end_with(|end| end == '/').to_vec() }
    }

    pub fn folder(&self) -> &Path {
        path_of(&self.folder)
    }

    pub(crate) fn is_working_folder(&self) -> bool {
        self.marker == WORKING_FOLDER
    }

    pub(crate) fn reveal(&self, path: &[u8]) -> Vec<u8> {
        path.strip_prefix(&self.marker[..])
            .map_or_else(|| path.to_vec(), |rest| [&self.folder, rest].concat())
    }

    /// Tools escape odd characters, and gcc makes one name of a path by turning `/` into `#`.
    fn is_named_in(&self, text: &[u8]) -> bool {
        let runs = self.folder.split(|byte| !byte.is_ascii_alphanumeric() && !b"/._-+".contains(byte));
        let plain = runs.max_by_key(|run| run.len()).unwrap_or_default();
        text.contains_str(plain) || text.contains_str(plain.replace("/", "#"))
    }
}

/// Turns paths below some folders into a form that is the same on every machine, and back.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// The longest folder comes first.
    named: Vec<Root>,
    /// Unless a named root holds it.
    working_folder: Option<Root>,
}

impl Roots {
    /// Roots from their names and folders, and the working folder.
    pub fn new(named: &[(String, PathBuf)]) -> Self {
        let mut named: Vec<Root> = named.iter().map(|(name, folder)| Root::new(name, folder)).collect();
        named.retain(|root| !root.folder.is_empty());
        named.sort_by_key(|root| std::cmp::Reverse(root.folder.len()));
        let folder = bytes_of(&env::current_dir().unwrap_or_default()).to_vec();
        let is_held = named.iter().any(|root| is_within(&folder, &root.folder));
        Self { named, working_folder: (!is_held).then(|| Root { marker: WORKING_FOLDER.into(), folder }) }
    }

    /// A path with a marker for the named root that it lies in.
    pub fn hide(&self, path: &[u8]) -> Vec<u8> {
        hidden_by(self.named.iter().find(|root| is_within(path, &root.folder)), path)
    }

    /// The same for every path in text whose form is not known, such as a message or a variable.
    pub fn hide_in_text(&self, text: &[u8]) -> Vec<u8> {
        self.named.iter().fold(text.to_vec(), |text, Root { marker, folder }| {
            if text.len() < folder.len() {
                return text;
            }
            let mut hidden = Vec::new();
            let mut copied = 0;
            for start in text.find_iter(folder) {
                // /src is no root of /src2.
                if text.get(start + folder.len()).is_none_or(|next| b"/=".contains(next)) {
                    hidden.extend([&text[copied..start], marker].concat());
                    copied = start + folder.len();
                }
            }
            if copied == 0 { text } else { [&hidden, &text[copied..]].concat() }
        })
    }

    pub(crate) fn holding(&self, path: &[u8]) -> Option<&Root> {
        self.each().find(|root| is_within(path, &root.folder))
    }

    /// A path with a marker for the root that it lies in, be that the working folder.
    pub(crate) fn hide_path(&self, path: &[u8]) -> Vec<u8> {
        hidden_by(self.holding(path), path)
    }

    /// `text` with this machine's folder for each marker.
    pub fn reveal(&self, text: &[u8]) -> Vec<u8> {
        let mut revealed = Vec::with_capacity(text.len() + 64);
        let mut rest = text;
        while let Some(start) = rest.find_byte(0) {
            let root = self.each().find(|root| rest[start..].starts_with(&root.marker));
            let (skipped, shown) = root.map_or((1, &[0][..]), |root| (root.marker.len(), &root.folder));
            revealed.extend_from_slice(&rest[..start]);
            revealed.extend_from_slice(shown);
            rest = &rest[start + skipped..];
        }
        revealed.extend_from_slice(rest);
        revealed
    }

    /// The same, with `...` for a root that is none here, and for the temporary folder.
    pub fn for_people(&self, text: &[u8]) -> String {
        let revealed = self.reveal(text);
        let mut parts = Vec::from_iter(revealed.split_str("\0"));
        if parts.len() % 2 == 1 {
            parts = parts.into_iter().step_by(2).collect();
        }
        String::from_utf8_lossy(&bstr::join("...", parts)).into_owned()
    }

    pub fn named_in(&self, output: &[u8]) -> Vec<Root> {
        self.each().filter(|root| root.is_named_in(output)).cloned().collect()
    }

    /// Every root, for an output that cannot be searched.
    pub fn all(&self) -> Vec<Root> {
        self.each().cloned().collect()
    }

    /// The working folder, unless a named root holds it.
    pub fn working_folder(&self) -> Option<&Root> {
        self.working_folder.as_ref()
    }

    /// Whether a root lies further down in this folder.
    pub(crate) fn lie_below(&self, folder: &[u8]) -> bool {
        self.each().any(|root| root.folder != folder && is_within(&root.folder, folder))
    }

    /// One of these ties whose root is elsewhere here.
    pub(crate) fn moved<'a>(&self, ties: &'a [Root]) -> Option<&'a Path> {
        ties.iter().find(|&tie| !self.each().any(|root| root == tie)).map(Root::folder)
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = &Root> {
        self.named.iter()
    }

    fn each(&self) -> impl Iterator<Item = &Root> {
        self.named.iter().chain(&self.working_folder)
    }
}

fn hidden_by(root: Option<&Root>, path: &[u8]) -> Vec<u8> {
    root.map_or_else(|| path.to_vec(), |root| [&root.marker, &path[root.folder.len()..]].concat())
}
