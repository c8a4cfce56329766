//! A request with its toolchain, and what follows from those two alone.

use fatcc_options::{Dialect, Request, Sides, Stage};
use fatcc_target::Vendor;
use fatcc_toolchain::{Cuda, Missing, OlderFormats, Toolchain};

use crate::{Container, PlanError};

#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub request: &'a Request,
    pub toolchain: &'a Toolchain,
}

impl<'a> Setup<'a> {
    /// Whether the sources' objects go on to a linker or archiver.
    pub(crate) fn links(self) -> bool {
        self.request.stage > Stage::Object && self.request.sides != Sides::Device
    }

    pub(crate) fn host_triple(self) -> &'a str {
        self.request.triple.as_deref().unwrap_or(&self.toolchain.clang.triple)
    }

    pub(crate) fn cuda(self) -> Result<&'a Cuda, PlanError> {
        let missing = || {
            Missing::new(
                "this step needs a CUDA toolkit",
                "name one with --cuda-path, or stop at PTX with -S",
            )
        };
        Ok(self.toolchain.cuda.as_ref().ok_or_else(missing)?)
    }

    /// Whether device code stays bitcode until it is linked.
    pub(crate) fn links_bitcode(self, vendor: Vendor) -> bool {
        match vendor {
            Vendor::Amd => self.request.relocatable || self.request.device_lto,
            Vendor::Nvidia => self.request.relocatable && self.request.device_lto,
        }
    }

    /// What holds relocatable device code, if the request makes any: by default whatever this clang would
    /// use, so that objects can be exchanged with it.
    pub(crate) fn relocatable_container(self, vendor: Vendor) -> Option<Container> {
        let (request, major) = (self.request, self.toolchain.clang.major);
        // nvcc's Makefiles and CMake run nvlink on the objects themselves. CMake also passes ptxas -c.
        let for_nvlink =
            request.dialect == Dialect::Nvcc || request.tool_args.ptxas.iter().any(|(_, word)| word == "-c");
        let has_old_driver = self.toolchain.clang.older_formats == OlderFormats::OldDriver;
        let is_older = match (vendor, request.new_driver) {
            (Vendor::Nvidia, _) if request.nvcc_abi => true,
            (_, Some(true)) => false,
            (_, Some(false)) if has_old_driver => true,
            (Vendor::Nvidia, _) => !request.device_lto && (for_nvlink || (major < 20 && has_old_driver)),
            (Vendor::Amd, _) => major < 23 && has_old_driver,
        };
        let container = match vendor {
            _ if !is_older => Container::Offloading,
            Vendor::Nvidia => Container::Fatbin,
            Vendor::Amd => Container::Bundle,
        };
        request.relocatable.then_some(container)
    }

    /// Whether device code travels beside the host object, in a bundle, rather than in it.
    pub(crate) fn bundles_objects(self, vendor: Vendor) -> bool {
        self.relocatable_container(vendor) == Some(Container::Bundle)
    }

    /// What a host object embeds, and the section that holds it.
    pub(crate) fn embedded(self, vendor: Vendor) -> (Container, &'static str) {
        match (vendor, self.relocatable_container(vendor)) {
            (_, Some(Container::Offloading)) => (Container::Offloading, ".llvm.offloading"),
            (Vendor::Nvidia, Some(_)) => (Container::Fatbin, "__nv_relfatbin"),
            (Vendor::Nvidia, None) => (Container::Fatbin, ".nv_fatbin"),
            (Vendor::Amd, _) => (Container::Bundle, ".hip_fatbin"),
        }
    }
}
