//! What takes the space: sizes, orders, filters and groups.

use fatcc_inspect::CommandStatus::Yes;
use fatcc_testkit::{cuda12, llvm};
use serde_json::Value;

use crate::fixtures::{CLANG, NVCC};
use crate::harness::Space;

fn rows(space: &Space, line: &str, list: &str) -> Vec<Value> {
    let document: Value = serde_json::from_str(&space.succeed(&format!("inspect --json {line}"))).unwrap();
    document["files"][0][list].as_array().unwrap().clone()
}

#[test]
fn a_kernels_size_is_that_of_its_symbol() {
    for (fixtures, object, target) in [(&*NVCC, "second.o", "sm_90"), (&*CLANG, "22-hip-second.o", "gfx1030")]
    {
        let space = Space::with(fixtures);
        let image = space.succeed(&format!("extract ./{object} --target {target} -o ./images"));
        let symbols = space.tool(llvm(22, "llvm-readelf"), &format!("-s {}", image.trim()));
        let size =
            symbols.lines().find(|line| line.ends_with(" spill")).unwrap().split_whitespace().nth(2).unwrap();
        assert_eq!(
            rows(&space, &format!("./{object} --top 1 --target {target}"), "kernels")[0]["code_size"]
                .to_string(),
            size
        );
    }
}

#[test]
fn kernels_are_sorted_filtered_and_grouped() {
    let space = Space::with(&NVCC);
    let long = "Long".repeat(100);
    let instances = format!(
        "struct {long};\ntemplate <class T> __global__ void copy(T **p) {{ *p = p[1]; }}\n\
                             template __global__ void copy(int **);\ntemplate __global__ void copy({long} **);\n"
    );
    space.write("copies.cu", instances);
    space.tool(cuda12().join("bin/nvcc"), "-arch=sm_80 -c copies.cu");
    space.tool("c++", "-shared first.o second.o -o two.so");
    space.tool("ar", "rc all.a first.o second.o copies.o");
    let column = |flags: &str, list: &str, field: &str| -> Vec<String> {
        let rows = rows(&space, &format!("./all.a --target sm_80 {flags}"), list);
        rows.iter().map(|row| row[field].to_string().replace('"', "")).collect()
    };
    assert_eq!(column("--top 2", "kernels", "demangled"), ["spill", "void lookup<int>(int*)"]);
    assert_eq!(column("--sort shared --top 1", "kernels", "shared_memory"), ["256"]);
    assert_eq!(column("--sort size --name copy<int", "kernels", "demangled"), ["void copy<int>(int**)"]);
    assert_eq!(column("--group-by template --name copy", "groups", "kernels"), ["2"]);
    assert_eq!(column("--group-by source", "groups", "name").len(), 3);
    space.fatcc("inspect ./two.so --group-by source").assert(Yes, &["first.cu", "second.cu"]);

    let widest = |line: &str| space.succeed(line).lines().map(|line| line.chars().count()).max().unwrap();
    for flags in ["--kernels", "--sort size"] {
        assert!(widest(&format!("COLUMNS=100 inspect ./copies.o {flags}")) <= 100);
        assert!(widest(&format!("COLUMNS=100 inspect ./copies.o {flags} --wide")) > 800);
    }
    assert!(column("--sort size", "kernels", "demangled").iter().any(|name| name.contains(&long)));
}

#[test]
fn relocatable_units_are_marked() {
    let space = Space::with(&NVCC);
    space.tool("c++", "link.o rdc-first.o rdc-second.o runtime.o main.o -o linked");
    space.fatcc("inspect ./linked").assert(Yes, &["relocatable"]);
    let roles: Vec<Value> =
        rows(&space, "./linked", "units").iter().map(|unit| unit["role"].clone()).collect();
    assert_eq!(roles, ["device-link", "relocatable", "relocatable"]);
}
