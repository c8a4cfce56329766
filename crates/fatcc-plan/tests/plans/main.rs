//! Plans as data: no tool runs.

mod example;

use example::example_toolchain;
use fatcc_exec::Severity;
use fatcc_options::{Dialect, parse};
use fatcc_plan::{Action, Facts, Plan, Step};

fn try_plan(dialect: Dialect, line: &str) -> Result<Plan, String> {
    let request = parse(dialect, line.split_whitespace().map(Into::into).collect(), &|_| None)
        .map_err(|error| error.to_string())?;
    let mut toolchain = example_toolchain(22);
    if line.contains(".hip") {
        toolchain.cuda = None
    } else {
        toolchain.rocm = None
    }
    fatcc_plan::plan(&request, &toolchain, &Facts::default()).map_err(|error| error.to_string())
}

fn lines(plan: &Plan, step: Step) -> Vec<String> {
    let jobs = plan.jobs.iter().filter(|job| job.step == step);
    jobs.map(|job| String::from_utf8(job.command("fatcc".as_ref()).line("".as_ref())).unwrap()).collect()
}

fn commands(line: &str, step: Step) -> Vec<String> {
    lines(&try_plan(Dialect::Clang, line).unwrap(), step)
}

#[test]
fn the_host_pass_waits_only_where_it_must() {
    let reads_fat_binary =
        |flags: &str| commands(&format!("{flags} x.cu"), Step::HostPass)[0].contains("x.fatbin");
    assert_eq!(
        ["-c", "", "-c -flto", "-S", "-c -fsanitize=address"].map(reads_fat_binary),
        [false, false, true, true, true]
    );
}

#[test]
fn flags_reach_their_passes_in_order() {
    let line = "-c --offload-arch=sm_80,sm_90 -DA -Xarch_host -DH -Xarch_device -DD -Xarch_sm_90 -DN -I inc -lm -DZ x.cu";
    let (host, devices) = (commands(line, Step::HostPass), commands(line, Step::DevicePass));
    assert!(host[0].contains(" -DA -DH -I inc -DZ "));
    assert!(devices[0].contains(" -DA -DD -I inc -DZ ") && devices[1].contains(" -DA -DD -DN -I inc -DZ "));
    assert!(host.iter().chain(&devices).all(|command| command.contains("-D__CUDA_ARCH_LIST__=800,900 ")));
    let hip = commands(
        "-c --offload-arch=gfx90a:xnack+,gfx90a:xnack-,gfx908 -Xarch_gfx90a -DP -Xarch_gfx90a:xnack- -DX x.hip",
        Step::DevicePass,
    );
    assert_eq!(
        hip.iter().map(|command| (command.contains("-DP"), command.contains("-DX"))).collect::<Vec<_>>(),
        [(false, false), (true, false), (true, true)]
    );
}

#[test]
fn ptxas_follows_the_level_and_the_debug_flags() {
    const FULL: &str = "-g --dont-merge-basicblocks --return-at-end";
    for (flags, expected) in [
        ("", "-O0"),
        ("-Os", "-O2"),
        ("-O3 -Xarch_host -O0", "-O3"),
        ("-O2 -g", "-O2 -lineinfo"),
        ("-g", FULL),
        ("-O3 -G", FULL),
        ("-O3 -g --cuda-noopt-device-debug", FULL),
        ("-g -Xarch_device -O1", "-O1 -lineinfo"),
        ("-O2 -Xarch_host -g", "-O2"),
    ] {
        assert!(
            commands(&format!("-c {flags} x.cu"), Step::Ptxas)[0]
                .starts_with(&format!("ptxas -m64 {expected} --gpu-name")),
            "{flags}"
        );
    }
    let refusal = try_plan(Dialect::Clang, "-c -O3 -G -Xcuda-ptxas --opt-level=3 x.cu").unwrap_err();
    assert!(refusal.contains("'-G'") && refusal.contains("'-Xcuda-ptxas -O3'"));
    for line in ["--cuda-noopt-device-debug x.cu", "-G -g0 x.cu", "-g --cuda-noopt-device-debug x.hip"] {
        assert!(
            try_plan(Dialect::Clang, &format!("-c {line}"))
                .unwrap()
                .remarks
                .iter()
                .any(|remark| remark.text.contains("has no effect")),
            "{line}"
        );
    }
}

#[test]
fn which_ptx_is_embedded() {
    let images = |dialect, flags: &str| {
        let command =
            lines(&try_plan(dialect, &format!("-c {flags} x.cu")).unwrap(), Step::Fatbinary).remove(0);
        command
            .split("kind=")
            .skip(1)
            .map(|image| image.split(",file").next().unwrap().replace(",sm=", ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (flags, expected) in [
        ("--offload-arch=sm_80,sm_100,sm_120a", "elf100 ptx100 elf120a elf80"),
        ("--offload-arch=sm_90a", "elf90a"),
        (
            "--offload-arch=sm_80,sm_90 --no-cuda-include-ptx=all --cuda-include-ptx=sm_80",
            "elf80 ptx80 elf90",
        ),
        ("--offload-arch=compute_90", "ptx90"),
        ("--offload-arch=sm_80,sm_90 --no-cuda-include-ptx=sm_90", "elf80 elf90"),
        // CMake's 70-virtual;80-virtual;90-real.
        (
            "--cuda-gpu-arch=sm_70 --cuda-gpu-arch=sm_80 --cuda-gpu-arch=sm_90 --no-cuda-include-ptx=sm_90",
            "elf70 ptx70 elf80 ptx80 elf90",
        ),
        ("--cuda-gpu-arch sm_70,sm_80 --no-offload-arch=sm_80", "elf70 ptx70"),
    ] {
        assert_eq!(images(Dialect::Clang, flags), expected);
    }
    for (flags, expected) in [
        ("-arch=sm_80", "elf80 ptx80"),
        ("-gencode arch=compute_80,code=sm_80", "elf80"),
        ("-arch compute_80 -code sm_86,compute_80", "elf86 ptx80"),
        ("--generate-code=arch=compute_75,code=[compute_75,sm_75]", "elf75 ptx75"),
        ("", "elf52 ptx52"),
    ] {
        assert_eq!(images(Dialect::Nvcc, flags), expected);
    }
    assert!(
        commands("-c -O2 -Xcuda-ptxas -O1 --jit-matches-ptxas x.cu", Step::Fatbinary)[0]
            .contains("--cmdline=-O1 ")
    );
}

#[test]
fn nvccs_defaults() {
    let plan = try_plan(Dialect::Nvcc, "-c -g -Xcompiler -fPIC,-DBOTH x.cu").unwrap();
    let (host, device) = (&lines(&plan, Step::HostPass)[0], &lines(&plan, Step::DevicePass)[0]);
    assert!(host.contains(" -g -fPIC -DBOTH") && !host.contains(" -O3"));
    assert!(device.contains(" -O3 -DBOTH") && !device.contains(" -g "));
}

#[test]
fn target_ids_name_their_code_objects() {
    let plan = try_plan(
        Dialect::Clang,
        "-c -offloading-target-id=gfx906+xnack+sram-ecc --offload-arch=gfx1030,gfx1030 x.hip",
    )
    .unwrap();
    let bundle = plan.jobs.iter().find_map(|job| {
        if let Action::Pack { pack: fatcc_plan::Pack::Bundle { ids, .. }, .. } = &job.action {
            Some(ids)
        } else {
            None
        }
    });
    assert_eq!(
        bundle.unwrap()[1..],
        ["hipv4-amdgcn-amd-amdhsa--gfx1030", "hipv4-amdgcn-amd-amdhsa--gfx906:sramecc+:xnack+"]
    );
    assert!(
        try_plan(Dialect::Clang, "-c --offload-arch=gfx90a:sramecc+:xnack+,gfx90a:xnack+ x.hip")
            .unwrap_err()
            .contains("a valid set is")
    );
    assert!(
        try_plan(Dialect::Clang, "-c --offload-arch=sm_80 x.hip").unwrap_err().contains("pass '-x cuda'")
    );
}

#[test]
fn the_link_keeps_its_order_and_adds_the_runtime() {
    let link =
        |flags: &str| commands(&format!("a.o -lfirst x.cu -Wl,-z,now lib.a {flags}"), Step::Link).remove(0);
    assert!(
        link("").contains("a.o -lfirst x.o -Wl,-z,now lib.a ") && link("").contains("libcudart_static.a")
    );
    assert!(link("--cudart=shared").contains("libcudart.so -Xlinker -rpath="));
    assert!(!link("--cudart=none").contains("libcudart") && !link("-lcudart").contains("libcudart"));
}

#[test]
fn a_confined_flag_reaches_only_the_tools_of_its_passes() {
    const HIP: &str = "--offload-arch=gfx1030,gfx1100 x.hip";
    for (line, flag, step, effect) in [
        (format!("-fgpu-rdc {HIP}"), "-mwavefrontsize64", Step::DeviceLink, "+wavefrontsize64"),
        (format!("-fgpu-rdc {HIP}"), "-ffunction-sections", Step::DeviceLink, "-function-sections=1"),
        (format!("-c {HIP}"), "-fdata-sections", Step::Lld, "-data-sections=1"),
        (format!("-c {HIP}"), "-mcumode", Step::Lld, "+cumode"),
        (format!("-c {HIP}"), "-ftime-trace", Step::DevicePass, "-ftime-trace="),
        ("-c -O2 x.cu".into(), "-fsave-optimization-record", Step::Ptxas, "-lineinfo"),
    ] {
        let reached = |prefix: &str| -> Vec<bool> {
            commands(&format!("{line} {prefix} {flag}"), step)
                .iter()
                .map(|command| command.contains(effect))
                .collect()
        };
        assert!(reached("").contains(&true) && reached("-Xarch_device") == reached(""), "{flag}");
        assert!(!reached("-Xarch_host").contains(&true), "{flag}");
        if line.contains(HIP) {
            assert_eq!(reached("-Xarch_gfx1100"), [false, true], "{flag}");
        }
    }
}

#[test]
fn a_flag_for_another_architecture_is_left_to_clang() {
    let plan = try_plan(Dialect::Clang, "-c -Xarch_arm64 -O2 x.c").unwrap();
    assert!(lines(&plan, Step::Compile)[0].contains(" -Xarch_arm64 -O2 "));
    assert!(
        plan.remarks[0].severity == Severity::Warning
            && plan.remarks[0].text.starts_with("'-Xarch_arm64' has no effect")
    );
    for flags in ["--target=arm64-linux-gnu", "-Werror -Qunused-arguments"] {
        assert_eq!(
            try_plan(Dialect::Clang, &format!("-c {flags} -Xarch_arm64 -O2 x.c")).unwrap().remarks,
            []
        );
    }
}
