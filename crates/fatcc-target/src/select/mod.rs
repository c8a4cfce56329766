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
mod choice;
mod gpu;
mod nvidia;
mod ptx;
mod reasons;

pub use choice::{Choice, Code, Refusal, Route};
pub use gpu::{Gpu, GpuError, Runtime};
pub use ptx::first_cuda_for_ptx;
pub use reasons::{Caveat, Mismatch};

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
