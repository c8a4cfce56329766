//! clang's command line.

mod table;

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;

use crate::parser::{Parser, additions, target, target_names};
use crate::table::{Arg, Form, joined, lossy};
use crate::{Error, PtxRule, Role, Scope, TargetEdit, nvcc, response_file};
use fatcc_target::Target;
use table::TABLE;

pub(crate) fn read(parser: &mut Parser, args: Vec<OsString>) -> Result<(), Error> {
    parser.read(response_file::expand(args)?, |parser, word| match nvcc::borrowed(parser, &word) {
        Some(option) => option.apply(parser, word),
        None => option(parser, word),
    })
}

/// Reads the option that `word` begins. As in clang, the longest name that fits wins.
pub(crate) fn option(parser: &mut Parser, word: OsString) -> Result<(), Error> {
    let names = TABLE.iter().flat_map(|row| row.names.iter().map(move |&name| (name, row)));
    let found = names.filter(|(name, row)| row.form.matches(name, &word)).max_by_key(|(name, _)| name.len());
    let Some((name, row)) = found else {
        parser.flag(Role::Code, [word]);
        return Ok(());
    };
    let arg = row.form.take(name, word, &mut parser.words)?;
    (row.action)(parser, &arg)
}

/// The options that fatcc acts on, a line each.
pub fn help() -> String {
    let mut text = String::new();
    for row in TABLE.iter().filter(|row| !row.help.is_empty()) {
        let gap = match row.form {
            Form::Valued => "=",
            Form::Separate | Form::Either => " ",
            Form::Switch | Form::Joined | Form::JoinedAndSeparate => "",
        };
        let _ = writeln!(text, "  {:<32} {}", format!("{}{gap}{}", row.names[0], row.value), row.help);
    }
    text
}

/// `-o`, unless the word is a long option such as `--offload-arch` that has lost a dash.
fn output(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    let doubled = joined("-", &arg.words[0]);
    let mut long_names = TABLE.iter().flat_map(|row| row.names).filter(|name| name.starts_with("--off"));
    if let Some(name) = long_names.find(|name| Form::Valued.matches(name, &doubled)) {
        return Err(Error::Unknown { flag: lossy(&arg.words[0]), hint: format!("did you mean '{name}'?") });
    }
    parser.request.output = arg.path();
    Ok(())
}

fn add_targets(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    // CMake takes its probe's words, "No CUDA devices found.", for an architecture.
    if arg.text().starts_with("sm_No") {
        return Err(
            arg.refused("CMake found no GPU for 'native'; name one, as in -DCMAKE_CUDA_ARCHITECTURES=90")
        );
    }
    parser.request.targets.extend(additions(arg)?);
    parser.uses_older_spelling |= arg.name == "--cuda-gpu-arch";
    Ok(())
}

fn remove_targets(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    for name in target_names(arg)? {
        let edit = if name == "all" { TargetEdit::Clear } else { TargetEdit::Remove(target(arg, &name)?) };
        parser.request.targets.push(edit);
    }
    Ok(())
}

fn ptx_rule(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    for name in target_names(arg)? {
        let architecture = match (name != "all").then(|| target(arg, &name)).transpose()? {
            Some(Target::Sm(sm) | Target::Compute(sm)) => Some(sm),
            Some(Target::Amd(_)) => return Err(arg.invalid("an NVIDIA architecture or 'all'")),
            None => None,
        };
        parser.request.ptx_rules.push(PtxRule { architecture, include: !arg.name.starts_with("--no-") });
    }
    Ok(())
}

/// CMake writes `90-real;80` as `--cuda-gpu-arch` for both and `--no-cuda-include-ptx` for the first,
/// since clang used to embed all PTX. The others must then keep theirs, or there might be none.
pub(crate) fn settle(parser: &mut Parser) {
    let rules = &mut parser.request.ptx_rules;
    if parser.uses_older_spelling && rules.iter().any(|rule| rule.architecture.is_some() && !rule.include) {
        rules.insert(0, PtxRule { architecture: None, include: true });
    }
}

/// `-Xarch_<where> OPTION`.
fn confine(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    let scope = match lossy(&arg.words[0]).trim_start_matches(arg.name) {
        "host" => Scope::Host,
        "device" | "nvptx64" | "amdgcn" => Scope::Device,
        "x86_64" | "aarch64" => Scope::Host,
        name => Scope::Target(target(arg, name)?),
    };
    let mut words = vec![arg.value.clone()];
    // An option with a separate value is written with the prefix twice.
    if ["-Xcuda-ptxas", "-Xclang", "-mllvm"].iter().any(|name| arg.value == *name)
        && parser.words.front() == arg.words.first()
    {
        words.extend(parser.words.drain(..parser.words.len().min(2)).skip(1));
    }
    if !arg.value.as_bytes().starts_with(b"-") {
        return Err(arg.invalid("an option, with its value joined to it"));
    }
    parser.scoped(scope, |parser| parser.read(words, option))
}

/// `-Wp,-MD,FILE` asks for a depfile; anything else is the preprocessor's business.
fn preprocessor_options(parser: &mut Parser, arg: &Arg) -> Result<(), Error> {
    match arg.value.as_bytes().split_once_str(",") {
        Some((mode @ (b"-MD" | b"-MMD"), file)) => {
            parser.read([mode, b"-MF", file].map(|word| OsStr::from_bytes(word).to_owned()), option)
        }
        _ => {
            parser.flag(Role::Code, &arg.words);
            Ok(())
        }
    }
}

/// `-G`: full debugging on the device.
pub(crate) fn device_debug(parser: &mut Parser, scope: Scope) {
    parser.scoped(scope, |parser| parser.flag(Role::Debug, ["-g"]));
    parser.request.noopt_device_debug = Some("-G");
}

/// The name, the name of the value and the description of each option in [`help`].
pub fn documented() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    TABLE.iter().filter(|row| !row.help.is_empty()).map(|row| (row.names[0], row.value, row.help))
}
