//! The names that GPUs are sold under.

use crate::Target;

/// Each target with the products that have it. Variants such as `Ti` or `PCIe` need no entry.
#[rustfmt::skip]
pub static PRODUCTS: &[(&str, &[&str])] = &[
    ("sm_35", &["K20", "K20c", "K20m", "K20Xm", "K40", "K40c", "K40m", "GTX 780", "GTX Titan", "GTX Titan Black", "GTX Titan Z",
                "Quadro K5200", "Quadro K6000"]),
    ("sm_37", &["K80"]),
    ("sm_50", &["GTX 750", "GTX 950M", "GTX 960M", "940MX", "M10", "Quadro K620", "Quadro K1200", "Quadro K2200", "Quadro M1200"]),
    ("sm_52", &["GTX 950", "GTX 960", "GTX 970", "GTX 970M", "GTX 980", "GTX 980M", "GTX Titan X", "M4", "M6", "M40", "M60",
                "Quadro M2000", "Quadro M2200", "Quadro M4000", "Quadro M5000", "Quadro M6000"]),
    ("sm_53", &["Jetson Nano", "Jetson TX1", "Tegra X1"]),
    ("sm_60", &["P100", "Quadro GP100"]),
    ("sm_61", &["GT 1030", "GTX 1050", "GTX 1060", "GTX 1070", "GTX 1080", "MX150", "MX250", "MX330", "MX350", "P4", "P6", "P40",
                "Titan X", "Titan Xp", "Quadro P400", "Quadro P500", "Quadro P520", "Quadro P600", "Quadro P620", "Quadro P1000",
                "Quadro P2000", "Quadro P2200", "Quadro P3000", "Quadro P3200", "Quadro P4000", "Quadro P4200", "Quadro P5000",
                "Quadro P5200", "Quadro P6000"]),
    ("sm_62", &["Jetson TX2", "Tegra X2"]),
    ("sm_70", &["V100", "V100S", "Titan V", "Quadro GV100"]),
    ("sm_72", &["Jetson AGX Xavier", "Jetson Xavier NX", "Xavier"]),
    ("sm_75", &["T4", "RTX T4", "RTX T10", "GTX 1630", "GTX 1650", "GTX 1660", "RTX 2060", "RTX 2070", "RTX 2080", "Titan RTX", "MX450", "MX550",
                "T400", "T500", "T550", "T600", "T1000", "T1200", "Quadro T1000", "Quadro T2000", "CMP 30HX", "CMP 40HX", "CMP 50HX",
                "Quadro RTX 3000", "Quadro RTX 4000", "Quadro RTX 5000", "Quadro RTX 6000", "Quadro RTX 8000"]),
    ("sm_80", &["A100", "A800", "AX800", "A30", "PG506", "PG509"]),
    ("sm_86", &["A2", "A10", "A10G", "A10M", "A16", "A40", "RTX 2050", "RTX 3050", "RTX 3060", "RTX 3070", "RTX 3080", "RTX 3090",
                "MX570", "MX570 A", "CMP 70HX", "CMP 90HX", "RTX A400", "RTX A500", "RTX A1000", "RTX A2000", "RTX A3000",
                "RTX A4000", "RTX A4500", "RTX A5000", "RTX A5500", "RTX A6000", "RTXA5000", "RTXA5500", "RTXA6000"]),
    ("sm_87", &["Jetson AGX Orin", "Jetson Orin NX", "Jetson Orin Nano", "Orin"]),
    ("sm_89", &["L2", "L4", "L20", "L40", "L40S", "RTX 3050 A", "RTX 4050", "RTX 4060", "RTX 4070", "RTX 4080", "RTX 4090",
                "RTX 500 Ada", "RTX 1000 Ada", "RTX 2000 Ada", "RTX 2000E Ada", "RTX 3000 Ada", "RTX 3500 Ada", "RTX 4000 Ada",
                "RTX 4000 SFF Ada", "RTX 4500 Ada", "RTX 5000 Ada", "RTX 5880 Ada", "RTX 6000 Ada"]),
    ("sm_90", &["H100", "H200", "H800", "H20", "GH200"]),
    ("sm_100", &["B100", "B200", "GB200"]),
    ("sm_103", &["B300", "GB300"]),
    ("sm_110", &["Jetson AGX Thor", "Thor"]),
    ("sm_120", &["RTX 5050", "RTX 5060", "RTX 5070", "RTX 5080", "RTX 5090", "RTX 6000D", "RTX PRO 500", "RTX PRO 1000",
                 "RTX PRO 2000", "RTX PRO 3000", "RTX PRO 4000", "RTX PRO 4500", "RTX PRO 5000", "RTX PRO 6000"]),
    ("sm_121", &["GB10", "DGX Spark"]),
    ("gfx803", &["MI6", "MI8", "RX 470", "RX 480", "RX 570", "RX 580", "RX 590"]),
    ("gfx900", &["MI25", "RX Vega 56", "RX Vega 64"]),
    ("gfx906", &["MI50", "MI60", "Radeon VII", "Radeon Pro VII"]),
    ("gfx908", &["MI100"]),
    ("gfx90a", &["MI210", "MI250", "MI250X"]),
    ("gfx942", &["MI300", "MI300A", "MI300X", "MI308X", "MI325X"]),
    ("gfx950", &["MI350X", "MI355X"]),
    ("gfx1010", &["RX 5600", "RX 5700"]),
    ("gfx1012", &["RX 5500"]),
    ("gfx1030", &["RX 6800", "RX 6900", "RX 6950", "Pro W6800", "Pro V620"]),
    ("gfx1031", &["RX 6700", "RX 6750"]),
    ("gfx1032", &["RX 6600", "RX 6650", "Pro W6600"]),
    ("gfx1034", &["RX 6400", "RX 6500"]),
    ("gfx1035", &["Radeon 680M"]),
    ("gfx1100", &["RX 7900", "Pro W7800", "Pro W7900"]),
    ("gfx1101", &["RX 7700", "RX 7800", "Pro W7700", "Pro V710"]),
    ("gfx1102", &["RX 7600"]),
    ("gfx1103", &["Radeon 780M"]),
    ("gfx1150", &["Radeon 880M", "Radeon 890M"]),
    ("gfx1151", &["Radeon 8050S", "Radeon 8060S"]),
    ("gfx1200", &["RX 9060"]),
    ("gfx1201", &["RX 9070", "AI Pro R9700"]),
];

const BRANDS: [&str; 7] = ["nvidia", "geforce", "tesla", "grid", "amd", "radeon", "instinct"];

/// Words that may follow a product's name, as may numbers, without changing its architecture. Others do change it:
/// a GTX 960M is no GTX 960.
#[rustfmt::skip]
const VARIANTS: &[&str] = &[
    "ti", "super", "xt", "xtx", "gre", "d", "e", "g", "h", "v", "l", "x", "dx", "xl", "xm", "xs", "oem", "collectors",
    "pcie", "sxm", "nvl", "oam", "dgxs", "fhhl", "ls", "pg", "sff", "ac", "lc", "dc", "active", "gb", "hbm", "mig", "vf", "nvgpu",
    "laptop", "embedded", "workstation", "server", "edition", "with", "max", "q", "design",
    "gpu", "graphics", "generation", "pascal", "blackwell",
];

/// What follows the size in the name of a virtual GPU, such as `A40-12C`.
const PROFILES: [&str; 4] = ["a", "b", "c", "cme"];

/// The target of a product, whatever its letter case, spacing, brand and variant.
///
/// ```
/// use fatcc_target::product;
///
/// assert_eq!(product::target("NVIDIA A100-SXM4-80GB").unwrap().to_string(), "sm_80");
/// assert_eq!(product::target("rx7900xtx").unwrap().to_string(), "gfx1100");
/// assert_eq!(product::target("A1000"), None);
/// ```
pub fn target(product: &str) -> Option<Target> {
    let given = words(product);
    let is_number = |word: &String| word.parse::<u32>().is_ok();
    let is_variant = |rest: &[String]| {
        rest.iter().enumerate().all(|(index, word)| {
            let is_profile = index > 0 && is_number(&rest[index - 1]) && PROFILES.contains(&word.as_str());
            is_number(word) || is_profile || VARIANTS.contains(&word.as_str())
        })
    };
    let names =
        PRODUCTS.iter().flat_map(|(target, names)| names.iter().map(move |name| (target, words(name))));
    let fitting = names.filter(|(_, name)| given.strip_prefix(&name[..]).is_some_and(is_variant));
    // A GTX Titan X is no variant of the GTX Titan.
    fitting.max_by_key(|(_, name)| name.len())?.0.parse().ok()
}

/// The runs of letters and of digits in a name, without its brand.
fn words(name: &str) -> Vec<String> {
    let class = |byte: &u8| (byte.is_ascii_alphabetic(), byte.is_ascii_digit());
    let runs =
        name.as_bytes().chunk_by(|a, b| class(a) == class(b)).filter(|run| run[0].is_ascii_alphanumeric());
    let words = runs.map(|run| String::from_utf8_lossy(run).to_ascii_lowercase());
    words.filter(|word| !BRANDS.contains(&word.as_str())).collect()
}
