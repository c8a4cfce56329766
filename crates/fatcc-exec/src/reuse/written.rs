//! The files that a step writes among the user's, and putting them there again as the tool would.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use fatcc_cache::{Effect, Manner, Roots, bytes_of, entry, folder_of, path_of};
use fatcc_headers::depfile::{DepfileLayout, Rule};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// All but the contents of one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    /// With roots hidden. `None` is the output that the command names.
    path: Option<ByteBuf>,
    manner: Manner,
    is_executable: bool,
    /// Whether it is a depfile that is kept as a rule with roots hidden. The names decide where its lines break.
    is_rule: bool,
}

/// How the files of one command are named and laid out.
pub(crate) struct Setting<'a> {
    pub roots: &'a Roots,
    pub named_output: Option<&'a Path>,
    pub layout: Option<DepfileLayout>,
}

impl Written {
    /// With what to keep of its contents.
    pub(crate) fn of(Effect { path, manner }: &Effect, setting: &Setting<'_>) -> Option<(Self, Vec<u8>)> {
        let (contents, is_program) = match manner {
            Manner::Remove => (Vec::new(), false),
            _ => (fs::read(path).ok()?, is_executable(path)),
        };
        let rule = setting.layout.and_then(|layout| Rule::read(&contents, layout));
        let rule = rule.map(|Rule { targets, files, has_phony_rules }| {
            let [targets, files] = [targets, files]
                .map(|names| names.iter().map(|name| setting.roots.hide(name)).collect::<Vec<_>>());
            entry::encode(&(targets, files, has_phony_rules))
        });
        let is_named = setting.named_output.is_some_and(|output| bytes_of(output) == bytes_of(path));
        let path = (!is_named).then(|| setting.roots.hide(bytes_of(path)).into());
        Some((
            Self { path, manner: *manner, is_executable: is_program, is_rule: rule.is_some() },
            rule.unwrap_or(contents),
        ))
    }

    /// `None` if the tool must run after all.
    pub(crate) fn restore(&self, kept: &[u8], setting: &Setting<'_>) -> Option<Effect> {
        let path = match &self.path {
            Some(hidden) => path_of(&setting.roots.reveal(hidden)).to_owned(),
            None => setting.named_output?.to_owned(),
        };
        let depfile = if self.is_rule { Some(depfile(kept, setting)?) } else { None };
        write(&path, self.manner, self.is_executable, depfile.as_deref().unwrap_or(kept)).ok()?;
        Some(Effect { path, manner: self.manner })
    }
}

/// Puts a file that is no program in place, as a tool of this manner would.
pub fn write_as_tool(path: &Path, manner: Manner, contents: &[u8]) -> io::Result<()> {
    write(path, manner, false, contents)
}

fn write(path: &Path, manner: Manner, is_executable: bool, contents: &[u8]) -> io::Result<()> {
    let found = path.symlink_metadata().ok();
    match manner {
        _ if keeps_file(path, manner) => fs::write(path, contents),
        // Each tool has its own way with a link or a device.
        _ if found.as_ref().is_some_and(|found| !found.is_file()) => Err(io::ErrorKind::Unsupported.into()),
        Manner::Remove => found.map_or(Ok(()), |_| fs::remove_file(path)),
        _ => {
            let mut file = new_file_beside(path, is_executable)?;
            file.write_all(contents)?;
            Ok(file.persist(path).map(drop)?)
        }
    }
}

fn depfile(kept: &[u8], setting: &Setting<'_>) -> Option<Vec<u8>> {
    let (targets, files, has_phony_rules): (Vec<Vec<u8>>, Vec<Vec<u8>>, bool) = entry::decode(kept)?;
    let reveal = |names: &[Vec<u8>]| Vec::from_iter(names.iter().map(|name| setting.roots.reveal(name)));
    let rule = Rule { targets: reveal(&targets), files: reveal(&files), has_phony_rules };
    // `-MT` leaves a target as it is, and `-MQ` quotes it.
    let is_in_doubt = |(hidden, shown): (&Vec<u8>, &Vec<u8>)| {
        hidden != shown && fatcc_headers::depfile::quote_for_make(shown) != *shown
    };
    (!targets.iter().zip(&rule.targets).any(is_in_doubt)).then_some(rule.write(setting.layout?))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.mode() & 0o111 != 0)
}

/// Whether a tool of this manner would write into the file that is there, which so keeps its mode and its other names.
pub(crate) fn keeps_file(path: &Path, manner: Manner) -> bool {
    path.metadata().is_ok_and(|found| {
        manner == Manner::Overwrite || (manner == Manner::ReplaceUnlessEmpty && found.len() == 0)
    })
}

/// A file that is made in its final folder gets that folder's group and default ACL.
pub fn new_file_beside(path: &Path, is_executable: bool) -> io::Result<tempfile::NamedTempFile> {
    let mode = Permissions::from_mode(if is_executable { 0o777 } else { 0o666 });
    tempfile::Builder::new().prefix(".fatcc-").permissions(mode).tempfile_in(folder_of(path))
}
