//! A compile of C or C++ on a build farm.
//!
//! The preprocessor lists the files here, and the worker compiles those very files, so that its messages can quote
//! them. clang sees them through an [`Overlay`], and gcc in a [`Mirror`]. The result is taken only if the worker has
//! read the same files.

mod cc1plus;
mod folders;
mod mirror;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{bytes_of, path_of};
use fatcc_exec::{Cache, Failure, FarmJob, Launch, Portable, Printed, Rejected, Worker};
use fatcc_headers::depfile;
use fatcc_observe::{Event, Use};
use fatcc_remote::RemoteOutcome;
use fatcc_tools::{Overlay, Sources, has_twins, may_be_reused};

use self::mirror::Mirror;
use super::commands::{self, behind_driver, program_of};
use super::flags::{Goal, PlainFlags};

/// What the worker calls the temporary folder, so that equal compiles are equal actions.
const SCRATCH_THERE: &str = "/fatcc-scratch";
const OUTPUT: &str = "output";
const DEPFILE: &str = "output.d";
const UNWRITTEN: Rejected = Rejected::MayDiffer("its result could not be written");

/// Flags that put the paths of this machine, or the whole command, where they cannot be checked.
const TIED_FLAGS: [&str; 3] = ["-gz", "-g3", "-ggdb3"];

pub(super) struct RemoteCompile<'a> {
    cache: &'a Cache<'a>,
    flags: &'a PlainFlags,
    sent: Option<Sent>,
}

/// What it takes to turn a worker's result into a local one.
struct Sent {
    listing: Vec<u8>,
    /// Only for gcc, with the arguments that its compiler would have here.
    mirror: Option<(Mirror, Vec<String>)>,
    /// The name there and the name here of each header for which they differ.
    renamed: Vec<(PathBuf, PathBuf)>,
    /// gcc's assembler runs here, on the file that it names last.
    assembler: Option<Launch>,
    /// Whether the worker words its messages as this machine would.
    has_same_locale: bool,
}

impl Sent {
    /// Each file of a list once, in order, by its name here. gcc lists a file again for each way that it is reached.
    fn files_in(&self, names: impl IntoIterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
        let name_here = |name: Vec<u8>| match self.renamed.iter().find(|(there, _)| bytes_of(there) == name) {
            Some((_, here)) => bytes_of(here).to_vec(),
            None => name.strip_prefix(b"./").unwrap_or(&name).to_vec(),
        };
        let mut seen = HashSet::new();
        names.into_iter().map(name_here).filter(|name| seen.insert(name.clone())).collect()
    }
}

impl<'a> RemoteCompile<'a> {
    pub(super) fn new(cache: &'a Cache<'a>, flags: &'a PlainFlags) -> Self {
        Self { cache, flags, sent: None }
    }

    /// Returns a depfile that has every file, and leaves the one that the flags ask for in a temporary file.
    /// `None` if the preprocessor fails.
    fn list(&self, worker: &mut Worker<'_>) -> Result<Option<Vec<u8>>, Failure> {
        let (users, own) = (worker.own_path("depfile"), worker.own_path("d"));
        let mut succeeds = |kind: &str, file: &Path, options: &[OsString]| {
            let more = [kind.into(), "-w".into(), "-MF".into(), file.into()];
            let launch = commands::launch(worker, [&self.flags.to_read()[..], &more, options].concat());
            worker.run_to_end("list headers", &launch).map(|finished| finished.status.success())
        };
        let listing = match &self.flags.depfile {
            Some(wanted) if wanted.has_system_headers => {
                succeeds("-M", &users, &wanted.options)?.then_some(users)
            }
            Some(wanted) => {
                (succeeds("-MM", &users, &wanted.options)? && succeeds("-M", &own, &[])?).then_some(own)
            }
            None => succeeds("-M", &own, &[])?.then_some(own),
        };
        Ok(listing.and_then(|file| fs::read(file).ok()))
    }

    /// Puts a file in its place as if the tool had written it.
    fn deliver(worker: &mut Worker<'_>, usage: Use, path: &Path, contents: &[u8]) -> Result<(), Rejected> {
        worker.recording.iter_mut().for_each(|recording| recording.note(Event::Path(usage, path)));
        fs::write(path, contents).or(Err(UNWRITTEN))
    }

    fn describe(
        &mut self,
        worker: &mut Worker<'_>,
        commands: &[Vec<String>],
        listing: Vec<u8>,
    ) -> Option<FarmJob> {
        let scratch = worker.build.scratch.path.to_str()?;
        let there = |text: &str| text.replace(scratch, SCRATCH_THERE);
        let files: Vec<PathBuf> =
            depfile::prerequisites(&listing).iter().map(|name| path_of(name).to_owned()).collect();
        if has_twins(&files, &Sources::default()) {
            return None;
        }
        let named = files.into_iter().map(|file| Some((PathBuf::from(there(file.to_str()?)), file)));
        let files: Vec<(PathBuf, PathBuf)> = named.collect::<Option<_>>()?;

        let ((program, args), later) =
            commands.split_first().and_then(|(first, later)| Some((first.split_first()?, later)))?;
        let mut args: Vec<String> = args.iter().map(|arg| there(arg)).collect();
        let output = args.iter().position(|arg| arg == "-o")? + 1;
        let intermediate = std::mem::replace(args.get_mut(output)?, OUTPUT.to_owned());
        let mut job = FarmJob {
            program: program.into(),
            outputs: vec![OUTPUT.into(), DEPFILE.into()],
            ..FarmJob::default()
        };
        let mut sent =
            Sent { listing, mirror: None, renamed: Vec::new(), assembler: None, has_same_locale: true };

        if args[0] == "-cc1" && later.is_empty() {
            let quoted = mirror::quoted_by(&files)?.into_iter().map(|file| (file.clone(), file));
            let files: Vec<_> = files.into_iter().chain(quoted).collect();
            let overlay =
                Overlay::write(&files, worker.own_path("overlay"), |file| self.cache.files.digest(file))?;
            let listing = ["-sys-header-deps", "-MT", "all", "-dependency-file", DEPFILE].map(String::from);
            (job.args, job.inputs) = ([&args[..], &overlay.flags, &listing].concat(), overlay.inputs);
        } else {
            sent.assembler = match (self.flags.action, later) {
                (Goal::Assembly, []) => None,
                (Goal::Object, [words]) if there(words.last()?) == intermediate => {
                    Some(self.assembler(worker, words)?)
                }
                _ => return None,
            };
            let mirror = Mirror::new(&self.cache.options.environment)?;
            let source = there(self.flags.source.to_str()?);
            job.args = cc1plus::in_mirror(
                &args,
                &source,
                &mirror,
                &folders::built_in(worker, self.cache, self.flags)?,
                &files,
            )?;
            job.args.extend(["-MD", DEPFILE, "-MT", "all"].map(String::from));
            sent.renamed = cc1plus::renamed(&args, &files)?;
            let also = sent.renamed.iter().map(|(there, _)| (there.clone(), there.clone()));
            job.inputs = mirror.inputs(&Vec::from_iter(files.into_iter().chain(also)), worker, self.cache)?;
            sent.has_same_locale =
                worker.observed(&mut None, |worker| cc1plus::send_locale(&mut job, worker));
            sent.mirror = Some((mirror, args));
        }
        self.sent = Some(sent);
        Some(job)
    }

    fn assembler(&self, worker: &Worker<'_>, words: &[String]) -> Option<Launch> {
        let [_, args @ .., _] = words else { return None };
        let args = args.iter().map(OsString::from).chain([worker.own_path("s").into()]).collect();
        Some(Launch { program: program_of(worker, words)?, name: None, ..commands::launch(worker, args) })
    }
}

impl Portable for RemoteCompile<'_> {
    type Output = Printed;
    const LISTS_INPUTS: bool = true;

    fn job(&mut self, worker: &mut Worker<'_>) -> Result<Option<FarmJob>, Failure> {
        if TIED_FLAGS.iter().any(|flag| self.flags.any_begins_with(flag)) {
            return Ok(None);
        }
        let Some(listing) = self.list(worker)? else { return Ok(None) };
        let files =
            Vec::from_iter(depfile::prerequisites(&listing).iter().map(|name| path_of(name).to_owned()));
        if !may_be_reused(worker, &files) {
            return Ok(None);
        }
        Ok(behind_driver(worker, self.flags)?.and_then(|commands| self.describe(worker, &commands, listing)))
    }

    fn accept(&mut self, worker: &mut Worker<'_>, outcome: RemoteOutcome) -> Result<Self::Output, Rejected> {
        let (Some(sent), [(_, output), (_, listed)]) = (self.sent.take(), &outcome.outputs[..]) else {
            return Err(Rejected::Damaged);
        };
        let scratch = worker.build.scratch.path.clone();
        let as_here = |text: &[u8]| {
            let text = sent.mirror.as_ref().map_or_else(|| text.to_vec(), |(mirror, _)| mirror.as_here(text));
            text.replace(SCRATCH_THERE, bytes_of(&scratch))
        };
        let read_there = depfile::prerequisites(listed).into_iter().map(|name| as_here(&name));
        if sent.files_in(read_there) != sent.files_in(depfile::prerequisites(&sent.listing)) {
            return Err(Rejected::MayDiffer("the worker read other headers"));
        }
        let shows =
            |name: &PathBuf| [output, &outcome.stderr].iter().any(|text| text.contains_str(bytes_of(name)));
        if sent.renamed.iter().any(|(there, _)| shows(there)) {
            return Err(Rejected::MayDiffer("the worker has another name for a header"));
        }
        if sent
            .mirror
            .as_ref()
            .is_some_and(|(mirror, args)| cc1plus::shows_workers_folder(args, mirror, output))
        {
            return Err(Rejected::MayDiffer("the output holds a path of the worker's"));
        }
        if !sent.has_same_locale && !outcome.stderr.is_empty() {
            return Err(Rejected::MayDiffer("the worker lacks this locale"));
        }

        let mut printed = Printed { stdout: outcome.stdout, stderr: as_here(&outcome.stderr) };
        match &sent.assembler {
            None => Self::deliver(worker, Use::Replace, &self.flags.output, output)?,
            Some(assembler) => {
                fs::write(worker.own_path("s"), output).or(Err(UNWRITTEN))?;
                let assembled =
                    worker.run("assemble", assembler).or(Err(Rejected::MayDiffer("it did not assemble")))?;
                printed.stderr.extend(as_here(&assembled.stderr));
            }
        }
        worker.build.options.check_whole(&self.flags.output, &printed).or(Err(Rejected::Damaged))?;
        if fs::read(&self.flags.output).or(Err(UNWRITTEN))?.contains_str(mirror::ROOT) {
            return Err(Rejected::MayDiffer("the output holds a path of the worker's"));
        }
        if let Some(depfile) = &self.flags.depfile {
            let text = fs::read(worker.own_path("depfile")).or(Err(UNWRITTEN))?;
            Self::deliver(worker, Use::Write, &depfile.path, &text)?;
        }
        Ok(printed)
    }
}
