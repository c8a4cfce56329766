//! What is left to do once the whole command line is read.

use super::actions::as_clang;
use super::architectures;
use crate::parser::Parser;
use crate::{Dialect, Error, Flag, Language, PtxRule, Role, SaveTemps, Scope};

/// Turns what is pending into flags, and adds nvcc's defaults in its own dialect.
pub(crate) fn settle(parser: &mut Parser) -> Result<(), Error> {
    let pending = std::mem::take(&mut parser.nvcc);
    parser.request.targets.extend(architectures::arch_and_codes(pending.arch.as_ref(), &pending.codes)?);
    as_clang(parser, Scope::Device, &pending.floating_point())?;

    let request = &mut parser.request;
    if let Some(language) = pending.language {
        let sources =
            request.inputs.iter_mut().filter(|input| input.language != Language::Linker || input.is_stdin());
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
    let mut default =
        |scope: Scope, role: Role, word: &str| defaults.push(Flag { args: vec![word.into()], scope, role });
    if pending.line_info {
        default(Scope::Device, Role::Debug, "-gline-directives-only");
    }
    if request.nvcc_source {
        default(Scope::All, Role::Messages, "-Wno-unknown-warning-option");
        default(Scope::All, Role::Messages, "-Wno-c++11-narrowing");
    }
    if request.dialect == Dialect::Nvcc {
        default(
            Scope::Device,
            Role::Optimization,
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
