//! The flags and edits that make a pass of clang see, and compute, what nvcc's does.

use std::ffi::OsString;
use std::path::Path;

use fatcc_options::{Dialect, Request};
use fatcc_target::{Side, Suffix, Target, Vendor, Version};

use crate::Edit;
use crate::flags::PassFlags;
use crate::setup::Setup;

/// For one pass of a CUDA source. The user's flags come later, and win.
pub(super) fn flags(setup: Setup<'_>, side: Side, header: &Path) -> Vec<OsString> {
    let overrides = header.with_file_name("overrides");
    let mut words = vec!["-isystem".into(), overrides.into(), "-include".into(), header.into()];
    let mut macros = release_macros(setup);
    macros.extend(mode_macros(setup, side));
    if let Side::Device(Target::Sm(sm)) = side {
        macros.extend(target_macros(sm.number, sm.suffix));
        macros.extend(host_macros(setup.request));
        // The back end would crash on a conversion between `__int128` and floating point.
        words.extend(["-mllvm".into(), "-expand-fp-convert-bits=64".into()]);
        // libdevice asks whether square roots are to be exact, and clang's own answer is no.
        if setup.toolchain.clang.major >= 21 && wants_exact_roots(setup.request, side) {
            words.extend(["-mllvm".into(), "-nvvm-reflect-add=__CUDA_PREC_SQRT=1".into()]);
        }
    }
    words.extend(macros.into_iter().map(OsString::from));
    words
}

/// Whether the PTX of each device pass gets [`Edit::Ptx`]. Code that stays IR cannot.
pub(crate) fn edits_ptx(setup: Setup<'_>) -> bool {
    setup.request.dialect == Dialect::Nvcc && !setup.request.emit_llvm && !setup.links_bitcode(Vendor::Nvidia)
}

/// The edits for a host object, each with nvcc's flag for it. Both flags are on by default from CUDA 13.
pub(crate) fn linkage_edits(setup: Setup<'_>) -> impl Iterator<Item = (Edit, &'static str)> {
    let request = setup.request;
    let is_13 = setup.toolchain.cuda.as_ref().is_some_and(|cuda| cuda.version.major >= 13);
    let is_on = |switch: Option<bool>| switch.unwrap_or(is_13 && request.dialect == Dialect::Nvcc);
    // Under such a flag, what is still visible was exported on purpose.
    let is_hidden =
        PassFlags::of(request, Side::Host).last_value("-fvisibility=").is_some_and(|kind| kind != "default");
    [
        (is_on(request.static_template_stubs) && !request.relocatable)
            .then_some((Edit::StaticStubs, "-static-global-template-stub")),
        (is_on(request.hidden_entities) && !is_hidden)
            .then_some((Edit::ProtectEntities, "-device-entity-has-hidden-visibility")),
    ]
    .into_iter()
    .flatten()
}

fn wants_exact_roots(request: &Request, side: Side) -> bool {
    let flags = PassFlags::of(request, side);
    !flags.has(&["-ffast-math"])
        && !flags.llvm_options().iter().any(|option| option == "-nvptx-prec-sqrtf32=0")
}

/// The toolkit's release, which nvcc tells C and C++ files too.
pub(crate) fn release_macros(setup: Setup<'_>) -> Vec<String> {
    let Some(cuda) = &setup.toolchain.cuda else { return Vec::new() };
    let Version { major, minor } = cuda.version;
    let mut macros = vec![
        format!("-D__CUDACC_VER_MAJOR__={major}"),
        format!("-D__CUDACC_VER_MINOR__={minor}"),
        "-D__CUDACC_VER_BUILD__=0".to_owned(),
        format!("-D__CUDA_API_VER_MAJOR__={major}"),
        format!("-D__CUDA_API_VER_MINOR__={minor}"),
    ];
    macros.extend(
        (cuda.version >= Version::new(12, 8)).then(|| "-D__CUDACC_DEVICE_ATOMIC_BUILTINS__=1".into()),
    );
    macros
}

/// Those that start with `__FATCC` are for fatcc's own headers.
fn mode_macros(setup: Setup<'_>, side: Side) -> impl Iterator<Item = String> {
    let (request, on_device) = (setup.request, side != Side::Host);
    [
        (request.relocatable, "-D__CUDACC_RDC__"),
        (request.noopt_device_debug.is_some(), "-D__CUDACC_DEBUG__"),
        (on_device, "-DCUDA_DOUBLE_MATH_FUNCTIONS"),
        (edits_ptx(setup), "-D__FATCC_EDITS_PTX"),
        (request.dialect == Dialect::Nvcc, "-D__FATCC_STANDS_FOR_NVCC"),
        (on_device && wants_exact_roots(request, side), "-D__FATCC_EXACT_SQRT"),
        (PassFlags::of(request, side).has(&["-fgpu-flush-denormals-to-zero"]), "-D__FATCC_FLUSH_DENORMALS"),
    ]
    .into_iter()
    .filter_map(|(applies, flag)| applies.then_some(flag))
    .map(str::to_owned)
}

fn target_macros(number: u32, suffix: Suffix) -> Vec<String> {
    let family = format!("-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0");
    match suffix {
        Suffix::None => Vec::new(),
        Suffix::Family => vec![family],
        Suffix::Architecture => {
            vec![
                family,
                format!("-D__CUDA_ARCH_SPECIFIC__={number}0"),
                format!("-D__CUDA_ARCH_FEAT_SM{number}_ALL"),
            ]
        }
    }
}

/// nvcc preprocesses device code with the host's compiler and flags, so it has the macros that those define.
fn host_macros(request: &Request) -> Vec<String> {
    if request.dialect != Dialect::Nvcc {
        return Vec::new();
    }
    let host = PassFlags::of(request, Side::Host);
    let is_on = |on: &[&str], off: &str| host.last_of(&[on, &[off]].concat()).is_some_and(|flag| flag != off);
    let level = host.optimization().unwrap_or("-O0");
    let is_fast = is_on(&["-ffast-math", "-Ofast"], "-fno-fast-math");
    let is_finite = is_fast || is_on(&["-ffinite-math-only"], "-fno-finite-math-only");
    let sanitizes = |name: &str| {
        let mut lists = host.iter().filter_map(|flag| flag.text().strip_prefix("-fsanitize="));
        lists.any(|list| list.split(',').any(|item| item == name))
    };
    let positions = ["-fPIC", "-fpic", "-fPIE", "-fpie", "-fno-PIC", "-fno-pic", "-fno-PIE", "-fno-pie"];
    let position = host.last_of(&positions).unwrap_or("-fPIE");
    let pic = (!position.starts_with("-fno-")).then_some(if position.starts_with("-fP") { 2 } else { 1 });
    let pie = pic.filter(|_| position.eq_ignore_ascii_case("-fpie"));
    [
        ("__PIC__", pic),
        ("__pic__", pic),
        ("__PIE__", pie),
        ("__pie__", pie),
        ("__OPTIMIZE__", (level != "-O0").then_some(1)),
        ("__OPTIMIZE_SIZE__", ["-Os", "-Oz"].contains(&level).then_some(1)),
        ("__NO_INLINE__", (level == "-O0" || host.has(&["-fno-inline"])).then_some(1)),
        ("__FAST_MATH__", is_fast.then_some(1)),
        ("__FINITE_MATH_ONLY__", Some(u32::from(is_finite))),
        ("__SANITIZE_ADDRESS__", sanitizes("address").then_some(1)),
        ("__SANITIZE_THREAD__", sanitizes("thread").then_some(1)),
    ]
    .into_iter()
    .flat_map(|(name, value)| [Some(format!("-U{name}")), value.map(|value| format!("-D{name}={value}"))])
    .flatten()
    .collect()
}
