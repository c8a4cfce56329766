//! A toolchain that exists only on paper.

use fatcc_target::Version;
use fatcc_target::amd::PROCESSORS;
use fatcc_toolchain::{Clang, Cuda, OlderFormats, Origin, Rocm, Toolchain};

/// clang `major`, CUDA 12.9 and ROCm 6.4 in their usual places, for examples and tests of plans.
pub fn example_toolchain(major: u32) -> Toolchain {
    let origin = Origin::Search("an example");
    let cuda = |path: &str| std::path::Path::new("/usr/local/cuda").join(path);
    Toolchain {
        clang: Clang {
            path: "clang++".into(),
            origin,
            major,
            banner: format!("clang version {major}.1.0"),
            triple: "x86_64-pc-linux-gnu".into(),
            bin: "/opt/llvm/bin".into(),
            lld: Some("lld".into()),
            has_spirv: false,
            ptx_feature: Some("+ptx88".into()),
            defines_arch_list: major >= 22,
            further_targets: [].into(),
            older_formats: if major < 24 { OlderFormats::OldDriver } else { OlderFormats::NvccAbi },
        },
        cuda: Some(Cuda {
            root: cuda(""),
            origin,
            version: Version::new(12, 9),
            for_clang: cuda(""),
            include: cuda("include"),
            more_includes: Vec::new(),
            bin: cuda("bin"),
            ptxas: "ptxas".into(),
            fatbinary: Some("fatbinary".into()),
            nvlink: Some("nvlink".into()),
            lib: cuda("lib64"),
            static_runtime: Some(cuda("lib64/libcudart_static.a")),
            shared_runtime: Some(cuda("lib64/libcudart.so")),
            device_runtime: Some(cuda("lib64/libcudadevrt.a")),
            link_stub: Some(cuda("bin/crt/link.stub")),
            has_curand: true,
        }),
        rocm: Some(Rocm {
            root: "/opt/rocm".into(),
            origin,
            version: Version::new(6, 4),
            runtime: Some("/opt/rocm/lib/libamdhip64.so".into()),
            device_libraries: Some("/opt/rocm/amdgcn/bitcode".into()),
            processors: PROCESSORS
                .iter()
                .filter(|processor| processor.first_clang <= 20)
                .map(|processor| processor.name.into())
                .collect(),
            has_abi_6: true,
        }),
    }
}
