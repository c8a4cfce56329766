//! Plain C and C++ under gcc and clang, and HIP under hipcc.

use std::fs;

use fatcc_testkit::{DEBIAN_ROCM, llvm};

use super::{Outcome, is_transparent};
use crate::space::{HIP, Space};

const STEP: &str = "C or C++";

fn space() -> Space {
    let space = Space::new();
    space.write("inc/v.h", "#define VALUE 1\nstatic const char *const header = __FILE__;\n");
    let text =
        "#include <stdio.h>\n#include \"v.h\"\nint f(void) { int unused; return puts(header) + VALUE; }\n";
    space.write("a.c", text).write("b c.cpp", text);
    space
}

#[test]
fn commands_that_are_cached() {
    for compiler in ["gcc", "g++", "clang-19", "clang++-22"] {
        for args in [
            "-O2 -Wall -c a.c",
            "-g -MD -c 'b c.cpp'",
            "-MMD -MP -MT x -MQ '$y' -MF deps -o 'o 1.o' -c a.c",
            "-S -MD -fPIC -march=native a.c",
            "-x c++ -std=c++20 -include stdlib.h -Wall -fdiagnostics-color=always -c a.c",
        ] {
            let (space, line) = (space(), format!("{compiler} -Iinc {args}"));
            assert_eq!(is_transparent(&space, &line).status, Some(0), "{line}");
            assert_eq!([space.counter("misses", STEP), space.counter("hits", STEP)], [1, 1], "{line}");
        }
    }
}

#[test]
fn failures_and_commands_that_run_whole() {
    let space = space();
    for (args, succeeds) in [
        ("-c a.c", false),
        ("-Iinc -Wall -Werror -c a.c", false),
        ("-Iinc -c a.c -o absent/a.o", false),
        ("-Iinc -c absent.c", false),
        ("-Iinc -E a.c", true),
        ("-Iinc -shared -fPIC a.c", true),
    ] {
        for compiler in ["gcc", "clang-19"] {
            let result = is_transparent(&space, &format!("{compiler} {args}"));
            assert_eq!(result.status == Some(0), succeeds, "{args}");
        }
    }
    assert_eq!(space.counter("hits", STEP), 0);
}

#[test]
fn a_source_or_flags_come_through_a_descriptor() {
    let space = super::nvcc_space();
    space.write("s.c", "int x;\n").write("flags", "-c s.c\n");
    for (line, input) in [
        ("gcc -x c -c /dev/stdin -o s.o", "s.c"),
        ("gcc -x c -c - -o s.o", "s.c"),
        ("clang-19 @/dev/fd/0", "flags"),
        ("nvcc -arch=sm_80 -x cu -ptx -I. - -o s.ptx", "n.cu"),
    ] {
        let [theirs, ours] = ["", "fatcc"]
            .map(|launcher| Outcome::of(&space, &format!("sh -c 'cat {input} | {launcher} {line}'")));
        ours.assert_equals(&theirs, line);
        assert_eq!(ours.files.len(), 1);
    }
}

/// gcc resolves the path of its output before that is there.
#[test]
fn a_new_output_with_an_absolute_path_is_cached() {
    let space = space();
    space.write("plain.c", "int plain;\n");
    for flag in ["-c", "-S", "-c", "-S"] {
        space.fatcc(&format!("gcc {flag} {0}/plain.c -o {0}/plain{flag}", space.root())).ok();
    }
    assert_eq!([space.counter("misses", STEP), space.counter("hits", STEP)], [2, 2]);
}

#[test]
fn a_compiler_that_is_not_there() {
    Space::new().fatcc("g++-4 -c a.c").fails("cannot find the compiler 'g++-4'; put it on PATH");
}

#[test]
fn a_precompiled_header_appears() {
    for (top, flags, place) in [
        ("#include \"v.h\"", "-Iinc", "inc"),
        ("#include \"v.h\"", "-Iinc", "src"),
        ("", "-Iinc -include v.h", "."),
    ] {
        let (space, line) = (space(), format!("gcc {flags} -c src/p.c"));
        let before = is_transparent(space.write("src/p.c", format!("{top}\nint value = VALUE;\n")), &line);
        space.write("other.h", "#define VALUE 2\n").run(&format!("gcc other.h -o {place}/v.h.gch")).ok();
        assert!(is_transparent(&space, &line).files != before.files, "{place}");
    }
}

#[test]
fn two_headers_that_are_read_once_come_to_share_a_date() {
    let space = space();
    let header = "#pragma once\n#ifdef READ\nint twice;\n#endif\n#define READ\n";
    space
        .write("one.h", header)
        .write("two.h", header)
        .write("t.c", "#include \"one.h\"\n#include \"two.h\"\n");
    let objects = [1, 2, 1].map(|date| {
        space.run("touch -d @1 one.h").ok();
        space.run(&format!("touch -d @{date} two.h")).ok();
        is_transparent(&space, "gcc -c t.c").files
    });
    assert!(objects[0] != objects[1]);
}

#[test]
fn the_program_that_gcc_starts_changes() {
    let space = space();
    let real = space.run("gcc -print-prog-name=cc1").ok().stdout;
    fs::create_dir(space.path("bin")).unwrap();
    let space = space.with("COMPILER_PATH", "bin");
    let objects = ["", "-fno-asynchronous-unwind-tables"].map(|flag| {
        space.script("bin/cc1", &format!("exec {} \"$@\" {flag}", real.trim()));
        is_transparent(&space, "gcc -Iinc -c a.c").files
    });
    assert!(objects[0] != objects[1]);
}

#[test]
fn a_second_checkout_hits_only_under_a_prefix_map() {
    for (mapping, misses) in [("-DUNMAPPED", 2), ("-ffile-prefix-map=ROOT=.", 1)] {
        let shared = Space::new();
        for _ in 0..2 {
            let space = space().with("FATCC_CACHE_DIR", shared.path(".cache"));
            let line = format!("gcc -g -Wall -MD {mapping} -IROOT/inc -c ROOT/a.c");
            is_transparent(&space, &line.replace("ROOT", &space.root()));
        }
        assert_eq!(shared.counter("misses", STEP), misses);
    }
}

#[test]
fn hipcc_and_amdclang_get_the_hip_path() {
    let space = Space::new();
    // Debian's hipcc asks for its clang by this name.
    for name in ["amdclang++", "clang++-15"] {
        std::os::unix::fs::symlink(llvm(19, "clang++"), space.path(name)).unwrap();
    }
    let folder = space.root();
    let space = space.with("HIP_PLATFORM", "amd").with("HIP_CLANG_PATH", folder);
    for (index, compiler) in
        ["hipcc".into(), format!("./amdclang++ {}", DEBIAN_ROCM.join(" "))].iter().enumerate()
    {
        let line = format!("{compiler} {HIP} -Qunused-arguments -O2 -DN={index} -cuid=unit -c k.cu");
        let expected = Outcome::of(&space, &line);
        assert!(Outcome::of(&space, &format!("fatcc {line}")).files == expected.files, "{line}");
        assert_eq!((expected.status, space.counter("misses", "host pass")), (Some(0), 1 + index as u64));
    }
}

#[test]
fn a_profile_that_is_named_after_the_working_folder() {
    let space = Space::new();
    space
        .write("a.c", "int main(int n, char **v) { return n > 5 ? *v[1] : 0; }\n")
        .write("one/.keep", "")
        .write("two/.keep", "");
    let compile = |folder: &str, start: &str, mode: &str| {
        space
            .run(&format!(
                "env -C {folder} {start} -O2 -w -fprofile-{mode}={}/profiles -c ../a.c -o a.o",
                space.root()
            ))
            .ok();
        space.read(&format!("{folder}/a.o"))
    };
    compile("two", "gcc", "generate");
    space.run("sh -c 'gcc -fprofile-generate two/a.o && ./a.out'").ok();
    let objects =
        ["one", "two"].map(|folder| [compile(folder, "gcc", "use"), compile(folder, "fatcc gcc", "use")]);
    assert!(objects.iter().all(|[theirs, ours]| theirs == ours) && objects[0] != objects[1]);
}

#[test]
fn a_precompiled_header_holds_the_date_of_any_source() {
    for flags in ["", "-gmodules"] {
        let space = Space::new();
        space.write("p.h", "int f(void);\n").write("a.c", "").run("chmod +x p.h").ok();
        for date in [1, 2] {
            space.run(&format!("touch -d @{date}000 p.h")).ok();
            space.fatcc(&format!("clang-19 {flags} -x c-header -c p.h -o p.pch")).ok();
            space.run(&format!("clang-19 {flags} -include-pch p.pch -c a.c")).ok();
        }
    }
}

#[test]
fn a_prefix_map_reaches_a_folder_whose_name_begins_alike() {
    for order in [["src", "work"], ["work", "src"]] {
        let (space, text) = (Space::new(), "#include <h.h>\n");
        space
            .write("src-deps/h.h", "const char *file = __FILE__;\n")
            .write("src/a.c", text)
            .write("work/a.c", text);
        for folder in order {
            let line = format!("gcc -ffile-prefix-map={0}/{folder}=. -I{0}/src-deps -c a.c", space.root());
            let [theirs, ours] = ["", "fatcc"].map(|launcher| {
                space.run(&format!("env -C {folder} {launcher} {line}")).ok();
                space.read(&format!("{folder}/a.o"))
            });
            assert!(theirs == ours, "{order:?}");
        }
    }
}

#[test]
fn a_depfile_names_its_own_target() {
    let space = space();
    for output in ["one", "two", "'a$1.o'", "'b$2.o'"] {
        is_transparent(&space, &format!("gcc -Iinc -MD -MF a.d -c a.c -o {output}"));
    }
}

#[test]
fn a_file_has_the_compilers_name_or_sigchld_is_ignored() {
    let space = space();
    let expected = is_transparent(space.write("gcc", ""), "gcc -Iinc -c a.c");
    let line = "env --ignore-signal=CHLD fatcc gcc -Iinc -DAGAIN -c a.c";
    Outcome::of(&space, line).assert_equals(&expected, line);
}
