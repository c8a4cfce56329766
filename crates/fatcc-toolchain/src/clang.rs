//! Choosing a clang, and what it says of itself.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fatcc_target::{Target, Version};

use crate::search::{is_program, versioned};
use crate::{Cuda, Missing, Origin, Rocm, Search};

pub const OLDEST_CLANG: u32 = 19;
const NEWEST_NAME: u32 = 32;

/// Runs a program with these arguments, and returns all that it prints. The answer may come from a cache.
pub type Ask<'a> = &'a dyn Fn(&Path, &[OsString]) -> io::Result<String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clang {
    pub path: PathBuf,
    pub origin: Origin,
    pub major: u32,
    /// The first line of its `--version`.
    pub banner: String,
    /// The machine that it compiles for by default.
    pub triple: String,
    /// The folder of its real executable, and of LLVM's other tools.
    pub bin: PathBuf,
    /// Its linker, which HIP needs.
    pub lld: Option<PathBuf>,
    /// Whether it has the translator that `amdgcnspirv` needs.
    pub has_spirv: bool,
    /// The PTX version that it writes for the toolkit, as in `+ptx88`.
    pub ptx_feature: Option<String>,
    pub defines_arch_list: bool,
    /// The targets that it has said it builds, though its version does not promise them.
    pub further_targets: BTreeSet<Target>,
    /// How it makes relocatable objects in the formats before `.llvm.offloading`.
    pub older_formats: OlderFormats,
}

/// How a clang makes relocatable objects in nvcc's format, and as offload bundles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OlderFormats {
    /// Both, with `--no-offload-new-driver`.
    OldDriver,
    /// Only nvcc's, with `--cuda-emit-nvcc-abi`.
    NvccAbi,
    None,
}

impl Clang {
    pub fn find(
        search: &Search<'_>,
        (cuda, rocm): (Option<&Cuda>, Option<&Rocm>),
        ask: Ask<'_>,
    ) -> Result<Self, Missing> {
        let suitable = suitable_versions(cuda, rocm);
        let newest = (*suitable.end()).min(22);
        let install =
            format!("install one ('apt install clang-{newest} lld-{newest}'), or name it with FATCC_CLANG");
        let hipccs = || {
            let folder = search.path_in("HIP_CLANG_PATH").filter(|_| rocm.is_some() && cuda.is_none())?;
            Some((folder.join("clang++"), Origin::Variable("HIP_CLANG_PATH")))
        };
        let chosen = search.clang.clone().map(|name| (name, Origin::Variable("FATCC_CLANG")));
        let (path, origin) = match chosen.or_else(hipccs) {
            Some((name, origin)) => {
                let missing =
                    || Missing::new(format!("'{}', {origin}, is not a program", name.display()), &install);
                (search.program(&name).ok_or_else(missing)?, origin)
            }
            None => {
                let version = |path: &Path| {
                    installed_version(path)
                        .or_else(|| banner_version(&ask(path, &["--version".into()]).ok()?))
                };
                let found = candidates(search, rocm)
                    .into_iter()
                    .filter_map(|(path, origin)| Some((version(&path)?, path, origin)));
                let rank = |(major, _, origin): &(u32, PathBuf, Origin)| {
                    (*origin != ROCMS_OWN, !suitable.contains(major), Reverse(*major))
                };
                let best = found.filter(|(major, ..)| *major >= OLDEST_CLANG).min_by_key(rank);
                let (_, path, origin) = best.ok_or_else(|| {
                    Missing::new(format!("no clang {OLDEST_CLANG} or later was found"), &install)
                })?;
                (path, origin)
            }
        };

        let clang = Self::question(search, path, origin, cuda, ask)
            .map_err(|problem| Missing::new(problem, &install))?;
        if clang.major < *suitable.start() {
            let toolkit = cuda
                .filter(|_| clang.major >= OLDEST_CLANG)
                .map_or("fatcc".into(), |cuda| format!("CUDA {}", cuda.version));
            let (path, major, oldest) = (clang.path.display(), clang.major, suitable.start());
            return Err(Missing::new(
                format!("'{path}' is clang {major}, and {toolkit} needs clang {oldest} or later"),
                install,
            ));
        }
        Ok(clang)
    }

    fn question(
        search: &Search<'_>,
        path: PathBuf,
        origin: Origin,
        cuda: Option<&Cuda>,
        ask: Ask<'_>,
    ) -> Result<Self, String> {
        let mut args: Vec<OsString> = ["-###", "-S", "-x", "c++"].map(Into::into).into();
        if let Some(cuda) = cuda {
            args.extend(["-x", "cuda", "--cuda-device-only", "--offload-arch=sm_80"].map(Into::into));
            args.push(["--cuda-path=".as_ref(), cuda.for_clang.as_os_str()].into_iter().collect());
        }
        args.push("/dev/null".into());
        let answer =
            ask(&path, &args).map_err(|error| format!("cannot run '{}': {error}", path.display()))?;

        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name));
        let banner = answer.lines().find(|line| line.contains("clang version"));
        let (Some(banner), Some(major), Some(triple), Some(bin)) =
            (banner, banner_version(&answer), field("Target: "), field("InstalledDir: "))
        else {
            return Err(format!(
                "'{}' is not clang: it answers '{}'",
                path.display(),
                answer.lines().next().unwrap_or_default()
            ));
        };
        let bin = PathBuf::from(bin);
        let tool = |name: &str| {
            let beside = Some(bin.join(name)).filter(|path| is_program(path));
            beside.or_else(|| search.program(format!("{name}-{major}"))).or_else(|| search.program(name))
        };
        Ok(Self {
            origin,
            major,
            banner: banner.to_owned(),
            triple: triple.to_owned(),
            lld: tool("lld").or_else(|| tool("ld.lld")),
            has_spirv: tool("amd-llvm-spirv").or_else(|| tool("llvm-spirv")).is_some(),
            ptx_feature: answer.split('"').find(|word| word.starts_with("+ptx")).map(str::to_owned),
            defines_arch_list: answer.contains("__CUDA_ARCH_LIST__"),
            further_targets: BTreeSet::new(),
            older_formats: if major < 24 { OlderFormats::OldDriver } else { OlderFormats::NvccAbi },
            path,
            bin,
        })
    }

    /// Replaces what its version suggests of [`Self::older_formats`] with its own answer.
    pub fn ask_about_formats(&mut self, ask: Ask<'_>) {
        // The new driver embeds the device code, where the old one bundles it.
        let old = self.jobs("-x hip --offload-arch=gfx90a -fgpu-rdc --no-offload-new-driver -c", ask);
        let has_flag =
            || self.jobs("-x cuda --cuda-host-only -fgpu-rdc --cuda-emit-nvcc-abi -c", ask).is_some();
        self.older_formats = match old {
            Some(jobs) if !jobs.contains("-fembed-offload-object") => OlderFormats::OldDriver,
            _ if has_flag() => OlderFormats::NvccAbi,
            // It may have been built without AMD's back end.
            None if self.older_formats == OlderFormats::OldDriver => OlderFormats::OldDriver,
            _ => OlderFormats::None,
        };
    }

    pub(crate) fn takes(&self, target: Target, ask: Ask<'_>) -> bool {
        let language = target.vendor().language().to_lowercase();
        let flags =
            format!("-x {language} --offload-arch={target} --cuda-device-only --no-cuda-version-check -S");
        self.jobs(&flags, ask).is_some_and(|jobs| jobs.contains("-fcuda-is-device"))
    }

    /// What it would run for an empty source, unless it refuses the flags.
    fn jobs(&self, flags: &str, ask: Ask<'_>) -> Option<String> {
        let words =
            ["-###", "-nogpuinc", "-nogpulib"].into_iter().chain(flags.split(' ')).chain(["/dev/null"]);
        let answer = ask(&self.path, &Vec::from_iter(words.map(OsString::from))).ok()?;
        (answer.contains("\"-cc1\"") && !answer.contains("error: ")).then_some(answer)
    }
}

/// CUDA 13's headers need a recent clang. ROCm before 6.3 expects macros and code objects that later
/// clangs no longer make by default.
fn suitable_versions(cuda: Option<&Cuda>, rocm: Option<&Rocm>) -> RangeInclusive<u32> {
    let oldest = if cuda.is_some_and(|cuda| cuda.version.major >= 13) { 21 } else { OLDEST_CLANG };
    let old_rocm = cuda.is_none() && rocm.is_some_and(|rocm| rocm.version < Version::new(6, 3));
    oldest..=if old_rocm { OLDEST_CLANG } else { u32::MAX }
}

const ROCMS_OWN: Origin = Origin::Search("it comes with ROCm");

fn candidates(search: &Search<'_>, rocm: Option<&Rocm>) -> Vec<(PathBuf, Origin)> {
    let rocms = rocm
        .into_iter()
        .flat_map(|rocm| ["lib/llvm", "llvm"].map(|llvm| rocm.root.join(llvm).join("bin/clang++")));
    let names = ["clang++".to_owned()]
        .into_iter()
        .chain((OLDEST_CLANG..=NEWEST_NAME).map(|major| format!("clang++-{major}")));
    let mut folders = search.folders_in("PATH");
    let mut seen = HashSet::new();
    folders.retain(|folder| folder.metadata().is_ok_and(|found| seen.insert((found.dev(), found.ino()))));
    let on_path = names
        .filter_map(|name| folders.iter().map(|folder| folder.join(&name)).find(|path| is_program(path)));
    let debians = versioned(&search.root.join("usr/lib"), "llvm-")
        .into_iter()
        .map(|(_, llvm)| llvm.join("bin/clang++"));
    let newest =
        on_path.chain(debians).map(|path| (path, Origin::Search("the newest that suits the toolkit")));
    rocms.map(|path| (path, ROCMS_OWN)).chain(newest).filter(|(path, _)| is_program(path)).collect()
}

/// The version in the name of a clang's resource folder, which saves starting it.
fn installed_version(clang: &Path) -> Option<u32> {
    match versioned(&clang.canonicalize().ok()?.ancestors().nth(2)?.join("lib/clang"), "").as_slice() {
        [(version, _)] => version.first().copied(),
        _ => None,
    }
}

fn banner_version(text: &str) -> Option<u32> {
    text.split_once("clang version ")?.1.split('.').next()?.parse().ok()
}
