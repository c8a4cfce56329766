//! Asking clang's driver what it would run for a pass. The answer serves every source with the same flags.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};
use fatcc_plan::{Depfile, Pass};

use super::cc1::Cc1;
use crate::cache::Cache;
use crate::memo::{memoized, script_of, with_environment};
use crate::process::Launch;
use crate::worker::{Failure, Worker};

/// Why there is no expansion.
enum Unexpanded {
    Unsuitable(&'static str),
    Failed(Failure),
}

/// The inner error says why the pass must go through the driver.
pub(super) fn expand(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    pass: &Pass,
) -> Result<Result<Cc1, &'static str>, Failure> {
    let (Some(tool), Ok(folder)) = (cache.identities.tool(&pass.clang.program), env::current_dir()) else {
        return Ok(Err("the compiler cannot be identified"));
    };
    let words = pass.clang.args.iter().map(|arg| arg.resolve(|_| PathBuf::new()));
    let words: Vec<_> = words.collect();
    let mut key = with_environment(Key::new("expansion 1"))
        .field("tool", tool)
        .field("program", bytes_of(&pass.clang.program));
    key = key
        .field("folder", bytes_of(&folder))
        .field("PWD", bytes_of(&env::var_os("PWD").unwrap_or_default()));
    key = key.field("language", &pass.language).fields("arg", words.iter().map(bytes_of));
    if words.iter().any(|word| bytes_of(word).ends_with(b"=native")) {
        key = key.field("cpu", this_cpu());
    }
    match memoized(Some(cache.store), key.finish(), || ask_driver(worker, pass)) {
        Ok(cc1) => Ok(cc1.opaque_flag().map_or(Ok(cc1), Err)),
        Err(Unexpanded::Unsuitable(reason)) => Ok(Err(reason)),
        Err(Unexpanded::Failed(failure)) => Err(failure),
    }
}

fn this_cpu() -> Vec<u8> {
    let all = fs::read("/proc/cpuinfo").unwrap_or_default();
    let telling = ["vendor_id", "cpu family", "model", "flags", "Features", "CPU "];
    let first = all.lines().take_while(|line| !line.is_empty());
    first
        .filter(|line| telling.iter().any(|name| line.starts_with(name.as_bytes())))
        .flatten()
        .copied()
        .collect()
}

fn ask_driver(worker: &mut Worker<'_>, pass: &Pass) -> Result<(Cc1, Vec<PathBuf>), Unexpanded> {
    let bare = Pass { unit_id: None, depfile: None::<Depfile>, ..pass.clone() };
    let mut launch = worker.launch(&bare.command());
    // Colour is cached too, and taken out where it is not wanted.
    launch.args.extend(["-fcolor-diagnostics", "-###"].map(Into::into));
    let finished = worker.run_to_end("plan", &launch).map_err(Unexpanded::Failed)?;
    let answer = &finished.said.stderr;
    let commands: Vec<Vec<Vec<u8>>> =
        answer.lines().filter(|line| line.starts_with(b" \"")).map(quoted_words).collect();
    let [words] = &commands[..] else {
        return Err(Unexpanded::Unsuitable("it is not one run of the compiler"));
    };
    let [program, mode, args @ .., _, _, source] = &words[..] else {
        return Err(Unexpanded::Unsuitable("it is not one run of the compiler"));
    };
    if !finished.status.success() || answer.contains_str("error: ") {
        return Err(Unexpanded::Unsuitable("clang refuses its flags"));
    }
    if mode != b"-cc1" || source != bytes_of(&worker.path(&pass.source)) {
        return Err(Unexpanded::Unsuitable("it is not one run of the compiler"));
    }

    let real_program = path_of(program).to_owned();
    let warnings = answer
        .lines_with_terminator()
        .filter(|line| !line.starts_with(b" \"") && line.contains_str("warning: "));
    let cc1 = Cc1::new(
        through_wrapper(worker, &launch.program, &real_program)?,
        real_program,
        args,
        warnings.flatten().copied().collect(),
    );
    let ours: Vec<PathBuf> = pass.clang.inputs().map(|file| worker.path(file)).collect();
    let mut cc1 = cc1.generalized(&ours);
    if cc1.mentions(bytes_of(worker.build.scratch)) {
        return Err(Unexpanded::Unsuitable("the command line is recorded in the output"));
    }
    let configurations = answer
        .lines()
        .filter_map(|line| line.strip_prefix(b"Configuration file: "))
        .map(|file| path_of(file).to_owned());
    cc1.watched = configurations.chain(what_the_driver_looked_at(&cc1)).collect();
    let watched = cc1.watched.clone();
    Ok((cc1, watched))
}

/// A wrapper script may set up the environment that the compiler needs, so it is used if it lets `-cc1` through.
fn through_wrapper(worker: &mut Worker<'_>, given: &Path, real: &Path) -> Result<PathBuf, Unexpanded> {
    let trial = Launch {
        program: given.to_owned(),
        args: ["-cc1", "-version"].map(Into::into).into(),
        ..Launch::default()
    };
    let passes = script_of(given).is_some()
        && worker.run_to_end("plan", &trial).map_err(Unexpanded::Failed)?.status.success();
    Ok(if passes { given } else { real }.to_owned())
}

/// The places where a new file would change the driver's answer: configuration files, other releases
/// of GCC, and the toolkits' versions and libraries.
fn what_the_driver_looked_at(cc1: &Cc1) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        [cc1.real_program.as_path(), "/etc/clang".as_ref(), "/usr/include/c++".as_ref()]
            .map(Path::to_owned)
            .into();
    paths.extend(cc1.real_program.parent().map(Path::to_owned));
    paths.extend(
        cc1.named_files()
            .filter(|(_, file)| file.is_absolute())
            .filter_map(|(_, file)| file.parent().map(Path::to_owned)),
    );
    for folder in cc1.search_path().system {
        paths.extend(
            folder
                .ancestors()
                .filter(|above| above.parent().is_some_and(|parent| parent.ends_with("gcc")))
                .map(Path::to_owned),
        );
        // A C++ library that is installed later appears in one of these.
        let release =
            folder.ancestors().find(|above| above.ancestors().nth(2).is_some_and(|gcc| gcc.ends_with("gcc")));
        paths.extend(
            release
                .into_iter()
                .flat_map(|release| [release.to_owned(), release.join("../../../../include/c++")]),
        );
        paths.extend(
            ["cuda.h", "hip/hip_version.h"]
                .map(|name| folder.join(name))
                .into_iter()
                .filter(|file| file.exists()),
        );
    }
    paths.sort();
    paths.dedup();
    paths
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
