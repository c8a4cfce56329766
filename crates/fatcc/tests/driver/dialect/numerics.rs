//! Each function of the CUDA Math API, and the operators, under each numeric flag.

use fatcc_testkit::cuda12;

use super::declarations::declared;
use super::pair::{Pair, slice};
use super::ptx::differences;

const EXPRESSIONS: &[&str] = &[
    "a / b",
    "1 / a",
    "a / 3",
    "1 / sqrt(a)",
    "b / sqrt(a)",
    "a < b ? -a : a - b",
    "a * b + *out",
    "pow(a, b)",
    "pow(a, 2)",
    "pow(a, (int)b)",
    "std::exp(a)",
    "std::tanh(a)",
    "std::hypot(a, b)",
    "(float)a",
    "(double)a",
    "(int)a",
    "min(a, b)",
];

/// Before clang 21, libdevice cannot be told to take exact roots. A source that calls one of these goes to nvcc.
const INEXACT_WITH_OLD_CLANGS: &[&str] = &["acosh", "asinh", "hypot", "std::hypot", "jn", "norm"];

/// With `--use_fast_math`, nvcc gives the divisions inside these their full range, and clang cannot.
const WITH_FASTER_DIVISION: &[&str] = &["atan2f", "jn", "y1", "yn"];

fn sweep(pair: &Pair, modes: &[&str], most: usize) {
    let mut functions = declared(&pair.space, &format!("{} -arch=sm_80", pair.nvcc), "");
    functions.retain(|function| function.is_numeric() && !function.is_missing());
    assert!(functions.len() > 366);
    let functions = slice(functions, most);
    let mut kernels: Vec<(String, String)> = Vec::new();
    for function in &functions {
        kernels.push((function.signature(), function.caller("__global__", &format!("k{}", kernels.len()))));
    }
    for (kind, expression) in
        ["float", "double"].iter().flat_map(|kind| EXPRESSIONS.iter().map(move |it| (kind, it)))
    {
        let number = kernels.len();
        let text = format!(
            "extern \"C\" __global__ void k{number}({kind} *out, {kind} a, {kind} b) {{ *out = {expression}; }}"
        );
        kernels.push((format!("{expression} in {kind}"), text));
    }

    for (name, text) in &mut kernels {
        if pair.clang < 21 && INEXACT_WITH_OLD_CLANGS.iter().any(|start| name.starts_with(start)) {
            text.clear();
        }
    }
    pair.space.write("math.cu", kernels.iter().map(|(_, text)| format!("{text}\n")).collect::<String>());

    let mut wrong = Vec::new();
    for mode in modes {
        let found = differences(pair, "math.cu", &format!("-arch=compute_80 {mode}"));
        println!("numerics, clang {} '{mode}': {} tried, {} differ", pair.clang, kernels.len(), found.len());
        for (number, difference) in found {
            let name = &kernels[number].0;
            let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
            let is_known = (is_among(WITH_FASTER_DIVISION) && difference.starts_with(r#"lacks {"div.full.ftz.f32"}"#))
                // nvcc tests whether the exponent is whole, where clang sees that it is.
                || (name.starts_with("pow(a") && difference == r#"lacks {"cvt.rzi.f64.f64"}, has {}"#);
            if !is_known {
                wrong.push(format!("{mode} {name}: {difference}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const OTHER_MODES: &[&str] = &[
    "-ftz=true",
    "-prec-div=false",
    "-prec-sqrt=false",
    "-fmad=false",
    "-ftz=true -prec-div=false -prec-sqrt=false",
    "--use_fast_math -ftz=false -prec-div=true -prec-sqrt=true",
];

#[test]
fn exact_and_fast_math_round_as_under_nvcc() {
    sweep(&Pair::with_clang(22), &["", "--use_fast_math"], 10_000);
}

#[test]
fn every_other_numeric_flag() {
    sweep(&Pair::with_clang(22), &slice(OTHER_MODES.to_vec(), 1), 40);
}

#[test]
fn numerics_with_clang_19() {
    sweep(&Pair::with_clang(19), &slice([&["", "--use_fast_math"], OTHER_MODES].concat(), 1), 40);
}

#[test]
fn numerics_with_cuda_13() {
    sweep(&Pair::cuda13(), &slice(["", "--use_fast_math"], 1), 40);
}

#[test]
fn only_what_nvcc_would_fuse_is_fused() {
    let pair = Pair::with_clang(22);
    let expressions =
        ["p[1] * p[2] + p[3]", "__fadd_rn(__fmul_rn(p[1], p[2]), p[3])", "__fmul_rn(p[1], p[2]) + p[3]"];
    let kernel =
        |(number, it)| format!("extern \"C\" __global__ void k{number}(float *p) {{ p[0] = {it}; }}\n");
    pair.space.write("f.cu", expressions.iter().enumerate().map(kernel).collect::<String>());
    for (flag, expected) in [("", &["k0"][..]), ("-fmad=false", &[])] {
        pair.both(|compiler| {
            pair.space.run(&format!("{compiler} -arch=sm_80 {flag} -cubin f.cu")).ok();
            let listing = pair.space.run(&format!("{}/bin/nvdisasm f.cubin", cuda12().display())).ok().stdout;
            let fused = listing.split("\n.text.").skip(1).filter(|code| code.contains("FFMA"));
            assert_eq!(fused.map(|code| &code[..2]).collect::<Vec<_>>(), expected, "{compiler} {flag}");
        });
    }
}

#[test]
fn an_old_clang_says_which_roots_are_inexact() {
    let Pair { space, ours, .. } = Pair::with_clang(19);
    space.write("r.cu", "__global__ void k(float *p) { p[0] = hypotf(p[1], p[2]); }\n");
    space.run(&format!("{ours} -ptx r.cu")).fails("approximates the square root");
    space.fatcc("-arch=sm_80 -ptx r.cu").ok().says("approximates the square root");
    assert_eq!(space.run(&format!("{ours} -ptx r.cu -prec-sqrt=false")).ok().stderr, "");
}
