//! Asking nvcc for its steps, once for each command.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use fatcc_cache::{Key, Store, bytes_of, path_of};
use serde::{Deserialize, Serialize};

use super::options::Options;
use super::shell;
use crate::machine::{Located, locate};
use crate::memo::{Answer, memoized, with_environment};
use crate::wrapper::Unwrapped;

/// The releases whose steps are known.
const RELEASES: [&str; 2] = ["-D__CUDACC_VER_MAJOR__=12", "-D__CUDACC_VER_MAJOR__=13"];
const UNKNOWN_STEP: &str = "a step that fatcc does not know";

#[derive(Serialize, Deserialize)]
pub(super) struct DryRun {
    /// Those that nvcc sets for its tools, and those of ours that may steer them.
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
    pub lines: Vec<Line>,
    /// What nvcc itself had to say.
    pub warnings: Vec<u8>,
    /// The places where a change would change all this; `None` if they are not all known.
    pub causes: Option<Vec<PathBuf>>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Line {
    Run {
        tool: Tool,
        program: PathBuf,
        args: Vec<Vec<u8>>,
    },
    /// nvcc writes this depfile from what has been preprocessed.
    Depfile(PathBuf),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Tool {
    HostCompiler,
    Cudafe,
    Cicc,
    Ptxas,
    Fatbinary,
}

/// The variables that may steer nvcc or its tools. nvcc's profile adds to any that it finds set.
fn steering_variables() -> BTreeMap<Vec<u8>, Vec<u8>> {
    let steers = |name: &[u8]| {
        let starts = [
            "NVCC", "NVVM", "LIBNVVM", "NV_", "CUDAFE", "CICC", "PTXAS", "OCG", "JIT", "_NV", "_CUDA", "EDG",
        ];
        starts.iter().any(|start| name.starts_with(start.as_bytes()))
            || ["INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES"].iter().any(|whole| name == whole.as_bytes())
    };
    let all = env::vars_os().map(|(name, value)| (bytes_of(&name).to_vec(), bytes_of(&value).to_vec()));
    all.filter(|(name, _)| steers(name)).collect()
}

impl DryRun {
    pub(super) fn ask(
        store: Option<&Store>,
        nvcc: &Path,
        args: &[OsString],
        options: &Options,
    ) -> Result<Self, &'static str> {
        // A script could add flags, or do anything before or after nvcc.
        let unwrapped = Unwrapped::of(nvcc).filter(|unwrapped| unwrapped.added.is_empty());
        let unwrapped = unwrapped.ok_or("it is a script that does more than start nvcc")?;
        let key = with_environment(Key::new("nvcc steps 1"))
            .field("nvcc", bytes_of(nvcc))
            .field("folder", bytes_of(&env::current_dir().or(Err("there is no working folder"))?))
            .fields("arg", args.iter().map(bytes_of))
            .fields("variable", steering_variables().into_iter().flat_map(<[_; 2]>::from));
        memoized(store, unwrapped.with_variables(key).finish(), || {
            let output = Command::new(nvcc).arg("--dryrun").args(args).stdin(Stdio::null()).output();
            let output = output.ok().filter(|output| output.status.success() && output.stdout.is_empty());
            let mut listed = Self::read(&output.ok_or("nvcc refuses the command")?.stderr)?;
            listed.causes.take_if(|_| options.is_native);
            if let Some(paths) = &mut listed.causes {
                paths.extend(options.files.iter().cloned().chain(unwrapped.route));
            }
            Ok(match listed.causes.clone() {
                Some(paths) => Answer::while_unchanged(listed, paths),
                None => Answer::only_for_now(listed),
            })
        })
    }

    pub(super) fn variable(&self, name: &str) -> Option<&Path> {
        self.variables.iter().rfind(|(known, _)| known == name.as_bytes()).map(|(_, value)| path_of(value))
    }

    /// How many steps have this word.
    pub(super) fn mentions(&self, word: &[u8]) -> usize {
        let has = |line: &&Line| matches!(line, Line::Run { args, .. } if args.iter().any(|arg| arg == word));
        self.lines.iter().filter(has).count()
    }

    fn read(listing: &[u8]) -> Result<Self, &'static str> {
        if !RELEASES.iter().any(|release| listing.contains_str(release)) {
            return Err("it compiles no source with CUDA 12 or 13");
        }
        let mut variables: Vec<_> = steering_variables().into_iter().collect();
        // These have done their work once the steps are known.
        variables.retain(|(name, _)| !name.starts_with(b"NVCC_"));
        let mut listed =
            Self { variables, lines: Vec::new(), warnings: Vec::new(), causes: Some(Vec::new()) };
        for line in listing.lines_with_terminator() {
            let Some(line) = line.strip_prefix(b"#$ ").map(|line| line.strip_suffix(b"\n").unwrap_or(line))
            else {
                // A line break in an argument would look just like this.
                if !listed.lines.is_empty() && !line.starts_with(b"nvcc ") {
                    return Err(UNKNOWN_STEP);
                }
                listed.warnings.extend(line);
                continue;
            };
            let is_name = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
            if let Some((name, value)) = line.split_once_str("=").filter(|(name, _)| is_name(name)) {
                listed.variables.push((name.to_vec(), value.to_vec()));
            } else if let Some(path) = line.strip_prefix(b"-- Filter Dependencies -- > ") {
                listed.lines.push(Line::Depfile(path_of(path).to_owned()));
            } else if !line.starts_with(b"rm ") {
                listed.add_run(line).ok_or(UNKNOWN_STEP)?;
            }
        }
        let profile = listed.variable("_HERE_").map(|folder| folder.join("nvcc.profile"));
        listed.causes.iter_mut().for_each(|paths| paths.extend(profile.clone()));
        Ok(listed)
    }

    fn add_run(&mut self, line: &[u8]) -> Option<()> {
        let mut args = shell::words(line, &self.variables)?;
        // Under --threads, each tool's messages go to files for nvcc to print.
        while let [.., arrow, file] = &args[..]
            && arrow == b">"
            && (file.ends_with(b"_stdout") || file.ends_with(b"_stderr"))
        {
            args.truncate(args.len() - 2);
        }
        let name = (!args.is_empty() && !args.contains(&b">".to_vec())).then(|| args.remove(0))?;
        let tool = match bytes_of(path_of(&name).file_name()?) {
            b"cudafe++" => Tool::Cudafe,
            b"cicc" => Tool::Cicc,
            b"ptxas" => Tool::Ptxas,
            b"fatbinary" => Tool::Fatbinary,
            _ if args.windows(2).any(|pair| pair[0] == b"-x") => Tool::HostCompiler,
            _ => return None,
        };
        let Located { path, mut tried } = locate(path_of(&name), self.variable("PATH")?.as_os_str());
        let program = path?;
        if tool == Tool::HostCompiler {
            // nvcc has asked it for its version. Behind a link to ccache or the like, that can depend on anything.
            let is_cache = |real: PathBuf| bytes_of(&real).ends_with(b"cache");
            match Unwrapped::of(&program)
                .filter(|unwrapped| !unwrapped.program.canonicalize().is_ok_and(is_cache))
            {
                Some(unwrapped) => tried.extend(unwrapped.route),
                None => self.causes = None,
            }
        }
        if let Some(paths) = &mut self.causes {
            paths.extend(tried);
            paths.sort();
            paths.dedup();
        }
        self.lines.push(Line::Run { tool, program, args });
        Some(())
    }
}
