//! The toolchain and the GPUs of this machine.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use fatcc_exec::Asker;
use fatcc_options::ToolPaths;
use fatcc_target::Vendor;
use fatcc_toolchain::gpus::{GpuListing, amd_gpus, ask_nvidia_driver, probe};
use fatcc_toolchain::{Clang, Cuda, Missing, Rocm, RocmPaths, Search, Toolchain};

use crate::report::print;
use crate::settings::Settings;

/// The only argument of a child that asks NVIDIA's driver.
pub(crate) const PROBE_FLAG: &str = "--probe-nvidia";
/// Finds tools for one command line.
pub(crate) struct Finder<'a> {
    pub paths: &'a ToolPaths,
    pub settings: &'a Settings,
    /// Where to keep fatcc's headers and views of toolkits.
    pub views: Option<PathBuf>,
}

fn search<T>(settings: &Settings, views: Option<PathBuf>, find: impl FnOnce(&Search<'_>) -> T) -> T {
    let (clang, kfd_topology) = (settings.clang.clone(), settings.kfd_topology.clone());
    find(&Search { views, clang, kfd_topology, ..Search::new(&|name| settings.variable(name)) })
}

impl<'a> Finder<'a> {
    pub(crate) fn new(paths: &'a ToolPaths, settings: &'a Settings) -> Self {
        Self { paths, settings, views: settings.runtime_folder() }
    }

    fn search<T>(&self, find: impl FnOnce(&Search<'_>) -> T) -> T {
        search(self.settings, self.views.clone(), find)
    }

    pub(crate) fn program(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.search(|search| search.program(name.as_ref()))
    }

    pub(crate) fn cuda(&self) -> Result<Cuda, Missing> {
        self.search(|search| Cuda::find(search, self.paths.cuda.as_deref(), self.paths.ptxas.as_deref()))
    }

    pub(crate) fn rocm(&self) -> Result<Rocm, Missing> {
        let ToolPaths { rocm, hip, device_libraries, .. } = self.paths;
        let paths = RocmPaths {
            rocm: rocm.as_deref(),
            hip: hip.as_deref(),
            device_libraries: device_libraries.as_deref(),
        };
        self.search(|search| Rocm::find(search, paths))
    }

    pub(crate) fn ask(&self, program: &Path, args: &[OsString]) -> io::Result<String> {
        Asker::new(&self.settings.run).text(program, args)
    }

    pub(crate) fn around(&self, cuda: Option<Cuda>, rocm: Option<Rocm>) -> Result<Toolchain, Missing> {
        let clang = self.search(|search| {
            Clang::find(search, (cuda.as_ref(), rocm.as_ref()), &|program, args| self.ask(program, args))
        })?;
        Ok(Toolchain { clang, cuda, rocm })
    }

    /// The toolkits of the `needed` vendors, those of the `useful` ones that are there, and a clang.
    pub(crate) fn toolchain(
        &self,
        needed: &BTreeSet<Vendor>,
        useful: &BTreeSet<Vendor>,
    ) -> Result<Toolchain, Missing> {
        let cuda = match needed.contains(&Vendor::Nvidia) {
            true => Some(self.cuda()?),
            false => useful.get(&Vendor::Nvidia).and_then(|_| self.cuda().ok()),
        };
        let rocm = match needed.contains(&Vendor::Amd) {
            true => Some(self.rocm()?),
            false => useful.get(&Vendor::Amd).and_then(|_| self.rocm().ok()),
        };
        self.around(cuda, rocm)
    }
}

/// The visible GPUs of these vendors. `tool` replaces the probes.
pub(crate) fn gpus(
    settings: &Settings,
    tool: Option<&Path>,
    vendors: &[Vendor],
) -> Result<GpuListing, String> {
    let patience = settings.gpu_timeout;
    if let Some(tool) = tool {
        return probe(&mut Command::new(tool), patience);
    }
    let mut listing = GpuListing::default();
    if vendors.contains(&Vendor::Nvidia) {
        let this_program =
            env::current_exe().map_err(|error| format!("cannot start the GPU probe: {error}"))?;
        listing = probe(Command::new(this_program).arg(PROBE_FLAG), patience)?;
    }
    if vendors.contains(&Vendor::Amd) {
        listing.gpus.extend(search(settings, None, amd_gpus)?);
    }
    Ok(listing)
}

pub(crate) fn serve_probe() -> ExitCode {
    let printed = ask_nvidia_driver().and_then(|listing| print(listing).map_err(|error| error.to_string()));
    printed.unwrap_or_else(|problem| {
        let _ = writeln!(io::stderr(), "{problem}");
        ExitCode::FAILURE
    })
}
