//! How a binary bundle is compressed.

use crate::draft::Report;
use crate::setup::Setup;

const DEFAULT_ZSTD_LEVEL: i32 = 3;

/// The format version and the zstd level, if the user wants compression.
pub(crate) fn choose(setup: Setup<'_>, report: &mut Report) -> Option<(u16, i32)> {
    let Setup { request, toolchain } = setup;
    if !request.compress {
        return None;
    }
    let readable = toolchain.rocm.as_ref().and_then(|rocm| rocm.compressed_bundle_version());
    if let (Some(rocm), None) = (&toolchain.rocm, readable) {
        report.note(&format!(
            "HIP {} cannot load compressed code; run this where ROCm is 6.2 or later, or drop --offload-compress",
            rocm.version
        ));
    }
    let (version, reason) = match request.compression_version {
        Some(version) => (version, "the variable says so"),
        None => (readable.unwrap_or(2), "it is the newest that the HIP runtime is known to read"),
    };
    let change = "COMPRESSED_BUNDLE_FORMAT_VERSION, --no-offload-compress";
    report.explain("compression", format!("format version {version}"), reason, change);
    Some((version, request.compression_level.unwrap_or(DEFAULT_ZSTD_LEVEL)))
}
