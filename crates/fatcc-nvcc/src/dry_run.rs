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
/// How cicc and ptxas are asked for line information.
const LINE_INFO: [&str; 5] =
    ["-g", "-generate-line-info", "--generate-line-info", "-lineinfo", "--device-debug"];
/// The name of each of nvcc's temporary files has this.
pub(crate) const TEMPORARY: &str = "tmpxft_";

pub(crate) const UNKNOWN_STEP: &str = "a step that fatcc does not know";

#[derive(Serialize, Deserialize)]
pub(crate) struct DryRun {
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
    pub lines: Vec<DryRunLine>,
    /// What nvcc itself had to say.
    pub warnings: Vec<u8>,
    /// Whether any tool may be asked for line information, which has the dates of the sources.
    pub has_line_info: bool,
    pub is_known_release: bool,
    /// Whether nvcc would run its steps under `--threads`.
    pub has_threads: bool,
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
    /// Any other, such as one of a link. Each word that names a temporary file is empty.
    Other(Vec<Vec<u8>>),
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

    /// The lines of each source, and then those from the first that is not known on, which may be a link.
    pub(crate) fn split(&self) -> (Vec<&[DryRunLine]>, &[DryRunLine]) {
        let links = |line: &DryRunLine| matches!(line, DryRunLine::Other(_));
        let (mut rest, link) =
            self.lines.split_at(self.lines.iter().position(links).unwrap_or(self.lines.len()));
        let mut units = Vec::new();
        while let Some(first) = rest.first() {
            let is_next = |line: &DryRunLine| line.source().is_some() && line.source() != first.source();
            let unit;
            (unit, rest) = rest.split_at(rest.iter().position(is_next).unwrap_or(rest.len()));
            units.push(unit);
        }
        (units, link)
    }

    pub(crate) fn has_host_code(&self) -> bool {
        self.lines.iter().any(|line| matches!(line, DryRunLine::Run { tool: StepTool::Cudafe, .. }))
    }

    /// How many steps have this word.
    pub(crate) fn mentions(&self, word: &[u8]) -> usize {
        let has = |line: &&DryRunLine| matches!(line, DryRunLine::Run { args, .. } if args.iter().any(|arg| arg == word));
        self.lines.iter().filter(has).count()
    }

    fn read(listing: &[u8]) -> Result<Self, &'static str> {
        let is_known_release = RELEASES.iter().any(|release| listing.contains_str(release));
        let has_line_info = listing.fields_with(|letter| " \n\"".contains(letter)).any(asks_for_line_info);
        let mut listed = Self {
            variables: Vec::new(),
            lines: Vec::new(),
            warnings: Vec::new(),
            has_line_info,
            is_known_release,
            has_threads: false,
        };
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
            } else if !line.starts_with(b"rm ") && listed.add_run(line).is_none() {
                listed.lines.push(DryRunLine::Other(line.split_str(" ").map(without_temporary).collect()));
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
            self.has_threads = true;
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

fn without_temporary(word: &[u8]) -> Vec<u8> {
    if word.contains_str(TEMPORARY) { Vec::new() } else { word.to_vec() }
}

impl DryRunLine {
    /// The file of the user's that the host compiler reads.
    pub(crate) fn source(&self) -> Option<&Path> {
        let Self::Run { tool: StepTool::HostCompiler, args, .. } = self else { return None };
        let [.., source, _, _] = &args[..] else { return None };
        (!source.contains_str(TEMPORARY)).then(|| path_of(source))
    }

    /// What two lines that do the same have in common.
    pub(crate) fn shape(&self) -> Vec<Vec<u8>> {
        match self {
            Self::Run { args, .. } => {
                // fatbinary records cicc's flags only with PTX and IR.
                let is_all_machine_code = args
                    .iter()
                    .filter(|arg| arg.starts_with(b"--image"))
                    .all(|arg| arg.contains_str("=kind=elf,"));
                let matters = |arg: &&Vec<u8>| !(is_all_machine_code && arg.starts_with(b"--cicc-cmdline="));
                args.iter().filter(matters).map(|arg| without_temporary(arg)).collect()
            }
            Self::Depfile(_) => Vec::new(),
            Self::Other(words) => words.clone(),
        }
    }
}

pub(crate) fn asks_for_line_info(word: &[u8]) -> bool {
    LINE_INFO.iter().any(|flag| word == flag.as_bytes())
}
