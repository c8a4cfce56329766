//! Which image of a fat binary a GPU loads, as the CUDA driver and the HIP runtime decide it.
//!
//! ```
//! use fatcc_target::select::{Code, Gpu, Route, Runtime, select};
//! use fatcc_target::Sm;
//!
//! let images = [Code::Ptx { sm: Sm::plain(89), isa: None }, Code::cubin(Sm::plain(80))];
//! let choice = select(&images, "RTX 4090".parse()?, &Runtime::default()).unwrap();
//! assert_eq!((choice.index, choice.route), (1, Route::Native));
//!
//! let refusal = select(&images, Gpu::Nvidia(75), &Runtime::default()).unwrap_err();
//! assert_eq!(refusal.rebuild_for.to_string(), "sm_75");
//! # Ok::<(), fatcc_target::select::GpuError>(())
//! ```

mod amd;
mod gpu;
mod nvidia;
mod reasons;

pub use gpu::{Gpu, GpuError, Runtime};
pub use nvidia::first_cuda_for_ptx;
pub use reasons::{Caveat, Mismatch};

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

/// Chooses among the images of one fatbin or bundle, given in the order of the file.
///
/// **CUDA.** Among the images that can run, a cubin beats PTX, and then the highest architecture
/// wins. Of equals, the first cubin wins, but the last PTX.
///
/// **HIP.** The first image for the GPU's own processor whose features fit wins; failing that the
/// first for its generic target; failing that SPIR-V. A feature that `gpu` leaves open is taken from
/// `runtime`, or else assumed: xnack off, sramecc on.
pub fn select(images: &[Code], gpu: Gpu, runtime: &Runtime) -> Result<Choice, Refusal> {
    match gpu {
        Gpu::Nvidia(number) => nvidia::select(images, number, runtime),
        Gpu::Amd(id) => amd::select(images, id, runtime),
    }
}
