//! fatcc's settings, read once.

mod file;
mod folders;
mod keys;
mod layers;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use fatcc_cache::{Digest, Store};
use fatcc_clang::Preambles;
use fatcc_exec::{Environment, Role, RunOptions, Severity};
use fatcc_nvcc::SkipOptimiser;
use fatcc_options::{Dialect, Request, TargetEdit, target_list};
use fatcc_target::Target;
use fatcc_tools::CATALOG;

pub(crate) use self::keys::{BaseDir, Codegen, KEYS, Shape};
use self::layers::Layers;
use crate::report::Result;

/// It follows the source of this build, so that no entry is read by other code than wrote it.
pub(crate) const BUILD: Digest = Digest(*include_bytes!(concat!(env!("OUT_DIR"), "/source-digest")));
pub(crate) const A_SIZE: &str = "a size such as 500M, 10G or 1.5GiB";

pub(crate) struct Settings {
    pub archs: Vec<TargetEdit>,
    /// GPUs, or `native`.
    pub only_archs: Vec<TargetEdit>,
    pub base_dirs: Vec<BaseDir>,
    codegen: Codegen,
    pub clang: Option<PathBuf>,
    pub preambles: Preambles,
    pub skip_optimiser: SkipOptimiser,
    pub cache_is_on: bool,
    pub cache_folder: Option<PathBuf>,
    cache_size: u64,
    pub gpu_timeout: Duration,
    pub kfd_topology: Option<PathBuf>,
    runtime_folder: Option<PathBuf>,
    pub in_build: bool,
    /// It lacks the cache and the runtime folder, which only some commands may create.
    pub run: RunOptions,
    pub layers: Layers,
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "1" | "true" | "yes" => Some(true),
        "off" | "0" | "false" | "no" => Some(false),
        _ => None,
    }
}

/// Bytes, from `500M`, `10 GB` or `1.5GiB`.
pub(crate) fn size(text: &str) -> Option<u64> {
    text.parse().ok().map(|ByteSize(bytes)| bytes)
}

pub(crate) fn percentage(text: &str) -> Option<u8> {
    text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|&percent| percent <= 100)
}

fn preambles(text: &str) -> Option<Preambles> {
    match text {
        "project" => Some(Preambles::Project),
        "debug" => Some(Preambles::EvenWithDebugInfo),
        "eager" => Some(Preambles::Eager),
        _ => switch(text).map(|on| if on { Preambles::Toolchain } else { Preambles::Off }),
    }
}

fn skip_optimiser(text: &str) -> Option<SkipOptimiser> {
    match text {
        "auto" => Some(SkipOptimiser::WhereItPays),
        _ => switch(text).map(|on| if on { SkipOptimiser::Always } else { SkipOptimiser::Never }),
    }
}

impl Settings {
    pub(crate) fn load(environment: Environment, jobserver: Option<jobserver::Client>) -> Result<Self> {
        let layers = Layers::load(environment.clone())?;
        let is_on = |key: &str| layers.read(key, "on or off", switch).map(|on| on.unwrap_or(true));
        let seconds = |key: &str| {
            layers
                .read(key, "a number of seconds", |text| Duration::try_from_secs_f64(text.parse().ok()?).ok())
        };
        let is_farm = |text: &str| ["auto", "farm"].contains(&text).then_some(text == "farm");
        let jobs = layers.read("jobs", "a number above 0", |text| text.parse::<NonZeroUsize>().ok())?;
        let in_build = jobserver.is_some() || environment.get("MAKELEVEL").is_some();
        let is_terminal =
            io::stderr().is_terminal() && environment.get("TERM").is_none_or(|kind| kind != "dumb");
        let plain = RunOptions::plain(&CATALOG, environment.clone());
        let run = RunOptions {
            slots: jobs.unwrap_or(plain.slots),
            spare_slot: jobs.is_none(),
            jobserver,
            memory: layers.read("memory", A_SIZE, size)?,
            timeout: seconds("timeout")?,
            executable: std::env::current_exe().ok(),
            may_observe: is_on("observe")?,
            verify: layers.read("verify", "a percentage from 0 to 100", percentage)?.unwrap_or(0),
            remote_cache: layers.server("remote_cache", "remote_cache_token")?,
            remote_exec: layers.server("remote_exec", "remote_exec_headers")?,
            always_remote: layers.read("remote_placement", "auto or farm", is_farm)?.unwrap_or(false),
            color: is_terminal && environment.get("NO_COLOR").is_none_or(|value| value.is_empty()),
            // Under make, several processes would fight over the line.
            progress: is_terminal && !in_build,
            ..plain
        };
        let archs = layers.path("archs").map(|list| target_list("FATCC_ARCHS", list.into()));
        let are_gpus = |text: &str| {
            let edits = target_list("FATCC_ONLY_ARCHS", text.into()).ok()?;
            let is_gpu = |edit: &TargetEdit| {
                matches!(edit, TargetEdit::Native | TargetEdit::Add(Target::Sm(_) | Target::Amd(_)))
            };
            edits.iter().all(is_gpu).then_some(edits)
        };
        Ok(Self {
            only_archs: layers
                .read("only_archs", "native, or GPUs such as sm_90", are_gpus)?
                .unwrap_or_default(),
            archs: archs.transpose()?.unwrap_or_default(),
            codegen: layers.read("codegen", Codegen::EXPECTED, Codegen::named)?.unwrap_or(Codegen::Nvcc),
            base_dirs: BaseDir::all_in(&layers.path("base_dir").unwrap_or_default()),
            clang: layers.path("clang"),
            preambles: layers
                .read("preamble", "on, off, project, debug or eager", preambles)?
                .unwrap_or(Preambles::Toolchain),
            skip_optimiser: layers
                .read("skip_optimiser", "auto, on or off", skip_optimiser)?
                .unwrap_or(SkipOptimiser::WhereItPays),
            cache_is_on: is_on("cache")?,
            cache_folder: layers
                .path("cache_dir")
                .or_else(|| folders::of_user(&environment, "XDG_CACHE_HOME", ".cache")),
            cache_size: layers.read("cache_size", A_SIZE, size)?.unwrap_or(10_000_000_000),
            gpu_timeout: seconds("gpu_timeout")?.unwrap_or(Duration::from_secs(15)),
            kfd_topology: layers.path("kfd_topology"),
            runtime_folder: layers.path("runtime_dir"),
            in_build,
            run,
            layers,
        })
    }

    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        self.run.environment.get(name).map(Into::into)
    }

    pub(crate) fn parse(
        &self,
        dialect: Dialect,
        args: &[OsString],
    ) -> std::result::Result<Request, fatcc_options::OptionError> {
        let request = fatcc_options::parse(dialect, args.to_vec(), &|name| self.variable(name))?;
        Ok(Request { default_targets: self.archs.clone(), ..request })
    }

    /// Where the sources of a command disagree, nvcc's code serves all.
    pub(crate) fn codegen_for(&self, sources: &[PathBuf]) -> Result<Codegen> {
        let chosen =
            sources.iter().map(|source| Ok(self.layers.codegen_for(source)?.unwrap_or(self.codegen)));
        let mut chosen = chosen.collect::<Result<Vec<_>>>()?;
        Ok(if chosen.contains(&Codegen::Nvcc) { Codegen::Nvcc } else { chosen.pop().unwrap_or(self.codegen) })
    }

    pub(crate) fn open_cache(&self) -> io::Result<Store> {
        let folder = self
            .cache_folder
            .as_ref()
            .ok_or_else(|| io::Error::other("there is no home folder; set FATCC_CACHE_DIR"))?;
        Store::open(folder, self.cache_size, BUILD)
    }

    /// For what must outlast the cache.
    pub(crate) fn data_folder(&self) -> Option<PathBuf> {
        folders::of_user(&self.run.environment, "XDG_DATA_HOME", ".local/share")
    }

    pub(crate) fn runtime_folder(&self) -> Option<PathBuf> {
        folders::runtime(&self.run.environment, self.runtime_folder.clone())
    }

    /// For a build, which does without a cache that is off or unusable.
    pub(crate) fn for_build(mut self) -> Self {
        if let Err(error) = self.open_folders()
            && self.run.role == Role::Command
            && self.run.is_first_in_build("cache")
        {
            let folder = self.cache_folder.clone().unwrap_or_default();
            let problem = format!("the cache folder '{}' cannot be used ({error})", folder.display());
            Severity::Warning
                .of(format!("{problem}, so the build goes without; set FATCC_CACHE_DIR"))
                .print(self.run.color);
        }
        self
    }

    /// The error is the cache's.
    pub(crate) fn open_folders(&mut self) -> io::Result<()> {
        self.run.runtime_folder = self.runtime_folder();
        if let Some(address) = &mut self.run.remote_cache {
            address.private_folder = self.run.runtime_folder.clone();
        }
        self.run.store = self.cache_is_on.then(|| self.open_cache()).transpose()?;
        Ok(())
    }

    /// With what a command line says about how it is to be run.
    pub(crate) fn options_for(&self, request: &Request) -> RunOptions {
        let run = self.run.clone();
        RunOptions {
            // The setting is the size of the pool that all processes share; the flag is this one's share.
            slots: request.jobs.map_or(run.slots, |asked| asked.max(run.slots)),
            limit: request.jobs,
            trace: request.trace.clone(),
            color: request.color.unwrap_or(run.color),
            progress: run.progress && !request.verbose,
            verbose: request.verbose,
            ..run
        }
    }
}
