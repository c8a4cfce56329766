//! Command lines that ask a question in place of a build.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::process::{Command, ExitCode};

use fatcc_options::{Dialect, LinkedRuntime, NvccFlag, Query, Request, joined, nvcc_flags};
use fatcc_plan::Facts;
use fatcc_target::{Suffix, Target, Vendor};

use crate::machine::Finder;
use crate::report::{Result, become_program, print};
use crate::{cmake, commands};

pub(crate) fn answer(request: &Request, args: &[OsString], finder: &Finder<'_>) -> Option<Result<ExitCode>> {
    if cmake::nvcc::asks_for_toolkit(request) {
        return Some(finder.cuda().map_err(Into::into).and_then(|cuda| print(cmake::nvcc::toolkit(&cuda))));
    }
    let bare_verbose = request.verbose && request.link.is_empty();
    Some(match request.query.or(bare_verbose.then_some(Query::Clang))? {
        Query::Help => print(help(request.dialect)),
        Query::Hipcc { version, compile_flags, link_flags } => {
            hipcc_answers([version, compile_flags, link_flags], finder).and_then(print)
        }
        Query::Version => version(request.dialect, finder).and_then(print),
        Query::Runtime => runtime(request, finder).and_then(print),
        Query::Clang => ask_clang(request, args, finder),
        query @ (Query::RealArchitectures | Query::VirtualArchitectures) => {
            architectures(query, finder).and_then(print)
        }
    })
}

fn help(dialect: Dialect) -> String {
    let options = fatcc_options::help();
    match dialect {
        Dialect::Clang => format!(
            "fatcc compiles CUDA and HIP for many GPUs at once.\n\n\
             Usage: fatcc [FLAGS] FILES       compile and link, with clang's flags\n       \
             fatcc COMPILER ARGS       stand in front of a compiler, like ccache\n       \
             fatcc COMMAND [--help]\n\n\
             Commands:\n{}\nFlags (any other goes to clang; those of nvcc that clang lacks work too):\n{options}",
            commands::summary()
        ),
        Dialect::Hipcc => format!(
            "Usage: fatcc-hipcc [FLAGS] FILES\n\nIt takes hipcc's flags and variables, and these:\n{options}"
        ),
        Dialect::Nvcc => format!(
            "Usage: fatcc-nvcc [FLAGS] FILES\n\nIt takes nvcc's flags, and compiles with clang. A refused flag leaves the command to nvcc.\n\n{}",
            nvcc_table()
        ),
    }
}

fn nvcc_table() -> String {
    let line = |flag: &NvccFlag| {
        let treatment = format!("{:?}", flag.treatment).to_lowercase();
        format!("  {} ({})\n      {treatment}: {}\n", flag.long, flag.short, flag.note)
    };
    nvcc_flags().iter().map(line).collect()
}

fn version(dialect: Dialect, finder: &Finder<'_>) -> Result<String> {
    let (cuda, rocm) = match dialect {
        Dialect::Clang => (finder.cuda().ok(), None),
        Dialect::Nvcc => (Some(finder.cuda()?), None),
        Dialect::Hipcc => (None, Some(finder.rocm()?)),
    };
    let own = commands::version();
    let mut text = match (dialect, &cuda, &rocm) {
        (Dialect::Nvcc, Some(cuda), _) => {
            // CMake and build scripts look for nvcc's words, and some for the line that they are on.
            let reported = finder.ask(&cuda.ptxas, &["--version".into()]).unwrap_or_default();
            let release = reported.lines().find(|line| line.starts_with("Cuda compilation tools"));
            let release = release.map_or_else(
                || format!("Cuda compilation tools, release {0}, V{0}.0", cuda.version),
                str::to_owned,
            );
            format!(
                "fatcc-nvcc stands in for nvcc: NVIDIA (R) Cuda compiler driver\nfatcc {own}\nCompiles with clang, for NVIDIA's toolkit\n{release}\n"
            )
        }
        (_, _, Some(rocm)) => format!("HIP version: {}.0\nfatcc {own}\n", rocm.version),
        _ => format!("fatcc {own}\n"),
    };
    match finder.around(cuda, rocm) {
        Ok(toolchain) => {
            let clang = toolchain.clang;
            let _ = writeln!(
                text,
                "{}\nTarget: {}\nInstalledDir: {}",
                clang.banner,
                clang.triple,
                clang.bin.display()
            );
        }
        Err(missing) => _ = writeln!(text, "{missing}"),
    }
    Ok(text)
}

/// A line for each question. The flags are those with which clang itself compiles and links HIP.
fn hipcc_answers([version, compile_flags, link_flags]: [bool; 3], finder: &Finder<'_>) -> Result<String> {
    let rocm = finder.rocm()?;
    let mut text = String::new();
    if version {
        let _ = writeln!(text, "{}", rocm.full_version());
    }
    if compile_flags {
        let mut words = vec!["-O3".into(), joined("--rocm-path=", &rocm.root)];
        words.extend(rocm.device_libraries.iter().map(|folder| joined("--rocm-device-lib-path=", folder)));
        words.extend(rocm.own_headers().into_iter().flat_map(|folder| ["-isystem".into(), folder.into()]));
        let _ = writeln!(text, "{}", words.join(" ".as_ref()).display());
    }
    if link_flags {
        let folder = rocm.runtime.as_deref().and_then(std::path::Path::parent);
        let folder = folder.map(|folder| format!("-L{} ", folder.display()));
        let _ = writeln!(text, "{}-lamdhip64", folder.unwrap_or_default());
    }
    Ok(text)
}

fn ask_clang(request: &Request, args: &[OsString], finder: &Finder<'_>) -> Result<ExitCode> {
    let vendors =
        if request.dialect == Dialect::Hipcc { &[Vendor::Amd][..] } else { &[Vendor::Nvidia, Vendor::Amd] };
    let toolchain = finder.toolchain(&BTreeSet::new(), &vendors.iter().copied().collect())?;
    // With -v, clang says which toolkits it sees, and CMake reads that.
    let cuda = toolchain.cuda.map(|cuda| joined("--cuda-path=", cuda.for_clang));
    let is_cmakes_question = args.iter().any(|arg| arg == "-print-targets");
    let rocm = toolchain.rocm.map(|rocm| {
        is_cmakes_question.then(|| cmake::rocm::root(&rocm, finder.settings)).flatten().unwrap_or(rocm.root)
    });
    let rocm = rocm.map(|root| joined("--rocm-path=", root));
    become_program(
        Command::new(toolchain.clang.path).arg("-Qunused-arguments").args(cuda).args(rocm).args(args),
    )
}

/// A flag on each line.
fn runtime(request: &Request, finder: &Finder<'_>) -> Result<String> {
    let folder = |folder: &std::path::Path| format!("-L{}\n", folder.display());
    let mut text = String::new();
    for vendor in Facts::default().compiles_for(request) {
        text += &match vendor {
            Vendor::Nvidia if request.runtime == Some(LinkedRuntime::Shared) => {
                folder(&finder.cuda()?.lib) + "-lcudart\n"
            }
            Vendor::Nvidia => folder(&finder.cuda()?.lib) + "-lcudart_static\n-ldl\n-lrt\n-lpthread\n",
            Vendor::Amd => {
                finder
                    .rocm()?
                    .runtime
                    .iter()
                    .filter_map(|library| library.parent())
                    .map(folder)
                    .collect::<String>()
                    + "-lamdhip64\n"
            }
        };
    }
    Ok(text + "-lstdc++\n")
}

fn architectures(query: Query, finder: &Finder<'_>) -> Result<String> {
    let toolchain = finder.around(Some(finder.cuda()?), None)?;
    let name = |target: Target| match target {
        Target::Sm(sm) if sm.suffix != Suffix::None => None,
        Target::Sm(sm) if query == Query::VirtualArchitectures => Some(format!("{}\n", Target::Compute(sm))),
        _ => Some(format!("{target}\n")),
    };
    Ok(toolchain.targets(Vendor::Nvidia).into_iter().filter_map(name).collect())
}
