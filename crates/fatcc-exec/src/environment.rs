//! The variables that fatcc was started with. Tools get these, and keys are made of them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, process};

use bstr::ByteSlice;
use fatcc_cache::{Roots, bytes_of, path_of};

use crate::tool::{Influence, Tool};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

#[derive(Clone, Debug, Default)]
pub struct Environment(pub Arc<BTreeMap<OsString, OsString>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub set: Vec<(OsString, OsString)>,
    /// What goes before `PATH`, with its last `:`.
    pub path_prefix: OsString,
}

impl Environment {
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn search_path(&self) -> &OsStr {
        self.get("PATH").unwrap_or_default()
    }

    pub fn search_path_of(&self, overrides: &Overrides) -> OsString {
        OsString::from_iter([&overrides.path_prefix, self.search_path()])
    }

    pub fn temporary_folder(&self) -> &Path {
        self.get("TMPDIR").map_or(Path::new("/tmp"), Path::new)
    }

    /// The shell's name for the working folder, if it has one that leads there.
    pub fn shells_folder(&self) -> Option<PathBuf> {
        let name = Path::new(self.get("PWD")?);
        (name.is_absolute() && name.canonicalize().ok()? == Path::new(".").canonicalize().ok()?)
            .then(|| name.to_owned())
    }

    pub fn give_to<'c>(&self, command: &'c mut process::Command) -> &'c mut process::Command {
        command.env_clear().envs(self.0.iter())
    }

    /// Those of some variables that a command gets, and that have one of these influences.
    pub(crate) fn values<'a>(
        &'a self,
        variables: impl Iterator<Item = (Influence, &'static str)>,
        influences: &[Influence],
        overrides: &'a Overrides,
    ) -> BTreeMap<&'static str, &'a OsStr> {
        let set = |name: &str| {
            overrides.set.iter().rfind(|(set, _)| set == name).map(|(_, value)| value.as_os_str())
        };
        let names = variables.filter(|(influence, _)| influences.contains(influence));
        names.filter_map(|(_, name)| Some((name, set(name).or_else(|| self.get(name))?))).collect()
    }

    /// As words for a key, those that can change more than the looks of a message.
    pub fn for_key(
        &self,
        variables: impl Iterator<Item = (Influence, &'static str)>,
        overrides: &Overrides,
        roots: &Roots,
    ) -> Vec<Vec<u8>> {
        let mut all =
            self.values(variables, &[Influence::Result, Influence::Places, Influence::Hidden], overrides);
        all.extend((!overrides.path_prefix.is_empty()).then_some(("PATH", &*overrides.path_prefix)));
        all.iter()
            .map(|(&name, &value)| {
                (
                    name,
                    if name == LIBRARY_PATH {
                        folders_with_libraries(value)
                    } else {
                        bytes_of(value).to_vec()
                    },
                )
            })
            .map(|(name, value)| [name.as_bytes(), b"=", &roots.hide_in_text(&value)].concat())
            .collect()
    }

    /// Whether any makes the tool do what its command does not show.
    pub fn steers_unseen(&self, tool: Tool) -> bool {
        !self.values(tool.variables(), &[Influence::Hidden], &Overrides::default()).is_empty()
    }

    /// Those that a farm's worker gets; `None` if one is not text, or would be of no use there.
    pub(crate) fn for_worker(&self, tool: Tool, overrides: &Overrides) -> Option<Vec<(String, String)>> {
        (!self.steers_unseen(tool)).then_some(())?;
        let all = self.values(tool.variables(), &[Influence::Result], overrides).into_iter();
        all.map(|(name, value)| Some((name.to_owned(), value.to_str()?.to_owned()))).collect()
    }
}

/// The list without the folders in which the loader can find nothing. Cargo adds some of its target folder for each build script.
fn folders_with_libraries(list: &OsStr) -> Vec<u8> {
    // No tool asks for one of Cargo's libraries, whose names end in a hash.
    let is_of_rust = |name: &[u8]| {
        let hash = name.strip_suffix(b".so").and_then(|stem| stem.rsplit_str("-").next());
        hash.is_some_and(|hash| hash.len() == 16 && hash.iter().all(u8::is_ascii_hexdigit))
    };
    // The loader also looks in folders with names such as these.
    let may_hold_one = |name: &[u8]| {
        ["glibc-hwcaps", "tls", "haswell", "x86_64", "aarch64"].iter().any(|own| name == own.as_bytes())
    };
    let may_serve = |folder: &[u8], name: &[u8]| {
        (name.contains_str(".so") && !(folder.ends_with(b"/deps") && is_of_rust(name))) || may_hold_one(name)
    };
    let matters = |folder: &&[u8]| match fs::read_dir(path_of(folder)) {
        _ if !folder.starts_with(b"/") || folder.find_byteset("$;").is_some() => true,
        Ok(mut entries) => {
            entries.any(|entry| entry.map_or(true, |entry| may_serve(folder, bytes_of(&entry.file_name()))))
        }
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    };
    bstr::join(":", bytes_of(list).split_str(":").filter(matters))
}
