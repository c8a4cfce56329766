//! Scripts, programs and links in front of a compiler.

use fatcc_testkit::cuda12;

use super::{Outcome, is_transparent, nvcc_space, passed_through};
use crate::space::{FATCC, Space};

const STEP: &str = "C or C++";

#[test]
fn a_wrapper_runs_every_time_and_its_compiler_once() {
    let space = Space::new();
    space.write("a.c", "int a = VALUE;\n");
    let python = "#!/usr/bin/python3\nimport os, subprocess, sys\nopen('.tmp/log', 'a').write('ran\\n')\n\
        sys.exit(subprocess.call(['gcc', '-DVALUE=' + os.environ['VALUE']] + sys.argv[1:]))\n";
    space.write("in-python", python).run("chmod +x in-python").ok();
    space.script("in-shell", "echo ran >> .tmp/log; gcc -DVALUE=$VALUE \"$@\" && strip -g a.o && echo after");
    space.script("around-another", "cd . && exec env nice ./in-shell \"$@\"");
    for wrapper in ["./in-python", "./in-shell", "./around-another"] {
        space.write(".tmp/log", "").fatcc("cache clear").ok();
        for value in [1, 2, 1] {
            let [theirs, ours] = ["", "fatcc"].map(|launcher| {
                Outcome::of(&space, &format!("env VALUE={value} {launcher} {wrapper} -g -c a.c"))
            });
            ours.assert_equals(&theirs, wrapper);
        }
        let counts = (
            space.text(".tmp/log").lines().count(),
            space.counter("misses", STEP),
            space.counter("hits", STEP),
        );
        assert_eq!(counts, (6, 2, 1), "{wrapper}");
    }
}

#[test]
fn one_in_front_of_nvcc_or_of_its_host_compiler() {
    let space = nvcc_space();
    space.script(
        "nvcc_wrapper",
        &format!("exec {}/bin/nvcc -arch=sm_80 $(cat .tmp/flags) \"$@\"", cuda12().display()),
    );
    space.script(
        "host",
        "case \" $* \" in *' -v '*) exec g++ \"$@\";; esac\nexec g++ $(cat .tmp/flags) \"$@\"",
    );
    space.append("n.cu", "int added = ADDED;\n");
    for command in ["./nvcc_wrapper", "nvcc -arch=sm_80 -ccbin ./host"] {
        space.fatcc("cache clear").ok();
        let objects = [1, 2].map(|value| {
            is_transparent(
                space.write(".tmp/flags", format!("-DADDED={value}")),
                &format!("{command} -c n.cu"),
            )
            .files
        });
        assert!(objects[0] != objects[1]);
        let counts = ["preprocess", "cicc", "host compile"]
            .map(|step| [space.counter("misses", step), space.counter("hits", step)]);
        assert_eq!(counts, [[4, 4], [2, 2], [2, 2]], "{command}");
    }
}

#[test]
fn a_link_stands_for_the_next_compiler_of_its_name() {
    let space = nvcc_space();
    space.write("a.c", "#ifdef __clang__\n#error\n#endif\nint a;\n").write("links/.keep", "");
    ["nvcc", "gcc", "g++"].iter().for_each(|name| _ = space.run(&format!("ln -s {FATCC} links/{name}")).ok());
    for line in [
        "gcc -c a.c",
        "g++ -c a.c",
        "nvcc -arch=sm_80 -c n.cu",
        "nvcc --version",
        "fatcc gcc -c a.c",
        "links/gcc -c a.c",
    ] {
        let expected = Outcome::of(&space, line.trim_start_matches("fatcc ").trim_start_matches("links/"));
        (0..2).for_each(|_| {
            Outcome::of(&space, &format!("sh -c 'PATH=$PWD/links:$PATH {line}'"))
                .assert_equals(&expected, line)
        });
    }
    assert_eq!(
        [space.counter("misses", STEP), space.counter("hits", STEP), space.counter("hits", "cicc")],
        [2, 6, 1]
    );
    assert_eq!(passed_through(&space), ["nvcc: a flag for nvcc itself (--version)"]);
    space.run("env PATH=links links/gcc -c a.c").fails("cannot find the compiler");
}

#[test]
fn one_that_starts_fatcc_does_not_loop() {
    let space = Space::new();
    space.write("bin/.keep", "").script("bin/gcc", "exec fatcc gcc \"$@\"");
    space.run("sh -c 'PATH=$PWD/bin:$PATH gcc --version'").fails("start each other without end");
}

#[test]
fn a_script_that_the_driver_starts_may_read_anything() {
    let space = Space::new();
    space
        .write("a.c", "int a;\n")
        .write("bin/.keep", "")
        .script("bin/as", "exec /usr/bin/as --defsym mark=$MARK \"$@\"");
    let objects =
        ["1", "2"].map(|mark| Outcome::of(&space, &format!("env MARK={mark} fatcc gcc -Bbin -c a.c")).files);
    assert!(objects[0] != objects[1]);
    assert_eq!(space.counter("not_cached", "a script, plugin or specs file may read any variable"), 2);
}

#[test]
fn links_to_ccache_and_to_fatcc_share_a_path() {
    let space = Space::new();
    space.write("a.c", "int a;\n").write("ours/.keep", "").write("theirs/.keep", "");
    space.run(&format!("ln -s {FATCC} ours/gcc")).ok();
    space.run(&format!("ln -s {} theirs/gcc", fatcc_testkit::installed("tools/bin/ccache").display())).ok();
    for path in ["$PWD/ours:$PWD/theirs", "$PWD/theirs:$PWD/ours"] {
        let line = format!("sh -c 'PATH={path}:$PATH gcc -c a.c'");
        Outcome::of(&space, &line).assert_equals(&Outcome::of(&space, "gcc -c a.c"), &line);
    }
}
