//! The small sources that make linked device code part of a program. Each leaves a section for the
//! fat binary, which is put in once they are compiled.

use std::fmt::Write;

use fatcc_options::Offloading;

/// Every relocatable HIP unit has its own names for the one fat binary and its handle.
pub(super) fn hip_symbols(mut symbols: Vec<Vec<u8>>) -> String {
    symbols.sort();
    symbols.dedup();
    let mut text = String::new();
    for (prefix, section, alignment) in
        [("__hip_gpubin_handle", ".hip_gpubin_handle,\"aw\"", 3), ("__hip_fatbin", ".hip_fatbin,\"a\"", 12)]
    {
        let _ = writeln!(text, ".section {section},@progbits\n.p2align {alignment}");
        let names =
            symbols.iter().map(|name| String::from_utf8_lossy(name)).filter(|name| name.starts_with(prefix));
        for name in names.filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        {
            let _ = writeln!(text, ".globl {name}\n.protected {name}\n.type {name},@object\n{name}:");
        }
        text += ".zero 8\n";
    }
    text + ".section .note.GNU-stack,\"\",@progbits\n"
}

pub(super) fn registration(kind: Offloading, suffix: &str) -> String {
    let is_cuda = u8::from(kind == Offloading::Cuda);
    format!("#define IS_CUDA {is_cuda}\n#define SUFFIX \"{suffix}\"\n{}", include_str!("registration.c"))
}

pub(super) fn partial_link_script(suffix: &str) -> String {
    let sections = ["cuda_offloading_entries", "hip_offloading_entries", "llvm_offload_entries"];
    let renamed = sections.iter().filter(|_| !suffix.is_empty());
    let rules: String =
        renamed.map(|name| format!("  {name}{suffix} 0 : {{ *({name}) *({name}{suffix}) }}\n")).collect();
    format!("SECTIONS {{\n{rules}  /DISCARD/ : {{ *(.llvm.offloading) *(__CLANG_OFFLOAD_BUNDLE__*) }}\n}}\n")
}
