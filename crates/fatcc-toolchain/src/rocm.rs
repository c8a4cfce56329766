//! ROCm, as AMD, Debian and conda lay it out.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fatcc_target::Version;

use crate::search::{defined_number, holding, multiarch, versioned};
use crate::{Missing, Origin, Search};

const HOW_TO_GET: &str = "install it ('apt install libamdhip64-dev rocm-device-libs', or AMD's packages), or name it \
    with --rocm-path or ROCM_PATH";

/// The flags that say where ROCm's parts are.
#[derive(Clone, Copy, Debug, Default)]
pub struct RocmPaths<'a> {
    pub rocm: Option<&'a Path>,
    pub hip: Option<&'a Path>,
    pub device_libraries: Option<&'a Path>,
}

/// HIP's headers and runtime, and the device libraries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rocm {
    pub root: PathBuf,
    pub origin: Origin,
    pub version: Version,
    pub runtime: Option<PathBuf>,
    /// The folder of `ocml.bc`.
    pub device_libraries: Option<PathBuf>,
    /// The processors that the device libraries know, as in `gfx90a`.
    pub processors: BTreeSet<String>,
    /// Whether the device libraries can make version 6 code objects.
    pub has_abi_6: bool,
}

impl Rocm {
    pub fn find(search: &Search<'_>, flags: RocmPaths<'_>) -> Result<Self, Missing> {
        let rocm = search.named(("--rocm-path", flags.rocm), &["ROCM_PATH"]);
        let hip_variables: &[&str] = if flags.rocm.is_some() { &[] } else { &["HIP_PATH"] };
        let hip = search.named(("--hip-path", flags.hip), hip_variables);
        let has_hip = |(folder, _): &(PathBuf, Origin)| folder.join("include/hip/hip_runtime.h").exists();

        // conda's device libraries come without HIP, whose headers are then searched for.
        let only_libraries = |named: &(PathBuf, Origin)| !has_hip(named) && libraries_in(&named.0).is_some();
        let (root, origin) = match hip.or_else(|| rocm.clone().filter(|named| !only_libraries(named))) {
            Some(named) if has_hip(&named) => named,
            Some((folder, origin)) => {
                let problem = format!("'{}', {origin}, has no include/hip/hip_runtime.h", folder.display());
                return Err(Missing::new(problem, HOW_TO_GET));
            }
            None => usual_places(search)
                .into_iter()
                .find(has_hip)
                .ok_or_else(|| Missing::new("ROCm was not found", HOW_TO_GET))?,
        };

        let device_libraries = match search
            .named(("--rocm-device-lib-path", flags.device_libraries), &["HIP_DEVICE_LIB_PATH"])
        {
            Some((folder, _)) if folder.join("ocml.bc").exists() => Some(folder),
            Some((folder, origin)) => {
                return Err(Missing::new(
                    format!("'{}', {origin}, has no ocml.bc", folder.display()),
                    HOW_TO_GET,
                ));
            }
            None => rocm.and_then(|(folder, _)| libraries_in(&folder)).or_else(|| libraries_in(&root)),
        };
        let files = device_libraries.iter().flat_map(fs::read_dir).flatten().flatten();
        let names: Vec<String> = files.filter_map(|file| file.file_name().into_string().ok()).collect();
        let processor = |name: &String| {
            Some(format!("gfx{}", name.strip_prefix("oclc_isa_version_")?.strip_suffix(".bc")?))
        };

        let header = root.join("include/hip/hip_version.h");
        let number = |name: &str| {
            let missing =
                || Missing::new(format!("'{}' does not define {name}", header.display()), HOW_TO_GET);
            defined_number(&header, name).ok_or_else(missing)
        };
        Ok(Self {
            version: Version::new(number("HIP_VERSION_MAJOR")?, number("HIP_VERSION_MINOR")?),
            runtime: holding(&root, &["lib", "lib64", &multiarch()], "libamdhip64.so")
                .map(|lib| lib.join("libamdhip64.so")),
            processors: names.iter().filter_map(processor).map(|name| name.replace('_', "-")).collect(),
            has_abi_6: names.iter().any(|name| name == "oclc_abi_version_600.bc"),
            device_libraries,
            root,
            origin,
        })
    }

    /// HIP's folder of headers, unless it is one of the system's. clang searches it after those, so that
    /// a distribution's HIP would be mixed into this one.
    pub fn own_headers(&self) -> Option<PathBuf> {
        let is_systems = ["/usr", "/usr/local"].iter().any(|system| self.root == Path::new(system));
        (!is_systems).then(|| self.root.join("include"))
    }

    /// The release as hipcc spells it, such as `6.2.41134-65d174c3e`.
    pub fn full_version(&self) -> String {
        let header = fs::read_to_string(self.root.join("include/hip/hip_version.h")).unwrap_or_default();
        let value = |name: &str| {
            let mut values =
                header.lines().filter_map(|line| line.strip_prefix("#define ")?.strip_prefix(name));
            values
                .next()
                .map(|value| value.trim().trim_matches('"'))
                .filter(|value| !value.is_empty())
                .unwrap_or("0")
        };
        format!("{}.{}-{}", self.version, value("HIP_VERSION_PATCH"), value("HIP_VERSION_GITHASH"))
    }

    /// The newest format of compressed bundle that this runtime is known to read, if it reads any.
    pub fn compressed_bundle_version(&self) -> Option<u16> {
        [(Version::new(7, 2), 3), (Version::new(6, 2), 2)]
            .into_iter()
            .find(|&(first, _)| self.version >= first)
            .map(|(_, format)| format)
    }
}

fn usual_places(search: &Search<'_>) -> Vec<(PathBuf, Origin)> {
    let releases = versioned(&search.root.join("opt"), "rocm-").into_iter().map(|(_, folder)| folder);
    let amd = [search.root.join("opt/rocm")].into_iter().chain(releases);
    let mut places = Vec::new();
    let mut add = |reason, folders: Vec<PathBuf>| {
        places.extend(folders.into_iter().map(|folder| (folder, Origin::Search(reason))))
    };
    add("the active conda environment", Vec::from_iter(search.path_in("CONDA_PREFIX")));
    add("where AMD's packages put it", amd.collect());
    add("its hipconfig is on PATH", Vec::from_iter(search.prefix_of("hipconfig")));
    add("the distribution's package", vec![search.root.join("usr/local"), search.root.join("usr")]);
    places
}

fn libraries_in(root: &Path) -> Option<PathBuf> {
    let plain = [".", "lib", "lib64", &multiarch()].map(|folder| Path::new(folder).join("amdgcn/bitcode"));
    holding(root, &plain, "ocml.bc").map(|folder| folder.components().collect()).or_else(|| {
        // Newer packages keep them among the resources of some clang.
        let debian = versioned(&root.join("lib"), "llvm-").into_iter().map(|(_, folder)| folder);
        let llvms = ["lib/llvm", "llvm", "lib64/rocm/llvm", "."]
            .map(|folder| root.join(folder))
            .into_iter()
            .chain(debian);
        let mut resources = llvms.flat_map(|llvm| versioned(&llvm.join("lib/clang"), ""));
        resources
            .find_map(|(_, folder)| holding(&folder, &["lib/amdgcn/bitcode", "amdgcn/bitcode"], "ocml.bc"))
    })
}
