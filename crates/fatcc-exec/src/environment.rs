//! The variables that fatcc was started with. Tools get these, and keys are made of them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;

use fatcc_cache::{Roots, bytes_of};

use crate::tool::{Influence, Tool};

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
            .map(|(name, value)| [name.as_bytes(), b"=", &roots.hide_in_text(bytes_of(value))].concat())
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
