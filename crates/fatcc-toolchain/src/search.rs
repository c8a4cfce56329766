//! The places where tools are looked for.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Flag(&'static str),
    Variable(&'static str),
    /// The search found it, for this reason.
    Search(&'static str),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(name) | Self::Variable(name) => write!(f, "named by {name}"),
            Self::Search(reason) => f.write_str(reason),
        }
    }
}

pub struct Search<'a> {
    pub variables: &'a dyn Fn(&str) -> Option<OsString>,
    /// The folder that holds `usr`, `opt` and `sys`.
    pub root: PathBuf,
    /// A private folder for links that show a toolkit to clang in the layout that it expects.
    pub views: Option<PathBuf>,
    pub clang: Option<PathBuf>,
    /// A folder to read in place of the kernel's list of AMD's GPUs.
    pub kfd_topology: Option<PathBuf>,
}

impl<'a> Search<'a> {
    pub fn new(variables: &'a dyn Fn(&str) -> Option<OsString>) -> Self {
        Self { variables, root: "/".into(), views: None, clang: None, kfd_topology: None }
    }

    /// A variable that is set and not empty.
    pub(crate) fn path_in(&self, variable: &str) -> Option<PathBuf> {
        (self.variables)(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub(crate) fn folders_in(&self, variable: &str) -> Vec<PathBuf> {
        env::split_paths(&(self.variables)(variable).unwrap_or_default()).collect()
    }

    /// The path that a flag gives, or else the first of `variables` that is set.
    pub(crate) fn named(
        &self,
        (flag, value): (&'static str, Option<&Path>),
        variables: &[&'static str],
    ) -> Option<(PathBuf, Origin)> {
        let from_variable =
            || variables.iter().find_map(|&name| Some((self.path_in(name)?, Origin::Variable(name))));
        value.map(|path| (path.to_owned(), Origin::Flag(flag))).or_else(from_variable)
    }

    pub fn program(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        let name = Path::new(&name);
        if name.components().count() > 1 {
            return is_program(name).then(|| name.to_owned());
        }
        self.folders_in("PATH").into_iter().map(|folder| folder.join(name)).find(|path| is_program(path))
    }

    /// The installation that a program on `PATH` belongs to: the parent of its real `bin`.
    pub(crate) fn prefix_of(&self, program: &str) -> Option<PathBuf> {
        Some(self.program(program)?.canonicalize().ok()?.parent()?.parent()?.to_owned())
    }
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The entries of `folder` named `<prefix><version>`, newest first.
pub(crate) fn versioned(folder: &Path, prefix: &str) -> Vec<(Vec<u32>, PathBuf)> {
    let version = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let numbers = name.to_str()?.strip_prefix(prefix)?.split('.').map(|part| part.parse().ok());
        Some((numbers.collect::<Option<Vec<u32>>>()?, entry.path()))
    };
    let mut found: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(version).collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

pub(crate) fn holding<P: AsRef<Path>>(root: &Path, candidates: &[P], file: &str) -> Option<PathBuf> {
    candidates.iter().map(|folder| root.join(folder)).find(|folder| folder.join(file).exists())
}

/// The number that a `#define` near the top of a header gives to `name`.
pub(crate) fn defined_number(header: &Path, name: &str) -> Option<u32> {
    let mut start = Vec::new();
    File::open(header).ok()?.take(64 << 10).read_to_end(&mut start).ok()?;
    String::from_utf8_lossy(&start).lines().find_map(|line| {
        let mut words = line.split_ascii_whitespace();
        (words.next()? == "#define" && words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

/// Debian's folder for this machine's libraries.
pub(crate) fn multiarch() -> String {
    format!("lib/{}-linux-gnu", env::consts::ARCH)
}
