//! `fatcc gpus`.

use std::path::PathBuf;
use std::process::ExitCode;

use fatcc_inspect::Machine;
use fatcc_target::Vendor;
use serde_json::json;

use crate::machine;
use crate::report::{Result, print};
use crate::settings::Settings;

const VENDORS: [Vendor; 2] = [Vendor::Nvidia, Vendor::Amd];

#[derive(clap::Args)]
pub(super) struct GpusArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Ask this program in place of the drivers
    #[arg(long, value_name = "PROGRAM")]
    offload_arch_tool: Option<PathBuf>,
}

pub(super) fn machine(settings: &Settings) -> std::result::Result<Machine, String> {
    let listing = machine::gpus(settings, None, &VENDORS)?;
    Ok(Machine {
        gpus: listing.gpus.into_iter().map(|gpu| (gpu.name, gpu.target)).collect(),
        cuda_driver: listing.cuda_driver,
    })
}

pub(super) fn run(arguments: &GpusArgs, settings: &Settings) -> Result<ExitCode> {
    let listing = machine::gpus(settings, arguments.offload_arch_tool.as_deref(), &VENDORS)?;
    // Each vendor numbers its own devices.
    let numbered = VENDORS
        .iter()
        .flat_map(|&vendor| listing.gpus.iter().filter(move |gpu| gpu.target.vendor() == vendor).enumerate());
    let driver = listing.cuda_driver.map(|version| version.to_string());
    let text = if arguments.json {
        let gpus = numbered.map(|(index, gpu)| {
            json!({ "vendor": gpu.target.vendor().to_string(), "index": index, "name": gpu.name, "target": gpu.target.to_string(), "native": gpu.build_target().to_string() })
        });
        format!("{:#}\n", json!({ "version": 1, "cuda_driver": driver, "gpus": gpus.collect::<Vec<_>>() }))
    } else {
        let lines = numbered.map(|(index, gpu)| {
            format!("{} {index}: {} {}", gpu.target.vendor(), gpu.target, gpu.name).trim_end().to_owned()
        });
        let none = listing.gpus.is_empty().then(|| "No GPU is visible.".to_owned());
        lines
            .chain(none)
            .chain(driver.map(|version| format!("NVIDIA's driver supports CUDA {version}.")))
            .map(|line| line + "\n")
            .collect()
    };
    print(text)?;
    Ok(if listing.gpus.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
