//! One run of gcc, as the cache sees it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{
    Digest, Footprint, Key, Moment, Reading, Routes, SearchPath, Store, Unsafe, beside, bytes_of, folder_of,
    path_of,
};
use fatcc_headers::{Include, depfile};
use fatcc_journal::Kind;
use fatcc_plan::{Arg, File};

use super::driver::Driver;
use super::flags::{Action, Flags};
use super::remote::{Local, RemoteCompile};
use crate::command::Command;
use crate::process::{Conventions, Launch, Printed};
use crate::reuse::{Cache, Inputs};
use crate::task::{Compile, Compiled, Declined, FrontEnd};
use crate::worker::{Failure, Worker, check_whole, wherever_sooner};

const GCC: Conventions = Conventions {
    response_file_after: Some(0),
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

/// The variables that change what gcc prints.
const WORDING_VARIABLES: [&str; 7] =
    ["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "GCC_COLORS", "GCC_URLS"];
/// Those that make it write other files.
const OPAQUE_VARIABLES: [&str; 4] =
    ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "GCC_COMPARE_DEBUG", "CC_PRINT_OPTIONS"];

pub(crate) struct HostCompile {
    step: &'static str,
    driver: Driver,
    flags: Flags,
    source: File,
    output: File,
    /// Where the depfile that the flags ask for goes.
    depfile: Option<File>,
}

impl HostCompile {
    /// A compile of `source` into `output`, and the command that does it plainly. `command` has the program and its variables.
    pub(crate) fn new(
        step: &'static str,
        store: Option<&Store>,
        command: Command,
        flags: Flags,
        [source, output]: [File; 2],
    ) -> Result<(Self, Command), &'static str> {
        if OPAQUE_VARIABLES.iter().any(|name| env::var_os(name).is_some()) {
            return Err("a variable makes the compiler write other files");
        }
        let driver = Driver::ask(store, &command.program, &command.variables, &flags)?;
        let depfile = flags.depfile.as_ref().map(|_| File::Scratch("depfile.d".into()));
        let compile = Self { step, driver, flags, source, output, depfile };
        let args = [compile.args_to_read(), compile.args_to_write()].concat();
        let command = Command { args, starts: compile.driver.starts.clone(), conventions: GCC, ..command };
        Ok((compile, command))
    }

    pub(super) fn depfile(&self) -> Option<&File> {
        self.depfile.as_ref()
    }

    fn args_to_read(&self) -> Vec<Arg> {
        let options = self.flags.options.iter().flatten().cloned().map(Arg::Word);
        options.chain([Arg::Input(String::new(), self.source.clone())]).collect()
    }

    fn args_to_write(&self) -> Vec<Arg> {
        let word = |word: &str| Arg::Word(word.into());
        let mut args =
            vec![word(self.flags.action.flag()), word("-o"), Arg::Output(String::new(), self.output.clone())];
        args.extend(self.args_for_depfile(["-MD", "-MMD"]));
        args
    }

    /// Those that write the user's depfile, given the flag for one with the system's headers and that for one without.
    fn args_for_depfile(&self, [with, without]: [&str; 2]) -> Vec<Arg> {
        let (Some(wanted), Some(file)) = (&self.flags.depfile, &self.depfile) else { return Vec::new() };
        let word = |word: &str| Arg::Word(word.into());
        let mut args = vec![word(if wanted.has_system_headers { with } else { without }), word("-MF")];
        args.push(Arg::Output(String::new(), file.clone()));
        args.extend(wanted.targets.iter().cloned().map(Arg::Word));
        args.extend(wanted.has_phony_rules.then(|| word("-MP")));
        args
    }

    fn wording() -> impl Iterator<Item = Vec<u8>> {
        WORDING_VARIABLES
            .iter()
            .filter_map(|name| Some([name.as_bytes(), b"=", bytes_of(&env::var_os(name)?)].concat()))
    }
}

impl FrontEnd for HostCompile {
    fn step(&self) -> &'static str {
        self.step
    }

    fn spell(&self, key: Key) -> Key {
        key.field("expansion", &self.driver.expansion).fields("wording", Self::wording())
    }

    fn prepare<'a>(
        &'a self,
        worker: &mut Worker<'_>,
        cache: &'a Cache<'a>,
    ) -> Result<Box<dyn Compile + 'a>, Declined> {
        let (since, command, source) = (Moment::now(), worker.command, worker.path(&self.source));
        let inputs = || {
            let name = |file: &File| file.locate(Path::new(""));
            let mut flags: Vec<Vec<u8>> =
                command.args.iter().map(|arg| bytes_of(&arg.resolve(name)).to_vec()).collect();
            // Debug information records the working folder, by the name that the shell has for it.
            if self.flags.any_begins_with("-g") || self.flags.any_begins_with("-fworking-directory") {
                flags.push([b"folder=", bytes_of(&env::current_dir().ok()?)].concat());
                flags.push([b"PWD=", bytes_of(&env::var_os("PWD").unwrap_or_default())].concat());
            }
            // No prefix map applies to the value of a macro.
            let is_macro = |index: usize| {
                flags[index].starts_with(b"-D")
                    || flags[index].starts_with(b"-Wp,")
                    || (index > 0 && flags[index - 1] == b"-D")
            };
            let hidden = (0..flags.len()).map(|index| {
                if is_macro(index) { flags[index].clone() } else { cache.roots.hide(&flags[index]) }
            });
            let expansion =
                self.driver.expansion.split_str(" ").filter(|word| !word.contains_str("-compilation-dir="));
            Some(Inputs {
                tool: cache.identities.tool_with(&command.program, &command.starts)?,
                flags: hidden
                    .chain(expansion.map(|word| cache.roots.hide(word)))
                    .chain(Self::wording())
                    .collect(),
                files: command
                    .also_reads
                    .iter()
                    .map(|file| Digest::of_file(&worker.path(file)).ok())
                    .collect::<Option<_>>()?,
                source: source.is_file().then(|| Digest::of_file(&source).ok())??,
            })
        };
        let inputs = inputs().ok_or(Declined::NotCacheable("an input is not a readable file"))?;
        let (search, products) = (self.driver.search_path(), [worker.path(&self.output)]);
        Ok(Box::new(Prepared { task: self, cache, search, source, inputs, products, since }))
    }
}

struct Prepared<'a> {
    task: &'a HostCompile,
    cache: &'a Cache<'a>,
    search: SearchPath,
    source: PathBuf,
    inputs: Inputs,
    products: [PathBuf; 1],
    /// A moment before any of its files was read.
    since: Moment,
}

impl Compile for Prepared<'_> {
    fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    fn products(&self) -> &[PathBuf] {
        &self.products
    }

    fn causes(&self) -> Option<&[PathBuf]> {
        self.task.driver.causes.as_deref()
    }

    fn run(&self, worker: &mut Worker<'_>) -> Result<Compiled, Declined> {
        let roots = &self.cache.roots;
        // `-include` looks in the working folder too.
        let exists = |include: &Include| {
            self.search.find(include, &self.source).is_some() || path_of(&include.name).exists()
        };
        if self.precompiled_headers().iter().any(exists) {
            return Err(Declined::NotCacheable("a precompiled header or modules"));
        }
        self.since.wait_until_past();
        let routes = self.routes();
        let (printed, listing) = match self.task.flags.action {
            Action::Preprocess => self.run_here(worker)?,
            Action::Assembly | Action::Object => {
                let (launch, [output]) = (self.launch(worker, Vec::new()), &self.products);
                let remote = RemoteCompile {
                    local: self,
                    cache: self.cache,
                    flags: &self.task.flags,
                    launch,
                    output,
                    sent: None,
                };
                wherever_sooner(worker, remote, |worker| self.run_here(worker))?
            }
        };
        let users_depfile = self.task.depfile.as_ref().map(|file| read(&worker.path(file))).transpose()?;
        // LTO objects and compressed debug information hide their strings.
        let is_searchable = !["-flto", "-gz"].iter().any(|flag| self.task.flags.any_begins_with(flag));
        let ties = match (self.task.flags.action, is_searchable) {
            _ if roots.all().is_empty() => Vec::new(),
            (Action::Preprocess, _) | (_, true) => roots.named_in(&read(&self.products[0])?),
            (_, false) => roots.all(),
        };
        Ok(Compiled {
            printed: printed.map(|text| worker.without_scratch(text)),
            footprint: self.footprint(worker, &routes, &listing),
            ties,
            product: None,
            notes: roots.hide(&users_depfile.unwrap_or_default()),
            reused_work: worker.record.time_in(Kind::Remote) > 0,
        })
    }

    fn restore(&self, worker: &Worker<'_>, _: &Footprint, notes: &[u8]) -> Option<()> {
        self.task
            .depfile
            .iter()
            .try_for_each(|file| fs::write(worker.path(file), self.cache.roots.reveal(notes)))
            .ok()
    }
}

impl Local for Prepared<'_> {
    fn list(&self, worker: &mut Worker<'_>) -> Result<Option<Vec<u8>>, Failure> {
        let for_user = self.task.args_for_depfile(["-M", "-MM"]);
        let mut succeeds = |args: Vec<Arg>| {
            let launch = self.launch(worker, [args, vec![Arg::Word("-w".into())]].concat());
            worker.run_to_end("list headers", &launch).map(|finished| finished.status.success())
        };
        let listing = match &self.task.depfile {
            Some(file)
                if self.task.flags.depfile.as_ref().is_some_and(|wanted| wanted.has_system_headers) =>
            {
                succeeds(for_user)?.then_some(file.clone())
            }
            _ => ((for_user.is_empty() || succeeds(for_user)?) && succeeds(self.own_listing("-M"))?)
                .then(|| self.own_listing_file()),
        };
        listing.map(|file| read(&worker.path(&file))).transpose()
    }

    fn is_cacheable(&self, worker: &Worker<'_>, listing: &[u8]) -> bool {
        self.footprint(worker, &self.routes(), listing).is_ok()
    }

    fn built_in_folders(&self, worker: &Worker<'_>) -> Option<Vec<PathBuf>> {
        let Command { program, variables, .. } = worker.command;
        // Those in CPATH would pass for the system's, and a wrapper that is not understood may do anything.
        let is_plain = env::var_os("CPATH").is_none() && self.task.driver.causes.is_some();
        let driver =
            Driver::ask(Some(self.cache.store), program, variables, &self.task.flags.without_folders());
        driver.ok().filter(|_| is_plain).map(|driver| driver.search_path().user)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::file(path, &error))
}

impl Prepared<'_> {
    /// The compiler with its flags and its source, and then `more`.
    fn launch(&self, worker: &Worker<'_>, more: Vec<Arg>) -> Launch {
        Command { args: [self.task.args_to_read(), more].concat(), ..worker.command.clone() }
            .launch(&worker.build.scratch.path)
    }

    fn own_listing_file(&self) -> File {
        File::Scratch(format!("{}.d", self.products[0].file_name().unwrap_or_default().display()))
    }

    /// The flags for a depfile of fatcc's own, with every file.
    fn own_listing(&self, kind: &str) -> Vec<Arg> {
        let words = [kind, "-MT", "all", "-MF"].map(|word| Arg::Word(word.into()));
        words.into_iter().chain([Arg::Output(String::new(), self.own_listing_file())]).collect()
    }

    /// Returns what the compiler printed, and a depfile that has every file.
    fn run_here(&self, worker: &mut Worker<'_>) -> Result<(Printed, Vec<u8>), Failure> {
        let mut args = self.task.args_to_write();
        args.extend(self.task.depfile.is_none().then(|| self.own_listing("-MD")).into_iter().flatten());
        let printed = worker.run(self.task.step, &self.launch(worker, args))?;
        check_whole(&self.products[0], &printed)?;
        let listing = match (&self.task.flags.depfile, &self.task.depfile) {
            (Some(wanted), Some(file)) if wanted.has_system_headers => file.clone(),
            (Some(_), _) => {
                // gcc writes only one depfile, and that of -MMD leaves headers out.
                let args = [self.own_listing("-M"), vec![Arg::Word("-w".into())]].concat();
                worker.run("list headers", &self.launch(worker, args))?;
                self.own_listing_file()
            }
            (None, _) => self.own_listing_file(),
        };
        Ok((printed, read(&worker.path(&listing))?))
    }

    fn routes(&self) -> Routes {
        Routes::to(self.search.folders(false).map(|(folder, _)| folder).chain([folder_of(&self.source)]))
    }

    /// The directives that the flags stand for. gcc includes the last one by itself.
    fn flags_as_source(&self) -> Vec<u8> {
        let flags = &self.task.flags;
        let mut text = Vec::new();
        for word in flags.options.iter().flatten().map(bytes_of) {
            if let Some((_, value)) = word.split_once_str("=") {
                text.extend([b"#define FLAG ", value, b"\n"].concat());
            }
        }
        for name in flags.values("-include").chain(flags.values("-imacros")) {
            text.extend([b"#include \"", name, b"\"\n"].concat());
        }
        [&text[..], b"#include <stdc-predef.h>\n"].concat()
    }

    /// The names under which the compiler would take a precompiled header, without a word and without listing what is in it.
    fn precompiled_headers(&self) -> Vec<Include> {
        let mut first = fatcc_headers::scan(&self.flags_as_source()).includes;
        first.extend(
            self.cache.sources.get(&self.source).iter().flat_map(|source| source.scan.includes.clone()),
        );
        let with = |include: &Include, extension: &str| Include {
            name: [&include.name, extension.as_bytes()].concat(),
            ..*include
        };
        first.iter().flat_map(|include| [with(include, ".gch"), with(include, ".pch")]).collect()
    }

    fn footprint(&self, worker: &Worker<'_>, routes: &Routes, listing: &[u8]) -> Result<Footprint, Unsafe> {
        let files = depfile::prerequisites(listing).into_iter().map(|name| path_of(&name).to_owned());
        // The temporary files that it read are in the key.
        let (generated, mut files): (Vec<PathBuf>, Vec<PathBuf>) =
            files.partition(|file| file.starts_with(&worker.build.scratch.path));
        let Cache { sources, roots, .. } = self.cache;
        let mut forced = self.precompiled_headers();
        let flags = fatcc_headers::scan(&self.flags_as_source());
        let generated: Vec<_> =
            generated.iter().map(|file| sources.get(file)).collect::<Option<_>>().ok_or(Unsafe::Edited)?;
        for scan in generated.iter().map(|file| &file.scan).chain([&flags]) {
            scan.hazard.map_or(Ok(()), |hazard| Err(Unsafe::Hazard(hazard)))?;
            forced.extend(scan.includes.iter().chain(&scan.mentions).cloned());
        }
        files.extend(self.other_names_of(&files));
        let reading = Reading {
            files: &files,
            forced: &forced,
            search: &self.search,
            since: self.since,
            tolerated: None,
            preamble: None,
        };
        let footprint =
            Footprint::take_along(routes, &reading, sources, roots)?.with_twins(&reading, sources, roots)?;
        sources
            .get(&self.source)
            .is_some_and(|now| now.digest == self.inputs.source)
            .then_some(footprint)
            .ok_or(Unsafe::Edited)
    }

    /// gcc lists a system header by its real path, and does not list the twin of a `#pragma once` header at all.
    /// These are the other paths, to a header that is listed or to a copy of one, by which it may have gone.
    fn other_names_of(&self, files: &[PathBuf]) -> Vec<PathBuf> {
        let sources = &self.cache.sources;
        let listed: Vec<_> = files.iter().filter_map(|file| Some((file, sources.get(file)?))).collect();
        let mut contents: HashMap<u64, Vec<Digest>> = HashMap::new();
        let mut candidates: HashSet<PathBuf> = HashSet::new();
        let mut searched: HashSet<(&[u8], bool)> = HashSet::new();
        for (file, source) in &listed {
            contents.entry(source.size).or_default().push(source.digest);
            for include in &source.scan.includes {
                candidates.extend((!include.angled).then(|| beside(file, &include.name)));
                searched.insert((&include.name, include.angled));
            }
        }
        for (name, angled) in searched {
            candidates.extend(self.search.folders(angled).map(|(folder, _)| folder.join(path_of(name))));
        }
        for file in files {
            candidates.remove(file);
        }
        let is_twin = |path: &PathBuf| {
            let alike = path.metadata().ok().and_then(|found| contents.get(&found.len()));
            alike.is_some_and(|digests| {
                sources.get(path).is_some_and(|source| digests.contains(&source.digest))
            })
        };
        let mut twins: Vec<PathBuf> = candidates.into_iter().filter(is_twin).collect();
        twins.sort();
        twins
    }
}
