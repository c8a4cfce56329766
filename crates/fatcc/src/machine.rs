//! The toolchain and the GPUs of this machine.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use fatcc_cache::Store;
use fatcc_options::ToolPaths;
use fatcc_run::Asker;
use fatcc_target::Vendor;
use fatcc_toolchain::gpus::{Listing, amd_gpus, ask_nvidia_driver, probe};
use fatcc_toolchain::{Clang, Cuda, Missing, Rocm, RocmPaths, Search, Toolchain};

use crate::config;
use crate::environment::{may_observe, seconds};
use crate::folders::runtime_folder;
use crate::report::print;

/// The only argument of a child that asks NVIDIA's driver.
pub(crate) const PROBE_FLAG: &str = "--probe-nvidia";
const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) fn search() -> Search<'static> {
    Search { views: runtime_folder(), ..Search::new(&config::variable) }
}

/// Finds tools for one command line.
pub(crate) struct Finder<'a> {
    pub paths: &'a ToolPaths,
    pub store: Option<&'a Store>,
    /// Where to keep fatcc's headers and views of toolkits, if not in the runtime folder.
    pub views: Option<&'a Path>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(paths: &'a ToolPaths, store: Option<&'a Store>) -> Self {
        Self { paths, store, views: None }
    }

    pub(crate) fn search(&self) -> Search<'static> {
        let usual = search();
        Search { views: self.views.map(Path::to_owned).or(usual.views), ..usual }
    }

    pub(crate) fn cuda(&self) -> Result<Cuda, Missing> {
        Cuda::find(&self.search(), self.paths.cuda.as_deref(), self.paths.ptxas.as_deref())
    }

    pub(crate) fn rocm(&self) -> Result<Rocm, Missing> {
        let ToolPaths { rocm, hip, device_libraries, .. } = self.paths;
        Rocm::find(
            &self.search(),
            RocmPaths {
                rocm: rocm.as_deref(),
                hip: hip.as_deref(),
                device_libraries: device_libraries.as_deref(),
            },
        )
    }

    pub(crate) fn ask(&self, program: &Path, args: &[OsString]) -> io::Result<String> {
        Asker::new(self.store, may_observe().unwrap_or(false)).text(program, args)
    }

    /// A clang that suits these toolkits.
    pub(crate) fn around(&self, cuda: Option<Cuda>, rocm: Option<Rocm>) -> Result<Toolchain, Missing> {
        let clang =
            Clang::find(&search(), (cuda.as_ref(), rocm.as_ref()), &|program, args| self.ask(program, args))?;
        Ok(Toolchain { clang, cuda, rocm })
    }

    /// The toolkits of the `needed` vendors, those of the `useful` ones that are there, and a clang.
    pub(crate) fn toolchain(
        &self,
        needed: &BTreeSet<Vendor>,
        useful: &BTreeSet<Vendor>,
    ) -> Result<Toolchain, Missing> {
        fn wanted<T>(
            needed: bool,
            useful: bool,
            find: impl FnOnce() -> Result<T, Missing>,
        ) -> Result<Option<T>, Missing> {
            if needed { find().map(Some) } else { Ok(useful.then(find).and_then(Result::ok)) }
        }
        let cuda =
            wanted(needed.contains(&Vendor::Nvidia), useful.contains(&Vendor::Nvidia), || self.cuda())?;
        let rocm = wanted(needed.contains(&Vendor::Amd), useful.contains(&Vendor::Amd), || self.rocm())?;
        self.around(cuda, rocm)
    }
}

/// The visible GPUs of these vendors. `tool` replaces the probes.
pub(crate) fn gpus(tool: Option<&Path>, vendors: &[Vendor]) -> Result<Listing, String> {
    let patience = seconds("FATCC_GPU_TIMEOUT").map_err(|error| error.to_string())?.unwrap_or(PATIENCE);
    if let Some(tool) = tool {
        return probe(&mut Command::new(tool), patience);
    }
    let mut listing = Listing::default();
    if vendors.contains(&Vendor::Nvidia) {
        let this_program =
            env::current_exe().map_err(|error| format!("cannot start the GPU probe: {error}"))?;
        listing = probe(Command::new(this_program).arg(PROBE_FLAG), patience)?;
    }
    if vendors.contains(&Vendor::Amd) {
        listing.gpus.extend(amd_gpus(&search())?);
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
