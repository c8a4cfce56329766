//! A result serves a compile in another folder, or with other macros, only where the plain compiler gives the same.

use super::{Outcome, compiles, nvcc_space};
use crate::space::Space;

/// Builds with each set of flags, and returns whether the second was a hit. Its files must be the plain compiler's.
#[track_caller]
fn second_hits(space: &Space, compiler: &str, flags: [&str; 2], outputs: &[&str]) -> bool {
    space.fatcc(&format!("{compiler} {}", flags[0])).ok();
    compiles(space);
    let ours = space.fatcc(&format!("{compiler} {}", flags[1])).ok();
    let is_hit = compiles(space) == [1, 0, 0];
    let files = Vec::from_iter(outputs.iter().map(|name| space.read(name)));
    assert_eq!(space.run(&format!("{compiler} {}", flags[1])).ok().stderr, ours.stderr);
    assert!(files == Vec::from_iter(outputs.iter().map(|name| space.read(name))), "{compiler} {flags:?}");
    is_hit
}

#[test]
fn other_macros() {
    let cases = [
        ("int f() { return 1; }", true),
        ("#include <vector>\n#ifdef V\nstd::vector<int> v;\n#endif", true),
        ("int f() { return V; }", false),
        ("#define JOIN(a, b) a##b\nint f() { return JOIN(, V); }", false),
        ("#pragma pack(V)\nstruct S { char c; long l; }; int f() { return sizeof(S); }", false),
        ("#if V == 2\n#warning two\n#endif", false),
        ("#if V == 2\n#include \"empty.h\"\n#endif", false),
    ];
    for (compiler, (source, hits)) in
        ["g++", "clang++-19"].into_iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let space = Space::new();
        space.write("a.cpp", format!("{source}\n")).write("empty.h", "");
        let flags = ["-DV=1 -O1 -MD -c a.cpp", "-D V=2 -O1 -MD -c a.cpp"];
        assert_eq!(second_hits(&space, compiler, flags, &["a.o", "a.d"]), hits, "{compiler}: {source}");
    }
}

#[test]
fn what_the_text_does_not_show() {
    let hashed = "template <class T> constexpr unsigned id() { unsigned h = 0; for (char c : __PRETTY_FUNCTION__) h = h * 31 + c; return h; }\n\
        unsigned f() { auto l = [] {}; constexpr unsigned v = id<decltype(l)>(); return v; }";
    let cases = [
        (
            "g++",
            "#if __has_include(<h.h>)\n#include <h.h>\n#endif",
            ["-IROOT/p ROOT/p/a.cpp", "-IROOT/empty ROOT/p/a.cpp"],
        ),
        ("g++ -Wall -isystem p", "#include <h.h>", ["-IROOT/p p/a.cpp", "-IROOT/q p/a.cpp"]),
        ("clang++-19 -O2", hashed, ["ROOT/p/a.cpp", "ROOT/q/a.cpp"]),
        ("clang++-19 -Wall", "int f(int x) { return x == x; }", ["-Dx=x p/a.cpp", "p/a.cpp"]),
    ];
    for (compiler, source, flags) in cases {
        let space = Space::new();
        for folder in ["p", "q"] {
            space
                .write(&format!("{folder}/a.cpp"), format!("{source}\n"))
                .write(&format!("{folder}/h.h"), "void h() { int unused; }\n");
        }
        let [one, other] = flags.map(|flags| flags.replace("ROOT", &space.write("empty/.keep", "").root()));
        assert!(!second_hits(&space, &format!("{compiler} -c"), [&one, &other], &["a.o"]), "{source}");
    }
}

#[test]
fn a_macro_that_nvcc_does_not_use_costs_only_the_preprocessor() {
    let space = nvcc_space();
    for version in [1, 2] {
        compiles(&space);
        space.fatcc(&format!("nvcc -arch=sm_80 -DVERSION={version} -c n.cu")).ok();
    }
    assert_eq!(compiles(&space), [1, 0, 0]);
}

/// Two folders with one source and header, and the flags for each.
fn two_folders(space: &Space, source: &str, header: [&str; 2], flags: &str) -> [String; 2] {
    [("one", header[0]), ("another", header[1])].map(|(folder, header)| {
        space
            .write(&format!("{folder}/include/h.h"), header)
            .write(&format!("{folder}/s.cu"), format!("#include <h.h>\n{source}\n"));
        format!("-I{0}/include {flags} {0}/s.cu", space.path(folder).display())
    })
}

#[test]
fn other_folders_under_gcc_and_clang() {
    let (same, plain) = (["#define N 1\n"; 2], "-O1");
    let cases = [
        ("int f() { return N; }", same, plain, true),
        ("int f() { return N; }", ["#define N 1\n", "#define N 2\n"], plain, false),
        ("int f() { return N; }", same, "-g", false),
        ("const char *f() { return __FILE__; }", same, plain, false),
        ("int f() { return sizeof __FILE__; }", same, plain, false),
        ("int f() { return __builtin_strlen(__builtin_FILE()); }", same, plain, false),
        ("int f() { int unused; return N; }", same, "-Wall", false),
    ];
    for (compiler, (source, header, flags, hits)) in
        ["g++", "clang++-19"].into_iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let space = Space::new();
        let [one, other] = two_folders(&space, source, header, &format!("{flags} -MD -o s.o -x c++ -c"));
        assert_eq!(
            second_hits(&space, compiler, [&one, &other], &["s.o", "s.d"]),
            hits,
            "{compiler} {flags}: {source}"
        );
    }
}

#[test]
fn the_first_folder_may_be_gone_and_the_second_may_have_more() {
    for (has_more, hits) in [(false, true), (true, false)] {
        let space = Space::new();
        let source = "#if __has_include(<more.h>)\nint more;\n#endif\nint f() { return N; }";
        let [one, other] = two_folders(&space, source, ["#define N 1\n"; 2], "-o s.o -x c++ -c");
        space.fatcc(&format!("g++ {}", one.replace("s.o", "one/s.o"))).ok();
        space.run("rm -r one").ok();
        space.write(if has_more { "another/include/more.h" } else { "another/more.h" }, "");
        compiles(&space);
        space.fatcc(&format!("g++ {other}")).ok();
        assert_eq!(compiles(&space)[0] == 1, hits);
    }
}

#[test]
fn other_folders_under_nvcc() {
    let cases = [
        ("__global__ void k(int *p) { *p = N; }", "", true),
        ("__global__ void k(int *p) { *p = N; }", "-lineinfo", false),
        ("namespace { __global__ void k() {} }\nvoid f() { k<<<1, 1>>>(); }", "", false),
        ("__global__ void k(int *p) { *p = sizeof __FILE__; }", "", false),
        ("__global__ void k(int *p) { *p = __builtin_FILE()[17]; }", "", false),
        ("__global__ void k() { int unused; }", "", false),
    ];
    for (source, flags, hits) in cases {
        let space = nvcc_space();
        let [one, other] =
            two_folders(&space, source, ["#define N 1\n"; 2], &format!("{flags} -arch=sm_80 -ptx"));
        assert_eq!(second_hits(&space, "nvcc", [&one, &other], &["s.ptx"]), hits, "{flags}: {source}");
    }
}

#[test]
fn an_edit_inside_a_kernel_runs_no_host_compiler() {
    let cases = [
        ("", "*p = 2;", true),
        ("", "\n\n*p = 2;\n", true),
        ("int line() { return __LINE__; }", "\n*p = 2;", false),
        (
            "int line(int at = __builtin_LINE()) { return at; } int f() { return line(); }",
            "\n\n*p = 2;",
            false,
        ),
        ("int f() {}", "*p = 2;", false),
        (
            "template <class F> const char *name(F) { return __PRETTY_FUNCTION__; } auto clang() { return name([] {}); }",
            "\n*p = 2;",
            false,
        ),
    ];
    for (host_code, body, is_skipped) in cases {
        let host = if host_code.contains("clang") { "clang++-19" } else { "g++" };
        let (space, line) = (nvcc_space(), &format!("nvcc -ccbin {host} -arch=sm_80 -c e.cu"));
        let source = |body: &str| {
            format!("__global__ void k(int *p) {{ {body} }}\nvoid run() {{ k<<<1, 1>>>(0); }}\n{host_code}\n")
        };
        space.write("e.cu", source("*p = 1;")).fatcc(line).ok();
        let expected = Outcome::of(space.write("e.cu", source(body)), &format!("{line} -o x.o"));
        Outcome::of(&space, &format!("fatcc {line} -o x.o")).assert_equals(&expected, line);
        assert_eq!(space.counter("hits", "host compile") == 1, is_skipped, "{host_code} {body:?}");
    }
}

#[test]
fn a_probe_in_a_new_folder_runs_no_cicc() {
    let space = nvcc_space();
    for (folder, ciccs) in [("one", 1), ("other", 0)] {
        space.write(&format!("{folder}/probe.cu"), "int main() { return 0; }\n");
        let line = format!("nvcc -arch=sm_80 -c {folder}/probe.cu");
        let expected = Outcome::of(&space, &line);
        let compile = || {
            let (ran, work) = space.traced(&line);
            assert_eq!(work.count("cicc"), ciccs);
            ran
        };
        Outcome::of_action(&space, &line, compile).assert_equals(&expected, &line);
    }
}

#[test]
fn a_new_module_id_runs_the_host_compiler_only_if_the_code_has_it() {
    for (scope, compiles) in [("namespace named", 0), ("namespace", 1)] {
        let space = nvcc_space();
        let host_compiles = |value: u32| {
            let kernel = format!("template <class T> __global__ void k(T *p) {{ *p = {value}; }}");
            space.write("k.cu", format!("{scope} {{ {kernel}\ntemplate __global__ void k(int *); }}\n"));
            space.work("nvcc -arch=sm_80 -c k.cu").count("host compile")
        };
        assert_eq!([1, 2].map(host_compiles), [1, compiles], "{scope}");
    }
}
