//! `fatcc clangd`: a compilation database with clang's flags in place of nvcc's, hipcc's and fatcc's.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use fatcc_cache::folder_of;
use fatcc_exec::{Arg, File};
use fatcc_options::{Dialect, Language};
use fatcc_plan::{Action, Plan, Step};
use serde::{Deserialize, Serialize};

use crate::compile::Planned;
use crate::machine::Finder;
use crate::report::{Result, print};
use crate::settings::Settings;

const DATABASE: &str = "compile_commands.json";
const LAUNCHERS: [&str; 3] = ["fatcc", "ccache", "sccache"];

#[derive(clap::Args)]
pub(super) struct ClangdArgs {
    /// The build's compile_commands.json, or its folder
    #[arg(default_value = "build")]
    build: PathBuf,
    /// The file to write. clangd looks for it in the folders above a source.
    #[arg(short, long, value_name = "FILE", default_value = DATABASE)]
    output: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct DatabaseEntry {
    directory: PathBuf,
    file: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

pub(super) fn run(arguments: &ClangdArgs, settings: &Settings) -> Result<ExitCode> {
    let input =
        if arguments.build.is_dir() { arguments.build.join(DATABASE) } else { arguments.build.clone() };
    let (name, output) = (input.display(), std::path::absolute(&arguments.output)?);
    let text = fs::read_to_string(&input).map_err(|error| {
        format!("cannot read '{name}': {error}; name the build's folder. CMake writes it under -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    })?;
    if !output.is_symlink() && output.canonicalize().ok() == input.canonicalize().ok() {
        return Err(format!(
            "'{name}' would be replaced; move it to another folder first, or name another file with -o"
        )
        .into());
    }
    let mut entries: Vec<DatabaseEntry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("'{name}' is not a compilation database: {error}"))?;

    // The flags name fatcc's headers, which must outlast a restart.
    let views =
        settings.cache_folder.as_ref().and_then(|folder| std::path::absolute(folder.join("editor")).ok());
    let mut translated = 0;
    for entry in &mut entries {
        let failed = |error| format!("the command for '{}' in '{name}': {error}", entry.file.display());
        if let Some(words) = translate(entry, settings, views.as_deref()).map_err(failed)? {
            (entry.arguments, entry.command, translated) = (Some(words), None, translated + 1);
        }
    }

    let write = || -> std::io::Result<()> {
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder_of(&output))?;
        file.write_all(&serde_json::to_vec_pretty(&entries)?)?;
        file.persist(&output).map(drop).map_err(Into::into)
    };
    write().map_err(|error| format!("cannot write '{}': {error}", output.display()))?;
    print(format!(
        "{}: {translated} of {} commands were given clang's flags\n",
        arguments.output.display(),
        entries.len()
    ))
}

/// `None` for a command that clangd can take as it is.
fn translate(
    entry: &DatabaseEntry,
    settings: &Settings,
    views: Option<&Path>,
) -> Result<Option<Vec<String>>> {
    let words = entry
        .arguments
        .clone()
        .or_else(|| shlex::split(entry.command.as_ref()?))
        .ok_or("it cannot be split into words")?;
    let name_of =
        |word: &String| Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_compiler =
        |word: &String| !word.starts_with('-') && Language::of_file(word.as_ref()) == Language::Linker;
    let launchers = words
        .windows(2)
        .take_while(|pair| LAUNCHERS.contains(&name_of(&pair[0]).as_str()) && is_compiler(&pair[1]))
        .count();
    let Some((compiler, args)) = words[launchers..].split_first() else { return Ok(None) };
    let dialect = match name_of(compiler).as_str() {
        "nvcc" | "fatcc-nvcc" => Dialect::Nvcc,
        "hipcc" | "fatcc-hipcc" => Dialect::Hipcc,
        "fatcc" => Dialect::Clang,
        _ => return Ok(None),
    };

    // Files of options, and the source, count from there.
    env::set_current_dir(&entry.directory)
        .map_err(|error| format!("cannot enter '{}': {error}", entry.directory.display()))?;
    let mut request = settings.parse(dialect, &Vec::from_iter(args.iter().map(OsString::from)))?;
    if request.query.is_some() {
        return Ok(None);
    }
    let nvcc = Finder::new(&request.paths, settings)
        .program(compiler)
        .filter(|_| name_of(compiler) == "nvcc")
        .and_then(|nvcc| nvcc.canonicalize().ok());
    let toolkit = nvcc
        .and_then(|nvcc| Some(nvcc.ancestors().nth(2)?.to_owned()))
        .filter(|toolkit| toolkit.join("bin/ptxas").exists());
    request.paths.cuda = request.paths.cuda.or(toolkit);
    let paths = request.paths.clone();
    let planned = Planned::new(
        request,
        &Finder {
            views: views.map(Path::to_owned).or_else(|| settings.runtime_folder()),
            paths: &paths,
            settings,
        },
    )?;
    Ok(host_command(planned.plan()))
}

/// The command that parses the source for the host, which is the one that sees all of it.
fn host_command(plan: &Plan) -> Option<Vec<String>> {
    let passes = || {
        plan.jobs.iter().filter_map(|job| match &job.action {
            Action::Pass(pass) => Some((job.step, pass)),
            _ => None,
        })
    };
    let (_, pass) = passes().find(|(step, _)| *step == Step::HostPass).or_else(|| passes().next())?;
    let mut words = vec![pass.clang.program.clone().into_os_string()];
    for arg in &pass.clang.args {
        match arg {
            // The fat binary is not there to embed. It comes last of "-Xclang FLAG -Xclang FILE" or "-Xclang FLAG=FILE".
            Arg::Input(prefix, File::Scratch(_)) => {
                words.truncate(words.len().saturating_sub(if prefix.is_empty() { 3 } else { 1 }))
            }
            _ => words.push(arg.resolve(|file| file.locate(Path::new("")))),
        }
    }
    words.extend(["-x".into(), pass.language.name().into(), pass.source.locate(Path::new("")).into()]);
    words.into_iter().map(|word| word.into_string().ok()).collect()
}
