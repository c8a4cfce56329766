//! The macros that nvcc and its host compiler predefine, and the user's own.

use std::collections::{BTreeMap, BTreeSet};

use super::pair::{Pair, is_thorough, slice};

/// Those that would promise what only nvcc has: its extensions, `#pragma nv_*`, and its way to launch.
const WITHHELD: &[&str] = &["__NVCC__", "__NVCC_DIAG_PRAGMA_SUPPORT__", "__NV_LEGACY_LAUNCH"];

/// Those of GCC that flags change, and that clang has too.
const HOSTS: &str = "_OPENMP _REENTRANT __OPTIMIZE__ __OPTIMIZE_SIZE__ __NO_INLINE__ __FAST_MATH__ __FINITE_MATH_ONLY__ __AVX2__ \
    __CHAR_UNSIGNED__ __SIZEOF_WCHAR_T__ __EXCEPTIONS __GXX_RTTI __STRICT_ANSI__ __SANITIZE_ADDRESS__ __PIC__ __PIE__ __cplusplus A B";

/// For each pass, by its `__CUDA_ARCH__` and suffix, the values of some macros.
type Passes = BTreeMap<String, BTreeMap<String, String>>;

/// nvcc's passes are the preprocessor's commands in its listing.
fn nvccs_commands(pair: &Pair, flags: &str) -> Vec<String> {
    let listing = pair.space.run(&format!("{} {flags} --dryrun -c m.cu", pair.nvcc)).ok().stderr;
    let commands =
        listing.lines().filter_map(|line| line.strip_prefix("#$ ")).filter(|line| line.contains(" -E "));
    commands.map(|line| line.rsplit_once(" -o ").unwrap().0.to_owned()).collect()
}

fn passes(preprocessed: &str) -> Passes {
    let pass = |text: &str| {
        let mut lines = text.lines();
        let name: String = lines.next().unwrap().split_whitespace().collect();
        let values = lines.filter_map(|line| line.strip_prefix("@ \"")?.split_once('"'));
        (name, values.map(|(name, value)| (name.to_owned(), value.replace(' ', ""))).collect())
    };
    preprocessed.split("@pass").skip(1).map(pass).collect()
}

fn sweep(pair: &Pair, lines: &[&str]) {
    let (mut tried, mut wrong) = (0, Vec::new());
    for flags in lines {
        pair.space.write("m.cu", "");
        let commands = nvccs_commands(pair, flags);
        let words = commands.iter().flat_map(|command| command.split([' ', '"', '=']));
        let mut names: BTreeSet<&str> = words.filter_map(|word| word.strip_prefix("-D")).collect();
        names.extend(HOSTS.split_whitespace().chain([
            "__CUDACC_RDC__",
            "__CUDACC_DEBUG__",
            "__CUDA_ARCH_FEAT_SM100_ALL",
        ]));
        let probes: String = names.iter().map(|name| format!("@ \"{name}\" {name}\n")).collect();
        let head = "@pass __CUDA_ARCH__ __CUDA_ARCH_SPECIFIC__ __CUDA_ARCH_FAMILY_SPECIFIC__\n";
        pair.space.write("m.cu", head.to_owned() + &probes);

        let theirs =
            passes(&commands.iter().map(|command| pair.space.run(command).ok().stdout).collect::<String>());
        let ours = passes(&pair.space.run(&format!("{} {flags} -E m.cu", pair.ours)).ok().stdout);
        // -E leaves out the pass for the portable PTX that -arch=sm_90a adds.
        assert!(ours.len() >= 2 && ours.len() + 1 >= theirs.len(), "{flags}: {:?}", ours.keys());
        for (pass, values) in &ours {
            for (name, value) in values {
                let expected =
                    &theirs.get(pass).unwrap_or_else(|| panic!("{flags}: nvcc has no {pass}"))[name];
                let is_right = match name.as_str() {
                    _ if WITHHELD.contains(&name.as_str()) => value == name,
                    // The first tells the runtime's own version, and the build of the second is not known.
                    "_OPENMP" | "__CUDACC_VER_BUILD__" => (value == name) == (expected == name),
                    _ => value == expected,
                };
                tried += 1;
                wrong.extend(
                    (!is_right).then(|| format!("{flags}, {pass}: {name} is {value}, not {expected}")),
                );
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    println!("macros, clang {}: {tried} values in {} command lines", pair.clang, lines.len());
}

const LINES: &[&str] = &[
    "-arch=sm_90a -O2 -Xcompiler -fPIC,-mavx2 -Xcompiler '-Wp\\,-DA=1'",
    "-arch=sm_120a -G -rdc=true --extended-lambda --expt-relaxed-constexpr -default-stream per-thread",
    "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_100a,code=sm_100a -std=c++20 -Xcompiler -ffast-math,-Os,-pthread",
];

#[test]
fn each_pass_has_nvccs_macros() {
    sweep(&Pair::with_clang(22), LINES);
}

#[test]
fn macros_for_every_kind_of_target_and_flag() {
    let others = [
        "-arch=sm_75",
        "-arch=compute_89 --use_fast_math -lineinfo -g",
        "-arch=sm_80 -noeh -Xcompiler -fno-rtti,-funsigned-char,-fshort-wchar,-Ofast",
        "-arch=sm_80 -Xcompiler -fsanitize=address,-fpic,-DB=2,-fno-inline -O3",
        "-arch=sm_80 -Xcompiler -fno-pie,-march=haswell,-ffinite-math-only",
    ];
    let newest = ["-arch=sm_103a", "-arch=sm_121a"];
    let cases = [
        (Pair::with_clang(22), [&others[..], &newest].concat()),
        (Pair::with_clang(19), [&others[..3], &["-arch=sm_90a"]].concat()),
        (Pair::cuda13(), [LINES, &["-arch=sm_110a"]].concat()),
    ];
    cases.into_iter().for_each(|(pair, lines)| sweep(&pair, &slice(lines, 1)));
}

#[test]
fn a_cxx_file_is_told_the_release() {
    let pair = Pair::with_clang(22);
    pair.space
        .write("c.cpp", "static_assert(__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 9, \"\");\n");
    pair.both(|compiler| pair.space.run(&format!("{compiler} -c c.cpp")).ok());
}

/// The identifiers outside strings, directives and the markers of a bundle.
fn names_in(preprocessed: &str) -> BTreeSet<String> {
    let code = preprocessed
        .lines()
        .filter(|line| !line.starts_with(['#', '/']))
        .flat_map(|line| line.split('"').step_by(2));
    let words =
        code.flat_map(|text| text.split(|character: char| !character.is_alphanumeric() && character != '_'));
    words.filter(|word| word.starts_with(char::is_alphabetic)).map(String::from).collect()
}

#[test]
fn no_name_that_nvcc_leaves_free_collides_with_a_macro() {
    for pair in [Pair::cuda13()].into_iter().chain(is_thorough().then(|| Pair::with_clang(19))) {
        pair.space.write("e.cu", "");
        let [theirs, ours] = pair.both(|compiler| {
            names_in(&pair.space.run(&format!("{compiler} -arch=sm_90 -E e.cu")).ok().stdout)
        });
        let is_free = |name: &&String| {
            let is_nvidias =
                ["cu", "CU", "NV", "CIG_", "sm_", "cl_"].iter().any(|start| name.starts_with(start));
            !is_nvidias && !name.ends_with("_t") && *name != "alignas"
        };
        let names: Vec<&String> = ours.difference(&theirs).filter(is_free).collect();
        assert!(names.len() > 300);
        pair.space.write("flags", names.iter().map(|name| format!("-D{name}=7\n")).collect::<String>());
        pair.space.write(
            "e.cu",
            names.iter().map(|name| format!("static_assert({name} == 7, \"\");\n")).collect::<String>(),
        );
        let ran = pair.space.run(&format!("{} -arch=sm_90 -optf flags -c e.cu", pair.ours)).ok();
        assert_eq!(ran.stderr, "");
        println!("free names, clang {}: {} defined", pair.clang, names.len());
    }
}
