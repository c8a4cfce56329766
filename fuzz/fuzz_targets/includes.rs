#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(fatcc_headers::scan(bytes).leading.iter().all(|directive| directive.end <= bytes.len()));
    fatcc_headers::assembly_may_read_files(bytes);
});
