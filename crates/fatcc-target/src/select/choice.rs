//! What a choice among images starts from, and ends in.

use super::{Caveat, Mismatch};
use crate::{Sm, Target, TargetId, Version};

/// An image, as far as the choice depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// NVIDIA machine code.
    Cubin {
        /// What it was built for.
        sm: Sm,
        /// Whether its fatbin entry has the flag that makes it yield to an equal one.
        loses_ties: bool,
    },
    /// PTX.
    Ptx {
        /// What it was built for.
        sm: Sm,
        /// The version in its `.version` line, if known.
        isa: Option<Version>,
    },
    /// A code object, or SPIR-V if the processor is `amdgcnspirv`.
    Amd(TargetId),
    /// Something that no GPU loads. It keeps the other images' indices as they are.
    Other,
}

impl Code {
    /// An ordinary cubin.
    pub fn cubin(sm: Sm) -> Self {
        Self::Cubin { sm, loses_ties: false }
    }
}

/// How an image comes to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// It is machine code that the GPU runs.
    Native,
    /// It is machine code for one of AMD's generic targets.
    Generic,
    /// It is PTX or SPIR-V, which is compiled when it is loaded.
    Jit,
}

/// The image that a GPU loads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// Its position among the images.
    pub index: usize,
    /// How it comes to run.
    pub route: Route,
    /// The images that would load in its place if an unconfirmed rule went the other way.
    pub rivals: Vec<usize>,
    /// What this choice assumes.
    pub caveats: Vec<Caveat>,
}

/// Why a GPU loads none of the images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What is wrong with each image, in their order.
    pub mismatches: Vec<Mismatch>,
    /// The target to add so that the GPU has an image.
    pub rebuild_for: Target,
    /// What this refusal assumes.
    pub caveats: Vec<Caveat>,
}
