//! What nvcc's command line says that its list of steps does not show.

use std::ffi::OsString;
use std::path::PathBuf;

use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::{Environment, Unsuited};
use fatcc_options::{Language, NvccItem, is_plain_tool_word, nvcc_items};

/// Flags under which nvcc does more than its steps, or leaves their files behind.
#[rustfmt::skip]
const FOR_NVCC_ITSELF: &[&str] = &[
    "--help", "--version", "--verbose", "--dryrun", "--keep", "--save-temps", "--clean-targets", "--time", "--run", "--list-gpu-arch",
    "--list-gpu-code", "--fdevice-time-trace", "--source-in-ptx",
];

const TOOL_OPTIONS: [&str; 4] = ["--ptxas-options", "--cudafe-options", "--cicc-options", "--fatbin-options"];

#[derive(Default)]
pub(crate) struct Options {
    /// Whether any word that it hands to one of NVIDIA's tools may make that use other files.
    pub has_unknown_tool_word: bool,
    /// All of them, with those of variables and files.
    pub words: Vec<OsString>,
    pub inputs: Vec<PathBuf>,
    pub has_language: bool,
    pub links_device_code: bool,
    /// Whether nvcc itself makes the output, from the results of its steps.
    pub needs_nvcc: bool,
    pub output: Option<OsString>,
    pub has_output_folder: bool,
    pub lists_system_headers: bool,
    pub depfile_target: Option<OsString>,
    pub has_phony_rules: bool,
}

impl Options {
    pub(crate) fn has_source(&self) -> bool {
        self.has_language || self.inputs.iter().any(|input| Language::of_file(input) != Language::Linker)
    }

    pub(crate) fn read(args: &[OsString], environment: &Environment) -> Result<Self, Unsuited> {
        let items = nvcc_items(args, &|name| environment.get(name).map(Into::into))
            .or(Err("an options file cannot be read"))?;
        let (mut options, mut depfile_kinds) = (Self::default(), Vec::new());
        for item in items {
            let (flag, value) = match item {
                NvccItem::Word(word) if bytes_of(&word).starts_with(b"@") => {
                    return Err("a response file".into());
                }
                NvccItem::Word(word) if word == "-" => return Err("it reads standard input".into()),
                NvccItem::Word(word) => ("", word),
                NvccItem::Flag(flag, value) => (flag, value),
            };
            options.words.extend([flag.into(), value.clone()]);
            match flag {
                _ if FOR_NVCC_ITSELF.contains(&flag) => {
                    return Err(Unsuited { reason: "a flag for nvcc itself", flag: Some(flag.to_owned()) });
                }
                _ if TOOL_OPTIONS.contains(&flag) => {
                    let mut handed_on = bytes_of(&value).split(|byte| b", ".contains(byte));
                    options.has_unknown_tool_word |=
                        !handed_on.all(|word| is_plain_tool_word(path_of(word).as_os_str()));
                }
                "" if path_of(bytes_of(&value)).is_file() => options.inputs.push(value.into()),
                "--x" => options.has_language = true,
                "--device-link" => options.links_device_code = true,
                "--lib" | "--generate-dependencies" | "--generate-nonsystem-dependencies" => {
                    options.needs_nvcc = true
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
            _ => Ok(Self { needs_nvcc: true, ..options }),
        }
    }
}
