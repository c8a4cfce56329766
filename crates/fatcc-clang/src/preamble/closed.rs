//! The headers that a preamble may hold by default: the toolkit's, ROCm's and the standard library's.

use std::path::{Component, Path, PathBuf};

use fatcc_headers::Include;

use crate::invocation::Invocation;

/// A folder that has one of these is CUDA's or ROCm's.
const LANDMARKS: [&str; 2] = ["crt/host_config.h", "hip/hip_version.h"];
/// fatcc's own header. The folder that is searched lies beside it.
const FATCCS: &str = "__fatcc_nvcc.h";

/// Their folders may hold other libraries too, as `/usr/include` does, so the vendors' headers go by name.
const OF_VENDORS: &str = "__clang_cuda_runtime_wrapper.h __clang_hip_runtime_wrapper.h cooperative_groups.h cuComplex.h cublasLt.h \
    cublas_v2.h cuda.h cuda/atomic cuda/barrier cuda/pipeline cuda_bf16.h cuda_fp16.h cuda_fp4.h cuda_fp8.h cuda_pipeline.h cuda_runtime.h \
    cuda_runtime_api.h cufft.h curand.h curand_kernel.h cusparse.h device_launch_parameters.h hip/hip_bf16.h hip/hip_bfloat16.h \
    hip/hip_complex.h hip/hip_cooperative_groups.h hip/hip_fp16.h hip/hip_runtime.h hip/hip_runtime_api.h math_constants.h mma.h vector_types.h";
const VENDORS_FOLDERS: [&str; 7] =
    ["cooperative_groups/", "cub/", "cuda/std/", "hipcub/", "nv/", "rocprim/", "thrust/"];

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
        // The compiler searches this one too, but it is the user's.
        let built_in = cc1.built_in_folders().filter(|folder| !folder.ends_with("usr/local/include"));
        let built_in = Vec::from_iter(built_in.filter_map(|folder| folder.canonicalize().ok()));
        let is_vendors = |folder: &Path| {
            // CUDA 13 has Thrust in a folder of its own within the toolkit's.
            let holder = folder.parent().filter(|_| folder.ends_with("cccl")).unwrap_or(folder);
            LANDMARKS.iter().any(|landmark| holder.join(landmark).exists())
        };
        let mut folders = Vec::new();
        for (folder, _) in search.folders(false) {
            let fatccs = folder.parent().filter(|parent| parent.join(FATCCS).exists());
            let is_built_in = folder.canonicalize().is_ok_and(|real| built_in.contains(&real));
            folders.push((
                fatccs.unwrap_or(folder).to_owned(),
                fatccs.is_some() || is_built_in || is_vendors(folder),
            ));
        }
        Self { folders }
    }

    pub(super) fn may_include(&self, Include { name, .. }: &Include, file: &Path) -> bool {
        let name = String::from_utf8_lossy(name);
        let is_listed = |names: &str, name: &str| names.split_whitespace().any(|listed| listed == name);
        let is_standard = is_listed(OF_CXX, &name)
            || [name.strip_suffix(".h"), name.strip_prefix('c')]
                .iter()
                .flatten()
                .any(|name| is_listed(OF_C, name));
        let is_vendors =
            is_listed(OF_VENDORS, &name) || VENDORS_FOLDERS.iter().any(|folder| name.starts_with(folder));
        (is_standard || is_vendors || file.ends_with(FATCCS)) && self.has(file)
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
