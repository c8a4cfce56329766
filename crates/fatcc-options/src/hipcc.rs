//! hipcc's command line: clang's, with a few flags, defaults and variables of its own.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use crate::parser::{Parser, additions};
use crate::table::WrittenOption;
use crate::{
    Flag, FlagRole, Language, Offloading, OptionError, Query, Scope, Sides, Stage, Variables, clang,
    response_file,
};

pub(crate) fn read(
    parser: &mut Parser,
    args: Vec<OsString>,
    variables: Variables<'_>,
) -> Result<(), OptionError> {
    let words_of = |name: &str| response_file::split(variables(name).unwrap_or_default().as_bytes());
    if let Some(platform) =
        variables("HIP_PLATFORM").filter(|name| ["nvidia", "nvcc"].iter().any(|it| name == it))
    {
        let reason = "fatcc-hipcc builds for AMD's GPUs; unset it, or use fatcc-nvcc with HIP's headers";
        return Err(OptionError::Refused { flag: format!("HIP_PLATFORM={}", platform.display()), reason });
    }
    let cxx_is_hip = variables("HIP_COMPILE_CXX_AS_HIP").is_none_or(|value| value != "0");
    parser.taken_for_hip = if cxx_is_hip { &["cuda", "c++"] } else { &["cuda"] };
    parser.read(response_file::expand(args)?, option)?;
    if parser.request.inputs.iter().any(|input| input.language != Language::Linker) {
        parser.read(words_of("HIPCC_COMPILE_FLAGS_APPEND"), option)?;
    }
    if parser.request.stage == Stage::Link {
        parser.language = None;
        parser.read(words_of("HIPCC_LINK_FLAGS_APPEND"), option)?;
    }

    let request = &mut parser.request;
    request.hip_link = true;
    // To hipcc, this header is a source.
    for input in request.inputs.iter_mut().filter(|input| input.language == Language::Linker) {
        if input.path.extension().is_some_and(|extension| extension == "cuh") {
            input.language = Language::Gpu(Offloading::Hip);
        }
    }
    request.verbose |= variables("HIPCC_VERBOSE").is_some_and(|level| !level.is_empty() && level != "0");
    if let Some(value) =
        variables("HCC_AMDGPU_TARGET").filter(|list| !list.is_empty() && request.targets.is_empty())
    {
        let name = "HCC_AMDGPU_TARGET";
        request.targets = additions(&WrittenOption { name, words: vec![name.into()], value })?;
    }
    if !request.flags.iter().any(|flag| flag.role == FlagRole::Optimization && flag.scope == Scope::All) {
        request
            .flags
            .insert(0, Flag { args: vec!["-O3".into()], scope: Scope::All, role: FlagRole::Optimization });
    }
    Ok(())
}

pub(crate) fn option(parser: &mut Parser, word: OsString) -> Result<(), OptionError> {
    match word.to_str().unwrap_or_default() {
        "--genco" => {
            parser.request.sides = Sides::Device;
            parser.stop_at(Stage::Object);
        }
        flag @ ("--short-version" | "--cxxflags" | "--ldflags") => {
            let mut asked = [flag == "--short-version", flag == "--cxxflags", flag == "--ldflags"];
            if let Some(Query::Hipcc { version, compile_flags, link_flags }) = parser.request.query {
                asked = [asked[0] || version, asked[1] || compile_flags, asked[2] || link_flags];
            }
            let [version, compile_flags, link_flags] = asked;
            parser.request.query = Some(Query::Hipcc { version, compile_flags, link_flags });
        }
        "-use_fast_math" | "--use_fast_math" => parser.flag(FlagRole::Code, ["-DHIP_FAST_MATH"]),
        "-use-staticlib" | "-use-sharedlib" | "--hipcc-func-supp" | "--hipcc-no-func-supp" => {}
        _ => return clang::option(parser, word),
    }
    Ok(())
}
