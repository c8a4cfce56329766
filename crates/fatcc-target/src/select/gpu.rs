//! A GPU, and the settings of its runtime that change which image it loads.

use std::fmt;
use std::str::FromStr;

use crate::amd::Feature;
use crate::{Processor, Sm, Target, TargetError, TargetId, Vendor, Version, product};

/// A real GPU. It parses from a target, a compute capability or a product's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    /// By its compute capability without the dot.
    Nvidia(u32),
    /// By its processor, and the modes that it is known to be in.
    Amd(TargetId),
}

/// A name or a setting that stands for no GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum GpuError {
    #[error(
        "unknown GPU '{0}'; name a product such as H100 or MI300X, or a target such as sm_90, 8.6 or gfx942"
    )]
    Unknown(String),
    #[error(transparent)]
    Target(TargetError),
    #[error("{0} is a target for many GPUs; name one of them")]
    NotOneGpu(TargetId),
    #[error(
        "HSA_OVERRIDE_GFX_VERSION={0} names no processor; it takes decimal numbers, such as 10.3.0 for gfx1030"
    )]
    Override(String),
}

impl Gpu {
    /// The target that is built for exactly this GPU.
    pub fn target(self) -> Target {
        match self {
            Self::Nvidia(number) => Target::Sm(Sm::plain(number)),
            Self::Amd(id) => Target::Amd(id),
        }
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        self.target().vendor()
    }

    /// This GPU in every mode that it leaves open.
    pub fn modes(self) -> Vec<Self> {
        let Self::Amd(id) = self else { return vec![self] };
        let open = id.processor.features.iter().filter(|&&feature| id.get(feature).is_none());
        let modes = open.fold(vec![id], |modes, &feature| {
            modes.iter().flat_map(|mode| [false, true].map(|on| mode.with(feature, Some(on)))).collect()
        });
        modes.into_iter().map(Self::Amd).collect()
    }

    /// What this GPU passes for when `HSA_OVERRIDE_GFX_VERSION` has this value.
    pub fn overridden(self, version: &str) -> Result<Self, GpuError> {
        let Self::Amd(id) = self else { return Ok(self) };
        let numbers: Option<Vec<u32>> = version.split('.').map(|number| number.parse().ok()).collect();
        let processor = match numbers.as_deref() {
            Some(&[major, minor @ ..16, step @ ..16]) => Processor::numbered(major, minor, step),
            _ => None,
        };
        let processor = processor.ok_or_else(|| GpuError::Override(version.to_owned()))?;
        let carry = |new: TargetId, &feature: &Feature| new.with(feature, id.get(feature));
        Ok(Self::Amd(processor.features.iter().fold(TargetId::any(processor), carry)))
    }
}

impl TryFrom<Target> for Gpu {
    type Error = GpuError;

    fn try_from(target: Target) -> Result<Self, GpuError> {
        match target {
            Target::Sm(sm) | Target::Compute(sm) => Ok(Self::Nvidia(sm.number)),
            Target::Amd(id) if id.processor.is_generic() || id.processor.is_spirv() => {
                Err(GpuError::NotOneGpu(id))
            }
            Target::Amd(id) => Ok(Self::Amd(id)),
        }
    }
}

impl FromStr for Gpu {
    type Err = GpuError;

    fn from_str(text: &str) -> Result<Self, GpuError> {
        let target = product::target(text).map_or_else(|| text.parse(), Ok).map_err(|error| match error {
            TargetError::Unknown { suggestion: None, .. } => GpuError::Unknown(text.to_owned()),
            error => GpuError::Target(error),
        });
        target?.try_into()
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target().fmt(f)
    }
}

/// What, besides the GPU, decides which image loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Runtime {
    /// The CUDA release of the driver. Unknown, it is taken to compile any PTX.
    pub cuda_driver: Option<Version>,
    /// `CUDA_FORCE_PTX_JIT`
    pub force_ptx: bool,
    /// `CUDA_DISABLE_PTX_JIT`
    pub disable_ptx: bool,
    /// `HIP_FORCE_SPIRV_CODEOBJECT`
    pub force_spirv: bool,
    /// `HSA_XNACK`
    pub xnack: Option<bool>,
    /// `HSA_ENABLE_SRAMECC`
    pub sramecc: Option<bool>,
}

impl Runtime {
    /// The settings that the environment makes, given a way to look a variable up.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let switch = |name| match variable(name)?.as_str() {
            "0" => Some(false),
            "1" => Some(true),
            _ => None,
        };
        Self {
            cuda_driver: None,
            force_ptx: switch("CUDA_FORCE_PTX_JIT") == Some(true),
            disable_ptx: switch("CUDA_DISABLE_PTX_JIT") == Some(true),
            force_spirv: switch("HIP_FORCE_SPIRV_CODEOBJECT") == Some(true),
            xnack: switch("HSA_XNACK"),
            sramecc: switch("HSA_ENABLE_SRAMECC"),
        }
    }
}
