//! The command of gcc's compiler proper, changed to read a mirror and to write what it would write here.

use std::env;
use std::path::{Path, PathBuf};

use fatcc_cache::Stamp;

use super::mirror::{Mirror, ROOT};
use crate::machine::locate;
use crate::process::Launch;
use crate::remote::FarmJob;
use crate::worker::Worker;

/// gcc records the working folder by the name in `PWD`, if that leads to it.
const FOLDER_THERE: &str = "/proc/self/cwd";
const FOLDER_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
const FORCED_FLAGS: [&str; 2] = ["-include", "-imacros"];
const PREFIX_MAPS: [&str; 3] = ["-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map="];
/// gcc includes this by itself, unless it is told not to use its own folders.
const PREDEFINITIONS: &str = "stdc-predef.h";
/// The one locale for UTF-8 that every system has.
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
    if files.get(1).is_some_and(|(name, _)| name.ends_with(PREDEFINITIONS)) {
        there.extend(["-include", PREDEFINITIONS].map(String::from));
    }
    let mut previous = "";
    for arg in args {
        let is_path = FOLDER_FLAGS.contains(&previous)
            || (FORCED_FLAGS.contains(&previous) && Path::new(arg).exists())
            || (arg == source && !previous.starts_with("-dumpbase"));
        there.push(if is_path { mirror.there(arg) } else { arg.clone() });
        previous = arg;
    }
    for folder in built_in {
        there.extend(["-isystem".to_owned(), mirror.there(folder.to_str()?)]);
    }
    there.extend(prefix_maps(args, mirror)?);
    Some(there)
}

/// The maps that take the mirror out of the output, with the user's own applied. The last that matches wins.
fn prefix_maps(args: &[String], mirror: &Mirror) -> Option<Vec<String>> {
    let parts = |arg: &'_ String| -> Option<(&str, String, String)> {
        let flag = PREFIX_MAPS.into_iter().find(|flag| arg.starts_with(flag))?;
        let (old, new) = arg[flag.len()..].rsplit_once('=')?;
        Some((flag, old.to_owned(), new.to_owned()))
    };
    let users: Vec<_> = args.iter().filter_map(parts).collect();
    // An empty prefix matches both kinds of path.
    if users.iter().any(|(_, old, _)| old.is_empty()) {
        return None;
    }
    let moved = |is_absolute: bool| {
        let alike = users.iter().filter(move |(_, old, _)| old.starts_with('/') == is_absolute);
        alike.map(|(flag, old, new)| format!("{flag}{}={new}", mirror.there(old)))
    };
    let folder = working_folder()?;
    let mut for_debugging = users.iter().rev().filter(|(flag, ..)| *flag != PREFIX_MAPS[2]);
    let recorded =
        for_debugging.find_map(|(_, old, new)| Some(format!("{new}{}", folder.strip_prefix(old)?)));

    let mut maps = vec![format!("{}{ROOT}/=/", PREFIX_MAPS[0])];
    maps.extend(moved(true));
    maps.push(format!("{}{}=", PREFIX_MAPS[0], mirror.working_folder));
    maps.extend(moved(false));
    maps.push(format!("{}{FOLDER_THERE}={}", PREFIX_MAPS[1], recorded.unwrap_or(folder)));
    Some(maps)
}

/// By the name that gcc would give it here.
fn working_folder() -> Option<String> {
    let is_here = |name: &PathBuf| {
        name.is_absolute()
            && Stamp::of(name).zip(Stamp::of(".".as_ref())).is_some_and(|(one, other)| one.same_file(other))
    };
    let folder = env::var_os("PWD").map(PathBuf::from).filter(is_here).or_else(|| env::current_dir().ok())?;
    folder.into_os_string().into_string().ok().filter(|name| !name.contains('='))
}

/// Gives a job the variables that gcc reads, and a locale. Returns whether its messages will then be worded as here.
pub(super) fn send_locale(job: &mut FarmJob, worker: &mut Worker<'_>) -> bool {
    let set = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    job.variables.push(("PWD".into(), FOLDER_THERE.into()));
    job.variables.extend(
        ["GCC_COLORS", "GCC_URLS"].into_iter().filter_map(|name| Some((name.into(), env::var(name).ok()?))),
    );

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
    let program =
        locate("locale".as_ref(), &env::var_os("PATH").unwrap_or_default()).path.unwrap_or_default();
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
