#![no_main]

use fatcc_options::response_file::{words, write};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(read) = words(bytes) {
        assert_eq!(words(&[b" ", &write(&read)[..]].concat()), Ok(read));
    }
});
