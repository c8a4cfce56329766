//! The steps that fatcc does by itself, as data.

use fatcc_options::Offloading;
use serde::{Deserialize, Serialize};

/// A way to turn some files into one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub enum Pack {
    /// An empty fat binary, which the host pass embeds until the real one is ready.
    Placeholder(Container),
    /// The first input, an object, with the second as the contents of this section.
    Embed(String),
    /// An object in nvcc's format, with a module id that comes from this unit id.
    ModuleId(String),
    Edit(Edit),
    /// A clang offload bundle of the inputs.
    Bundle {
        /// An entry for each input; any that are left over at the front are empty.
        ids: Vec<String>,
        layout: BundleLayout,
        /// The format version and the zstd level.
        compression: Option<(u16, i32)>,
    },
    /// One entry of a bundle, or one image of `.llvm.offloading`.
    Extract {
        /// Which member, if the input is an archive.
        member: Option<usize>,
        /// The entry's id, or the image's target.
        entry: String,
    },
    /// The inputs as the contents of `.llvm.offloading`.
    Offloading {
        triple: String,
        targets: Vec<String>,
    },
    /// The inputs as one of NVIDIA's fatbins, for a toolkit that has no `fatbinary`. Each is `sm_N` or `compute_N`.
    Fatbin(Vec<String>),
    /// The union of the inputs, which are depfiles.
    Depfile {
        /// The rule's targets, quoted for make.
        targets: Vec<u8>,
        /// Whether each header gets an empty rule.
        phony: bool,
    },
    /// Assembly that defines the fat binary symbols which the inputs, HIP objects and archives, refer to.
    HipSymbols,
    /// C that registers the kernels and variables which clang lists in sections of each object.
    Registration {
        kind: Offloading,
        /// What a partial link adds to the names of those sections.
        suffix: String,
    },
    /// A linker script for `-r` that drops linked device code, so that no later link takes it again.
    PartialLinkScript {
        /// What it adds to the names of the sections of entries; if empty, it leaves them alone.
        suffix: String,
    },
}

/// A change to clang's output that gives it a meaning which nvcc has, and for which clang has no flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    /// In PTX, puts in `.maxnreg`, and leaves each static variable with one name.
    Ptx,
    /// In an object, keeps the linker from merging the stub of a kernel template with another unit's.
    StaticStubs,
    /// In an object, keeps another library's kernels and device variables from taking the place of its own.
    ProtectEntities,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Container {
    /// NVIDIA's.
    Fatbin,
    /// clang's offload bundle.
    Bundle,
    /// LLVM's offload binary.
    Offloading,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BundleLayout {
    /// A table, then the entries at this alignment.
    Binary(u64),
    /// Text between markers that begin with this comment sign.
    Text(String),
    /// Sections of the host's object.
    Object,
}
