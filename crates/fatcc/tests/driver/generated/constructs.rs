//! The ordinary C++ and CUDA that programs are composed of.
//!
//! In a text, `NAME` is the construct's own name, and `HOST`, `DEVICE` and `BOTH` are each an `int`
//! made of earlier constructs that this side can use. After `;;` comes a part that follows later.

/// What every program begins with.
pub const PRELUDE: &str = r#"#pragma once
#include "bare.h"
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define HD __host__ __device__
#define PRAGMA(text) _Pragma(#text)
int opaque();
__attribute__((pure)) int peek();
extern int changing;
int upload(const volatile void *);
template <class F> __global__ void apply(F f, int *p) { *p = f(*p); }
template <class F> int launch(F f) { apply<<<1, 1>>>(f, nullptr); return 0; }
template <class T> HD int size_of(T t) { static_cast<void>(t); return sizeof(T); }
"#;

/// A declaration, with how the host uses it and how the device does. A side that cannot has an empty use.
pub type Construct = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
pub const DECLARATIONS: &[Construct] = &[
    // Host variables.
    ("int NAME = HOST;", "NAME", ""),
    ("static int NAME = opaque();", "NAME", ""),
    ("inline int NAME = opaque() + HOST;", "NAME", ""),
    ("static int NAME = changing;", "NAME", ""),
    ("inline int NAME = peek() + changing;", "NAME", ""),
    ("extern int NAME;;;int NAME = 4;", "NAME", ""),
    ("static const int NAME = [] { return opaque() + HOST; }();", "NAME", ""),
    ("const int NAME = [](int x) { return x + opaque(); }(2);", "NAME", ""),
    ("inline const int NAME = [] { return opaque() + HOST; }();", "NAME", ""),
    ("template <class T> T NAME = T(opaque());", "NAME<int>", ""),
    ("thread_local int NAME = opaque();", "NAME", ""),
    ("static const char *NAME = __FILE__;", "upload(NAME)", ""),
    // Constants.
    ("constexpr int NAME = 7 + __COUNTER__;", "NAME", "NAME"),
    ("static const int NAME[] = {1, 2, __LINE__};", "NAME[opaque()]", "NAME[1]"),
    ("enum { NAME, NAME_too };", "size_of(NAME)", "size_of(NAME_too)"),
    ("enum class NAME { one, two };", "size_of(NAME::one)", "size_of(NAME::two)"),
    ("#define NAME (3 + __COUNTER__)", "NAME", "NAME"),
    ("#define NAME 5\n#pragma clang deprecated(NAME)", "NAME", "NAME"),
    // Device variables.
    ("__device__ int NAME;", "upload(&NAME)", "NAME"),
    ("static __device__ int NAME = 2;", "upload(&NAME)", "NAME"),
    ("static __constant__ int NAME[4];", "upload(NAME)", "NAME[1]"),
    ("__constant__ int NAME[2] = {1, 2};", "upload(NAME)", "NAME[1]"),
    ("static const __device__ int NAME[2] = {5, 6};", "upload(NAME)", "NAME[DEVICE & 1]"),
    ("inline __device__ int NAME;", "upload(&NAME)", "NAME"),
    ("template <class T> __device__ T NAME;", "upload(&NAME<int>)", "NAME<int>"),
    ("extern __device__ int NAME;;;__device__ int NAME;", "upload(&NAME)", "NAME"),
    ("extern __shared__ int NAME[];", "", "NAME[0]"),
    // Functions.
    ("int NAME() { return HOST; }", "NAME()", ""),
    ("inline int NAME() { return HOST + HOST; }", "NAME()", ""),
    ("static inline int NAME() { return HOST; }", "NAME()", ""),
    ("static int NAME() { return HOST; }", "NAME()", ""),
    ("inline int NAME() { static int once = HOST; return once; }", "NAME()", ""),
    ("inline int NAME();;;inline int NAME() { return HOST; }", "NAME()", ""),
    ("template <class T> T NAME() { return HOST; }", "NAME<int>()", ""),
    ("template <class T> T NAME() { return HOST; }\ntemplate int NAME<int>();", "NAME<int>()", ""),
    ("template <class T> auto NAME(T t) { return [t] { return t + HOST; }; }", "NAME(1)()", ""),
    ("inline int NAME(int x = [] { return opaque(); }()) { return x; }", "NAME()", ""),
    ("inline int NAME() { try { return HOST; } catch (...) { return 0; } }", "NAME()", ""),
    ("[[deprecated]] inline int NAME() { return HOST; }", "NAME()", ""),
    ("inline int NAME() { int unused; return HOST; }", "NAME()", ""),
    ("__device__ int NAME() { return DEVICE; }", "", "NAME()"),
    ("inline __device__ int NAME() { return DEVICE; }", "", "NAME()"),
    ("static __device__ __attribute__((noinline)) int NAME() { return DEVICE; }", "", "NAME()"),
    ("inline __device__ int NAME() { __shared__ int s[4]; s[1] = DEVICE; return s[0]; }", "", "NAME()"),
    ("inline __device__ int NAME() { asm volatile(\"\"); return DEVICE; }", "", "NAME()"),
    ("template <class T> __device__ T NAME() { return DEVICE; }", "", "NAME<int>()"),
    ("inline HD int NAME() { return BOTH; }", "NAME()", "NAME()"),
    ("HD int NAME() { return BOTH; }", "NAME()", "NAME()"),
    ("template <int N> HD int NAME() { return N + BOTH; }", "NAME<1>()", "NAME<2>()"),
    ("constexpr int NAME(int x) { return x * 2; }", "NAME(HOST)", "NAME(DEVICE)"),
    ("inline HD float NAME(float a) { return a * a + 1 / a; }", "int(NAME(HOST))", "int(NAME(DEVICE))"),
    ("constexpr int NAME(const char *f = __builtin_FILE()) { return f[0]; }\ntemplate <int> HD int NAME_at() { constexpr int v = NAME(); return v; }", "NAME_at<0>()", "NAME_at<1>()"),
    ("inline int NAME() { return HOST; }\ninline __device__ int NAME() { return DEVICE; }", "NAME()", "NAME()"),
    // Lambdas and unnamed types as values.
    ("constexpr auto NAME = [](int x) { return x + __LINE__; };", "launch(NAME)", "size_of(decltype(NAME)(NAME))"),
    ("inline constexpr auto NAME = [](int x) { return x * __LINE__; };", "launch(NAME)", ""),
    ("static auto NAME = [](int x) { return x - __LINE__; };", "launch(NAME) + NAME(1)", ""),
    ("static struct { HD int operator()(int x) const { return x + BOTH; } } NAME;", "launch(NAME)", ""),
    ("inline int NAME() { return launch([] __device__(int x) { return x + DEVICE; }); }", "NAME()", ""),
    ("static int NAME() { return launch([](int x) { return x + BOTH; }) + launch([](int x) { return -x; }); }", "NAME()", ""),
    ("typedef struct { int a; char b; } NAME;", "size_of(NAME{})", "size_of(NAME{})"),
    // Kernels.
    ("__global__ void NAME(int *p) { *p = DEVICE; }", "(NAME<<<1, 1>>>(nullptr), 0)", ""),
    ("static __global__ void NAME(int *p) { *p = DEVICE; }", "(NAME<<<1, 1>>>(nullptr), 0)", ""),
    ("template <class T> __global__ void NAME(T *p) { *p = DEVICE; }", "(NAME<int><<<1, 1>>>(nullptr), 0)", ""),
    ("__global__ void NAME(int *);;;__global__ void NAME(int *p) { *p = DEVICE; }", "(NAME<<<1, 1>>>(nullptr), 0)", ""),
    // Classes.
    ("struct NAME { char a; double b; HD int get() const { return sizeof(NAME) + BOTH; } };", "NAME{}.get()", "NAME{}.get()"),
    ("class NAME { int used, spare; public: NAME(); int get(); };;;NAME::NAME() : used(1) {}\nint NAME::get() { return used; }", "NAME().get()", ""),
    ("class NAME { int used = 1, spare; public: int get() { return used + HOST; } };", "NAME().get()", ""),
    ("struct NAME { virtual int f(); virtual ~NAME() {} };;;int NAME::f() { return HOST; }", "NAME().f()", ""),
    ("struct NAME { HD virtual int f() { return BOTH; } };", "NAME().f()", "NAME().f()"),
    ("struct NAME { static int a, b; };\nint NAME::a = [] { return opaque(); }();;;int NAME::b = [] { return -opaque(); }();", "NAME::a + NAME::b", ""),
    ("struct NAME { int m = [] { return opaque(); }(); union { int i; float f; }; enum { A } e; };", "NAME().m + size_of(NAME::A)", "size_of(NAME::A)"),
    ("struct NAME { __device__ NAME() {} __device__ int operator+(int x) { return x + DEVICE; } };", "", "(NAME() + 1)"),
    ("template <class T> struct NAME { static inline T count = opaque(); HD static T f() { return BOTH; } };", "NAME<int>::count", "NAME<int>::f()"),
    ("struct NAME_type { NAME_type() { opaque(); } ~NAME_type() { opaque(); } int m = 0; };\nstatic NAME_type NAME;", "NAME.m", ""),
];

/// Each holds until its second part, if that ever comes.
pub const PRAGMAS: &[&str] = &[
    "#pragma GCC visibility push(hidden);;#pragma GCC visibility pop",
    "PRAGMA(GCC visibility push(hidden));;PRAGMA(GCC visibility pop)",
    "#pragma pack(push, 1);;#pragma pack(pop)",
    "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wunused\";;#pragma GCC diagnostic pop",
    "PRAGMA(clang diagnostic push) PRAGMA(clang diagnostic ignored \"-Wdeprecated\");;PRAGMA(clang diagnostic pop)",
    "#pragma GCC diagnostic ignored \"-Wunused\"",
    "#pragma clang diagnostic warning \"-Wunused-private-field\"",
    "#pragma push_macro(\"HD\")\n#undef HD\n#define HD __attribute__((host, device, noinline));;#pragma pop_macro(\"HD\")",
    "#pragma clang fp contract(off)",
    "#pragma STDC FP_CONTRACT OFF",
    "#pragma clang optimize off;;#pragma clang optimize on",
    "#pragma clang section bss=\"zeroes\";;#pragma clang section bss=\"\"",
    "#pragma weak opaque",
];

/// What a declaration may stand in, and how its name is then reached.
pub const SCOPES: &[(&str, &str)] = &[
    ("", ""),
    ("", ""),
    ("", ""),
    ("namespace outer {", "outer::"),
    ("inline namespace v1 {", "v1::"),
    ("namespace {", ""),
];
