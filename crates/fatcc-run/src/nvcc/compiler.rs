//! A command line of nvcc as a recipe.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use fatcc_cache::bytes_of;
use fatcc_plan::Output;

use super::depfile::Rule;
use super::dry_run::DryRun;
use super::module_id::ModuleIds;
use super::options::Options;
use super::steps::{Kind, Steps, scratch};
use super::tasks::{DEPFILE, OBJECT, tasks};
use crate::command::can_replace;
use crate::process::own_message;
use crate::settings::Settings;
use crate::task::{Compiler, Ended, Fault, OnFailure, Recipe};
use crate::worker::Shortcuts;

pub(crate) struct Nvcc<'a> {
    listed: DryRun,
    steps: Steps,
    rule: Rule,
    ids: ModuleIds<'a>,
    outputs: Vec<Output>,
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
        let listed = DryRun::ask(store, program, args, &options)?;
        let steps = Steps::of(&listed, store)?;

        let output = |part, path: &PathBuf, despite_failure| Output {
            parts: vec![part],
            path: Some(path.clone()),
            despite_failure,
        };
        let (product, destination) = &steps.output;
        let mut outputs = vec![output(product.clone(), destination, false)];
        for step in &steps.steps {
            match &step.kind {
                Kind::Depfile { .. } if options.has_output_folder => {
                    return Err("an unusual way to ask for a depfile");
                }
                Kind::Depfile { path, .. } => outputs.push(output(scratch(DEPFILE), path, true)),
                Kind::CompileHostCode { .. } => outputs[0].parts = vec![scratch(OBJECT)],
                _ => {}
            }
        }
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
        let ids = ModuleIds::of(store, &steps.source, destination);
        Ok(Self {
            listed,
            steps,
            rule,
            ids,
            outputs,
            may_give_up: settings.timeout.is_none(),
            has_given_up: false.into(),
        })
    }

    /// Whether the build has failed in a way that nvcc itself might not. Nothing has been printed then.
    pub(crate) fn has_given_up(&self) -> bool {
        self.has_given_up.load(Ordering::Relaxed)
    }
}

impl Compiler for Nvcc<'_> {
    fn recipe(&self, shortcuts: Shortcuts) -> Recipe<'_> {
        Recipe {
            tasks: tasks(&self.steps, &self.rule, &self.ids, shortcuts),
            outputs: &self.outputs,
            units: std::slice::from_ref(&self.steps.source),
            roots: &self.steps.roots,
            on_failure: OnFailure::StopLater,
            keeps_crashes: !self.may_give_up,
            causes: self.listed.causes.clone(),
        }
    }

    /// nvcc would have stopped at the first failure.
    fn report(&self, ended: &[Ended], color: bool) -> Vec<u8> {
        let mut text = self.listed.warnings.clone();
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
