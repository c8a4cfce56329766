//! The CUDA toolkit, as NVIDIA's installer, distributions, conda and pip lay it out.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use fatcc_target::Version;

use crate::search::{defined_number, holding, is_program, multiarch, versioned};
use crate::{Missing, Origin, Search};

const HOW_TO_GET: &str = "install one ('conda install -c conda-forge cuda-nvcc cuda-cudart-dev cuda-cudart-static cuda-cccl \
    libcurand-dev', or 'pip install nvidia-cuda-nvcc nvidia-cuda-runtime nvidia-cuda-cccl nvidia-curand'), or name it with \
    --cuda-path or CUDA_PATH";
const LIBDEVICE: &str = "libdevice/libdevice.10.bc";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cuda {
    pub root: PathBuf,
    pub origin: Origin,
    pub version: Version,
    pub for_clang: PathBuf,
    pub include: PathBuf,
    /// Folders of headers that clang does not look in by itself.
    pub more_includes: Vec<PathBuf>,
    pub bin: PathBuf,
    pub ptxas: PathBuf,
    /// The packer, which pip's CUDA 12 lacks.
    pub fatbinary: Option<PathBuf>,
    /// The device linker, which pip's CUDA 12 lacks.
    pub nvlink: Option<PathBuf>,
    pub lib: PathBuf,
    /// `libcudart_static.a`.
    pub static_runtime: Option<PathBuf>,
    /// `libcudart.so`, or pip's versioned name for it.
    pub shared_runtime: Option<PathBuf>,
    /// `libcudadevrt.a`.
    pub device_runtime: Option<PathBuf>,
    /// The source of the code that registers what nvlink has linked.
    pub link_stub: Option<PathBuf>,
    /// Whether it has cuRAND's headers, one of which clang includes in every source.
    pub has_curand: bool,
}

struct ToolkitLayout {
    root: PathBuf,
    bin: PathBuf,
    include: PathBuf,
    nvvm: PathBuf,
    lib: PathBuf,
    more_includes: Vec<PathBuf>,
}

impl Cuda {
    /// Finds the toolkit. `flag` is `--cuda-path` and `ptxas` is `--ptxas-path`.
    pub fn find(search: &Search<'_>, flag: Option<&Path>, ptxas: Option<&Path>) -> Result<Self, Missing> {
        let (layout, origin) = match search.named(("--cuda-path", flag), &["CUDA_PATH", "CUDA_HOME"]) {
            Some((folder, origin)) => {
                let problem = || {
                    format!(
                        "'{}', {origin}, holds no CUDA toolkit (ptxas, cuda.h and libdevice)",
                        folder.display()
                    )
                };
                (
                    ToolkitLayout::in_folder(&folder).ok_or_else(|| Missing::new(problem(), HOW_TO_GET))?,
                    origin,
                )
            }
            None => usual_places(search)
                .find_map(|(folder, origin)| Some((ToolkitLayout::in_folder(&folder)?, origin)))
                .ok_or_else(|| Missing::new("no CUDA toolkit was found", HOW_TO_GET))?,
        };
        let header = layout.include.join("cuda.h");
        let number = defined_number(&header, "CUDA_VERSION").ok_or_else(|| {
            Missing::new(format!("'{}' does not define CUDA_VERSION", header.display()), HOW_TO_GET)
        })?;
        let version = Version::new(number / 1000, number % 1000 / 10);

        let tool = |name: &str| Some(layout.bin.join(name)).filter(|path| is_program(path));
        let library = |name: &str| Some(layout.lib.join(name)).filter(|path| path.exists());
        let stub_folders = [layout.bin.clone(), layout.root.join("lib/nvidia-cuda-toolkit/bin")];
        let has_header = |name: &str| {
            layout.more_includes.iter().chain([&layout.include]).any(|folder| folder.join(name).exists())
        };
        Ok(Self {
            origin,
            version,
            for_clang: layout.for_clang(search)?,
            ptxas: ptxas.map_or_else(|| layout.bin.join("ptxas"), Path::to_owned),
            fatbinary: tool("fatbinary"),
            nvlink: tool("nvlink"),
            static_runtime: library("libcudart_static.a"),
            shared_runtime: library("libcudart.so")
                .or_else(|| library(&format!("libcudart.so.{}", version.major))),
            device_runtime: library("libcudadevrt.a"),
            link_stub: stub_folders
                .iter()
                .map(|folder| folder.join("crt/link.stub"))
                .find(|path| path.exists()),
            has_curand: has_header("curand_mtgp32_kernel.h"),
            root: layout.root,
            include: layout.include,
            more_includes: layout.more_includes,
            bin: layout.bin,
            lib: layout.lib,
        })
    }
}

fn usual_places<'a>(search: &'a Search<'_>) -> impl Iterator<Item = (PathBuf, Origin)> + 'a {
    type Places = fn(&Search<'_>) -> Vec<PathBuf>;
    let places: [(&str, Places); 7] = [
        ("the active conda environment", |search| Vec::from_iter(search.path_in("CONDA_PREFIX"))),
        ("the active Python environment", |search| Vec::from_iter(search.path_in("VIRTUAL_ENV"))),
        ("its tools are on PATH", |search| {
            ["ptxas", "nvcc"].iter().filter_map(|tool| search.prefix_of(tool)).collect()
        }),
        ("installed beside fatcc", |_| {
            env::current_exe().iter().filter_map(|exe| exe.ancestors().nth(2).map(Into::into)).collect()
        }),
        ("where NVIDIA's installer puts it", |search| {
            let releases =
                versioned(&search.root.join("usr/local"), "cuda-").into_iter().map(|(_, folder)| folder);
            [search.root.join("usr/local/cuda")].into_iter().chain(releases).collect()
        }),
        ("the distribution's package", |search| vec![search.root.join("opt/cuda"), search.root.join("usr")]),
        ("installed by pip", |search| {
            let user = search.path_in("HOME").map(|home| home.join(".local"));
            let prefixes =
                user.into_iter().chain(search.prefix_of("python3")).chain([search.root.join("usr/local")]);
            search.folders_in("PYTHONPATH").into_iter().chain(prefixes).collect()
        }),
    ];
    places.into_iter().flat_map(|(reason, list)| {
        list(search).into_iter().map(move |folder| (folder, Origin::Search(reason)))
    })
}

impl ToolkitLayout {
    fn in_folder(folder: &Path) -> Option<Self> {
        let pip = |nvidia: &Path| {
            let releases = versioned(nvidia, "cu");
            releases
                .iter()
                .find_map(|(_, release)| Self::single_tree(release))
                .or_else(|| Self::pip_12(nvidia))
        };
        let site_packages = || {
            let pythons = versioned(&folder.join("lib"), "python").into_iter();
            pythons.flat_map(|(_, python)| {
                ["site-packages", "dist-packages"].map(|name| python.join(name).join("nvidia"))
            })
        };
        // conda's targets/<machine> and Debian's lib/cuda lie two levels below the rest.
        let enclosing = || folder.join("nvvm").exists().then(|| folder.ancestors().nth(2)).flatten();
        let beside_pips_ptxas = folder.parent().filter(|_| folder.ends_with("cuda_nvcc"));
        Self::single_tree(folder).or_else(|| Self::single_tree(enclosing()?)).or_else(|| {
            [folder.to_owned(), folder.join("nvidia")]
                .into_iter()
                .chain(beside_pips_ptxas.map(Path::to_owned))
                .chain(site_packages())
                .find_map(|nvidia| pip(&nvidia))
        })
    }

    fn single_tree(root: &Path) -> Option<Self> {
        let bin = holding(root, &["bin"], "ptxas")?;
        let machine = if env::consts::ARCH == "aarch64" { "sbsa" } else { env::consts::ARCH };
        let target = format!("targets/{machine}-linux");
        let include = holding(root, &["include", &format!("{target}/include")], "cuda.h")?;
        let libs = ["lib64", &format!("{target}/lib"), &multiarch(), "lib"].map(|folder| root.join(folder));
        let runtimes = ["libcudart_static.a", "libcudart.so"];
        Some(Self {
            nvvm: holding(root, &["nvvm", "lib/cuda/nvvm", "lib/nvidia-cuda-toolkit"], LIBDEVICE)?,
            lib: runtimes
                .iter()
                .find_map(|runtime| holding(root, &libs, runtime))
                .unwrap_or_else(|| root.join("lib")),
            more_includes: holding(&include, &["cccl"], "thrust").into_iter().collect(),
            root: root.to_owned(),
            bin,
            include,
        })
    }

    /// pip's CUDA 12 has a folder for each package.
    fn pip_12(nvidia: &Path) -> Option<Self> {
        let bin = holding(nvidia, &["cuda_nvcc/bin"], "ptxas")?;
        let packages = fs::read_dir(nvidia).ok()?.flatten().map(|package| package.path().join("include"));
        let mut more_includes: Vec<PathBuf> = packages.filter(|folder| folder.is_dir()).collect();
        more_includes.sort();
        Some(Self {
            root: nvidia.to_owned(),
            bin,
            include: holding(nvidia, &["cuda_runtime/include"], "cuda.h")?,
            nvvm: holding(nvidia, &["cuda_nvcc/nvvm"], LIBDEVICE)?,
            lib: nvidia.join("cuda_runtime/lib"),
            more_includes,
        })
    }

    /// A folder with `bin`, `include` and `nvvm` side by side, which is all that clang recognises.
    fn for_clang(&self, search: &Search<'_>) -> Result<PathBuf, Missing> {
        let fits = |folder: &&Path| {
            ["bin", "include/cuda.h", "nvvm/libdevice"].iter().all(|part| folder.join(part).exists())
        };
        if let Some(folder) = self.include.parent().into_iter().chain(self.nvvm.parent()).find(fits) {
            return Ok(folder.to_owned());
        }
        let parts =
            [("bin", &self.bin), ("include", &self.include), ("nvvm", &self.nvvm), ("lib", &self.lib)];
        let parts =
            parts.map(|(name, part)| (name, std::path::absolute(part).unwrap_or_else(|_| part.clone())));
        let mut name = DefaultHasher::new();
        parts.hash(&mut name);
        let view = search.views.as_ref().map(|views| views.join(format!("cuda-{:016x}", name.finish())));
        if let Some(view) = &view {
            // Another process may be making the same links; whether they exist is checked below.
            let _ = fs::create_dir_all(view);
            for (name, part) in &parts {
                let _ = symlink(part, view.join(name));
            }
        }
        view.filter(|view| fits(&view.as_path())).ok_or_else(|| {
            let problem = format!(
                "clang needs links to the toolkit in '{}', and they could not be made",
                self.root.display()
            );
            Missing::new(problem, "set FATCC_RUNTIME_DIR to a folder that you can write to")
        })
    }
}
