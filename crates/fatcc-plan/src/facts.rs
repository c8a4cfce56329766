//! What the planner must be told, because finding it out takes I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fatcc_options::{Dialect, Flag, Input, Language, Offloading, Request, Scope, TargetEdit};
use fatcc_target::{Side, Target, Vendor};

use crate::Container;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub folder: PathBuf,
    /// The inputs that an earlier stage wrote, by their index in the request.
    pub staged: BTreeMap<usize, Staged>,
    /// The device code in objects and archives that has yet to be linked.
    pub relocatable: Vec<Relocatable>,
    /// The vendors for whose GPUs objects and archives hold OpenMP's device code; `None` is any other device.
    pub openmp: BTreeSet<Option<Vendor>>,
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
    Ir,
    Bitcode,
    /// Assembly or PTX.
    Assembly,
    /// An object that a linker has yet to see.
    Object,
    /// Code that a GPU loads.
    Loadable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staged {
    pub kind: Offloading,
    pub parts: Vec<StagedPart>,
    /// The source that it came from, if it says.
    pub source: Option<PathBuf>,
}

/// One pass in the output of an earlier stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagedPart {
    pub side: Side,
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
    pub container: Container,
    pub images: Vec<RelocatableImage>,
}

/// Relocatable device code for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelocatableImage {
    pub target: Target,
    /// What its container calls it.
    pub entry: String,
    pub bitcode: bool,
}

impl Facts {
    /// The vendors whose toolkits the build cannot do without.
    pub fn compiles_for(&self, request: &Request) -> BTreeSet<Vendor> {
        let sources =
            request.inputs.iter().filter_map(|input| input.language.offloading()).map(Offloading::vendor);
        let images =
            self.relocatable.iter().flat_map(|object| &object.images).map(|image| image.target.vendor());
        sources.chain(self.staged.values().map(|staged| staged.kind.vendor())).chain(images).collect()
    }

    /// The vendors whose toolkits the build uses if they are there.
    pub fn links_for(&self, request: &Request) -> BTreeSet<Vendor> {
        let cuda = request.dialect == Dialect::Nvcc || request.paths.cuda.is_some();
        let asked =
            [cuda.then_some(Vendor::Nvidia), request.hip_link.then_some(Vendor::Amd), straight_for(request)];
        let mut vendors = &self.runtimes | &asked.into_iter().flatten().collect();
        if self.driver_offloads(request).is_some() {
            vendors.extend(offload_triples(request).chain(self.openmp.iter().copied()).flatten());
            for edit in &request.targets {
                match edit {
                    TargetEdit::Add(target) => vendors.extend([target.vendor()]),
                    TargetEdit::Native => vendors.extend(self.gpus.iter().map(|gpu| gpu.vendor())),
                    _ => {}
                }
            }
        }
        vendors
    }

    /// The flag, if any, that asks for a kind of offloading which fatcc leaves to clang's own driver.
    pub fn driver_offloads<'a>(&self, request: &'a Request) -> Option<&'a str> {
        const ASKING: [&str; 3] = ["--hipstdpar", "-foffload-via-llvm", "-fsycl"];
        if request.dialect == Dialect::Nvcc {
            return None;
        }
        let names_triples = |flag: &str| TRIPLE_LISTS.iter().any(|list| flag.starts_with(list));
        let is_on = |flag: &&str| {
            let off = flag.replacen("-f", "-fno-", 1);
            general_flags(request).rfind(|other| other == flag || *other == off) == Some(flag)
        };
        let asking =
            general_flags(request).filter(|flag| ASKING.contains(flag) || names_triples(flag)).find(is_on);

        // Beside CUDA or HIP, as clang has it, the targets are theirs and OpenMP stays on the host.
        let is_source = |input: &Input| input.language != Language::Linker;
        let has_gpu_source = !self.staged.is_empty()
            || request.inputs.iter().any(|input| input.language.offloading().is_some());
        let links_only_theirs = !request.inputs.iter().any(is_source)
            && self.openmp.is_empty()
            && (request.hip_link || !self.runtimes.is_empty() || !self.relocatable.is_empty());
        let takes_targets = request.has_offload_arch
            && !has_gpu_source
            && !links_only_theirs
            && straight_for(request).is_none();
        let openmp = general_flags(request)
            .rfind(|flag| ["-fopenmp", "-fno-openmp"].contains(flag) || flag.starts_with("-fopenmp="))
            .filter(|flag| *flag != "-fno-openmp" && takes_targets);
        asking.or(openmp).or((request.offload_link && !self.openmp.is_empty()).then_some("--offload-link"))
    }
}

const TRIPLE_LISTS: [&str; 3] = ["-fopenmp-targets=", "--offload-targets=", "--offload="];

fn general_flags(request: &Request) -> impl DoubleEndedIterator<Item = &str> {
    request.flags.iter().filter(|flag| flag.scope == Scope::All).map(Flag::text)
}

/// The vendor of each triple that `-fopenmp-targets` or its kin names.
pub(crate) fn offload_triples(request: &Request) -> impl Iterator<Item = Option<Vendor>> {
    let lists = general_flags(request)
        .filter_map(|flag| TRIPLE_LISTS.iter().find_map(|name| flag.strip_prefix(name)));
    lists.flat_map(|list| list.split(',')).map(Vendor::of_triple)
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
