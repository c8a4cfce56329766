//! The state that every dialect's table acts on.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fatcc_target::Target;

use crate::table::{UnreadWords, WrittenOption, lossy};
use crate::{
    Dialect, Flag, FlagRole, Input, Language, LinkItem, Offloading, OptionError, Request, Scope, Stage,
    TargetEdit, nvcc,
};

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub(crate) type ReadOption = fn(&mut Parser, OsString) -> Result<(), OptionError>;

/// A request under construction.
pub(crate) struct Parser {
    pub request: Request,
    /// The words still to be read. An option may put more in front.
    pub words: UnreadWords,
    /// For an option that reads more words in the dialect of the command line.
    pub dialects_option: ReadOption,
    /// The language that `-x` last named.
    pub language: Option<Language>,
    /// The languages whose files are HIP unless `-x` says otherwise.
    pub taken_for_hip: &'static [&'static str],
    /// The passes that the option being read is for.
    pub scope: Scope,
    /// Whether a target was named with `--cuda-gpu-arch`.
    pub uses_older_spelling: bool,
    pub nvcc: nvcc::Pending,
}

pub(crate) type OptionEffect = fn(&mut Parser, &WrittenOption) -> Result<(), OptionError>;

impl Parser {
    pub(crate) fn new(dialect: Dialect, dialects_option: ReadOption) -> Self {
        let request = Request { dialect, ..Request::default() };
        Self {
            request,
            words: UnreadWords::new(),
            dialects_option,
            language: None,
            taken_for_hip: &[],
            scope: Scope::All,
            uses_older_spelling: false,
            nvcc: nvcc::Pending::default(),
        }
    }

    /// Reads `words` to their end, giving each one that begins an option to `option`.
    pub(crate) fn read(
        &mut self,
        words: impl IntoIterator<Item = OsString>,
        option: ReadOption,
    ) -> Result<(), OptionError> {
        let outer = std::mem::replace(&mut self.words, words.into_iter().collect());
        while let Some(word) = self.words.pop_front() {
            match word.as_bytes() {
                [] => {}
                b"--" => std::mem::take(&mut self.words).into_iter().for_each(|word| self.input(word)),
                [b'-', _, ..] => option(self, word)?,
                _ => self.input(word),
            }
        }
        self.words = outer;
        Ok(())
    }

    /// Runs `action` with the flags that it adds confined to `scope`.
    pub(crate) fn scoped<T>(&mut self, scope: Scope, action: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = action(self);
        self.scope = outer;
        result
    }

    fn input(&mut self, word: OsString) {
        // No tool may take a file's name for an option.
        let looks_like_option = word.len() > 1 && word.as_bytes()[0] == b'-';
        let path = if looks_like_option { Path::new(".").join(word) } else { PathBuf::from(word) };
        let language = self.language.clone().unwrap_or_else(|| match Language::of_file(&path) {
            language if self.taken_for_hip.contains(&language.name()) => Language::Gpu(Offloading::Hip),
            language => language,
        });
        self.request.link.push(LinkItem::Input(self.request.inputs.len()));
        self.request.inputs.push(Input { path, language });
    }

    pub(crate) fn flag<W: AsRef<OsStr>>(&mut self, role: FlagRole, words: impl IntoIterator<Item = W>) {
        let args = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
        self.request.flags.push(Flag { args, scope: self.scope, role });
    }

    pub(crate) fn link_words<W: AsRef<OsStr>>(&mut self, words: impl IntoIterator<Item = W>) {
        self.request.link.extend(words.into_iter().map(|word| LinkItem::Word(word.as_ref().to_owned())));
    }

    pub(crate) fn stop_at(&mut self, stage: Stage) {
        self.request.stage = self.request.stage.min(stage);
    }

    pub(crate) fn finish(mut self, variables: Variables<'_>) -> Result<Request, OptionError> {
        const NAME: &str = "COMPRESSED_BUNDLE_FORMAT_VERSION";
        if let Some(value) = variables(NAME).filter(|value| !value.is_empty()) {
            self.request.compression_version = Some(assignment(NAME, value).choice(&[("2", 2), ("3", 3)])?);
        }
        Ok(self.request)
    }
}

fn assignment(name: &'static str, value: OsString) -> WrittenOption {
    WrittenOption { name, words: vec![format!("{name}={}", lossy(&value)).into()], value }
}

pub fn target_list(name: &'static str, value: OsString) -> Result<Vec<TargetEdit>, OptionError> {
    additions(&assignment(name, value))
}

/// The items of a list of targets, however it is separated: `sm_80,sm_90`, CMake's `80;90`, or `8.0 9.0`.
pub(crate) fn target_names(arg: &WrittenOption) -> Result<Vec<String>, OptionError> {
    let text = arg.text();
    let items = text.split([',', ';', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty());
    let names: Vec<String> = items.map(str::to_ascii_lowercase).collect();
    if names.is_empty() { Err(arg.invalid("a GPU target, such as sm_90 or gfx90a")) } else { Ok(names) }
}

pub(crate) fn target(arg: &WrittenOption, name: &str) -> Result<Target, OptionError> {
    Target::parse_or_unlisted(name).map_err(|source| OptionError::Target { flag: arg.spelling(), source })
}

/// The targets that a list adds, with CMake's `-real` and `-virtual` and PyTorch's `+PTX`.
pub(crate) fn additions(arg: &WrittenOption) -> Result<Vec<TargetEdit>, OptionError> {
    let mut edits = Vec::new();
    for name in target_names(arg)? {
        let add = |name: &str| target(arg, name).map(TargetEdit::Add);
        let ptx = |name: &str| add(&format!("compute_{}", name.trim_start_matches("sm_")));
        match name.as_str() {
            "native" => edits.push(TargetEdit::Native),
            "all" => edits.push(TargetEdit::All),
            "all-major" => edits.push(TargetEdit::AllMajor),
            _ => match (name.strip_suffix("-virtual"), name.strip_suffix("+ptx")) {
                (Some(name), _) => edits.push(ptx(name)?),
                (_, Some(name)) => edits.extend([add(name)?, ptx(name)?]),
                _ => edits.push(add(name.strip_suffix("-real").unwrap_or(&name))?),
            },
        }
    }
    Ok(edits)
}

/// An [`Action`] that cannot fail.
macro_rules! does {
    (|$parser:pat_param, $arg:pat_param| $effect:expr) => {
        |$parser, $arg| {
            $effect;
            Ok(())
        }
    };
}
pub(crate) use does;
