//! A command line of gcc, if all of it is known to read only headers and to write only its output.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};

/// The flags whose value may be a word of its own.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-isysroot", "-include", "-imacros", "--sysroot", "--param", "-target",
    "-x", "-o", "-MF", "-MT", "-MQ",
];
/// The other flags that are known, by their beginnings.
#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "-O", "-W", "-f", "-g", "-m", "-std=", "--std=", "-stdlib=", "-pipe", "-pthread", "-pedantic", "-ansi", "-nostd", "--target=",
    "--gcc-toolchain=", "--gcc-install-dir=", "-Qunused-arguments",
];
/// Those among them that read or write other files, or that put the command line or the time in the output.
#[rustfmt::skip]
const OPAQUE: &[&str] = &[
    "-Wp,", "-Wa,", "-mllvm", "-module", "-gsplit-dwarf", "-gen-", "-gcc-", "-fplugin", "-fpass-plugin", "-fprofile", "-fauto-profile",
    "-fbranch-probabilities", "-fcs-profile", "-fcoverage", "-ftest-coverage", "-fmodule", "-fprebuilt", "-fdeps", "-fpch", "-fdump",
    "-fopt-info", "-fsave-optimization", "-foptimization-record", "-fstack-usage", "-fcallgraph-info", "-ftime", "-fmem-report",
    "-fproc-stat", "-fcompare-debug", "-frecord-", "-fembed", "-fsyntax-only", "-fpreprocessed", "-fdirectives-only", "-foffload",
    "-fopenmp-targets", "-fsycl", "-fthinlto-index", "-fthin-link", "-fxray", "-fdiagnostics-format", "-fdiagnostics-add-output",
    "-fdiagnostics-set-output", "-fanalyzer", "-finput-charset",
];
const PREFIX_MAPS: [&str; 3] = ["-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map="];
const CXX_EXTENSIONS: [&str; 7] = ["cc", "cp", "cpp", "cxx", "c++", "C", "CPP"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Preprocess,
    Assembly,
    Object,
}

impl Action {
    pub(super) fn flag(self) -> &'static str {
        match self {
            Self::Preprocess => "-E",
            Self::Assembly => "-S",
            Self::Object => "-c",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Flags {
    pub action: Action,
    pub source: PathBuf,
    pub output: Option<PathBuf>,
    /// Each other option, with its value if that is a word of its own.
    pub options: Vec<Vec<OsString>>,
    pub depfile: Option<Depfile>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Depfile {
    /// `-MD` rather than `-MMD`.
    pub has_system_headers: bool,
    pub path: Option<PathBuf>,
    /// `-MT` and `-MQ` with their values.
    pub targets: Vec<OsString>,
    pub has_phony_rules: bool,
}

impl Flags {
    /// The error says why the command cannot be cached.
    pub(crate) fn parse(args: impl IntoIterator<Item = OsString>) -> Result<Self, &'static str> {
        let (mut actions, mut sources, mut output, mut options) = (Vec::new(), Vec::new(), None, Vec::new());
        let (mut depfile, mut depfile_kinds) = (Depfile::default(), Vec::new());
        let mut args = args.into_iter();
        while let Some(word) = args.next() {
            let text = bytes_of(&word);
            let Some(&name) = WITH_VALUE.iter().find(|name| text.starts_with(name.as_bytes())) else {
                match text {
                    b"-E" => actions.push(Action::Preprocess),
                    b"-S" => actions.push(Action::Assembly),
                    b"-c" => actions.push(Action::Object),
                    b"-MD" | b"-MMD" => depfile_kinds.push(text == b"-MD"),
                    b"-MP" => depfile.has_phony_rules = true,
                    [b'-' | b'@', ..] if is_transparent(text) => options.push(vec![word]),
                    [b'-' | b'@', ..] => return Err("a flag that may read or write other files"),
                    _ => sources.push(PathBuf::from(word)),
                }
                continue;
            };
            let joined = path_of(&text[name.len()..]).as_os_str().to_owned();
            let separate =
                if joined.is_empty() { Some(args.next().ok_or("a flag lacks its value")?) } else { None };
            let value = separate.clone().unwrap_or(joined);
            match name {
                "-o" => output = Some(value.into()),
                "-MF" => depfile.path = Some(value.into()),
                "-MT" | "-MQ" => depfile.targets.extend([name.into(), value]),
                "-x" if !sources.is_empty() || !(value == "c" || value == "c++") => {
                    return Err("it is not C or C++");
                }
                "-include" | "-I" if separate.is_none() && bytes_of(&value).starts_with(b"-") => {
                    return Err("a flag that may read or write other files");
                }
                "-x" | "-include" | "-imacros" => options.push(vec![name.into(), value]),
                _ => options.push([word].into_iter().chain(separate).collect()),
            }
        }

        let (&[action], Ok([source])) = (&actions[..], <[_; 1]>::try_from(sources)) else {
            return Err("it is not a compile of one source");
        };
        let depfile = match depfile_kinds[..] {
            [] if depfile.path.is_none() && depfile.targets.is_empty() && !depfile.has_phony_rules => None,
            [has_system_headers] => Some(Depfile { has_system_headers, ..depfile }),
            _ => return Err("an unusual way to ask for a depfile"),
        };
        let flags = Self { action, source, output, options, depfile };
        let to_stdout = |path: Option<&PathBuf>| path.is_some_and(|path| path == Path::new("-"));
        if to_stdout(flags.output.as_ref())
            || to_stdout(flags.depfile.as_ref().and_then(|depfile| depfile.path.as_ref()))
        {
            return Err("it writes to standard output");
        }
        if flags.language().is_none() {
            return Err("it is not C or C++");
        }
        Ok(flags)
    }

    /// The value of each option that is `name` and a separate word, or begins with `name` if that ends in `=`.
    pub(crate) fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.options.iter().filter_map(move |option| match &option[..] {
            [flag, value] => (flag == name).then(|| bytes_of(value)),
            _ => bytes_of(&option[0]).strip_prefix(name.as_bytes()).filter(|_| name.ends_with('=')),
        })
    }

    pub(crate) fn any_begins_with(&self, start: &str) -> bool {
        self.options.iter().any(|option| bytes_of(&option[0]).starts_with(start.as_bytes()))
    }

    /// The same without the folders of headers that they name.
    pub(super) fn without_folders(&self) -> Self {
        let names_folder = |option: &Vec<OsString>| {
            ["-I", "-isystem", "-iquote", "-idirafter"]
                .iter()
                .any(|flag| bytes_of(&option[0]).starts_with(flag.as_bytes()))
        };
        Self {
            options: self.options.iter().filter(|option| !names_folder(option)).cloned().collect(),
            ..self.clone()
        }
    }

    /// As `-x` names it.
    pub(super) fn language(&self) -> Option<&[u8]> {
        let by_extension = match self.source.extension().and_then(|extension| extension.to_str()) {
            Some("c") => Some(&b"c"[..]),
            Some(extension) if CXX_EXTENSIONS.contains(&extension) => Some(&b"c++"[..]),
            _ => None,
        };
        self.values("-x").last().or(by_extension)
    }

    /// The folders that `-ffile-prefix-map` keeps out of the output, each under the name that takes its place.
    pub(crate) fn roots(&self) -> Vec<(String, PathBuf)> {
        let maps = self.values(PREFIX_MAPS[0]).filter_map(|map| map.rsplit_once_str("="));
        let maps = maps.filter(|(folder, _)| folder.starts_with(b"/")).enumerate();
        maps.map(|(index, (folder, name))| {
            (format!("map {index} {}", name.as_bstr()), path_of(folder).to_owned())
        })
        .collect()
    }
}

fn is_transparent(flag: &[u8]) -> bool {
    let begins = |starts: &[&str]| starts.iter().any(|start| flag.starts_with(start.as_bytes()));
    if flag == b"-w"
        || begins(&PREFIX_MAPS)
        || (begins(&["-Wp,-D", "-Wp,-U"]) && flag.find_iter(",").count() == 1)
    {
        return true;
    }
    let may_name_file = |(_, value): (&[u8], &[u8])| {
        begins(&["-f", "-m"]) && (value.contains(&b'/') || path_of(value).is_file())
    };
    begins(KNOWN) && !begins(OPAQUE) && !flag.split_once_str("=").is_some_and(may_name_file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Flags, &'static str> {
        Flags::parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn a_command_of_cmake() {
        let flags =
            parsed("-DA=1 -I inc -isystem/s -O3 -std=gnu++17 -MD -MT a.o -MF a.d -o a.o -c a.cpp").unwrap();
        let depfile = flags.depfile.as_ref().unwrap();
        assert_eq!(
            (flags.action, flags.language(), flags.options.len()),
            (Action::Object, Some(&b"c++"[..]), 5)
        );
        assert_eq!(
            (depfile.path.clone(), &depfile.targets),
            (Some("a.d".into()), &vec!["-MT".into(), "a.o".into()])
        );
    }

    #[test]
    fn what_is_not_known_to_be_safe() {
        for line in [
            "a.c",
            "-c a.c b.c",
            "-c a.s",
            "-c -x c -",
            "-c a.c -o -",
            "-c a.c -MF a.d",
            "-c a.c --coverage",
            "-c a.c -save-temps",
            "-c a.c -Wp,-MD,a.d",
            "-c a.c -Wa,-al=a.lst",
            "-c a.c -fsanitize-ignorelist=lists/a",
            "-c a.c -include-pch a.pch",
            "-c a.c -specs=a.specs",
            "-c a.c -Xclang -load",
            "-c a.c -I",
        ] {
            assert!(parsed(line).is_err(), "{line}");
        }
    }
}
