//! cicc's front end by itself. It writes the GPU code twice, and the PTX follows from the two together.
//!
//! Its C has every statement, but not each attribute: `__maxnreg__` is missing. Its IR has the attributes, but dead code and
//! empty branches are gone from it, and `if (n < 8) __builtin_unreachable();` is such a branch.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::Digest;
use fatcc_exec::{Arg, Cache, Command, Failure, File, Inputs, KeyBuilder, Printed, Worker};
use fatcc_headers::{LineMarker, LoweredCode, without_line_numbers};

use crate::files::{MODULE_ID, STUB, has_role};
use crate::module_id::{has_module_id, has_unique_id};

const FRONT_END: &str = "cicc's front end";
const WRITE_C: &str = "--gen_device_file_name";

/// It stands for an id that is new in each compile. The IR has the id even if the PTX will not.
const STEADY_ID: &str = "_00000000_4_a_cu_00000000_0";

/// With these, what cicc writes is not optimised PTX.
const OTHER_OUTPUTS: [&str; 4] = ["-lto", "-olto", "-optix-ir", "--emit-optix-ir"];

/// The files of a run of cicc that makes PTX, and at most a stub besides.
pub(crate) struct FrontEnd<'a> {
    command: &'a Command,
    text: &'a File,
    id: Option<&'a File>,
    pub ptx: &'a File,
    pub stub: Option<&'a File>,
}

/// All that the whole of cicc would give but the PTX, and what that follows from.
pub(crate) struct Parsed {
    pub printed: Printed,
    pub stub: Option<Vec<u8>>,
    pub inputs: Inputs,
    code: LoweredCode,
}

impl Parsed {
    /// Whether the C has a body for each kernel of this PTX. A cicc that left them out would give a key that is blind.
    pub(crate) fn accounts_for(&self, ptx: &[u8]) -> bool {
        let names = ptx.lines().filter_map(|line| line.split_once_str(".entry ")?.1.split_str("(").next());
        let mut kernels = names.peekable();
        kernels.peek().is_some() && kernels.all(|name| self.code.defines(name))
    }
}

struct FrontEndRun {
    printed: Printed,
    stub: Option<Vec<u8>>,
    ir: Digest,
    c: Vec<u8>,
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::file(path, &error))
}

pub(crate) fn write(path: PathBuf, contents: &[u8]) -> Result<File, Failure> {
    fs::write(&path, contents).map_err(|error| Failure::file(&path, &error))?;
    Ok(File::Given(path))
}

impl<'a> FrontEnd<'a> {
    pub(crate) fn of(command: &'a Command) -> Option<Self> {
        let (ptx, stub) = (
            command.writes().find(|file| has_role(file, "ptx"))?,
            command.writes().find(|file| has_role(file, STUB)),
        );
        let is_plain = command.writes().all(|file| file == ptx || Some(file) == stub)
            && !OTHER_OUTPUTS.iter().any(|flag| command.args.contains(&Arg::word(flag)));
        let text = command.reads().find(|file| has_role(file, "ii")).filter(|_| is_plain)?;
        Some(Self { command, text, id: command.reads().find(|file| has_role(file, MODULE_ID)), ptx, stub })
    }

    /// `None` if it fails. The whole of cicc will say why.
    pub(crate) fn parse(
        &self,
        worker: &mut Worker<'_>,
        cache: &Cache<'_>,
    ) -> Result<Option<Parsed>, Failure> {
        let mut stand_ins = Vec::new();
        if let Some(text) = without_line_numbers(&read(&worker.path(self.text))?) {
            stand_ins.push((self.text, write(worker.own_path("renumbered.ii"), &text)?));
        }
        if let Some(id) = self.id
            && has_unique_id(&read(&worker.path(id))?)
        {
            stand_ins.push((id, write(worker.own_path(MODULE_ID), STEADY_ID.as_bytes())?));
        }
        let Some(steady) = self.run(worker, &stand_ins)? else { return Ok(None) };

        // Messages and the stub can show the true lines and the true id.
        let shows_them = |stub: &Vec<u8>| LineMarker::all_in(stub).next().is_some() || has_module_id(stub);
        let is_true = stand_ins.is_empty()
            || (steady.printed == Printed::default() && !steady.stub.iter().any(shows_them));
        let Some(code) = LoweredCode::of(&steady.c) else { return Ok(None) };
        let inputs = self.inputs(worker, cache, [steady.ir, Digest::of(&code.text)]);
        let run = if is_true { Some(steady) } else { self.run(worker, &[])? };
        Ok(run.zip(inputs).map(|(FrontEndRun { printed, stub, .. }, inputs)| Parsed {
            printed,
            stub,
            inputs,
            code,
        }))
    }

    /// `stand_ins` has files of the command, each with the one to read in its place.
    fn run(
        &self,
        worker: &mut Worker<'_>,
        stand_ins: &[(&File, File)],
    ) -> Result<Option<FrontEndRun>, Failure> {
        let (ir, c) = (worker.own_path("ltoir"), worker.own_path("gpu"));
        let mut command = self.command.clone().words(["-lto"]);
        if let Some(at) = command.args.iter().position(|arg| *arg == Arg::word(WRITE_C)) {
            command.args.drain(at..at + 2);
        }
        // With `-ptx` nvcc asks for none of these, and cicc writes the C only beside the others.
        let beside =
            [("--gen_c_file_name", worker.own_path("c")), ("--stub_file_name", worker.own_path(STUB))];
        for (flag, path) in [(WRITE_C, c.clone())].into_iter().chain(beside) {
            if !command.args.contains(&Arg::word(flag)) {
                command.args.extend([Arg::word(flag), Arg::Output(String::new(), File::Given(path))]);
            }
        }
        for arg in &mut command.args {
            match arg {
                Arg::Output(_, file) if file == self.ptx => *file = File::Given(ir.clone()),
                Arg::Input(_, file) => {
                    if let Some((_, stand_in)) = stand_ins.iter().find(|(real, _)| *real == file) {
                        *file = stand_in.clone();
                    }
                }
                _ => {}
            }
        }
        match worker.run_command(FRONT_END, &command) {
            Ok(printed) => {
                let stub = self.stub.map(|stub| read(&worker.path(stub))).transpose()?;
                Ok(Some(FrontEndRun {
                    printed,
                    stub,
                    ir: Digest::of(&read(&ir)?),
                    c: fs::read(c).unwrap_or_default(),
                }))
            }
            Err(Failure::Stopped) => Err(Failure::Stopped),
            Err(_) => Ok(None),
        }
    }

    fn inputs(&self, worker: &Worker<'_>, cache: &Cache<'_>, code: [Digest; 2]) -> Option<Inputs> {
        let Command { program, variables, args, .. } = self.command;
        let libraries = self.command.reads().filter(|&file| file != self.text && Some(file) != self.id);
        KeyBuilder::new(cache, program, worker.tool()?, variables)
            .args(args.iter().cloned())
            .files(libraries.map(|file| worker.path(file)))
            .digests([cache.identity_of(program, variables)?].into_iter().chain(code))
            .finish()
    }
}
