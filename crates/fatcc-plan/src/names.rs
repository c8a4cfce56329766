//! What outputs are called. The names are clang's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use fatcc_options::{Offloading, Request, SaveTemps, Stage};
use fatcc_target::{Side, Target, Vendor};

use crate::Form;
use crate::setup::Setup;

#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub setup: Setup<'a>,
    pub source: &'a Path,
    pub stem: &'a OsStr,
}

impl Names<'_> {
    /// The file that holds the host's code, or all of the unit.
    pub(crate) fn whole(self, extension: &str) -> PathBuf {
        self.in_output_folder("", extension)
    }

    /// The file of one pass among several.
    pub(crate) fn of_pass(self, side: Side, extension: &str) -> PathBuf {
        self.in_output_folder(&self.pass_suffix(side), extension)
    }

    pub(crate) fn bundle(self, kind: Offloading, form: Form) -> PathBuf {
        self.in_output_folder(bundle_suffix(kind), extension(form, kind))
    }

    pub(crate) fn fat_binary(self, kind: Offloading) -> PathBuf {
        // clang keeps the source's extension in this name alone.
        let kept =
            self.source.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        self.in_output_folder(&(kept + bundle_suffix(kind)), fat_binary_extension(kind))
    }

    /// The time trace or optimisation record of a device pass, without its extension.
    pub(crate) fn report(self, side: Side) -> PathBuf {
        self.beside_output(format!("{}{}", self.stem.display(), self.pass_suffix(side)))
    }

    /// Where `-save-temps` keeps one stage of one pass.
    pub(crate) fn kept(self, kind: Offloading, side: Side, form: Form) -> Option<PathBuf> {
        self.among_kept(format!(
            "{}{}.{}",
            self.stem.display(),
            self.pass_suffix(side),
            extension(form, kind)
        ))
    }

    pub(crate) fn kept_fat_binary(self, kind: Offloading) -> Option<PathBuf> {
        let source = self.source.file_name().unwrap_or_default().display();
        self.among_kept(format!("{source}{}.{}", bundle_suffix(kind), fat_binary_extension(kind)))
    }

    /// Where the unit's product of this name goes, if that is a file for the user.
    pub(crate) fn destination(self, name: &Path) -> Option<PathBuf> {
        let request = self.setup.request;
        match &request.output {
            _ if self.setup.links() => None,
            Some(output) => unless_dash(output),
            None => (request.stage != Stage::Preprocess).then(|| name.to_owned()),
        }
    }

    fn pass_suffix(self, side: Side) -> String {
        match side {
            Side::Host => format!("-host-{}", self.setup.host_triple()),
            Side::Device(target) => format!("-{}-{}-{target}", offload_kind(target), device_triple(target)),
        }
    }

    fn in_output_folder(self, suffix: &str, extension: &str) -> PathBuf {
        let request = self.setup.request;
        let mut name = self.stem.to_owned();
        name.push(format!("{suffix}.{}", request.output_extension.unwrap_or(extension)));
        request.output_folder.clone().unwrap_or_default().join(name)
    }

    fn beside_output(self, name: String) -> PathBuf {
        self.setup.request.output.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(name)
    }

    fn among_kept(self, name: String) -> Option<PathBuf> {
        Some(match self.setup.request.save_temps.as_ref()? {
            SaveTemps::In(folder) => folder.join(name),
            SaveTemps::BesideOutput => self.beside_output(name),
        })
    }
}

/// Where the result of the link goes; `None` is standard output.
pub(crate) fn link_output(request: &Request) -> Option<PathBuf> {
    let name = match request.stage {
        Stage::DeviceLink => "a_dlink.o",
        Stage::Archive => "a.a",
        _ => "a.out",
    };
    match &request.output {
        Some(output) => unless_dash(output),
        None => Some(request.output_folder.clone().unwrap_or_default().join(name)),
    }
}

/// `None` for `-`, which is standard output.
pub(crate) fn unless_dash(path: &Path) -> Option<PathBuf> {
    (path.as_os_str() != "-").then(|| path.to_owned())
}

pub(crate) fn extension(form: Form, kind: Offloading) -> &'static str {
    match (form, kind) {
        (Form::Source, Offloading::Cuda) => "cu",
        (Form::Source, Offloading::Hip) => "hip",
        (Form::Preprocessed, Offloading::Cuda) => "cui",
        (Form::Preprocessed, Offloading::Hip) => "hipi",
        (Form::Ir, _) => "ll",
        (Form::Bitcode, _) => "bc",
        (Form::Assembly, _) => "s",
        (Form::Object, _) | (Form::Loadable, Offloading::Cuda) => "o",
        (Form::Loadable, Offloading::Hip) => "out",
    }
}

/// clang's word for the language of a target.
pub(crate) fn offload_kind(target: Target) -> &'static str {
    match target.vendor() {
        Vendor::Nvidia => "cuda",
        Vendor::Amd => "hip",
    }
}

pub(crate) fn device_triple(target: Target) -> &'static str {
    match target {
        Target::Sm(_) | Target::Compute(_) => "nvptx64-nvidia-cuda",
        Target::Amd(id) if id.processor.is_spirv() => "spirv64-amd-amdhsa",
        Target::Amd(_) => "amdgcn-amd-amdhsa",
    }
}

fn bundle_suffix(kind: Offloading) -> &'static str {
    match kind {
        Offloading::Cuda => "-cuda-nvptx64-nvidia-cuda",
        Offloading::Hip => "-hip-amdgcn-amd-amdhsa",
    }
}

fn fat_binary_extension(kind: Offloading) -> &'static str {
    match kind {
        Offloading::Cuda => "fatbin",
        Offloading::Hip => "hipfb",
    }
}
