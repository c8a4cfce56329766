//! One run of gcc, as the cache sees it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use fatcc_cache::{
    Digest, Footprint, Key, Moment, Reading, Routes, SearchPath, Store, Unsafe, beside, bytes_of, folder_of,
    path_of,
};
use fatcc_headers::{Include, depfile};
use fatcc_plan::{Arg, File};

use super::driver::Driver;
use super::flags::{Action, Flags};
use crate::command::Command;
use crate::process::Conventions;
use crate::reuse::{Cache, Inputs};
use crate::task::{Compile, Compiled, Declined, FrontEnd};
use crate::worker::{Failure, Worker, check_whole};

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
        if let (Some(wanted), Some(file)) = (&self.flags.depfile, &self.depfile) {
            args.extend([word(if wanted.has_system_headers { "-MD" } else { "-MMD" }), word("-MF")]);
            args.push(Arg::Output(String::new(), file.clone()));
            args.extend(wanted.targets.iter().cloned().map(Arg::Word));
            args.extend(wanted.has_phony_rules.then(|| word("-MP")));
        }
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
        let (scratch, roots) = (&worker.build.scratch.path, &self.cache.roots);
        // `-include` looks in the working folder too.
        let exists = |include: &Include| {
            self.search.find(include, &self.source).is_some() || path_of(&include.name).exists()
        };
        if self.precompiled_headers().iter().any(exists) {
            return Err(Declined::NotCacheable("a precompiled header or modules"));
        }
        self.since.wait_until_past();
        let routes =
            Routes::to(self.search.folders(false).map(|(folder, _)| folder).chain([folder_of(&self.source)]));

        let own_listing = worker.own_path("d");
        let listing_flags = |kind: &str| {
            [kind.into(), "-MT".into(), "all".into(), "-MF".into(), OsString::from(&own_listing)]
        };
        let mut launch = worker.command.launch(scratch);
        launch.args.extend(self.task.depfile.is_none().then(|| listing_flags("-MD")).into_iter().flatten());
        let printed = worker.run(self.task.step, &launch)?.map(|text| worker.without_scratch(text));
        check_whole(&self.products[0], &printed)?;
        let read = |path: &Path| fs::read(path).map_err(|error| Failure::file(path, &error));
        let users_depfile = self.task.depfile.as_ref().map(|file| read(&worker.path(file))).transpose()?;
        let listing = match (&self.task.flags.depfile, &users_depfile) {
            (Some(wanted), Some(text)) if wanted.has_system_headers => text.clone(),
            (Some(_), _) => {
                // gcc writes only one depfile, and that of -MMD leaves headers out.
                let mut launch =
                    Command { args: self.task.args_to_read(), ..worker.command.clone() }.launch(scratch);
                launch.args.extend(listing_flags("-M").into_iter().chain(["-w".into()]));
                worker.run("list headers", &launch)?;
                read(&own_listing)?
            }
            (None, _) => read(&own_listing)?,
        };

        let files = depfile::prerequisites(&listing).into_iter().map(|name| path_of(&name).to_owned());
        let (generated, files): (Vec<PathBuf>, Vec<PathBuf>) =
            files.partition(|file| file.starts_with(scratch));
        // LTO objects and compressed debug information hide their strings.
        let is_searchable = !["-flto", "-gz"].iter().any(|flag| self.task.flags.any_begins_with(flag));
        let ties = match (self.task.flags.action, is_searchable) {
            _ if roots.all().is_empty() => Vec::new(),
            (Action::Preprocess, _) | (_, true) => roots.named_in(&read(&self.products[0])?),
            (_, false) => roots.all(),
        };
        Ok(Compiled {
            printed,
            footprint: self.footprint(&routes, files, &generated),
            ties,
            product: None,
            notes: roots.hide(&users_depfile.unwrap_or_default()),
            reused_work: false,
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

impl Prepared<'_> {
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

    /// `generated` are the temporary files that it read, which are in the key.
    fn footprint(
        &self,
        routes: &Routes,
        mut files: Vec<PathBuf>,
        generated: &[PathBuf],
    ) -> Result<Footprint, Unsafe> {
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
        for (file, source) in &listed {
            contents.entry(source.size).or_default().push(source.digest);
            for include in &source.scan.includes {
                candidates.extend((!include.angled).then(|| beside(file, &include.name)));
                candidates.extend(
                    self.search
                        .folders(include.angled)
                        .map(|(folder, _)| folder.join(path_of(&include.name))),
                );
            }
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
