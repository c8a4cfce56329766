//! Finding toolchains on machines that exist only as folders.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fatcc_toolchain::{Clang, Cuda, Origin, Rocm, RocmPaths, Search};
use tempfile::TempDir;

/// A machine with these files, each of which would do as a program or as a header with a version.
fn machine(files: &[&str]) -> TempDir {
    let root = TempDir::new().unwrap();
    for file in files {
        let path = root.path().join(file);
        let cuda = if file.contains("13") { 13000 } else { 12040 };
        let hip = if file.starts_with("usr") { 5 } else { 7 };
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            &path,
            format!(
                "#define CUDA_VERSION {cuda}\n#define HIP_VERSION_MAJOR {hip}\n#define HIP_VERSION_MINOR 2\n"
            ),
        )
        .unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    root
}

fn searching<T>(root: &TempDir, variables: &[(&str, &str)], find: impl FnOnce(&Search<'_>) -> T) -> T {
    let lookup = |name: &str| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, folder)| root.path().join(folder).into())
    };
    find(&Search { root: root.path().into(), views: Some(root.path().join("views")), ..Search::new(&lookup) })
}

fn toolkit(root: &str, [bin, include, nvvm]: [&str; 3]) -> Vec<String> {
    [format!("{bin}/ptxas"), format!("{include}/cuda.h"), format!("{nvvm}/libdevice/libdevice.10.bc")]
        .map(|file| format!("{root}/{file}"))
        .into()
}

const CLASSIC: [&str; 3] = ["bin", "include", "nvvm"];

#[test]
fn every_layout_of_cuda_is_shown_to_clang_as_one() {
    let conda = format!("targets/{}-linux/include", std::env::consts::ARCH.replace("aarch64", "sbsa"));
    let pip_12 = ["cuda_nvcc/bin", "cuda_runtime/include", "cuda_nvcc/nvvm"];
    for (folder, parts, variables, version) in [
        ("usr/local/cuda-12.4", CLASSIC, &[][..], "12.4"),
        ("usr", ["bin", "include", "lib/nvidia-cuda-toolkit"], &[], "12.4"),
        ("env", ["bin", &conda, "nvvm"], &[("CONDA_PREFIX", "env")], "12.4"),
        ("venv/lib/python3.12/site-packages/nvidia/cu13", CLASSIC, &[("VIRTUAL_ENV", "venv")], "13.0"),
        ("site/nvidia", pip_12, &[("PYTHONPATH", "site")], "12.4"),
        ("site/nvidia", pip_12, &[("CUDA_HOME", "site/nvidia/cuda_nvcc")], "12.4"),
    ] {
        let root = machine(&toolkit(folder, parts).iter().map(String::as_str).collect::<Vec<_>>());
        let cuda = searching(&root, variables, |search| Cuda::find(search, None, None)).unwrap();
        assert_eq!((cuda.version.to_string().as_str(), cuda.root), (version, root.path().join(folder)));
        assert!(
            ["bin", "include/cuda.h", "nvvm/libdevice/libdevice.10.bc"]
                .iter()
                .all(|part| cuda.for_clang.join(part).exists()),
            "{folder}"
        );
    }
}

#[test]
fn flags_outrank_variables_which_outrank_the_search() {
    let files = ["usr/local/cuda", "home", "path", "flag"].map(|folder| toolkit(folder, CLASSIC)).concat();
    let root = machine(&files.iter().map(String::as_str).collect::<Vec<_>>());
    let origin = |variables, flag: Option<&str>| {
        searching(&root, variables, |search| {
            Cuda::find(search, flag.map(|flag| root.path().join(flag)).as_deref(), None)
        })
        .map(|cuda| cuda.origin)
    };
    let both = [("CUDA_HOME", "home"), ("CUDA_PATH", "path")];
    assert_eq!(origin(&both, Some("flag")), Ok(Origin::Flag("--cuda-path")));
    assert_eq!(origin(&both, None), Ok(Origin::Variable("CUDA_PATH")));
    assert_eq!(origin(&both[..1], None), Ok(Origin::Variable("CUDA_HOME")));
    assert!(origin(&[("CUDA_PATH", "mistyped")], None).unwrap_err().problem.contains("named by CUDA_PATH"));
}

#[test]
fn clang_suits_the_rocm_that_is_found() {
    let ask = |program: &Path, _: &[OsString]| {
        let major = program.to_str().unwrap().rsplit_once("++-").map_or("20", |(_, major)| major);
        Ok(format!("clang version {major}.0.0\nTarget: x86_64-pc-linux-gnu\nInstalledDir: /bin\n"))
    };
    let clangs = ["bin/clang++-19", "bin/clang++-24"];
    let debian = [
        "usr/include/hip/hip_runtime.h",
        "usr/include/hip/hip_version.h",
        "usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode/ocml.bc",
    ];
    let amd = [
        "opt/rocm-7.2/include/hip/hip_runtime.h",
        "opt/rocm-7.2/include/hip/hip_version.h",
        "opt/rocm-7.2/amdgcn/bitcode/ocml.bc",
        "opt/rocm-7.2/llvm/bin/clang++",
    ];
    for (files, expected) in [(&debian[..], (19, None)), (&amd, (20, Some(3))), (&amd[..3], (24, Some(3)))] {
        let found = searching(&machine(&[files, &clangs].concat()), &[("PATH", "bin")], |search| {
            let rocm = Rocm::find(search, RocmPaths::default()).unwrap();
            assert!(rocm.device_libraries.is_some());
            (Clang::find(search, (None, Some(&rocm)), &ask).unwrap().major, rocm.compressed_bundle_version())
        });
        assert_eq!(found, expected);
    }
}
