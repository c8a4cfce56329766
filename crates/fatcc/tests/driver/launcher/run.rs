//! `fatcc run`, with each way in which a build finds its compilers.

use std::os::unix::process::ExitStatusExt;
use std::{fs, thread, time};

use fatcc_testkit::{cuda12, installed};

use super::{compiles, nvcc_space};
use crate::space::Space;

/// Runs a build twice, with a clean between, and requires that its compiles miss and then hit.
#[track_caller]
fn hits_again(space: &Space, build: &str, clean: &str, count: u64) {
    space.fatcc(&format!("run -- {build}")).ok().says("0 hits (0%)").says("it had not been compiled before");
    assert_eq!(compiles(space), [0, count, 0], "{build}");
    space.run(clean).ok();
    space.fatcc(&format!("run -- {build}")).ok().says("(100%)");
    assert_eq!(compiles(space), [count, 0, 0], "{build}");
}

#[test]
fn make_finds_compilers_on_path_and_by_variables() {
    let space = nvcc_space().with("CUDA_HOME", cuda12());
    let rules = "all:\n\tnvcc -arch=sm_80 -ptx n.cu\n\t$(CUDA_HOME)/bin/nvcc -arch=sm_86 -cubin n.cu\n\t$(CXX) -c h.cpp\n\tfatcc gcc -c c.c\n";
    space.write("Makefile", rules).write("h.cpp", "int h;\n").write("c.c", "int c;\n");
    space.fatcc("run make -j2").ok().says("4 compiles, 0 hits");
    space.run("rm n.ptx n.cubin h.o c.o").ok();
    space.fatcc("run make -j2").ok().says("4 compiles, 4 hits (100%)");
    space.run("nvcc -arch=sm_86 -cubin n.cu -o nvcc.cubin").ok();
    space.assert_same("n.cubin", "nvcc.cubin");
}

#[test]
fn a_tree_of_cmake_works_without_it_and_without_the_cache() {
    let space = nvcc_space();
    space.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p CXX CUDA)\nadd_library(p n.cu h.cpp)\n",
    );
    space
        .write("h.cpp", "int h;\n")
        .fatcc("run -- cmake -G Ninja -B build -DCMAKE_CUDA_ARCHITECTURES=80")
        .ok();
    compiles(&space);
    hits_again(&space, "cmake --build build", "ninja -C build clean", 2);
    assert!(!space.text("build/CMakeFiles/rules.ninja").contains("/fatcc "));
    space.run("rm -r .cache .run").ok();
    space.append("h.cpp", "int more;\n").run("cmake --build build").ok().says("h.cpp");
}

#[test]
fn a_tree_of_meson() {
    let space = nvcc_space();
    space.write("meson.build", "project('p', 'cpp')\nlibrary('p', 'h.cpp')\n").write("h.cpp", "int h;\n");
    space.run("env CXX=g++ meson setup build").ok();
    hits_again(&space, "meson compile -C build", "ninja -C build clean", 1);
}

#[test]
fn pip_builds_an_archive_in_a_new_folder_each_time() {
    let space = nvcc_space();
    let backend = "import subprocess, zipfile\ndef build_wheel(folder, *_, **__):\n    \
        subprocess.run(['nvcc', '-arch=sm_80', '-cubin', 'k.cu'], check=True)\n    \
        with zipfile.ZipFile(folder + '/p-1-py3-none-any.whl', 'w') as wheel:\n        \
        wheel.write('k.cubin')\n        \
        for name, text in dict(METADATA='Metadata-Version: 2.1\\nName: p\\nVersion: 1', WHEEL='Wheel-Version: 1.0', RECORD='').items():\n            \
        wheel.writestr('p-1.dist-info/' + name, text)\n    \
        return 'p-1-py3-none-any.whl'\n";
    space
        .write(
            "p/pyproject.toml",
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
        )
        .write("p/backend.py", backend)
        .write("p/k.cu", "__global__ void k(float *x) { *x *= 2; }\n");
    space.run("tar -czf p.tar.gz p").ok();
    let pip =
        format!("run -- {} install --no-index --target site p.tar.gz", installed("python/bin/pip").display());
    space.fatcc(&pip).ok();
    space.run("rm -r site").ok();
    compiles(&space);
    space.fatcc(&pip).ok().says("(100%)");
    assert!(space.path("site/k.cubin").exists());
}

#[test]
fn a_program_that_compiles_at_run_time_in_a_new_folder() {
    let space = nvcc_space();
    let jit = "import subprocess, tempfile\nwith tempfile.TemporaryDirectory() as d:\n    \
        open(d + '/k.cu', 'w').write('extern \"C\" __global__ void k(float *x) { *x *= 2; }')\n    \
        subprocess.run(['nvcc', '-arch=sm_80', '-cubin', d + '/k.cu'], cwd=d, check=True)\n";
    hits_again(space.write("jit.py", jit), "python3 jit.py", "true", 1);
}

#[test]
fn a_build_script_of_cargo_in_a_second_target_folder() {
    let space = nvcc_space();
    space
        .write("Cargo.toml", "[package]\nname = \"p\"\nedition = \"2021\"\n[workspace]\n")
        .write("src/lib.rs", "");
    let script = r#"fn main() { let out = std::env::var("OUT_DIR").unwrap() + "/n.o";
        assert!(std::process::Command::new("nvcc").args(["-arch=sm_80", "-c", "n.cu", "-o", &out]).status().unwrap().success()); }"#;
    let cargo = format!(
        "run -- env RUSTC={}/rustc {} check --offline --target-dir",
        env!("CARGO").trim_end_matches("/cargo"),
        env!("CARGO")
    );
    space.write("build.rs", script).fatcc(&format!("{cargo} one")).ok().says("1 compile, 0 hits");
    space.fatcc(&format!("{cargo} two")).ok().says("1 compile, 1 hit");
}

#[test]
fn it_ends_as_the_build_does() {
    let space = Space::new();
    assert_eq!(space.fatcc("run -- sh -c 'exit 7'").says("no compile was seen").code, Some(7));
    space.fatcc("run -- absent").fails("cannot find the program 'absent'");
    space.write("c.c", "int c;\n").fatcc("run -- gcc -c c.c").ok().says("1 compile, 0 hits");
    space.fatcc("run -- fatcc run -- gcc -c c.c").ok().says("1 compile, 1 hit");

    let mut child = space.command("fatcc run -- sh -c 'touch started; exec sleep 60'").spawn().unwrap();
    while !fs::exists(space.path("started")).unwrap() {
        thread::sleep(time::Duration::from_millis(10));
    }
    space.run(&format!("kill {}", child.id())).ok();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_compile_that_is_passed_through_is_told_of_everywhere() {
    let space = nvcc_space();
    space.write("src/slow.cu", "__global__ void slow() {}\n").fatcc("nvcc -arch=sm_80 -ptx src/slow.cu").ok();
    space.fatcc("cache why slow.cu").ok().says("src/slow.cu").says("cicc (compute_80): miss");

    let reason = "nvcc: a flag for nvcc itself (--keep)";
    space.fatcc("run nvcc -arch=sm_80 -ptx -keep src/slow.cu").ok().says(&format!("1 of the rest: {reason}"));
    space.fatcc("cache report").ok().says(&format!("src/slow.cu: {reason}"));
    space.fatcc("cache stats").ok().says("2 compiles, 0 hits (0%), 1 passed through").says(reason);
    assert!(!space.fatcc("cache why slow.cu").ok().says(reason).stdout.contains("cicc"));
}

#[test]
fn a_changed_flag_is_named_once_as_it_was_written() {
    let space = nvcc_space();
    let root = space.root();
    space.fatcc(&format!("nvcc -arch=sm_80 -Xcompiler -ffile-prefix-map={root}=. -I{root}/old -c n.cu")).ok();
    space.fatcc("nvcc -arch=sm_80 -Inew -c n.cu").ok();
    let why = space.fatcc("cache why n.cu").ok().says("removed -I.../old").stdout;
    assert_eq!(why.matches("added -Inew").count(), 1, "{why}");
}
