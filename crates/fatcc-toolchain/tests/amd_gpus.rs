//! AMD's GPUs on machines that exist only as folders.

use std::fs;

use fatcc_toolchain::Search;
use fatcc_toolchain::gpus::amd_gpus;
use tempfile::TempDir;

/// The targets on a machine with these GPUs, each a version and whether its render node is there.
fn seen(gpus: &[(u32, bool)], noretry: &str, xnack: Option<&str>) -> String {
    seen_with(gpus, noretry, &Vec::from_iter(xnack.map(|value| ("HSA_XNACK", value))))
}

fn seen_with(gpus: &[(u32, bool)], noretry: &str, variables: &[(&str, &str)]) -> String {
    let root = TempDir::new().unwrap();
    let write = |name: String, text: String| {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("sys/module/amdgpu/parameters/noretry".into(), format!("{noretry}\n"));
    for (minor, &(version, is_given)) in (128..).zip(gpus) {
        let properties = format!("gfx_target_version {version}\ndrm_render_minor {minor}\n");
        write(format!("sys/devices/virtual/kfd/kfd/topology/nodes/{minor}/properties"), properties);
        if is_given {
            write(format!("dev/dri/renderD{minor}"), String::new());
        }
    }
    let variables =
        |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.into());
    let gpus = amd_gpus(&Search { root: root.path().into(), ..Search::new(&variables) }).unwrap();
    gpus.iter().map(|gpu| gpu.target.to_string().replace(":sramecc-", "")).collect::<Vec<_>>().join(" ")
}

#[test]
fn xnack_is_on_only_where_the_kernel_allows_it() {
    let alone = |version, noretry, xnack| seen(&[(version, true)], noretry, xnack);
    for (version, name) in [(90_000, "gfx900"), (90_006, "gfx906"), (90_008, "gfx908")] {
        assert_eq!(alone(version, "-1", Some("1")), format!("{name}:xnack-"));
        assert_eq!(alone(version, "0", None), format!("{name}:xnack+"));
        assert_eq!(alone(version, "0", Some("0")), format!("{name}:xnack-"));
    }
    assert_eq!(alone(100_100, "0", Some("1")), "gfx1010:xnack-");
    assert_eq!(alone(90_402, "-1", Some("1")), "gfx942:xnack+");
    assert_eq!(alone(90_010, "-1", None), "gfx90a:xnack-");
    assert_eq!(seen(&[(90_010, true), (90_006, true)], "-1", Some("1")), "gfx90a:xnack- gfx906:xnack-");
}

#[test]
fn a_gpu_without_its_render_node_does_not_count() {
    assert_eq!(seen(&[(100_300, false), (90_010, true)], "-1", Some("1")), "gfx90a:xnack+");
}

#[test]
fn an_empty_list_hides_all_and_an_unknown_gpu_keeps_its_number() {
    const HIP: &str = "HIP_VISIBLE_DEVICES";
    const ROCR: &str = "ROCR_VISIBLE_DEVICES";
    for (variables, expected) in [
        (&[][..], "gfx1900 gfx1030 gfx1250"),
        (&[(HIP, "")], ""),
        (&[(HIP, ""), ("CUDA_VISIBLE_DEVICES", "1")], ""),
        (&[("CUDA_VISIBLE_DEVICES", "")], ""),
        (&[(ROCR, "")], ""),
        (&[(HIP, "1")], "gfx1030"),
        (&[(ROCR, "1,0")], "gfx1030 gfx1900"),
        (&[("HSA_OVERRIDE_GFX_VERSION_128", "10.3.9"), (ROCR, "0,1"), (HIP, "0")], "gfx1030"),
        (&[("HSA_DISABLE_GFX12_STRICT", "0"), (HIP, "2")], "gfx1250-strict"),
    ] {
        let gpus = [(190_000, true), (100_300, true), (120_500, true)];
        assert_eq!(seen_with(&gpus, "-1", variables), expected, "{variables:?}");
    }
}
