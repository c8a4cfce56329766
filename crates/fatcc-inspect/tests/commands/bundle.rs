//! `bundle` and `unbundle` take clang-offload-bundler's flags and give its bytes.

use fatcc_inspect::CommandStatus;
use fatcc_testkit::llvm;

use crate::fixtures::CLANG;
use crate::harness::Space;

const HOST: &str = "host-x86_64-unknown-linux-gnu";
const GFX1030: &str = "hip-amdgcn-amd-amdhsa--gfx1030";
const GFX90A: &str = "hip-amdgcn-amd-amdhsa--gfx90a:xnack+";

/// Runs both tools, with `OUT` in `flags` standing for a prefix of their own, and compares `outputs`.
fn assert_same(space: &Space, subcommand: &str, flags: &str, outputs: &[&str]) {
    space.tool(llvm(22, "clang-offload-bundler"), &flags.replace("OUT", "theirs"));
    space.succeed(&format!("{subcommand} {}", flags.replace("OUT", "./ours")));
    for output in outputs {
        assert!(
            space.read(format!("ours{output}")) == space.read(format!("theirs{output}")),
            "{flags}: {output}"
        );
    }
}

#[test]
fn every_type_bundles_and_unbundles_alike() {
    let space = Space::with(&CLANG);
    let targets = format!("-targets={HOST},{GFX1030},{GFX90A}");
    for flags in [
        "-type=o",
        "--type bc -bundle-align=4096",
        "-type=bc -compress",
        "-type=hipi",
        "-type=s -compress -compression-level=1",
        "-type=ll",
    ] {
        let inputs = "-input=./main.o -input ./first.cu --input=./second.cu";
        assert_same(&space, "bundle", &format!("{flags} {targets} {inputs} -output=OUT"), &[""]);
        let file_type = flags.split(" -").next().unwrap();
        let unbundle = format!("-unbundle {file_type} {targets} -input=./theirs -outputs=OUT1,OUT2,OUT3");
        assert_same(&space, "unbundle", &unbundle, &["1", "2", "3"]);
    }
    assert_eq!(
        space.succeed("bundle -list -type=ll -input=./ours"),
        format!("{HOST}-\n{GFX1030}\n{GFX90A}\n")
    );
}

#[test]
fn entries_are_matched_and_missed_alike() {
    let space = Space::with(&CLANG);
    let targets = format!(
        "-targets={HOST},hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-,hip-amdgcn-amd-amdhsa--gfx906"
    );
    for input in ["22-hip-rdc.o", "main.o"] {
        let flags =
            format!("-unbundle -type=o {targets} -input=./{input} -output=OUT1 -output=OUT2 -output=OUT3");
        space
            .fatcc(&format!("bundle {}", flags.replace("OUT", "./none")))
            .assert(CommandStatus::Error, &["no entry fits"]);
        assert!(!space.path("none1").exists());
        assert_same(&space, "bundle", &format!("{flags} -allow-missing-bundles"), &["1", "2", "3"]);
    }
}

#[test]
fn archives_unbundle_alike() {
    let space = Space::with(&CLANG);
    space.tool("ar", "rcs library.a 22-hip-rdc.o main.o 22-hip-first.o");
    let targets = format!("-targets={GFX90A},hip-amdgcn-amd-amdhsa--gfx906");
    let flags = format!(
        "-unbundle -type=a -allow-missing-bundles {targets} -input=./library.a -output=OUT1 -output=OUT2"
    );
    assert_same(&space, "unbundle", &flags, &["1", "2"]);
}

#[test]
fn wrong_command_lines_are_explained() {
    let space = Space::new();
    for (flags, phrase) in [
        (format!("-targets={GFX1030},{GFX90A} -input=a -output=b"), "needs 2 inputs"),
        (format!("-targets={GFX1030},{GFX1030} -input=a -input=a -output=b"), "twice"),
        (
            format!("-targets={GFX90A},hip-amdgcn-amd-amdhsa--gfx90a -inputs=a,a -output=b"),
            "cannot be built together",
        ),
        ("-targets=gfx90a -input=a -output=b".to_owned(), "KIND-TRIPLE-TARGET"),
        (format!("-type=exe -targets={GFX1030} -input=a -output=b"), "possible values"),
    ] {
        space.fatcc(&format!("bundle {flags}")).assert(CommandStatus::Error, &[phrase]);
    }
    space.fatcc("unbundle -help").assert(CommandStatus::Yes, &["--allow-missing-bundles"]);
}
