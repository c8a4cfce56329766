//! `fatcc-nvcc`. It runs the toolkit's nvcc, unless the user has chosen clang and clang gives the same program.

mod choice;
mod gaps;
mod toolkit;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use fatcc_cache::{Counters, Store};
use fatcc_options::{Dialect, Input, Language, NvccItem, nvcc_items, parse, response_file};
use fatcc_run::Jobserver;

use self::choice::Codegen;
use self::toolkit::NvccCommand;
use crate::compile::{Planned, explanation_of};
use crate::launcher::{Compiler, launch};
use crate::machine::Finder;
use crate::report::{Result, print};
use crate::{config, environment, queries};

pub(crate) fn run(args: &[OsString], jobserver: Option<Jobserver>) -> Result<ExitCode> {
    config::load()?;
    let words = response_file::expand(args.to_vec())?;
    // It is for the compiler to complain of a file of options.
    let items = nvcc_items(&words, &config::variable).unwrap_or_default();
    let command = Command { sources: sources_among(&items), items, words, jobserver };
    match choice::for_sources(&command.sources)? {
        Codegen::Nvcc => command.with_nvcc(&command.for_nvcc().map_err(no_nvcc)?, None),
        Codegen::Clang => command.with_clang(),
    }
}

fn no_nvcc(problem: Box<dyn std::error::Error>) -> String {
    format!(
        "{problem}. To compile with clang instead, set FATCC_CODEGEN=clang, or codegen = \"clang\" in fatcc.toml"
    )
}

fn sources_among(items: &[NvccItem]) -> Vec<PathBuf> {
    let has_language = items.iter().any(|item| matches!(item, NvccItem::Flag("--x", _)));
    let words =
        items.iter().filter_map(|item| if let NvccItem::Word(word) = item { Some(word) } else { None });
    let is_source =
        |path: &PathBuf| (has_language || Language::of_file(path) != Language::Linker) && path.is_file();
    words.map(PathBuf::from).filter(is_source).collect()
}

struct Command {
    words: Vec<OsString>,
    items: Vec<NvccItem>,
    sources: Vec<PathBuf>,
    jobserver: Option<Jobserver>,
}

impl Command {
    fn for_nvcc(&self) -> Result<NvccCommand> {
        NvccCommand::new(&self.words, &self.items)
    }

    /// `gap` is what clang lacks, if the user had chosen it.
    fn with_nvcc(&self, nvcc: &NvccCommand, gap: Option<&str>) -> Result<ExitCode> {
        if nvcc.only_explains {
            return print(explanation_of(&nvcc.decisions(gap)));
        }
        if let (Some(gap), Some(store)) = (gap, environment::cache()?) {
            let _ =
                store.count(&Counters::from([("given to nvcc".to_owned(), [(gap.to_owned(), 1)].into())]));
        }
        let handover =
            gap.map(|gap| fatcc_run::Handover { reason: gap.to_owned(), sources: self.sources.clone() });
        launch(&Compiler::at(nvcc.program.clone()), &nvcc.args, self.jobserver.clone(), handover)
    }

    fn with_clang(&self) -> Result<ExitCode> {
        let store = environment::cache()?;
        let known =
            store.iter().find_map(|store| self.sources.iter().find_map(|source| gaps::recall(store, source)));
        if let (Some(gap), Ok(nvcc)) = (known, self.for_nvcc()) {
            return self.with_nvcc(&nvcc, Some(&gap));
        }
        let request = match parse(Dialect::Nvcc, self.words.clone(), &config::variable) {
            Ok(request) => request,
            Err(refusal) => return self.despite(refusal.to_string()),
        };
        let paths = request.paths.clone();
        let finder = Finder::new(&paths, store.as_ref());
        if let Some(answer) = queries::answer(&request, &self.words, &finder) {
            return answer;
        }
        if let Some(gap) = gaps::in_flags(&request) {
            return self.despite(gap.to_owned());
        }
        // What has been read from there is gone.
        let can_start_again = !request.inputs.iter().any(Input::is_stdin);
        let planned = match Planned::new(request, &finder) {
            Ok(planned) => planned,
            Err(refusal) if refusal.is::<fatcc_plan::Error>() => return self.despite(refusal.to_string()),
            Err(problem) => return Err(problem),
        };
        if let Some(gap) = gaps::in_libraries(planned.request(), planned.plan()) {
            return self.despite(gap);
        }
        match self.for_nvcc().ok().filter(|_| can_start_again) {
            Some(nvcc) => match planned.carry_out_unless(gaps::in_messages, store, self.jobserver.clone())? {
                Ok(code) => Ok(code),
                Err(gap) => self.after_clang_failed(&nvcc, gap),
            },
            None => {
                let code = planned.carry_out(store, self.jobserver.clone())?;
                if code != ExitCode::SUCCESS && !self.sources.is_empty() && can_start_again {
                    let _ = writeln!(
                        io::stderr(),
                        "fatcc: note: the toolkit has no nvcc to take over where clang cannot"
                    );
                }
                Ok(code)
            }
        }
    }

    /// For a command that cannot be planned for clang. The refusal stands unless nvcc takes the command.
    fn despite(&self, refusal: String) -> Result<ExitCode> {
        match self.for_nvcc() {
            Ok(nvcc) if nvcc.is_accepted() => self.with_nvcc(&nvcc, Some(&refusal)),
            Ok(_) => Err(refusal.into()),
            Err(absence) => Err(format!("{refusal}; nvcc cannot take over, since {absence}").into()),
        }
    }

    fn after_clang_failed(&self, nvcc: &NvccCommand, gap: &'static str) -> Result<ExitCode> {
        let code = self.with_nvcc(nvcc, Some(gap))?;
        // A source that nvcc refuses too is only wrong.
        let store: Option<Store> = environment::cache()?.filter(|_| code == ExitCode::SUCCESS);
        if let (Some(store), [source]) = (store, &self.sources[..]) {
            gaps::remember(&store, source, gap);
        }
        Ok(code)
    }
}
