//! One source of a command, with all that its tasks are made from.

use std::env;
use std::path::{Path, PathBuf};

use fatcc_cache::{Digest, Key, Manner, Roots, bytes_of};
use fatcc_exec::{
    Environment, File, Output, Overrides, RunOptions, Shortcuts, Unsuited, can_replace, identify,
};
use fatcc_tools::{CLANG, NVCC};

use crate::depfile::NvccRule;
use crate::files::{DEPFILE, OBJECT, UnitFiles};
use crate::module_id::ModuleIds;
use crate::options::Options;
use crate::outlook::SkipOptimiser;
use crate::steps::{StepKind, Steps};

pub(crate) struct NvccUnit<'a> {
    pub files: UnitFiles,
    pub steps: Steps,
    pub rule: NvccRule,
    pub ids: ModuleIds<'a>,
    /// What tells this command from any other.
    pub identity: Digest,
    /// Whether NVIDIA's tools are known to use only the files that their steps name.
    pub are_tools_closed: bool,
    /// If the host compiler may write a temporary object with an empty fat binary: how it would have written the user's.
    pub deferred_object: Option<Manner>,
    /// `None` if its object is only for the link.
    pub destination: Option<PathBuf>,
    depfile: Option<PathBuf>,
    pub skip_optimiser: SkipOptimiser,
}

/// A command that keeps its checkout's path out of the module id is the same in every checkout.
fn identity_of(flags: &Options, steps: &Steps, files: UnitFiles, environment: &Environment) -> Digest {
    let checkouts = Roots::new(if steps.names_source { &steps.roots } else { &[] });
    let folder = env::current_dir().unwrap_or_default();
    let variables = environment.for_key(NVCC.variables(), &Overrides::default(), &checkouts);
    Key::new("command of nvcc")
        .field("folder", checkouts.hide(bytes_of(&folder)))
        .fields("variable", variables)
        .fields("word", flags.words.iter().map(|word| checkouts.hide_in_text(bytes_of(word))))
        .field("place", files.0.to_le_bytes())
        .finish()
}

fn rule_of(flags: &Options, source: &Path) -> NvccRule {
    let by_default = || Path::new(source.file_name().unwrap_or_default()).with_extension("o").into();
    let target = flags.depfile_target.clone().or(flags.output.clone()).unwrap_or_else(by_default);
    NvccRule {
        target: bytes_of(&target).to_vec(),
        has_system_headers: flags.lists_system_headers,
        has_phony_rules: flags.has_phony_rules,
    }
}

impl<'a> NvccUnit<'a> {
    pub(crate) fn new(
        files: UnitFiles,
        steps: Steps,
        flags: &Options,
        is_linked: bool,
        options: &'a RunOptions,
        skip_optimiser: SkipOptimiser,
    ) -> Result<Self, Unsuited> {
        let (environment, mut deferred_object, mut depfile) = (&options.environment, None, None);
        for step in &steps.steps {
            match &step.kind {
                StepKind::Depfile { .. } if flags.has_output_folder || is_linked => {
                    return Err("an unusual way to ask for a depfile".into());
                }
                StepKind::Depfile { path, .. } => depfile = Some(path.clone()),
                StepKind::Compile | StepKind::CompileHostCode { .. }
                    if is_linked && !steps.are_host_flags_plain =>
                {
                    return Err("the host compiler may write files beside a temporary object".into());
                }
                // A wrapper may add any flag.
                StepKind::CompileHostCode { is_plain: true, .. } => {
                    deferred_object = identify(options, &step.command.program)
                        .filter(|&tool| !environment.steers_unseen(tool))
                        .map(|tool| if tool == CLANG { Manner::Replace } else { Manner::ReplaceUnlessEmpty });
                }
                _ => {}
            }
        }
        let destination = (!is_linked).then(|| steps.output.1.clone());
        let is_plain_file = |path: &PathBuf| path != Path::new("-") && can_replace(path, &steps.source);
        if !depfile.iter().chain(&destination).all(is_plain_file) {
            return Err("an output is a link, the source, or not in a writable folder".into());
        }
        Ok(Self {
            rule: rule_of(flags, &steps.source),
            ids: ModuleIds::of(options.store.as_ref(), &steps.source, destination.as_deref()),
            identity: identity_of(flags, &steps, files, environment),
            are_tools_closed: !flags.has_unknown_tool_word && !environment.steers_unseen(NVCC),
            files,
            steps,
            deferred_object,
            destination,
            depfile,
            skip_optimiser,
        })
    }

    pub(crate) fn embeds_later(&self, shortcuts: Shortcuts) -> bool {
        self.deferred_object.is_some() && shortcuts == Shortcuts::Allowed
    }

    /// `None` if the host compiler writes the user's file by itself.
    pub(crate) fn product(&self, shortcuts: Shortcuts) -> Option<File> {
        let is_hosts =
            matches!(self.steps.steps.last()?.kind, StepKind::Compile | StepKind::CompileHostCode { .. });
        match self.embeds_later(shortcuts) {
            true => Some(self.files.file(OBJECT)),
            false => (!is_hosts || self.destination.is_none()).then(|| self.steps.output.0.clone()),
        }
    }

    pub(crate) fn outputs(&self, shortcuts: Shortcuts) -> impl Iterator<Item = Output> {
        let depfile = self.depfile.clone().map(|path| (self.files.file(DEPFILE), path));
        let made = depfile.into_iter().chain(self.product(shortcuts).zip(self.destination.clone()));
        made.map(|(part, path)| Output { parts: vec![part], path: Some(path), despite_failure: true })
    }
}
