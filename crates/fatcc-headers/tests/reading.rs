//! Scanning sources, and depfiles.

use fatcc_headers::{Guard, Hazard, depfile, device_only_functions, scan};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn only_real_directives_count() {
    let text = "\u{feff}/* a\n*/ # /**/ include \\\r\n <a.h>\n// \\\n#include <no>\nauto s = R\"x(\n#include <no>\n)x\"; int n = 1'0; /*\n#include <no>\n*/\n\
                #if 0\nit's\n%:include \"b.h\"\n#endif\nchar c = '\"'; // \"\n#include_next <c.h>";
    let names: Vec<_> = scan(text.as_bytes())
        .includes
        .into_iter()
        .map(|include| String::from_utf8(include.name).unwrap())
        .collect();
    assert_eq!(names, ["a.h", "b.h", "c.h"]);
}

#[test]
fn guards() {
    let named = Some(Guard::Macro(b"G".to_vec()));
    for (text, expected) in [
        ("// c\n#ifndef G\n#define G\n#if X\n#else\n#endif\nint x;\n#endif // G\n", named.clone()),
        ("#if !defined(G)\n#define G 1\n#endif", named),
        ("#pragma once\n#ifndef G\n#define G\n#endif\nint x;", Some(Guard::Once)),
        ("#ifndef G\n#define G\n#endif\nint x;", None),
        ("#ifndef G\n#define G\n#else\nint x;\n#endif", None),
        ("#ifndef G\n#define H\n#endif", None),
        ("#if X\n#pragma once\n#endif", None),
    ] {
        assert_eq!(scan(text.as_bytes()).guard, expected, "{text}");
    }
}

#[test]
fn hazards() {
    for (text, expected) in [
        ("// __TIME__\nauto s = \"__DATE__\"; int MY__TIME__;", None),
        ("#define WHEN __TIMESTAMP__", Some(Hazard::Clock)),
        ("asm(\".incbin \\\"x\\\"\");", Some(Hazard::OtherFiles)),
        ("#if defined(__has_include) && __has_include(<a>)\n#define X_HAS_INCLUDE(x) __has_include(x)", None),
        ("#if X_HAS_INCLUDE(NAME)", Some(Hazard::ComputedProbe)),
        ("#define HAVE(x) __has_include(x)", Some(Hazard::ComputedProbe)),
        ("#define HAVE __has_include", Some(Hazard::ComputedProbe)),
    ] {
        assert_eq!(scan(text.as_bytes()).hazard, expected, "{text}");
    }
}

#[test]
fn leading_directives_end_at_the_first_code() {
    let leading = scan(b"// c\n#define A\n\n#include <a>\nint x;\n#include <b>\n").leading;
    assert_eq!(
        leading.iter().map(|directive| (directive.line, directive.end)).collect::<Vec<_>>(),
        [(2, 15), (4, 29)]
    );
    assert_eq!(
        device_only_functions(b"__device__ int f(int); __host__ __device__ int g(); int h();"),
        [b"f"]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_depfile_reads_back(files in prop::collection::vec("[a-c #$:\\\\]{0,30}x", 0..6), phony: bool) {
        let expected: Vec<Vec<u8>> = files.iter().map(|file| file.clone().into_bytes()).collect();
        prop_assert_eq!(depfile::prerequisites(&depfile::write(b"pass", &files, phony)), expected);
    }
}
