#![no_main]

use fatcc_container::{archive, bundle, elf, fatbin, offload_binary, scan, stated_size};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for unit in scan(bytes).unwrap_or_default() {
        if let Ok(contents) = unit.open() {
            unit.images.iter().for_each(|image| drop(contents.kernels(image)));
        }
    }
    let _ = (bundle::read(bytes), fatbin::read(bytes), offload_binary::read(bytes), archive::members(bytes));
    let _ = (elf::symbols(bytes), elf::replace_section(bytes, ".nv_fatbin", b"code"), stated_size(bytes));
});
