//! Scanning sources, and depfiles.

use fatcc_headers::depfile::{DepfileLayout, Rule};
use fatcc_headers::{Guard, Hazard, assembly_may_read_files, depfile, hazard, scan};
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
        ("#define WHEN __TIME__", Some(Hazard::Clock)),
        ("#define WHEN __DATE__ __TIMESTAMP__", Some(Hazard::FileDate)),
        ("#pragma GCC dependency \"a.y\"", Some(Hazard::FileDate)),
    ] {
        assert_eq!(hazard(text.as_bytes()), expected, "{text}");
    }
}

#[test]
fn assembly_that_is_known_to_read_no_file() {
    for (text, may_read) in [
        (
            r#"int f() __asm__ ("" "g"); void h() { asm volatile("mov %0, 1;\n\t" : "=r"(x.include)); }"#,
            false,
        ),
        (r#"auto s = ".incbin"; int plasma(int);"#, false),
        (r#"asm(".inc" "bin \"x\"");"#, true),
        (r#"asm(".INCLUDE\t\"x\"");"#, true),
        (r#"asm("\56incbin \"x\"");"#, true),
        (r#"asm(R"(.incbin "x")");"#, true),
        ("asm((text));", true),
    ] {
        assert_eq!(assembly_may_read_files(text.as_bytes()), may_read, "{text}");
    }
}

#[test]
fn leading_directives_end_at_the_first_code() {
    let leading = scan(b"// c\n#define A\n\n#include <a>\nint x;\n#include <b>\n").leading;
    assert_eq!(
        leading.iter().map(|directive| (directive.line, directive.end)).collect::<Vec<_>>(),
        [(2, 15), (4, 29)]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_depfile_reads_back(files in prop::collection::vec("[a-c #$:\\\\]{0,30}x", 0..6), phony: bool) {
        let expected: Vec<Vec<u8>> = files.iter().map(|file| file.clone().into_bytes()).collect();
        prop_assert_eq!(depfile::prerequisites(&depfile::write(b"pass", &files, phony)), expected);
    }

    #[test]
    fn a_rule_reads_back(targets in prop::collection::vec("[a-c ]{0,50}o", 1..3), files in prop::collection::vec("[a-c #$]{0,50}x", 2..6), has_phony_rules: bool) {
        let [targets, files] = [targets, files].map(|names| names.into_iter().map(String::into_bytes).collect());
        let rule = Rule { targets, files, has_phony_rules };
        for layout in [DepfileLayout::Gcc, DepfileLayout::Clang] {
            prop_assert_eq!(Rule::read(&rule.write(layout), layout), Some(rule.clone()));
        }
    }
}
