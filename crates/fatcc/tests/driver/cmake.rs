//! As CMake's compiler or launcher, in Debian's CMake and a current one.

use fatcc_testkit::{cuda12, cuda13, installed, llvm};

use crate::builds::{LIBRARY, MAIN};
use crate::space::Space;

const DEBIANS: &str = "/usr/bin/cmake";
const WHOLE: &str = "add_executable(program whole.cu)";
const SEPARABLE: &str = "set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)\nadd_library(library STATIC library.cu)\n\
                         add_executable(program main.cu)\ntarget_link_libraries(program library)";

fn current() -> String {
    installed("tools/bin/cmake").display().to_string()
}

fn project(language: &str, targets: &str) -> Space {
    let space = Space::new().with("CUDA_PATH", cuda12());
    let top = if language == "HIP" { "#include <hip/hip_runtime.h>\n" } else { "" };
    let lists = format!(
        "cmake_minimum_required(VERSION 3.24)\nproject(p LANGUAGES {language})\n\
         set_source_files_properties(main.cu library.cu whole.cu PROPERTIES LANGUAGE {language})\n{targets}\n"
    );
    space
        .write("main.cu", format!("{top}{MAIN}"))
        .write("library.cu", format!("{top}{LIBRARY}"))
        .write("whole.cu", format!("{top}{LIBRARY}{MAIN}"))
        .write("CMakeLists.txt", lists);
    space
}

/// Configures and builds, checks that a second build does nothing, and returns the program's targets.
#[track_caller]
fn build(space: &Space, cmake: &str, options: &str) -> Vec<String> {
    space.run(&format!("{cmake} -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON {options}")).ok();
    space.run(&format!("{cmake} --build build")).ok();
    let again = space.run(&format!("{cmake} --build build")).ok().stdout;
    assert!(!again.contains("Building") && !again.contains("Linking"), "{again}");
    assert!(space.text("build/compile_commands.json").contains(".cu"));
    space.targets("build/program")
}

#[test]
fn fatcc_with_debians_cmake_and_make() {
    let options = "-DCMAKE_CUDA_COMPILER=fatcc '-DCMAKE_CUDA_ARCHITECTURES=80-real;90'";
    assert_eq!(build(&project("CUDA", SEPARABLE), DEBIANS, options)[..2], ["sm_80", "sm_90"]);
}

#[test]
fn fatcc_with_a_current_cmake_and_ninja() {
    let space = project("CUDA", SEPARABLE);
    let options = "-G Ninja -DCMAKE_CUDA_COMPILER=fatcc -DCMAKE_CUDA_ARCHITECTURES=80";
    assert_eq!(build(&space, &current(), options)[0], "sm_80");

    // CMake finds the GPUs with a program of its own, whose answer this replaces.
    let whole = format!("set(CMAKE_CUDA_ARCHITECTURES_NATIVE 86-real)\n{WHOLE}");
    space.write("CMakeLists.txt", space.text("CMakeLists.txt").replace(SEPARABLE, &whole));
    // The lists are what is tested, so the toolkit's headers need not be parsed for each target.
    space.write("whole.cu", crate::space::KERNEL);
    for (list, expected) in [
        ("'80;90-real'", "sm_80 compute_80 sm_90"),
        ("all-major", "sm_100 sm_120 compute_120 sm_50 sm_60 sm_70 sm_80 sm_90"),
        ("native", "sm_86"),
    ] {
        let options = format!("-DCMAKE_CUDA_FLAGS=-nogpuinc -DCMAKE_CUDA_ARCHITECTURES={list}");
        assert_eq!(build(&space, &current(), &options).join(" "), expected);
    }
}

#[test]
fn doctor_names_the_cure_for_condas_layout() {
    let (space, toolkit) = (Space::new(), cuda12().display().to_string());
    let target = "conda/targets/x86_64-linux";
    space.run(&format!("mkdir -p {target}/bin")).ok();
    space.run(&format!("ln -s {toolkit}/bin {toolkit}/nvvm conda")).ok();
    space.run(&format!("ln -s {toolkit}/targets/x86_64-linux/include {toolkit}/nvvm {target}")).ok();
    space.run(&format!("ln -s {toolkit}/bin/nvcc {target}/bin")).ok();
    let doctor = || space.fatcc(&format!("doctor --cuda-path={}/conda", space.root())).ok().stdout;
    let said = doctor();
    let cure = said.lines().find(|line| line.contains("ln -s")).unwrap_or_else(|| panic!("{said}"));
    space.write("cure", cure).run("bash cure").ok();
    assert!(space.path(target).join("bin/nvlink").exists() && !doctor().contains("ln -s"));
}

#[test]
fn fatcc_nvcc_is_taken_for_nvcc() {
    // pip's toolkit has no libcudart.so, which find_package wants.
    let with_package = format!("{SEPARABLE}\nfind_package(CUDAToolkit 12.9 REQUIRED)");
    for (cmake, generator, toolkit, targets, codegen) in [
        (DEBIANS, "Unix Makefiles", cuda12(), &*with_package, "clang"),
        (&current(), "Ninja", cuda13(), SEPARABLE, "clang"),
        (&current(), "Ninja", cuda12(), &*with_package, ""),
    ] {
        let space = project("CUDA", targets).with("CUDA_PATH", toolkit).with("FATCC_CODEGEN", codegen);
        let options = format!(
            "-G '{generator}' -DCMAKE_CUDA_COMPILER=fatcc-nvcc '-DCMAKE_CUDA_ARCHITECTURES=75-virtual;80-real'"
        );
        space.append("main.cu", &format!("#if defined __NVCC__ == {}\n#error\n#endif\n", codegen == "clang"));
        build(&space, cmake, &options);
        assert_eq!(space.targets("build/liblibrary.a"), ["compute_75", "sm_80"]);
    }
}

#[test]
fn fatcc_as_a_launcher_uses_the_clang_that_it_is_given() {
    let space = project("CUDA", WHOLE).with_tools_of(&cuda12());
    let clang = llvm(19, "clang++").display().to_string();
    let options = format!(
        "-G Ninja -DCMAKE_CUDA_COMPILER={clang} -DCMAKE_CUDA_COMPILER_LAUNCHER=fatcc -DCMAKE_CUDA_ARCHITECTURES=80"
    );
    assert_eq!(build(&space, &current(), &options), ["sm_80", "compute_80"]);
    assert!(space.text("build/program").contains("clang version 19") && space.counter("misses", "ptxas") > 0);
}

#[test]
fn hip() {
    for (cmake, generator, list) in
        [(DEBIANS.to_owned(), "Ninja", "gfx90a"), (current(), "Unix Makefiles", "native")]
    {
        let space = project("HIP", WHOLE);
        space.write("kfd/nodes/1/properties", "gfx_target_version 90010\n");
        let topology = space.path("kfd");
        let options = format!(
            "-G '{generator}' -DCMAKE_HIP_COMPILER=fatcc -DCMAKE_HIP_PLATFORM=amd -DCMAKE_HIP_ARCHITECTURES={list}"
        );
        assert_eq!(build(&space.with("FATCC_KFD_TOPOLOGY", topology), &cmake, &options), ["gfx90a"]);
    }
}
