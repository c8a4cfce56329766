//! `fatcc clangd` makes a build with nvcc's flags readable for the real clangd.

use fatcc_testkit::{cuda12, llvm};

use crate::space::{Ran, Space};

const PROJECT: &str = "cmake_minimum_required(VERSION 3.18)
project(demo CXX CUDA)
add_library(demo \"my src/k.cu\" plain.cpp)
target_compile_definitions(demo PRIVATE GREETING=\"a b\")
target_include_directories(demo PRIVATE \"my include\")
target_compile_options(demo PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda --expt-relaxed-constexpr -Xcompiler=-Wall -lineinfo>)
";
const SOURCE: &str = "#include <cuda_fp16.h>
#include <vector>
#include \"size.h\"
__global__ void k(__half *p) { __shared__ float s[SIZE]; s[threadIdx.x] = sinf(*p); __syncthreads(); *p = s[0]; }
const char *run(std::vector<__half> &v) { k<<<1, SIZE>>>(v.data()); cudaDeviceSynchronize(); return GREETING; }
";

fn check(space: &Space, file: &str) -> Ran {
    space.run(&format!(
        "{} --log=error --check-locations=false '--check={file}'",
        llvm(22, "clangd").display()
    ))
}

#[test]
fn a_valid_file_has_no_errors_and_a_faulty_one_has_its_own() {
    let space = Space::new().with_clang(22);
    space
        .write("CMakeLists.txt", PROJECT)
        .write("my src/k.cu", SOURCE)
        .write("plain.cpp", "auto text = GREETING;\n");
    space.write("my include/size.h", "#define SIZE 32\n");
    space.fatcc("clangd").fails("CMAKE_EXPORT_COMPILE_COMMANDS");
    let options = "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CUDA_ARCHITECTURES='80;90'";
    space
        .run(&format!("cmake -B build {options} -DCMAKE_CUDA_COMPILER={}/bin/nvcc", cuda12().display()))
        .ok();
    check(&space, "my src/k.cu").fails("nknown argument");

    space.fatcc("clangd").ok().says("1 of 2 commands");
    for file in ["my src/k.cu", "plain.cpp"] {
        assert_eq!(check(&space, file).ok().stderr, "");
    }
    check(space.append("my src/k.cu", "__global__ void bad() { absent(); }\n"), "my src/k.cu")
        .fails("absent");
    space.fatcc("clangd build -o build/compile_commands.json").fails("would be replaced");
}
