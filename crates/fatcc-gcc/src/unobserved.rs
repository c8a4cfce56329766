//! The evidence for a compile that cannot be observed. Its driver and its preprocessor run every time.

use std::ffi::OsString;
use std::fs;

use fatcc_cache::{Digest, Key, path_of};
use fatcc_exec::{Cache, Declined, UNOBSERVED, Worker, identify};
use fatcc_headers::depfile;
use fatcc_options::is_plain_compiler_flag;
use fatcc_tools::{CLANG, GNU, preprocessed_digest};

use crate::commands::{self, behind_driver, program_of};
use crate::flags::{PlainFlags, WITH_VALUE};

/// The beginnings of the flags that gcc's driver adds by itself. Any other may come from a specs file.
#[rustfmt::skip]
const GCCS_OWN: &[&str] = &[
    "-quiet", "-imulti", "-iprefix", "-dumpdir", "-dumpbase", "-auxbase", "--64", "--32", "-EL", "--gdwarf", "--compress-debug-sections",
    "--debug-prefix-map", "--noexecstack", "--traditional-format",
];

pub(crate) fn evidence(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    flags: &PlainFlags,
) -> Result<Digest, Declined> {
    let mut key = Key::new("unobserved");
    for words in behind_driver(worker, flags)?.ok_or(UNOBSERVED)? {
        let program = program_of(worker, &words).ok_or(UNOBSERVED)?;
        let is_known = |word: &String| {
            !word.starts_with(['-', '@'])
                || is_plain_compiler_flag(word.as_ref())
                || GCCS_OWN.iter().chain(WITH_VALUE).any(|start| word.starts_with(start))
        };
        let is_plain = match identify(cache.options, &program) {
            Some(tool) if tool == GNU => words.iter().all(is_known),
            // The driver takes one that lies beside a forced header.
            Some(tool) if tool == CLANG => !words.iter().any(|word| word == "-include-pch"),
            _ => false,
        };
        let identity = is_plain.then(|| cache.identity_of(&program, &worker.command.variables)).flatten();
        let scratch = worker.build.scratch.path.to_string_lossy();
        key = key
            .field("program", identity.ok_or(UNOBSERVED)?)
            .fields("word", words.iter().filter(|word| !word.contains(&*scratch)));
    }

    let (output, listing) = (worker.own_path("i"), worker.own_path("d"));
    let more = ["-E", "-fpch-preprocess", "-MD", "-MF"].map(OsString::from).into_iter();
    let args = flags.to_read().into_iter().chain(more).chain([
        listing.clone().into(),
        "-o".into(),
        output.clone().into(),
    ]);
    let launch = commands::launch(worker, args.collect());
    let listed = || {
        depfile::prerequisites(&fs::read(&listing).unwrap_or_default())
            .iter()
            .map(|name| path_of(name).to_owned())
            .collect()
    };
    Ok(key.field("text", preprocessed_digest(worker, cache, (&launch, &output), listed)?).finish())
}
