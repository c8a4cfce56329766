//! Behind fatcc, nvcc gives the files, messages and status that it gives by itself.
//!
//! Each command is tried with one toolkit and host compiler. `FATCC_NVCC_ROUNDS=6` tries it with all.

use fatcc_testkit::{cuda_newest, cuda12, cuda13};

use super::{Outcome, SOURCE, TWO_TARGETS, compiles, is_transparent, nvcc_space, passed_through};
use crate::space::{Space, setting};

/// Calls `check` for each case, with the start of an nvcc command.
fn with_toolkits<T>(cases: &[T], check: impl Fn(&Space, &str, &T)) {
    let toolkits = [cuda12(), cuda13(), cuda_newest()];
    for round in 0..setting("FATCC_NVCC_ROUNDS", 1) as usize {
        for (index, case) in cases.iter().enumerate() {
            let (toolkit, host) =
                (&toolkits[(index + round) % 3], ["g++", "clang++-19"][(index + round) % 2]);
            check(&nvcc_space(), &format!("{}/bin/nvcc -ccbin {host}", toolkit.display()), case);
        }
    }
}

#[test]
fn commands_that_are_taken_apart() {
    let cases = [
        format!("{TWO_TARGETS} -O2 -c -t2 -MD"),
        format!("{TWO_TARGETS} -dc -MMD -MP -MT 'a b' -MF deps -o 'c d.o'"),
        "-arch=sm_80 -ptx -lineinfo".into(),
        "-arch=sm_90a -cubin -Xptxas -warn-spills,-O1 --use_fast_math -o n.bin".into(),
        format!("{TWO_TARGETS} -fatbin -frandom-seed=1 -Xfatbin -compress-all"),
        "-arch=sm_80 -dlto -dc".into(),
        "-arch=sm_80 -G -g -c".into(),
        "-arch=compute_80 -c -Xcompiler -fPIC,-Wall".into(),
        "-gencode=arch=compute_80,code=[sm_80,sm_86,lto_80] -dc -lineinfo".into(),
        "-optf flags -c".into(),
        "-arch=sm_80 -c -std=c++20 --extended-lambda --expt-relaxed-constexpr -maxrregcount 32 -Xcudafe --diag_suppress=177".into(),
        "-forward-unknown-to-host-compiler -arch=sm_80 -fvisibility=hidden -O3 -DTEXT='\"a b\"' -x cu -c --default-stream per-thread".into(),
    ];
    with_toolkits(&cases, |space, nvcc, flags| {
        let line = format!("{nvcc} {flags} n.cu");
        let nvccs = is_transparent(space.write("flags", "-arch=sm_86\r\n-I. -DNAME=\"a b\"\r\n"), &line);
        assert!(nvccs.status == Some(0) && !nvccs.files.is_empty(), "{line}\n{}", nvccs.stderr);
        assert_eq!((space.counter("misses", "cicc"), &line), (space.counter("hits", "cicc"), &line));
        assert_eq!(passed_through(space), [""; 0], "{line}");
    });
}

#[test]
fn warnings_and_errors_of_each_step() {
    let cases = [
        (
            "#warning of the preprocessor\n__global__ void k() { int unused; }\nint f() {}",
            "-Xcompiler -Wall",
            true,
        ),
        ("#include <absent.h>", "-MD", false),
        ("int broken(", "-MD", false),
        ("int broken(", "-t2", false),
        ("#if __CUDA_ARCH__ == 900\nint broken(\n#endif", "", false),
        ("__global__ void k() { asm(\"no;\"); }", "-Xptxas --disable-warnings", false),
        ("bool f(int a, unsigned b) { return a < b; }", "-Xcompiler -Wsign-compare,-Werror", false),
        ("__global__ void k() { int unused; }", "-Werror all-warnings", false),
    ];
    with_toolkits(&cases, |space, nvcc, &(code, flags, succeeds)| {
        let line = format!("{nvcc} {TWO_TARGETS} {flags} -c n.cu");
        let expected = Outcome::of(space.append("n.cu", &format!("{code}\n")), &line);
        assert_eq!(expected.status == Some(0), succeeds, "{line}\n{}", expected.stderr);
        assert!(!expected.stderr.is_empty());
        for _ in 0..2 {
            Outcome::of(space, &format!("fatcc {line}")).assert_equals(&expected, &line);
        }
        assert_eq!(passed_through(space), [""; 0], "{line}");
    });
}

#[test]
fn the_linked_and_stripped_program() {
    with_toolkits(&["-dc -dlto", "-dc", "-c"], |space, nvcc, &mode| {
        let link = if mode.contains("lto") { "-dlto" } else { "" };
        space.write("other.cu", "static __device__ int own;\n__global__ void other() { own = 1; }\n");
        for (launcher, program) in [("", "theirs"), ("fatcc", "ours")] {
            let nvcc = format!("{launcher} {nvcc} -arch=sm_80");
            for source in ["n.cu", "other.cu"] {
                space.run(&format!("{nvcc} -O2 {mode} {source}")).ok();
            }
            space.run(&format!("{nvcc} {link} -dlink n.o other.o -o link.o")).ok();
            let rest = "-Wl,--build-id=none,--unresolved-symbols=ignore-all -s";
            space.run(&format!("g++ n.o other.o link.o {rest} -o {program}")).ok();
        }
        space.assert_same("ours", "theirs");
    });
}

#[test]
fn nvccs_variables() {
    for (name, value) in [
        ("NVCC_APPEND_FLAGS", "-MD -ftz=true"),
        ("NVCC_PREPEND_FLAGS", "-fmad=false"),
        ("NVCC_CCBIN", "clang++-19"),
    ] {
        let (space, line) = (nvcc_space(), "nvcc -arch=sm_80 -c n.cu");
        let without = Outcome::of(&space, &format!("fatcc {line}"));
        assert!(is_transparent(&space.with(name, value), line).files != without.files, "{name}");
    }
}

#[test]
fn commands_that_run_whole_say_why() {
    let space = nvcc_space();

    for (args, reason) in [
        ("--version", "a flag for nvcc itself (--version)"),
        ("-arch=sm_80 -cubin -keep n.cu", "a flag for nvcc itself (--keep)"),
        ("-arch=sm_80 absent.o", "it compiles nothing"),
        ("--no-such-flag n.cu", "nvcc refuses the command"),
    ] {
        let line = format!("nvcc {args}");
        let [theirs, ours] = ["", "fatcc"].map(|launcher| Outcome::of(&space, &format!("{launcher} {line}")));
        assert_eq!((ours.status, ours.stderr, ours.stdout), (theirs.status, theirs.stderr, theirs.stdout));
        assert!(ours.files.keys().eq(theirs.files.keys()));
        assert_eq!(passed_through(&space), [format!("nvcc: {reason}")]);
    }
}

#[test]
fn a_toolkit_with_a_step_that_is_not_known() {
    let space = nvcc_space();
    let real = cuda12().join("bin/nvcc").display().to_string();
    let program = "#include <cstdio>\n#include <cstring>\n#include <unistd.h>\n\
        const char *signature = \"nvcc.profile\";\n\
        int main(int, char **args) { if (!strcmp(args[1], \"--dryrun\")) fputs(\"#$ polish n.ptx\\n\", stderr);\n\
        return execv(args[0] = (char *)REAL, args); }";
    space.write("new.cpp", program).run(&format!("g++ '-DREAL=\"{real}\"' new.cpp -o nvcc")).ok();
    is_transparent(&space, "./nvcc -arch=sm_80 -ptx n.cu");
    assert_eq!([space.counter("hits", "cicc"), space.counter("hits", "nvcc")], [0, 1]);
}

#[test]
fn fatcc_nvcc_runs_the_toolkits_nvcc() {
    let space = nvcc_space();
    let expected = Outcome::of(&space, "nvcc -arch=sm_80 -c n.cu");
    let line = "fatcc-nvcc -arch=sm_80 -c n.cu";
    let space = space.with("CUDA_PATH", cuda12());
    Outcome::of(&space, line).assert_equals(&expected, line);
    assert_eq!(space.counter("misses", "cicc"), 1);
    space.run("env FATCC_CODEGEN=gcc fatcc-nvcc -c n.cu").fails("expected clang or nvcc");
}

#[test]
fn files_as_people_save_and_name_them() {
    let space = nvcc_space();
    space.write("caf\u{e9} 1.cu", format!("\u{feff}{}", SOURCE.replace('\n', "\r\n")));
    std::fs::create_dir(space.path("t m p")).unwrap();
    let space = space.with("TMPDIR", "t m p");
    assert_eq!(is_transparent(&space, "nvcc -arch=sm_80 -MD -c 'caf\u{e9} 1.cu'").files.len(), 2);
    assert_eq!(passed_through(&space), [""; 0]);
}

#[test]
fn a_source_with_no_external_name_gets_an_id_of_its_own() {
    let space = nvcc_space();
    space.write("s.cu", "static __global__ void own() {}\nstatic int launch = (own<<<1, 1>>>(), 0);\n");
    for object in ["a.o", "b.o"] {
        space.fatcc(&format!("nvcc -arch=sm_80 -dc s.cu -o {object}")).ok();
    }
    space.fatcc("nvcc -arch=sm_80 -dc n.cu").ok();
    space.fatcc("nvcc -arch=sm_80 a.o b.o n.o -o program").ok();
}

#[test]
fn each_of_several_sources_is_compiled_by_itself() {
    let space = nvcc_space();
    space.write("other.cu", "#warning other\n__global__ void other() {}\n").write("h.cpp", "#warning host\n");
    let line = "nvcc -arch=sm_80 -c other.cu h.cpp n.cu";
    assert_eq!(is_transparent(&space, line).files.len(), 3);
    assert_eq!(compiles(&space), [3, 3, 0]);

    // nvcc stops at the first failure, and leaves the objects before it.
    assert_eq!(is_transparent(space.append("h.cpp", "broken\n"), line).files.len(), 1);
    compiles(&space);
    is_transparent(space.write("h.cpp", "int mended;\n"), line);
    assert_eq!(compiles(&space), [5, 1, 0]);
}

#[test]
fn one_source_to_a_program_under_threads() {
    for (flag, step) in [("--use_fast_math", "link"), ("-lineinfo", "nvcc")] {
        let space = &nvcc_space();
        let link = "-Xlinker --build-id=none,-s";
        let line = format!("nvcc -arch=sm_80 --threads=0 {flag} {link} n.cu -o program");
        assert_eq!(
            (is_transparent(space, &line).status, space.counter("hits", step)),
            (Some(0), 1),
            "{line}"
        );
    }
}

#[test]
fn a_compile_and_link() {
    with_toolkits(&["-x cu", "-rdc=true", "-shared -Xcompiler -fPIC -g"], |space, nvcc, flags| {
        let link = "-cudart none -Xlinker --build-id=none,--unresolved-symbols=ignore-all,-s";
        let line = format!("{nvcc} -arch=sm_80 {flags} {link} n.cu h.cpp -o program");
        let nvccs = is_transparent(space.write("h.cpp", "int h() { return 1; }\n"), &line);
        assert_eq!((nvccs.status, space.counter("hits", "link")), (Some(0), 1), "{line}\n{}", nvccs.stderr);
        assert_eq!(compiles(space), [2, 2, 0], "{line}");
        space.append("h.cpp", "int edited;\n").fatcc(&line).ok();
        assert_eq!(compiles(space), [1, 1, 0], "{line}");
    });
}

#[test]
fn commands_that_are_cached_whole() {
    let cases = [
        ("-MM -dc n.cu", "nvcc"),
        ("-dlink n.o -o link.o", "device link"),
        ("-M n.cu -o deps", "nvcc"),
        ("-dlink -dlto n.o -o link.o", "device link"),
        ("-E n.cu", "nvcc"),
    ];
    with_toolkits(&cases, |space, nvcc, &(flags, step)| {
        let compile =
            format!("{nvcc} -arch=sm_80 -dc n.cu {}", if flags.contains("lto") { "-dlto" } else { "" });
        let line = format!("{nvcc} -arch=sm_80 {flags}");
        for round in 1..=2 {
            space.append("values.h", &format!("__device__ int more{round};\n")).run(&compile).ok();
            let theirs = space.run(&line).ok().stdout;
            let images = || flags.contains("dlink").then(|| space.machine_code("link.o"));
            let expected = images();
            for _ in 0..2 {
                space.run("rm -f link.o").ok();
                assert!(space.fatcc(&line).ok().stdout == theirs && images() == expected, "{line}");
            }
            assert_eq!(
                [space.counter("misses", step), space.counter("hits", step)],
                [round; 2],
                "{line}\n{}",
                space.fatcc("cache stats").stdout
            );
        }
    });
}

#[test]
fn coverage_and_tile_code() {
    let tile = format!("{}/bin/nvcc -std=c++20 --enable-tile -arch=compute_90", cuda_newest().display());
    for (nvcc, side_file) in [("nvcc -arch=sm_80 -Xcompiler --coverage", "n.gcno"), (&tile, "n.o")] {
        let space = nvcc_space();
        for _ in 0..2 {
            space.run(&format!("rm -f {side_file}")).ok();
            space.fatcc(&format!("{nvcc} -c n.cu")).ok();
        }
        assert!(!space.read(side_file).is_empty());
        assert_eq!(compiles(&space), [1, 1, 0], "{nvcc}\n{}", space.fatcc("cache why").stdout);
    }
}
