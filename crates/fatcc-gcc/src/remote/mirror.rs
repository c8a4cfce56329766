//! This machine's files below one folder of a worker, for a compiler that has no virtual file system.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_exec::{Cache, Environment, Worker};
use fatcc_headers::LineMarker;
use fatcc_tools::without_dots;

/// No real path has this name, so it can be told wherever it shows.
pub(super) const ROOT: &str = "__fatcc_root__";

pub(super) struct Mirror {
    /// What goes before a relative path. Its `/./` tells it from an absolute path into the working folder.
    pub working_folder: String,
    /// The name that gcc would give that folder here, if it can stand in a prefix map.
    pub name_here: Option<String>,
}

impl Mirror {
    /// `None` if the working folder's name cannot stand in a prefix map or a line marker.
    pub(super) fn new(environment: &Environment) -> Option<Self> {
        let folder = env::current_dir().ok()?.into_os_string().into_string().ok()?;
        let is_plain = folder != "/" && !folder.contains(['=', '"', '\\', '\n']);
        let name_here = environment
            .shells_folder()
            .map_or(Some(folder.clone()), |name| Some(name.to_str()?.to_owned()))
            .filter(|name| !name.contains('='));
        is_plain.then(|| Self { working_folder: format!("{ROOT}{folder}/./"), name_here })
    }

    /// The worker's name for a path of this machine.
    pub(super) fn there(&self, path: &str) -> String {
        format!("{}{path}", if path.starts_with('/') { ROOT } else { &self.working_folder })
    }

    /// Text from the worker, with this machine's names.
    pub(super) fn as_here(&self, text: &[u8]) -> Vec<u8> {
        text.replace(&self.working_folder, "").replace(ROOT, "")
    }

    /// The inputs that put each of `files` under its name. `None` if two differ and would have one place.
    pub(super) fn inputs(
        &self,
        files: &[(PathBuf, PathBuf)],
        worker: &Worker<'_>,
        cache: &Cache<'_>,
    ) -> Option<Vec<(String, PathBuf)>> {
        let quoted = quoted_by(files)?.into_iter().map(|file| (file.clone(), file));
        let mut inputs: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
        for (index, (name, mut file)) in files.iter().cloned().chain(quoted).enumerate() {
            if name != file {
                file = self.with_names_there(&file, worker.own_path(&format!("mirrored{index}")))?;
            }
            let name = PathBuf::from(self.there(name.to_str()?));
            // The way into a folder and out again is open only if the folder is there.
            for folder in
                name.ancestors().filter(|part| part.components().next_back() == Some(Component::ParentDir))
            {
                inputs.insert(place_of(folder.parent()?)?.join(".fatcc-folder"), "/dev/null".into());
            }
            let earlier = inputs.entry(place_of(&name)?).or_insert_with(|| file.clone());
            if *earlier != file && cache.files.digest(earlier)? != cache.files.digest(&file)? {
                return None;
            }
        }
        inputs
            .into_iter()
            .map(|(place, file)| Some((place.into_os_string().into_string().ok()?, file)))
            .collect()
    }

    /// A copy of a generated file whose line markers lead to the mirror, so that messages can quote what they name.
    fn with_names_there(&self, generated: &Path, copy: PathBuf) -> Option<PathBuf> {
        let mut text = Vec::new();
        for line in fs::read(generated).ok()?.lines_with_terminator() {
            match marked_name(line) {
                Some((start, name)) => text.extend(
                    [&line[..start], self.there(name).as_bytes(), &line[start + name.len()..]].concat(),
                ),
                None => text.extend(line),
            }
        }
        fs::write(&copy, text).ok().map(|()| copy)
    }
}

fn place_of(name: &Path) -> Option<PathBuf> {
    Some(without_dots(name).0).filter(|place| place.starts_with(ROOT))
}

/// Where the file's name begins in a line marker, and that name.
fn marked_name(line: &[u8]) -> Option<(usize, &str)> {
    let marker = LineMarker::parse(line).filter(LineMarker::is_file)?;
    Some((marker.name_offset, marker.name.to_str().ok()?))
}

/// The files that the line markers of generated files name. A generated file has another name there than here.
/// `None` if such a name has an escape.
pub(super) fn quoted_by(files: &[(PathBuf, PathBuf)]) -> Option<BTreeSet<PathBuf>> {
    let mut names = BTreeSet::new();
    for (_, generated) in files.iter().filter(|(name, file)| name != file) {
        names.extend(
            fs::read(generated).ok()?.lines().filter_map(marked_name).map(|(_, name)| name.to_owned()),
        );
    }
    let are_plain = !names.iter().any(|name| name.contains('\\'));
    are_plain.then(|| names.into_iter().map(PathBuf::from).filter(|file| file.is_file()).collect())
}
