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

pub fn space(major: u32) -> Space {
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
    space.run("env FATCC_CODEGEN=clang fatcc-nvcc -dlink a.o libb.a -o linked.o").ok();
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

/// A clang and its flags for each format: `.llvm.offloading` in both languages, nvcc's, and bundles.
fn formats() -> [(u32, String); 4] {
    [(22, CUDA.into()), (22, format!("{HIP} --offload-new-driver")), (19, CUDA.into()), (19, HIP.into())]
}

const KERNEL_ALONE: &str = "#include \"bare.h\"
__device__ int times(int);
__global__ void own(int *p) { *p = times(*p); }
int main() { own<<<1, 1>>>(nullptr); }
";
const FUNCTION_ALONE: &str = "#include \"bare.h\"\n__device__ int times(int x) { return FACTOR * x; }\n";

#[test]
fn an_archive_member_with_only_device_functions() {
    for (major, flags) in formats() {
        let space = space(major);
        space.write("a.cu", KERNEL_ALONE).write("b.cu", FUNCTION_ALONE);
        space.fatcc(&format!("{flags} -O2 -fgpu-rdc -DFACTOR=3 -c a.cu b.cu")).ok();
        space.run("ar rcs libb.a b.o").ok();
        space.fatcc("a.o b.o runtime.o --cudart=none -o loose").ok();
        for inputs in ["a.o -L. -lb", "libb.a a.o", "a.o b.o libb.a"] {
            space.fatcc(&format!("{inputs} runtime.o --cudart=none -o program")).ok();
            assert_eq!(space.machine_code("program"), space.machine_code("loose"), "{flags}: {inputs}");
        }
    }
}

#[test]
fn a_member_counts_though_the_hosts_linker_leaves_it() {
    for (major, flags) in [(22, CUDA), (19, HIP)] {
        let space = space(major);
        space.append("a.cu", "void library() {}\n").write(
            "b.cu",
            "#include \"bare.h\"\n__device__ int twice(int x) { return 2 * x; }\nvoid library() {}\n",
        );
        space.fatcc(&format!("{flags} -fgpu-rdc -c a.cu b.cu")).ok();
        space.run("ar rc libb.a b.o").ok();
        space.fatcc("a.o libb.a runtime.o --cudart=none -no-hip-rt -o program").ok();
        space.run_registered("program", 2);
    }
}

#[test]
fn a_thin_archive_links_as_its_members_are_now() {
    for (major, flags) in formats() {
        let (space, compile) = (space(major), format!("{flags} -O2 -fgpu-rdc -c"));
        space.write("a.cu", KERNEL_ALONE).write("lib/b.cu", FUNCTION_ALONE);
        space.fatcc(&format!("{compile} a.cu")).ok();
        let programs = [12341, 12342].map(|factor| {
            space.fatcc(&format!("{compile} -I. -cuid=b -DFACTOR={factor} lib/b.cu -o lib/b.o")).ok();
            // The archive is made once, so only its member changes.
            space.run("sh -c '[ -e lib/libb.a ] || ar rcsT lib/libb.a plain.o lib/b.o'").ok();
            space.fatcc("a.o -Llib -lb runtime.o --cudart=none -o program").ok();
            space.fatcc("a.o lib/b.o runtime.o --cudart=none -o loose").ok();
            assert_eq!(space.machine_code("program"), space.machine_code("loose"), "{flags}");
            space.machine_code("program")
        });
        assert_ne!(programs[0], programs[1], "{flags}");
    }
}

const UNIT: &str = "#include \"bare.h\"
#ifdef START
static __global__ void own() {}
void START() { own<<<1, 1>>>(); }
#endif
";

#[test]
fn units_of_one_name_link_together() {
    for (major, flags) in formats() {
        let space = space(major);
        space.write("main.cpp", "void a(), b(), c(), d();\nint main() { a(), b(), c(), d(); }\n");
        for folder in ["a", "b"] {
            space.write(&format!("{folder}/u.cu"), format!("#define START {folder}\n{UNIT}"));
            space.run(&format!("env -C {folder} fatcc {flags} -fgpu-rdc -I.. -c u.cu")).ok();
        }
        // The last two hold no code, so only their flags tell them apart.
        space.write("u.cu", UNIT);
        for (object, flag) in
            [("c", "-DSTART=c"), ("d", "-DSTART=d -g -gsplit-dwarf"), ("e", "-DE"), ("f", "-DF")]
        {
            space.fatcc(&format!("{flags} -fgpu-rdc {flag} -c u.cu -o {object}.o")).ok();
        }
        space.run("ar qcs libu.a a/u.o b/u.o c.o d.o e.o f.o").ok();
        for inputs in ["a/u.o b/u.o c.o d.o e.o f.o", "libu.a"] {
            space.fatcc(&format!("main.cpp {inputs} runtime.o --cudart=none -o program")).ok();
            assert_eq!(space.run_registered("program", 2).matches("kernel ").count(), 4, "{flags}: {inputs}");
        }
    }
}

/// Release 0.1.0 wrote clang's objects, so this covers those too.
#[test]
fn objects_with_clangs_module_ids_link_with_ours() {
    let (space, flags) = (space(19).with_tools_of(&cuda12_classic()), format!("{CUDA} -O2 -fgpu-rdc"));
    space.like_clang(19, &format!("{flags} b.cu"));
    space.fatcc(&format!("{flags} -c a.cu")).ok();
    space.fatcc("a.o clang.o runtime.o --cudart=none -o program").ok();
    assert_eq!(space.run_registered("program", 2).matches("kernel ").count(), 2);
}

#[test]
fn checkouts_under_a_prefix_map_share_relocatable_objects() {
    let space = space(19);
    for (checkout, hits) in [("one", 0), ("two", 1)] {
        space
            .write(&format!("{checkout}/b.cu"), CALLEE)
            .write(&format!("{checkout}/bare.h"), space.read("bare.h"));
        let flags = format!("{CUDA} -fgpu-rdc -ffile-prefix-map={}/{checkout}=.", space.root());
        space.run(&format!("sh -c 'cd {checkout} && fatcc {flags} -c b.cu'")).ok();
        assert_eq!(space.counter("hits", "host pass"), hits);
    }
    space.assert_same("one/b.o", "two/b.o");
}
