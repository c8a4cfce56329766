//! A command of `fatcc-nvcc` as one of the toolkit's nvcc.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use fatcc_options::{Dialect, NvccItem, TargetEdit, ToolPaths, parse};
use fatcc_plan::{Decision, quote};
use fatcc_run::Role;
use fatcc_target::{Sm, Suffix, Target};

use crate::config;
use crate::launcher::take_option;
use crate::machine::Finder;
use crate::report::Result;

pub(super) struct NvccCommand {
    pub program: PathBuf,
    /// `--trace` is still among them.
    pub args: Vec<OsString>,
    pub only_explains: bool,
    /// The flags that `archs` has added.
    targets: Vec<OsString>,
}

impl NvccCommand {
    pub(super) fn new(words: &[OsString], items: &[NvccItem]) -> Result<Self> {
        let (cuda, words) = take_option("--cuda-path", words);
        // These steer only clang.
        let words =
            ["-cuid", "--offload-arch-tool"].iter().fold(words, |words, name| take_option(name, &words).1);
        let paths = ToolPaths { cuda, ..ToolPaths::default() };
        let program = Finder::new(&paths, None).cuda()?.bin.join("nvcc");
        if !program.is_file() || program.canonicalize().ok() == env::current_exe().ok() {
            let cure = "install it, or set CUDA_PATH to a toolkit that has it";
            return Err(format!("there is no nvcc of NVIDIA's at '{}'; {cure}", program.display()).into());
        }
        let (targets, only_explains) =
            (default_targets(items)?, words.iter().any(|word| word == "--explain"));
        let words = words.into_iter().filter(|word| word != "--explain");
        let args = targets
            .iter()
            .cloned()
            .chain(words.map(|word| if word == "-###" { "--dryrun".into() } else { word }));
        Ok(Self { program, args: args.collect(), only_explains, targets })
    }

    /// Whether nvcc has no objection to its flags.
    pub(super) fn is_accepted(&self) -> bool {
        let mut nvcc = Command::new(&self.program);
        nvcc.arg("--dryrun").args(take_option("--trace", &self.args).1).envs([Role::Bystander.variable()]);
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
fn default_targets(items: &[NvccItem]) -> Result<Vec<OsString>> {
    let has = |names: &[&str]| {
        items.iter().any(|item| matches!(item, NvccItem::Flag(name, _) if names.contains(name)))
    };
    if has(&["--gpu-architecture", "--gpu-code", "--generate-code"])
        || config::variable("FATCC_ARCHS").is_none()
    {
        return Ok(Vec::new());
    }
    let only_archs = |name: &str| config::variable(name).filter(|_| name == "FATCC_ARCHS");
    let (mut flags, mut targets) = (Vec::new(), Vec::new());
    for edit in parse(Dialect::Clang, Vec::new(), &only_archs)?.default_targets {
        match edit {
            TargetEdit::Add(target) => targets.push(target),
            TargetEdit::Native => flags.push("-arch=native".into()),
            TargetEdit::All => flags.push("-arch=all".into()),
            TargetEdit::AllMajor => flags.push("-arch=all-major".into()),
            _ => {}
        }
    }
    // As under clang, later GPUs get the PTX of the newest target.
    let portable = |target: &Target| match *target {
        Target::Sm(sm @ Sm { suffix: Suffix::None, .. }) => Some(Target::Compute(sm)),
        _ => None,
    };
    let has_ptx = targets.iter().any(|target| matches!(target, Target::Compute(_)));
    if !has_ptx && !has(&["--cubin", "--ptx", "--preprocess"]) {
        targets.extend(targets.iter().filter_map(portable).max());
    }
    for target in targets {
        if let Target::Sm(sm) | Target::Compute(sm) = target {
            flags.push(format!("-gencode=arch={},code={target}", Target::Compute(sm)).into());
        }
    }
    // nvcc preprocesses for one target only.
    flags.truncate(if has(&["--preprocess"]) { 1 } else { usize::MAX });
    Ok(flags)
}
