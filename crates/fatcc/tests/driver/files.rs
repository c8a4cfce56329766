//! Files and names as people save them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::preambles::ballast;
use crate::space::{CUDA, KERNEL, Ran, Space};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn sources() {
    let space = Space::new().with_clang(22).with("FATCC_PREAMBLE", "project").with("MAKELEVEL", "1");
    space.append("bare.h", &ballast()).write("sibling.cu", KERNEL);
    let variants = [
        format!("\u{feff}{KERNEL}").into_bytes(),
        KERNEL.replace('\n', "\r\n").into(),
        KERNEL.replace('\n', "\r").into(),
        KERNEL.trim_end().into(),
        [b"// caf\xe9\n", KERNEL.as_bytes()].concat(),
    ];
    for text in variants {
        space.write("k.cu", text).like_clang(22, &format!("{CUDA} -O1 k.cu"));
    }
    assert_eq!(space.counter("preambles", "used"), 15);
    space.write("k.cu", utf16(KERNEL)).fatcc("-c k.cu").fails("saved as UTF-16");
}

#[test]
fn response_files() {
    let space = Space::new();
    let text = "-nogpuinc\r\n\"--offload-arch=SM_80;9.0\" -c k.cu -o 'caf\u{e9} 1.o'";
    for bytes in [text.into(), format!("\u{feff}{text}").into(), utf16(text)] {
        space.write("args", bytes).fatcc("@args").ok();
        assert_eq!(space.targets("caf\u{e9} 1.o"), ["sm_80", "sm_90", "compute_90"]);
    }
    space.write("loop", "@loop").fatcc("@loop").fails("nested more than 32 deep");
}

#[test]
fn one_flag_that_is_longer_than_the_kernel_allows() {
    let space = Space::new().with_clang(22);
    space.write("big", format!("-DBIG={}", "x".repeat(200_000))).like_clang(22, &format!("{CUDA} @big k.cu"));
}

#[test]
fn awkward_paths() {
    let space = Space::new();
    std::fs::create_dir(space.path("t, m p")).unwrap();
    let space = space.with("TMPDIR", "t, m p").with("MAKELEVEL", "1");
    space.append("bare.h", &ballast());
    for name in [&b"a b"[..], "caf\u{e9}".as_bytes(), b"caf\xe9", b"a,b;c=d", b"-dash", b"$(x)#'"] {
        let file = |extension: &[u8]| OsStr::from_bytes(&[name, extension].concat()).to_owned();
        std::fs::write(space.path(file(b".cu")), KERNEL).unwrap();
        Ran::of(space.command(&format!("fatcc {CUDA} -MD -c --")).arg(file(b".cu"))).ok();
        assert!(space.path(file(b".o")).exists() && space.path(file(b".d")).exists(), "{name:?}");
    }
}

#[test]
fn no_flag_lets_an_output_replace_a_source() {
    let space = Space::new();
    space.write("s.c", "int x;\n").write("other/s.c", "int y;\n");
    for (source, flags) in [("s.c", ""), ("k.cu", CUDA)] {
        let text = space.text(source);
        for output in [
            "-o ",
            "--coverage -o ",
            "-g -gsplit-dwarf -o ./",
            "-S -ftime-trace -o ",
            "-MD -MF ",
            "-MJ",
            "-MJ ",
            "--serialize-diagnostics ",
            "-ftime-trace=",
            "-foptimization-record-file=",
            "--trace=",
        ] {
            space
                .fatcc(&format!("{flags} -c {source} {output}{source}"))
                .fails("both an input and an output");
            assert_eq!(space.text(source), text, "{output}");
        }
    }
    space.fatcc("-c --coverage s.c other/s.c").fails("would both be compiled to 's.o'");
    space.fatcc("-c --coverage s.c other/s.c -o both.o").fails("-o can name only one");
}
