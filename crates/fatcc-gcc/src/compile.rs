//! One run of the driver of gcc, clang or nvcc, as the cache sees it. The command runs just as it is written.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{
    Dates, Digest, Effect, Habits, Incomplete, Key, Manner, Record, Recording, Root, Stamp, bytes_of,
};
use fatcc_exec::{
    Arg, Cache, Cacheable, Compile, Compiled, Conventions, Declined, Failure, File, Inputs, KeyBuilder,
    Kinship, Printed, Relative, Role, Tool, Trait, UNOBSERVED, UNREADABLE, Worker, is_executable,
    wherever_sooner,
};
use fatcc_headers::depfile::DepfileLayout;
use fatcc_journal::SpanKind;
use fatcc_tools::{CLANG, NVCC, preprocessors_habits};

use crate::flags::{Goal, PlainFlags};
use crate::kin::{self, Likeness};
use crate::remote::RemoteCompile;
use crate::sharing::{Searchability, derives_names_from};
use crate::unobserved;
use crate::words::Words;

pub const GCC_CONVENTIONS: Conventions = Conventions {
    response_file_after: None,
    crash_messages: &[],
    memory_messages: &[
        "Killed signal terminated program",
        "out of memory allocating",
        "virtual memory exhausted",
        "LLVM ERROR: out of memory",
    ],
    timing_lines: &[],
    gains_from_huge_pages: false,
};

#[derive(Clone, Copy, Default)]
pub struct HostCompile {
    pub step: &'static str,
    /// Whether it writes a temporary file in place of the user's. If that could show, the build starts over.
    pub is_shortcut: bool,
    /// Whether one of its tools may record the date of a file that another reads.
    pub records_dates: bool,
}

impl Cacheable for HostCompile {
    fn step(&self) -> &'static str {
        self.step
    }

    fn run_uncached(&self, worker: &mut Worker<'_>) -> Result<Printed, Failure> {
        worker.run_plainly().map_err(|failure| self.as_without_shortcut(failure))
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        let (command, tool) = (worker.command, worker.tool().ok_or(UNOBSERVED)?);
        let words = Words::expand(&command.launch(&worker.build.scratch.path).args)
            .map_err(Declined::NotCacheable)?;
        words.check_observable().map_err(|unsuited| Declined::NotCacheable(unsuited.reason))?;
        let flags = PlainFlags::parse(&words.0)
            .filter(|_| tool != NVCC && !cache.options.environment.steers_unseen(tool));
        let evidence = match worker.build.options.observes() {
            true => None,
            false => Some(unobserved::evidence(worker, cache, flags.as_ref().ok_or(UNOBSERVED)?)?),
        };
        let inputs = inputs(worker, cache, tool, evidence).ok_or(UNREADABLE)?;
        let (mut products, mut named_output) = (Vec::new(), None);
        for file in command.writes() {
            match file {
                File::Scratch(_) => products.push(worker.path(file)),
                File::Given(path) => named_output = Some(path.clone()),
            }
        }
        // The driver refuses to write over its input.
        let is_input =
            |output: Stamp| command.reads().any(|file| Stamp::of(&worker.path(file)) == Some(output));
        if named_output.as_deref().and_then(Stamp::of).is_some_and(is_input) {
            return Err(Declined::NotCacheable("its output is its input"));
        }
        Ok(Box::new(PreparedCompile {
            task: self,
            cache,
            tool,
            words,
            flags,
            evidence,
            inputs,
            products,
            named_output,
        }))
    }
}

impl HostCompile {
    /// Some compilers remove the output if they fail.
    fn as_without_shortcut(&self, failure: Failure) -> Failure {
        if self.is_shortcut && matches!(failure, Failure::Refused { .. }) {
            Failure::StartOver
        } else {
            failure
        }
    }
}

fn inputs(worker: &Worker<'_>, cache: &Cache<'_>, tool: Tool, evidence: Option<Digest>) -> Option<Inputs> {
    let command = worker.command;
    // A result is tied to the name of its output only if it shows that.
    let without_name = |arg: &Arg| match arg {
        Arg::Output(..) => arg
            .clone()
            .map_path(|path| Path::new("OUTPUT").with_extension(path.extension().unwrap_or_default())),
        _ => arg.clone(),
    };
    let program = [command.program.as_os_str()].into_iter().chain(command.name.as_deref());
    let mut files = command.reads();
    let key = KeyBuilder::new(cache, &command.program, tool, &command.variables)
        .args(command.args.iter().map(without_name))
        .args(program.map(|name| Arg::Path(String::new(), name.into(), OsString::new())))
        .args(folders_in_key(cache).map(|folder| Arg::Path("folder=".into(), folder, OsString::new())));
    // What an earlier step wrote is not the user's source, and a miss must not blame that.
    let key = match files.next()? {
        File::Given(source) => key.source(source),
        written => key.files([worker.path(written)]),
    };
    key.files(files.map(|file| worker.path(file))).digests(evidence).finish()
}

/// No tie covers the place of the working folder within a root, or another name that the shell has for it.
fn folders_in_key(cache: &Cache<'_>) -> impl Iterator<Item = PathBuf> {
    let folder = env::current_dir().unwrap_or_default();
    let other_name = cache.options.environment.shells_folder().filter(|name| *name != folder);
    cache.files.roots.working_folder().is_none().then_some(folder).into_iter().chain(other_name)
}

struct PreparedCompile<'a> {
    task: &'a HostCompile,
    cache: &'a Cache<'a>,
    tool: Tool,
    words: Words,
    /// If they are all plain.
    flags: Option<PlainFlags>,
    /// What stands in for a footprint, where there can be none.
    evidence: Option<Digest>,
    inputs: Inputs,
    products: Vec<PathBuf>,
    named_output: Option<PathBuf>,
}

impl Compile for PreparedCompile<'_> {
    fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    fn products(&self) -> &[PathBuf] {
        &self.products
    }

    fn named_output(&self) -> Option<&Path> {
        self.named_output.as_deref()
    }

    fn owner(&self) -> Digest {
        let output = self.named_output.iter().map(|path| self.cache.files.roots.hide(bytes_of(path)));
        Key::new("output").fields("path", output).finish()
    }

    fn depfile_layout(&self) -> Option<DepfileLayout> {
        (self.tool != NVCC).then_some(if self.tool == CLANG {
            DepfileLayout::Clang
        } else {
            DepfileLayout::Gcc
        })
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined> {
        let mut recording = worker.new_recording();
        let printed = worker.observed(&mut recording, |worker| match &self.flags {
            Some(flags) => {
                wherever_sooner(worker, RemoteCompile::new(self.cache, flags), |worker| worker.run_plainly())
            }
            None => worker.run_plainly(),
        });
        let printed = printed.map_err(|failure| self.task.as_without_shortcut(failure))?;
        let reused_work = worker.record.time_in(SpanKind::Remote) > 0;
        let (record, is_owned) = match (&self.flags, self.evidence, recording) {
            (Some(flags), Some(evidence), _) => (self.declared_record(worker, flags, evidence)?, true),
            (.., Some(recording)) => self.observed_record(worker, recording, &printed)?,
            _ => return Err(UNOBSERVED),
        };
        let notes = self.products.iter().map(|product| u8::from(is_executable(product))).collect();
        Ok(Compiled { is_owned, reused_work, notes, ..Compiled::new(printed, record) })
    }

    fn kinship(&self, worker: &Worker<'_>) -> Option<Kinship> {
        let flags =
            self.flags.as_ref().filter(|flags| kin::may_have_kin(flags) && self.evidence.is_none())?;
        Likeness::of(flags, &worker.build.scratch.path).kinship(worker, self.cache, self.tool)
    }

    fn adopt(
        &self,
        worker: &mut Worker<'_>,
        traits: &[Trait],
        relative: Relative,
    ) -> Result<Option<Record>, Failure> {
        let Some(flags) = &self.flags else { return Ok(None) };
        kin::adopt(worker, self.cache, (flags, self.manner_of(flags, &flags.output)), traits, relative)
    }

    /// The notes say which products are programs.
    fn restore(&self, _: &Worker<'_>, notes: &[u8]) -> Option<()> {
        let mut programs = self.products.iter().zip(notes).filter(|(_, is_program)| **is_program != 0);
        programs.try_for_each(|(path, _)| fs::set_permissions(path, PermissionsExt::from_mode(0o700))).ok()
    }
}

impl PreparedCompile<'_> {
    fn manner_of(&self, flags: &PlainFlags, path: &Path) -> Manner {
        match self.tool {
            _ if path != flags.output => Manner::Overwrite,
            tool if tool == CLANG => Manner::Replace,
            _ if flags.action == Goal::Object => Manner::ReplaceUnlessEmpty,
            _ => Manner::Overwrite,
        }
    }

    fn declared_record(
        &self,
        worker: &mut Worker<'_>,
        flags: &PlainFlags,
        evidence: Digest,
    ) -> Result<Result<Record, Incomplete>, Failure> {
        match unobserved::evidence(worker, self.cache, flags) {
            Ok(now) if now == evidence => {}
            Err(Declined::Failed(failure)) => return Err(failure),
            _ => return Ok(Err(Incomplete::Edited)),
        }
        let users = flags.written().filter(|path| !path.starts_with(&worker.build.scratch.path));
        let effects: Vec<Effect> =
            users.map(|path| Effect { path: path.to_owned(), manner: self.manner_of(flags, path) }).collect();
        let are_files =
            effects.iter().all(|effect| effect.path.symlink_metadata().is_ok_and(|found| found.is_file()));
        Ok(if are_files { Ok(Record { effects, ..Record::default() }) } else { Err(Incomplete::SpecialFile) })
    }

    /// Also returns whether the result is only for an output of this name.
    fn observed_record(
        &self,
        worker: &Worker<'_>,
        recording: Recording<'_>,
        printed: &Printed,
    ) -> Result<(Result<Record, Incomplete>, bool), Failure> {
        let scratch = &worker.build.scratch.path;
        let users = recording.written().filter(|path| !path.starts_with(scratch) && path.is_file());
        let outputs: Vec<PathBuf> = users.map(Path::to_owned).chain(self.products.iter().cloned()).collect();
        let form = outputs
            .iter()
            .map(|path| Searchability::of(path))
            .chain((!printed.stdout.is_empty()).then_some(Searchability::Opaque))
            .max();
        // nvcc and clang make the id of a unit from the source's real path.
        let least = if self.tool == NVCC || (self.tool == CLANG && self.words.has_gpu_source()) {
            Searchability::Opaque
        } else {
            Searchability::Plain
        };
        let form = form.map_or(least, |form| form.max(least));

        let contents: Vec<Vec<u8>> = outputs.iter().filter_map(|path| fs::read(path).ok()).collect();
        let texts: Vec<&[u8]> = contents.iter().chain([&printed.stderr]).map(Vec::as_slice).collect();
        if self.task.is_shortcut {
            let is_expected =
                |path: &Path| worker.owns(path) || self.products.iter().any(|product| product == path);
            let is_side_file = |path: &Path| path.exists() && !is_expected(path);
            let shows = self.products.iter().any(|product| derives_names_from(product, &[], &recording));
            if shows
                || recording.written().any(is_side_file)
                || contents.iter().any(|output| output.contains_str(bytes_of(scratch)))
            {
                return Err(Failure::StartOver);
            }
        }
        let is_spelled = |path: &PathBuf| self.words.0.iter().any(|word| word == path.as_os_str());
        let is_owned = self.named_output.as_ref().is_some_and(|output| {
            form >= Searchability::Opaque
                || !outputs.contains(output)
                || !outputs.iter().all(is_spelled)
                || derives_names_from(output, &texts, &recording)
        });

        let dates = if self.task.records_dates || (form == Searchability::Unknown && self.tool != NVCC) {
            Dates::OfAll
        } else {
            Dates::OfFilesNotRead
        };
        let reads_inodes = !self.words.sources().is_empty()
            && contents.iter().any(|output| output.contains_str("__omp_offloading_"));
        // nvcc lists the folder of its temporary files, to remove them.
        let ignored = Vec::from_iter(
            (self.tool == NVCC)
                .then(|| self.cache.options.environment.temporary_folder().components().collect()),
        );
        let habits = Habits { reads_inodes, ignored, ..preprocessors_habits(worker, dates) };
        let record = worker.finish_recording(Some(recording), &habits).map(|mut record| {
            record.footprint.tie_to(self.ties(worker, form, printed));
            record
        });
        Ok((record, is_owned))
    }

    /// The roots that the result may depend on, though no output names them.
    fn ties(&self, worker: &Worker<'_>, form: Searchability, printed: &Printed) -> Vec<Root> {
        let roots = &self.cache.files.roots;
        let mut ties = if form >= Searchability::Opaque {
            roots.all()
        } else {
            roots.named_in(&roots.hide_in_text(&printed.stderr))
        };
        let maps_names = self.words.0.iter().any(|word| bytes_of(word).contains_str("-prefix-"));
        ties.extend(
            roots.working_folder().filter(|_| form == Searchability::WithDebugInfo || maps_names).cloned(),
        );
        // The fatcc above has given the tool that folder, and sees to it that its name does not matter.
        if let Role::Step(word) = &worker.build.options.role {
            ties.retain(|root| word.parent() != Some(root.folder()));
        }
        ties
    }
}
