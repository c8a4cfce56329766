#![no_main]

#[path = "../../crates/fatcc-plan/tests/plans/example.rs"]
mod example;

use example::example_toolchain;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use fatcc_options::{Dialect, parse};
use fatcc_plan::{Facts, plan};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // These would read files of this machine.
    if bytes.contains(&b'@') || bytes.windows(4).any(|word| word == b"optf" || word == b"s-fi") {
        return;
    }
    let args: Vec<OsString> =
        bytes.split(|&byte| byte == b' ').map(|word| OsString::from_vec(word.to_vec())).collect();
    for dialect in [Dialect::Clang, Dialect::Nvcc, Dialect::Hipcc] {
        if let Ok(request) = parse(dialect, args.clone(), &|_| None) {
            let _ = plan(&request, &example_toolchain(22), &Facts::default());
        }
    }
});
