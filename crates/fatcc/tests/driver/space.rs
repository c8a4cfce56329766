//! A folder to build in, with a cache of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fatcc_testkit::{DEBIAN_ROCM, cuda12_classic, isolate, llvm};
use serde_json::Value;
use tempfile::TempDir;

pub const FATCC: &str = env!("CARGO_BIN_EXE_fatcc");

/// Flags for sources that include only `bare.h`, and so compile in a moment.
pub const CUDA: &str = "-nogpuinc --offload-arch=sm_80,sm_90";
pub const HIP: &str = "-x hip -nogpuinc -nogpulib --offload-arch=gfx90a:xnack+,gfx1030";

pub const KERNEL: &str = "#include \"bare.h\"
__device__ float bias;
__global__ void scale(float *p) { p[0] = p[1] * p[2] + bias; }
int main() { scale<<<1, 1>>>(nullptr); }
";

/// `FATCC_TEST_BIN` names the folder of another build to test, such as a release.
fn path_with_fatcc() -> String {
    let built = || Path::new(FATCC).parent().unwrap().display().to_string();
    format!(
        "{}:{}",
        std::env::var("FATCC_TEST_BIN").unwrap_or_else(|_| built()),
        std::env::var("PATH").unwrap()
    )
}

/// The value of a variable that lengthens a random test, or chooses its seed.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

pub struct Space {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

pub struct Ran {
    line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            line: format!("{:?}", command.get_args().collect::<Vec<_>>()),
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}{}", self.line, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "{} does not say '{text}':\n{}{}",
            self.line,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn fails(self, text: &str) -> Self {
        assert!(
            matches!(self.code, Some(1..=100 | 255)),
            "{} ended with {:?}:\n{}",
            self.line,
            self.code,
            self.stderr
        );
        self.says(text)
    }
}

/// The activities of a trace, other than looking things up.
pub struct Work(pub Vec<String>);

impl Work {
    pub fn count(&self, activity: &str) -> usize {
        self.0.iter().filter(|name| name.starts_with(activity)).count()
    }
}

impl Space {
    /// A folder with `bare.h` and `k.cu`.
    pub fn new() -> Self {
        let space = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        space.write("bare.h", include_str!("sources/bare.h")).write("k.cu", KERNEL);
        fs::create_dir(space.path(".tmp")).unwrap();
        space
    }

    pub fn with(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.variables.push((name.into(), value.as_ref().display().to_string()));
        self
    }

    /// Puts a toolkit's programs on PATH, which is where stock clang looks for some.
    pub fn with_tools_of(self, toolkit: &Path) -> Self {
        self.with("PATH", format!("{}/bin:{}", toolkit.display(), path_with_fatcc()))
    }

    pub fn with_clang(self, major: u32) -> Self {
        self.with("FATCC_CLANG", llvm(major, "clang++"))
    }

    /// Has clang take this flag in place of `-ftemplate-depth=777`, unknown to fatcc, in each run that has all of `when`.
    pub fn with_hidden_flag(self, flag: &str, when: &str) -> Self {
        self.write(".tmp/rewrite.c", include_str!("sources/rewrite.c"));
        self.run("gcc -shared -fPIC .tmp/rewrite.c -o rewrite.so").ok();
        let library = self.path("rewrite.so");
        self.with("LD_PRELOAD", library).with("FLAG", flag).with("WHEN", when)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn root(&self) -> String {
        self.folder.path().display().to_string()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn append(&self, name: &str, text: &str) -> &Self {
        self.write(name, self.text(name) + text)
    }

    /// Writes a shell script. Another process writes it, so that no test's child inherits it open for writing.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        self.write(&format!("{name}.text"), format!("#!/bin/sh\n{body}\n"));
        self.run(&format!("cp {name}.text {name}")).ok();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self.path(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name))
            .unwrap_or_else(|error| panic!("{name}: {error}; there are {:?}", self.files()))
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    pub fn files(&self) -> Vec<String> {
        let names = fs::read_dir(self.path(""))
            .unwrap()
            .map(|file| file.unwrap().file_name().to_string_lossy().into_owned());
        let mut names: Vec<_> =
            names.filter(|name| ![".tmp", ".cache", ".run"].contains(&name.as_str())).collect();
        names.sort();
        names
    }

    /// The files that an action adds, which are then removed.
    pub fn added_by(&self, action: impl FnOnce()) -> Vec<String> {
        let before = self.files();
        action();
        let added: Vec<_> = self.files().into_iter().filter(|name| !before.contains(name)).collect();
        added.iter().for_each(|name| fs::remove_file(self.path(name)).unwrap());
        added
    }

    /// A command line, split as a shell would split it, with fatcc's executables on PATH.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);

        isolate(&mut command, &self.path(".cache"))
            .args(&words[1..])
            .current_dir(self.folder.path())
            .env("PATH", path_with_fatcc());
        command
            .env("TMPDIR", self.path(".tmp"))
            .env("FATCC_RUNTIME_DIR", self.path(".run"))
            .env("PWD", self.folder.path());
        command.env("CCACHE_DIR", self.path(".cache/ccache")).envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    pub fn fatcc(&self, args: &str) -> Ran {
        self.run(&format!("fatcc {args}"))
    }

    /// Runs fatcc, and a shell's command while a tool waits to open the empty header `wait.h`.
    pub fn fatcc_meanwhile(&self, command: &str, args: &str) -> Ran {
        self.write("wait.h", "").write(".tmp/meanwhile.c", include_str!("sources/meanwhile.c"));
        self.run("gcc .tmp/meanwhile.c -o .tmp/meanwhile").ok();
        self.run(&format!("env FATCC_PREAMBLE=off .tmp/meanwhile wait.h '{command}' fatcc {args}"))
    }

    /// The names of the programs that fatcc starts, itself apart.
    pub fn programs_started(&self, args: &str) -> Vec<String> {
        self.run(&format!("strace -fz -e trace=execve -o .tmp/calls fatcc {args}")).ok();
        let calls = self.text(".tmp/calls");
        let names = calls.lines().filter_map(|call| call.split('"').nth(1)?.rsplit('/').next());
        names.filter(|&name| name != "fatcc").map(String::from).collect()
    }

    /// Stock clang, embedding the PTX that fatcc embeds for `sm_90`.
    pub fn clang(&self, major: u32, args: &str) -> Ran {
        let flags = format!(
            "--cuda-path={} {} -Qunused-arguments -Wno-unknown-cuda-version",
            cuda12_classic().display(),
            DEBIAN_ROCM.join(" ")
        );
        self.run(&format!(
            "{} {flags} --no-cuda-include-ptx=all --cuda-include-ptx=sm_90 {args}",
            llvm(major, "clang++").display()
        ))
    }

    /// Runs fatcc, and returns the tools that it ran.
    #[track_caller]
    pub fn work(&self, args: &str) -> Work {
        self.traced(args).1
    }

    #[track_caller]
    pub fn traced(&self, args: &str) -> (Ran, Work) {
        let ran = self.fatcc(&format!("{args} --trace=.tmp/trace.json")).ok();
        let trace: Value = serde_json::from_slice(&self.read(".tmp/trace.json")).unwrap();
        fs::remove_file(self.path(".tmp/trace.json")).unwrap();
        let events =
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] != "cache hit");
        (ran, Work(events.map(|event| event["name"].as_str().unwrap().to_owned()).collect()))
    }

    pub fn counter(&self, group: &str, name: &str) -> u64 {
        let stats: Value = serde_json::from_str(&self.fatcc("cache stats --json").ok().stdout).unwrap();
        stats[group][name].as_u64().unwrap_or(0)
    }

    #[track_caller]
    pub fn assert_same(&self, one: &str, other: &str) {
        assert!(self.read(one) == self.read(other), "{one} and {other} differ");
    }

    /// Compiles with fatcc and with clang, and checks that the objects are the same. Returns what fatcc ran.
    #[track_caller]
    pub fn like_clang(&self, major: u32, args: &str) -> Work {
        let work = self.work(&format!("{args} -cuid=unit -c -o ours.o"));
        self.clang(major, &format!("{args} -cuid=unit -c -o clang.o")).ok();
        assert!(self.read("ours.o") == self.read("clang.o"), "not clang {major}'s object: {args}");
        work
    }

    /// The target and bytes of each image of machine code in a file.
    pub fn machine_code(&self, name: &str) -> Vec<(String, Vec<u8>)> {
        let bytes = self.read(name);
        let mut images = Vec::new();
        for unit in fatcc_container::scan(&bytes).unwrap() {
            let contents = unit.open().unwrap();
            let loadable = unit.images.iter().filter(|image| image.kind != fatcc_container::ImageKind::Ptx);
            images
                .extend(loadable.map(|image| (image.name.clone(), contents.bytes(image).unwrap().to_vec())));
        }
        images.sort();
        assert!(!images.is_empty(), "{name} has no machine code");
        images
    }

    pub fn targets(&self, name: &str) -> Vec<String> {
        fatcc_container::scan(&self.read(name))
            .unwrap()
            .iter()
            .flat_map(|unit| &unit.images)
            .map(|image| image.name.clone())
            .collect()
    }

    /// The flag that names a toolkit with all of this one but nvcc, so that nothing can be given to that.
    pub fn without_nvcc(&self, toolkit: &Path) -> String {
        let view = self.path(".tmp/toolkit");
        fs::create_dir_all(view.join("bin")).unwrap();
        for (folder, left_out) in [("", "bin"), ("bin", "nvcc")] {
            for entry in fs::read_dir(toolkit.join(folder))
                .unwrap()
                .flatten()
                .filter(|entry| entry.file_name() != left_out)
            {
                std::os::unix::fs::symlink(entry.path(), view.join(folder).join(entry.file_name())).unwrap();
            }
        }
        format!("--cuda-path={}", view.display())
    }

    /// Builds `runtime.o`, the stand-in for both runtimes.
    pub fn with_fake_runtime(self) -> Self {
        self.write(".tmp/runtime.c", include_str!("sources/runtime.c"))
            .run("cc -fPIC -c .tmp/runtime.c")
            .ok();
        self
    }

    /// Runs a program that was linked with the stand-in, and checks that every image of what it registers
    /// has every kernel that it registers. Returns what it printed.
    #[track_caller]
    pub fn run_registered(&self, program: &str, images: usize) -> String {
        let output = self.run(&format!("./{program}")).ok().stdout;
        assert!(output.contains("kernel ") && output.contains("launch"), "{output}");
        for (file, kernel) in output.lines().filter_map(|line| line.strip_prefix("kernel ")?.split_once(' '))
        {
            let (bytes, mut found) = (self.read(file), Vec::new());
            for unit in fatcc_container::scan(&bytes).unwrap() {
                let contents = unit.open().unwrap();
                found.extend(unit.images.iter().map(|image| contents.kernels(image).unwrap()));
            }
            assert_eq!(found.len(), images, "{found:?}");
            assert!(
                found.iter().all(|image| image.iter().any(|it| it.name == kernel)),
                "{kernel} is not in all of {found:?}"
            );
        }
        output
    }
}
