//! Real headers, and code that brings their templates, overloads and variables to bear. Some of it is wrong.

use fastrand::Rng;

pub type Library = (&'static str, &'static [&'static str]);

#[rustfmt::skip]
const STANDARD: &[Library] = &[
    ("cmath", &[
        "__global__ void trig(float *p) { *p = std::sin(*p) * powf(p[1], 2) + std::fma(*p, p[1], p[2]) + std::isnan(*p); }",
        "double root(int n) { return std::sqrt(n) + std::abs(n); }",
    ]),
    ("cassert", &["__global__ void checks(int n) { assert(n > 0); }", "void check(int n) { assert(n); }"]),
    ("cstdio", &["__global__ void says(int n) { printf(\"%d\\n\", n); }", "void say(long n) { printf(\"%d\", n); }"]),
    ("vector", &[
        "int sum(std::vector<int> v) { v.push_back(1); return v.size(); }",
        "namespace { struct Cell { int a = opaque(); }; }\nstatic std::vector<Cell> cells(3);",
    ]),
    ("algorithm", &[
        "void order(int *p) { std::sort(p, p + 9, [](int a, int b) { return a > b; }); }",
        "__global__ void least(int *p) { *p = std::min(p[1], p[2]) + *std::max_element(p, p + 3); }",
    ]),
    ("functional", &[
        "struct Key { int a; };\ntemplate <> struct std::hash<Key> { size_t operator()(Key k) const { return k.a; } };\nsize_t hashed() { return std::hash<Key>()({1}); }",
        "static std::function<int()> later = [] { return opaque(); };",
    ]),
    ("iostream", &["static bool greets = (std::cout << opaque(), true);", "struct Shown {};\nstd::ostream &operator<<(std::ostream &, Shown);\nvoid show() { std::cout << Shown(); }"]),
    ("array", &["__global__ void reads(int *p) { std::array<int, 3> a{1, 2, *p}; *p = a[*p] + std::get<1>(a); }"]),
    ("tuple", &["__global__ void ties(int *p) { auto [a, b] = std::make_tuple(*p, 2.f); *p = a + b; }"]),
    ("typeinfo", &["size_t named() { auto f = [] {}; return typeid(f).hash_code() + typeid(long).hash_code(); }"]),
    ("complex", &["__global__ void turns(std::complex<float> *p) { *p = *p * p[1]; }"]),
    ("memory", &["std::shared_ptr<int> made() { return std::make_shared<int>(opaque()); }", "__global__ void wrong(int *p) { std::unique_ptr<int> u(p); }"]),
    ("type_traits", &["struct Late;\nconstexpr bool before = std::is_class_v<Late>;\nstruct Late { int a; };\nint traits() { return before + std::is_trivial_v<Late>; }"]),
];

#[rustfmt::skip]
const CUDA: &[Library] = &[
    ("cuda_fp16.h", &["__global__ void halves(__half *p) { *p = __hadd(*p, __float2half(1)) * p[1]; }", "float widened(__half h) { return __half2float(h); }"]),
    ("cooperative_groups.h", &["__global__ void waits(int *p) { auto g = cooperative_groups::this_thread_block(); g.sync(); *p = g.thread_rank(); }"]),
    ("cuda/std/limits", &["__global__ void most(int *p) { *p = cuda::std::numeric_limits<int>::max(); }"]),
];

pub fn choose(random: &mut Rng, is_hip: bool) -> Vec<Library> {
    let runtime: Library = (
        if is_hip { "hip/hip_runtime.h" } else { "cuda_runtime.h" },
        &["__global__ void adds(int *p) { atomicAdd(p, threadIdx.x); __syncthreads(); }"],
    );
    let (all, count) = (STANDARD.iter().chain(CUDA.iter().filter(|_| !is_hip)).copied(), random.usize(1..5));
    [vec![runtime], random.choose_multiple(all, count)].concat()
}

pub fn uses(random: &mut Rng, libraries: &[Library]) -> Vec<String> {
    libraries
        .iter()
        .flat_map(|(_, uses)| *uses)
        .filter(|_| random.bool())
        .map(|text| text.to_string())
        .collect()
}
