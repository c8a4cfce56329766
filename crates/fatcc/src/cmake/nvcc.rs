//! CMake's two questions for nvcc. It reads the answers from the lines that `nvcc -v` begins with `#$`.

use std::path::Path;

use fatcc_options::{Dialect, Flag, FlagRole, Request, Scope};
use fatcc_plan::Plan;
use fatcc_target::{Side, Target};
use fatcc_toolchain::Cuda;

fn asks_about(request: &Request, file: &str) -> bool {
    request.dialect == Dialect::Nvcc
        && request.verbose
        && request.inputs.iter().any(|input| input.path.ends_with(file))
}

/// Whether CMake names a file that does not exist, only to learn where the toolkit is.
pub(crate) fn asks_for_toolkit(request: &Request) -> bool {
    asks_about(request, "__cmake_determine_cuda")
}

pub(crate) fn toolkit(cuda: &Cuda) -> String {
    let (top, libdevice) =
        (cuda.include.parent().unwrap_or(&cuda.root), cuda.for_clang.join("nvvm/libdevice"));
    format!("#$ TOP={}\n#$ NVVMIR_LIBRARY_DIR={}\n", top.display(), libdevice.display())
}

/// Whether this is the source whose macros tell CMake which compiler it has.
pub(crate) fn asks_for_identity(request: &Request) -> bool {
    asks_about(request, "CMakeCUDACompilerId.cu")
}

/// Makes that one source see nvcc, so that CMake writes nvcc's flags. Any other must see clang.
pub(crate) fn identity() -> Flag {
    Flag { args: vec!["-D__FATCC_AS_NVCC".into()], scope: Scope::All, role: FlagRole::Code }
}

/// The headers, the default architecture, and the command with which CMake is to link programs.
pub(crate) fn defaults(request: &Request, cuda: &Cuda, plan: &Plan) -> String {
    let quoted = |flag: &str, folder: &Path| format!(" \"{flag}{}\"", folder.display());
    let includes: String =
        [&cuda.include].into_iter().chain(&cuda.more_includes).map(|folder| quoted("-I", folder)).collect();
    let libraries = quoted("-L", &cuda.lib.join("stubs")) + &quoted("-L", &cuda.lib);
    let architecture = plan.jobs.iter().find_map(|job| match job.side {
        Some(Side::Device(Target::Sm(sm))) => Some(format!("-arch {}", Target::Compute(sm))),
        _ => None,
    });
    let linker = match &request.paths.host_compiler {
        Some(named) if named.is_dir() => named.join("g++"),
        named => named.clone().unwrap_or_else(|| "c++".into()),
    };
    format!(
        "#$ INCLUDES={includes}\n#$ LIBRARIES={libraries}\n#$ DEFAULT={}\n\
         \"{}\"{libraries} -lcudadevrt -lcudart_static -lrt -lpthread -ldl\n",
        architecture.unwrap_or_default(),
        linker.display()
    )
}
