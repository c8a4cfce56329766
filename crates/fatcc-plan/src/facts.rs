//! What the planner must be told, because finding it out takes I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fatcc_options::{Dialect, Language, Request, TargetEdit};
use fatcc_target::{Target, Vendor};

use crate::{Container, Side};

/// Facts about the machine and the inputs.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The working folder.
    pub folder: PathBuf,
    /// The inputs that an earlier stage wrote, by their index in the request.
    pub staged: BTreeMap<usize, Staged>,
    /// The device code in objects and archives that has yet to be linked.
    pub relocatable: Vec<Relocatable>,
    /// The runtimes that objects and archives call.
    pub runtimes: BTreeSet<Vendor>,
    /// What `native` builds for each visible GPU, in order.
    pub gpus: Vec<Target>,
    /// Why a probe for GPUs failed, if one did.
    pub gpu_trouble: Option<String>,
    /// The header that gives clang what nvcc's sources expect.
    pub nvcc_header: Option<PathBuf>,
    /// For `-fuse-cuid=random`.
    pub random: u64,
}

/// How far a pass has come. Each form can be made from those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Form {
    /// As the user wrote it.
    Source,
    /// After `-E`.
    Preprocessed,
    /// LLVM IR as text.
    Ir,
    /// LLVM IR as bitcode.
    Bitcode,
    /// Assembly or PTX.
    Assembly,
    /// An object that a linker has yet to see.
    Object,
    /// Code that a GPU loads.
    Loadable,
}

/// The output of an earlier stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staged {
    /// Whose GPUs it is for.
    pub vendor: Vendor,
    /// Each pass that it holds.
    pub parts: Vec<StagedPart>,
    /// The source that it came from, if it says.
    pub source: Option<PathBuf>,
}

/// One pass in the output of an earlier stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagedPart {
    /// Which pass.
    pub side: Side,
    /// How far it has come.
    pub form: Form,
    /// Its id, if the file is a bundle.
    pub entry: Option<String>,
}

/// An object with relocatable device code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocatable {
    /// The object, or its archive. In nvcc's format, a member of a thin archive is named by its own file.
    pub path: PathBuf,
    /// Its place in the archive.
    pub member: Option<usize>,
    /// What holds the code.
    pub container: Container,
    /// The code for each target.
    pub images: Vec<RelocatableImage>,
}

/// Relocatable device code for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelocatableImage {
    /// The target.
    pub target: Target,
    /// What its container calls it.
    pub entry: String,
    /// Whether it is LLVM bitcode.
    pub bitcode: bool,
}

impl Facts {
    /// The vendors whose toolkits the build cannot do without.
    pub fn compiles_for(&self, request: &Request) -> BTreeSet<Vendor> {
        let sources = request.inputs.iter().filter_map(|input| match input.language {
            Language::Gpu(vendor) | Language::GpuPreprocessed(vendor) => Some(vendor),
            Language::Other(_) | Language::Linker => None,
        });
        let images =
            self.relocatable.iter().flat_map(|object| &object.images).map(|image| image.target.vendor());
        sources.chain(self.staged.values().map(|staged| staged.vendor)).chain(images).collect()
    }

    /// The vendors whose toolkits the build uses if they are there.
    pub fn links_for(&self, request: &Request) -> BTreeSet<Vendor> {
        let cuda = request.dialect == Dialect::Nvcc || request.paths.cuda.is_some();
        let asked =
            [cuda.then_some(Vendor::Nvidia), request.hip_link.then_some(Vendor::Amd), straight_for(request)];
        self.runtimes.iter().copied().chain(asked.into_iter().flatten()).collect()
    }
}

/// The vendor, if `--target` names a GPU.
pub fn straight_for(request: &Request) -> Option<Vendor> {
    Vendor::of_triple(request.triple.as_deref()?)
}

/// Whether the plan depends on this machine's GPUs.
pub fn wants_gpus(request: &Request) -> bool {
    let named = if request.targets.is_empty() { &request.default_targets } else { &request.targets };
    named.contains(&TargetEdit::Native)
        || (straight_for(request).is_some() && request.has(&["-march=native", "-mcpu=native"]))
}
