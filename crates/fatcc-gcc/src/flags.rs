//! A command line of gcc, if all of it is known to read only headers and to write only its output and a depfile.
//! Only such a compile can be reused, or run elsewhere, without being observed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::{bytes_of, path_of};
use fatcc_options::is_plain_compiler_flag;

/// The flags whose value may be a word of its own.
#[rustfmt::skip]
pub(crate) const WITH_VALUE: &[&str] = &[
    "-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-isysroot", "-include", "-imacros", "--sysroot", "--param", "-target",
    "-x", "-o", "-MF", "-MT", "-MQ",
];
const CXX_EXTENSIONS: [&str; 7] = ["cc", "cp", "cpp", "cxx", "c++", "C", "CPP"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Assembly,
    Object,
}

impl Goal {
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Assembly => "-S",
            Self::Object => "-c",
        }
    }
}

#[derive(Clone, Debug)]
pub struct PlainFlags {
    pub(crate) action: Goal,
    pub(crate) source: PathBuf,
    pub(crate) output: PathBuf,
    /// Each other option, with its value if that is a word of its own.
    pub(crate) options: Vec<Vec<OsString>>,
    pub(crate) depfile: Option<DepfileFlags>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DepfileFlags {
    /// `-MD` rather than `-MMD`.
    pub has_system_headers: bool,
    pub path: PathBuf,
    /// `-MT` and `-MQ` with their values, and `-MP`.
    pub options: Vec<OsString>,
}

impl PlainFlags {
    /// `None` if there is anything else.
    pub fn parse(args: &[OsString]) -> Option<Self> {
        let (mut actions, mut sources, mut output, mut options) = (Vec::new(), Vec::new(), None, Vec::new());
        let (mut depfile_kinds, mut depfile_path, mut targets, mut phony) =
            (Vec::new(), None, Vec::new(), None);
        let mut args = args.iter().cloned();
        while let Some(word) = args.next() {
            let text = bytes_of(&word);
            let Some(&name) = WITH_VALUE.iter().find(|name| text.starts_with(name.as_bytes())) else {
                match text {
                    b"-S" => actions.push(Goal::Assembly),
                    b"-c" => actions.push(Goal::Object),
                    b"-MD" | b"-MMD" => depfile_kinds.push(text == b"-MD"),
                    b"-MP" => phony = Some(word),
                    [b'-' | b'@', ..] => options.push(is_plain_compiler_flag(&word).then(|| vec![word])?),
                    _ => sources.push(PathBuf::from(word)),
                }
                continue;
            };
            let joined = path_of(&text[name.len()..]).as_os_str().to_owned();
            let separate = if joined.is_empty() { Some(args.next()?) } else { None };
            let value = separate.clone().unwrap_or(joined);
            match name {
                "-o" => output = Some(PathBuf::from(value)),
                "-MF" => depfile_path = Some(PathBuf::from(value)),
                "-MT" | "-MQ" => targets.extend([name.into(), value]),
                "-x" if !sources.is_empty() || !(value == "c" || value == "c++") => return None,
                "-include" | "-I" if separate.is_none() && bytes_of(&value).starts_with(b"-") => return None,
                "-x" | "-include" | "-imacros" => options.push(vec![name.into(), value]),
                _ => options.push([word].into_iter().chain(separate).collect()),
            }
        }

        actions.dedup();
        let (&[action], Ok([source])) = (&actions[..], <[_; 1]>::try_from(sources)) else { return None };
        let named = |extension: &str| {
            output.clone().unwrap_or_else(|| {
                Path::new(source.file_name().unwrap_or_default()).with_extension(extension)
            })
        };
        let depfile = match depfile_kinds[..] {
            [] if depfile_path.is_none() && targets.is_empty() && phony.is_none() => None,
            [has_system_headers] => {
                // Without -o, the target is an object even under -S.
                let targets =
                    if targets.is_empty() { vec!["-MQ".into(), named("o").into()] } else { targets };
                let path = depfile_path.unwrap_or_else(|| named("o").with_extension("d"));
                Some(DepfileFlags {
                    has_system_headers,
                    path,
                    options: targets.into_iter().chain(phony).collect(),
                })
            }
            _ => return None,
        };
        let output = named(if action == Goal::Object { "o" } else { "s" });
        Some(Self { action, source, output, options, depfile }).filter(|flags| flags.language().is_some())
    }

    pub fn any_begins_with(&self, start: &str) -> bool {
        self.options.iter().any(|option| bytes_of(&option[0]).starts_with(start.as_bytes()))
    }

    pub(crate) fn to_read(&self) -> Vec<OsString> {
        self.options.iter().flatten().cloned().chain([self.source.clone().into()]).collect()
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = &Path> {
        self.depfile.iter().map(|depfile| depfile.path.as_path()).chain([self.output.as_path()])
    }

    /// The value of the last `-x`.
    pub(crate) fn chosen_language(&self) -> Option<&[u8]> {
        self.options.iter().rfind(|option| option[0] == "-x").map(|option| bytes_of(&option[1]))
    }

    /// As `-x` names it.
    pub(crate) fn language(&self) -> Option<&[u8]> {
        let by_extension = match self.source.extension().and_then(|extension| extension.to_str()) {
            Some("c") => Some(&b"c"[..]),
            Some(extension) if CXX_EXTENSIONS.contains(&extension) => Some(&b"c++"[..]),
            _ => None,
        };
        self.chosen_language().or(by_extension)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Option<PlainFlags> {
        PlainFlags::parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn a_command_of_cmake() {
        let flags =
            parsed("-DA=1 -I inc -isystem/s -O3 -std=gnu++17 -MD -MT a.o -MF x.d -o a.o -c a.cpp").unwrap();
        assert_eq!(
            (flags.action, flags.language(), flags.options.len()),
            (Goal::Object, Some(&b"c++"[..]), 5)
        );
        assert_eq!(Vec::from_iter(flags.written()), ["x.d", "a.o"].map(Path::new));
        assert_eq!(flags.depfile.unwrap().options, ["-MT", "a.o"]);
    }

    #[test]
    fn what_is_not_known_to_be_safe() {
        for line in [
            "a.c",
            "-c a.c b.c",
            "-c a.s",
            "-c -x c -",
            "-c a.c -MF a.d",
            "-c a.c --coverage",
            "-c a.c -fprofile-use",
            "-c a.c -fflag-of-next-year",
            "-c a.c -gsplit-dwarf",
            "-c a.c -save-temps",
            "-c a.c -Wp,-MD,a.d",
            "-c a.c -Wa,-al=a.lst",
            "-c a.c -fsanitize-ignorelist=lists/a",
            "-c a.c -include-pch a.pch",
            "-c a.c -specs=a.specs",
            "-c a.c -Xclang -load",
            "-c a.c -I",
        ] {
            assert!(parsed(line).is_none(), "{line}");
        }
    }
}
