//! The variables that are in keys: all that the tools read, and no others.

use std::collections::BTreeSet;

use fatcc_exec::Tool;
use fatcc_testkit::simulation::{Conduct, SimulatedFarm};
use fatcc_testkit::{cuda_newest, cuda12, cuda13, llvm};

use crate::launcher::{is_transparent, nvcc_space};
use crate::space::{HIP, Space};

/// Checks each variable that a command's programs look up against the list for the tool that `tool_of` gives for each.
#[track_caller]
fn reads_only_listed(space: &Space, line: &str, tool_of: impl Fn(&str) -> Tool) {
    space
        .write("log", "")
        .run(&format!("script -qec 'LD_PRELOAD={}/log.so {line}' /dev/null", space.root()))
        .ok();
    let log = space.text("log");
    let is_unlisted = |line: &&str| {
        let (program, name) = line.split_once(' ').unwrap();
        program != "sh" && tool_of(program).variables().all(|(_, listed)| listed != name)
    };
    assert!(log.lines().count() > 5, "nothing was logged: {line}");
    assert_eq!(BTreeSet::from_iter(log.lines().filter(is_unlisted)), [].into(), "{line}");
}

#[test]
fn the_lists_have_each_that_a_tool_looks_up() {
    let space = nvcc_space();
    space
        .write("log.c", include_str!("sources/getenv.c"))
        .write("a.c", "#warning w\nconst char *date = __DATE__;\n");
    space.run(&format!("gcc -shared -fPIC '-DLOG=\"{}/log\"' log.c -o log.so", space.root())).ok();
    for flags in ["-g -gsplit-dwarf -MD", "-O2 -flto --coverage -x c++"] {
        reads_only_listed(&space, &format!("gcc {flags} -c a.c"), |_| fatcc_tools::GCC);
        for major in [19, 22] {
            reads_only_listed(&space, &format!("{} {flags} -c a.c", llvm(major, "clang").display()), |_| {
                fatcc_tools::CLANG
            });
        }
    }
    for major in [19, 22] {
        let tool_of = |program: &str| {
            if program.starts_with("clang++") { fatcc_tools::CLANG } else { fatcc_tools::LLVM }
        };
        let line = format!("{} {HIP} -c k.cu", llvm(major, "clang++").display());
        reads_only_listed(&space, &line, tool_of);
    }
    for toolkit in [cuda12(), cuda13(), cuda_newest()] {
        let tool_of = |program: &str| match program {
            "nvcc" => fatcc_tools::NVCC,
            "cudafe++" | "cicc" | "ptxas" | "fatbinary" | "nvlink" => fatcc_tools::NVIDIA,
            _ => fatcc_tools::GCC,
        };
        let nvcc = format!("{}/bin/nvcc -arch=sm_80", toolkit.display());
        reads_only_listed(&space, &format!("{nvcc} -MD -dc -lineinfo n.cu"), tool_of);
        reads_only_listed(&space, &format!("{nvcc} -dlink n.o -o link.o"), tool_of);
        reads_only_listed(&space, &format!("{nvcc} -shared -cudart none -Xcompiler -fPIC n.cu"), tool_of);
    }
}

#[test]
fn no_other_is_in_a_key_an_entry_or_a_reproducer() {
    const SECRET: &str = "dummy-value-1234";
    let space = nvcc_space().with("FATCC_CLANG", llvm(19, "clang++"));
    space.write("a.c", "int a;\n").write("crash.cu", "#pragma clang __debug crash\n");
    let commands = ["nvcc -arch=sm_80 -c n.cu".to_owned(), "gcc -c a.c".to_owned(), format!("{HIP} -c k.cu")];
    commands.iter().for_each(|command| _ = space.fatcc(command).ok());
    let space = ["EDGE_TOKEN", "NV_API_KEY", "NVCC_TOKEN", "GCC_KEY"]
        .iter()
        .fold(space, |space, name| space.with(name, SECRET));
    space.fatcc("cache stats --zero").ok();
    commands.iter().for_each(|command| _ = space.fatcc(command).ok());
    assert!(!space.fatcc("cache stats").ok().says("hits").stdout.contains("misses"));

    space.append("n.cu", "int more;\n").fatcc(&commands[0]).ok();
    space.fatcc(&format!("{HIP} -c crash.cu")).fails("to reproduce it");
    assert_eq!(space.run(&format!("grep -rl {SECRET} .cache .tmp")).stdout, "");
}

#[test]
fn a_worker_gets_them() {
    let farm = SimulatedFarm::start(Conduct::with(2));
    let space = Space::new().with("FATCC_REMOTE_EXEC", &farm.url).with("FATCC_REMOTE_PLACEMENT", "farm");
    let space = space.with("SOURCE_DATE_EPOCH", "100000000");
    is_transparent(space.write("a.c", "const char *date = __DATE__;\n"), "gcc -c a.c");
    assert_eq!(space.counter("build_farm", "remote C or C++"), 1);
}
