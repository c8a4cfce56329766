//! `-fgpu-rdc`, in each of its formats.

use fatcc_testkit::{cuda12_classic, llvm};

use crate::space::{CUDA, HIP, Space};

const CALLER: &str = "#include \"bare.h\"
__device__ int twice(int);
static __global__ void own(int *p) { *p = twice(*p); }
void library();
int main() { own<<<1, 1>>>(nullptr); library(); }
";
const CALLEE: &str = "#include \"bare.h\"
__device__ int base = 3;
__device__ int twice(int x) { return 2 * x + base; }
static __global__ void own(int *p) { *p = base; }
void library() { own<<<1, 1>>>(nullptr); }
";

fn space(major: u32) -> Space {
    let space = Space::new().with_clang(major).with_fake_runtime();
    space
        .write("a.cu", CALLER)
        .write("b.cu", CALLEE)
        .write("plain.cpp", "int plain() { return 1; }\n")
        .run("c++ -c plain.cpp")
        .ok();
    space
}

fn links_every_way(major: u32, flags: &str) {
    let space = space(major);
    space.fatcc(&format!("{flags} -O2 -fgpu-rdc -fPIC -c a.cu b.cu")).ok();
    space.run("ar rcs libb.a plain.o b.o").ok();
    space.write("link.rsp", "a.o 'libb.a'\n").fatcc("-r a.o b.o -o partial.o").ok();
    space.fatcc("-shared --cudart=none a.o b.o -o libboth.so").ok();
    for inputs in [
        "a.o b.o",
        "a.o libb.a",
        "a.o -L. -lb",
        "@link.rsp",
        "libb.a a.o libb.a -lb -L.",
        "partial.o",
        "./libboth.so",
    ] {
        space.fatcc(&format!("{inputs} runtime.o --cudart=none -o program")).ok();
        assert_eq!(space.run_registered("program", 2).matches("kernel ").count(), 2, "{flags}: {inputs}");
    }
    space.fatcc(&format!("runtime.o {flags} -O2 -fgpu-rdc a.cu b.cu --cudart=none -o program")).ok();
    space.run_registered("program", 2);
    space.fatcc("a.o -o program").fails("twice(int)").says("device link for ");
}

#[test]
fn cuda_with_clang_22() {
    links_every_way(22, CUDA);
}

#[test]
fn cuda_with_clang_19() {
    links_every_way(19, CUDA);
}

#[test]
fn hip() {
    links_every_way(19, HIP);
}

#[test]
fn device_lto_and_hips_new_format() {
    for flags in [format!("{CUDA} -foffload-lto"), format!("{HIP} --offload-new-driver")] {
        let space = space(22);
        space.fatcc(&format!("runtime.o {flags} -O2 -fgpu-rdc a.cu b.cu --cudart=none -o program")).ok();
        space.run_registered("program", 2);
    }
}

#[test]
fn one_link_registers_the_entries_of_each_clang() {
    let (space, flags) = (space(22), format!("{CUDA} -O2 -fgpu-rdc --offload-new-driver -c"));
    space.fatcc(&format!("{flags} a.cu")).ok();
    space.run(&format!("env FATCC_CLANG={} fatcc {flags} b.cu", llvm(19, "clang++").display())).ok();
    // clang 20 puts entries of the new form in a section of the old name.
    space.run("objcopy --rename-section llvm_offload_entries=cuda_offloading_entries a.o a20.o").ok();
    for inputs in ["a.o b.o", "a20.o b.o"] {
        space.fatcc(&format!("{inputs} runtime.o --cudart=none -o program")).ok();
        let registered = space.run_registered("program", 2);
        assert_eq!(
            (registered.matches("kernel ").count(), registered.matches("variable base").count()),
            (2, 1)
        );
    }
}

#[test]
fn objects_are_interchangeable_with_clangs() {
    for (major, language, link) in [(22, CUDA, "--offload-link"), (19, HIP, "--hip-link -no-hip-rt")] {
        let space = space(major).with_tools_of(&cuda12_classic());
        space.fatcc(&format!("{language} -O2 -fgpu-rdc -c a.cu")).ok();
        space.clang(major, &format!("{language} -O2 -fgpu-rdc -c b.cu")).ok();
        let flags = format!("{} -O2 -fgpu-rdc a.o b.o runtime.o", language.replace("-x hip", ""));
        space.fatcc(&format!("{flags} --cudart=none -o ours")).ok();
        space.clang(major, &format!("{flags} {link} -o clangs")).ok();
        assert_eq!(space.run_registered("ours", 2), space.run_registered("clangs", 2));
        assert_eq!(space.machine_code("ours"), space.machine_code("clangs"), "{language}");
    }
}

#[test]
fn an_archive_that_is_linked_already_is_not_linked_again() {
    let (space, flags) = (space(19), format!("{CUDA} -fgpu-rdc"));
    space.write(
        "c.cu",
        "#include \"bare.h\"\n__global__ void late() {}\nvoid start() { late<<<1, 1>>>(); }\n",
    );
    space.fatcc(&format!("{flags} -c a.cu b.cu c.cu")).ok();
    space.run("ar rcs libb.a b.o").ok();
    space.run("fatcc-nvcc -dlink a.o libb.a -o linked.o").ok();
    space.fatcc("linked.o a.o libb.a c.o runtime.o --cudart=none -o program").ok();
    let registered = space.run_registered("program", 2);
    assert_eq!((registered.matches("kernel ").count(), registered.matches("variable base").count()), (3, 1));
}

#[test]
fn a_device_link_is_cached_and_checks_its_targets() {
    let space = space(19);
    space.fatcc(&format!("{HIP} -fgpu-rdc -c a.cu b.cu")).ok();
    assert_eq!(space.work("a.o b.o -o program").count("device link"), 2);
    assert_eq!(space.work("a.o b.o -o program").count("device link"), 0);
    space
        .fatcc("--offload-arch=gfx908 a.o b.o")
        .fails("'a.o' has device code for gfx1030, gfx90a:xnack+, but not for gfx908");
}
