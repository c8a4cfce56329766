//! The folders of headers that gcc knows of by itself.

use std::ffi::OsString;
use std::path::PathBuf;

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};
use fatcc_exec::{Cache, Worker};

use crate::commands;
use crate::flags::PlainFlags;

/// In the order in which it searches them, and then those that do not exist or are another's twin.
pub(super) fn built_in(worker: &Worker<'_>, cache: &Cache<'_>, flags: &PlainFlags) -> Option<Vec<PathBuf>> {
    // Those in CPATH would pass for the system's.
    cache.options.environment.get("CPATH").is_none().then_some(())?;
    // g++ takes even a C file for C++.
    let is_cxx =
        flags.chosen_language().is_none() && bytes_of(worker.command.program.file_name()?).contains_str("++");
    let language = if is_cxx { b"c++" } else { flags.language()? };
    // Most commands of a build then share one answer.
    let is_relevant = |option: &&Vec<OsString>| {
        let starts = [
            "-D",
            "-U",
            "-W",
            "-I",
            "-isystem",
            "-iquote",
            "-idirafter",
            "-include",
            "-imacros",
            "-x",
            "-ffile-",
            "-fdebug-",
        ];
        !starts.iter().any(|start| bytes_of(&option[0]).starts_with(start.as_bytes()))
    };
    let question =
        ["-x".as_ref(), path_of(language).as_os_str(), "-E".as_ref(), "-v".as_ref(), "/dev/null".as_ref()];
    let args =
        flags.options.iter().filter(is_relevant).flatten().cloned().chain(question.map(OsString::from));
    let mut launch = commands::launch(worker, args.collect());
    launch.variables.set.push(("LC_ALL".into(), "C".into()));

    let key = Key::new("folders of headers").fields("arg", launch.args.iter().map(bytes_of));
    let answer = cache.asker.ask(key, &launch, &[], |output| output.map(|output| output.stderr)).ok()?.value;
    let (searched, _) = answer
        .split_once_str("#include <...> search starts here:\n")?
        .1
        .split_once_str("End of search list.")?;
    let ignored = answer.lines().filter_map(|line| {
        Some(line.strip_prefix(b"ignoring ")?.split_once_str("\"")?.1.rsplit_once_str("\"")?.0)
    });
    Some(
        searched
            .lines()
            .map(<[u8]>::trim_ascii_start)
            .chain(ignored)
            .map(|folder| path_of(folder).to_owned())
            .collect(),
    )
}
