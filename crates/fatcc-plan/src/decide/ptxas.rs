//! ptxas's level and device debugging, which trade against each other: ptxas cannot optimise and give
//! full debug information at once.

use std::ffi::OsString;

use fatcc_options::Request;
use fatcc_target::{Side, Target, Vendor};

use crate::PlanError;
use crate::draft::{Report, UNUSED};
use crate::error::refuse;
use crate::flags::{PassFlags, reaches};

/// How much debug information device code gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Debug {
    None,
    Lines,
    Full,
}

/// How ptxas runs for one target.
pub(crate) struct Ptxas {
    pub debug: Debug,
    /// The level and debug options, which come before the files.
    pub ours: Vec<&'static str>,
    /// `-Xcuda-ptxas`, which comes after them and so outranks them.
    pub users: Vec<OsString>,
}

impl Ptxas {
    /// The options as one string, for fatbinary to record with the PTX.
    pub(crate) fn recorded(&self) -> String {
        let outranked = |word: &&str| word.starts_with("-O") && level_in(&self.users).is_some();
        let ours = self.ours.iter().copied().filter(|word| !outranked(word)).map(str::to_owned);
        ours.chain(self.users.iter().map(|word| word.to_string_lossy().into_owned()))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub(crate) fn choose(request: &Request, target: Target, report: &mut Report) -> Result<Ptxas, PlanError> {
    let side = Side::Device(target);
    let flags = PassFlags::of(request, side);
    let optimization = flags.optimization();
    let (debug, debug_reason) = device_debug(flags, optimization, request.noopt_device_debug);
    let level = match optimization.unwrap_or("-O0") {
        "-O0" => "-O0",
        "-O" | "-O1" => "-O1",
        "-O3" | "-O4" | "-Ofast" => "-O3",
        _ => "-O2",
    };
    let ours = match debug {
        Debug::None => vec![level],
        Debug::Lines => vec![level, "-lineinfo"],
        Debug::Full => vec!["-g", "--dont-merge-basicblocks", "--return-at-end"],
    };
    let users = request.tool_args.ptxas.iter().filter(|(scope, _)| reaches(*scope, side));
    let mut ptxas = Ptxas { debug, ours, users: users.map(|(_, word)| word.clone()).collect() };
    if request.nvcc_source && level_in(&ptxas.users).is_some() {
        // ptxas warns of a second level, which under nvcc it never gets.
        ptxas.ours.retain(|word| !word.starts_with("-O"));
    }

    let users_level = level_in(&ptxas.users).map(|level| format!("-O{level}"));
    let level = users_level.as_deref().unwrap_or(if debug == Debug::Full { "-O0" } else { level });
    let users_debug = ptxas.users.iter().any(|word| word == "-g" || word == "--device-debug");
    if level != "-O0" && (debug == Debug::Full || users_debug) {
        let debug_flag = match request.noopt_device_debug {
            _ if debug != Debug::Full => "-Xcuda-ptxas -g",
            Some(flag) => flag,
            None => flags.debug().unwrap_or("-g"),
        };
        let level_flag = users_level
            .as_ref()
            .map_or(optimization.unwrap_or_default().into(), |level| format!("-Xcuda-ptxas {level}"));
        refuse!(
            "'{debug_flag}' asks for full device debugging and '{level_flag}' for optimisation, and ptxas cannot do both; \
                 drop one, or pass '-O2 -g' for optimised code with line information"
        );
    }

    let amount = match debug {
        Debug::None => "none",
        Debug::Lines => "line information",
        Debug::Full => "full",
    };
    report.explain(
        "device debugging",
        amount,
        debug_reason,
        "-g, -G or --cuda-noopt-device-debug, -Xarch_device -g0",
    );
    let reason = match (&users_level, debug, optimization) {
        (Some(_), ..) => "-Xcuda-ptxas outranks -O".into(),
        (_, Debug::Full, _) => "ptxas cannot optimise with full debugging".into(),
        (_, _, Some(flag)) => format!("it follows {flag}"),
        (_, _, None) => "no -O means -O0 all the way down".into(),
    };
    report.explain("ptxas level", level, reason, "-O, -Xarch_device -O, -Xcuda-ptxas -O");
    if request.jit_matches_ptxas {
        report.explain(
            "JIT level",
            level,
            "ptxas's options are recorded with the PTX",
            "--no-jit-matches-ptxas",
        );
    } else {
        report.explain(
            "JIT level",
            "-O3",
            "it is the driver's default for embedded PTX",
            "--jit-matches-ptxas",
        );
    }
    Ok(ptxas)
}

/// The amount and the reason for it. `unoptimised_by` is the flag that turns ptxas's optimiser off.
fn device_debug(
    flags: PassFlags<'_>,
    optimization: Option<&str>,
    unoptimised_by: Option<&str>,
) -> (Debug, String) {
    match (flags.debug(), optimization.filter(|&level| level != "-O0"), unoptimised_by) {
        (None, ..) if flags.wants_optimization_record() => {
            (Debug::Lines, "optimisation records need source positions".into())
        }
        (None, ..) => (Debug::None, "no -g reaches the device".into()),
        (Some(flag @ ("-g0" | "-ggdb0")), ..) => (Debug::None, format!("{flag} comes last")),
        (Some(flag @ "-gline-directives-only"), ..) => (Debug::Lines, format!("{flag} asks for no more")),
        (Some(flag), None, _) => (Debug::Full, format!("{flag} without optimisation")),
        (Some(_), Some(level), Some(flag)) => {
            (Debug::Full, format!("{flag} turns ptxas's optimiser off, while clang keeps {level}"))
        }
        (Some(flag), Some(level), None) => {
            (Debug::Lines, format!("{flag} must not slow the code that {level} asks for"))
        }
    }
}

/// Warns of flags about ptxas and debugging that do nothing here.
pub(crate) fn check_debug_flags(
    request: &Request,
    vendor: Vendor,
    targets: &[Target],
    report: &mut Report,
) -> Result<(), PlanError> {
    let flags_of = |&target: &Target| PassFlags::of(request, Side::Device(target));
    let is_full = |target| device_debug(flags_of(target), None, None).0 == Debug::Full;
    let idle = match (vendor, request.noopt_device_debug) {
        (Vendor::Amd, Some("-G")) => {
            Some("'-G' is only '-g' in HIP, which has full debugging at every level".to_owned())
        }
        (Vendor::Amd, Some(flag)) => {
            Some(format!("'{flag}' has no effect in HIP, where -g gives full debugging at every level"))
        }
        (_, Some(flag)) if !targets.iter().any(is_full) => {
            Some(format!("'{flag}' has no effect unless -g reaches the device; add -g last"))
        }
        (Vendor::Amd, None) if !request.tool_args.ptxas.is_empty() => {
            Some("'-Xcuda-ptxas' has no effect in HIP".to_owned())
        }
        _ => None,
    };
    if vendor == Vendor::Amd {
        let flag = targets.first().and_then(|target| flags_of(target).debug());
        let reason = "AMD's back end keeps its level whatever the debug information";
        report.explain("device debugging", flag.unwrap_or("none"), reason, "-g, -Xarch_device -g0");
    }
    idle.map_or(Ok(()), |text| report.warn(request, UNUSED, &text))
}

fn level_in(words: &[OsString]) -> Option<&str> {
    let words: Vec<&str> = words.iter().filter_map(|word| word.to_str()).collect();
    (0..words.len()).rev().find_map(|index| {
        let rest = words[index].strip_prefix("--opt-level").or_else(|| words[index].strip_prefix("-O"))?;
        let level = if rest.is_empty() { words.get(index + 1)? } else { rest.trim_start_matches('=') };
        level.bytes().all(|byte| byte.is_ascii_digit()).then_some(level)
    })
}
