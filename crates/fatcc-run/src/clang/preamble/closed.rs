//! The headers that a preamble may hold by default: the toolkit's, ROCm's and the standard library's.

use std::path::{Component, Path, PathBuf};

use fatcc_headers::Include;

use crate::clang::invocation::Invocation;

/// A folder that has one of these is CUDA's, ROCm's or fatcc's.
const LANDMARKS: [&str; 3] = ["crt/host_config.h", "hip/hip_version.h", "../__fatcc_nvcc.h"];

/// How the names of the vendors' headers begin. Their folders may hold other libraries too, as `/usr/include` does.
#[rustfmt::skip]
const VENDORS: &[&str] = &[
    "cuda", "cooperative_groups", "thrust/", "cub/", "nv/", "mma.h", "device_", "driver_", "vector_", "builtin_types.h", "math_constants.h",
    "cuComplex.h", "cublas", "cufft", "curand", "cusolver", "cusparse", "hip/", "hipblas", "hipcub/", "hiprand", "rocblas", "rocprim/",
    "rocrand", "__clang_",
];

/// Those of C, each of which also stands for `NAME.h` and `cNAME`.
const OF_C: &str = "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdarg stdbool stddef stdint stdio \
    stdlib string time uchar wchar wctype";
const OF_CXX: &str = "algorithm any array atomic barrier bit bitset charconv chrono compare complex concepts condition_variable coroutine \
    deque exception execution expected filesystem format forward_list fstream functional future initializer_list iomanip ios iosfwd iostream \
    istream iterator latch limits list locale map mdspan memory memory_resource mutex new numbers numeric optional ostream print queue random \
    ranges ratio regex scoped_allocator semaphore set shared_mutex source_location span sstream stack stdexcept stop_token streambuf string \
    string_view system_error thread tuple type_traits typeindex typeinfo unordered_map unordered_set utility valarray variant vector version";

pub(super) struct ClosedSet {
    /// Each that is searched, with whether it is the toolchain's.
    folders: Vec<(PathBuf, bool)>,
}

impl ClosedSet {
    pub(super) fn of(Invocation { cc1, search, .. }: &Invocation<'_>) -> Self {
        let built_in = Vec::from_iter(cc1.built_in_folders().filter_map(|folder| folder.canonicalize().ok()));
        let is_own = |folder: &Path| {
            let is_built_in =
                |folder: &Path| folder.canonicalize().is_ok_and(|real| built_in.contains(&real));
            // CUDA 13 has Thrust in a folder of its own within the toolkit's.
            let holder = folder.parent().filter(|_| folder.ends_with("cccl")).unwrap_or(folder);
            is_built_in(folder) || LANDMARKS.iter().any(|landmark| holder.join(landmark).exists())
        };
        let mut folders =
            Vec::from_iter(search.folders(false).map(|(folder, _)| (folder.to_owned(), is_own(folder))));
        let fatccs = folders.iter().filter(|(folder, _)| folder.join(LANDMARKS[2]).exists());
        folders.extend(Vec::from_iter(
            fatccs.filter_map(|(folder, _)| Some((folder.parent()?.to_owned(), true))),
        ));
        Self { folders }
    }

    /// Whether a preamble may have this line, which leads to `file`.
    pub(super) fn may_include(&self, Include { name, .. }: &Include, file: &Path) -> bool {
        let name = String::from_utf8_lossy(name);
        let is_listed = |names: &str, name: &str| names.split_whitespace().any(|listed| listed == name);
        let is_standard = is_listed(OF_CXX, &name)
            || [name.strip_suffix(".h"), name.strip_prefix('c')]
                .iter()
                .flatten()
                .any(|name| is_listed(OF_C, name));
        let is_fatccs = name.ends_with("/__fatcc_nvcc.h");
        (is_standard || is_fatccs || VENDORS.iter().any(|start| name.starts_with(start))) && self.has(file)
    }

    /// Whether the innermost searched folder that holds a file is the toolchain's.
    pub(super) fn has(&self, file: &Path) -> bool {
        let holders =
            self.folders.iter().filter(|(folder, _)| file.strip_prefix(folder).is_ok_and(stays_inside));
        holders.max_by_key(|(folder, _)| folder.as_os_str().len()).is_some_and(|(_, is_own)| *is_own)
    }
}

fn stays_inside(path: &Path) -> bool {
    let descend = |depth: usize, part: Component<'_>| match part {
        Component::ParentDir => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    path.components().try_fold(0, descend).is_some()
}
