//! Damaged and hostile files get an error or harmless output, never a panic.

use std::fs;

use fatcc_container::archive::{self, NewMember};
use fatcc_container::{MAX_NESTING, bundle};
use fatcc_inspect::CommandStatus;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::fixtures::{CLANG, NVCC};
use crate::harness::{Space, hip_bundle};
use crate::properties::config;

const COMMANDS: [&str; 4] = [
    "inspect --kernels",
    "explain --gpu H100,gfx1030",
    "extract -o ./out",
    "trim --gpu H100,gfx1030 -o ./trimmed",
];

#[test]
fn truncated_and_foreign_files_are_errors_with_an_offset() {
    let space = Space::with(&NVCC);
    space.tool("ar", "rcs whole.a first.o");
    space.write("bundle", hip_bundle(&["gfx1030"]));
    space.write("compressed", bundle::compress(&space.read("bundle"), 1, 3).unwrap());
    space.tool("zip", "package.whl first.o");
    for name in ["first.o", "whole.a", "cuda13.fatbin", "bundle", "compressed", "package.whl", "main.cpp"] {
        let bytes = space.read(name);
        for length in [0, 10, bytes.len() / 2, bytes.len() - 2] {
            space.write("bad", &bytes[..length]);
            for command in COMMANDS {
                space
                    .fatcc(&format!("{command} ./bad"))
                    .assert(CommandStatus::Error, &["fatcc: error: bad: at offset 0x"]);
            }
        }
    }
    assert!(!space.path("out").exists() && !space.path("trimmed").exists());
    space
        .fatcc("inspect ./absent ./first.o")
        .assert(CommandStatus::Error, &["absent: No such file", "sm_90"]);
}

#[test]
fn limits_are_stated() {
    let space = Space::new();
    let mut huge = bundle::compress(&hip_bundle(&["gfx1030"]), 3, 3).unwrap();
    huge[16..24].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    space.write("huge", huge);
    space.fatcc("inspect ./huge").assert(CommandStatus::Error, &["beyond the limit of 8 GiB"]);

    let nest = |depth| {
        (0..depth).fold(hip_bundle(&["gfx1030"]), |inner, _| {
            archive::write(vec![NewMember::new("a", &inner)]).unwrap().to_vec()
        })
    };
    space.write("deep", nest(MAX_NESTING));
    assert_eq!(space.targets("deep"), ["gfx1030"]);
    space.write("deep", nest(MAX_NESTING + 1));
    space.fatcc("inspect ./deep").assert(CommandStatus::Error, &["nested beyond the limit of 8"]);
}

#[test]
fn names_from_a_file_reach_neither_the_terminal_nor_the_file_system() {
    let space = Space::new();
    let bundle = hip_bundle(&["gfx/../../escape\x1b[2J\u{9b}\n", "gfx906"]);
    space.write("hostile", archive::write(vec![NewMember::new("../\x07member", &bundle)]).unwrap().to_vec());
    for command in [
        "inspect --units --images",
        "inspect --json",
        "explain --gpu gfx942",
        "trim --gpu gfx942 --dry-run",
        "extract -o ./out",
    ] {
        let text = space.fatcc(&format!("{command} ./hostile")).text;
        assert!(text.contains("escape") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text}");
    }
    assert_eq!(fs::read_dir(space.path("out")).unwrap().count(), 2);
    assert_eq!(fs::read_dir(space.path("")).unwrap().count(), 2);
}

#[test]
fn damage_never_panics() {
    let space = Space::with(&NVCC);
    space.tool("c++", "rdc-first.o rdc-second.o link.o runtime.o main.o -o program");
    space.tool("ar", "rcs whole.a rdc-second.o");
    let mut files = ["program", "whole.a", "cuda13.fatbin"].map(|name| space.read(name)).to_vec();
    files.extend(
        ["19-hip-rdc.o", "22-cuda-rdc.o", "22-hip-first.o"].map(|name| fs::read(CLANG.join(name)).unwrap()),
    );
    // Headers and tables lie near the ends of a file.
    let damage =
        prop::collection::vec((0..3, any::<Index>(), select(&[0, 1, 8, 0x7f, 0xff][..]), 1..9_usize), 1..6);
    proptest!(config(300), |(file in 0..files.len(), damage in damage)| {
        let mut bytes = files[file].clone();
        for (region, place, value, length) in damage {
            let last = bytes.len() - length;
            let start = [place.index(1024), last - place.index(2560), place.index(last)][region as usize];
            bytes[start..start + length].fill(value);
        }
        space.write("damaged", bytes);
        for command in COMMANDS {
            let output = space.fatcc(&format!("{command} ./damaged"));
            prop_assert!(output.outcome != CommandStatus::Error || output.text.contains("fatcc: error: damaged: "));
        }
    });
}
