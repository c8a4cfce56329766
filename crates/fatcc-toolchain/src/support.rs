//! Which targets a toolchain can build.

use std::collections::BTreeSet;

use fatcc_target::amd::PROCESSORS;
use fatcc_target::nvidia::ARCHITECTURES;
use fatcc_target::{Processor, Sm, Target, TargetId, Vendor};

use crate::{Ask, Missing, Toolchain};

impl Toolchain {
    /// Checks that clang and the toolkit know a target. A toolkit that the build does without is not asked.
    pub fn check(&self, target: Target) -> Result<(), Missing> {
        self.check_tools(target)?;
        if let Target::Amd(id) = target { self.check_libraries(id.processor) } else { Ok(()) }
    }

    /// The same for a build without the device libraries.
    pub fn check_tools(&self, target: Target) -> Result<(), Missing> {
        match target {
            Target::Sm(sm) | Target::Compute(sm) => self.check_assembler(sm)?,
            Target::Amd(id) if id.processor.is_spirv() && !self.clang.has_spirv => {
                let fix = format!("install it ('apt install llvm-spirv-{}')", self.clang.major);
                return Err(Missing::new(format!("{target} needs llvm-spirv"), fix).needing("llvm-spirv"));
            }
            Target::Amd(_) => {}
        }
        self.check_clang(target)
    }

    /// Asks clang about each of these targets that its version does not promise. A vendor's clang is ahead of its
    /// number, and any clang may be ahead of the tables.
    pub fn ask_about(&mut self, targets: impl IntoIterator<Item = Target>, ask: Ask<'_>) {
        for target in targets.into_iter().map(compiled_for).collect::<BTreeSet<_>>() {
            if self.check_clang(target).is_err() && self.clang.takes(target, ask) {
                self.clang.further_targets.insert(target);
            }
        }
    }

    /// The same for each target of the tables that the vendor's toolkit does not rule out.
    pub fn ask_about_all(&mut self, vendor: Vendor, ask: Ask<'_>) {
        let suits_toolkit = |target: &Target| match *target {
            Target::Sm(sm) | Target::Compute(sm) => self.check_assembler(sm).is_ok(),
            Target::Amd(id) => self.check_libraries(id.processor).is_ok(),
        };
        let targets: Vec<Target> = listed(vendor).filter(suits_toolkit).collect();
        self.ask_about(targets, ask);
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

    fn check_clang(&self, target: Target) -> Result<(), Missing> {
        let (compiled, major) = (compiled_for(target), self.clang.major);
        let (name, first) = match compiled {
            Target::Sm(sm) | Target::Compute(sm) => {
                (sm.to_string(), sm.facts().map(|facts| facts.first_clang))
            }
            Target::Amd(TargetId { processor, .. }) => {
                (processor.name.to_owned(), processor.is_listed().then_some(processor.first_clang))
            }
        };
        match first {
            _ if self.clang.further_targets.contains(&compiled) => Ok(()),
            _ if major > 20 && ["gfx940", "gfx941"].contains(&&*name) => {
                Err(self.other_clang(&name, "20 or earlier"))
            }
            Some(first) if major >= first => Ok(()),
            Some(first) => Err(self.other_clang(&target.to_string(), &format!("{first} or later"))),
            None => {
                let unknown = name.parse::<Target>().err().map(|error| error.to_string()).unwrap_or_default();
                Err(Missing::new(format!("'{}' does not build {name}", self.clang.path.display()), unknown))
            }
        }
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

    fn check_libraries(&self, processor: &Processor) -> Result<(), Missing> {
        let name = processor.name;
        // Libraries without a file for each processor rule none out.
        let rocm = self.rocm.as_ref().filter(|rocm| !rocm.processors.is_empty() && !processor.is_spirv());
        match rocm.and_then(|rocm| Some((rocm, rocm.device_libraries.as_ref()?))) {
            Some((rocm, folder)) if !rocm.processors.contains(name.trim_end_matches("-strict")) => {
                let needed = match (name, processor.first_clang) {
                    ("gfx941", _) => "ROCm 6",
                    (_, ..=20) => "ROCm 6.4 or later",
                    _ if processor.is_listed() => "ROCm 7 or later",
                    _ => "a later ROCm",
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
        listed(vendor).filter(|&target| self.check(target).is_ok()).collect()
    }
}

fn listed(vendor: Vendor) -> impl Iterator<Item = Target> {
    let nvidia = ARCHITECTURES.iter().map(|facts| Target::Sm(facts.sm));
    let amd = PROCESSORS.iter().map(|processor| Target::Amd(TargetId::any(processor)));
    nvidia.chain(amd).filter(move |target| target.vendor() == vendor)
}

/// The architecture or processor that clang must know.
fn compiled_for(target: Target) -> Target {
    match target {
        Target::Sm(sm) | Target::Compute(sm) => Target::Sm(sm),
        Target::Amd(id) => Target::Amd(TargetId::any(id.processor)),
    }
}
