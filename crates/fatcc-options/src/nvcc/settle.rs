//! What is left to do once the whole command line is read.

use super::actions::as_clang;
use super::{architectures, warnings};
use crate::parser::Parser;
use crate::{
    Dialect, Flag, FlagRole, Input, Language, OptionError, PtxRule, Request, SaveTemps, Scope, Stage,
};

/// Turns what is pending into flags, and adds nvcc's defaults in its own dialect.
pub(crate) fn settle(parser: &mut Parser) -> Result<(), OptionError> {
    let pending = std::mem::take(&mut parser.nvcc);
    let embeds = parser.request.stage >= Stage::Object && parser.request.output_extension != Some("cubin");
    parser.request.targets.extend(architectures::arch_and_codes(
        pending.arch.as_ref(),
        &pending.codes,
        embeds,
    )?);
    as_clang(parser, Scope::Device, &pending.floating_point())?;

    let request = &mut parser.request;
    if let Some(language) = pending.language {
        let sources = request.inputs.iter_mut().filter(|input| !is_binary(input));
        sources.for_each(|input| input.language = language.clone());
    }
    if pending.keep {
        request.save_temps = Some(SaveTemps::In(pending.keep_folder.unwrap_or_default()));
    }
    if let Some(args) = &mut request.run {
        *args = pending.run_args;
    }
    if pending.optimized_debug {
        request.noopt_device_debug = None;
    }

    // These come first, so that anything the user wrote outranks them.
    let mut defaults = Vec::new();
    let mut default = |scope: Scope, role: FlagRole, word: &str| {
        defaults.push(Flag { args: vec![word.into()], scope, role })
    };
    if pending.line_info {
        default(Scope::Device, FlagRole::Debug, "-gline-directives-only");
    }
    if request.nvcc_source {
        default(Scope::All, FlagRole::Messages, "-Wno-unknown-warning-option");
        default(Scope::All, FlagRole::Messages, "-Wno-c++11-narrowing");
    }
    if pending.warnings_are_errors {
        warnings::all_as_errors().for_each(|word| default(Scope::All, FlagRole::Messages, &word));
    }
    if request.dialect == Dialect::Nvcc {
        refuse_headers(request)?;
        // These come last, since a group such as -Wall would turn them on again.
        let quiet =
            |word: String| Flag { args: vec![word.into()], scope: Scope::All, role: FlagRole::Messages };
        request.flags.extend(warnings::without_noise(request).into_iter().map(quiet));
        default(
            Scope::Device,
            FlagRole::Optimization,
            if request.noopt_device_debug.is_some() { "-O0" } else { "-O3" },
        );
        request.jit_matches_ptxas =
            !request.tool_args.ptxas.is_empty() || request.noopt_device_debug.is_some();
        if !request.targets.is_empty() {
            request.ptx_rules.push(PtxRule { architecture: None, include: false });
        }
    }
    request.flags.splice(..0, defaults);
    Ok(())
}

/// Whether an input is an object or a library, whatever `-x` says.
fn is_binary(input: &Input) -> bool {
    let name = input.path.file_name().unwrap_or_default().to_string_lossy();
    let endings = [".o", ".obj", ".lo", ".a", ".lib", ".so", ".cubin", ".fatbin"];
    input.language == Language::Linker
        && (endings.iter().any(|end| name.ends_with(end)) || name.contains(".so."))
}

/// Such a file would be taken for the linker's, and nothing would be built.
fn refuse_headers(request: &Request) -> Result<(), OptionError> {
    let is_header = |input: &&Input| input.path.extension().is_some_and(|extension| extension == "cuh");
    match request.inputs.iter().filter(is_header).find(|input| input.language == Language::Linker) {
        Some(input) => Err(OptionError::Refused {
            flag: input.path.display().to_string(),
            reason: "to compile a header, add '-x cu'",
        }),
        None => Ok(()),
    }
}
