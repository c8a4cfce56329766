//! Which kernel a launch runs, and which variable a name means, where several units have one of that name.

use super::pair::{Pair, is_thorough, slice};

/// `UNIT` returns the addresses by which the runtime would find two kernels.
const UNIT: &str = "template <class T> __global__ void instance(T *) {}
#ifdef PLAIN
__global__ void plain() {}
void *PLAIN() { return (void *)plain; }
#endif
void *UNIT() { return (void *)instance<int>; }
";

/// Whether two units have kernels of their own, once linked in this way.
fn are_apart(pair: &Pair, compiler: &str, flags: &str, function: &str, as_libraries: bool) -> bool {
    let space = &pair.space;
    let main = "void *a(), *b();\nint main() { return a() != b(); }\n";
    space.write("unit.cu", UNIT).write("main.cpp", main);
    let mut files = String::new();
    for name in ["a", "b"] {
        let other = if function == "PLAIN" { format!("-DUNIT=unused_{name}") } else { String::new() };
        let line = format!("-arch=compute_80 -Xcompiler -fPIC -D{function}={name} {other} {flags}");
        space.run(&format!("{compiler} {line} -c unit.cu -o {name}.o")).ok();
        if as_libraries {
            space.run(&format!("c++ -shared {name}.o -o {name}.so")).ok();
        }
        files += &format!(" ./{name}.{}", if as_libraries { "so" } else { "o" });
    }
    // No kernel is launched, and the stand-in lacks what nvcc's stubs would call for that.
    space
        .run(&format!("c++ main.cpp {files} runtime.o -rdynamic -Wl,--unresolved-symbols=ignore-all,-z,lazy"))
        .ok();
    let code = space.run("./a.out").code;
    assert!(code == Some(0) || code == Some(1), "{code:?}");
    code == Some(1)
}

fn check(mut pair: Pair, cases: &[(&str, &str, bool, bool)]) {
    pair.space = pair.space.with_fake_runtime();
    for &(flags, function, as_libraries, expected) in cases {
        for compiler in [&pair.ours].into_iter().chain(is_thorough().then_some(&pair.nvcc)) {
            let found = are_apart(&pair, compiler, flags, function, as_libraries);
            assert_eq!(found, expected, "{compiler} '{flags}', {function}");
        }
    }
}

#[test]
fn cuda_13_keeps_the_kernels_of_units_and_of_libraries_apart() {
    check(Pair::cuda13(), &[("", "UNIT", false, true), ("-O2", "PLAIN", true, true)]);
}

#[test]
fn the_flags_for_linkage_outrank_the_toolkits_default() {
    let (stubs, hidden) = ("-static-global-template-stub", "-device-entity-has-hidden-visibility");
    let cases = |is_on: bool| [format!("{stubs}={is_on}"), format!("{hidden}={is_on}")];
    let ([no_stubs, not_hidden], [stubs, _]) = (cases(false), cases(true));
    let mut all = vec![
        (Pair::cuda13(), (&*no_stubs, "UNIT", false, false)),
        (Pair::cuda13(), (&not_hidden, "PLAIN", true, false)),
    ];
    for clang in [19, 22] {
        let cases = [("", "UNIT", false, false), ("", "PLAIN", true, false), (&*stubs, "UNIT", false, true)];
        all.extend(cases.map(|case| (Pair::with_clang(clang), case)));
    }
    slice(all, 2).into_iter().for_each(|(pair, case)| check(pair, &[case]));
}

#[test]
fn relocatable_code_shares_its_static_variables_with_the_host() {
    let Pair { space, ours, .. } = Pair::with_clang(22);
    let source = "static __device__ int count;\nnamespace { __constant__ int step[4]; }\n\
                  __device__ int *address = &count;\n\
                  __device__ void add() { count += step[1]; }\n__global__ void early() { add(); }\n\
                  int main() { return cudaMemcpyToSymbol(count, 0, 0) + cudaMemcpyToSymbol(step, 0, 0); }\n";
    space.write("s.cu", format!("{source}__global__ void late() {{ count = 0; }}\n"));
    space.run(&format!("{ours} -arch=sm_80 -rdc=true s.cu")).ok();
}
