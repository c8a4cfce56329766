//! fatcc in front of nvcc, gcc and hipcc. Each is its own oracle.

mod base_dir;
mod ci;
mod clang;
mod faults;
mod gcc;
mod kin;
mod likeness;
mod model;
mod nvcc;
mod reuse;
mod run;
mod steering;
mod wrappers;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bstr::ByteSlice;
use fatcc_testkit::cuda12;
use regex::{Captures, Regex};

use crate::space::{Ran, Space};

/// A source for nvcc whose code shows the macros `ON_DEVICE` and `ON_HOST`.
const SOURCE: &str = "#include \"values.h\"
__constant__ float bias;
static __device__ float twice(float x) { return 2 * x; }
template <int N> __global__ void scale(float *p) { p[0] = twice(p[1]) / sqrtf(p[2]) + bias + N; }
__global__ void fill(int *p) { *p = ON_DEVICE; }
int main() { scale<3><<<1, 1>>>(nullptr); return ON_HOST; }
";

pub const TWO_TARGETS: &str =
    "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=[sm_90,compute_90]";

fn values(on_device: u32, on_host: u32) -> String {
    format!("#define ON_DEVICE {on_device}\n#define ON_HOST {on_host}\n")
}

/// A folder with `n.cu`, and CUDA 12.9's nvcc on PATH.
pub fn nvcc_space() -> Space {
    let space = Space::new().with_tools_of(&cuda12()).with("FATCC_CLANG", "absent");
    space.write("n.cu", SOURCE).write("values.h", values(1, 0));
    space
}

/// All that a command leaves.
pub struct Outcome {
    status: Option<i32>,
    stdout: String,
    pub stderr: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl Outcome {
    /// Runs a command, and removes the files that it adds.
    fn of(space: &Space, line: &str) -> Self {
        Self::of_action(space, line, || space.run(line))
    }

    fn of_action(space: &Space, line: &str, run: impl FnOnce() -> Ran) -> Self {
        let (mut ran, mut files) = (None, BTreeMap::new());
        let before = space.files();
        space.added_by(|| {
            ran = Some(run());
            for name in space.files().into_iter().filter(|name| !before.contains(name)) {
                files.insert(name.clone(), comparable(space, &name, line));
            }
        });
        let ran = ran.unwrap();
        Self { status: ran.code, stdout: ran.stdout, stderr: without_temporary_names(&ran.stderr), files }
    }

    #[track_caller]
    fn assert_equals(&self, expected: &Self, line: &str) {
        assert_eq!(
            (self.status, &self.stdout, &self.stderr, self.files.keys().collect::<Vec<_>>()),
            (expected.status, &expected.stdout, &expected.stderr, expected.files.keys().collect()),
            "{line}"
        );
        for (name, contents) in &self.files {
            assert_same_lines(contents, &expected.files[name], &format!("{name} of {line}"));
        }
    }
}

#[track_caller]
fn assert_same_lines(ours: &[u8], theirs: &[u8], subject: &str) {
    let shown = |(one, other): (&[u8], &[u8])| {
        [one, other].map(|line| format!("{:.200}", line.escape_ascii().to_string()))
    };
    assert!(
        ours == theirs,
        "{subject} differs: {:?}",
        ours.lines().zip(theirs.lines()).find(|(one, other)| one != other).map(shown)
    );
}

/// nvcc's objects name a temporary file in a symbol, which stripping takes out. The debug information is compared as text.
fn comparable(space: &Space, name: &str, line: &str) -> Vec<u8> {
    if !(name.ends_with(".o") && line.contains("nvcc")) {
        return space.read(name);
    }
    space.run(&format!("objcopy --strip-debug '{name}' .tmp/stripped")).ok();
    let dump = |parts: &str| space.run(&format!("readelf --debug-dump={parts} -W '{name}'")).ok().stdout;
    // nvcc's stub is one file of the table where ours is two, so each number becomes its name.
    let table = dump("rawline");
    let entry = Regex::new(r"(?m)^ +(\d+)\t.*\): (.*)$").unwrap();
    let files =
        BTreeMap::<&str, &str>::from_iter(entry.captures_iter(&table).map(|entry| entry.extract().1.into()));
    let dwarf = dump("info,decodedline");
    let number = Regex::new(r"(_file *: \(\w+\)) (\d+)").unwrap();
    let dwarf =
        number.replace_all(&dwarf, |found: &Captures| format!("{} {:?}", &found[1], files.get(&found[2])));
    // Where a string lies depends on the lengths of those names.
    let dwarf = Regex::new(r"\(offset: \w+\)|(?m)^(\S+:(\[\+\+\])?)?\n").unwrap().replace_all(&dwarf, "");
    [space.read(".tmp/stripped"), without_temporary_names(&dwarf).into()].concat()
}

/// Each name of a temporary file becomes its extension, as in `TEMPORARY.ptx`.
fn without_temporary_names(text: &str) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[^\s"]*(tmpxft_[^\s",]*|\b(?:compute_\d+\w?|cudafe1(?:\.stub)?|fatbin))(\.\w+) *"#)
            .unwrap()
    });
    NAME.replace_all(text, "TEMPORARY$2 ").into_owned()
}

/// Runs a compiler's command by itself, and then behind fatcc, twice. Returns the compiler's own result.
#[track_caller]
pub fn is_transparent(space: &Space, line: &str) -> Outcome {
    let expected = Outcome::of(space, line);
    for _ in 0..2 {
        Outcome::of(space, &format!("fatcc {line}")).assert_equals(&expected, line);
    }
    expected
}

/// The reasons for which commands ran unchanged, since the last call.
fn passed_through(space: &Space) -> Vec<String> {
    let stats: serde_json::Value =
        serde_json::from_str(&space.fatcc("cache stats --json").ok().stdout).unwrap();
    space.fatcc("cache stats --zero").ok();
    stats["passed_through"].as_object().into_iter().flatten().map(|(reason, _)| reason.clone()).collect()
}

/// The compiles that hit, missed and were passed through, since the last call.
fn compiles(space: &Space) -> [u64; 3] {
    let counts = ["hits", "misses", "passed_through"].map(|name| space.counter("compiles", name));
    space.fatcc("cache stats --zero").ok();
    counts
}
