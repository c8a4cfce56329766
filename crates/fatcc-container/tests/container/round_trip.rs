//! What we write, we read back.

use std::io::Write;

use fatcc_container::archive::{self, NewMember};
use fatcc_container::bundle::{self, BundleEntry, EntryId};
use fatcc_container::offload_binary::{self, OffloadImage};
use fatcc_container::{Compression, ImageKind, kernels, scan};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn named_files() -> impl Strategy<Value = Vec<(String, Vec<u8>)>> {
    vec(("[a-z0-9:+._-]{1,40}", vec(any::<u8>(), 0..200)), 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn bundles(files in named_files(), align in 0..5000_u64, version in 1..=3_u16, comment in "//|#|;") {
        let entries: Vec<BundleEntry> = files.into_iter().map(|(id, bytes)| BundleEntry::new(id, bytes)).collect();
        for plain in [bundle::write_binary(&entries, align), bundle::write_text(&entries, &comment)] {
            prop_assert_eq!(&bundle::read(&plain)?.unwrap(), &entries);
            let compressed = bundle::compress(&plain, version, 3)?;
            prop_assert_eq!(&bundle::read(&compressed)?.unwrap(), &entries);
        }
    }

    #[test]
    fn offload_binaries(files in named_files(), image_kind: u16, offload_kind: u16, triple in "[a-z-]{0,20}") {
        let images: Vec<OffloadImage> =
            files.iter().map(|(arch, bytes)| OffloadImage { image_kind, offload_kind, triple: &triple, arch, bytes }).collect();
        let row = offload_binary::write(&images);
        prop_assert_eq!(offload_binary::read(&row)?, images);
    }

    #[test]
    fn archives(files in named_files()) {
        let members = files.iter().map(|(name, bytes)| NewMember::new(name.as_str(), bytes));
        let bytes = archive::write(members.collect())?.to_vec();
        let found = archive::members(&bytes)?.unwrap().into_iter().map(|member| (member.name, member.bytes.unwrap()));
        prop_assert!(found.eq(files.iter().map(|(name, bytes)| (name.as_bytes(), &bytes[..]))));
    }
}

#[test]
fn entry_ids_split_in_every_spelling() {
    for (id, triple, target) in [
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-", "amdgcn-amd-amdhsa", "gfx90a:xnack-"),
        ("hip-amdgcn-amd-amdhsa-gfx906", "amdgcn-amd-amdhsa", "gfx906"),
        ("hip-spirv64-amd-amdhsa-unknown-amdgcnspirv", "spirv64-amd-amdhsa-unknown", "amdgcnspirv"),
        ("openmp-nvptx64-nvidia-cuda-sm_80-", "nvptx64-nvidia-cuda", "sm_80"),
        ("host-x86_64-unknown-linux-gnu-", "x86_64-unknown-linux-gnu", ""),
        ("host-x86_64-unknown-linux--", "x86_64-unknown-linux", ""),
    ] {
        let parsed = EntryId::parse(id);
        assert_eq!((&*parsed.triple, &*parsed.target), (triple, target));
        assert_eq!(EntryId::parse(&parsed.to_string()), parsed);
    }
}

#[test]
fn a_row_is_walked_by_sizes_whatever_its_payloads_imitate() {
    let lookalike = [bundle::MAGIC.as_bytes(), b"CCOB"].concat();
    let plain = bundle::write_binary(&[BundleEntry::new("hip-amdgcn-amd-amdhsa--gfx906", lookalike)], 8);
    // Version 1 records no size, so it ends where its stream does.
    let zstd = bundle::compress(&plain, 1, 3).unwrap();
    let mut zlib =
        flate2::write::ZlibEncoder::new([&zstd[..6], &[0, 0], &zstd[8..20]].concat(), Default::default());
    zlib.write_all(&plain).unwrap();
    let row = [zstd, plain, vec![0; 100], zlib.finish().unwrap()].concat();
    let methods: Vec<_> = scan(&row).unwrap().iter().map(|unit| unit.images[0].compression).collect();
    assert_eq!(methods, [Some(Compression::Zstd), None, Some(Compression::Zlib)]);
}

#[test]
fn spirv_names_its_kernels() {
    let entry_point = [4 << 16 | 15, 6, 1, u32::from_le_bytes(*b"add\0")];
    let words = [&[0x0723_0203, 0x1_0000, 0, 2, 0, 2 << 16 | 17, 6][..], &entry_point].concat();
    let module: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    assert_eq!(kernels::read(ImageKind::Spirv, &module).unwrap()[0].name, "add");
}
