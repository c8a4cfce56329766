//! Compiles CUDA and HIP from a `build.rs`, in the manner of the `cc` crate.
//!
//! It runs `fatcc`, from `PATH` or the variable `FATCC`. That joins Cargo's jobserver, and Cargo is told
//! to run the script again when a source or any header changes.
//!
//! ```no_run
//! let mut build = fatcc_build::Build::new();
//! build.file("src/kernels.cu").target("sm_80").target("sm_90");
//! build.library("kernels")?; // Linked into the crate, with the GPU runtime.
//! # Ok::<(), fatcc_build::Error>(())
//! ```
//!
//! The flags can be seen without running anything:
//!
//! ```
//! let mut build = fatcc_build::Build::new();
//! build.target("gfx90a").define("TILE", Some("16")).opt_level("3").debug(false);
//! assert_eq!(build.flags(), ["-O3", "-fPIC", "--offload-arch=gfx90a", "-DTILE=16"]);
//! ```

#![warn(missing_docs)]

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use fatcc_headers::depfile;

/// The variables that choose fatcc, its toolchain or its targets.
const VARIABLES: [&str; 7] =
    ["FATCC", "FATCC_CLANG", "FATCC_ARCHS", "CUDA_PATH", "CUDA_HOME", "ROCM_PATH", "HIP_PATH"];

/// A build that failed, with what the compiler said.
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A build script that returns an error prints it in this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Sources and flags.
#[derive(Clone, Debug, Default)]
pub struct Build {
    files: Vec<PathBuf>,
    flags: Vec<OsString>,
    opt_level: Option<String>,
    debug: Option<bool>,
    out_dir: Option<PathBuf>,
}

impl Build {
    /// A build with no sources, at the optimisation and debug levels of Cargo's profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source. Its extension, `.cu` or `.hip`, gives its language.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files.push(path.as_ref().to_owned());
        self
    }

    /// Adds a GPU target such as `sm_90` or `gfx90a`. With none, `FATCC_ARCHS` decides.
    pub fn target(&mut self, target: &str) -> &mut Self {
        self.flag(format!("--offload-arch={target}"))
    }

    /// Adds a folder of headers.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.flag("-I").flag(folder.as_ref())
    }

    /// Defines a macro.
    pub fn define(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        self.flag(value.map_or_else(|| format!("-D{name}"), |value| format!("-D{name}={value}")))
    }

    /// Adds any flag of fatcc's.
    pub fn flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Sets the level after `-O`.
    pub fn opt_level(&mut self, level: &str) -> &mut Self {
        self.opt_level = Some(level.to_owned());
        self
    }

    /// Says whether to add debug information.
    pub fn debug(&mut self, debug: bool) -> &mut Self {
        self.debug = Some(debug);
        self
    }

    /// Sets the folder for outputs, in place of `OUT_DIR`.
    pub fn out_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.out_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// The flags that every source gets.
    pub fn flags(&self) -> Vec<OsString> {
        let level =
            self.opt_level.clone().or_else(|| env::var("OPT_LEVEL").ok()).unwrap_or_else(|| "2".into());
        let debug = self.debug.unwrap_or_else(|| env::var("DEBUG").is_ok_and(|value| value != "false"));
        let ours =
            [format!("-O{level}").into(), "-fPIC".into()].into_iter().chain(debug.then(|| "-g".into()));
        ours.chain(self.flags.iter().cloned()).collect()
    }

    /// Builds `lib<name>.a`, and tells Cargo to link it, the C++ library and the GPU runtime.
    pub fn library(&self, name: &str) -> Result<PathBuf, Error> {
        let library = self.run(&format!("lib{name}.a"), &["--emit-static-lib"], &self.files)?;
        println!("cargo:rustc-link-search=native={}", library.with_file_name("").display());
        println!("cargo:rustc-link-lib=static={name}");
        let query = self.fatcc().args(self.flags()).arg("--print-runtime").args(&self.files).output();
        for line in String::from_utf8_lossy(&self.check(query)?).lines() {
            match line.split_at_checked(2) {
                Some(("-L", folder)) => println!("cargo:rustc-link-search=native={folder}"),
                Some(("-l", "cudart_static")) => println!("cargo:rustc-link-lib=static=cudart_static"),
                Some(("-l", library)) => println!("cargo:rustc-link-lib={library}"),
                _ => {}
            }
        }
        Ok(library)
    }

    /// Compiles each source to `<stem>.ptx`, for one target.
    pub fn ptx(&self) -> Result<Vec<PathBuf>, Error> {
        self.each("ptx", &["--offload-device-only", "-S"])
    }

    /// Compiles each source to `<stem>.fatbin`, which `cuModuleLoadData` or `hipModuleLoadData` loads.
    pub fn fat_binaries(&self) -> Result<Vec<PathBuf>, Error> {
        self.each("fatbin", &["--offload-device-only", "--gpu-bundle-output", "-c"])
    }

    fn each(&self, extension: &str, stage: &[&str]) -> Result<Vec<PathBuf>, Error> {
        let names: Vec<String> = self
            .files
            .iter()
            .map(|file| format!("{}.{extension}", file.file_stem().unwrap_or_default().display()))
            .collect();
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
        {
            return Err(Error(format!("two sources would both become {name}; rename one")));
        }
        names
            .iter()
            .zip(&self.files)
            .map(|(name, file)| self.run(name, stage, std::slice::from_ref(file)))
            .collect()
    }

    fn fatcc(&self) -> Command {
        Command::new(env::var_os("FATCC").unwrap_or_else(|| "fatcc".into()))
    }

    fn run(&self, name: &str, stage: &[&str], files: &[PathBuf]) -> Result<PathBuf, Error> {
        let folder = self.out_dir.clone().or_else(|| env::var_os("OUT_DIR").map(Into::into));
        let output = folder
            .ok_or_else(|| Error("OUT_DIR is not set; call this from a build script, or use out_dir".into()))?
            .join(name);
        let list = output.with_file_name(format!("{name}.d"));
        VARIABLES.iter().for_each(|name| println!("cargo:rerun-if-env-changed={name}"));
        let mut command = self.fatcc();
        command
            .args(self.flags())
            .args(stage)
            .args(["-MD", "-MF"])
            .arg(&list)
            .arg("-o")
            .arg(&output)
            .arg("--")
            .args(files);
        self.check(command.output())?;

        let rules =
            fs::read(&list).map_err(|error| Error(format!("cannot read '{}': {error}", list.display())))?;
        let mut headers: Vec<Vec<u8>> = depfile::rules(&rules).flat_map(depfile::prerequisites).collect();
        headers.sort();
        headers.dedup();
        headers
            .iter()
            .for_each(|header| println!("cargo:rerun-if-changed={}", String::from_utf8_lossy(header)));
        Ok(output)
    }

    /// What a run printed, with its warnings handed to Cargo.
    fn check(&self, run: std::io::Result<std::process::Output>) -> Result<Vec<u8>, Error> {
        let output = run.map_err(|error| {
            Error(format!("cannot run fatcc: {error}; install it, or name it with FATCC"))
        })?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(Error(format!("fatcc failed:\n{messages}")));
        }
        messages.lines().for_each(|line| println!("cargo:warning={line}"));
        Ok(output.stdout)
    }
}
