//! What a command line asks for, whichever dialect it was written in.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use fatcc_target::{Sm, Target, Vendor};

use crate::Input;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// clang's, and those of nvcc's that mean nothing to clang.
    #[default]
    Clang,
    Nvcc,
    Hipcc,
}

/// Where a build stops. Of several on one command line the earliest wins, as in clang.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// `-M`, `-MM`.
    Dependencies,
    /// `-E`.
    Preprocess,
    /// `-fsyntax-only`.
    Syntax,
    /// `-S`.
    Assembly,
    /// `-c`.
    Object,
    /// nvcc's `-dlink`: an object that holds the linked device code.
    DeviceLink,
    /// nvcc's `-lib`: a static library.
    Archive,
    /// A program or shared library.
    #[default]
    Link,
}

/// Which passes of a CUDA or HIP source run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sides {
    /// The host pass and every device pass.
    #[default]
    Both,
    Host,
    Device,
}

/// A question that is answered in place of a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Help,
    Version,
    /// A command that goes to clang as it is, such as `-print-resource-dir` or one with `-fsycl`.
    Clang,
    Runtime,
    /// nvcc's `--list-gpu-code`.
    RealArchitectures,
    /// nvcc's `--list-gpu-arch`.
    VirtualArchitectures,
    /// hipcc's `--short-version`, `--cxxflags` and `--ldflags`, which may come together.
    Hipcc {
        version: bool,
        compile_flags: bool,
        link_flags: bool,
    },
}

/// One change to the list of targets. They apply in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetEdit {
    Add(Target),
    /// nvcc's `-gencode`: machine code for `code` from the PTX of the older `arch`.
    AddFrom {
        /// The architecture that the source is compiled for.
        arch: Sm,
        /// The architecture that ptxas assembles for.
        code: Sm,
    },
    Native,
    All,
    /// Build for the oldest architecture of each generation.
    AllMajor,
    Remove(Target),
    Clear,
}

/// `--[no-]cuda-include-ptx=`. The last that matches an architecture decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtxRule {
    /// `None` for `all`.
    pub architecture: Option<Sm>,
    pub include: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// All of them, and the link.
    #[default]
    All,
    /// The host pass, other languages and the link.
    Host,
    Device,
    Vendor(Vendor),
    /// The device passes for one target, or for every ID of a processor.
    Target(Target),
}

/// What fatcc must know of a flag that it hands to clang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagRole {
    /// It may change the code.
    Code,
    Messages,
    Optimization,
    Debug,
    /// `-ffile-prefix-map=` and its kin.
    PrefixMap,
    /// clang writes another file, which it names after the output.
    SideOutput,
    /// The host object is not ELF, or depends on the size of the fat binary.
    Instrumentation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    pub args: Vec<OsString>,
    pub scope: Scope,
    pub role: FlagRole,
}

impl Flag {
    /// The first word; empty if that is not Unicode.
    pub fn text(&self) -> &str {
        self.args.first().and_then(|word| word.to_str()).unwrap_or_default()
    }
}

/// One item of the link line, whose order matters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkItem {
    /// An index into [`Request::inputs`].
    Input(usize),
    Library(OsString),
    Folder(PathBuf),
    Word(OsString),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkedRuntime {
    Static,
    Shared,
    /// Neither, nor HIP's.
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum UnitIds {
    /// The source's path and the flags that can change its code.
    #[default]
    Hash,
    Random,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SaveTemps {
    /// In this folder; empty for the working one.
    In(PathBuf),
    BesideOutput,
}

/// The `-M` family.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependencies {
    pub wanted: bool,
    pub system: bool,
    /// `-MF`.
    pub file: Option<PathBuf>,
    /// `-MT` and `-MQ`, each with whether it must be quoted for make.
    pub targets: Vec<(OsString, bool)>,
    /// `-MP`.
    pub phony: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolPaths {
    pub cuda: Option<PathBuf>,
    pub ptxas: Option<PathBuf>,
    pub rocm: Option<PathBuf>,
    pub hip: Option<PathBuf>,
    pub device_libraries: Option<PathBuf>,
    /// `--offload-arch-tool`.
    pub gpu_probe: Option<PathBuf>,
    /// nvcc's `-ccbin`: the GCC whose standard library to use.
    pub host_compiler: Option<PathBuf>,
    pub archiver: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolArgs {
    /// `-Xcuda-ptxas`, each with the passes it is for.
    pub ptxas: Vec<(Scope, OsString)>,
    pub fatbinary: Vec<OsString>,
    /// `-Xoffload-linker`, for nvlink or lld.
    pub device_linker: Vec<OsString>,
    pub archiver: Vec<OsString>,
}

/// Everything that one command line asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub dialect: Dialect,
    /// Whether the source expects nvcc: its dialect, or one of its flags.
    pub nvcc_source: bool,
    pub query: Option<Query>,
    pub inputs: Vec<Input>,
    pub output: Option<PathBuf>,
    /// nvcc's `-odir`.
    pub output_folder: Option<PathBuf>,
    /// The extension of outputs that are not named, where it is not clang's: `ptx`, `cubin`.
    pub output_extension: Option<&'static str>,
    pub stage: Stage,
    pub emit_llvm: bool,
    pub sides: Sides,
    /// `--[no-]gpu-bundle-output`.
    pub bundle: Option<bool>,
    pub save_temps: Option<SaveTemps>,
    pub dependencies: Dependencies,

    /// `--offload-arch` and its kin.
    pub targets: Vec<TargetEdit>,
    /// Whether `--offload-arch` named any, as nvcc's flags and the variables do not.
    pub has_offload_arch: bool,
    /// `FATCC_ARCHS`: the targets for a language that `targets` has none for.
    pub default_targets: Vec<TargetEdit>,
    pub ptx_rules: Vec<PtxRule>,
    pub jit_matches_ptxas: bool,
    /// The flag that asked for full device debugging with an unoptimised ptxas.
    pub noopt_device_debug: Option<&'static str>,
    /// `-fgpu-rdc`.
    pub relocatable: bool,
    pub emit_relocatable: bool,
    /// `-foffload-lto`.
    pub device_lto: bool,
    /// `--[no-]offload-new-driver`, which chooses the format of relocatable objects.
    pub new_driver: Option<bool>,
    pub nvcc_abi: bool,
    /// nvcc's `-static-global-template-stub`: each object has its own stub for an instance of a kernel template.
    pub static_template_stubs: Option<bool>,
    /// nvcc's `-device-entity-has-hidden-visibility`: a shared library keeps its kernels and device variables to itself.
    pub hidden_entities: Option<bool>,
    /// nvcc's `-nodlink`.
    pub no_device_link: bool,
    /// `--offload-compress`.
    pub compress: bool,
    pub compression_level: Option<i32>,
    /// `COMPRESSED_BUNDLE_FORMAT_VERSION`.
    pub compression_version: Option<u16>,
    pub unit_id: Option<OsString>,
    /// `-fuse-cuid=`.
    pub unit_ids: UnitIds,
    pub runtime: Option<LinkedRuntime>,
    pub hip_link: bool,
    pub offload_link: bool,
    /// Those of the options above that are clang's own, as it spells them. fatcc acts on them where it offloads by
    /// itself, and elsewhere they are for clang's driver.
    pub offload_options: Vec<OsString>,

    /// `--target=`.
    pub triple: Option<String>,
    pub flags: Vec<Flag>,
    /// Inputs, libraries and linker flags, in order.
    pub link: Vec<LinkItem>,
    /// `-r`.
    pub partial_link: bool,
    pub paths: ToolPaths,
    pub tool_args: ToolArgs,
    /// nvcc's `-run`, with the program's arguments.
    pub run: Option<Vec<OsString>>,

    /// `-###`.
    pub dry_run: bool,
    pub explain: bool,
    pub verbose: bool,
    pub color: Option<bool>,
    pub jobs: Option<NonZeroUsize>,
    pub trace: Option<PathBuf>,
}

impl Request {
    /// The last flag, of any scope, that is one of `names`.
    pub fn last_of(&self, names: &[&str]) -> Option<&str> {
        self.flags.iter().rev().map(Flag::text).find(|text| names.contains(text))
    }

    /// Whether any of `names` is among the flags.
    pub fn has(&self, names: &[&str]) -> bool {
        self.last_of(names).is_some()
    }

    /// What follows `prefix` in the last flag that begins with it.
    pub fn last_value(&self, prefix: &str) -> Option<&str> {
        self.flags.iter().rev().find_map(|flag| flag.text().strip_prefix(prefix))
    }

    pub fn include_folders(&self) -> Vec<PathBuf> {
        let folder = |flag: &Flag| {
            let mut names = ["-I", "-isystem", "-iquote", "-idirafter"].into_iter();
            match names.find_map(|name| flag.args.first()?.as_bytes().strip_prefix(name.as_bytes()))? {
                [] => flag.args.get(1).map(PathBuf::from),
                joined => Some(OsStr::from_bytes(joined).into()),
            }
        };
        self.flags.iter().filter_map(folder).collect()
    }

    /// Whether fatcc's own warning `-W<name>` is on: `None` if off, else whether it is an error.
    pub fn warning(&self, name: &str) -> Option<bool> {
        let [on, off, error, no_error] =
            ["-W", "-Wno-", "-Werror=", "-Wno-error="].map(|form| format!("{form}{name}"));
        if self.has(&["-w"]) || self.last_of(&[&on, &off, &error]) == Some(&off) {
            return None;
        }
        let decider = self.last_of(&[&error, &no_error]).or_else(|| self.last_of(&["-Werror", "-Wno-error"]));
        Some(decider.is_some_and(|flag| flag.starts_with("-Werror")))
    }
}
