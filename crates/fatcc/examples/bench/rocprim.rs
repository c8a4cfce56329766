//! A small library that wraps rocPRIM, an algorithm to a file.

use std::path::PathBuf;

use crate::lab::Lab;

const COMMON: &str = "#pragma once
#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

struct Work { void *space; size_t bytes; float *in, *out; int *keys; unsigned *counts; unsigned size; };
";

/// Each file's name, and the call that it wraps.
const DEVICE_WIDE: [(&str, &str); 8] = [
    ("sum", "reduce(w.space, w.bytes, w.in, w.out, w.size)"),
    ("largest", "reduce(w.space, w.bytes, w.in, w.out, w.size, rocprim::maximum<float>())"),
    ("running_sum", "inclusive_scan(w.space, w.bytes, w.in, w.out, w.size)"),
    ("offsets", "exclusive_scan(w.space, w.bytes, w.keys, w.counts, 0, w.size)"),
    ("square", "transform(w.in, w.out, w.size, [] __device__(float x) { return x * x; })"),
    (
        "positive",
        "select(w.space, w.bytes, w.in, w.out, w.counts, w.size, [] __device__(float x) { return x > 0; })",
    ),
    ("row_sums", "segmented_reduce(w.space, w.bytes, w.in, w.out, w.size, w.keys, w.keys + 1)"),
    ("find", "lower_bound(w.space, w.bytes, w.in, w.out, w.counts, w.size, w.size)"),
];

/// Each file's name, and what its kernel does to the value `x` of each thread.
const BLOCK_WIDE: [(&str, &str); 4] = [
    ("block_sum", "block_reduce<float, 256>().reduce(x, x)"),
    ("block_scan", "block_scan<float, 256>().inclusive_scan(x, x)"),
    ("block_sort", "block_sort<float, 256>().sort(x)"),
    ("block_max", "block_reduce<float, 256>().reduce(x, x, rocprim::maximum<float>())"),
];

pub(crate) fn write_sources(lab: &Lab) -> Vec<PathBuf> {
    lab.write("src/common.h", COMMON);
    let device_wide = DEVICE_WIDE
        .map(|(name, call)| (name, format!("hipError_t {name}(Work &w) {{ return rocprim::{call}; }}")));
    let block_wide = BLOCK_WIDE.map(|(name, call)| {
        let kernel = format!("__global__ void {name}_kernel(float *data) {{ float x = data[threadIdx.x]; rocprim::{call}; data[threadIdx.x] = x; }}");
        (name, format!("{kernel}\nhipError_t {name}(Work &w) {{ {name}_kernel<<<1, 256>>>(w.in); return hipGetLastError(); }}"))
    });
    let write = |(name, code): (&str, String)| {
        lab.write(
            &format!("src/{name}.h"),
            format!("#pragma once\n#include \"common.h\"\n\nhipError_t {name}(Work &w);\n"),
        );
        lab.write(&format!("src/{name}.hip"), format!("#include \"{name}.h\"\n\n{code}\n"));
        PathBuf::from(format!("src/{name}.hip"))
    };
    device_wide.into_iter().chain(block_wide).map(write).collect()
}
