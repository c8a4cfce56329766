//! A pure function from a [`Request`] and a [`Toolchain`] to a [`Plan`]: jobs as plain data, with
//! symbolic paths. Every decision about offloading is made here, and nothing here does I/O.
//!
//! ```
//! # use fatcc_plan::{Facts, example_toolchain, plan};
//! # use fatcc_options::{Dialect, parse};
//! let args = ["-c", "--offload-arch=sm_80,sm_90", "kernel.cu"].map(Into::into);
//! let request = parse(Dialect::Clang, args.to_vec(), &|_| None)?;
//! let plan = plan(&request, &example_toolchain(22), &Facts::default())?;
//! assert_eq!(plan.jobs.iter().filter(|job| job.step == fatcc_plan::Step::Ptxas).count(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clang_flags;
mod decide;
mod device;
mod device_link;
mod example;
mod facts;
mod fat_binary;
mod host;
mod job;
mod link;
mod outputs;
mod pack;
mod planner;
mod script;
mod stages;
mod unit;

use fatcc_options::Request;
use fatcc_toolchain::{Missing, Toolchain};

pub use example::example_toolchain;
pub use facts::*;
pub use fatcc_options::joined;
pub use job::*;
pub use pack::*;
pub use script::quote;

/// Plans a build.
pub fn plan(request: &Request, toolchain: &Toolchain, facts: &Facts) -> Result<Plan, Error> {
    planner::Planner::new(request, toolchain, facts).plan()
}

/// A request that cannot be met. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl From<Missing> for Error {
    fn from(missing: Missing) -> Self {
        Self(missing.to_string())
    }
}

macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error(format!($($message)*)))
    };
}
pub(crate) use refuse;
