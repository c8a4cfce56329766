//! Asking clang's driver what it would run.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Instant;

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};
use fatcc_journal::Kind;
use fatcc_plan::Pass;
use serde::{Deserialize, Serialize};

use super::cc1::Cc1;
use crate::process::Launch;
use crate::question::{Answer, Asker};
use crate::reuse::Cache;
use crate::task::Declined;
use crate::worker::Worker;

const NOT_ONE_RUN: Declined = Declined::NotCacheable("it is not one run of the compiler");

/// What `-###` prints.
struct Listed {
    commands: Vec<Vec<Vec<u8>>>,
    warnings: Vec<u8>,
}

impl Listed {
    /// `None` if the driver refuses the command.
    fn read(output: std::io::Result<Output>) -> Option<Self> {
        let answer = output
            .ok()
            .filter(|output| output.status.success() && !output.stderr.contains_str("error: "))?
            .stderr;
        let (commands, rest): (Vec<&[u8]>, Vec<&[u8]>) =
            answer.lines_with_terminator().partition(|line| line.starts_with(b" \""));
        let warnings =
            rest.into_iter().filter(|line| line.contains_str("warning: ") || line.contains_str("note: "));
        Some(Self {
            commands: commands.into_iter().map(quoted_words).collect(),
            warnings: warnings.flatten().copied().collect(),
        })
    }
}

/// What only clang's driver knows of a user's command.
#[derive(Serialize, Deserialize)]
pub struct ClangsPlan {
    /// The id of its first source. It differs between any two commands for which clang's does.
    pub unit_id: Option<OsString>,
    /// What the driver prints by itself.
    pub warnings: Vec<u8>,
}

impl ClangsPlan {
    /// `None` if clang refuses the command.
    pub fn ask(asker: &Asker<'_>, clang: &Path, args: &[OsString]) -> Option<Self> {
        let launch = Launch {
            program: clang.to_owned(),
            args: [&["-###".into()], args].concat(),
            ..Launch::default()
        };
        let answer = asker.ask(
            Key::new("plan of clang").fields("arg", args.iter().map(bytes_of)),
            &launch,
            &[],
            |output| {
                let Listed { commands, warnings } = Listed::read(output).ok_or(())?;
                let unit_id = commands
                    .concat()
                    .into_iter()
                    .find_map(|word| Some(OsString::from_vec(word.strip_prefix(b"-cuid=")?.to_vec())));
                Ok::<_, ()>(Self { unit_id, warnings })
            },
        );
        answer.ok().map(|answer| answer.value)
    }
}

/// The answer serves every source with the same flags.
pub(super) fn expand(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    pass: &Pass,
) -> Result<Answer<Cc1>, Declined> {
    let words = pass.clang.args.iter().map(|arg| arg.resolve(|_| PathBuf::new()).into_vec());
    let key = Key::new("expansion").field("language", &pass.language).fields("arg", words);
    let bare = Pass { unit_id: None, depfile: None, ..pass.clone() }.command();
    let mut launch = worker.command.launch(&worker.build.scratch.path);
    launch.args = bare.args.iter().map(|arg| arg.resolve(|file| worker.path(file))).collect();
    // Colour is cached too, and taken out where it is not wanted.
    launch.args.extend(["-fcolor-diagnostics", "-###"].map(Into::into));
    let arguments = worker.own_path("flags");
    launch.shorten(&arguments).or(Err(NOT_ONE_RUN))?;

    let (source, started) = (worker.path(&pass.source), Instant::now());
    let ours: Vec<PathBuf> = pass.clang.inputs().map(|file| worker.path(file)).collect();
    let files = bare.inputs().chain(bare.outputs()).map(|file| worker.path(file));
    let ignored: Vec<PathBuf> = files.chain([arguments, worker.build.scratch.path.clone()]).collect();
    let answer = cache.asker.ask(key, &launch, &ignored, |output| {
        worker.span("plan", Kind::Tool, started);
        let Listed { commands, warnings } =
            Listed::read(output).ok_or(Declined::NotCacheable("clang refuses its flags"))?;
        let [words] = &commands[..] else { return Err(NOT_ONE_RUN) };
        let [program, mode, args @ .., _, _, last] = &words[..] else { return Err(NOT_ONE_RUN) };
        if mode != b"-cc1" || last != bytes_of(&source) {
            return Err(NOT_ONE_RUN);
        }
        let cc1 = Cc1::new(path_of(program).to_owned(), args, warnings).generalized(&ours);
        match cc1.mentions(bytes_of(&worker.build.scratch.path)) {
            true => Err(Declined::NotCacheable("the command line is recorded in the output")),
            false => Ok(cc1),
        }
    })?;
    answer
        .value
        .opaque_flag(worker.build.observes())
        .map_or(Ok(answer), |reason| Err(Declined::NotCacheable(reason)))
}

/// The words of a line of `-###`, each in double quotes with backslash escapes.
fn quoted_words(line: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut word, mut bytes) = (Vec::new(), None::<Vec<u8>>, line.iter().copied());
    while let Some(byte) = bytes.next() {
        match (byte, &mut word) {
            (b'"', None) => word = Some(Vec::new()),
            (b'"', Some(_)) => words.extend(word.take()),
            (b'\\', Some(text)) => text.extend(bytes.next()),
            (_, Some(text)) => text.push(byte),
            (_, None) => {}
        }
    }
    words
}
