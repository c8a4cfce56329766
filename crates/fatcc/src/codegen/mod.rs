//! `fatcc-nvcc`. It runs the toolkit's nvcc, unless the user has chosen clang and clang gives the same program.

mod cutlass;
mod gaps;
mod toolkit;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use fatcc_exec::Severity;
use fatcc_options::{Dialect, Input, Language, NvccItem, nvcc_items, response_file};

use self::gaps::Gap;
use self::toolkit::NvccCommand;
use crate::compile::{Planned, explanation_of};
use crate::launcher::{Compiler, launch};
use crate::machine::Finder;
use crate::queries;
use crate::report::{Result, print};
use crate::rewrite::{Syntax, with_fewer_targets};
use crate::settings::{Codegen, Settings};

pub(crate) fn run(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let words = response_file::expand(args.to_vec())?;
    // It is for the compiler to complain of a file of options.
    let items = nvcc_items(&words, &|name| settings.variable(name)).unwrap_or_default();
    let (sources, nvcc) = (sources_among(&items), NvccCommand::new(&words, &items, settings));
    let codegen = settings.codegen_for(&sources)?;
    let command = NvccLine { words, sources, settings };
    match (codegen, nvcc) {
        (Codegen::Nvcc, Ok(nvcc)) => command.with_nvcc(&nvcc, None),
        (Codegen::Nvcc, Err(absence)) if !command.sources.is_empty() || items.contains(&NvccItem::Word("-".into())) => {
            Err(format!("{absence}. To compile with clang, set FATCC_CODEGEN=clang, or codegen = \"clang\" in fatcc.toml").into())
        }
        // A link makes no code, and its objects may come from a project that has chosen clang.
        (_, nvcc) => command.with_clang(nvcc),
    }
}

fn sources_among(items: &[NvccItem]) -> Vec<PathBuf> {
    let has_language = items.iter().any(|item| matches!(item, NvccItem::Flag("--x", _)));
    let words =
        items.iter().filter_map(|item| if let NvccItem::Word(word) = item { Some(word) } else { None });
    let is_source =
        |path: &PathBuf| (has_language || Language::of_file(path) != Language::Linker) && path.is_file();
    words.map(PathBuf::from).filter(is_source).collect()
}

struct NvccLine<'a> {
    words: Vec<OsString>,
    sources: Vec<PathBuf>,
    settings: &'a Settings,
}

enum ClangAttempt {
    Ended(ExitCode),
    /// With the reason. Nothing has been compiled.
    Refused(String),
    /// Nothing has been printed.
    Failed(&'static Gap),
}

impl NvccLine<'_> {
    /// `gap` is what clang lacks, if the user had chosen it.
    fn with_nvcc(&self, nvcc: &NvccCommand, gap: Option<&str>) -> Result<ExitCode> {
        if nvcc.only_explains {
            return print(explanation_of(&nvcc.decisions(gap)));
        }
        launch(&Compiler::at(nvcc.program.clone()), &nvcc.args, self.settings, gap.map(String::from))
    }

    fn with_clang(&self, nvcc: Result<NvccCommand>) -> Result<ExitCode> {
        let store = self.settings.run.store.as_ref();
        if let (Ok(nvcc), Some(gap)) = (&nvcc, store.and_then(|store| gaps::recall(store, &self.sources))) {
            return self.with_nvcc(nvcc, Some(&gap));
        }
        match (self.try_clang(nvcc.is_ok())?, nvcc) {
            (ClangAttempt::Ended(code), _) => Ok(code),
            (ClangAttempt::Refused(reason), Ok(nvcc)) if nvcc.is_accepted() => {
                self.with_nvcc(&nvcc, Some(&reason))
            }
            (ClangAttempt::Refused(reason), Ok(_)) => Err(reason.into()),
            (ClangAttempt::Refused(reason), Err(absence)) => {
                Err(format!("{reason}; nvcc cannot take over, since {absence}").into())
            }
            (ClangAttempt::Failed(gap), nvcc) => {
                let code = self.with_nvcc(&nvcc?, Some(gap.reason))?;
                // A source that nvcc refuses too is only wrong.
                store
                    .filter(|_| code == ExitCode::SUCCESS)
                    .inspect(|store| gap.remember(store, &self.sources));
                Ok(code)
            }
        }
    }

    fn try_clang(&self, has_nvcc: bool) -> Result<ClangAttempt> {
        let words = with_fewer_targets(&self.words, self.settings, Syntax::Nvcc);
        let request = match self.settings.parse(Dialect::Nvcc, &words) {
            Ok(request) => request,
            Err(refusal) => return Ok(ClangAttempt::Refused(refusal.to_string())),
        };
        let paths = request.paths.clone();
        let finder = Finder::new(&paths, self.settings);
        if let Some(answer) = queries::answer(&request, &self.words, &finder) {
            return answer.map(ClangAttempt::Ended);
        }
        if let Some(gap) = gaps::in_flags(&request) {
            return Ok(ClangAttempt::Refused(gap.to_owned()));
        }
        let reads_stdin = request.inputs.iter().any(Input::is_stdin);
        let planned = match Planned::new(request, &finder) {
            Err(refusal) if refusal.is::<fatcc_plan::PlanError>() => {
                return Ok(ClangAttempt::Refused(refusal.to_string()));
            }
            planned => planned?,
        };
        let cpath = self.settings.run.environment.get("CPATH");
        if let Some(gap) = gaps::in_libraries(planned.request(), planned.plan(), cpath) {
            return Ok(ClangAttempt::Refused(gap.to_owned()));
        }

        let (found, can_hand_over) = (OnceLock::new(), has_nvcc && !reads_stdin);
        let gives_up = |messages: &[u8]| {
            let gap = gaps::in_messages(messages).map(|gap| *found.get_or_init(|| gap));
            gap.filter(|_| can_hand_over).map(|gap| gap.reason)
        };
        let code = planned.carry_out(self.settings, &gives_up)?;
        if let Some(&gap) = found.get() {
            if can_hand_over {
                return Ok(ClangAttempt::Failed(gap));
            }
            let obstacle =
                if has_nvcc { "standard input cannot be read again" } else { "the toolkit has no nvcc" };
            Severity::Note.of(format!("nvcc would take this over, but {obstacle}")).print(false);
        }
        Ok(ClangAttempt::Ended(code))
    }
}
