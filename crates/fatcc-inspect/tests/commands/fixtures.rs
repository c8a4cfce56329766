//! Objects from the real compilers, each set built once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fatcc_testkit::{cuda12, cuda12_classic, cuda13, llvm, run};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/sources");

/// A new folder with the sources, and the objects of the stand-in runtime and of `main`.
fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("inspect").join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    for entry in fs::read_dir(SOURCES).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.join(entry.file_name())).unwrap();
    }
    run(&folder, "c++", ["-c", "-fPIC", "runtime.cpp", "main.cpp"]);
    folder
}

/// `first.o` and `second.o`; the same as relocatable code in `rdc-*.o`; and their device link in `link.o`.
pub static NVCC: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = folder("nvcc");
    let nvcc = |toolkit: PathBuf, words: &str| {
        let targets = "-gencode arch=compute_80,code=[sm_80,compute_80] -gencode arch=compute_80,code=sm_90";
        run(&folder, toolkit.join("bin/nvcc"), format!("-Xcompiler -fPIC {targets} {words}").split(' '))
    };
    nvcc(cuda12(), "-c first.cu second.cu");
    nvcc(cuda12(), "-dc -DLINKED --no-compress first.cu -o rdc-first.o");
    nvcc(cuda12(), "-dc second.cu -o rdc-second.o");
    nvcc(cuda12(), "-dlink rdc-first.o rdc-second.o -o link.o");
    nvcc(cuda13(), "-fatbin -Xfatbin -compress-all -Xptxas -O2 second.cu -o cuda13.fatbin");
    folder
});

/// For clang N in 19 and 22 and L in `cuda` and `hip`: `N-L-first.o`, `N-L-second.o` and, as
/// relocatable code, `N-L-rdc.o`. Also `N-hip-compressed.o`.
pub static CLANG: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = folder("clang");
    let cuda = format!("-xcuda --cuda-path={} --offload-arch=sm_80,sm_90", cuda12_classic().display());
    let hip = "-xhip --offload-arch=gfx1030,gfx90a:xnack+,gfx90a:xnack-";
    for major in [19, 22] {
        let clang = |flags: &str, source: &str, object: &str| {
            let common = "-c -O1 -w -fPIC -nogpuinc -nogpulib -include prelude.h";
            let words = format!("{common} {flags} {source}.cu -o {major}-{object}.o");
            run(&folder, llvm(major, "clang++"), words.split(' '))
        };
        for (language, flags) in [("cuda", &*cuda), ("hip", hip)] {
            clang(flags, "first", &format!("{language}-first"));
            clang(flags, "second", &format!("{language}-second"));
            clang(&format!("{flags} -fgpu-rdc"), "first", &format!("{language}-rdc"));
        }
        clang(&format!("{hip} --offload-compress"), "first", "hip-compressed");
    }
    folder
});
