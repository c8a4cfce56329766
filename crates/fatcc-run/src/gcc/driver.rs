//! Asking a compiler's driver what it would start, and where that would look for headers.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use fatcc_cache::{Key, SearchPath, Store, bytes_of, folder_of, path_of};
use serde::{Deserialize, Serialize};

use super::flags::Flags;
use crate::machine::{Located, gcc_folders_below, locate, this_cpu};
use crate::memo::{Answer, memoized, with_environment};
use crate::wrapper::Unwrapped;

const UNKNOWN: &str = "a compiler that does not answer as gcc and clang do";

#[derive(Serialize, Deserialize)]
pub(super) struct Driver {
    /// The compiler proper and the assembler.
    pub starts: Vec<PathBuf>,
    /// The command of the compiler proper, which shows what variables, defaults and `native` come to.
    pub expansion: Vec<u8>,
    quoted: Vec<PathBuf>,
    /// Then the folders that do not exist yet, or that are another's twin.
    angled: Vec<PathBuf>,
    /// The places where a change would change these answers; `None` if they are not all known.
    pub causes: Option<Vec<PathBuf>>,
}

impl Driver {
    /// `variables` are those that the compiler gets on top of ours.
    pub(super) fn ask(
        store: Option<&Store>,
        program: &Path,
        variables: &[(OsString, OsString)],
        flags: &Flags,
    ) -> Result<Self, &'static str> {
        // g++ takes even a C file for C++.
        let is_cxx = flags.values("-x").next().is_none()
            && bytes_of(program).rsplit_str("/").next().is_some_and(|name| name.contains_str("++"));
        let language = if is_cxx { b"c++" } else { flags.language().unwrap_or_default() };
        // Most commands of a build then share one answer.
        let is_irrelevant = |option: &&Vec<OsString>| {
            let starts =
                ["-D", "-U", "-W", "-include", "-imacros", "-x", "-ffile-prefix-map", "-fdebug-prefix-map"];
            starts.iter().any(|start| bytes_of(&option[0]).starts_with(start.as_bytes()))
        };
        let mut args: Vec<&OsStr> = flags
            .options
            .iter()
            .filter(|option| !is_irrelevant(option))
            .flatten()
            .map(AsRef::as_ref)
            .collect();
        args.extend(["-x".as_ref(), path_of(language).as_os_str()]);
        let is_native = args.iter().any(|arg| bytes_of(arg).ends_with(b"=native"));
        let unwrapped = Unwrapped::of(program);
        let key = with_environment(Key::new("gcc driver 1"))
            .field("program", bytes_of(program))
            .field("folder", bytes_of(&env::current_dir().map_err(|_| "there is no working folder")?))
            .fields("variable", variables.iter().flat_map(|(name, value)| [bytes_of(name), bytes_of(value)]))
            .fields("arg", args.iter().map(bytes_of))
            .fields("cpu", is_native.then(this_cpu));
        let key = unwrapped.iter().fold(key, |key, unwrapped| unwrapped.with_variables(key));
        memoized(store, key.finish(), || {
            let driver = Self::from_running(program, unwrapped, variables, &args).ok_or(UNKNOWN)?;
            Ok(match driver.causes.clone() {
                Some(paths) => Answer::while_unchanged(driver, paths),
                None => Answer::only_for_now(driver),
            })
        })
    }

    fn from_running(
        program: &Path,
        unwrapped: Option<Unwrapped>,
        variables: &[(OsString, OsString)],
        args: &[&OsStr],
    ) -> Option<Self> {
        let run = |more: &[&str]| {
            let mut command = Command::new(program);
            command
                .args(args)
                .args(more)
                .envs(variables.iter().cloned())
                .env("LC_ALL", "C")
                .stdin(Stdio::null());
            command.output().ok().filter(|output| output.status.success())
        };
        let answer = run(&["-E", "-v", "/dev/null"])?.stderr;
        let lines_after =
            |start: &'static str| answer.lines().filter_map(move |line| line.strip_prefix(start.as_bytes()));
        let expansion =
            answer.lines().find(|line| line.starts_with(b" ") && line.contains_str(" -E "))?.trim_ascii();
        let proper = match expansion.strip_prefix(b"\"") {
            Some(quoted) => quoted.split_str("\"").next()?,
            None => expansion.split_str(" -").next()?,
        };
        let search_path = variables.iter().find(|(name, _)| name == "PATH").map(|(_, value)| value.clone());
        let search_path = search_path.or_else(|| env::var_os("PATH")).unwrap_or_default();
        let assembler = run(&["-print-prog-name=as"])?.stdout;
        let Located { path: assembler, tried } = locate(path_of(assembler.trim_ascii()), &search_path);

        let (_, lists) = answer.split_once_str("#include \"...\" search starts here:\n")?;
        let (quoted, rest) =
            lists.split_once_str("#include <...> search starts here:\n").unwrap_or((b"", lists));
        let (angled, _) = rest.split_once_str("End of search list.")?;
        let folders = |list: &[u8]| -> Vec<PathBuf> {
            list.lines().map(|line| path_of(line.trim_ascii_start()).to_owned()).collect()
        };
        let ignored = lines_after("ignoring ")
            .filter_map(|line| Some(line.split_once_str("\"")?.1.rsplit_once_str("\"")?.0));
        let angled = [folders(angled), ignored.map(|folder| path_of(folder).to_owned()).collect()].concat();

        if lines_after("Reading specs from").next().is_some() {
            return None;
        }
        // gcc says how it was called. clang starts itself, and looks for GCC and its configuration as well.
        let (proper, gcc) = (path_of(proper), lines_after("COLLECT_GCC=").next().map(path_of));
        let is_root = |arg: &&OsStr| {
            ["--sysroot", "-isysroot", "--gcc-"].iter().any(|flag| bytes_of(arg).starts_with(flag.as_bytes()))
        };
        let looks_elsewhere = gcc.is_none()
            && (args.iter().any(is_root) || lines_after("Configuration file:").next().is_some());
        let driver = locate(gcc.unwrap_or(proper), &search_path).path.unwrap_or_default();
        let causes =
            unwrapped.filter(|unwrapped| unwrapped.is(&driver) && !looks_elsewhere).map(|unwrapped| {
                let mut paths =
                    [unwrapped.route, tried, vec![proper.to_owned(), folder_of(proper).to_owned()]].concat();
                if gcc.is_none() {
                    paths.push("/etc/clang".into());
                    paths.extend(
                        [&proper.with_file_name(".."), Path::new("/usr")]
                            .into_iter()
                            .flat_map(gcc_folders_below),
                    );
                }
                paths
            });
        let starts = [proper.to_owned()].into_iter().chain(assembler).collect();
        Some(Self { starts, expansion: expansion.to_vec(), quoted: folders(quoted), angled, causes })
    }

    /// Which of these are the system's does not matter to a footprint.
    pub(super) fn search_path(&self) -> SearchPath {
        SearchPath { quoted: self.quoted.clone(), user: self.angled.clone(), system: Vec::new() }
    }
}
