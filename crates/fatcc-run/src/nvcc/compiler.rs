//! A command line of nvcc as a recipe.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use fatcc_cache::{Files, Key, Manner, Roots, bytes_of};
use fatcc_plan::{File, Output};

use super::depfile::Rule;
use super::dry_run::DryRun;
use super::module_id::ModuleIds;
use super::options::Options;
use super::steps::{Kind, Steps, scratch};
use super::tasks::{DEPFILE, OBJECT, Parts, tasks};
use crate::command::can_replace;
use crate::process::own_message;
use crate::program::{Tool, identify, variables};
use crate::question::Asker;
use crate::settings::Settings;
use crate::task::{Compiler, Ended, Fault, OnFailure, Recipe};
use crate::worker::Shortcuts;

pub(crate) struct Nvcc<'a> {
    /// What nvcc itself has to say.
    warnings: Vec<u8>,
    parts: Parts<'a>,
    /// The product comes last.
    outputs: Vec<Output>,
    /// Unless the last step is one of NVIDIA's.
    host_compiler: Option<Option<Tool>>,
    /// Under a time limit, a step that was ended must not be started again without one.
    may_give_up: bool,
    has_given_up: AtomicBool,
}

impl<'a> Nvcc<'a> {
    /// The error says why nvcc must run whole.
    pub(crate) fn new(
        program: &Path,
        args: &[OsString],
        settings: &'a Settings,
    ) -> Result<Self, &'static str> {
        let (store, options) = (settings.store.as_ref(), Options::read(args)?);
        let listed = DryRun::ask(&Asker::new(store, settings.may_observe), program, args)?;
        let steps = Steps::of(&listed)?;

        let output = |part: File, path: &PathBuf, despite_failure| Output {
            parts: vec![part],
            path: Some(path.clone()),
            despite_failure,
        };
        let ((mut product, destination), mut outputs) = (steps.output.clone(), Vec::new());
        let (mut host_compiler, mut may_embed_later) = (None, false);
        for step in &steps.steps {
            let identified = || identify(&Files::new(store, Roots::default()), &step.command.program);
            match &step.kind {
                Kind::Depfile { .. } if options.has_output_folder => {
                    return Err("an unusual way to ask for a depfile");
                }
                Kind::Depfile { path, .. } => outputs.push(output(scratch(DEPFILE), path, true)),
                Kind::Compile => host_compiler = Some(None),
                Kind::CompileHostCode { is_plain, .. } => {
                    // A wrapper may add any flag.
                    let tool = identified().filter(|&tool| *is_plain && !variables::any_is_hidden(tool));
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
        let rule = Rule {
            target: bytes_of(&options.depfile_target.or(options.output).unwrap_or_else(by_default)).to_vec(),
            has_system_headers: options.lists_system_headers,
            has_phony_rules: options.has_phony_rules,
        };
        let identity = Key::new("command of nvcc")
            .field("folder", bytes_of(&env::current_dir().unwrap_or_default()))
            .fields("variable", variables::for_key(Tool::Nvcc, &[], &Roots::default()))
            .fields("word", options.words.iter().map(bytes_of))
            .finish();
        let are_tools_closed = !options.has_unknown_tool_word && !variables::any_is_hidden(Tool::Nvcc);
        let ids = ModuleIds::of(store, &steps.source, &destination);
        Ok(Self {
            warnings: listed.warnings,
            parts: Parts { steps, rule, ids, identity, are_tools_closed, may_embed_later },
            outputs,
            host_compiler,
            may_give_up: settings.timeout.is_none(),
            has_given_up: false.into(),
        })
    }
}

impl Compiler for Nvcc<'_> {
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
            Some(Some(Tool::Clang)) => Manner::Replace,
            Some(_) => Manner::ReplaceUnlessEmpty,
            None => Manner::Overwrite,
        }
    }

    fn given_up(&self) -> Option<&'static str> {
        self.has_given_up.load(Ordering::Relaxed).then_some("a step did not go as expected")
    }

    /// nvcc would have stopped at the first failure.
    fn report(&self, ended: &[Ended], color: bool) -> Vec<u8> {
        let mut text = self.warnings.clone();
        for task in ended {
            text.extend(&task.printed.stderr);
            match &task.fault {
                None => continue,
                Some(Fault::Refused(_)) => {}
                Some(Fault::Other(_)) if self.may_give_up => {
                    self.has_given_up.store(true, Ordering::Relaxed);
                    text.clear();
                }
                Some(Fault::Other(sentence)) => text.extend(own_message("error", sentence, color)),
            }
            break;
        }
        text
    }
}
