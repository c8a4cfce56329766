//! Each function that the toolkit declares for the device, and each attribute.

use super::declarations::{Function, declared};
use super::pair::{Pair, clangs, is_thorough, slice};
use super::ptx::differences;

const INCLUDES: &str = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n";

/// Before sm_80 the toolkit writes these in C, and the compilers reach the same value by other instructions.
const OTHERWISE_EQUAL: &[&str] = &["__bfloat162char_rz", "__bfloat162uchar_rz", "__hneg", "__hneg2"];

fn sweep(pair: &Pair, architecture: &str, mode: &str, most: usize) {
    let flags = format!("-arch=compute_{architecture} {mode}");
    let mut functions = declared(&pair.space, &format!("{} {flags}", pair.nvcc), INCLUDES);
    functions.retain(|function| !function.is_numeric() || function.is_missing());
    // ptxas refuses these from sm_70 on, whoever wrote them.
    functions.retain(|function| !["all", "any", "ballot"].contains(&function.name.trim_start_matches('_')));
    let (missing, functions): (Vec<_>, Vec<Function>) = functions.into_iter().partition(Function::is_missing);
    assert!(functions.len() > 1000);
    let functions = slice(functions, most);
    // What a function does besides must happen when nobody reads its result.
    let count = functions.len();
    let discarded = functions.iter().filter(|function| function.result != "void" && !function.is_on_halves());
    let discarded = discarded.filter(|function| function.name != "malloc");
    let discarded: Vec<Function> =
        discarded.map(|it| Function { result: "void".into(), ..it.clone() }).collect();
    let functions = [functions, discarded].concat();
    let callers = |functions: &[Function], specifiers: &str| -> String {
        let lines = functions
            .iter()
            .enumerate()
            .map(|(number, it)| it.caller(specifiers, &format!("k{number}")) + "\n");
        [INCLUDES.to_owned()].into_iter().chain(lines).collect()
    };

    pair.space.write("all.cu", callers(&functions, "__global__"));
    let mut found = differences(pair, "all.cu", &flags);
    found.retain(|number, _| architecture != "75" || !OTHERWISE_EQUAL.contains(&&*functions[*number].name));
    let wrong: Vec<String> =
        found.iter().map(|(number, how)| format!("{}: {how}", functions[*number].signature())).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    if is_thorough() {
        pair.space.run(&format!("{} -arch=sm_{architecture} -w -cubin out.ptx", pair.ours)).ok();
    }

    pair.space.write("missing.cu", callers(&missing, "__global__"));
    let said = pair
        .space
        .run(&format!("{} {flags} -fmax-errors 0 -ptx missing.cu", pair.ours))
        .fails("error")
        .stderr;
    // Only the back end refuses `__prof_trigger`, and the other errors keep that from running.
    for function in missing.iter().filter(|function| function.name != "__prof_trigger") {
        assert!(said.contains(&function.name), "{} is no longer missing", function.signature());
    }
    println!(
        "intrinsics, clang {} '{flags}': {count} equal, {} also with the result unused, {} refused",
        pair.clang,
        functions.len() - count,
        missing.len()
    );
}

#[test]
fn each_device_function_means_what_it_does_under_nvcc() {
    sweep(&Pair::with_clang(22), "100", "", 10_000);
}

#[test]
fn intrinsics_with_other_compilers_targets_and_flags() {
    let cases = [
        (Pair::with_clang(19), "90", ""),
        (Pair::with_clang(22), "75", ""),
        (Pair::cuda13(), "100", ""),
        (Pair::with_clang(22), "100", "--use_fast_math"),
    ];
    for (pair, architecture, mode) in slice(cases, 1) {
        sweep(&pair, architecture, mode, 100);
    }
}

#[test]
fn the_host_has_the_functions_that_nvcc_gives_it() {
    let pair = Pair::with_clang(22);
    let mut functions = declared(&pair.space, &format!("{} -arch=sm_90", pair.nvcc), "");
    // nvcc declares these two in its device passes alone, and clang has the DPX functions only on the device.
    let is_left_out = |name: &str| ["printf", "__assert_fail"].contains(&name) || name.starts_with("__vi");
    functions.retain(|function| function.on_host && !is_left_out(&function.name));
    assert!(functions.len() > 250);
    let functions = slice(functions, 40);
    let callers =
        functions.iter().enumerate().map(|(number, it)| it.caller("", &format!("k{number}")) + "\n");
    let main = "int main(int one, char **) {\n\
                  static_assert(sizeof sqrt(1.0f) == 4 && sizeof abs(1.5) == 8, \"\");\n\
                  double large = 1.0 / (one - 1);\n\
                  return !isinf(large) || isnan(large) || isfinite(large) || signbit(large) || rsqrtf(4.0f * one) != 0.5f;\n}\n";
    pair.space.write("host.cu", callers.chain([main.to_owned()]).collect::<String>());
    pair.both(|compiler| pair.space.run(&format!("{compiler} -arch=sm_90 -w -run host.cu")).ok());
    println!("host functions: {} equal", functions.len());
}

#[test]
fn the_atomic_builtins_have_nvccs_operations_and_scopes() {
    let pair = Pair::with_clang(22);
    let mut calls = Vec::new();
    for kind in ["int", "unsigned", "long long", "unsigned long long", "float", "double"] {
        let operations = ["add", "sub", "min", "max", "and", "or", "xor"];
        let taken = match kind {
            "float" | "double" => 0..2,
            "long long" => 2..7,
            _ => 0..7,
        };
        for operation in &operations[taken] {
            calls.push((kind, format!("*out = __nv_atomic_fetch_{operation}(*p, v, ORDER, SCOPE)")));
            calls.push((kind, format!("__nv_atomic_{operation}(*p, v, ORDER, SCOPE)")));
        }
    }
    for kind in ["int", "long long", "Wide"] {
        calls.push((kind, "__nv_atomic_exchange(*p, &v, out, ORDER, SCOPE)".into()));
        calls.push((kind, "__nv_atomic_compare_exchange(*p, out, &v, false, ORDER, ORDER, SCOPE)".into()));
    }
    calls.extend(
        ["*out = atomicCAS(*p, *out, v)", "*out = atomicExch_block(*p, v)"].map(|call| ("Wide", call.into())),
    );
    let mut source =
        "struct alignas(16) Wide { long a, b; };\n#define ORDER __NV_ATOMIC_RELAXED\n".to_owned();
    let scopes = ["THREAD", "BLOCK", "CLUSTER", "DEVICE", "SYSTEM"];
    for (number, ((kind, call), scope)) in calls.iter().zip(scopes.iter().cycle()).enumerate() {
        let call = call.replace("SCOPE", &format!("__NV_THREAD_SCOPE_{scope}"));
        source += &format!(
            "extern \"C\" __global__ void k{number}({kind} **p, {kind} v, {kind} *out) {{ {call}; }}\n"
        );
    }
    pair.space.write("atomics.cu", source);
    let mut found = differences(&pair, "atomics.cu", "-arch=compute_90");
    // To subtract a float, nvcc negates it with arithmetic, and we with `neg`.
    found.retain(|number, how| {
        !(calls[*number].1.contains("sub")
            && how.starts_with("lacks {\"arithmetic")
            && how.ends_with("has {}"))
    });
    assert!(found.is_empty(), "{found:#?}");
    pair.space.run(&format!("{} -arch=sm_90 -cubin out.ptx", pair.ours)).ok();
    println!("atomic builtins: {} equal", calls.len());
}

#[test]
fn an_atomic_builtin_has_the_fences_of_its_order() {
    let Pair { space, ours, .. } = Pair::with_clang(19);
    space.write(
        "order.cu",
        "__global__ void k(int *p, char *c) {\n\
           p[1] = __nv_atomic_load_n(p, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE);\n\
           __nv_atomic_store_n(c, 1, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_BLOCK);\n\
           __nv_atomic_add(p, 1, __NV_ATOMIC_SEQ_CST);\n}\n",
    );
    for (target, expected) in slice(
        [
            (
                "sm_80",
                "ld.relaxed.gpu.b32 fence.acq_rel.gpu; fence.acq_rel.cta; st.relaxed.cta.b8 fence.sc.sys; atom.relaxed.sys.add.s32 fence.acq_rel.sys;",
            ),
            (
                "sm_60",
                "ld.volatile.b32 membar.gl; membar.cta; st.volatile.b8 membar.sys; atom.sys.add.s32 membar.sys;",
            ),
        ],
        1,
    ) {
        space.run(&format!("{ours} -arch={target} -keep -cubin order.cu")).ok();
        let ptx = space.run(&format!("{ours} -arch={target} -ptx order.cu -o -")).ok().stdout;
        let marks = ["relaxed", "volatile", "fence", "membar", "atom."];
        let words: Vec<&str> =
            ptx.split_whitespace().filter(|word| marks.iter().any(|mark| word.contains(mark))).collect();
        assert_eq!(words.join(" "), expected);
    }
}

#[test]
fn each_attribute_has_its_effect_or_is_an_error() {
    for clang in clangs() {
        let pair = Pair::with_clang(clang);
        let attributes = [
            ("__launch_bounds__(64, 2) k()", ".minnctapersm 2"),
            ("__launch_bounds__(64, 2, 4) k()", ".maxclusterrank 4"),
            ("__maxnreg__(40) k()", ".maxnreg 40"),
            ("__cluster_dims__(2, 1, 1) k()", ".reqnctapercluster 2"),
            ("k(const __grid_constant__ int4 a, const int4 **p)", "cvta.param"),
        ];
        for (head, directive) in attributes {
            let body = if head.contains("**p") { "*p = &a;" } else { "" };
            pair.space.write("a.cu", format!("__global__ void {head} {{ {body} }}\n"));
            let [theirs, ours] =
                pair.both(|compiler| pair.space.run(&format!("{compiler} -arch=sm_90 -ptx a.cu -o -")));
            theirs.ok().says(directive);
            let is_refused = ours.code != Some(0) && ours.stderr.contains("a.cu:1:");
            assert_ne!(ours.stdout.contains(directive), is_refused, "clang {clang}: {head}\n{}", ours.stderr);
        }
    }
}

#[test]
fn clusters_wide_integers_and_the_assertions_of_the_standard_library() {
    let source = "#include <algorithm>\n#include <array>\n#include <cooperative_groups.h>\n\
                  __global__ void wide(__int128 *i, double *d) { i[0] = d[0]; d[1] = i[1]; }\n\
                  __global__ void k(int *p) {\n\
                    std::array<int, 3> a{1, 2, 3};\n\
                    p[0] = std::clamp(p[1], p[2], 9) + a[cooperative_groups::this_cluster().block_rank()];\n}\n";
    for clang in clangs() {
        let Pair { space, ours, .. } = Pair::with_clang(clang);
        space
            .write("c.cu", source)
            .run(&format!("{ours} -arch=sm_90 -D_GLIBCXX_ASSERTIONS -cubin c.cu"))
            .ok();
    }
}
