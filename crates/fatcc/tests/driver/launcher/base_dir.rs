//! Under `base_dir`, a second checkout compiles nothing, and gets what the plain compiler gives for the rewritten command.

use bstr::ByteSlice;

use super::{SOURCE, assert_same_lines, comparable, compiles, nvcc_space, values};
use crate::space::{CUDA, KERNEL, Ran, Space};

const CHECKOUTS: [&str; 2] = ["first", "a/second one"];

fn in_build_folder(space: &Space, checkout: &str, line: &str) -> Ran {
    let (top, folder) = (space.path(checkout), space.path(checkout).join("build"));
    let line = line.replace("TOP", &top.display().to_string());
    Ran::of(space.command(&line).current_dir(&folder).env("PWD", &folder)).ok()
}

fn with_checkouts(space: Space) -> Space {
    for checkout in CHECKOUTS {
        let file = |name: &str| format!("{checkout}/{name}");
        let own = "namespace { __global__ void own(const char **p) { *p = __FILE__; } }\nvoid launch() { own<<<1, 1>>>(0); }\n";
        space
            .write(&file("src/n.cu"), format!("{SOURCE}{own}"))
            .write(&file("include/values.h"), values(1, 0));
        space.write(
            &file("src/h.cpp"),
            "#include <values.h>\nconst char *f() { return __FILE__ + ON_HOST; }\n",
        );
        space.write(&file("src/k.cu"), KERNEL).write(&file("include/bare.h"), space.read("bare.h"));
        space
            .write(&file(".git"), "")
            .write(&file("build/includes"), format!("-I\"{}\"\r\n", space.path(file("include")).display()));
    }
    space
}

#[test]
fn a_second_checkout() {
    let relative = "-I../include -g -MD -o x.o -c";
    let cases = [
        (
            "g++ '-ITOP/include' -g -MD -o x.o -c 'TOP/src/h.cpp'",
            format!("g++ '-ffile-prefix-map=TOP=.' {relative} ../src/h.cpp"),
        ),
        (
            "clang++-19 @includes -g -MD -o x.o -c 'TOP/src/h.cpp'",
            format!("clang++-19 '-ffile-prefix-map=TOP=.' {relative} ../src/h.cpp"),
        ),
        (
            "nvcc -arch=sm_80 --options-file includes -g -MD -o x.o -c 'TOP/src/n.cu'",
            format!(
                "env PWD=/proc/self/cwd nvcc -arch=sm_80 -Xcudafe --orig_src_path_name=../src/n.cu {relative} ../src/n.cu"
            ),
        ),
    ];
    for (setting, (line, rewritten)) in ["auto", ".", "auto"].into_iter().zip(cases) {
        let space = with_checkouts(nvcc_space());
        let base = if setting == "auto" { setting.to_owned() } else { space.root() };
        let (space, object) = (space.with("FATCC_BASE_DIR", base), format!("{}/build/x.o", CHECKOUTS[1]));
        CHECKOUTS.iter().for_each(|checkout| _ = in_build_folder(&space, checkout, &format!("fatcc {line}")));
        assert_eq!(compiles(&space), [1, 1, 0], "{line}\n{}", space.fatcc("cache why").stdout);
        let outputs = || (comparable(&space, &object, line), space.text(&object.replace("x.o", "x.d")));
        let ours = outputs();
        assert!(!space.read(&object).contains_str("first") && !ours.1.contains("first"), "{line}");
        in_build_folder(&space, CHECKOUTS[1], &rewritten);
        assert_eq!(ours.1, outputs().1);
        assert_same_lines(&ours.0, &outputs().0, line);
    }
}

#[test]
fn line_information_costs_only_ptxas_which_records_dates() {
    let space = with_checkouts(nvcc_space()).with("FATCC_BASE_DIR", "auto");
    space.run("touch -d yesterday first/src/n.cu").ok();
    for checkout in CHECKOUTS {
        in_build_folder(
            &space,
            checkout,
            "fatcc nvcc -arch=sm_80 -lineinfo '-ITOP/include' -cubin 'TOP/src/n.cu'",
        );
    }
    assert_eq!([space.counter("misses", "cicc"), space.counter("misses", "ptxas")], [1, 2]);
    let plain = "env PWD=/proc/self/cwd nvcc -arch=sm_80 -lineinfo -Xcudafe --orig_src_path_name=../src/n.cu -I../include";
    in_build_folder(&space, CHECKOUTS[1], &format!("{plain} -cubin ../src/n.cu -o nvcc.cubin"));
    space.assert_same("a/second one/build/n.cubin", "a/second one/build/nvcc.cubin");
}

#[test]
fn clangs_code_in_a_second_checkout() {
    let space = with_checkouts(Space::new().with_clang(22));
    space.write("fatcc.toml", "base_dir = [\"absent\", \"auto\"]\n");
    for checkout in CHECKOUTS {
        in_build_folder(
            &space,
            checkout,
            &format!("fatcc {CUDA} -g '-ITOP/include' -c 'TOP/src/k.cu' -Xarch_device -g0"),
        );
    }
    assert_eq!(compiles(&space), [1, 1, 0], "{}", space.fatcc("cache why").stdout);
}

#[test]
fn pips_folders() {
    let space = Space::new().with("FATCC_BASE_DIR", "auto");
    for name in ["abc", "defg"] {
        let source = format!("pip-build-env-{name}/lib/r.cpp");
        space
            .write(&source, "const char *f() { return __FILE__; }\n")
            .write(&format!("{name}/build/.keep"), "");
        in_build_folder(&space, name, &format!("fatcc g++ -g -c {}", space.path(source).display()));
    }
    assert_eq!(compiles(&space), [1, 1, 0]);
    assert!(space.read("defg/build/r.o").contains_str("/pip-build-env/lib/r.cpp"));
}

#[test]
fn a_file_of_options_keeps_nvccs_quoting() {
    let space = nvcc_space().with("FATCC_BASE_DIR", "auto");
    space
        .write("e.c", "S\n")
        .write("options", "-DS='a'\n")
        .fatcc("nvcc -optf options -E e.c")
        .ok()
        .says("\n'a'\n");
}

#[test]
fn an_id_that_nvcc_makes_up_serves_the_same_output_of_each_checkout() {
    let space = with_checkouts(nvcc_space().with("FATCC_BASE_DIR", "auto"));
    let source =
        "namespace { template <class T> __global__ void k(T *) {} template __global__ void k(int *); }\n";
    let mut compiled = Vec::new();
    for (checkout, folder) in [(CHECKOUTS[0], "one"), ("second", "one"), ("second", "other")] {
        for file in [".git", &format!("build/{folder}/keep")] {
            space.write(&format!("{checkout}/{file}"), "");
        }
        space.write(&format!("{checkout}/src/t.cu"), source);
        let line =
            format!("fatcc nvcc -arch=sm_80 -c TOP/src/t.cu -MD -MF TOP/build/t.d -o TOP/build/{folder}/t.o");
        in_build_folder(&space, checkout, &line);
        compiled.push(compiles(&space)[1]);
    }
    assert_eq!(compiled, [1, 0, 1]);
}
