//! A command line of nvcc as a recipe.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatcc_cache::{Key, Manner, Roots, bytes_of};
use fatcc_exec::{
    Asker, Driver, Ended, Fault, File, OnFailure, Outcome, Output, Overrides, Recipe, RunOptions, Severity,
    Shortcuts, Tool, Unsuited, can_replace, identify,
};
use fatcc_tools::{CLANG, NVCC};

use crate::depfile::NvccRule;
use crate::dry_run::DryRun;
use crate::module_id::ModuleIds;
use crate::options::Options;
use crate::steps::{StepKind, Steps, scratch};
use crate::tasks::{DEPFILE, OBJECT, Parts, tasks};

/// Runs a command step by step, if that is certain to give what nvcc gives.
pub fn run(program: &Path, args: &[OsString], options: &RunOptions) -> Result<Outcome, Unsuited> {
    fatcc_exec::run(&NvccDriver::new(program, args, options)?, options)
}

struct NvccDriver<'a> {
    warnings: Vec<u8>,
    parts: Parts<'a>,
    /// The product comes last.
    outputs: Vec<Output>,
    /// Unless the last step is one of NVIDIA's.
    host_compiler: Option<Option<Tool>>,
    /// Under a time limit, a step that was ended must not be started again without one.
    may_give_up: bool,
}

impl<'a> NvccDriver<'a> {
    fn new(program: &Path, args: &[OsString], options: &'a RunOptions) -> Result<Self, Unsuited> {
        let (store, environment) = (options.store.as_ref(), &options.environment);
        let flags = Options::read(args, environment)?;
        let listed = DryRun::ask(&Asker::new(options), program, args)?;
        let steps = Steps::of(&listed, environment)?;

        let output = |part: File, path: &PathBuf, despite_failure| Output {
            parts: vec![part],
            path: Some(path.clone()),
            despite_failure,
        };
        let ((mut product, destination), mut outputs) = (steps.output.clone(), Vec::new());
        let (mut host_compiler, mut may_embed_later) = (None, false);
        for step in &steps.steps {
            let identified = || identify(options, &step.command.program);
            match &step.kind {
                StepKind::Depfile { .. } if flags.has_output_folder => {
                    return Err("an unusual way to ask for a depfile");
                }
                StepKind::Depfile { path, .. } => outputs.push(output(scratch(DEPFILE), path, true)),
                StepKind::Compile => host_compiler = Some(None),
                StepKind::CompileHostCode { is_plain, .. } => {
                    // A wrapper may add any flag.
                    let tool =
                        identified().filter(|&tool| *is_plain && !options.environment.steers_unseen(tool));
                    (product, host_compiler, may_embed_later) = (scratch(OBJECT), Some(tool), tool.is_some());
                }
                _ => {}
            }
        }
        outputs.push(output(product, &destination, false));
        let mut paths = outputs.iter().filter_map(|output| output.path.as_deref());
        if !paths.all(|path| path != Path::new("-") && can_replace(path, &steps.source)) {
            return Err("an output is a link, the source, or not in a writable folder");
        }

        let by_default =
            || Path::new(steps.source.file_name().unwrap_or_default()).with_extension("o").into();
        let rule = NvccRule {
            target: bytes_of(&flags.depfile_target.or(flags.output).unwrap_or_else(by_default)).to_vec(),
            has_system_headers: flags.lists_system_headers,
            has_phony_rules: flags.has_phony_rules,
        };
        let identity = Key::new("command of nvcc")
            .field("folder", bytes_of(&env::current_dir().unwrap_or_default()))
            .fields(
                "variable",
                environment.for_key(NVCC.variables(), &Overrides::default(), &Roots::default()),
            )
            .fields("word", flags.words.iter().map(bytes_of))
            .finish();
        let are_tools_closed = !flags.has_unknown_tool_word && !options.environment.steers_unseen(NVCC);
        let ids = ModuleIds::of(store, &steps.source, &destination);
        Ok(Self {
            warnings: listed.warnings,
            parts: Parts { steps, rule, ids, identity, are_tools_closed, may_embed_later },
            outputs,
            host_compiler,
            may_give_up: options.timeout.is_none(),
        })
    }
}

impl Driver for NvccDriver<'_> {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_> {
        // Otherwise the host compiler writes the product by itself.
        let is_ours = self.host_compiler.is_none() || self.parts.embeds_later(shortcuts);
        Recipe {
            tasks: tasks(&self.parts, shortcuts),
            outputs: &self.outputs[..self.outputs.len() - usize::from(!is_ours)],
            units: std::slice::from_ref(&self.parts.steps.source),
            roots: &self.parts.steps.roots,
            on_failure: OnFailure::StopLater,
            keeps_crashes: !self.may_give_up,
        }
    }

    fn manner(&self, output: &Output) -> Manner {
        match self.host_compiler.filter(|_| !output.despite_failure) {
            Some(tool) if tool == Some(CLANG) => Manner::Replace,
            Some(_) => Manner::ReplaceUnlessEmpty,
            None => Manner::Overwrite,
        }
    }

    /// nvcc would have stopped at the first failure.
    fn report(&self, ended: &[Ended], color: bool) -> Result<Vec<u8>, Unsuited> {
        let mut text = self.warnings.clone();
        for task in ended {
            text.extend(&task.printed.stderr);
            match &task.fault {
                None => continue,
                Some(Fault::Refused(_)) => {}
                Some(Fault::Other(_)) if self.may_give_up => return Err("a step did not go as expected"),
                Some(Fault::Other(sentence)) => text.extend(Severity::Error.of(sentence).line(color)),
            }
            break;
        }
        Ok(text)
    }
}
