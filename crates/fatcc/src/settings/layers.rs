//! Where a setting may come from: a variable, the project's `fatcc.toml`, or the user's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use fatcc_exec::{Environment, Severity};
use fatcc_remote::ServerAddress;

use super::file::{self, FileLookup, SettingsFile};
use super::folders;
use super::keys::{Codegen, variable_of};
use crate::report::Result;

const FILE_NAME: &str = "fatcc.toml";

pub(crate) struct Layers {
    pub environment: Environment,
    project: Option<SettingsFile>,
    user: Option<SettingsFile>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layer<'a> {
    Variable(&'a str),
    Project(&'a Path),
    User(&'a Path),
}

impl fmt::Display for Layer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(key) => f.write_str(&variable_of(key)),
            Self::Project(path) | Self::User(path) => path.display().fmt(f),
        }
    }
}

impl Layers {
    pub(super) fn load(environment: Environment) -> Result<Self> {
        let folder = env::current_dir().unwrap_or_default();
        let users =
            folders::of_user(&environment, "XDG_CONFIG_HOME", ".config").map(|folder| folder.join(FILE_NAME));
        Ok(Self {
            project: first_of(folder.ancestors().map(|folder| folder.join(FILE_NAME)))?,
            user: first_of(users)?,
            environment,
        })
    }

    /// Those that are obeyed, in the order of their rank.
    pub(crate) fn files(&self) -> impl Iterator<Item = (Layer<'_>, &SettingsFile)> {
        let project = self.project.iter().map(|file| (Layer::Project(&file.path), file));
        project.chain(self.user.iter().map(|file| (Layer::User(&file.path), file)))
    }

    /// Each value that a key has been given, in the order of their rank.
    pub(crate) fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (&'a OsStr, Layer<'a>)> {
        let in_files =
            self.files().filter_map(move |(layer, file)| Some((file.values.get(key)?.as_os_str(), layer)));
        self.environment
            .get(&variable_of(key))
            .map(|value| (value, Layer::Variable(key)))
            .into_iter()
            .chain(in_files)
    }

    /// An empty value stands for the default.
    fn value<'a>(&'a self, key: &'a str) -> Option<(&'a OsStr, Layer<'a>)> {
        self.values(key).next().filter(|(value, _)| !value.is_empty())
    }

    pub(super) fn path(&self, key: &str) -> Option<PathBuf> {
        self.value(key).map(|(value, _)| value.into())
    }

    /// `expected` says what `read` accepts.
    pub(super) fn read<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.value(key).map(|(value, layer)| meaning(key, value, layer, expected, read)).transpose()
    }

    /// Whether only the project's file names the server under this key. Anyone may have written that.
    pub(crate) fn is_projects_server(&self, key: &str) -> bool {
        let mut all = self.values(key);
        matches!(all.next(), Some((url, Layer::Project(_))) if !all.any(|(users, _)| users == url))
    }

    /// A server that only the project names gets nothing of the user's.
    pub(super) fn server(&self, key: &str, secret_key: &str) -> Result<Option<ServerAddress>> {
        let (name, is_projects) = (variable_of(key), self.is_projects_server(key));
        let url = self
            .read(key, "a URL", |text| Some(text.to_owned()))
            .map_err(|_| format!("{name} is not text"))?;
        let Some(url) = url else { return Ok(None) };
        // The names of options may be percent-encoded too.
        let mut options = url.split(['?', '&']).skip(1).filter_map(|option| option.split('=').next());
        if is_projects && options.any(|name| name.starts_with("client-") || name.contains('%')) {
            return Err(format!(
                "a project's fatcc.toml may not name a client certificate; set {name} yourself"
            )
            .into());
        }
        let secret =
            self.values(secret_key).find(|(_, layer)| !is_projects || matches!(layer, Layer::Project(_)));
        let is_shown = |name: &str| {
            !is_projects || ["HTTPS_PROXY", "NO_PROXY"].iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
        };
        let variables =
            self.environment.0.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        Ok(Some(ServerAddress {
            url,
            private_folder: None,
            secret: secret
                .and_then(|(text, _)| text.to_str())
                .filter(|text| !text.is_empty())
                .map(String::from),
            variables: variables
                .filter(|(name, _)| is_shown(name))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }))
    }

    /// What a file gives one source, unless a variable chooses for all. The source's own project comes first,
    /// wherever the build is. A file's rules outrank its own `codegen`.
    pub(super) fn codegen_for(&self, source: &Path) -> Result<Option<Codegen>> {
        const KEY: &str = "codegen";
        if let Some((_, Layer::Variable(_))) = self.value(KEY) {
            return Ok(None);
        }
        let source = source.canonicalize().unwrap_or_default();
        let is_loaded = |path: &PathBuf| self.files().any(|(_, file)| file.path == *path);
        let own = first_of(
            source
                .ancestors()
                .skip(1)
                .map(|folder| folder.join(FILE_NAME))
                .take_while(|path| !is_loaded(path)),
        )?;
        let choice = |file: &SettingsFile| {
            let by_key = file.values.get(KEY).filter(|name| !name.is_empty());
            let by_key = || {
                by_key.map(|name| {
                    meaning(KEY, name, Layer::Project(&file.path), Codegen::EXPECTED, Codegen::named)
                })
            };
            file.codegen_for(&source).map(Ok).or_else(by_key)
        };
        own.iter().find_map(choice).or_else(|| self.files().find_map(|(_, file)| choice(file))).transpose()
    }
}

fn meaning<T>(
    key: &str,
    value: &OsStr,
    layer: Layer<'_>,
    expected: &str,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<T> {
    let subject =
        if let Layer::Variable(_) = layer { layer.to_string() } else { format!("{layer}: '{key}'") };
    let meaning = value.to_str().and_then(|text| read(text.trim()));
    meaning.ok_or_else(|| format!("{subject} is '{}'; expected {expected}", value.display()).into())
}

fn first_of(paths: impl IntoIterator<Item = PathBuf>) -> Result<Option<SettingsFile>> {
    for path in paths {
        match file::read(&path)? {
            FileLookup::File(file) => return Ok(Some(file)),
            FileLookup::Nothing => {}
            FileLookup::Foreign => Severity::Warning
                .of(format!("'{}' belongs to another user, so it is not obeyed", path.display()))
                .print(false),
        }
    }
    Ok(None)
}
