//! Asking nvcc for its steps, once for each command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};
use fatcc_exec::{Asker, Environment, Launch, Overrides};
use serde::{Deserialize, Serialize};

use crate::shell;

/// The releases whose steps are known.
const RELEASES: [&str; 2] = ["-D__CUDACC_VER_MAJOR__=12", "-D__CUDACC_VER_MAJOR__=13"];
pub(crate) const UNKNOWN_STEP: &str = "a step that fatcc does not know";

#[derive(Serialize, Deserialize)]
pub(crate) struct DryRun {
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
    pub lines: Vec<DryRunLine>,
    /// What nvcc itself had to say.
    pub warnings: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum DryRunLine {
    Run {
        tool: StepTool,
        /// As nvcc spells it.
        program: PathBuf,
        args: Vec<Vec<u8>>,
    },
    /// nvcc writes this depfile from what has been preprocessed.
    Depfile(PathBuf),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StepTool {
    HostCompiler,
    Cudafe,
    Cicc,
    Ptxas,
    Fatbinary,
}

impl DryRun {
    pub(crate) fn ask(asker: &Asker<'_>, nvcc: &Path, args: &[OsString]) -> Result<Self, &'static str> {
        let args = [&["--dryrun".into()], args].concat();
        let key = Key::new("steps of nvcc").fields("arg", args.iter().map(bytes_of));
        let answer = asker.ask(key, &Launch::new(nvcc, args), &[], |output| {
            let output = output.ok().filter(|output| output.status.success() && output.stdout.is_empty());
            Self::read(&output.ok_or("nvcc refuses the command")?.stderr)
        });
        answer.map(|answer| answer.value)
    }

    pub(crate) fn overrides(&self, environment: &Environment) -> Option<Overrides> {
        let path_prefix =
            bytes_of(self.variable("PATH")?).strip_suffix(bytes_of(environment.search_path()))?;
        let others = self.variables.iter().filter(|(name, _)| name != b"PATH");
        let set = others.map(|(name, value)| (path_of(name).into(), path_of(value).into())).collect();
        Some(Overrides { set, path_prefix: path_of(path_prefix).into() })
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&Path> {
        self.variables.iter().rfind(|(known, _)| known == name.as_bytes()).map(|(_, value)| path_of(value))
    }

    /// How many steps have this word.
    pub(crate) fn mentions(&self, word: &[u8]) -> usize {
        let has = |line: &&DryRunLine| matches!(line, DryRunLine::Run { args, .. } if args.iter().any(|arg| arg == word));
        self.lines.iter().filter(has).count()
    }

    fn read(listing: &[u8]) -> Result<Self, &'static str> {
        if !RELEASES.iter().any(|release| listing.contains_str(release)) {
            return Err("it compiles no source with CUDA 12 or 13");
        }
        let mut listed = Self { variables: Vec::new(), lines: Vec::new(), warnings: Vec::new() };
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
                listed.lines.push(DryRunLine::Depfile(path_of(path).to_owned()));
            } else if !line.starts_with(b"rm ") {
                listed.add_run(line).ok_or(UNKNOWN_STEP)?;
            }
        }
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
            b"cudafe++" => StepTool::Cudafe,
            b"cicc" => StepTool::Cicc,
            b"ptxas" => StepTool::Ptxas,
            b"fatbinary" => StepTool::Fatbinary,
            _ if args.windows(2).any(|pair| pair[0] == b"-x") => StepTool::HostCompiler,
            _ => return None,
        };
        self.lines.push(DryRunLine::Run { tool, program: path_of(&name).to_owned(), args });
        Some(())
    }
}
