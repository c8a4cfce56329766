//! Where the tests and benchmarks find the tools that `scripts/setup` installs.
//!
//! A missing tool is a panic that says how to get it, never a skipped test.

pub mod servers;
pub mod simulation;

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What Debian's ROCm needs for stock clang to find it.
pub const DEBIAN_ROCM: [&str; 2] =
    ["--rocm-path=/usr", "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"];

fn tools() -> PathBuf {
    let default = || env::home_dir().expect("a home folder").join(".cache/fatcc-dev");
    env::var_os("FATCC_DEV_TOOLS").map_or_else(default, PathBuf::from)
}

/// A file or folder below the folder of installed tools, or an absolute path that must exist.
pub fn installed(path: impl AsRef<Path>) -> PathBuf {
    let path = tools().join(path);
    assert!(path.exists(), "{} is missing; scripts/setup installs it", path.display());
    path
}

/// CUDA 12.9, as conda lays it out.
pub fn cuda12() -> PathBuf {
    installed("cuda-12.9")
}

/// CUDA 13.0, as pip lays it out.
pub fn cuda13() -> PathBuf {
    installed("cuda-13.0/nvidia/cu13")
}

/// The newest CUDA that fatcc is tested with, as pip lays it out.
pub fn cuda_newest() -> PathBuf {
    installed("cuda-newest/nvidia/cu13")
}

/// CUDA 12.9 as NVIDIA's installer lays it out, which is the only layout that stock clang finds.
pub fn cuda12_classic() -> PathBuf {
    let view = tools().join("cuda-12.9-classic");
    std::fs::create_dir_all(&view).expect("a writable tools folder");
    for (name, source) in [
        ("bin", "bin"),
        ("nvvm", "nvvm"),
        ("include", "targets/x86_64-linux/include"),
        ("lib64", "targets/x86_64-linux/lib"),
    ] {
        // Another test may have made the link a moment ago.
        let _ = symlink(cuda12().join(source), view.join(name));
    }
    view
}

/// A program of one of LLVM's releases, such as `llvm(19, "clang++")`. Of 23, conda-forge has only clang.
pub fn llvm(major: u32, program: &str) -> PathBuf {
    match major {
        23 => installed(format!("clang-23/bin/{program}")),
        _ => installed(format!("/usr/lib/llvm-{major}/bin/{program}")),
    }
}

/// Runs a program in a folder and returns its standard output. Panics if it fails.
pub fn run<A: AsRef<OsStr>>(
    folder: &Path,
    program: impl AsRef<OsStr>,
    args: impl IntoIterator<Item = A>,
) -> String {
    succeed(Command::new(program).args(args).current_dir(folder))
}

/// Runs a command and returns its standard output. Panics if it fails.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed with {}:\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// ggml's folder, with its CUDA back end in `src/ggml-cuda`.
pub fn ggml() -> PathBuf {
    installed("sources/llama-cpp-sys-2-0.1.161/llama.cpp/ggml")
}

/// The flags that ggml's CUDA files need.
pub fn ggml_flags() -> Vec<String> {
    let includes = ["include", "src"].map(|folder| format!("-I{}", ggml().join(folder).display()));
    ["-O3".to_owned(), "-std=c++17".to_owned()].into_iter().chain(includes).collect()
}

/// Clears what would steer fatcc from outside, and points it at CUDA 12.9 and at a cache of its own.
pub fn isolate<'a>(command: &'a mut Command, cache: &Path) -> &'a mut Command {
    let steers = |name: &OsStr| {
        let name = name.to_string_lossy();
        ["FATCC_", "CUDA_", "HIP", "ROC", "HSA_", "NVCC_", "MAKE", "CARGO_MAKEFLAGS", "CONDA_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    };
    env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| steers(name))
        .for_each(|name| _ = command.env_remove(name));
    command
        .env("XDG_CONFIG_HOME", cache.join("config"))
        .env("XDG_DATA_HOME", cache.with_file_name(".tmp").join("data"));
    command.env("CUDA_PATH", cuda12_classic()).env("FATCC_CACHE_DIR", cache)
}
