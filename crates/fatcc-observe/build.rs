//! Builds the libraries in `preload/`, which the crate embeds. Cargo cannot hand one crate's library file to another.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name: &str| env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"));
    println!("cargo::rerun-if-changed=preload");
    for name in ["intercept", "lookups"] {
        let library = PathBuf::from(variable("OUT_DIR")).join(name).with_extension("so");
        // A target that links statically has no shared libraries. fatcc is only slower without these.
        if variable("CARGO_CFG_TARGET_ENV") != "gnu" {
            fs::write(library, []).expect("a writable OUT_DIR");
            continue;
        }
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args([
            "--edition=2024",
            "--crate-type=cdylib",
            "-Cpanic=abort",
            "-Copt-level=2",
            "-Clto",
            "-Cstrip=symbols",
        ]);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc
            .arg("--target")
            .arg(variable("TARGET"))
            .arg(format!("preload/{name}.rs"))
            .arg("-o")
            .arg(library);
        assert!(rustc.status().expect("rustc starts").success(), "preload/{name}.rs does not compile");
    }
}
