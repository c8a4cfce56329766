//! The command of gcc's compiler proper, changed to read a mirror and to write what it would write here.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::bytes_of;
use fatcc_exec::{FarmJob, Launch, Overrides, Worker, locate};

use super::mirror::{Mirror, ROOT};

/// gcc records the working folder by the name in `PWD`, if that leads to it.
const FOLDER_THERE: &str = "/proc/self/cwd";
const FOLDER_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
const FORCED_FLAGS: [&str; 2] = ["-include", "-imacros"];
const PREFIX_MAPS: [&str; 3] = ["-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map="];
/// gcc includes this by itself, unless it is told not to use its own folders.
const PREDEFINITIONS: &str = "stdc-predef.h";
const UTF8_LOCALE: &str = "/usr/lib/locale/C.utf8/LC_CTYPE";

/// `built_in` are the compiler's own folders of headers, and `files` all that the compile reads.
pub(super) fn in_mirror(
    args: &[String],
    source: &str,
    mirror: &Mirror,
    built_in: &[PathBuf],
    files: &[(PathBuf, PathBuf)],
) -> Option<Vec<String>> {
    let mut there = vec!["-nostdinc".to_owned()];
    // Real paths on a worker have nothing to do with those here.
    there.extend((!records_command(args)).then(|| "-fno-canonical-system-headers".to_owned()));
    if files.get(1).is_some_and(|(name, _)| name.ends_with(PREDEFINITIONS)) {
        there.extend(["-include", PREDEFINITIONS].map(String::from));
    }
    let mut previous = "";
    for arg in args {
        let is_path = FOLDER_FLAGS.contains(&previous)
            || (FORCED_FLAGS.contains(&previous) && Path::new(arg).exists())
            || (arg == source && !previous.starts_with("-dumpbase"));
        there.push(match previous {
            "-isystem" => mirror.there(&shortened(arg)),
            _ if is_path => mirror.there(arg),
            _ => arg.clone(),
        });
        previous = arg;
    }
    for folder in built_in {
        there.extend(["-isystem".to_owned(), mirror.there(&shortened(folder.to_str()?))]);
    }
    there.extend(prefix_maps(args, mirror)?);
    Some(there)
}

/// Whether the output may hold the flags, and the names of headers.
fn records_command(args: &[String]) -> bool {
    args.iter().any(|arg| arg.starts_with("-g") || arg == "-frecord-gcc-switches")
}

/// gcc calls a system header by its real path, if that is shorter.
fn shortened(path: &str) -> String {
    let real = fs::canonicalize(path).ok().and_then(|real| real.into_os_string().into_string().ok());
    real.filter(|real| real.len() < path.len()).unwrap_or_else(|| path.to_owned())
}

/// The headers of `-I` folders that gcc has taken for the system's and so renamed: each by the name that it will keep
/// on a worker, and by its name here. `None` if it could not be told whether the output depends on that.
pub(super) fn renamed(args: &[String], files: &[(PathBuf, PathBuf)]) -> Option<Vec<(PathBuf, PathBuf)>> {
    let mut renamed = Vec::new();
    for folder in args.windows(2).filter(|pair| pair[0] == "-I").map(|pair| &pair[1]) {
        let real = shortened(folder);
        let inside = files.iter().filter_map(|(name, _)| Some((name.strip_prefix(&real).ok()?, name)));
        renamed.extend(
            inside
                .filter(|_| real != *folder)
                .map(|(rest, name)| (Path::new(folder).join(rest), name.clone())),
        );
    }
    let maps = Vec::from_iter(args.iter().filter_map(|arg| prefix_map(arg)));
    let is_mapped = |name: &Path| maps.iter().any(|(_, old, _)| bytes_of(name).starts_with(old.as_bytes()));
    renamed.iter().all(|(there, _)| !records_command(args) && !is_mapped(there)).then_some(renamed)
}

/// The flag, the old prefix and the new.
fn prefix_map(arg: &str) -> Option<(&str, &str, &str)> {
    let flag = PREFIX_MAPS.into_iter().find(|flag| arg.starts_with(flag))?;
    arg[flag.len()..].rsplit_once('=').map(|(old, new)| (flag, old, new))
}

/// The maps that take the mirror out of the output, with the user's own applied. The last that matches wins.
fn prefix_maps(args: &[String], mirror: &Mirror) -> Option<Vec<String>> {
    let users = Vec::from_iter(args.iter().filter_map(|arg| prefix_map(arg)));
    // An empty prefix matches both kinds of path.
    if users.iter().any(|(_, old, _)| old.is_empty()) {
        return None;
    }
    let moved = |is_absolute: bool| {
        let alike = users.iter().filter(move |(_, old, _)| old.starts_with('/') == is_absolute);
        alike.map(|(flag, old, new)| format!("{flag}{}={new}", mirror.there(old)))
    };

    let mut maps = vec![format!("{}{ROOT}/=/", PREFIX_MAPS[0])];
    maps.extend(moved(true));
    maps.push(format!("{}{}=", PREFIX_MAPS[0], mirror.working_folder));
    maps.extend(moved(false));
    if records_command(args) {
        let recorded = recorded_folder(args, mirror)?;
        let to_recorded = |folder: &str| format!("{}{folder}={recorded}", PREFIX_MAPS[1]);
        // A sandbox without /proc mostly works in its root. `shows_workers_folder` finds any that does not.
        maps.push(to_recorded("/"));
        // gcc maps the recorded folder a second time, and then only the user's maps may apply.
        maps.extend(recorded.starts_with('/').then(|| to_recorded(&recorded)));
        let absolute = users.iter().filter(|(_, old, _)| old.starts_with('/'));
        maps.extend(absolute.map(|(flag, old, new)| format!("{flag}{old}={new}")));
        maps.push(to_recorded(FOLDER_THERE));
    }
    Some(maps)
}

/// The working folder, as debug information has it here. `None` if assembly would have it with escapes.
fn recorded_folder(args: &[String], mirror: &Mirror) -> Option<String> {
    let folder = mirror.name_here.clone()?;
    let mut maps =
        args.iter().rev().filter_map(|arg| prefix_map(arg)).filter(|(flag, ..)| *flag != PREFIX_MAPS[2]);
    let mapped = maps.find_map(|(_, old, new)| Some(format!("{new}{}", folder.strip_prefix(old)?)));
    let is_plain =
        |name: &String| name.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte));
    Some(mapped.unwrap_or(folder)).filter(is_plain)
}

/// Whether the map for `/` may have met a longer name, whose rest then follows the recorded folder.
pub(super) fn shows_workers_folder(args: &[String], mirror: &Mirror, assembly: &[u8]) -> bool {
    let is_inexact = |folder: String| {
        let starts = [".string\t", ".ascii\t", " "].map(|before| format!("{before}\"{folder}"));
        let ends = starts.iter().flat_map(|start| assembly.find_iter(start).map(|at| at + start.len()));
        let next = Vec::from_iter(ends.filter_map(|end| assembly.get(end).copied()));
        !next.contains(&b'"') || next.iter().any(|byte| !b"/\"".contains(byte))
    };
    records_command(args) && recorded_folder(args, mirror).is_none_or(is_inexact)
}

/// Gives a job the variables that gcc reads, and a locale. Returns whether its messages will then be worded as here.
pub(super) fn send_locale(job: &mut FarmJob, worker: &mut Worker<'_>) -> bool {
    let environment = &worker.build.options.environment;
    let text = |name: &str| Some(environment.get(name)?.to_str()?.to_owned());
    let set = |name: &str| text(name).filter(|value| !value.is_empty());
    job.variables.push(("PWD".into(), FOLDER_THERE.into()));
    job.variables
        .extend(["GCC_COLORS", "GCC_URLS"].into_iter().filter_map(|name| Some((name.into(), text(name)?))));

    let locale = |category: &str| ["LC_ALL", category, "LANG"].into_iter().find_map(set).unwrap_or_default();
    let is_plain = |name: &str| matches!(name, "" | "C" | "POSIX");
    let language = locale("LC_MESSAGES");
    let is_english = is_plain(&language)
        || language.starts_with("C.")
        || (language.starts_with("en_") && set("LANGUAGE").is_none());
    if is_plain(&locale("LC_CTYPE")) {
        return is_english;
    }
    // gcc's quotation marks depend on the character set, and a locale that is not installed has ASCII.
    let program = locate("locale".as_ref(), &Overrides::default(), environment).unwrap_or_default();
    let asked = worker.run("plan", &Launch { program, args: vec!["charmap".into()], ..Launch::default() });
    match asked.as_ref().map(|printed| printed.stdout.trim_ascii()) {
        Ok(b"ANSI_X3.4-1968") => is_english,
        Ok(b"UTF-8") if Path::new(UTF8_LOCALE).is_file() => {
            job.inputs.push(("locales/C.utf8/LC_CTYPE".into(), UTF8_LOCALE.into()));
            job.variables.extend(
                [("LOCPATH", "locales"), ("LC_CTYPE", "C.utf8")]
                    .map(|(name, value)| (name.into(), value.into())),
            );
            is_english
        }
        _ => false,
    }
}
