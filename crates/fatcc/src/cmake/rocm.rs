//! A ROCm that CMake accepts. It insists on a package below `lib/cmake`, which distributions put
//! elsewhere, and which there needs a compiler of AMD's beside it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fatcc_cache::{Digest, bytes_of};
use fatcc_toolchain::Rocm;

use crate::settings::Settings;

const PACKAGE: &str = "lib/cmake/hip-lang/hip-lang-config.cmake";

/// A folder of links to this ROCm, with such a package; `None` if it has its own.
pub(crate) fn root(rocm: &Rocm, settings: &Settings) -> Option<PathBuf> {
    let runtime = rocm.runtime.as_ref().filter(|_| !rocm.root.join(PACKAGE).exists())?;
    // CMake remembers the folder, so it should outlast a restart, and the cache.
    let views = [settings.data_folder(), settings.runtime_folder()];
    views.into_iter().flatten().find_map(|views| {
        let view = std::path::absolute(views.join(format!("rocm-{:.16}", Digest::of(bytes_of(&rocm.root)).to_string()))).ok()?;
        fs::create_dir_all(view.join(PACKAGE).parent()?).ok()?;
        // They may be there from an earlier run.
        for part in ["bin", "include", "share"] {
            let _ = symlink(rocm.root.join(part), view.join(part));
        }
        let package = format!(
            "if(NOT TARGET hip-lang::device)\n  add_library(hip-lang::device INTERFACE IMPORTED)\n  \
             target_link_libraries(hip-lang::device INTERFACE [==[{}]==])\nendif()\nset(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)\n",
            runtime.to_str()?
        );
        // A new date would make every build that uses it configure again.
        if fs::read_to_string(view.join(PACKAGE)).ok().as_ref() != Some(&package) {
            fs::write(view.join(PACKAGE), package).ok()?;
        }
        Some(view)
    })
}
