//! Which targets a toolchain can build.

use fatcc_target::amd::PROCESSORS;
use fatcc_target::nvidia::ARCHITECTURES;
use fatcc_target::{Processor, Sm, Target, TargetId, Vendor};

use crate::{Missing, Toolchain};

impl Toolchain {
    /// Checks that clang and the toolkit know a target. A toolkit that the build does without is not asked.
    pub fn check(&self, target: Target) -> Result<(), Missing> {
        match target {
            Target::Sm(sm) | Target::Compute(sm) => {
                self.check_assembler(sm)?;
                self.check_clang(target, sm.facts().map_or(u32::MAX, |facts| facts.first_clang))
            }
            Target::Amd(id) => {
                self.check_clang(target, id.processor.first_clang)?;
                self.check_amd(id.processor)
            }
        }
    }

    /// Checks that ptxas knows an architecture, whether or not clang does.
    pub fn check_assembler(&self, sm: Sm) -> Result<(), Missing> {
        let (Some(cuda), Some(facts)) = (&self.cuda, sm.facts()) else { return Ok(()) };
        let needed = match facts.last_cuda {
            _ if facts.in_cuda(cuda.version) => return Ok(()),
            Some(last) if cuda.version > last => format!("CUDA {last} or earlier"),
            _ => format!("CUDA {} or later", facts.first_cuda),
        };
        let problem = format!("{sm} needs {needed}, and '{}' is CUDA {}", cuda.root.display(), cuda.version);
        Err(Missing::new(problem, "name another toolkit with --cuda-path or CUDA_PATH, or drop the target")
            .needing(needed))
    }

    fn check_clang(&self, target: Target, first: u32) -> Result<(), Missing> {
        if self.clang.major >= first {
            return Ok(());
        }
        Err(self.other_clang(&target.to_string(), &format!("{first} or later")))
    }

    fn other_clang(&self, target: &str, needed: &str) -> Missing {
        let problem = format!(
            "{target} needs clang {needed}, and '{}' is clang {}",
            self.clang.path.display(),
            self.clang.major
        );
        Missing::new(problem, "name another with FATCC_CLANG, or drop the target")
            .needing(format!("clang {needed}"))
    }

    fn check_amd(&self, processor: &Processor) -> Result<(), Missing> {
        let name = processor.name;
        if ["gfx940", "gfx941"].contains(&name) && self.clang.major > 20 {
            return Err(self.other_clang(name, "20 or earlier"));
        }
        if processor.is_spirv() {
            let major = self.clang.major;
            let missing = || {
                Missing::new(
                    format!("{name} needs llvm-spirv"),
                    format!("install it ('apt install llvm-spirv-{major}')"),
                )
                .needing("llvm-spirv")
            };
            return self.clang.has_spirv.then_some(()).ok_or_else(missing);
        }
        match self.rocm.as_ref().and_then(|rocm| Some((rocm, rocm.device_libraries.as_ref()?))) {
            Some((rocm, folder)) if !rocm.processors.contains(name) => {
                let needed = match (name, processor.first_clang) {
                    ("gfx941", _) => "ROCm 6",
                    (_, ..=20) => "ROCm 6.4 or later",
                    _ => "ROCm 7 or later",
                };
                let problem = format!(
                    "the device libraries in '{}' do not know {name}; those of {needed} do",
                    folder.display()
                );
                Err(Missing::new(
                    problem,
                    "name them with --rocm-device-lib-path or ROCM_PATH, or drop the target",
                )
                .needing(format!("the device libraries of {needed}")))
            }
            _ => Ok(()),
        }
    }

    /// Every target of a vendor that passes [`Self::check`], oldest first.
    pub fn targets(&self, vendor: Vendor) -> Vec<Target> {
        let nvidia = ARCHITECTURES.iter().map(|facts| Target::Sm(facts.sm));
        let amd = PROCESSORS.iter().map(|processor| Target::Amd(TargetId::any(processor)));
        nvidia.chain(amd).filter(|&target| target.vendor() == vendor && self.check(target).is_ok()).collect()
    }
}
