//! Scripts that stand in front of a tool.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};

use crate::machine::{Located, locate};

const MAX_DEPTH: usize = 4;
/// The commands of a shell that look at nothing.
const BLIND_COMMANDS: [&str; 9] = ["echo", "printf", "export", "unset", "set", "exit", "sleep", "touch", ":"];

/// The text of a program, if it is a script.
pub(crate) fn script_of(program: &Path) -> Option<Vec<u8>> {
    let mut start = [0; 2];
    fs::File::open(program).ok()?.read_exact(&mut start).ok()?;
    (&start == b"#!").then(|| fs::read(program).ok())?
}

/// Adds the variables that a script names.
pub(crate) fn with_variables_in(mut key: Key, script: &[u8]) -> Key {
    let is_used = |name: &OsString| {
        ["$", "${"].iter().any(|sign| script.contains_str([sign.as_bytes(), bytes_of(name)].concat()))
    };
    let mut used: Vec<_> = env::vars_os().filter(|(name, _)| name != "_" && is_used(name)).collect();
    used.sort();
    for (name, value) in &used {
        key = key.field("variable", bytes_of(name)).field("value", bytes_of(value));
    }
    key
}

/// A program, followed through any scripts that can do nothing but start the next.
pub(crate) struct Unwrapped {
    pub program: PathBuf,
    /// The paths that decide where it leads.
    pub route: Vec<PathBuf>,
    /// The arguments that the scripts add.
    pub added: Vec<Vec<u8>>,
    scripts: Vec<Vec<u8>>,
}

impl Unwrapped {
    /// `None` if a script on the way could look at something, so that what it does now says nothing of what it will do.
    pub(crate) fn of(program: &Path) -> Option<Self> {
        let mut found = Self {
            program: program.to_owned(),
            route: vec![program.to_owned()],
            added: Vec::new(),
            scripts: Vec::new(),
        };
        while let Some(script) = script_of(&found.program) {
            let mut words = only_launch(&script).filter(|_| found.scripts.len() < MAX_DEPTH)?.into_iter();
            let Located { path, tried } =
                locate(path_of(words.next()?), &env::var_os("PATH").unwrap_or_default());
            found.added.extend(words.map(<[u8]>::to_vec));
            found.route.extend(tried);
            found.program = path?;
            found.scripts.push(script);
        }
        Some(found)
    }

    /// Whether it leads to this file. If it does not, a program that is no script has stood in between.
    pub(crate) fn is(&self, program: &Path) -> bool {
        self.program.canonicalize().is_ok_and(|ours| program.canonicalize().is_ok_and(|other| ours == other))
    }

    pub(crate) fn with_variables(&self, key: Key) -> Key {
        self.scripts.iter().fold(key, |key, script| with_variables_in(key, script))
    }
}

/// The words, less `"$@"`, of the one command by which a shell script starts a program.
fn only_launch(script: &[u8]) -> Option<Vec<&[u8]>> {
    let is_shell = script.lines().next()?.trim_ascii_end().ends_with(b"sh");
    if !is_shell || script.find_byteset(b"`(<?[\\").is_some() || script.contains_str("PATH=") {
        return None;
    }
    let mut launch = None;
    let lines = script.lines().filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    for command in
        lines.flat_map(|line| line.split(|byte| b";|".contains(byte))).flat_map(|part| part.split_str("&&"))
    {
        let mut words: Vec<&[u8]> = command
            .fields_with(char::is_whitespace)
            .skip_while(|word| *word == b"exec" || word.contains(&b'='))
            .collect();
        if words.first().is_none_or(|first| BLIND_COMMANDS.iter().any(|name| *first == name.as_bytes())) {
            continue;
        }
        words.retain(|word| *word != b"\"$@\"");
        words.iter_mut().for_each(|word| *word = word.trim_with(|end| end == '"' || end == '\''));
        if words.iter().any(|word| word.find_byteset(b"$@*~\"'").is_some()) || launch.replace(words).is_some()
        {
            return None;
        }
    }
    launch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_script_that_looks_at_nothing_is_followed() {
        let launch = |body: &str| Some(only_launch(format!("#!/bin/sh\n{body}\n").as_bytes())?.join(&b' '));
        assert_eq!(
            launch("echo \"$*\" >> log; A=1 exec '/bin/cc' -O2 \"$@\""),
            Some(b"/bin/cc -O2".to_vec())
        );
        for body in [
            "exec $(cat choice) \"$@\"",
            "[ -e x ] && exit 1\ncc \"$@\"",
            ". ./env\ncc \"$@\"",
            "exec $CC \"$@\"",
            "cc @flags \"$@\"",
        ] {
            assert_eq!(launch(body), None, "{body}");
        }
    }
}
