//! What nvcc's command line says that its list of steps does not show.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_options::{is_plain_tool_word, nvcc_flags, response_file};

/// Flags under which nvcc does more than its steps, or leaves their files behind.
#[rustfmt::skip]
const FOR_NVCC_ITSELF: &[&str] = &[
    "--help", "--version", "--verbose", "--dryrun", "--keep", "--save-temps", "--clean-targets", "--time", "--run", "--list-gpu-arch",
    "--list-gpu-code", "--fdevice-time-trace", "--source-in-ptx", "--generate-dependencies", "--generate-nonsystem-dependencies",
];

const TOOL_OPTIONS: [&str; 6] =
    ["-Xptxas", "--ptxas-options", "-Xcudafe", "-Xcicc", "-Xfatbin", "--fatbin-options"];

#[derive(Default)]
pub(super) struct Options {
    /// Whether any word that it hands to one of NVIDIA's tools may make that use other files.
    pub has_unknown_tool_word: bool,
    /// All of them, with those of variables and files.
    pub words: Vec<OsString>,
    pub output: Option<OsString>,
    pub has_output_folder: bool,
    pub lists_system_headers: bool,
    pub depfile_target: Option<OsString>,
    pub has_phony_rules: bool,
}

impl Options {
    pub(super) fn read(args: &[OsString]) -> Result<Self, &'static str> {
        let split = |text: &[u8]| response_file::words(text).or(Err("its options are not text"));
        let variable = |name: &str| split(bytes_of(&env::var_os(name).unwrap_or_default()));
        let mut words: VecDeque<OsString> =
            [variable("NVCC_PREPEND_FLAGS")?, args.to_vec(), variable("NVCC_APPEND_FLAGS")?].concat().into();
        let (mut options, mut depfile_kinds) =
            (Self { words: words.clone().into(), ..Self::default() }, Vec::new());
        let mut files = 0;
        while let Some(word) = words.pop_front() {
            let word = bytes_of(&word);
            let (name, joined) =
                word.split_once_str("=").map_or((word, None), |(name, value)| (name, Some(value)));
            if word.starts_with(b"@") {
                return Err("a response file");
            }
            if word == b"-" {
                return Err("it reads standard input");
            }
            if TOOL_OPTIONS.iter().any(|flag| name == flag.as_bytes()) {
                let value = joined
                    .map(|value| path_of(value).into())
                    .or_else(|| words.pop_front())
                    .unwrap_or_default();
                let mut handed_on = bytes_of(&value).split(|byte| b", ".contains(byte));
                options.has_unknown_tool_word |=
                    !handed_on.all(|word| is_plain_tool_word(path_of(word).as_os_str()));
                continue;
            }
            let Some(flag) =
                nvcc_flags().iter().find(|flag| [flag.long, flag.short].map(str::as_bytes).contains(&name))
            else {
                continue;
            };
            let value = match joined {
                Some(value) => path_of(value).into(),
                None if flag.takes_value() => words.pop_front().unwrap_or_default(),
                None => OsString::new(),
            };
            match flag.long {
                long if FOR_NVCC_ITSELF.contains(&long) => {
                    return Err("a flag for nvcc itself, such as -v or -keep");
                }
                "--options-file" => {
                    for file in bytes_of(&value).rsplit_str(",").map(path_of) {
                        let text = fs::read(file).ok().filter(|_| files < response_file::MAX_DEPTH);
                        options.words.extend(text.as_deref().map(|text| path_of(text).into()));
                        for word in split(&text.ok_or("an options file cannot be read")?)?.into_iter().rev() {
                            words.push_front(word);
                        }
                        files += 1;
                    }
                }
                "--output-file" => options.output = Some(value),
                "--output-directory" => options.has_output_folder = true,
                "--generate-dependencies-with-compile" => depfile_kinds.push(true),
                "--generate-nonsystem-dependencies-with-compile" => depfile_kinds.push(false),
                "--dependency-target-name" => options.depfile_target = Some(value),
                "--generate-dependency-targets" => options.has_phony_rules = true,
                _ => {}
            }
        }
        depfile_kinds.dedup();
        match depfile_kinds[..] {
            [] | [_] => Ok(Self { lists_system_headers: depfile_kinds == [true], ..options }),
            _ => Err("an unusual way to ask for a depfile"),
        }
    }
}
