//! The headers that give clang what nvcc's sources expect.
//!
//! One is included before the source. Those in `overrides` are found in place of clang's own, and
//! include them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fatcc_cache::Key;

use crate::report::Result;

const MAIN: &str = "__fatcc_nvcc.h";
const FIXED: &[(&str, &str)] = &[
    ("__fatcc_atomics.h", include_str!("nvcc/atomics.h")),
    ("__fatcc_attributes.h", include_str!("nvcc/attributes.h")),
    ("__fatcc_cache_hints.h", include_str!("nvcc/cache_hints.h")),
    ("__fatcc_intrinsics.h", include_str!("nvcc/intrinsics.h")),
    ("__fatcc_min_max.h", include_str!("nvcc/min_max.h")),
    ("overrides/__clang_cuda_device_functions.h", include_str!("nvcc/overrides/device_functions.h")),
    ("overrides/__clang_cuda_intrinsics.h", include_str!("nvcc/overrides/intrinsics.h")),
    (MAIN, include_str!("nvcc/nvcc.h")),
];

/// The plain names, such as `N` and `X`, in the headers that clang includes by itself and nvcc does not:
/// `cuda.h`, cuRAND's and clang's own.
const NAMES: &str = include_str!("nvcc/names.txt");

/// Where the main header is, once all have been written below `folder`.
pub(crate) fn install(folder: Option<PathBuf>) -> Result<PathBuf> {
    let folder = folder.ok_or(
        "there is no folder for fatcc's own header; set FATCC_RUNTIME_DIR to one that you can write to",
    )?;
    let wrapper = runtime_wrapper();
    let files =
        || [("overrides/__clang_cuda_runtime_wrapper.h", &*wrapper)].into_iter().chain(FIXED.to_vec());
    let digest = files().fold(Key::new("nvcc's headers"), |key, (name, text)| key.field(name, text)).finish();
    let folder = folder.join(format!("include-{:.16}", digest.to_string()));
    for (name, text) in files() {
        let path = folder.join(name);
        write(&path, text).map_err(|error| format!("cannot write '{}': {error}", path.display()))?;
    }
    Ok(folder.join(MAIN))
}

/// Includes clang's wrapper with the user's macros of those names put aside.
fn runtime_wrapper() -> String {
    let each = |text: fn(&str) -> String| NAMES.split_whitespace().map(text).collect::<String>();
    let hide = each(|name| {
        format!(
            "#ifdef {name}\n#pragma push_macro(\"{name}\")\n#undef {name}\n#define __FATCC_HID_{name}\n#endif\n"
        )
    });
    let restore = each(|name| format!("#ifdef __FATCC_HID_{name}\n#pragma pop_macro(\"{name}\")\n#endif\n"));
    let include = include_str!("nvcc/overrides/runtime_wrapper.h");
    format!("#pragma once\n{hide}{include}{restore}")
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|found| found == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
