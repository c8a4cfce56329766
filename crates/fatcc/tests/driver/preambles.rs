//! Shared preambles are used, and cannot be seen.

use crate::space::{CUDA, HIP, Space};

/// Text that makes a header large enough to be worth precompiling.
pub fn ballast() -> String {
    "// ballast\n".repeat(30_000)
}

/// Two sources that begin with `top`, in a build, so that the first is compiled with a preamble.
pub fn sharing(top: &str, common: &str, code: &str) -> Space {
    let space = Space::new().with_clang(19).with("MAKELEVEL", "1").with("FATCC_PREAMBLE", "project");
    space.write("common.h", format!("#pragma once\n#include \"bare.h\"\n{common}\n{}", ballast()));
    space.write("k.cu", format!("{top}\n{code}\n")).write("sibling.cu", format!("{top}\n"));
    space
}

/// Checks the object against clang's, and the messages and depfile against a compile with no preamble.
/// Returns how many of the three passes used one.
#[track_caller]
fn is_invisible(space: &Space, flags: &str) -> u64 {
    let before = space.counter("preambles", "used");
    let args = format!("{HIP} {flags} -cuid=unit -MD -c k.cu -o ours.o");
    let seen = |variables: &str| {
        let ran = space.run(&format!("env {variables} fatcc --offload-jobs=1 {args}"));
        (ran.code, ran.stderr, std::fs::read_to_string(space.path("ours.d")).ok())
    };
    let (plain, ours) = (seen("FATCC_CACHE=off"), seen(""));
    assert_eq!(ours, plain);
    if ours.0 == Some(0) {
        space.clang(19, &format!("{HIP} {flags} -cuid=unit -c k.cu -o clang.o")).ok();
        space.assert_same("ours.o", "clang.o");
    }
    space.counter("preambles", "used") - before
}

pub const COMMON: &str = "#include \"common.h\"";
const USES_F: &str = "__global__ void k(int *p) { *p = f(); }\nint h() { return f(); }";
const F: &str = "inline __host__ __device__ int f() { return __COUNTER__ + __LINE__; }";

/// Real headers, which two sources begin with.
fn with_system_headers(top: &str) -> Space {
    let space = Space::new().with_clang(22).with("MAKELEVEL", "1");
    space.write(
        "own.h",
        "#pragma once\n#include <cstdint>\ninline int own() { return 1; }\n#include <vector>\n",
    );
    space.write("k.cu", format!("{top}\n__global__ void k() {{}}\n")).write("sibling.cu", top);
    space
}

#[test]
fn by_default_it_holds_only_the_toolchains_headers() {
    let held = |top: &str, flags: &str| {
        let space = with_system_headers(top);
        space.write("shadow/stdint.h", "#include_next <stdint.h>\n");
        space.like_clang(22, &format!("--offload-arch=sm_80 --cuda-host-only {flags} k.cu"));
        let precompiled = space.run("grep -rl CPCH .cache").stdout;
        ["own.h", "cuda_fp16.h", "stl_vector.h"]
            .map(|name| precompiled.lines().any(|file| space.text(file).contains(name)))
    };
    assert_eq!(
        held("#include <cuda_fp16.h>\n#include \"own.h\"\n#include <vector>", ""),
        [false, true, false]
    );
    assert_eq!(held("#define OWN\n#include <cuda_fp16.h>", ""), [false; 3]);
    assert_eq!(held("#include <cuda_fp16.h>", "-include own.h"), [false; 3]);
    assert_eq!(held("#include <cuda_fp16.h>", "-Ishadow"), [false; 3]);
}

#[test]
fn ordinary_host_code_does_not_set_it_aside() {
    let space = with_system_headers("#include \"own.h\"");
    space.append("k.cu", "#include <memory>\nauto shared() { return std::make_shared<int>(); }\n");
    space.like_clang(22, "--offload-arch=sm_80 --cuda-host-only k.cu");
    assert_eq!(space.counter("preambles", "used"), 1);
}

#[test]
fn those_are_probed_once_whatever_the_folders() {
    let first = with_system_headers("#include <vector>");
    let second = with_system_headers("#include <vector>").with("FATCC_CACHE_DIR", first.path(".cache"));
    let work = [(&first, "-Ione"), (&second, "-Itwo")].map(|(space, flag)| {
        space.like_clang(22, &format!("--offload-arch=sm_80 --cuda-host-only {flag} k.cu"))
    });
    assert!(work[0].count("probe") > 0);
    assert_eq!([work[1].count("probe"), work[1].count("preamble")], [0, 1]);
}

#[test]
fn a_result_with_the_projects_headers_in_it_is_not_served_by_default() {
    let common = "template <class T> concept Shown = requires(T t) { show(t); };\nstruct Point {};\nconstexpr bool early = Shown<Point>;";
    let space = sharing(COMMON, common, "void show(Point);\nbool late = Shown<Point>;").with_clang(22);
    let args = format!("{CUDA} -std=c++20 k.cu");
    space.fatcc(&format!("{args} -cuid=unit -c")).ok();
    space.with("FATCC_PREAMBLE", "on").like_clang(22, &args);
}

#[test]
fn choosing_one_takes_memory_in_proportion_to_the_source() {
    for mode in ["on", "project"] {
        let space = Space::new().with_clang(19).with("MAKELEVEL", "1").with("FATCC_PREAMBLE", mode);
        let includes = (0..3000).map(|number| {
            space.write(&format!("h{number}.h"), "#pragma once\n");
            format!("#include <h{number}.h>\n")
        });
        space
            .write("all.h", String::from_iter(includes))
            .write("k.cu", "#include <all.h>\n")
            .run("truncate -s 2G weights.cu")
            .ok();
        space.run(&format!("prlimit --data=400000000 fatcc {HIP} --offload-host-only -I. -c k.cu")).ok();
    }
}

#[test]
fn nested_includes_are_shared_and_built_once() {
    let space = sharing("#include \"k.h\"", F, USES_F);
    space.write("k.h", "#ifndef K_H\n#define K_H\n#include \"common.h\"\nint h();\n#endif\n");
    space
        .write("sibling.h", "#pragma once\n#include \"common.h\"\nint g();\n")
        .write("sibling.cu", "#include \"sibling.h\"\n");
    assert_eq!(is_invisible(&space, "-O2"), 3);
    assert_eq!(space.work(&format!("{HIP} -O2 -c sibling.cu")).count("preamble"), 0);
    assert_eq!((space.counter("preambles", "built"), space.counter("preambles", "used")), (3, 6));
}

#[test]
fn one_preamble_serves_two_spellings_only_if_they_come_to_the_same() {
    for (common, opening, built) in [
        (F.to_owned(), "#include \"bare.h\"", 3),
        (format!("#include \"first.h\"\n{F}"), "#include \"bare.h\"\n#include \"first.h\"", 3),
        // The same headers, read in another order.
        (format!("#define LATE\n#include \"first.h\"\n{F}"), "#include \"bare.h\"\n#include \"first.h\"", 6),
    ] {
        let space = sharing(&format!("{opening}\n{COMMON}"), &common, USES_F);
        space.write("first.h", "#pragma once\n#ifdef LATE\nint late;\n#else\nint early;\n#endif\n");
        space.write("sibling.cu", COMMON).write("another.cu", COMMON);
        space.fatcc(&format!("{HIP} -O2 -c sibling.cu")).ok();
        assert_eq!(space.counter("preambles", "built"), 3);
        assert_eq!(is_invisible(&space, "-O2"), 3, "{common}");
        assert_eq!(space.counter("preambles", "built"), built, "{common}");
    }
}

#[test]
fn an_eager_preamble_can_miss_an_overload_which_verifying_shows() {
    let common = "namespace n { struct S {}; template <class T> __host__ __device__ int pick(T) { return 1; } }\n\
                  template <class T> __host__ __device__ int call(T t) { return pick(t); }\n\
                  inline __host__ __device__ int f() { return call(n::S()); }";
    let overload = "namespace n { __host__ __device__ int pick(S) { return 2; } }";
    let eager = |space: &Space, more: &str| {
        space
            .run(&format!("env FATCC_PREAMBLE=eager {more} fatcc {HIP} -O2 -cuid=unit -c k.cu -o eager.o"))
            .ok()
    };
    let space = sharing(COMMON, common, USES_F);
    eager(&space, "");
    assert_eq!((space.counter("preambles", "used"), is_invisible(&space, "-O2")), (3, 3));
    assert_eq!(space.machine_code("eager.o"), space.machine_code("clang.o"));

    space.append("k.cu", overload);
    eager(&space, "");
    is_invisible(&space, "-O2");
    assert!(space.machine_code("eager.o") != space.machine_code("clang.o"));
    eager(&space, "FATCC_VERIFY=100").says("warning: ");
    space.assert_same("eager.o", "clang.o");
}

#[test]
fn a_lone_compile_builds_none_until_it_is_repeated() {
    let space = Space::new().with("FATCC_PREAMBLE", "project");
    space.append("bare.h", &ballast());
    let preambles = || space.append("k.cu", "// edited\n").work(&format!("{CUDA} -c k.cu")).count("survey");
    assert_eq!([preambles(), preambles(), preambles()], [0, 3, 0]);
    space.append("k.cu", "\n").run(&format!("env FATCC_PREAMBLE=off fatcc {CUDA} -c k.cu")).ok();
    assert_eq!(space.counter("preambles", "used"), 6);
}

#[test]
fn concurrent_processes_build_each_once() {
    let space = sharing(COMMON, F, "").with("FATCC_JOBS", "8");
    let children: Vec<_> = (0..4)
        .map(|number| {
            space.write(&format!("u{number}.cu"), COMMON).command(&format!("fatcc {HIP} -c u{number}.cu"))
        })
        .collect();
    let children: Vec<_> = children.into_iter().map(|mut command| command.spawn().unwrap()).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!((space.counter("preambles", "built"), space.counter("preambles", "used")), (3, 12));
}

#[test]
fn macros_conditions_forced_and_unguarded_headers() {
    let top = "#define N 4\n#ifdef __HIP__\n#include \"common.h\"\n#endif\n#include \"again.h\"\n#undef N\n#define N 5\n#include \"again.h\"";
    let space = sharing(
        top,
        &format!("{F}\n#undef GONE"),
        &format!("{USES_F}\n#ifdef GONE\n#error\n#endif\nint sum = v4 + v5 + forced + __COUNTER__;"),
    );
    space
        .write("again.h", "#define JOIN(a, b) a##b\n#define NAME(n) JOIN(v, n)\nint NAME(N) = N;\n")
        .write("forced.h", "int forced = 1;\n");
    assert_eq!(is_invisible(&space, "-DGONE -include forced.h"), 3);
}

#[test]
fn a_headers_warnings() {
    let space = sharing(
        "// A comment.\n#include \"k.h\"",
        "inline int early() { int unused; }\ntemplate <class T> int late() { return 1 / T(0); }",
        "int h() { return late<int>(); }",
    );
    space.write("k.h", "#pragma once\n\n#include \"common.h\"\n").write("sibling.cu", COMMON);
    assert_eq!(is_invisible(&space, "-Wall"), 3);
    assert_eq!(is_invisible(&space, "-Wall -Werror"), 0);
}

#[test]
fn errors_that_clang_defers_are_not_lost() {
    let common = "int on_host();\ninline __device__ int on_device() { return 1; }\n\
                  inline __host__ __device__ int calls_host() { return on_host(); }\ninline __host__ __device__ int calls_device() { return on_device(); }";
    for code in [
        "__global__ void k(int *p) { if (0 * *p) *p = calls_host(); }",
        "int h() { return calls_device(); }",
        "int broken(",
    ] {
        let space = sharing(COMMON, common, code);
        is_invisible(&space, "-O2");
        assert!(space.counter("preambles", "built") > 0 && !space.path("ours.o").exists(), "{code}");
    }
}

#[test]
fn what_a_precompiled_header_would_change() {
    for (common, code) in [
        ("inline const char *base() { return __BASE_FILE__; }", "const char *h() { return base(); }"),
        ("#pragma GCC visibility push(hidden)", "int hidden;\n#pragma GCC visibility pop"),
        ("#define M 1\n#pragma push_macro(\"M\")\n#undef M", "#pragma pop_macro(\"M\")\nint m = M;"),
        ("namespace open {", "int inside; }"),
        ("_Pragma(\"GCC visibility push(hidden)\")", "int hidden;"),
        (
            "inline __host__ __device__ auto at(const char *f = __builtin_FILE()) { return f; }\ntemplate <int> __host__ __device__ auto name() { return at(); }",
            "__global__ void k(const char **p) { *p = name<0>(); }\nauto h = name<1>();",
        ),
    ] {
        let space = sharing(COMMON, common, code);
        for flags in [String::new(), format!("-ffile-prefix-map={}=/src", space.root())] {
            assert_eq!(is_invisible(&space, &flags), 0, "{common}");
        }
    }
}

#[test]
fn a_headers_variables_are_initialised_before_the_sources() {
    let declared = "extern int n; extern thread_local int t; int next(); __attribute__((pure)) int peek();\n\
                    struct S { int v; }; struct D { int v; ~D(); }; extern S s;";
    for (variable, passes_with_preamble) in [
        ("static int a = n;", 2),
        ("inline int a = n;", 2),
        ("static const int &a = n + 1;", 2),
        ("static int a = peek();", 2),
        ("static int a = t;", 2),
        ("static S copy = s;\n#define a copy.v", 2),
        ("int a = n;", 3),
        ("static int a = next();", 3),
        ("static D d{n};\n#define a d.v", 3),
    ] {
        let space = sharing(
            COMMON,
            &format!("{declared}\n{variable}"),
            "inline int b = next(); int c = next(); int get() { return a; }",
        );
        assert_eq!(is_invisible(&space, "-O2"), passes_with_preamble, "{variable}");
    }
}

#[test]
fn state_that_a_precompiled_header_loses() {
    let launch = "template <class F> __global__ void apply(F f, int *p) { *p = f(*p); }";
    let quiet = "#pragma GCC diagnostic ignored \"-Wunused-variable\"";
    for (common, code, flags, counter) in [
        (
            "int env(); static const int a = [] { return env(); }();".to_owned(),
            "static const int b = [] { return env() + 1; }(); int sum() { return a + b; }",
            "",
            "ended early: a lambda outside any function",
        ),
        (
            format!("{launch} constexpr auto twice = [](int x) {{ return 2 * x; }};"),
            "constexpr auto thrice = [](int x) { return 3 * x; }; void run(int *p) { apply<<<1, 1>>>(thrice, p); }",
            "-Xarch_host -g",
            "ended early: a lambda outside any function",
        ),
        (
            "static __attribute__((constant)) float c[4]; void send(void *); inline void upload() { send(c); }".into(),
            "__global__ void k(float *p) { *p = c[1]; } void run() { upload(); }",
            "-O2",
            "ended early: its probe differs from a plain compile",
        ),
        (
            "static __device__ int v = 2; void send(void *); inline void upload() { send(&v); }".into(),
            "void run() { upload(); }",
            "-O2 -fgpu-rdc",
            "set aside: a device variable may not be registered as it should",
        ),
        (
            "class W { int used = 1, spare; public: int get() { return used; } };".into(),
            "",
            "-Wall -Werror",
            "ended early: its probe differs from a plain compile",
        ),
        (
            "template <class T> int use(T) { return 0; } static enum { A } a; int first = use(a);".into(),
            "static enum { B } b; int second = use(b);",
            "",
            "set aside: a symbol has the number of an unnamed type",
        ),
        (
            format!("#define PUSH _Pragma(\"GCC diagnostic push\")\nPUSH\n{quiet}"),
            "#pragma GCC diagnostic pop\nvoid f() { int unused; }",
            "-Wall -Werror -Wno-unknown-pragmas",
            "ended early: a pragma is left pushed",
        ),
        (
            "#define OLD 1\n#pragma clang deprecated(OLD)".into(),
            "int a = OLD;",
            "",
            "ended early: a deprecated, final or restricted macro",
        ),
        (
            "class W { int used, spare; public: W(); int get(); };".into(),
            "W::W() : used(1) {} int W::get() { return used; }",
            "-Wall",
            "set aside: the source may complete a class with private fields",
        ),
        (
            "__attribute__((section(\"s\"))) extern const int one;".into(),
            "__attribute__((section(\"s\"))) int other = 1;",
            "",
            "ended early: a section or type tag attribute",
        ),
        (
            "#pragma weak alias = real".into(),
            "extern \"C\" void real() {}",
            "",
            "ended early: a pragma that is not known to be kept",
        ),
        (
            "inline __device__ void wait() { asm volatile(\"s_nop 0\"); }".into(),
            "__global__ void k() { wait(); }",
            "-fgpu-rdc",
            "set aside: bitcode holds the position of inline assembly",
        ),
    ] {
        let space = sharing(COMMON, &common, code);
        is_invisible(&space, flags);
        let stats = space.fatcc("cache stats").ok().stdout;
        assert!(space.counter("preambles", counter) > 0, "{common}\n{stats}");
    }
}

#[test]
fn a_preamble_ends_before_the_header_that_it_cannot_hold() {
    let space = sharing("#include \"common.h\"\n#include \"late.h\"", F, "static auto b = [] {};");
    space.write("late.h", format!("static auto a = [] {{}};\n{}", ballast()));
    assert_eq!(is_invisible(&space, ""), 3);
}

#[test]
fn a_compiler_that_fails_the_self_check_gets_none() {
    // Its precompiled headers lose the rule for packing.
    let space = sharing(COMMON, F, USES_F).with_hidden_flag("-fpack-struct=1", "-include-pch");
    assert_eq!(is_invisible(&space, "-ftemplate-depth=777"), 0);
    assert_eq!(space.counter("preambles", "not built: the compiler failed the self-check"), 3);
}

#[test]
fn a_registered_name_that_an_image_lacks() {
    // Only with a preamble, and only in this source, does it give the kernel another name on the device.
    let space = sharing(COMMON, F, "__global__ void NAME() {}")
        .with_hidden_flag("-DNAME=other", "-fcuda-is-device -include-pch -cuid=unit");
    for _ in 0..2 {
        space.like_clang(19, &format!("{HIP} -ftemplate-depth=777 k.cu"));
    }
    assert!(space.counter("preambles", "compiled again: a registered name was missing") > 0);
}

#[test]
fn the_depfile_is_that_of_a_plain_compile() {
    let again =
        "#define NAME a\n#include \"h.h\"\nint z;\n#undef H\n#undef NAME\n#define NAME b\n#include \"h.h\"";
    for (header, top) in [
        ("#pragma GCC system_header\n#include \"x.h\"\n", "#include \"h.h\""),
        ("#ifndef H\n#define H\nint NAME;\n#endif\n", again),
        ("#include \"x\\y/x.h\"\n", "#include \"h.h\""),
    ] {
        for major in [19, 22] {
            let space = sharing(&format!("{COMMON}\n{top}"), "", "").with_clang(major);
            space.write("h.h", header).write("x.h", "").write("x\\y/x.h", "");
            let depfiles = ["off", "on", "on"].map(|cache| {
                space.run(&format!("env FATCC_CACHE={cache} fatcc {HIP} -MMD -c k.cu")).ok();
                space.text("k.d")
            });
            assert!(
                depfiles.iter().all(|text| *text == depfiles[0] && !text.contains(".tmp/fatcc")),
                "{depfiles:?}"
            );
        }
    }
}

#[test]
fn a_nested_header_that_looks_back_at_its_includer() {
    for common in ["#ifdef K_H\nint inside_k;\n#endif", "#include \"k.h\"\nint after;"] {
        let space = sharing("#include \"k.h\"", common, "");
        space
            .write("k.h", "#ifndef K_H\n#define K_H\n#include \"common.h\"\nint own = 1;\n#endif\n")
            .write("sibling.cu", COMMON);
        assert_eq!(is_invisible(&space, ""), 0, "{common}");
    }
}

#[test]
fn debug_information() {
    let new_space =
        || sharing("#include <common.h>", &format!("{F}\nnamespace n {{ int g(); }}\nusing n::g;"), USES_F);
    for (flags, passes) in [("-IROOT -gline-tables-only", 3), ("-I. -gline-tables-only", 0), ("-IROOT -g", 0)]
    {
        let space = new_space();
        assert_eq!(
            is_invisible(&space, &format!("-O2 {}", flags.replace("ROOT", &space.root()))),
            passes,
            "{flags}"
        );
    }

    // Where the user allows them under full debug information, the machine code is still clang's.
    let (space, args) = (new_space(), format!("{HIP} -I. -O2 -g -cuid=unit -c k.cu"));
    space.run(&format!("env FATCC_PREAMBLE=debug fatcc {args} -o ours.o")).ok();
    space.clang(19, &format!("{args} -o clang.o")).ok();
    let text = |object: &str| -> Vec<Vec<u8>> {
        let files =
            space.machine_code(object).into_iter().map(|(_, image)| image).chain([space.read(object)]);
        files.map(|file| fatcc_container::elf::section(&file, ".text").unwrap().unwrap().to_vec()).collect()
    };
    assert_eq!((text("ours.o"), space.counter("preambles", "used")), (text("clang.o"), 3));
}

#[test]
fn a_changed_shadowed_or_damaged_preamble_is_not_used() {
    let space = sharing("#include <common.h>", F, USES_F);
    assert_eq!(is_invisible(&space, "-Ifirst -I."), 3);
    space.write("common.h", space.text("common.h").replace("__LINE__", "7"));
    assert_eq!(is_invisible(&space, "-Ifirst -I."), 3);
    space.write("first/common.h", space.text("common.h").replace("7", "8"));
    assert_eq!(is_invisible(&space, "-Ifirst -I."), 3);
    crate::hazards::damage(&space, 1, 1);
    is_invisible(&space, "-Ifirst -I.");
}

#[test]
fn one_that_was_set_aside_for_a_source_is_not_tried_for_it_again() {
    let common = "template <class T> int use(T) { return 0; } static enum { A } a; int first = use(a);";
    let space = sharing(COMMON, common, "static enum { B } b; int second = use(b);");
    let set_aside = || {
        is_invisible(&space, "");
        space.counter("preambles", "set aside: a symbol has the number of an unnamed type")
    };
    let first = set_aside();
    assert!(first > 0);
    space.fatcc("cache stats --zero").ok();
    space.append("k.cu", "int edited;\n");
    assert_eq!(set_aside(), 0);
}
