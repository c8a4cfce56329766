//! fatcc's settings, from variables, then the project's `fatcc.toml`, then the user's.

mod file;
mod keys;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fmt};

use self::file::{File, Found};
pub(crate) use self::keys::{KEYS, Shape, variable_of};

const FILE_NAME: &str = "fatcc.toml";

#[derive(Default)]
struct Files {
    project: Option<File>,
    user: Option<File>,
}

/// Like the environment, they are the same for all of a process.
static FILES: OnceLock<Files> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Variable,
    Project(&'static Path),
    User(&'static Path),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable => f.write_str("the environment"),
            Self::Project(path) | Self::User(path) => path.display().fmt(f),
        }
    }
}

/// Reads the files. Until then only variables count.
pub(crate) fn load() -> Result<(), String> {
    let folder = env::current_dir().unwrap_or_default();
    let in_config_folder =
        env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let users = in_config_folder
        .or_else(|| Some(env::home_dir()?.join(".config")))
        .map(|folder| folder.join("fatcc").join(FILE_NAME));
    let files = Files {
        project: first_of(folder.ancestors().map(|folder| folder.join(FILE_NAME)))?,
        user: first_of(users)?,
    };
    let _ = FILES.set(files);
    Ok(())
}

fn first_of(paths: impl IntoIterator<Item = PathBuf>) -> Result<Option<File>, String> {
    for path in paths {
        match file::read(&path)? {
            Found::File(file) => return Ok(Some(file)),
            Found::Nothing => {}
            Found::Foreign => {
                let _ = writeln!(
                    io::stderr(),
                    "fatcc: warning: '{}' belongs to another user, so it is not obeyed",
                    path.display()
                );
            }
        }
    }
    Ok(None)
}

/// The files that are obeyed, in the order of their rank.
pub(crate) fn files() -> impl Iterator<Item = (Origin, &'static File)> {
    let (project, user) =
        FILES.get().map_or((None, None), |files| (files.project.as_ref(), files.user.as_ref()));
    let project = project.map(|file| (Origin::Project(&file.path), file));
    project.into_iter().chain(user.map(|file| (Origin::User(&file.path), file)))
}

/// Each value that a variable has been given, in the order of their rank.
fn values(name: &str) -> impl Iterator<Item = (OsString, Origin)> {
    let in_files = files().filter_map(move |(origin, file)| Some((file.values.get(name)?.clone(), origin)));
    env::var_os(name).map(|value| (value, Origin::Variable)).into_iter().chain(in_files)
}

pub(crate) fn setting(name: &str) -> Option<(OsString, Origin)> {
    values(name).next()
}

/// Any variable, or what a file has in its place.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    setting(name).map(|(value, _)| value)
}

/// The code generator that a file gives one source, with that file, unless a variable chooses for all.
/// The source's own project comes first, wherever the build is. A file's rules outrank its own `codegen`.
pub(crate) fn codegen_for(source: &Path) -> Result<Option<(String, PathBuf)>, String> {
    const NAME: &str = "FATCC_CODEGEN";
    if env::var_os(NAME).is_some_and(|value| !value.is_empty()) {
        return Ok(None);
    }
    let source = source.canonicalize().unwrap_or_default();
    let is_loaded = |path: &PathBuf| files().any(|(_, file)| file.path == *path);
    let own = first_of(
        source.ancestors().skip(1).map(|folder| folder.join(FILE_NAME)).take_while(|path| !is_loaded(path)),
    )?;
    let choice = |file: &File| {
        let by_key = || file.values.get(NAME)?.to_str().filter(|name| !name.is_empty());
        Some((file.codegen_for(&source).or_else(by_key)?.to_owned(), file.path.clone()))
    };
    Ok(own.iter().find_map(choice).or_else(|| files().find_map(|(_, file)| choice(file))))
}

/// Whether only the project's file names the server in this variable. Anyone may have written that.
pub(crate) fn is_projects_server(url_variable: &str) -> bool {
    let mut all = values(url_variable);
    matches!(all.next(), Some((url, Origin::Project(_))) if !all.any(|(users, _)| users == url))
}

/// A variable as the client of a server sees it. A server that only the project names gets nothing of the user's.
pub(crate) fn variable_for_server(url_variable: &str, name: &str) -> Option<String> {
    let is_open = !is_projects_server(url_variable)
        || ["HTTPS_PROXY", "NO_PROXY"].iter().any(|proxy| name.eq_ignore_ascii_case(proxy));
    values(name).find(|(_, origin)| is_open || matches!(origin, Origin::Project(_)))?.0.into_string().ok()
}
