#![no_main]

use fatcc_exec::response_file;
use fatcc_options::response_file::words;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(read) = words(bytes) {
        assert_eq!(words(&[b" ", &response_file(&read)[..]].concat()), Ok(read));
    }
});
