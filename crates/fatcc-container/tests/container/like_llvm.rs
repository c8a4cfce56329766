//! What we write equals what LLVM's tools write, byte for byte.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use fatcc_container::bundle::{self, BundleEntry};
use fatcc_container::offload_binary::{self, OffloadImage, image_kind, offload_kind};
use fatcc_container::{archive, elf};
use fatcc_testkit::{llvm, run};
use tempfile::tempdir;

const HOST: &str = "host-x86_64-unknown-linux-gnu-";
const HOST_AS_TYPED: &str = "host-x86_64-unknown-linux-gnu";
const GFX906: &str = "hip-amdgcn-amd-amdhsa--gfx906";
const GFX90A: &str = "hip-amdgcn-amd-amdhsa--gfx90a:xnack-";

/// A kernel that needs no toolkit, among the things that make an object's layout interesting.
const SOURCE: &str = r#"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int cudaSetupArgument(const void *, unsigned long, unsigned long), cudaLaunch(const void *);
__attribute__((global)) void kernel(int *p) { *p = 1; }
inline int counter() { static int count; return ++count; }
alignas(64) char zeros[100];
extern int missing __attribute__((weak));
const char *greet() { return counter() + missing ? "hello" : zeros; }
"#;

fn noise(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index * index % 251) as u8).collect()
}

fn host_object(folder: &Path, clang: u32, flags: &str, blob: &[u8]) -> Vec<u8> {
    fs::write(folder.join("blob"), blob).unwrap();
    let common = "--cuda-host-only --no-offload-new-driver -nogpuinc -nogpulib --cuda-path=none -cuid=1 -c k.cu -o k.o";
    run(folder, llvm(clang, "clang++"), flags.split(' ').chain(common.split(' ')));
    fs::read(folder.join("k.o")).unwrap()
}

fn assert_filled_like_clang(folder: &Path, clang: u32, flags: &str, section: &str) {
    let flags = match section {
        ".llvm.offloading" => format!("{flags} -Xclang -fembed-offload-object=blob"),
        _ => format!("{flags} -Xclang -fcuda-include-gpubinary -Xclang blob"),
    };
    let blob = noise(5003);
    let placeholder = host_object(folder, clang, &flags, b"placeholder");
    let filled = elf::replace_section(&placeholder, section, &blob).unwrap().unwrap();
    assert!(filled == host_object(folder, clang, &flags, &blob), "clang {clang} {flags}");
    assert_eq!(elf::section(&filled, section).unwrap().unwrap(), blob);
    assert_eq!(elf::replace_section(&placeholder, ".absent", &blob), Ok(None));
}

#[test]
fn a_filled_placeholder_equals_clangs_object() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), SOURCE).unwrap();
    for clang in [19, 22] {
        for (flags, section) in [
            ("-xcuda -O2", ".nv_fatbin"),
            ("-xcuda -g -gz -ffunction-sections -fdata-sections", ".nv_fatbin"),
            ("-xcuda --target=aarch64-linux-gnu -fPIC", ".nv_fatbin"),
            ("-xcuda -fgpu-rdc", "__nv_relfatbin"),
            ("-xhip -O2 -g", ".hip_fatbin"),
            ("-xhip -fgpu-rdc", ".llvm.offloading"),
        ] {
            assert_filled_like_clang(folder.path(), clang, flags, section);
        }
    }
}

#[test]
fn objects_may_have_more_sections_than_their_header_can_count() {
    let folder = tempdir().unwrap();
    let mut source = format!("{SOURCE}asm(R\"(");
    (0..66_000).for_each(|n| writeln!(source, ".section .s{n},\"a\"\ns{n}: .byte 1").unwrap());
    fs::write(folder.path().join("k.cu"), source + ")\");").unwrap();
    assert_filled_like_clang(folder.path(), 22, "-xcuda", ".nv_fatbin");
    assert_bundled_like_llvm(folder.path(), 22, &fs::read(folder.path().join("k.o")).unwrap());
}

fn bundler(folder: &Path, clang: u32, entries: &[BundleEntry], flags: &str) -> Vec<u8> {
    let ids: Vec<String> = entries.iter().map(|entry| entry.id.replace(HOST, HOST_AS_TYPED)).collect();
    let mut args = format!("{flags} -output=bundle -targets={}", ids.join(","));
    for (number, entry) in entries.iter().enumerate() {
        fs::write(folder.join(format!("in{number}")), &entry.bytes).unwrap();
        write!(args, " -input=in{number}").unwrap();
    }
    run(folder, llvm(clang, "clang-offload-bundler"), args.split(' '));
    fs::read(folder.join("bundle")).unwrap()
}

fn assert_bundled_like_llvm(folder: &Path, clang: u32, host: &[u8]) {
    let entries = [BundleEntry::new(GFX906, noise(77)), BundleEntry::new(HOST, host)];
    let theirs = bundler(folder, clang, &entries, "-type=o");
    assert!(bundle::write_object(&entries).unwrap() == theirs);
    let args = ["-unbundle", "-type=o", "-input=bundle", "-output=host.o", "-targets", HOST_AS_TYPED];
    run(folder, llvm(clang, "clang-offload-bundler"), args);
    let stripped = BundleEntry::new(HOST, fs::read(folder.join("host.o")).unwrap());
    assert!(bundle::read(&theirs).unwrap().unwrap() == [entries[0].clone(), stripped]);
}

#[test]
fn bundles_in_objects_equal_the_bundlers() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("k.cu"), SOURCE).unwrap();
    for clang in [19, 22] {
        assert_bundled_like_llvm(folder, clang, &host_object(folder, clang, "-xhip -g -fgpu-rdc", b""));
    }
    fs::write(folder.join("plain.c"), "int zero; int get(void) { return zero; }").unwrap();
    run(folder, "cc", ["-c", "plain.c"]);
    assert_bundled_like_llvm(folder, 22, &fs::read(folder.join("plain.o")).unwrap());
}

#[test]
fn plain_and_compressed_bundles_equal_the_bundlers() {
    let folder = tempdir().unwrap();
    let entries = [
        BundleEntry::new(HOST, vec![]),
        BundleEntry::new(GFX906, noise(5000)),
        BundleEntry::new(GFX90A, noise(9)),
    ];
    let binary = bundle::write_binary(&entries, 4096);
    for (clang, version) in [(19, 2), (22, 3)] {
        for (flags, ours) in [
            ("-type=bc", bundle::write_binary(&entries, 1)),
            ("-type=o -bundle-align=4096", binary.clone()),
            ("-type=o -bundle-align=4096 -compress", bundle::compress(&binary, version, 3).unwrap()),
            ("-type=hipi", bundle::write_text(&entries, "//")),
            ("-type=s", bundle::write_text(&entries, "#")),
            ("-type=ll", bundle::write_text(&entries, ";")),
        ] {
            let theirs = bundler(folder.path(), clang, &entries, flags);
            assert!(ours == theirs, "clang {clang} {flags}");
            assert_eq!(bundle::read(&theirs).unwrap().unwrap(), entries);
        }
    }
}

#[test]
fn offload_binaries_equal_llvms() {
    let folder = tempdir().unwrap();
    let (cubin, bitcode) = (noise(13), noise(64));
    fs::write(folder.path().join("a.cubin"), &cubin).unwrap();
    fs::write(folder.path().join("b.bc"), &bitcode).unwrap();
    let args = [
        "-o=packed",
        "--image=file=a.cubin,triple=nvptx64-nvidia-cuda,arch=sm_80,kind=cuda",
        "--image=file=b.bc,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack+,kind=hip",
    ];
    run(folder.path(), llvm(22, "llvm-offload-binary"), args);
    let image = |image_kind, offload_kind, triple, arch, bytes| OffloadImage {
        image_kind,
        offload_kind,
        triple,
        arch,
        bytes,
    };
    let images = [
        image(image_kind::CUBIN, offload_kind::CUDA, "nvptx64-nvidia-cuda", "sm_80", &cubin),
        image(image_kind::BITCODE, offload_kind::HIP, "amdgcn-amd-amdhsa", "gfx90a:xnack+", &bitcode),
    ];
    let theirs = fs::read(folder.path().join("packed")).unwrap();
    assert_eq!(offload_binary::write(&images), theirs);
    assert_eq!(offload_binary::read(&theirs).unwrap(), images);
}

#[test]
fn archives_and_symbols_read_back() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("k.cu"), SOURCE).unwrap();
    let object = host_object(folder, 22, "-xhip", b"");
    let symbols = elf::symbols(&object).unwrap();
    let facts = |name: &str| {
        let symbol = symbols.iter().find(|symbol| symbol.name == name.as_bytes()).unwrap();
        (symbol.defined, symbol.global, symbol.weak)
    };
    assert_eq!(
        [facts("zeros"), facts("missing"), facts("k.cu")],
        [(true, true, false), (false, true, true), (true, false, false)]
    );

    let long_name = "a-name-too-long-for-a-header.o";
    fs::write(folder.join(long_name), &object).unwrap();
    for (number, form) in ["--format=gnu", "--format=bsd", "--thin"].into_iter().enumerate() {
        let name = format!("{number}.a");
        run(folder, llvm(22, "llvm-ar"), [form, "rcs", &name, "k.o", long_name]);
        let bytes = fs::read(folder.join(name)).unwrap();
        let members = archive::members(&bytes).unwrap().unwrap();
        let contents = (form != "--thin").then_some(object.as_slice());
        let found: Vec<_> = members.iter().map(|member| (member.name, member.bytes)).collect();
        assert!(found == [(b"k.o".as_slice(), contents), (long_name.as_bytes(), contents)], "{form}");
    }
    assert_eq!(archive::members(&object), Ok(None));
}
