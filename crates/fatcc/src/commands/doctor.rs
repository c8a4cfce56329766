//! `fatcc doctor`.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use fatcc_options::ToolPaths;
use fatcc_target::amd::PROCESSORS;
use fatcc_target::nvidia::ARCHITECTURES;
use fatcc_target::{Target, TargetId, Vendor};
use fatcc_toolchain::{Missing, Toolchain};

use crate::machine::{self, Finder};
use crate::report::{Result, print};
use crate::settings::{KEYS, Settings, Shape};

const WIDTH: usize = 100;
const INDENT: usize = 14;

#[derive(clap::Args)]
pub(super) struct DoctorArgs {
    /// The CUDA toolkit to look at
    #[arg(long, value_name = "FOLDER")]
    cuda_path: Option<PathBuf>,
    /// The ROCm to look at
    #[arg(long, value_name = "FOLDER")]
    rocm_path: Option<PathBuf>,
    /// The device libraries to look at
    #[arg(long, value_name = "FOLDER")]
    rocm_device_lib_path: Option<PathBuf>,
}

#[derive(Default)]
struct Diagnosis {
    text: String,
    /// Whether the language in hand lacks something that every compile needs.
    broken: bool,
}

impl Diagnosis {
    fn row(&mut self, label: &str, value: impl Display) {
        let mut line = format!("  {label:<0$}", INDENT - 3);
        for word in value.to_string().split(' ') {
            if line.len() + word.len() >= WIDTH && line.len() > INDENT {
                self.text += &(std::mem::replace(&mut line, " ".repeat(INDENT - 1)) + "\n");
            }
            line += &format!(" {word}");
        }
        self.text += &(line + "\n");
    }

    fn missing(&mut self, what: impl Display) {
        self.broken = true;
        // One line, since it holds commands to paste.
        self.text += &format!("  missing     {what}\n");
    }

    /// Returns whether the language can be built.
    fn language(&mut self, vendor: Vendor, found: std::result::Result<Toolchain, Missing>) -> bool {
        self.text += &format!("{}\n", vendor.language());
        match found {
            Ok(toolchain) => self.toolchain(vendor, &toolchain),
            Err(missing) => self.missing(missing),
        }
        !std::mem::take(&mut self.broken)
    }

    fn toolchain(&mut self, vendor: Vendor, toolchain: &Toolchain) {
        let Toolchain { clang, cuda, rocm } = toolchain;
        if let Some(cuda) = cuda {
            self.row(
                "toolkit",
                format!("CUDA {} in {} ({})", cuda.version, cuda.root.display(), cuda.origin),
            );
            if !cuda.has_curand {
                self.missing("cuRAND's headers, which clang includes in every source; install libcurand-dev (conda, apt) or nvidia-curand (pip)");
            }
            if cuda.static_runtime.is_none() && cuda.shared_runtime.is_none() {
                self.row(
                    "lacks",
                    "a runtime to link; install cuda-cudart-static (conda) or nvidia-cuda-runtime (pip)",
                );
            }
            if cuda.nvlink.is_none() {
                self.row("lacks", "nvlink, which -fgpu-rdc needs; pip has it from CUDA 13 on");
            }
            // conda keeps the tools apart from the folder that CMake takes for the toolkit.
            let cmakes = cuda.include.with_file_name("bin");
            if cuda.nvlink.is_some() && cmakes.join("nvcc").exists() && !cmakes.join("nvlink").exists() {
                self.row(
                    "lacks",
                    "nvlink where CMake looks for it, so separable compilation fails with \
                     -DCMAKE_CUDA_COMPILER=fatcc; use fatcc-nvcc, or run this:",
                );
                let (from, to) = (cuda.bin.display(), cmakes.display());
                self.text += &format!("{:INDENT$}ln -s '{from}'/{{nvlink,fatbinary,crt}} '{to}'\n", "");
            }
        }
        if let Some(rocm) = rocm {
            self.row("toolkit", format!("HIP {} in {} ({})", rocm.version, rocm.root.display(), rocm.origin));
            match &rocm.device_libraries {
                Some(folder) => self.row("libraries", folder.display()),
                None => self.missing("the device libraries; install rocm-device-libs, or name them with --rocm-device-lib-path"),
            }
            if clang.lld.is_none() {
                self.missing(format!("lld; install it ('apt install lld-{}')", clang.major));
            }
        }
        self.row("compiler", format!("{}, {} ({})", clang.banner, clang.path.display(), clang.origin));
        self.row("targets", names(toolchain.targets(vendor)));

        let nvidia =
            ARCHITECTURES.iter().filter(|facts| facts.sm.number >= 50).map(|facts| Target::Sm(facts.sm));
        let all = nvidia
            .chain(PROCESSORS.iter().map(|processor| Target::Amd(TargetId::any(processor))))
            .filter(|target| target.vendor() == vendor);
        let mut needs: Vec<(String, Vec<Target>)> = Vec::new();
        for (target, missing) in all.filter_map(|target| Some((target, toolchain.check(target).err()?))) {
            match needs.iter_mut().find(|(need, _)| *need == missing.need) {
                Some((_, targets)) => targets.push(target),
                None => needs.push((missing.need, vec![target])),
            }
        }
        for (need, targets) in needs {
            self.row("not these", format!("{}, which need {need}", names(targets)));
        }
    }
}

fn names(targets: Vec<Target>) -> String {
    targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" ")
}

/// Each setting, and where it came from.
fn origins(Settings { layers, .. }: &Settings) -> String {
    let (mut text, mut unset) = ("Settings\n".to_owned(), Vec::new());
    for (key, shape) in KEYS {
        let Some((value, layer)) = layers.values(key).next() else {
            unset.push(key);
            continue;
        };
        let value = match shape {
            Shape::Secret => "***".to_owned(),
            Shape::Url => without_secrets(&value.to_string_lossy()),
            _ => value.display().to_string(),
        };
        let is_projects = shape == Shape::Url && layers.is_projects_server(key);
        let caveat = if is_projects { "; it gets none of your credentials" } else { "" };
        text += &format!("  {key} = {value} ({layer}{caveat})\n");
    }
    for (layer, file) in layers.files() {
        text.extend(
            file.rules
                .iter()
                .map(|rule| format!("  codegen = {} for {} ({layer})\n", rule.codegen.name(), rule.pattern)),
        );
    }
    let mut rest = Diagnosis { text, ..Diagnosis::default() };
    rest.row("by default", unset.join(" "));
    rest.text
}

fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    // A password that was not percent-encoded may hold any character, and an option may hold an `@`.
    let (before_options, options) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let place =
        if options.contains('@') { "***" } else { before_options.rsplit('@').next().unwrap_or_default() };
    format!("{scheme}{place}")
}

pub(super) fn run(arguments: &DoctorArgs, settings: &Settings) -> Result<ExitCode> {
    let (cuda, rocm, device_libraries) =
        (arguments.cuda_path.clone(), arguments.rocm_path.clone(), arguments.rocm_device_lib_path.clone());
    let paths = ToolPaths { cuda, rocm, device_libraries, ..ToolPaths::default() };
    let finder = Finder::new(&paths, settings);
    let mut report = Diagnosis::default();
    let nvcc =
        finder.cuda().ok().map(|cuda| (cuda.bin.join("nvcc"), cuda)).filter(|(nvcc, _)| nvcc.is_file());
    if let Some((nvcc, cuda)) = &nvcc {
        report.text += "CUDA with nvcc's code\n";
        report.row("compiler", format!("{}, of CUDA {} ({})", nvcc.display(), cuda.version, cuda.origin));
    }
    let cuda =
        report.language(Vendor::Nvidia, finder.cuda().and_then(|cuda| finder.around(Some(cuda), None)));
    let hip = report.language(Vendor::Amd, finder.rocm().and_then(|rocm| finder.around(None, Some(rocm))));

    report.text += "This machine\n";
    match machine::gpus(settings, None, &[Vendor::Nvidia, Vendor::Amd]) {
        Ok(listing) if listing.gpus.is_empty() => report.row("GPUs", "none visible; compiling needs none"),
        Ok(listing) => report.row("GPUs", names(listing.gpus.iter().map(|gpu| gpu.target).collect())),
        Err(trouble) => report.row("GPUs", trouble),
    }
    let folder = settings.cache_folder.clone().unwrap_or_default();
    let folder = folder.display();
    match settings.cache_is_on.then(|| settings.open_cache()) {
        None => report.row("cache", "off (FATCC_CACHE)"),
        Some(Ok(store)) => {
            report.row("cache", format!("{folder}, up to {}", fatcc_inspect::human_size(store.limit)))
        }
        Some(Err(error)) => report.row(
            "cache",
            format!("{folder} cannot be used ({error}), so builds go without; set FATCC_CACHE_DIR"),
        ),
    }
    let refusal =
        if settings.run.may_observe { fatcc_observe::refusal() } else { Some("FATCC_OBSERVE is off") };
    match refusal {
        None => report.row("freshness", "by observing the system calls of each tool"),
        Some(reason) => report
            .row("freshness", format!("by running the preprocessor every time, which is slower ({reason})")),
    }
    report.text += &origins(settings);
    print(report.text)?;
    Ok(if nvcc.is_some() || cuda || hip { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
