//! No flag that fatcc takes is lost: what changes clang's commands changes fatcc's, or is refused.

use crate::space::{Ran, Space};

const FLAGS: &[&str] = &[
    "--offload-device-only",
    "--offload-host-only",
    "--gpu-bundle-output",
    "--no-gpu-bundle-output",
    "-save-temps",
    "--cuda-include-ptx=sm_80",
    "--cuda-noopt-device-debug",
    "-Xcuda-ptxas -v",
    "-Xcuda-fatbinary -v",
    "-Xoffload-linker -v",
    "-Xarch_host -DA",
    "-Xarch_device -DA",
    "-Xarch_nvptx64 -DA",
    "-Xarch_amdgcn -DA",
    "-Xarch_sm_80 -DA",
    "-Xarch_gfx90a -DA",
    "-fgpu-rdc",
    "-foffload-lto",
    "-fhip-emit-relocatable",
    "--offload-compress",
    "--offload-compression-level=5",
    "-cuid=other",
    "--ptxas-path=/usr/bin/true",
];

/// The commands, without the names of temporary files.
fn commands(ran: Ran) -> (bool, Vec<String>) {
    let words = ran.stderr.split_whitespace().filter(|word| !word.contains("/.tmp/"));
    (ran.code == Some(0), words.map(str::to_owned).collect())
}

#[test]
fn a_flag_that_changes_clangs_commands_changes_fatccs() {
    let space = Space::new().with_clang(22);
    let mut lost = Vec::new();
    for language in [
        "-c -x c",
        "-c -x c --target=nvptx64-nvidia-cuda -march=sm_80",
        "-c -x c --target=amdgcn-amd-amdhsa -mcpu=gfx90a",
        "-x c -fopenmp --offload-arch=sm_80,gfx90a",
        "-c -x cuda --offload-arch=sm_80,sm_90",
        "-x cuda --offload-arch=sm_80 -fgpu-rdc",
        "-c -x hip --offload-arch=gfx90a --offload-compress",
        "-x hip --offload-arch=gfx90a -fgpu-rdc --offload-compress",
    ] {
        let line = |flag: &str| format!("-### -nogpuinc -nogpulib -O2 -g -cuid=unit {language} {flag} k.cu");
        let (clangs, ours) = (commands(space.clang(22, &line(""))), commands(space.fatcc(&line(""))));
        assert!(clangs.0 && ours.0, "{language}");
        // clang hands the level to its linker wrapper in any language, and that has a use for it only in HIP.
        for flag in FLAGS.iter().filter(|flag| !flag.contains("-level") || language.contains("hip")) {
            if commands(space.fatcc(&line(flag))) == ours && commands(space.clang(22, &line(flag))) != clangs
            {
                lost.push(format!("{language} {flag}"));
            }
        }
    }
    assert_eq!(lost, [""; 0]);
}
