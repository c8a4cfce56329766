//! cicc's optimiser is skipped when the GPU code is known, and the result is still nvcc's.
//!
//! `FATCC_STEERING_STEPS` and `FATCC_STEERING_SEED` choose a longer or another run.

use fastrand::Rng;
use fatcc_testkit::{cuda_newest, cuda12, cuda13};

use super::{Outcome, nvcc_space};
use crate::space::{Space, setting};

/// Each `@` takes one of the texts in its row of `STEERING`, and each `~` lines that change no code.
const TEMPLATE: &str = r#"~
#include <cassert>
#include <cstdio>
struct Bound { char bytes[@]; };
enum { @ BOUND = sizeof(Bound) };
@
struct @ Pair { float a; @ float b; };
@ int limit = @;
~
@ __device__ float helper(float x) { return x @ 3; }
template <class T> __global__ void @ kernel(const T *@ in, @ T *@ out, Pair *pairs, int count) {
    ~
    __shared__ @ T tile[64];
    @
    tile[threadIdx.x] = helper(in[threadIdx.x]);
    __syncthreads();
    @
    for (int i = 0; i < count; i++) out[i] += tile[i & 63] * in[i] + limit;
    ~
    if (@) @ pairs[0] = pairs[count];
    @
}
~
void launch(float *p) { kernel<<<1, 1>>>(p, p, nullptr, @); }
@
"#;

const STEERING: [&[&str]; 21] = [
    &["8", "1"],
    &["", "UNUSED,"],
    &["", "#pragma pack(2)", "#pragma nv_diag_suppress 177"],
    &["", "alignas(8)", "__align__(16)", "__attribute__((packed))"],
    &["", "char gap;"],
    &["constexpr", "__device__", "__constant__", "__managed__", "static __device__", "__device__ volatile"],
    &["1", "2"],
    &[
        "",
        "__noinline__",
        "__forceinline__",
        "static",
        "__attribute__((const)) __noinline__",
        "__inline_hint__",
    ],
    &["*", "/", "+"],
    &[
        "",
        "__launch_bounds__(64)",
        "__launch_bounds__(64, 2)",
        "__maxnreg__(40)",
        "__cluster_dims__(2, 1, 1)",
    ],
    &["", "__restrict__", "const __grid_constant__"],
    &["", "volatile"],
    &["", "__restrict__"],
    &["", "__align__(16)", "volatile"],
    &[
        "",
        "__builtin_assume(count > 4);",
        "__builtin_assume(count % 4 == 0);",
        "in = (const T *)__builtin_assume_aligned(in, 16);",
        "__builtin_assume(__isGlobal(in));",
        "if (count < 8) __builtin_unreachable();",
        "if (count < 4) __builtin_unreachable();",
        "if (count < sizeof(Bound)) __builtin_unreachable();",
        "if (count < BOUND) __builtin_unreachable();",
        "[[assume(count > 4)]];",
        "switch (count & 3) { case 0: break; default: __builtin_unreachable(); }",
        "T *__restrict__ own = (T *)out; own[1] = in[1];",
        "T *own = (T *)out; own[1] = in[1];",
        "alignas(16) T own = in[1]; out[1] = own;",
        "T own = in[1]; out[1] = own;",
        "T own[2] = {in[0], in[1]}; out[1] = own[count & 1];",
        "__align__(16) T own[2] = {in[0], in[1]}; out[1] = own[count & 1];",
        "tile[1] = 7; tile[1] = 0;",
        "tile[1] = 0;",
        "(void)helper(in[2]);",
        "if (count) {}",
        "if (sizeof(T) == 1) printf(\"never\");",
    ],
    &["", "#pragma unroll 1", "#pragma unroll 2", "#pragma unroll 8", "#pragma unroll"],
    &["count > 9", "__builtin_expect(count > 9, 0)", "__builtin_expect(count > 9, 1)"],
    &["", "[[likely]]", "[[unlikely]]"],
    &[
        "",
        "assert(count);",
        "out[0] = __builtin_LINE();",
        "out[0] = __PRETTY_FUNCTION__[count];",
        "out[0] = [] { return __PRETTY_FUNCTION__; }()[count];",
        "out[0] = sizeof(R\"(\n~\n)\");",
        "int unused;",
        "asm volatile(\"membar.gl;\");",
        "asm volatile(\"membar.cta;\" ::: \"memory\");",
    ],
    &["1", "2"],
    &[
        "",
        "__global__ void plain(int *p) {\n~\n*p = 1; }",
        "namespace { __global__ void hidden() {} } void more() { hidden<<<1, 1>>>(); }",
        "static __device__ int unused_variable;",
        "static int unused_on_the_host() { return 1; }",
        "#line 1 \"other.cu\"\nstatic void unused_elsewhere() {}",
        "#line 9 \"other.cu\"\nstatic void unused_elsewhere() {}",
        "static int after_a_system_macro = sizeof(NULL);",
        "#pragma message \"hello\"",
        "[[deprecated]] __device__ void old(); __device__ void uses_old() { if (0) old(); }",
        "static __device__ float unused_function(float x) { return helper(x); }",
        "struct OfTheHost { Pair pair; }; int size(OfTheHost *p) { return p->pair.a; }",
    ],
];

/// The source for a choice from each row. `lines` sets how far the lines move.
fn source(choices: &[usize], lines: usize) -> String {
    let texts = STEERING.iter().zip(choices).map(|(texts, &choice)| texts[choice]).chain([""]);
    let text = String::from_iter(TEMPLATE.split('@').zip(texts).flat_map(|(before, text)| [before, text]));
    format!("struct Unused{lines};\n{}", text.replace('~', &"\n".repeat(lines)))
}

fn space() -> Space {
    nvcc_space().with("FATCC_SKIP_OPTIMISER", "on")
}

/// Compiles a text as nvcc does, and returns whether cicc's optimiser was skipped.
#[track_caller]
fn skips(space: &Space, line: &str, text: &str) -> bool {
    let expected = Outcome::of(space.write("k.cu", text), line);
    assert_eq!(expected.status, Some(0), "{line}\n{text}\n{}", expected.stderr);
    let before = space.counter("hits", "cicc's optimiser");
    Outcome::of(space, &format!("fatcc {line}")).assert_equals(&expected, &format!("{line}\n{text}"));
    space.counter("hits", "cicc's optimiser") > before
}

#[test]
fn edits_that_steer_code() {
    assert_eq!(TEMPLATE.matches('@').count(), STEERING.len());
    let (steps, seed) = (setting("FATCC_STEERING_STEPS", 3) as usize, setting("FATCC_STEERING_SEED", 1));
    let (mut random, space) = (Rng::with_seed(seed), space());
    let toolkit = &[cuda12(), cuda13(), cuda_newest()][seed as usize % 3];
    // cicc has another back end for Blackwell.
    let target = ["sm_90", "sm_120"][seed as usize / 3 % 2];
    let line = format!("{}/bin/nvcc -arch={target} -ptx k.cu", toolkit.display());
    // Each edit is made to one base, so that every two states that the key cannot tell apart will meet.
    let mut edits = Vec::from_iter(
        STEERING.iter().enumerate().flat_map(|(row, texts)| (1..texts.len()).map(move |text| (row, text))),
    );
    random.shuffle(&mut edits);
    let (mut base, mut skipped) = ([0; STEERING.len()], 0);
    for step in 0..steps {
        if step % edits.len() == 0 {
            skipped += usize::from(skips(&space, &line, &source(&base, 0)));
        }
        let ((row, text), mut choices) = (edits[step % edits.len()], base);
        choices[row] = text;
        for lines in [2 * step + 1, 2 * step + 2] {
            skipped += usize::from(skips(&space, &line, &source(&choices, lines)));
        }
        if (step + 1) % edits.len() == 0 {
            base = STEERING.map(|texts| if random.bool() { 0 } else { random.usize(..texts.len()) });
        }
    }
    println!("seed {seed}: {steps} edits, {skipped} compiles without the optimiser");
    assert!(skips(&space, &line, &source(&[0; STEERING.len()], 2 * steps + 1)));
}

#[test]
fn the_stub_and_the_messages_have_the_true_lines() {
    let (space, line) = (space(), "nvcc -arch=sm_80 -g -c k.cu");
    let text = |lines: usize| {
        format!("{}__global__ void k(int *p) {{\nint unused;\n*p = 1; }}\n", "\n".repeat(lines))
    };
    assert_eq!([1, 20].map(|lines| skips(&space, line, &text(lines))), [false, true]);
}

#[test]
fn a_line_that_reaches_the_code_stays_in_the_key() {
    for (flags, value) in [("", "__builtin_LINE()"), ("-lineinfo", "1")] {
        let (space, line) = (space(), format!("nvcc -arch=sm_80 {flags} -ptx k.cu"));
        let text =
            |lines: usize| format!("{}__global__ void k(int *p) {{ *p = {value}; }}\n", "\n".repeat(lines));
        assert_eq!([1, 2].map(|lines| skips(&space, &line, &text(lines))), [false, false]);
    }
}

#[test]
fn by_default_only_a_change_that_left_much_code_alone_starts_it() {
    let space = nvcc_space();
    let runs_front_end = |(length, unused): (usize, u32)| {
        // It has no external name, so its module id is new each time.
        let filler = "x".repeat(length);
        let kernel =
            format!("template <class T> __global__ void k(T *) {{ asm volatile(\"// {filler}\"); }}");
        space
            .write("k.cu", format!("struct Unused{unused};\n{kernel}\ntemplate __global__ void k(int *);\n"));
        let (_, work) = space.traced("nvcc -arch=sm_80 -c k.cu");
        let front_ends = work.count("cicc's front end");
        assert_eq!(work.count("cicc") - front_ends, 1);
        front_ends > 0
    };
    assert_eq!([(1, 1), (1, 2)].map(runs_front_end), [false, false]);
    space.fatcc("cache clear").ok();
    assert_eq!([(4 << 20, 1), (4 << 20, 2)].map(runs_front_end), [false, true]);
}

/// The IR has no trace of these statements.
#[test]
fn what_only_the_optimiser_learns_from_stays_in_the_key() {
    let (space, line) = (space(), "nvcc -arch=sm_80 -ptx k.cu");
    let text = |(hint, size, host): (&str, u32, &str)| {
        let types = format!(
            "struct B {{ char b[{size}]; }}; struct H {{ {host} h; }}; int f(H *p) {{ return p->h; }}"
        );
        format!(
            "{types}\n__global__ void k(int *p, int n) {{\n{hint}\nfor (int i = 0; i < n; i++) p[i]++; }}\n"
        )
    };
    let hint = "if (n < sizeof(B)) __builtin_unreachable();";
    let edits = [("", 8, "int"), (hint, 8, "int"), (hint, 1, "int"), (hint, 1, "long")];
    assert_eq!(edits.map(|edit| skips(&space, line, &text(edit))), [false, false, false, true]);
}

#[test]
fn a_warning_that_only_the_source_itself_gets_is_kept() {
    let (space, line) = (space(), "nvcc -arch=sm_80 -ptx k.cu");
    let texts = ["", "static void unused() {}"].map(|end| format!("__global__ void k() {{}}\n{end}\n"));
    assert_eq!(texts.map(|text| skips(&space, line, &text)), [false, true]);
}

#[test]
fn why_blames_the_header_and_counts_the_front_ends_time() {
    let space = space();
    space.write("k.cu", "#include \"k.h\"\n__global__ void k(int *p) { *p = 1; }\n");
    for header in ["", "enum Unused { ONE };"] {
        space
            .write("k.h", header)
            .fatcc(&format!("{}/bin/nvcc -arch=sm_80 -c k.cu", cuda12().display()))
            .ok();
    }
    let why =
        space.fatcc("cache why k.cu").ok().says("k.h changed").says("cicc's optimiser (compute_80): hit");
    assert!(!why.stdout.contains("k.cu changed"), "{}", why.stdout);
    let why: serde_json::Value = serde_json::from_str(&space.fatcc("cache why k.cu --json").stdout).unwrap();
    assert!(why["times"]["cicc (compute_80)"].as_f64().unwrap() > 0.0, "{why:#}");
}
