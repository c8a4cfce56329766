//! A compile that differs from an earlier one only in its macros, in where its folders are, or in what a generated source has
//! under `#if 0`. It takes that one's object if the preprocessor shows that none of those reaches the compiler.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fatcc_cache::{Dates, Effect, Key, Manner, Record, Stamp, bytes_of, entry, folder_of, path_of};
use fatcc_exec::{
    Arg, Cache, Failure, File, KeyBuilder, Kinship, Printed, Relative, Tool, Trait, Worker, write_as_tool,
};
use fatcc_headers::{LineMarker, LiveText, assembly_may_read_files};
use fatcc_journal::PREPROCESS;
use fatcc_tools::{CLANG, preprocessors_habits};

use crate::commands;
use crate::flags::{Goal, PlainFlags};
use crate::sharing::Searchability;

const FOLDER_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
/// They give the place of a token, which the text does not show.
const POSITIONS: [&str; 4] =
    ["__builtin_FILE", "__builtin_LINE", "__builtin_source_location", "__builtin_COLUMN"];
/// clang names a lambda or an unnamed type in these by its place.
const POSITIONS_OF_CLANG: [&str; 3] = ["__PRETTY_FUNCTION__", "FUNCSIG", "__builtin_dump_struct"];
/// Any other pragma may have a macro that only the compiler expands, as `pack(N)` may.
#[rustfmt::skip]
const PLAIN_PRAGMAS: &[&str] = &[
    "GCC diagnostic ", "GCC visibility ", "GCC system_header", "GCC push_options", "GCC pop_options", "GCC target(\"", "GCC target (\"",
    "clang diagnostic ", "clang system_header", "nv_diag", "nv_exec_check_disable", "hd_warning_disable",
];

/// The words of a command, in the parts that kin share and those that they need not.
pub(crate) struct Likeness {
    shared: Vec<OsString>,
    macros: Vec<Vec<u8>>,
    folders: Vec<Vec<u8>>,
}

fn is_macro(option: &[OsString]) -> bool {
    matches!(bytes_of(&option[0]), [b'-', b'D' | b'U', ..])
}

impl Likeness {
    pub(crate) fn of(flags: &PlainFlags, scratch: &Path) -> Self {
        let mut likeness = Self { shared: Vec::new(), macros: Vec::new(), folders: Vec::new() };
        let mut searched = vec![Stamp::of(folder_of(&flags.source))];
        for option in &flags.options {
            let text = option.iter().map(bytes_of).collect::<Vec<_>>().concat();
            let folder =
                FOLDER_FLAGS.iter().find_map(|flag| Some((flag, text.strip_prefix(flag.as_bytes())?)));
            searched.extend(folder.map(|(_, folder)| Stamp::of(path_of(folder))));
            match folder.filter(|(_, folder)| folder.starts_with(b"/")) {
                Some((flag, folder)) => {
                    likeness.shared.push(flag.into());
                    likeness.folders.push(folder.trim_end_with(|end| end == '/').to_vec());
                }
                None if is_macro(option) => likeness.macros.push(text),
                // Only an object without debug information is taken.
                None if text.starts_with(b"-fdebug-prefix-map=") => {}
                None => likeness.shared.extend(option.iter().cloned()),
            }
        }
        // The compiler drops a folder that it has already, under any name.
        let first_like = |one: &Option<Stamp>| {
            searched.iter().position(|other| one.zip(*other).is_some_and(|(one, other)| one.same_file(other)))
        };
        likeness.shared.push(format!("{:?}", Vec::from_iter(searched.iter().map(first_like))).into());
        let source = &flags.source;
        likeness
            .shared
            .push(source.file_name().filter(|_| source.is_absolute()).unwrap_or(source.as_os_str()).into());
        let is_users = source.is_absolute() && !source.starts_with(scratch);
        likeness.folders.extend(is_users.then(|| bytes_of(folder_of(source)).to_vec()));
        likeness
    }

    pub(crate) fn kinship(self, worker: &Worker<'_>, cache: &Cache<'_>, tool: Tool) -> Option<Kinship> {
        let command = worker.command;
        let program = [command.program.as_os_str()].into_iter().chain(command.name.as_deref());
        let (mut contents, mut places, mut namespaces) = (Vec::new(), Key::new("places"), Vec::new());
        for file in command.reads() {
            let path = worker.path(file);
            let generated =
                matches!(file, File::Scratch(_)).then(|| LiveText::of(&fs::read(&path).ok()?)).flatten();
            // The preprocessor has replaced each such macro of the user's already.
            match generated
                .filter(|text| !["__LINE__", "__FILE__"].iter().any(|name| text.code.contains_str(name)))
            {
                Some(text) => {
                    contents.push(Key::new("code").field("text", text.code).finish());
                    places = places.field("text", text.places);
                    namespaces.extend(Some(text.unnamed_namespace).filter(|name| !name.is_empty()));
                }
                None => contents.push(cache.files.digest(&path)?),
            }
        }
        let inputs = KeyBuilder::new(cache, &command.program, tool, &command.variables)
            .args(self.shared.into_iter().map(Arg::Word).chain(program.map(Arg::word)))
            .digests(contents)
            .finish()?;
        let traits = [entry::encode(&self.macros), places.finish().0.to_vec(), entry::encode(&namespaces)]
            .into_iter()
            .chain(self.folders)
            .collect();
        Some(Kinship { inputs, traits })
    }
}

/// With debug information an object names its folders, and places tokens by their columns.
pub(crate) fn may_have_kin(flags: &PlainFlags) -> bool {
    flags.action == Goal::Object && !flags.any_begins_with("-g")
}

/// How a compile differs from its relative.
struct Difference<'a> {
    /// Each folder of the relative's command, with this one's.
    folders: Vec<(&'a [u8], &'a [u8])>,
    /// The relative's, and then its own.
    macros: [Vec<Vec<u8>>; 2],
    has_other_lines: bool,
    /// Its own names for the unnamed namespace, if the relative had others.
    new_names: Vec<Vec<u8>>,
}

impl<'a> Difference<'a> {
    fn between(old: &'a [Trait], new: &'a [Trait]) -> Option<Self> {
        let ([old_macros, old_places, old_names, old_folders @ ..], [macros, places, names, folders @ ..]) =
            (old, new)
        else {
            return None;
        };
        Some(Self {
            folders: old_folders.iter().zip(folders).map(|(from, to)| (&from[..], &to[..])).collect(),
            macros: [entry::decode(old_macros)?, entry::decode(macros)?],
            has_other_lines: old_places != places,
            new_names: if old_names == names { Vec::new() } else { entry::decode(names)? },
        })
    }

    fn moves(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.folders.iter().copied().filter(|(from, to)| from != to)
    }

    fn has_other_macros(&self) -> bool {
        self.macros[0] != self.macros[1]
    }

    /// Whether each path has one new place, and a search of the outputs would find any of them.
    fn can_be_traced(&self, flags: &PlainFlags) -> bool {
        let below = |path, folder| path_of(path).strip_prefix(path_of(folder)).ok();
        let is_plain = |name: &[u8]| {
            name.len() > 1 && name.iter().all(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(byte))
        };
        let is_mapped =
            flags.any_begins_with("-ffile-prefix-map") || flags.any_begins_with("-fmacro-prefix-map");
        self.moves().all(|(from, to)| {
            let agrees = |&(other, others): &(&'a [u8], &'a [u8])| {
                below(from, other) == below(to, others) && below(other, from) == below(others, to)
            };
            !is_mapped && is_plain(from) && is_plain(to) && self.folders.iter().all(agrees)
        })
    }

    /// Whether it could change what the compiler makes of this preprocessed text.
    fn may_show_in(&self, text: &[u8], tool: Tool) -> bool {
        let has_moves = self.moves().next().is_some();
        let mut positions = POSITIONS.iter().chain(
            POSITIONS_OF_CLANG.iter().filter(|_| tool == CLANG && (has_moves || self.has_other_lines)),
        );
        let shows_folder = |line: &[u8]| {
            LineMarker::parse(line).is_none() && self.moves().any(|(_, to)| line.contains_str(to))
        };
        let is_harmless = |pragma: &[u8]| match self.has_other_macros() {
            true => PLAIN_PRAGMAS.iter().any(|start| pragma.starts_with(start.as_bytes())),
            false => !pragma.starts_with(b"GCC pch_preprocess"),
        };
        // A macro may stand for its own name, and a compiler warns of less in a macro.
        let [old, new] = &self.macros;
        let changed = old.iter().chain(new).filter(|flag| old.contains(flag) != new.contains(flag));
        let names = Vec::from_iter(changed.filter_map(|flag| words_in(&flag[2..]).next()));

        assembly_may_read_files(text)
            || self.new_names.iter().any(|name| text.contains_str(name))
            || ((has_moves || self.has_other_lines || self.has_other_macros())
                && positions.any(|name| text.contains_str(name)))
            || !text
                .lines()
                .filter_map(|line| line.trim_ascii_start().strip_prefix(b"#pragma "))
                .all(is_harmless)
            || (has_moves && text.lines().any(shows_folder))
            || (!names.is_empty() && words_in(text).any(|word| names.contains(&word)))
    }
}

fn words_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')
}

/// `manner` is that in which the compiler writes its object.
pub(crate) fn adopt(
    worker: &mut Worker<'_>,
    cache: &Cache<'_>,
    (flags, manner): (&PlainFlags, Manner),
    traits: &[Trait],
    relative: Relative,
) -> Result<Option<Record>, Failure> {
    let difference = Difference::between(&relative.traits, traits).filter(|it| it.can_be_traced(flags));
    let Some((difference, tool)) = difference.zip(worker.tool()) else { return Ok(None) };
    let may_serve = |object: &&Vec<u8>| {
        Searchability::of_bytes(object) == Searchability::Plain
            && difference.moves().all(|(from, _)| !object.contains_str(from))
    };
    let mut footprint = relative.footprint.moved(&difference.folders);
    let object = relative.files.iter().find(|file| file.starts_with(b"\x7fELF")).filter(may_serve);
    let Some(object) = object.filter(|_| footprint.validate(&cache.files).is_ok()) else { return Ok(None) };

    // If this run reads what the relative read, it gives the text that the relative compiled, but for its folders.
    let old_macros = difference.has_other_macros().then_some(&difference.macros[0]);
    let Some((text, mut record)) = preprocess(worker, flags, old_macros)? else { return Ok(None) };
    if !footprint.reads_as(&record.footprint, &cache.files.roots) || difference.may_show_in(&text, tool) {
        return Ok(None);
    }
    if old_macros.is_some() {
        let Some((_, own)) = preprocess(worker, flags, None)?.filter(|(own, _)| *own == text) else {
            return Ok(None);
        };
        record = own;
    }

    record.footprint.merge(footprint);
    if record.footprint.validate(&cache.files).is_err()
        || write_as_tool(&flags.output, manner, object).is_err()
    {
        return Ok(None);
    }
    let is_users = !flags.output.starts_with(&worker.build.scratch.path);
    record.effects.extend(is_users.then(|| Effect { path: flags.output.clone(), manner }));
    Ok(Some(record))
}

/// With the command's own macros, it writes the depfile too. `None` if the preprocessor has anything to say.
fn preprocess(
    worker: &mut Worker<'_>,
    flags: &PlainFlags,
    other_macros: Option<&Vec<Vec<u8>>>,
) -> Result<Option<(Vec<u8>, Record)>, Failure> {
    let output: PathBuf = worker.own_path("i");
    let options = flags.options.iter().filter(|option| other_macros.is_none() || !is_macro(option));
    let mut args = Vec::from_iter(options.flatten().cloned());
    args.extend(other_macros.into_iter().flatten().map(|word| path_of(word).into()));
    if let Some(depfile) = flags.depfile.as_ref().filter(|_| other_macros.is_none()) {
        args.extend([
            if depfile.has_system_headers { "-MD" } else { "-MMD" }.into(),
            "-MF".into(),
            depfile.path.clone().into(),
        ]);
        args.extend(depfile.options.iter().cloned());
    }
    args.extend([
        "-E".into(),
        "-fpch-preprocess".into(),
        flags.source.clone().into(),
        "-o".into(),
        output.clone().into(),
    ]);
    let (launch, mut recording) = (commands::launch(worker, args), worker.new_recording());
    let finished = worker.observed(&mut recording, |worker| worker.run_to_end(PREPROCESS, &launch))?;
    let record =
        worker.finish_recording(recording, &preprocessors_habits(worker, Dates::OfFilesNotRead)).ok();
    let is_silent = finished.status.success() && finished.printed == Printed::default();
    Ok(fs::read(output).ok().zip(record).filter(|_| is_silent))
}
