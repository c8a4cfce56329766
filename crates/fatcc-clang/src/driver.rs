//! Asking clang's driver what it would run.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Output;
use std::time::Instant;

use bstr::ByteSlice;
use fatcc_cache::{Footprint, Key, bytes_of, path_of};
use fatcc_exec::{Answer, Cache, Declined, Worker};
use fatcc_journal::SpanKind;
use fatcc_plan::Pass;
use serde::{Deserialize, Serialize};

use crate::cc1::Cc1;

/// Colour is cached too, and taken out where it is not wanted.
const COLOR: &str = "-fcolor-diagnostics";
const NOT_ONE_RUN: Declined = Declined::NotCacheable("it is not one run of the compiler");

/// What `-###` prints.
#[derive(Serialize, Deserialize)]
pub(crate) struct Listed {
    pub commands: Vec<Vec<Vec<u8>>>,
    pub warnings: Vec<u8>,
}

impl Listed {
    /// `None` if the driver refuses the command.
    pub(crate) fn read(output: std::io::Result<Output>) -> Option<Self> {
        let answer = output
            .ok()
            .filter(|output| output.status.success() && !output.stderr.contains_str("error: "))?
            .stderr;
        let (commands, rest): (Vec<&[u8]>, Vec<&[u8]>) =
            answer.lines_with_terminator().partition(|line| line.starts_with(b" \""));
        let warnings =
            rest.into_iter().filter(|line| line.contains_str("warning: ") || line.contains_str("note: "));
        Some(Self {
            commands: commands.into_iter().map(shlex::bytes::split).collect::<Option<_>>()?,
            warnings: warnings.flatten().copied().collect(),
        })
    }
}

/// The flags of the compiler proper for a pass.
pub(crate) fn expand(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    pass: &Pass,
) -> Result<Answer<Cc1>, Declined> {
    let answer = if pass.is_cc1() { as_given(worker, pass) } else { ask(worker, cache, pass)? };
    answer
        .value
        .opaque_flag(worker.build.options.observes())
        .map_or(Ok(answer), |reason| Err(Declined::NotCacheable(reason)))
}

fn as_given(worker: &Worker<'_>, pass: &Pass) -> Answer<Cc1> {
    let words = pass.clang.args[1..].iter().map(|arg| arg.resolve(|file| worker.path(file)).into_vec());
    let words = Vec::from_iter(words.chain([COLOR.into()]));
    let ours = Vec::from_iter(pass.clang.reads().map(|file| worker.path(file)));
    let value = Cc1::new(pass.clang.program.clone(), &words, Vec::new()).generalized(&ours);
    Answer { value, footprint: Some(Footprint::default()) }
}

/// The answer serves every source with the same flags.
fn ask(worker: &mut Worker<'_>, cache: &Cache<'_>, pass: &Pass) -> Result<Answer<Cc1>, Declined> {
    let words = pass.clang.args.iter().map(|arg| arg.resolve(|_| PathBuf::new()).into_vec());
    let key = Key::new("expansion").field("language", pass.language.name()).fields("arg", words);
    let bare = Pass { unit_id: None, depfile: None, ..pass.clone() }.command();
    let mut launch = worker.command.launch(&worker.build.scratch.path);
    launch.args = bare.args.iter().map(|arg| arg.resolve(|file| worker.path(file))).collect();
    launch.args.extend([COLOR, "-###"].map(Into::into));
    let arguments = worker.own_path("flags");
    launch.shorten(&arguments).or(Err(NOT_ONE_RUN))?;

    let (source, started) = (worker.path(&pass.source), Instant::now());
    let ours: Vec<PathBuf> = pass.clang.reads().map(|file| worker.path(file)).collect();
    let files = bare.reads().chain(bare.writes()).map(|file| worker.path(file));
    let ignored: Vec<PathBuf> = files.chain([arguments, worker.build.scratch.path.clone()]).collect();
    cache.asker.ask(key, &launch, &ignored, |output| {
        worker.span("plan", SpanKind::Tool, started);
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
    })
}
