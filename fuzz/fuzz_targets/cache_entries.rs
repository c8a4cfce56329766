#![no_main]

use fatcc_cache::{Digest, Footprint, Roots, entry};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let key = Digest::of(b"key");
    assert!(entry::open(key, bytes.to_vec()).is_none_or(|body| entry::seal(key, &body) == bytes));
    assert_eq!(entry::open(key, entry::seal(key, bytes)).as_deref(), Some(bytes));
    // A shared cache can send anything under a valid checksum.
    let roots = Roots::new(&[("cuda".into(), "/cuda".into())]);
    entry::decode::<Vec<Footprint>>(bytes)
        .iter()
        .flatten()
        .for_each(|footprint| footprint.files(&roots).for_each(drop));
});
