#![no_main]

use fatcc_cache::{Digest, Files, Footprint, Roots, entry};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let key = Digest::of(b"key");
    assert!(entry::open(key, bytes.to_vec()).is_none_or(|body| entry::seal(key, &body) == bytes));
    assert_eq!(entry::open(key, entry::seal(key, bytes)).as_deref(), Some(bytes));
    // A shared cache can send anything under a valid checksum.
    let files = Files::new(None, Roots::new(&[("cuda".into(), "/cuda".into())]), "".as_ref());
    for mut footprint in entry::decode::<Vec<Footprint>>(bytes).into_iter().flatten() {
        let _ = footprint.validate(&files);
    }
});
