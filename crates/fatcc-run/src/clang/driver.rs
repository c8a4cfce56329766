//! Asking clang's driver what it would run for a pass. The answer serves every source with the same flags.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};
use fatcc_plan::Pass;

use super::cc1::{CLANG, Cc1};
use crate::machine::{gcc_folders_below, this_cpu};
use crate::memo::{Answer, memoized, with_environment};
use crate::process::Launch;
use crate::reuse::Cache;
use crate::task::Declined;
use crate::worker::Worker;
use crate::wrapper::{Unwrapped, script_of};

const NOT_ONE_RUN: Declined = Declined::NotCacheable("it is not one run of the compiler");

/// The flags that name a folder in which the driver looks for GCC, a C library or its own configuration.
const ROOT_FLAGS: [&str; 8] = [
    "--gcc-toolchain",
    "--gcc-install-dir",
    "--sysroot",
    "-isysroot",
    "--config-system-dir",
    "--config-user-dir",
    "--prefix",
    "-B",
];

pub(super) fn expand(worker: &mut Worker<'_>, cache: &Cache<'_>, pass: &Pass) -> Result<Cc1, Declined> {
    let (Some(tool), Ok(folder)) = (cache.identities.tool(&pass.clang.program), env::current_dir()) else {
        return Err(Declined::NotCacheable("the compiler cannot be identified"));
    };
    let words: Vec<_> = pass.clang.args.iter().map(|arg| arg.resolve(|_| PathBuf::new())).collect();
    let words: Vec<&[u8]> = words.iter().map(bytes_of).collect();
    let is_native = words.iter().any(|word| word.ends_with(b"=native"));
    let key = with_environment(Key::new("expansion 2"))
        .field("tool", tool)
        .field("program", bytes_of(&pass.clang.program))
        .field("folder", bytes_of(&folder))
        .field("PWD", bytes_of(&env::var_os("PWD").unwrap_or_default()))
        .field("language", &pass.language)
        .fields("arg", &words)
        .fields("cpu", is_native.then(this_cpu));
    let mut cc1 = memoized(Some(cache.store), key.finish(), || ask_driver(worker, pass, &words))?;
    cc1.causes.take_if(|_| is_native);
    cc1.opaque_flag().map_or(Ok(cc1), |reason| Err(Declined::NotCacheable(reason)))
}

fn ask_driver(worker: &mut Worker<'_>, pass: &Pass, flags: &[&[u8]]) -> Result<Answer<Cc1>, Declined> {
    let bare = Pass { unit_id: None, depfile: None, ..pass.clone() }.command();
    let mut launch = worker.command.launch(&worker.build.scratch.path);
    launch.args = bare.args.iter().map(|arg| arg.resolve(|file| worker.path(file))).collect();
    // Colour is cached too, and taken out where it is not wanted.
    launch.args.extend(["-fcolor-diagnostics", "-###"].map(Into::into));
    let finished = worker.run_to_end("plan", &launch)?;
    let answer = &finished.printed.stderr;
    let commands: Vec<Vec<Vec<u8>>> =
        answer.lines().filter(|line| line.starts_with(b" \"")).map(quoted_words).collect();
    let [words] = &commands[..] else { return Err(NOT_ONE_RUN) };
    let [program, mode, args @ .., _, _, source] = &words[..] else { return Err(NOT_ONE_RUN) };
    if !finished.status.success() || answer.contains_str("error: ") {
        return Err(Declined::NotCacheable("clang refuses its flags"));
    }
    if mode != b"-cc1" || source != bytes_of(&worker.path(&pass.source)) {
        return Err(NOT_ONE_RUN);
    }

    let (given, real) = (&launch.program, path_of(program));
    let warnings = answer
        .lines_with_terminator()
        .filter(|line| !line.starts_with(b" \"") && line.contains_str("warning: "));
    let program = if lets_cc1_through(worker, given)? { given } else { real };
    let ours: Vec<PathBuf> = pass.clang.inputs().map(|file| worker.path(file)).collect();
    let mut cc1 = Cc1::new(program.to_owned(), real.to_owned(), args, warnings.flatten().copied().collect())
        .generalized(&ours);
    if cc1.mentions(bytes_of(&worker.build.scratch.path)) {
        return Err(Declined::NotCacheable("the command line is recorded in the output"));
    }
    if let Some(Unwrapped { route, added, .. }) = Unwrapped::of(given).filter(|unwrapped| unwrapped.is(real))
    {
        let flags = flags.iter().map(|flag| flag.to_vec()).chain(added).collect();
        cc1.causes = causes(&cc1, flags, answer).map(|paths| [paths, route].concat());
    }
    Ok(match cc1.causes.clone() {
        Some(paths) => Answer::while_unchanged(cc1, paths),
        None => Answer::only_for_now(cc1),
    })
}

/// A wrapper script may set up the environment that the compiler needs, so it is used if that can be.
fn lets_cc1_through(worker: &mut Worker<'_>, program: &Path) -> Result<bool, Declined> {
    let args = ["-cc1", "-version"].map(Into::into).into();
    let trial = Launch { program: program.to_owned(), args, conventions: CLANG, ..Launch::default() };
    Ok(script_of(program).is_some() && worker.run_to_end("plan", &trial)?.status.success())
}

/// The places where a change would change the driver's answer: configuration files, releases of GCC,
/// and the toolkits' versions and libraries. `None` if a configuration file leads to others.
fn causes(cc1: &Cc1, mut flags: Vec<Vec<u8>>, answer: &[u8]) -> Option<Vec<PathBuf>> {
    let installed = cc1.real_program.parent()?;
    let mut paths: Vec<PathBuf> =
        [&cc1.real_program, installed, Path::new("/etc/clang")].map(Path::to_owned).into();
    paths.extend(env::home_dir().map(|home| home.join(".config/clang")));
    for file in answer.lines().filter_map(|line| line.strip_prefix(b"Configuration file: ")).map(path_of) {
        let text = fs::read(file).ok()?.replace("<CFGDIR>", bytes_of(file.parent()?));
        if text.contains(&b'@') || text.contains_str("--config") || text.find_byteset(b"\"'\\").is_some() {
            return None;
        }
        flags.extend(text.fields_with(char::is_whitespace).map(<[u8]>::to_vec));
        paths.push(file.to_owned());
    }

    let mut roots = vec![installed.join(".."), "/usr".into()];
    for (index, flag) in flags.iter().enumerate() {
        for value in ROOT_FLAGS.iter().filter_map(|name| flag.strip_prefix(name.as_bytes())) {
            let value = if value.is_empty() {
                flags.get(index + 1)?
            } else {
                value.strip_prefix(b"=").unwrap_or(value)
            };
            roots.extend([path_of(value).to_owned(), path_of(value).join("usr")]);
        }
    }
    paths.extend(roots.iter().flat_map(|root| gcc_folders_below(root)));
    paths.push("/opt/rh".into());

    let named = cc1.named_files().filter(|(_, file)| file.is_absolute());
    paths.extend(named.filter_map(|(_, file)| file.parent().map(Path::to_owned)));
    for folder in cc1.search_path().system {
        let versions = ["cuda.h", "hip/hip_version.h"].map(|name| folder.join(name));
        paths.extend(versions.into_iter().filter(|file| file.exists()));
        // The C++ library of this release of GCC may be installed later.
        let release =
            folder.ancestors().find(|above| above.ancestors().nth(2).is_some_and(|gcc| gcc.ends_with("gcc")));
        paths.extend(
            release
                .into_iter()
                .flat_map(|release| [release.to_owned(), release.join("../../../../include/c++")]),
        );
    }
    paths.sort();
    paths.dedup();
    Some(paths)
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
