#![no_main]

use fatcc_headers::depfile::{prerequisites, rules, write};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    rules(bytes).chain([bytes]).for_each(|rule| drop(write(b"pass", &prerequisites(rule), true)));
});
