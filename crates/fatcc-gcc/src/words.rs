//! The little that must be read from any command line of gcc. Observation sees to the rest.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::Unsuited;
use fatcc_options::Language;

/// The beginnings of flags whose effect comes from no file.
const UNOBSERVABLE: [(&str, &[&str]); 3] = [
    ("a compiler plugin", &["-fplugin", "-fpass-plugin", "-load"]),
    ("a random id", &["-fuse-cuid=random"]),
    (
        REPORT,
        &["-###", "--version", "--verbose", "--help", "-time", "-ftime-", "-fmem-report", "-fproc-stat"],
    ),
];
const REPORT: &str = "a report on the compile itself";

/// The arguments, with those of response files in their place.
pub struct Words(pub Vec<OsString>);

impl Words {
    pub fn expand(args: &[OsString]) -> Result<Self, &'static str> {
        fatcc_options::response_file::expand(args.to_vec())
            .map(Self)
            .or(Err("a response file cannot be read"))
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.0.iter().any(|word| flags.iter().any(|flag| word == flag))
    }

    pub fn any_begins_with(&self, starts: &[&str]) -> bool {
        self.0.iter().any(|word| starts.iter().any(|start| bytes_of(word).starts_with(start.as_bytes())))
    }

    pub fn check_observable(&self) -> Result<(), Unsuited> {
        for word in self.0.iter().map(|word| word.to_string_lossy()) {
            let listed =
                UNOBSERVABLE.iter().find(|(_, starts)| starts.iter().any(|start| word.starts_with(start)));
            let reason = match (&*word, listed) {
                ("-", _) => return Err("it uses standard input or output".into()),
                ("-v" | "-Q", _) => REPORT,
                (_, Some((reason, _))) => reason,
                _ => continue,
            };
            return Err(Unsuited { reason, flag: Some(word.into_owned()) });
        }
        Ok(())
    }

    /// The words that name files and are no outputs. Keying on their contents only keeps more versions of them.
    fn files(&self) -> impl Iterator<Item = &Path> {
        let previous = [None].into_iter().chain(self.0.iter().map(|word| word.to_str()));
        let is_value = |flag: Option<&str>| {
            matches!(flag, Some("-o" | "-MF" | "-MT" | "-MQ" | "-include" | "-imacros" | "--output-file"))
        };
        let named = self
            .0
            .iter()
            .zip(previous)
            .filter(move |(word, flag)| !is_value(*flag) && !bytes_of(word).starts_with(b"-"));
        named.map(|(word, _)| Path::new(word))
    }

    pub fn sources(&self) -> Vec<PathBuf> {
        let is_source = |path: &&Path| {
            (self.any_begins_with(&["-x"]) || Language::of_file(path) != Language::Linker) && path.is_file()
        };
        self.files().filter(is_source).map(Path::to_owned).collect()
    }

    pub(crate) fn precompiles(&self) -> bool {
        self.has(&["c-header", "c++-header", "-xc-header", "-xc++-header"])
    }

    pub(crate) fn has_gpu_source(&self) -> bool {
        let is_named =
            self.0.windows(2).any(|pair| pair[0] == "-x" && (pair[1] == "cuda" || pair[1] == "hip"));
        is_named
            || self.has(&["-xcuda", "-xhip"])
            || self.files().any(|file| matches!(Language::of_file(file), Language::Gpu(_)))
    }

    pub(crate) fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let is_inside = |path: &&Path| {
            std::path::absolute(path).is_ok_and(|path| path.starts_with(folder) && path.is_file())
        };
        self.files().filter(is_inside).map(Path::to_owned).collect()
    }

    /// The folders that `-ffile-prefix-map` keeps out of the output, each under the name that takes its place.
    pub fn roots(&self) -> Vec<(String, PathBuf)> {
        let maps = self
            .0
            .iter()
            .filter_map(|word| bytes_of(word).strip_prefix(b"-ffile-prefix-map=")?.rsplit_once_str("="));
        let maps = maps.filter(|(folder, _)| folder.starts_with(b"/")).enumerate();
        maps.map(|(index, (folder, name))| {
            (format!("map {index} {}", name.as_bstr()), path_of(folder).to_owned())
        })
        .collect()
    }
}
