//! The lines of a dry run as commands that declare their files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::{Arg, Command, Environment, File, SCRATCH, Unsuited, locate};
use fatcc_gcc::{GCC_CONVENTIONS, PlainFlags, Words};
use fatcc_target::Side;
use fatcc_tools::{NVIDIA_CONVENTIONS, typed_args};

use crate::dry_run::{DryRun, DryRunLine, StepTool, TEMPORARY, UNKNOWN_STEP, asks_for_line_info};
use crate::files::{EMBEDDED_FATBIN, EXPECTED_MODULE_ID, MODULE_ID, REAL_FATBIN, STUB, UnitFiles};

const UNKNOWN_FILE: &str = "a step with a temporary file that fatcc does not know";

pub(crate) struct NvccStep {
    pub side: Option<Side>,
    pub command: Command,
    pub kind: StepKind,
    /// Whether its output may hold the working folder.
    pub is_tied_to_machine: bool,
}

pub(crate) enum StepKind {
    Preprocess,
    Depfile {
        path: PathBuf,
        preprocessed: Vec<File>,
    },
    Cudafe,
    Cicc,
    Ptxas,
    Fatbinary,
    /// Of a source that is not CUDA.
    Compile,
    /// Of what cudafe++ has written, with the stub that one cicc has written.
    CompileHostCode {
        stub: File,
        /// Whether its flags are known to leave no trace of the output's name, or of the fat binary's size.
        is_plain: bool,
    },
}

pub(crate) struct Steps {
    pub steps: Vec<NvccStep>,
    pub source: PathBuf,
    /// Whether the host compiler is known to write nothing but its object.
    pub are_host_flags_plain: bool,
    /// What the last step writes, and where the user wants it.
    pub output: (File, PathBuf),
    pub roots: Vec<(String, PathBuf)>,
    /// Whether the command says what the module id is to take for the source's path.
    pub names_source: bool,
}

impl Steps {
    /// `lines` are those of one source.
    pub(crate) fn of(
        listed: &DryRun,
        lines: &[DryRunLine],
        unit: UnitFiles,
        environment: &Environment,
    ) -> Result<Self, Unsuited> {
        let mut reader = StepReader {
            listed,
            unit,
            are_host_flags_plain: true,
            names_source: false,
            environment,
            files: HashMap::new(),
            names: HashSet::new(),
            sources: Vec::new(),
            preprocessed: Vec::new(),
            stub: None,
            output: None,
            roots: Vec::new(),
        };
        let steps = lines.iter().map(|line| reader.step(line)).collect::<Result<Vec<_>, _>>()?;
        reader.sources.dedup();
        let (Ok([source]), Some(output)) = (<[_; 1]>::try_from(reader.sources), reader.output) else {
            return Err("it is not a compile of one source".into());
        };
        if steps.last().is_none_or(|last| {
            matches!(last.kind, StepKind::Preprocess | StepKind::Depfile { .. } | StepKind::Cudafe)
        }) {
            return Err("it stops before any code is made".into());
        }

        let toolkit = listed
            .variable("_HERE_")
            .and_then(Path::parent)
            .map(|folder| ("cuda".to_owned(), folder.to_owned()));
        Ok(Self {
            steps,
            source,
            output,
            are_host_flags_plain: reader.are_host_flags_plain,
            names_source: reader.names_source,
            roots: toolkit.into_iter().chain(reader.roots).collect(),
        })
    }
}

struct StepReader<'a> {
    listed: &'a DryRun,
    unit: UnitFiles,
    are_host_flags_plain: bool,
    names_source: bool,
    environment: &'a Environment,
    /// By nvcc's name for each.
    files: HashMap<&'a [u8], File>,
    names: HashSet<String>,
    sources: Vec<PathBuf>,
    preprocessed: Vec<File>,
    /// nvcc's name for the stub that the host code includes.
    stub: Option<&'a [u8]>,
    /// The last file that a step has named as its product.
    output: Option<(File, PathBuf)>,
    roots: Vec<(String, PathBuf)>,
}

fn name_of(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}

fn target_in(args: &[Vec<u8>]) -> Option<Side> {
    let separate = args.windows(2).find(|pair| pair[0] == b"-arch").map(|pair| &pair[1][..]);
    let name = separate.or_else(|| args.iter().find_map(|arg| arg.strip_prefix(b"-arch=")))?;
    name.to_str().ok()?.parse().ok().map(Side::Device)
}

impl<'a> StepReader<'a> {
    fn step(&mut self, line: &'a DryRunLine) -> Result<NvccStep, Unsuited> {
        let (tool, program, args) = match line {
            DryRunLine::Run { tool, program, args } => (*tool, program, args),
            DryRunLine::Other(_) => return Err(UNKNOWN_STEP.into()),
            DryRunLine::Depfile(path) => {
                let kind = StepKind::Depfile { path: path.clone(), preprocessed: self.preprocessed.clone() };
                return Ok(NvccStep {
                    side: None,
                    command: Command::default(),
                    kind,
                    is_tied_to_machine: true,
                });
            }
        };
        let variables = self.listed.overrides(self.environment).ok_or(UNKNOWN_STEP)?;
        let mut command = Command {
            program: locate(program, &variables, self.environment).ok_or(UNKNOWN_STEP)?,
            variables,
            shares_terminal: true,
            conventions: NVIDIA_CONVENTIONS,
            ..Command::default()
        };
        let has_line_info = args.iter().any(|arg| asks_for_line_info(arg));
        let (kind, side) = match tool {
            StepTool::HostCompiler => return self.host_step(command, args),
            StepTool::Cudafe => (StepKind::Cudafe, None),
            StepTool::Cicc => (StepKind::Cicc, target_in(args)),
            StepTool::Ptxas => (StepKind::Ptxas, target_in(args)),
            StepTool::Fatbinary => (StepKind::Fatbinary, None),
        };
        self.declare(tool, side, args, &mut command)?;
        command.writes_bulk = tool == StepTool::Cudafe;
        if tool == StepTool::Cicc {
            let library =
                self.listed.variable("NVVMIR_LIBRARY_DIR").map(|folder| folder.join("libdevice.10.bc"));
            command.also_reads.extend(library.filter(|file| file.exists()).map(File::Given));
        }
        // Line information has absolute paths, and the preprocessed source may not.
        if has_line_info {
            command.context.extend(
                self.environment.shells_folder().or_else(|| std::env::current_dir().ok()).map(Into::into),
            );
        }
        Ok(NvccStep { side, command, kind, is_tied_to_machine: has_line_info && tool == StepTool::Cicc })
    }

    /// A file that a step writes, under a name that only its role and target decide.
    fn new_file(&mut self, original: &'a [u8], side: Option<Side>, role: &str) -> File {
        let name = self.unit.name(&side.map_or_else(|| role.to_owned(), |side| format!("{side}.{role}")));
        let mut numbered =
            (1..).map(|number| if number == 1 { name.clone() } else { format!("{number}.{name}") });
        let file = File::Scratch(numbered.find(|name| self.names.insert(name.clone())).unwrap_or_default());
        self.files.insert(name_of(original), file.clone());
        file
    }

    fn product(&mut self, original: &'a [u8], side: Option<Side>, role: &str) -> File {
        let file = self.new_file(original, side, role);
        self.output = Some((file.clone(), path_of(original).to_owned()));
        file
    }

    fn declare(
        &mut self,
        tool: StepTool,
        side: Option<Side>,
        args: &'a [Vec<u8>],
        command: &mut Command,
    ) -> Result<(), Unsuited> {
        let word = |bytes: &[u8]| Arg::word(path_of(bytes));
        let output = |file: File| Arg::Output(String::new(), file);
        // A file that nothing reads.
        let unit = self.unit;
        let unused = |role: &str| {
            Arg::word(format!("{SCRATCH}/{}", unit.name(&format!("{}.{role}", side.unwrap_or(Side::Host)))))
        };
        let makes_id = args.iter().any(|arg| arg == b"--gen_module_id_file");
        let names_source = args.iter().any(|arg| arg.starts_with(b"--orig_src_path_name="));
        self.names_source |= names_source;
        let mut args = args.iter().map(Vec::as_slice);
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(UNKNOWN_FILE);
            let operand = match (tool, arg) {
                // The user's comes later, and counts.
                (_, b"--orig_src_path_name") if names_source => {
                    value()?;
                    continue;
                }
                (_, b"--orig_src_file_name" | b"--orig_src_path_name") => word(value()?),
                (StepTool::Cudafe, b"--gen_c_file_name") => {
                    output(self.product(value()?, None, "cudafe1.cpp"))
                }
                (StepTool::Cudafe, b"--stub_file_name") => {
                    self.stub = Some(name_of(value()?));
                    Arg::word(unit.name(STUB))
                }
                (StepTool::Cudafe, b"--module_id_file_name") if makes_id => {
                    output(self.new_file(value()?, None, MODULE_ID))
                }
                // Where no other step wants the id, cicc may not write it.
                (StepTool::Cicc, b"--module_id_file_name") if makes_id => match value()? {
                    id if self.listed.mentions(id) > 1 => output(self.new_file(id, side, MODULE_ID)),
                    _ => unused(MODULE_ID),
                },
                (StepTool::Cicc, b"--module_id_file_name") => {
                    match self.files.get(name_of(value()?)).ok_or(UNKNOWN_FILE)? {
                        id if *id == self.unit.file(MODULE_ID) => {
                            Arg::Input(String::new(), self.unit.file(EXPECTED_MODULE_ID))
                        }
                        another_ciccs => Arg::Input(String::new(), another_ciccs.clone()),
                    }
                }
                (StepTool::Cicc, b"--include_file_name") => {
                    value().map(|_| Arg::word(unit.name(EMBEDDED_FATBIN)))?
                }
                (StepTool::Cicc, b"--gen_c_file_name") => value().map(|_| unused("cudafe1.c"))?,
                (StepTool::Cicc, b"--gen_device_file_name") => value().map(|_| unused("cudafe1.gpu"))?,
                (StepTool::Cicc, b"--stub_file_name") if !self.listed.has_host_code() => {
                    value().map(|_| unused(STUB))?
                }
                (StepTool::Cicc, b"--stub_file_name") => {
                    let stub = self.new_file(value()?, side, STUB);
                    command.names_scratch_in.push(stub.clone());
                    output(stub)
                }
                (StepTool::Cicc, b"-o") => output(self.product(value()?, side, "ptx")),
                (StepTool::Cicc, b"-olto") => output(self.new_file(value()?, side, "ltoir")),
                (StepTool::Ptxas, b"-o") => output(self.product(value()?, side, "cubin")),
                _ => {
                    command.args.push(self.declare_word(tool, arg)?);
                    continue;
                }
            };
            command.args.extend([word(arg), operand]);
        }
        Ok(())
    }

    fn declare_word(&mut self, tool: StepTool, arg: &'a [u8]) -> Result<Arg, Unsuited> {
        let (flag, value) = arg.split_once_str("=").unwrap_or((arg, b""));
        let input = |prefix: &[u8], path: &[u8]| {
            Some(Arg::Input(prefix.to_str().ok()?.into(), self.files.get(name_of(path))?.clone()))
        };
        match (tool, flag) {
            (StepTool::Fatbinary, b"--create") => {
                Ok(Arg::Output("--create=".into(), self.product(value, None, "fatbin")))
            }
            (StepTool::Fatbinary, b"--embedded-fatbin") => {
                Ok(Arg::Output("--embedded-fatbin=".into(), self.new_file(value, None, REAL_FATBIN)))
            }
            (StepTool::Fatbinary, b"--image3" | b"--image" | b"--image2") => {
                let at = arg.find(",file=").ok_or(UNKNOWN_FILE)? + ",file=".len();
                Ok(input(&arg[..at], &arg[at..]).ok_or(UNKNOWN_FILE)?)
            }
            (StepTool::Cudafe | StepTool::Cicc, b"--gen_module_id_file") => Ok(Arg::word(path_of(arg))),
            // These are only recorded.
            (StepTool::Fatbinary, b"--ident" | b"--cmdline" | b"--cicc-cmdline") => {
                Ok(Arg::word(path_of(arg)))
            }
            _ => match input(b"", arg) {
                Some(input) => Ok(input),
                None if arg.contains_str(TEMPORARY) => Err(UNKNOWN_FILE.into()),
                None => Ok(Arg::word(path_of(arg))),
            },
        }
    }

    fn host_step(&mut self, command: Command, args: &'a [Vec<u8>]) -> Result<NvccStep, Unsuited> {
        let mut command = Command { conventions: GCC_CONVENTIONS, ..command };
        // nvcc ends each command in this way.
        let [flags @ .., source, option, target] = args else { return Err(UNKNOWN_FILE.into()) };
        if option != b"-o" || flags.iter().any(|flag| flag.contains_str(TEMPORARY)) {
            return Err(UNKNOWN_FILE.into());
        }
        let all = Vec::from_iter(args.iter().map(|arg| OsString::from(path_of(arg))));
        let words = Words::expand(&all)?;
        words.check_observable()?;
        // Its notes would name the temporary source.
        if words.has(&["--coverage", "-ftest-coverage"]) {
            return Err("coverage".into());
        }
        self.are_host_flags_plain &= words.has(&["-E"]) || PlainFlags::parse(&words.0).is_some();
        let generated = self.files.get(name_of(source)).cloned();
        if generated.is_none() {
            self.sources.push(path_of(source).to_owned());
            self.roots = words.roots();
        }
        command.args = typed_args(&all[..flags.len()]);

        let (side, kind, output) = if flags.iter().any(|flag| flag == b"-E") {
            // The host compiler would name its own depfile, and the target in it, after the temporary file.
            if words
                .0
                .iter()
                .any(|word| bytes_of(word).starts_with(b"-M") || bytes_of(word).starts_with(b"-Wp,-M"))
            {
                return Err("an unusual way to ask for a depfile".into());
            }
            let reader = self.listed.lines.iter().find_map(|line| match line {
                DryRunLine::Run { tool: StepTool::Cicc, args, .. } if args.contains(target) => {
                    target_in(args)
                }
                _ => None,
            });
            let side = reader.unwrap_or(Side::Host);
            let output =
                self.product(target, Some(side), if reader.is_some() { "cpp1.ii" } else { "cpp4.ii" });
            // conda puts a package's version in such a map. Without `-g` the text has no use for it.
            if !words.any_begins_with(&["-g"]) {
                command
                    .args
                    .retain(|arg| !matches!(arg, Arg::Path(flag, ..) if flag == "-fdebug-prefix-map="));
            }
            self.preprocessed.push(output.clone());
            command.writes_bulk = true;
            (side, StepKind::Preprocess, output)
        } else if generated.is_some() {
            let stub = self.stub.and_then(|name| self.files.get(name)).cloned().ok_or(UNKNOWN_FILE)?;
            command.also_reads = vec![self.unit.file(STUB), self.unit.file(EMBEDDED_FATBIN)];
            command.args.push(Arg::word(format!("-fdebug-prefix-map={SCRATCH}=.")));
            let is_plain = PlainFlags::parse(&words.0).is_some_and(|flags| !flags.any_begins_with("-g"));
            (Side::Host, StepKind::CompileHostCode { stub, is_plain }, self.product(target, None, "host.o"))
        } else {
            (Side::Host, StepKind::Compile, self.product(target, None, "host.o"))
        };
        let source = generated.unwrap_or_else(|| File::Given(path_of(source).to_owned()));
        command.args.extend([
            Arg::Input(String::new(), source),
            Arg::word("-o"),
            Arg::Output(String::new(), output),
        ]);
        Ok(NvccStep { side: Some(side), command, kind, is_tied_to_machine: true })
    }
}
