//! A folder to measure in, and the compilers to measure.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fatcc_testkit::{DEBIAN_ROCM, cuda12, cuda12_classic, isolate, llvm, succeed};
use serde_json::Value;
use tempfile::TempDir;

/// Every build runs this many jobs.
pub(crate) const JOBS: usize = 2;

pub(crate) struct Lab(TempDir);

/// A run of fatcc, in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub time: f64,
    /// That of the compiler's steps that had to run, shared out over the jobs.
    pub limit: Option<f64>,
}

impl From<f64> for Measured {
    fn from(time: f64) -> Self {
        Self { time, limit: None }
    }
}

/// One of the executables that were built with this one.
pub(crate) fn ours(name: &str) -> String {
    let examples = env::current_exe().ok().and_then(|path| Some(path.parent()?.to_owned()));
    examples.expect("this program's folder").with_file_name(name).display().to_string()
}

fn targets(names: &[&str]) -> String {
    format!("--offload-arch={}", names.join(","))
}

pub(crate) fn fatcc(names: &[&str]) -> String {
    format!("{} {}", ours("fatcc"), targets(names))
}

/// clang 22, embedding the PTX that fatcc embeds, so that their objects can be compared whole.
pub(crate) fn clang_cuda(names: &[&str]) -> String {
    let (clang, cuda, newest) = (llvm(22, "clang++"), cuda12_classic(), names[names.len() - 1]);
    format!(
        "{} --cuda-path={} {} --cuda-include-ptx={newest}",
        clang.display(),
        cuda.display(),
        targets(names)
    )
}

pub(crate) fn clang_hip(names: &[&str]) -> String {
    format!("{} {} {}", llvm(19, "clang++").display(), DEBIAN_ROCM.join(" "), targets(names))
}

pub(crate) fn nvcc(names: &[&str]) -> String {
    let code = |name: &str, kind: &str| format!(" -gencode=arch=compute_{0},code={kind}_{0}", &name[3..]);
    let images: String =
        names.iter().map(|name| code(name, "sm")).chain([code(names[names.len() - 1], "compute")]).collect();
    format!("{}{images}", cuda12().join("bin/nvcc").display())
}

pub(crate) fn median<T: Copy + Into<Measured>>(mut times: Vec<T>) -> T {
    times.sort_by(|&a, &b| a.into().time.total_cmp(&b.into().time));
    times[times.len() / 2]
}

pub(crate) fn time(command: &mut Command) -> f64 {
    let started = Instant::now();
    succeed(command);
    started.elapsed().as_secs_f64()
}

/// Of a process and the children that it has waited for.
pub(crate) fn cpu_time_of(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("a running process");
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    after_name.skip(11).take(4).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0
}

/// The seconds of CPU that a report's steps took.
pub(crate) fn needed(report: &Value) -> f64 {
    report["cpu_time"].as_f64().expect("a time")
}

/// The costliest steps of a report.
pub(crate) fn profile(report: &Value) -> String {
    let steps = report["steps"].as_array().expect("steps").iter().take(10);
    let part = |step: &Value| {
        format!("{} {:.1} s", step["name"].as_str().unwrap_or("?"), step["time"].as_f64().unwrap_or(0.0))
    };
    Vec::from_iter(steps.map(part)).join(", ")
}

/// A number from a variable.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// Waits until the files just written are old enough for any cache to trust their dates.
pub(crate) fn let_files_settle() {
    thread::sleep(Duration::from_millis(2200));
}

impl Lab {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).with_file_name(""))
            .and_then(|()| fs::write(self.path(name), text))
            .expect("a writable folder");
    }

    /// A command, split at spaces, with every cache in this folder.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut words = line.split_ascii_whitespace();
        let mut command = Command::new(words.next().expect("a program"));
        isolate(&mut command, &self.path("cache"))
            .args(words)
            .current_dir(self.0.path())
            .env("CCACHE_DIR", self.path("ccache"));
        command
            .env("SCCACHE_DIR", self.path("sccache"))
            .env("SCCACHE_SERVER_UDS", self.path("sccache.socket"));
        command
    }

    pub(crate) fn time(&self, line: &str) -> f64 {
        time(&mut self.command(line))
    }

    /// What `fatcc cache report` says of the last build.
    pub(crate) fn report(&self) -> Value {
        let report = succeed(&mut self.command(&format!("{} cache report --json", ours("fatcc"))));
        serde_json::from_str(&report).expect("JSON")
    }

    /// Runs a command that uses fatcc as a build of its own.
    pub(crate) fn measure(&self, command: &mut Command) -> Measured {
        let (time, report) = (time(command.process_group(0)), self.report());
        eprintln!("  {time:.1} s: {}", profile(&report));
        Measured { time, limit: Some(needed(&report) / JOBS as f64) }
    }

    pub(crate) fn empty_cache(&self) {
        let _ = fs::remove_dir_all(self.path("cache"));
    }

    /// A Makefile that compiles each source into the folder `$(OUT)` with `$(COMPILE)`.
    pub(crate) fn write_makefile(&self, sources: &[PathBuf], flags: &str) {
        let stem = |source: &PathBuf| source.file_stem().unwrap_or_default().display().to_string();
        let objects: Vec<String> =
            sources.iter().map(|source| format!("$(OUT)/{}.o", stem(source))).collect();
        let rule = |source| {
            format!(
                "$(OUT)/{0}.o:\n\t$(COMPILE) {flags} $(ID:%=%{0}) -c {1} -o $@\n",
                stem(source),
                source.display()
            )
        };
        self.write(
            "Makefile",
            format!("all: {}\n{}", objects.join(" "), sources.iter().map(rule).collect::<String>()),
        );
    }

    /// The command that makes every object in the folder `out`. All but nvcc get the same unit ids.
    pub(crate) fn make(&self, jobs: usize, compile: &str, out: &str) -> Command {
        fs::create_dir_all(self.path(out)).expect("a writable folder");
        let id = if compile.contains("nvcc") { "" } else { "ID=-cuid=" };
        let mut command = self.command(&format!("make -B -j{jobs} OUT={out} {id}"));
        command.arg(format!("COMPILE={compile}"));
        command
    }

    /// Speed counts only if the objects are clang's.
    pub(crate) fn assert_same(&self, ours: &str, clangs: &str) {
        succeed(&mut self.command(&format!("diff -r {ours} {clangs}")));
    }

    /// Compares each cubin and PTX of two files, or of the objects in two folders, and returns their number.
    pub(crate) fn assert_same_device_code(&self, ours: &str, nvccs: &str) -> usize {
        let images = |name: &str| {
            let listed =
                fs::read_dir(self.path(name)).map(|files| files.flatten().map(|file| file.path()).collect());
            let mut files: Vec<PathBuf> = listed.unwrap_or_else(|_| vec![self.path(name)]);
            files.sort();
            let mut images = Vec::new();
            for bytes in files.iter().map(|file| fs::read(file).expect("an object")) {
                for unit in fatcc_container::scan(&bytes).expect("a fat binary") {
                    let contents = unit.open().expect("a whole unit");
                    images.extend(
                        unit.images.iter().map(|image| contents.bytes(image).expect("an image").to_vec()),
                    );
                }
            }
            images
        };
        let (one, other) = (images(ours), images(nvccs));
        let differing = one.iter().zip(&other).filter(|(one, other)| one != other).count();
        assert!(
            !one.is_empty() && one == other,
            "{differing} of {} images in {ours} are not nvcc's",
            one.len()
        );
        one.len()
    }

    /// Runs a command, and returns its time and the greatest value that `sample` gives for its process.
    pub(crate) fn watch(command: &mut Command, sample: impl Fn(u32) -> u64) -> (f64, u64) {
        let (started, mut peak) = (Instant::now(), 0);
        let mut child =
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("the command starts");
        let status = loop {
            peak = peak.max(sample(child.id()));
            match child.try_wait().expect("the command can be waited for") {
                Some(status) => break status,
                None => thread::sleep(Duration::from_millis(20)),
            }
        };
        assert!(status.success(), "{command:?} failed");
        (started.elapsed().as_secs_f64(), peak)
    }
}

/// A field of a process's status, in bytes.
pub(crate) fn memory(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok())
        .map_or(0, |kibibytes: u64| kibibytes << 10)
}

/// A project's repository, from the folder of clones that `FATCC_BENCH_CHECKOUTS` names.
pub(crate) fn checkout_of(project: &str) -> PathBuf {
    Path::new(&env::var_os("FATCC_BENCH_CHECKOUTS").expect("FATCC_BENCH_CHECKOUTS, a folder of clones"))
        .join(project)
}

/// The seconds that a report shows for the steps of these names.
pub(crate) fn spent(report: &Value, steps: &[&str]) -> f64 {
    let all = report["steps"].as_array().expect("steps").iter();
    all.filter(|step| steps.iter().any(|name| step["name"] == *name))
        .filter_map(|step| step["time"].as_f64())
        .sum()
}
