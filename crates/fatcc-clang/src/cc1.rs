//! The command line of clang's compiler proper, and what can be read from it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::{Arg, Conventions, Launch};
use fatcc_target::Target;
use fatcc_tools::typed_option;
use serde::{Deserialize, Serialize};

use crate::listing::without_dot;
use crate::search::SearchPath;

pub(crate) const CLANG_CONVENTIONS: Conventions = Conventions {
    response_file_after: Some(0),
    crash_messages: &["PLEASE submit a bug report", "failed due to signal"],
    memory_messages: &["LLVM ERROR: out of memory", "std::bad_alloc'", "unable to execute command: Killed"],
    timing_lines: &[],
    gains_from_huge_pages: true,
};

/// One option, with its value if that is a word of its own.
type Cc1Option = Vec<Vec<u8>>;

/// What the driver would run for a pass, less its source, output and unit id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cc1 {
    pub program: PathBuf,
    options: Vec<Cc1Option>,
    /// What the driver itself had to say.
    pub warnings: Vec<u8>,
}

pub(crate) const WERROR: &str = "-Werror";
const MACROS: &[&str] = &["-D", "-U"];
const FORCED: &[&str] = &["-include", "-imacros"];
/// In the order in which they are searched. Those on one line are searched in the order given.
const SYSTEM_FOLDERS: [&[&str]; 3] = [
    &["-isystem"],
    &["-c-isystem", "-cxx-isystem", "-internal-isystem", "-internal-externc-isystem"],
    &["-idirafter"],
];
const USER_FOLDERS: &[&str] = &["-I", "-iquote"];
const ACTIONS: &[&str] = &["-S", "-emit-obj", "-emit-llvm", "-emit-llvm-bc"];
/// Options that differ between sources, and which a preamble must not hold.
const EMBEDDING: &[&str] = &["-fcuda-include-gpubinary", "-fembed-offload-object="];
/// Options with a separate value that is not an input.
#[rustfmt::skip]
const NOT_INPUTS: &[&str] = &[
    "-triple", "-aux-triple", "-target-cpu", "-tune-cpu", "-aux-target-cpu", "-target-feature",
    "-aux-target-feature", "-mrelocation-model", "-pic-level", "-ferror-limit", "-resource-dir",
    "-source-date-epoch", "-main-file-name", "-o", "-objc-isystem", "-objcxx-isystem",
];

/// Options that lead to files which the preprocessor's output does not name.
#[rustfmt::skip]
const NEED_OBSERVING: &[&str] = &[
    "-include-pch", "-fmodules", "-fmodule-", "-fprebuilt-", "-ivfsoverlay", "-vfsoverlay", "-remap-file", "-iwith", "-iprefix", "-F",
    "-iframework", "-isystem-after",
];

/// Options under which the compiler cannot be run for one source as it would be for another, or ended at its IR.
#[rustfmt::skip]
const OPAQUE: &[(&str, &[&str])] = &[
    ("it writes a precompiled header or a module", &["-emit-pch", "-emit-module", "-emit-header-unit"]),
    ("a compiler plugin", &["-load", "-fpass-plugin", "-plugin", "-add-plugin"]),
    ("an unusual way to find headers", &["-working-directory", "-MG"]),
    ("a report on the compile itself", &["-H", "-ftime-", "-print-stats", "-stats-file", "-dependency-", "-header-include-", "-opt-record-file", "-fdump-", "-ast-", "-verify", "-analyze"]),
    ("clang writes files of its own", &["-split-dwarf-output", "-coverage-notes-file", "-stack-usage-file", "-serialize-diagnostic-file"]),
    ("the command line is recorded in the output", &["-fembed-bitcode", "-dwarf-debug-flags", "-record-command-line"]),
];

/// Stands for the path of the pass's `index`th file of our own making.
fn marker(index: usize) -> Vec<u8> {
    format!("\0{index}\0").into_bytes()
}

fn value_of<'a>(words: &'a Cc1Option, names: &[&str]) -> Option<&'a [u8]> {
    names.iter().find_map(|name| match &words[..] {
        [first, value] => (first == name.as_bytes()).then_some(&value[..]),
        [only] if name.len() == 2 || name.ends_with('=') => only.strip_prefix(name.as_bytes()),
        _ => None,
    })
}

fn is_any(words: &Cc1Option, groups: &[&[&str]]) -> bool {
    groups.iter().any(|names| value_of(words, names).is_some())
}

fn is_action(words: &Cc1Option) -> bool {
    ACTIONS.iter().any(|action| words[0] == action.as_bytes())
}

fn steers_preprocessor(words: &Cc1Option) -> bool {
    is_any(words, &[MACROS, FORCED, USER_FOLDERS]) || is_any(words, &SYSTEM_FOLDERS)
}

impl Cc1 {
    pub(crate) fn new(program: PathBuf, args: &[Vec<u8>], warnings: Vec<u8>) -> Self {
        let separate = [
            MACROS,
            FORCED,
            USER_FOLDERS,
            NOT_INPUTS,
            &["-mllvm", "-mlink-builtin-bitcode", "-mlink-bitcode-file", EMBEDDING[0]],
        ]
        .concat();
        let takes_value = |word: &[u8]| {
            separate
                .iter()
                .chain(SYSTEM_FOLDERS.iter().copied().flatten())
                .any(|name| name.as_bytes() == word)
        };
        let mut options = Vec::new();
        let mut args = args.iter().cloned();
        while let Some(word) = args.next() {
            let value = takes_value(&word).then(|| args.next()).flatten();
            options.push([word].into_iter().chain(value).collect());
        }
        Self { program, options, warnings }
    }

    /// Takes out what belongs to one source.
    pub(crate) fn generalized(mut self, ours: &[PathBuf]) -> Self {
        self.options.retain(|words| !matches!(&words[0][..], b"-main-file-name" | b"-o"));
        for word in self.options.iter_mut().flatten() {
            for (index, path) in ours.iter().enumerate() {
                *word = word.replace(bytes_of(path), marker(index));
            }
        }
        self
    }

    pub(crate) fn mentions(&self, text: &[u8]) -> bool {
        self.options.iter().flatten().any(|word| word.contains_str(text))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.options.iter().any(|words| words[0] == name.as_bytes())
    }

    pub(crate) fn last_value(&self, prefix: &str) -> Option<&[u8]> {
        self.options.iter().rev().find_map(|words| words[0].strip_prefix(prefix.as_bytes()))
    }

    /// That of an option whose value is a word of its own.
    pub(crate) fn value<'a>(&'a self, name: &str) -> Option<&'a [u8]> {
        self.options.iter().rev().find_map(|words| value_of(words, &[name]))
    }

    /// The GPU of a device pass.
    pub(crate) fn target(&self) -> Option<Target> {
        let mut name = self.value("-target-cpu")?.to_str().ok()?.to_owned();
        for feature in self.values(&["-target-feature"]) {
            if let Some((sign, feature @ ("sramecc" | "xnack"))) = feature.to_str().ok()?.split_at_checked(1)
            {
                name += &format!(":{feature}{sign}");
            }
        }
        Target::parse_or_unlisted(&name).ok()
    }

    pub(crate) fn is_device(&self) -> bool {
        self.has("-fcuda-is-device")
    }

    pub(crate) fn generates_code(&self) -> bool {
        ACTIONS.iter().any(|action| self.has(action)) && !self.has("-disable-llvm-passes")
    }

    pub(crate) fn optimizes(&self) -> bool {
        self.last_value("-O").is_some_and(|level| level != b"0")
    }

    /// Whether its output is IR, as text or as bitcode.
    pub(crate) fn emits_ir(&self) -> bool {
        self.has("-emit-llvm") || self.has("-emit-llvm-bc")
    }

    pub(crate) fn debug_info(&self) -> Option<&[u8]> {
        self.last_value("-debug-info-kind=")
    }

    pub(crate) fn has_full_debug_info(&self) -> bool {
        self.debug_info().is_some_and(|kind| !kind.starts_with(b"line-"))
    }

    /// Whether the folders that its flags name are all that there is to the search for a header.
    pub(crate) fn finds_headers_plainly(&self) -> bool {
        let odd_folder = |value: &[u8]| value.starts_with(b"=") || value.ends_with(b".hmap");
        !self.has_any_of(NEED_OBSERVING) && !self.values(USER_FOLDERS).any(odd_folder)
    }

    pub(crate) fn has_any_of(&self, prefixes: &[&str]) -> bool {
        self.options.iter().any(|words| prefixes.iter().any(|prefix| words[0].starts_with(prefix.as_bytes())))
    }

    /// Why the pass could not be cached even if fatcc wrote its depfile.
    pub(crate) fn opaque_flag_apart_from_depfile(&self) -> Option<&'static str> {
        let others = self.options.iter().filter(|words| words[0] != b"-dependency-file");
        Self { options: others.cloned().collect(), ..self.clone() }.opaque_flag(true)
    }

    /// Why the pass cannot be cached.
    pub(crate) fn opaque_flag(&self, is_observed: bool) -> Option<&'static str> {
        if self.options.iter().flatten().any(|word| word.starts_with(b"@")) {
            return Some("a response file that only the compiler reads");
        }
        let reports = |value: &[u8]| {
            ["print", "dump", "debug", "stats", "time", "file", "remarks"]
                .iter()
                .any(|word| value.contains_str(word))
        };
        match OPAQUE.iter().find(|(_, prefixes)| self.has_any_of(prefixes)) {
            Some((reason, _)) => Some(reason),
            None if self.values(&["-mllvm"]).any(reports) => Some("a report on the compile itself"),
            None => {
                (!is_observed && !self.finds_headers_plainly()).then_some("an unusual way to find headers")
            }
        }
    }

    fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a [u8]> {
        self.options.iter().filter_map(|words| value_of(words, names))
    }

    pub(crate) fn search_path(&self) -> SearchPath {
        let folders = |names: &[&str]| -> Vec<PathBuf> {
            let tidy = |folder: &[u8]| {
                path_of(folder.strip_suffix(b"/").filter(|rest| !rest.is_empty()).unwrap_or(folder))
                    .to_owned()
            };
            self.values(names).map(tidy).collect()
        };
        let mut system: Vec<PathBuf> = Vec::new();
        for folder in SYSTEM_FOLDERS.into_iter().flat_map(folders) {
            if !system.contains(&folder) {
                system.push(folder);
            }
        }
        SearchPath { quoted: folders(&["-iquote"]), user: folders(&["-I"]), system }
    }

    /// The folders of headers that the driver has added by itself.
    pub(crate) fn built_in_folders(&self) -> impl Iterator<Item = &Path> {
        self.values(&["-internal-isystem", "-internal-externc-isystem"]).map(path_of)
    }

    /// What `__FILE__` gives for a file. The longest prefix that is mapped wins.
    pub(crate) fn as_file_macro(&self, file: &Path) -> Vec<u8> {
        let maps = self.values(&["-fmacro-prefix-map="]).filter_map(|map| map.split_once_str("="));
        let mapped = maps
            .filter_map(|(old, new)| Some((new, bytes_of(file).strip_prefix(old)?)))
            .min_by_key(|(_, rest)| rest.len());
        mapped.map_or_else(
            || bytes_of(file).to_vec(),
            |(new, rest)| without_dot(&[new, rest].concat()).to_vec(),
        )
    }

    /// The macros and forced includes as the directives that they stand for.
    pub(crate) fn as_source(&self) -> Vec<u8> {
        let defines =
            self.values(&["-D"]).map(|value| [b"#define ", &value.replacen("=", " ", 1)[..], b"\n"].concat());
        defines
            .chain(self.values(FORCED).map(|name| [b"#include \"", name, b"\"\n"].concat()))
            .flatten()
            .collect()
    }

    /// Each word that names an existing file, with that file: device libraries, profiles, sanitizer lists.
    pub(crate) fn named_files(&self) -> impl Iterator<Item = (&[u8], &Path)> {
        let options =
            self.options.iter().filter(|words| !steers_preprocessor(words) && !is_any(words, &[NOT_INPUTS]));
        options.flatten().filter_map(|word| {
            let name = if word.starts_with(b"-") { word.split_once_str("=")?.1 } else { word };
            Some((&word[..], path_of(name))).filter(|(_, path)| path.is_file())
        })
    }

    /// The options that can change the output. The working folder can only through debug or coverage information.
    fn significant_options(&self) -> impl Iterator<Item = &Cc1Option> {
        let records_folder =
            self.debug_info().is_some() || self.mentions(b"-fcoverage-mapping") || self.mentions(b"-Rpass");
        self.options.iter().filter(move |words| records_folder || !words[0].contains_str("-compilation-dir="))
    }

    pub(crate) fn significant(&self) -> impl Iterator<Item = Arg> {
        self.significant_options().map(|words| typed_option(words))
    }

    /// The words that still matter once the source has become IR.
    pub(crate) fn for_back_end(&self) -> impl Iterator<Item = Arg> {
        self.significant_options()
            .filter(|words| !steers_preprocessor(words))
            .map(|words| typed_option(words))
    }

    /// The words that still matter once its headers have been found.
    pub(crate) fn apart_from_folders(&self) -> impl Iterator<Item = &[u8]> {
        let names_folder =
            |words: &Cc1Option| is_any(words, &[USER_FOLDERS]) || is_any(words, &SYSTEM_FOLDERS);
        self.significant_options().filter(move |words| !names_folder(words)).flatten().map(Vec::as_slice)
    }

    /// The words that read a source, less the action.
    pub(crate) fn for_preprocessing(&self) -> Vec<Vec<u8>> {
        self.words(|words| !is_any(words, &[EMBEDDING]) && !is_action(words), &[])
    }

    /// The words that build a preamble, less the action.
    ///
    /// A preamble keeps `-Werror`, under which its probe could fail for want of the code that uses its
    /// headers. So no compile that involves one has that flag, and any warning sets the preamble aside instead.
    pub(crate) fn for_preamble(&self) -> Vec<Vec<u8>> {
        self.words(
            |words| !is_any(words, &[EMBEDDING]) && !is_action(words) && words[0] != WERROR.as_bytes(),
            &[],
        )
    }

    pub(crate) fn for_compile(&self, ours: &[PathBuf]) -> Vec<Vec<u8>> {
        self.words(|_| true, ours)
    }

    /// The words that compile the rest of a source. A preamble has applied the macros and forced includes.
    pub(crate) fn after_preamble(&self, ours: &[PathBuf]) -> Vec<Vec<u8>> {
        self.words(|words| !is_any(words, &[MACROS, FORCED]) && words[0] != WERROR.as_bytes(), ours)
    }

    /// The words that turn a probe into unoptimised IR.
    pub(crate) fn for_probe(&self, after_preamble: bool, ours: &[PathBuf]) -> Vec<Vec<u8>> {
        // Full debug information is known to differ, and has a preamble only if the user accepts that.
        let is_dropped = |words: &Cc1Option| {
            is_action(words)
                || words[0] == WERROR.as_bytes()
                || (after_preamble && is_any(words, &[MACROS, FORCED]))
                || (self.has_full_debug_info() && words[0].starts_with(b"-debug-info-kind="))
        };
        let action = ["-emit-llvm", "-disable-llvm-passes"].map(|word| word.as_bytes().to_vec());
        [self.words(|words| !is_dropped(words), ours), action.into()].concat()
    }

    /// The same flags for a source that needs no header.
    pub(crate) fn without_headers(&self) -> Self {
        let is_kept = |words: &&Cc1Option| {
            !steers_preprocessor(words) && !words[0].starts_with(b"-W") && words[0] != b"-w"
        };
        Self { options: self.options.iter().filter(is_kept).cloned().collect(), ..self.clone() }
    }

    pub(crate) fn launch(&self, words: Vec<Vec<u8>>) -> Launch {
        Launch {
            program: self.program.clone(),
            args: words.into_iter().map(OsString::from_vec).collect(),
            conventions: Conventions { response_file_after: Some(1), ..CLANG_CONVENTIONS },
            ..Launch::default()
        }
    }

    fn words(&self, keep: impl Fn(&Cc1Option) -> bool, ours: &[PathBuf]) -> Vec<Vec<u8>> {
        let fill = |word: &Vec<u8>| {
            ours.iter()
                .enumerate()
                .fold(word.clone(), |word, (index, path)| word.replace(marker(index), bytes_of(path)))
        };
        [b"-cc1".to_vec()]
            .into_iter()
            .chain(self.options.iter().filter(|words| keep(words)).flatten().map(fill))
            .collect()
    }
}
