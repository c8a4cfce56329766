//! `fatcc bundle` and `fatcc unbundle`: clang-offload-bundler's work, with its flags and its bytes.

mod flags;
mod unbundle;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fatcc_container::bundle::{self, BundleEntry, EntryId};
use fatcc_container::elf;
use flags::{BundlerFlags, FileType};
use unbundle::check_together;

use crate::error::{About, InspectError, InspectResult};
use crate::output::{PendingFile, replaceable};
use crate::text::{TextReport, count};
use crate::{CommandStatus, Context};

const KINDS: [&str; 4] = ["host", "hip", "hipv4", "openmp"];

/// The arguments of `fatcc bundle` and `fatcc unbundle`, which are not parsed as other subcommands' are.
#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true)]
pub struct BundlerArgs {
    /// clang-offload-bundler's flags; --help lists them
    #[arg(value_name = "FLAG", allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub fn run(arguments: &BundlerArgs, unbundle: bool, context: &mut Context) -> InspectResult<CommandStatus> {
    let flags = match BundlerFlags::read(
        if unbundle { "fatcc unbundle" } else { "fatcc bundle" },
        &arguments.words,
    ) {
        Ok(flags) => flags,
        Err(help) if !help.use_stderr() => {
            return context.print(help.to_string()).map(|()| CommandStatus::Yes);
        }
        Err(error) => {
            let message = error.to_string();
            let mut lines = message.trim_start_matches("error: ").lines().filter(|line| !line.is_empty());
            return Err(InspectError::new(lines.next().unwrap_or_default())
                .with_details(lines.map(str::to_owned).collect()));
        }
    };
    let ids = entry_ids(&flags.targets)?;
    let outputs = if flags.list {
        expect(&flags.input, 1, "input")?;
        return list(&flags.input[0], context);
    } else if unbundle || flags.unbundle {
        expect(&flags.input, 1, "input")?;
        expect(&flags.output, ids.len(), "output")?;
        unbundle::unbundle(&flags.input[0], &read(&flags.input[0])?, &ids, &flags)?
    } else {
        expect(&flags.input, ids.len(), "input")?;
        expect(&flags.output, 1, "output")?;
        vec![pack(&ids, &flags, context)?]
    };
    if !flags.dry_run {
        write(&flags.output, &outputs, context)?;
    }
    Ok(CommandStatus::Yes)
}

fn expect(files: &[PathBuf], number: usize, what: &str) -> InspectResult<()> {
    match files.len() {
        given if given == number => Ok(()),
        given => Err(InspectError::new(format!(
            "this needs {}, not {given}; name each with --{what}",
            count(number, what)
        ))),
    }
}

fn entry_ids(targets: &[String]) -> InspectResult<Vec<EntryId>> {
    let mut seen = HashSet::new();
    let parse = |target: &String| {
        let id = EntryId::parse(target);
        if !KINDS.contains(&id.kind.as_str()) || id.triple.split('-').count() < 3 {
            let kinds = KINDS.join(", ");
            Err(InspectError::new(format!(
                "'{target}' is not an entry's ID; write KIND-TRIPLE-TARGET, where KIND is one of {kinds}"
            )))
        } else if !seen.insert(id.to_string()) {
            Err(InspectError::new(format!("'{target}' is given twice; give each target once")))
        } else {
            Ok(id)
        }
    };
    targets.iter().map(parse).collect()
}

fn read(path: &Path) -> InspectResult<Vec<u8>> {
    if path != "-" {
        return fs::read(path).about(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).about("standard input")?;
    Ok(bytes)
}

/// Writes every file or none. Devices and pipes cannot be taken back, so they come after the staging.
fn write(paths: &[PathBuf], contents: &[Vec<u8>], context: &mut Context) -> InspectResult<()> {
    let (mut staged, mut streams) = (Vec::new(), Vec::new());
    for (path, bytes) in paths.iter().zip(contents) {
        match replaceable(path).filter(|_| path != "-") {
            Some(destination) => staged.push(PendingFile::write(&destination, [&bytes[..]])?),
            None => streams.push((path, bytes)),
        }
    }
    for (path, bytes) in streams {
        if path == "-" { context.print(bytes) } else { fs::write(path, bytes).about(path) }?;
    }
    staged.into_iter().try_for_each(PendingFile::commit)
}

fn list(path: &Path, context: &mut Context) -> InspectResult<CommandStatus> {
    let mut report = TextReport::default();
    bundle::read(&read(path)?).about(path)?.iter().flatten().for_each(|entry| report.line(0, &entry.id));
    context.print(report).map(|()| CommandStatus::Yes)
}

fn pack(ids: &[EntryId], flags: &BundlerFlags, context: &Context) -> InspectResult<Vec<u8>> {
    check_together(ids).map_err(InspectError::new)?;
    let hosts = ids.iter().filter(|id| id.kind == "host").count();
    if hosts > 1 || (hosts == 0 && !ids.iter().all(|id| id.kind.starts_with("hip"))) {
        return Err(InspectError::new(format!(
            "a bundle needs one host target, or none if it is for HIP alone, but this has {hosts}"
        )));
    } else if flags.file_type == FileType::A {
        return Err(InspectError::new("archives can only be unbundled; bundle each object with --type=o"));
    }
    let entries =
        ids.iter().zip(&flags.input).map(|(id, path)| Ok(BundleEntry::new(id.to_string(), read(path)?)));
    let entries = entries.collect::<InspectResult<Vec<_>>>()?;
    let host = entries
        .iter()
        .position(BundleEntry::is_host)
        .filter(|&host| entries[host].bytes.starts_with(elf::MAGIC));
    let bundle = match (flags.file_type.comment(), host) {
        (Some(comment), _) => bundle::write_text(&entries, comment),
        // An object must stay an object, so it is never compressed.
        (None, Some(host)) if flags.file_type == FileType::O => {
            return bundle::write_object(&entries).about(&flags.input[host]);
        }
        (None, _) => bundle::write_binary(&entries, flags.bundle_align),
    };
    if !flags.compress {
        return Ok(bundle);
    }
    let version = match (context.variable)("COMPRESSED_BUNDLE_FORMAT_VERSION").as_deref() {
        None | Some("3") => 3,
        Some("2") => 2,
        Some(other) => {
            return Err(InspectError::new(format!(
                "COMPRESSED_BUNDLE_FORMAT_VERSION is '{other}'; set it to 2 or 3"
            )));
        }
    };
    bundle::compress(&bundle, version, flags.compression_level)
        .map_err(|error| InspectError::new(error.cause))
}
