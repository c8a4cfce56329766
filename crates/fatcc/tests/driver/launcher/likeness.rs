//! What could tell a launcher from its compiler, other than the code: terminals, permissions, signals and ids.

use std::os::unix::fs::MetadataExt;

use rustix::process::{Pid, Signal, kill_process};

use super::{Outcome, is_transparent, nvcc_space};
use crate::faults::eventually;
use crate::space::{HIP, Space};

#[test]
fn messages_on_a_terminal_and_off_it() {
    let space = nvcc_space().with("TERM", "xterm");
    let careless = "bool less(int a, unsigned b) { int unused; return a < b; }\n";
    space.write("a.cpp", careless).append("n.cu", careless);
    for line in [
        "g++ -Wall -Wextra -fdiagnostics-color=auto -c a.cpp",
        "clang++-19 -Wall -c a.cpp",
        "nvcc -arch=sm_80 -Xcompiler -Wall -c n.cu",
    ] {
        let on_terminal =
            |launcher: &str| Outcome::of(&space, &format!("script -qec '{launcher} {line}' /dev/null"));
        let expected = on_terminal("");
        assert!(expected.stdout.contains("\x1b[0"), "{}", expected.stdout);
        on_terminal("fatcc").assert_equals(&expected, line);
        assert!(!is_transparent(&space, line).stderr.contains('\x1b'));
        on_terminal("fatcc").assert_equals(&expected, line);
    }
}

#[test]
fn an_output_gets_its_folders_default_acl() {
    let space = nvcc_space();
    space.write("a.c", "int a;\n").write("out/.keep", "").run("setfacl -d -m u:65534:rw out").ok();
    for line in
        ["gcc -c a.c".to_owned(), "nvcc -arch=sm_80 -c n.cu".to_owned(), format!("clang++-19 {HIP} -c k.cu")]
    {
        let rights = ["", "fatcc", "fatcc"].map(|launcher| {
            space
                .run(&format!(
                    "sh -c 'umask 077; {launcher} {line} -o out/a.o && getfacl out/a.o && rm out/a.o'"
                ))
                .ok()
                .stdout
        });
        assert!(
            rights[0].contains("nobody") && rights.iter().all(|other| *other == rights[0]),
            "{line}: {rights:?}"
        );
    }
}

#[test]
fn a_file_that_is_written_into_keeps_its_inode() {
    let space = nvcc_space();
    for line in ["gcc -S -x c++ values.h -o out", "nvcc -arch=sm_80 -ptx n.cu -o out"] {
        let inode = space.write("out", "old").path("out").metadata().unwrap().ino();
        space.run("ln -f out other").ok();
        (0..3).for_each(|_| _ = space.write("out", "old").fatcc(line).ok());
        assert!(
            space.path("out").metadata().unwrap().ino() == inode && space.text("other") != "old",
            "{line}"
        );
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let space = Space::new();
    space.write("a.c", "#include \"pipe\"\n").run("mkfifo pipe").ok();
    let mut child = space.command("env --ignore-signal=INT,TERM fatcc gcc -c a.c").spawn().unwrap();
    // This waits until the compiler reads the other end.
    let pipe = std::fs::File::create(space.path("pipe")).unwrap();
    [Signal::INT, Signal::TERM]
        .into_iter()
        .for_each(|signal| kill_process(Pid::from_child(&child), signal).unwrap());
    std::thread::sleep(std::time::Duration::from_millis(200));
    drop(pipe);
    eventually("it ends", || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success() && space.path("a.o").exists());
    assert_eq!(space.counter("not_cached", "it uses a device, a pipe or an unreadable file"), 1);
}

#[test]
fn an_interrupt_leaves_an_object_that_was_not_touched() {
    for signal in [Signal::INT, Signal::HUP] {
        let space = Space::new();
        space.write("a.c", "#include \"pipe\"\n").write("a.o", "old").run("mkfifo pipe").ok();
        let mut child = space.command("env --default-signal fatcc gcc -c a.c -o a.o").spawn().unwrap();
        let _being_read = std::fs::File::create(space.path("pipe")).unwrap();
        crate::faults::assert_dies_of(&mut child, signal);
        assert_eq!(space.text("a.o"), "old");
    }
}

#[test]
fn side_files_come_back_with_a_hit() {
    let space = Space::new();
    space.write("a.c", "int f(int x) { return x ? 1 : 2; }\n").write("b.c", "int b;\n");
    for (line, files) in [
        ("gcc --coverage -frandom-seed=1 -fstack-usage -c a.c", 3),
        ("gcc -g -gsplit-dwarf -MD -c a.c b.c", 6),
        ("clang-19 -g -gsplit-dwarf -grecord-command-line -c a.c", 2),
        ("gcc -save-temps -c a.c", 3),
    ] {
        space.fatcc("cache stats --zero").ok();
        assert_eq!(
            (is_transparent(&space, line).files.len(), space.counter("hits", "C or C++")),
            (files, 1),
            "{line}"
        );
    }
}

#[test]
fn another_name_for_the_output_hits_only_if_it_leaves_no_trace() {
    let space = Space::new();
    space.write("a.c", "int f(int x) { return x ? 1 : 2; }\n");
    for (flags, misses) in [
        ("-O2 -g", 1),
        ("-MD", 2),
        ("-fprofile-generate -frandom-seed=1", 2),
        ("-fprofile-use -w", 2),
        ("-flto -frandom-seed=1", 2),
    ] {
        space.fatcc("cache stats --zero").ok();
        ["a.o", "b.o"]
            .iter()
            .for_each(|output| _ = is_transparent(&space, &format!("gcc {flags} -c a.c -o {output}")));
        assert_eq!(space.counter("misses", "C or C++"), misses, "{flags}");
    }
}

#[test]
fn two_compiles_of_one_source_get_two_ids() {
    let space = nvcc_space();
    space.write("v.cu", "namespace { template <class T> __global__ void scale(T *p) { *p /= p[1]; } }\nstatic int launch = (scale<<<1, 1>>>((float *)0), 0);\n");
    let id = |flags: &str| {
        space.fatcc(&format!("nvcc -arch=sm_80 {flags} v.cu")).ok();
        let text = space.text(flags.rsplit(' ').next().unwrap());
        text[text.find("_GLOBAL__N__").unwrap()..].split("scale").next().unwrap().to_owned()
    };
    for mode in ["-c", "-ptx"] {
        let ids =
            ["-o a", "--use_fast_math -o a", "-o b", "-o a"].map(|flags| id(&format!("{mode} {flags}")));
        assert!(ids[0] != ids[1] && ids[0] != ids[2] && ids[1] != ids[2] && ids[0] == ids[3], "{ids:?}");
    }

    space.write("s.hip", "static __attribute__((device, used)) int counter = 1;\n");
    for output in ["a.o", "b.o"] {
        space
            .fatcc(&format!("clang++-19 {HIP} -ffile-prefix-map={}=. -c s.hip -o {output}", space.root()))
            .ok();
    }
    space.run("ld -r a.o b.o -o both.o").ok();
}

#[test]
fn the_depfile_of_a_second_checkout_is_the_compilers() {
    for compiler in ["gcc", "clang-19"] {
        let space = Space::new();
        for checkout in
            ["a", "with space", "with$dollar#and a name that is long enough to move the breaks of its lines"]
        {
            let root = space
                .write(&format!("{checkout}/a.c"), "#include \"n.h\"\n#include <stddef.h>\n")
                .write(&format!("{checkout}/n.h"), "")
                .path(checkout);
            let depfiles = [&[compiler][..], &["fatcc", compiler]].map(|start| {
                let mut command = space.command(&start.join(" "));
                command
                    .arg(format!("-ffile-prefix-map={}=.", root.display()))
                    .args(["-MD", "-MP", "-c"])
                    .arg(root.join("a.c"));
                crate::space::Ran::of(command.current_dir(&root)).ok();
                space.text(&format!("{checkout}/a.d"))
            });
            assert_eq!(depfiles[0], depfiles[1]);
        }
        assert_eq!(space.counter("hits", "C or C++"), 2, "{compiler}");
    }
}

#[test]
fn openmp_names_a_region_after_the_inode_of_its_file() {
    let (space, line) = (Space::new(), "clang-22 -fopenmp --offload-arch=gfx90a -nogpulib -c a.c");
    space.write("a.c", "#include \"h.h\"\n").write("h.h", "void f() {\n#pragma omp target\n{}\n}\n");
    let before = is_transparent(&space, line);
    space.run("sh -c 'mv h.h old.h; cp -p old.h h.h'").ok();
    assert!(is_transparent(&space, line).files != before.files);
    assert_eq!(space.counter("hits", "C or C++"), 2);
}

#[test]
fn many_folders_of_headers() {
    let space = Space::new();
    let flags = String::from_iter((0..40).map(|number| format!(" -Ifolder{number}")));
    for number in 0..40 {
        space
            .write(&format!("folder{number}/h{number}.h"), "")
            .write("a.c", String::from_iter((0..=number).map(|number| format!("#include <h{number}.h>\n"))));
    }
    for compiler in ["gcc", "clang-19"] {
        let line = format!("{compiler}{flags} -c a.c");
        let before = is_transparent(&space, &line);
        assert!(is_transparent(space.write("folder3/h30.h", "int shadows;\n"), &line).files != before.files);
        std::fs::remove_file(space.path("folder3/h30.h")).unwrap();
    }
    assert_eq!(space.counter("hits", "C or C++"), 4);
}
