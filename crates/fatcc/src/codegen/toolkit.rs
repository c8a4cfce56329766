//! A command of `fatcc-nvcc` as one of the toolkit's nvcc.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::{Role, quote};
use fatcc_options::{NvccItem, TargetEdit, ToolPaths};
use fatcc_plan::Decision;
use fatcc_target::{Sm, Suffix, Target, Vendor};

use crate::launcher::take_trace;
use crate::machine::Finder;
use crate::report::Result;
use crate::settings::Settings;

pub(super) struct NvccCommand {
    pub program: PathBuf,
    /// `--trace` is still among them.
    pub args: Vec<OsString>,
    pub only_explains: bool,
    /// The flags that `archs` has added.
    targets: Vec<OsString>,
}

impl NvccCommand {
    pub(super) fn new(words: &[OsString], items: &[NvccItem], settings: &Settings) -> Result<Self> {
        let (mut cuda, mut only_explains, mut args, mut words) = (None, false, Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let (name, joined) = bytes_of(word).split_once_str("=").unzip();
            let mut value =
                || joined.map(path_of).or_else(|| words.next().map(Path::new)).unwrap_or(Path::new(""));
            match name.unwrap_or(bytes_of(word)) {
                b"--cuda-path" => cuda = Some(value().to_owned()),
                b"--trace" => args.push(fatcc_options::joined("--trace=", value())),
                // These steer only clang.
                b"-cuid" | b"--offload-arch-tool" => _ = value(),
                b"--explain" => only_explains = true,
                b"-###" => args.push("--dryrun".into()),
                _ => args.push(word.clone()),
            }
        }
        let paths = ToolPaths { cuda, ..ToolPaths::default() };
        let program = Finder::new(&paths, settings).cuda()?.bin.join("nvcc");
        if !program.is_file() || program.canonicalize().ok() == env::current_exe().ok() {
            let cure = "install it, or set CUDA_PATH to a toolkit that has it";
            return Err(format!("there is no nvcc of NVIDIA's at '{}'; {cure}", program.display()).into());
        }
        let targets = default_targets(items, &settings.archs);
        // nvcc refuses the flag beside a list of images, which then says the same.
        if targets.iter().any(|flag| bytes_of(flag).contains_str("code=lto_")) {
            args.retain(|arg| !["-dlto", "-lto", "--dlink-time-opt", "--lto"].iter().any(|flag| arg == flag));
        }
        Ok(Self { program, args: [targets.clone(), args].concat(), only_explains, targets })
    }

    /// Whether nvcc has no objection to its flags.
    pub(super) fn is_accepted(&self) -> bool {
        let mut nvcc = Command::new(&self.program);
        nvcc.arg("--dryrun").args(take_trace(&self.args).1).envs([Role::Bystander.variable()]);
        nvcc.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    }

    pub(super) fn decisions(&self, gap: Option<&str>) -> Vec<Decision> {
        let text = |words: &[OsString]| String::from_utf8_lossy(&quote(words)).into_owned();
        let compiler = Decision {
            topic: "code generator",
            choice: self.program.display().to_string(),
            reason: gap.unwrap_or("clang was not chosen").to_owned(),
            change: if gap.is_some() { "doing without that" } else { "FATCC_CODEGEN=clang" },
        };
        let targets = (!self.targets.is_empty()).then(|| Decision {
            topic: "targets",
            choice: text(&self.targets),
            reason: "the command names none, and FATCC_ARCHS does".to_owned(),
            change: "-arch, -gencode",
        });
        [compiler].into_iter().chain(targets).collect()
    }
}

/// The setting `archs` as nvcc's flags, for a command that names no target.
fn default_targets(items: &[NvccItem], archs: &[TargetEdit]) -> Vec<OsString> {
    let has = |names: &[&str]| {
        items.iter().any(|item| matches!(item, NvccItem::Flag(name, _) if names.contains(name)))
    };
    if has(&["--gpu-architecture", "--gpu-code", "--generate-code"]) {
        return Vec::new();
    }
    let (mut flags, mut targets) = (Vec::new(), Vec::new());
    for &edit in archs {
        match edit {
            TargetEdit::Add(target) => targets.push(target),
            TargetEdit::Native => flags.push("-arch=native".into()),
            TargetEdit::All => flags.push("-arch=all".into()),
            TargetEdit::AllMajor => flags.push("-arch=all-major".into()),
            _ => {}
        }
    }
    targets.retain(|target| target.vendor() == Vendor::Nvidia);
    // In these modes nvcc takes only one.
    if has(&["--cubin", "--ptx", "--preprocess", "--optix-ir", "--ltoir"]) {
        targets.truncate(1);
    }
    if let ([target], []) = (&targets[..], &flags[..]) {
        return vec![format!("-arch={target}").into()];
    }
    // As under clang, later GPUs get the PTX of the newest target.
    let portable = |target: &Target| match *target {
        Target::Sm(sm @ Sm { suffix: Suffix::None, .. }) => Some(Target::Compute(sm)),
        _ => None,
    };
    if !targets.iter().any(|target| matches!(target, Target::Compute(_))) {
        targets.extend(targets.iter().filter_map(portable).max());
    }
    let makes_ir = has(&["--dlink-time-opt", "--lto"]) && has(&["--compile", "--device-c"]);
    for target in targets {
        if let Target::Sm(sm) | Target::Compute(sm) = target {
            let code = if makes_ir { target.to_string().replace("sm_", "lto_") } else { target.to_string() };
            flags.push(format!("-gencode=arch={},code={code}", Target::Compute(sm)).into());
        }
    }
    flags
}
