//! A user's own command of clang as a plan. `clang -###` is the only authority on what its jobs are.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Key, bytes_of, path_of};
use fatcc_exec::{Arg, Asker, Command, File, Launch, Output, RunOptions, WorkingFolder, can_replace};
use fatcc_options::{Language, is_plain_tool_word};
use fatcc_plan::{Action, Container, Depfile, Job, Pack, Pass, Plan, Step};
use fatcc_target::Side;

use crate::cc1::Cc1;
use crate::driver::Listed;

/// The flags by which clang's tools are told of their output.
const OUTPUT_FLAGS: [&str; 3] = ["-o", "--output-file", "--create"];
const BUNDLERS_OUTPUT: &str = "-output=";
const FAT_BINARY: &str = "-fcuda-include-gpubinary";
const OFFLOADING: &str = "-fembed-offload-object=";

/// The words that the driver gives its tools by itself, and which name no file. One that ends in `=` may have a value.
#[rustfmt::skip]
const DRIVERS_OWN: &[&str] = &[
    "-m64", "-64", "--cuda", "--gpu-name", "-flavor", "-m", "-shared", "--whole-archive", "--no-whole-archive", "-plugin-opt=mcpu=",
    "-plugin-opt=-mattr=", "-plugin-opt=O0", "-plugin-opt=O1", "-plugin-opt=O2", "-plugin-opt=O3", "--lto-CGO0", "--lto-CGO1", "--lto-CGO2",
    "--lto-CGO3", "--lto-partitions=", "-type=", "-targets=", "-bundle-align=", "-input=/dev/null",
];

/// The beginnings of the flags under which the host pass treats the fat binary as more than bytes in a section.
#[rustfmt::skip]
const SEE_FAT_BINARY: &[&str] = &["-fsanitize", "-flto", "-ffat-lto", "-fprofile-", "-fmemory-profile", "-fxray", "-fembed-bitcode", "-mcmodel=", "-mlarge-data-threshold="];

/// The plan, and what the driver prints by itself. `None` unless it compiles one CUDA or HIP source with known tools.
pub(crate) fn plan(options: &RunOptions, clang: &Path, args: &[OsString]) -> Option<(Plan, Vec<u8>)> {
    let launch = Launch::new(clang, [&["-###".into()], args].concat());
    let key = Key::new("jobs of clang").fields("arg", args.iter().map(bytes_of));
    let Listed { commands, warnings } =
        Asker::new(options).ask(key, &launch, &[], |output| Listed::read(output).ok_or(())).ok()?.value;

    let mut reader = JobReader::default();
    commands.iter().try_for_each(|words| reader.add(words))?;
    Some((reader.finish(options.environment.temporary_folder())?, warnings))
}

fn is_drivers_own(word: &[u8]) -> bool {
    let is_it =
        |own: &&str| word == own.as_bytes() || (own.ends_with('=') && word.starts_with(own.as_bytes()));
    DRIVERS_OWN.iter().chain(&OUTPUT_FLAGS).any(is_it)
}

struct JobOutput {
    /// As clang names it.
    path: Vec<u8>,
    file: File,
    side: Option<Side>,
    is_read: bool,
}

#[derive(Default)]
struct JobReader {
    plan: Plan,
    written: Vec<JobOutput>,
    /// Each pass writes over the depfile of the one before, so only the last counts.
    depfile: Option<WantedDepfile>,
}

#[derive(Default)]
struct WantedDepfile {
    job: usize,
    path: Option<PathBuf>,
    targets: Vec<Vec<u8>>,
    system: bool,
    phony: bool,
}

impl JobReader {
    fn add(&mut self, words: &[Vec<u8>]) -> Option<()> {
        let (program, args) = words.split_first()?;
        let program = path_of(program);
        let step = match bytes_of(program.file_name()?) {
            _ if args.first()? == b"-cc1" => return self.add_pass(program, args),
            b"ptxas" => Step::Ptxas,
            b"lld" | b"ld.lld" => Step::Lld,
            b"fatbinary" => Step::Fatbinary,
            b"clang-offload-bundler" | b"clang-offload-packager" | b"llvm-offload-binary" => Step::Bundle,
            _ => return None,
        };
        let mut command = Command::new(program);
        let (mut side, mut output) = (None, None);
        for (index, word) in args.iter().enumerate() {
            let follows_flag =
                index > 0 && OUTPUT_FLAGS.iter().any(|flag| args[index - 1] == flag.as_bytes());
            match word.strip_prefix(BUNDLERS_OUTPUT.as_bytes()) {
                Some(path) => output.replace((index, BUNDLERS_OUTPUT, path)).is_none().then_some(())?,
                None if follows_flag => output.replace((index, "", word)).is_none().then_some(())?,
                None => {}
            }
            let (arg, inputs_side) = self.argument(word)?;
            side = side.or(inputs_side.filter(|_| matches!(step, Step::Ptxas | Step::Lld)));
            command.args.push(arg);
        }
        let (index, prefix, path) = output?;
        command.args[index] = Arg::Output(prefix.into(), self.output(path, side));
        let is_plain = |arg: &Arg| !matches!(arg, Arg::Word(word) if !is_plain_tool_word(word) && !is_drivers_own(bytes_of(word)));
        if program.is_absolute() && command.args.iter().all(is_plain) {
            command.folder = WorkingFolder::Scratch;
        }
        self.add_job(step, side, Action::Tool(command));
        Some(())
    }

    fn add_job(&mut self, step: Step, side: Option<Side>, action: Action) {
        self.plan.jobs.push(Job { step, unit: Some(0), side, action });
    }

    fn add_pack(&mut self, pack: Pack, inputs: Vec<File>, output: File) -> File {
        self.add_job(Step::Pack, None, Action::Pack { pack, inputs, output: output.clone() });
        output
    }

    fn output(&mut self, path: &[u8], side: Option<Side>) -> File {
        // Of clang's names, only the extension is the same from run to run.
        let (name, extension) =
            (side.map_or("all".into(), |side| side.to_string()), path_of(path).extension());
        let file = File::Scratch(format!(
            "{name}-{}.{}",
            self.written.len(),
            extension.unwrap_or_default().display()
        ));
        self.written.push(JobOutput { path: path.to_vec(), file: file.clone(), side, is_read: false });
        file
    }

    /// A word, as an input if it names what an earlier job writes; with the side of that job.
    fn argument(&mut self, word: &[u8]) -> Option<(Arg, Option<Side>)> {
        let Some(written) = self.written.iter_mut().find(|written| word.contains_str(&written.path)) else {
            return Some((Arg::word(path_of(word)), None));
        };
        let prefix = match word.split_once_str(&written.path)? {
            (prefix, b"") => prefix.to_vec(),
            (b"--image=file=", [b',', fields @ ..]) => [b"--image=", fields, b",file="].concat(),
            _ => return None,
        };
        written.is_read = true;
        Some((Arg::Input(String::from_utf8(prefix).ok()?, written.file.clone()), written.side))
    }

    fn add_pass(&mut self, program: &Path, args: &[Vec<u8>]) -> Option<()> {
        let [flags @ .., o, output, x, language, source] = args else { return None };
        let (cc1, source) =
            (Cc1::new(program.to_owned(), &flags[1..], Vec::new()), path_of(source).to_owned());
        let is_compile =
            o == b"-o" && x == b"-x" && (language == b"cuda" || language == b"hip") && cc1.generates_code();
        if !is_compile || cc1.opaque_flag_apart_from_depfile().is_some() || !source.is_file() {
            return None;
        }
        let side = if cc1.is_device() { Side::Device(cc1.target()?) } else { Side::Host };
        let (mut clang, mut unit_id) = (Command::new(program), None);
        let (mut words, mut depfile) = (flags.iter(), WantedDepfile::default());
        while let Some(word) = words.next() {
            match &word[..] {
                b"-dependency-file" => depfile.path = Some(path_of(words.next()?).to_owned()),
                b"-MT" => depfile.targets.push(words.next()?.clone()),
                b"-sys-header-deps" => depfile.system = true,
                b"-MP" => depfile.phony = true,
                b"-fcolor-diagnostics" => {}
                [b'-', b'c', b'u', b'i', b'd', b'=', id @ ..] => unit_id = Some(path_of(id).into()),
                _ => clang.args.push(self.argument(word)?.0),
            }
        }

        let later = self.embed_later(&cc1, &mut clang);
        let file = self.output(output, Some(side));
        let direct = if later.is_some() { File::Scratch("host-alone.o".into()) } else { file.clone() };
        let pass = Pass {
            clang,
            language: Language::named(language.to_str().ok()?),
            source: File::Given(source.clone()),
            unit_id,
            output: Some(direct.clone()),
            depfile: None,
            verbatim: None,
        };
        if depfile.path.is_some() {
            self.depfile = Some(WantedDepfile { job: self.plan.jobs.len(), ..depfile });
        }
        self.add_job(
            if side == Side::Host { Step::HostPass } else { Step::DevicePass },
            Some(side),
            Action::Pass(pass),
        );
        if let Some((section, fat_binary)) = later {
            self.add_pack(Pack::Embed(section.to_owned()), vec![direct, fat_binary], file);
        }
        self.plan.units.push(source);
        Some(())
    }

    /// Gives a host pass an empty fat binary, so that it need not wait. Returns the section and the real one.
    fn embed_later(&mut self, cc1: &Cc1, clang: &mut Command) -> Option<(&'static str, File)> {
        let is_elf64 = |triple: &[u8]| triple.contains_str("64-") && triple.contains_str("linux");
        if !cc1.has("-emit-obj") || cc1.has_any_of(SEE_FAT_BINARY) || !is_elf64(cc1.value("-triple")?) {
            return None;
        }
        let Arg::Input(prefix, file) = clang.args.iter_mut().find(|arg| matches!(arg, Arg::Input(..)))?
        else {
            return None;
        };
        let (container, section) = match cc1.value("-aux-triple")? {
            _ if prefix == OFFLOADING => (Container::Offloading, ".llvm.offloading"),
            _ if !cc1.has(FAT_BINARY) => return None,
            triple if !triple.starts_with(b"nvptx") => (Container::Bundle, ".hip_fatbin"),
            _ if cc1.has("-fgpu-rdc") => (Container::Fatbin, "__nv_relfatbin"),
            _ => (Container::Fatbin, ".nv_fatbin"),
        };
        let empty =
            self.add_pack(Pack::Placeholder(container), Vec::new(), File::Scratch("placeholder".into()));
        Some((section, std::mem::replace(file, empty)))
    }

    fn finish(mut self, temporary: &Path) -> Option<Plan> {
        let last = self.written.pop()?;
        self.plan.units.dedup();
        let ([source], path) = (&self.plan.units.clone()[..], path_of(&last.path)) else { return None };
        let is_temporary =
            |written: &JobOutput| written.is_read && path_of(&written.path).starts_with(temporary);
        let is_plain_file = |path: &Path| path != "-" && can_replace(path, source);
        if !self.written.iter().all(is_temporary) || !is_plain_file(path) {
            return None;
        }
        let deliver = |file: File, path: &Path| Output {
            parts: vec![file],
            path: Some(path.to_owned()),
            despite_failure: false,
        };
        if let Some(WantedDepfile { job, path: Some(path), targets, system, phony }) = self.depfile.take() {
            let (Action::Pass(pass), true) = (&mut self.plan.jobs[job].action, is_plain_file(&path)) else {
                return None;
            };
            let file = File::Scratch("pass.d".into());
            pass.depfile = Some(Depfile { file: file.clone(), system });
            let rule = Pack::Depfile { targets: targets.join(&b' '), phony };
            let whole = self.add_pack(rule, vec![file], File::Scratch("whole.d".into()));
            self.plan.outputs.push(deliver(whole, &path));
        }
        self.plan.outputs.push(deliver(last.file, path));
        Some(self.plan)
    }
}
