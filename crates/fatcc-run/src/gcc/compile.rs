//! One run of the driver of gcc or clang, as the cache sees it. The command runs just as it is written.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{
    Dates, Digest, Effect, Habits, Incomplete, Key, Manner, Record, Recording, Root, Stamp, bytes_of,
};
use fatcc_headers::depfile::Layout;
use fatcc_journal::Kind;
use fatcc_plan::{Arg, File};

use super::flags::{Action, Flags};
use super::remote::RemoteCompile;
use super::sharing::{Form, derives_names_from};
use super::unobserved;
use super::words::Words;
use crate::process::{Conventions, Printed};
use crate::program::{Tool, variables};
use crate::reuse::written::is_executable;
use crate::reuse::{Cache, Inputs};
use crate::role::Role;
use crate::task::{Cacheable, Compile, Compiled, Declined, UNOBSERVED};
use crate::worker::{Failure, Worker, wherever_sooner};

pub(crate) const GCC: Conventions = Conventions {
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

#[derive(Clone, Copy)]
pub(crate) struct HostCompile {
    pub step: &'static str,
    /// Whether it writes a temporary file in place of the user's. If that could show, the build starts over.
    pub is_shortcut: bool,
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
        words.unobservable().map_or(Ok(()), |reason| Err(Declined::NotCacheable(reason)))?;
        let flags = Flags::parse(&words.0).filter(|_| !variables::any_is_hidden(tool));
        let evidence = match worker.build.observes() {
            true => None,
            false => Some(unobserved::evidence(worker, cache, flags.as_ref().ok_or(UNOBSERVED)?)?),
        };
        let inputs = inputs(worker, cache, tool, evidence)
            .ok_or(Declined::NotCacheable("an input is not a readable file"))?;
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
        Ok(Box::new(Prepared {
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
    let (command, roots) = (worker.command, &cache.files.roots);
    let word = |arg: &Arg| match arg {
        Arg::Output(_, File::Given(path)) => {
            Path::new("OUTPUT").with_extension(path.extension().unwrap_or_default()).into()
        }
        _ => arg.resolve(|file| file.locate(Path::new(""))),
    };
    let words: Vec<OsString> = command.args.iter().map(word).collect();
    let previous = [&b""[..]].into_iter().chain(words.iter().map(bytes_of));
    // No prefix map applies to the value of a macro.
    let hidden = words.iter().map(bytes_of).zip(previous).map(|(word, previous)| {
        if word.starts_with(b"-D") || word.starts_with(b"-Wp,") || previous == b"-D" {
            word.to_vec()
        } else {
            roots.hide(word)
        }
    });
    let program = [command.program.as_os_str()]
        .into_iter()
        .chain(command.name.as_deref())
        .map(|name| roots.hide(bytes_of(name)));
    let mut contents = command.reads().map(|file| cache.files.digest(&worker.path(file)));
    Some(Inputs {
        tool: cache.files.digest(&command.program)?,
        flags: hidden.chain(program).chain(folder_in_key(cache)).collect(),
        variables: variables::for_key(tool, &command.variables, roots),
        source: Some(contents.next()??),
        files: contents.chain(evidence.map(Some)).collect::<Option<_>>()?,
    })
}

/// No tie covers the place of the working folder within a root, or another name that the shell has for it.
fn folder_in_key(cache: &Cache<'_>) -> Vec<Vec<u8>> {
    let (roots, folder) = (&cache.files.roots, env::current_dir().unwrap_or_default());
    let other_name = env::var_os("PWD")
        .map(PathBuf::from)
        .filter(|name| *name != folder && name.canonicalize().is_ok_and(|real| real == folder));
    let names = roots.working_folder().is_none().then(|| folder.clone()).into_iter().chain(other_name);
    names.map(|name| [b"folder=", &roots.hide(bytes_of(&name))[..]].concat()).collect()
}

struct Prepared<'a> {
    task: &'a HostCompile,
    cache: &'a Cache<'a>,
    tool: Tool,
    words: Words,
    /// If they are all plain.
    flags: Option<Flags>,
    /// What stands in for a footprint, where there can be none.
    evidence: Option<Digest>,
    inputs: Inputs,
    products: Vec<PathBuf>,
    named_output: Option<PathBuf>,
}

impl Compile for Prepared<'_> {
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

    fn depfile_layout(&self) -> Option<Layout> {
        Some(if self.tool == Tool::Clang { Layout::Clang } else { Layout::Gcc })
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
        let reused_work = worker.record.time_in(Kind::Remote) > 0;
        let (record, is_owned) = match (&self.flags, self.evidence, recording) {
            (Some(flags), Some(evidence), _) => (self.declared_record(worker, flags, evidence)?, true),
            (.., Some(recording)) => self.observed_record(worker, recording, &printed)?,
            _ => return Err(UNOBSERVED),
        };
        let notes = self.products.iter().map(|product| u8::from(is_executable(product))).collect();
        Ok(Compiled { is_owned, reused_work, notes, ..Compiled::new(printed, record) })
    }

    /// The notes say which products are programs.
    fn restore(&self, _: &Worker<'_>, notes: &[u8]) -> Option<()> {
        let mut programs = self.products.iter().zip(notes).filter(|(_, is_program)| **is_program != 0);
        programs.try_for_each(|(path, _)| fs::set_permissions(path, PermissionsExt::from_mode(0o700))).ok()
    }
}

impl Prepared<'_> {
    fn declared_record(
        &self,
        worker: &mut Worker<'_>,
        flags: &Flags,
        evidence: Digest,
    ) -> Result<Result<Record, Incomplete>, Failure> {
        match unobserved::evidence(worker, self.cache, flags) {
            Ok(now) if now == evidence => {}
            Err(Declined::Failed(failure)) => return Err(failure),
            _ => return Ok(Err(Incomplete::Edited)),
        }
        let manner = |path: &Path| match self.tool {
            _ if path != flags.output => Manner::Overwrite,
            Tool::Clang => Manner::Replace,
            _ if flags.action == Action::Object => Manner::ReplaceUnlessEmpty,
            _ => Manner::Overwrite,
        };
        let users = flags.written().filter(|path| !path.starts_with(&worker.build.scratch.path));
        let effects: Vec<Effect> =
            users.map(|path| Effect { path: path.to_owned(), manner: manner(path) }).collect();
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
            .map(|path| Form::of(path))
            .chain((!printed.stdout.is_empty()).then_some(Form::Opaque))
            .max();
        // clang makes the id of such a unit from the source's real path and the whole command.
        let least =
            if self.tool == Tool::Clang && self.words.has_gpu_source() { Form::Opaque } else { Form::Plain };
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
            form >= Form::Opaque
                || !outputs.contains(output)
                || !outputs.iter().all(is_spelled)
                || derives_names_from(output, &texts, &recording)
        });

        let dates = if form == Form::Unknown { Dates::OfAll } else { Dates::OfFilesNotRead };
        let reads_inodes = !self.words.sources().is_empty()
            && contents.iter().any(|output| output.contains_str("__omp_offloading_"));
        let habits = Habits { reads_inodes, ..worker.preprocessors_habits(dates) };
        let record = worker.finish_recording(Some(recording), &habits).map(|mut record| {
            record.footprint.tie_to(self.ties(worker, form, printed));
            record
        });
        Ok((record, is_owned))
    }

    /// The roots that the result may depend on, though no output names them.
    fn ties(&self, worker: &Worker<'_>, form: Form, printed: &Printed) -> Vec<Root> {
        let roots = &self.cache.files.roots;
        let mut ties =
            if form >= Form::Opaque { roots.all() } else { roots.named_in(&roots.hide(&printed.stderr)) };
        let maps_names = self.words.0.iter().any(|word| bytes_of(word).contains_str("-prefix-"));
        ties.extend(roots.working_folder().filter(|_| form == Form::WithDebugInfo || maps_names).cloned());
        // The fatcc above has given the tool that folder, and sees to it that its name does not matter.
        if let Role::Step(word) = &worker.build.settings.role {
            ties.retain(|root| word.parent() != Some(root.folder()));
        }
        ties
    }
}
