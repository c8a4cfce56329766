// Device functions that the toolkit declares, and that clang lacks or leaves undefined.
#pragma once
#pragma clang system_header

// clang has what cooperative_groups::this_cluster() needs, but the toolkit looks for nvcc.
#ifndef _CG_CLUSTER_INTRINSICS_AVAILABLE
#define _CG_CLUSTER_INTRINSICS_AVAILABLE
#endif

static __device__ __inline__ double nan(const char *__tag) { return __nv_nan((const signed char *)__tag); }
static __device__ __inline__ float nanf(const char *__tag) { return __nv_nanf((const signed char *)__tag); }
__FATCC_DEVICE int __signbit(double __x) { return __nv_signbitd(__x); }

// The host's overloads for float.
static __inline__ __host__ float exp10(float __x) { return exp10f(__x); }
static __inline__ __host__ float erfinv(float __x) { return erfinvf(__x); }
static __inline__ __host__ float j0(float __x) { return j0f(__x); }
static __inline__ __host__ float j1(float __x) { return j1f(__x); }
static __inline__ __host__ float jn(int __n, float __x) { return jnf(__n, __x); }
static __inline__ __host__ float y0(float __x) { return y0f(__x); }
static __inline__ __host__ float y1(float __x) { return y1f(__x); }
static __inline__ __host__ float yn(int __n, float __x) { return ynf(__n, __x); }
static __inline__ __host__ void sincos(float __x, float *__sin, float *__cos) { sincosf(__x, __sin, __cos); }

#if __cplusplus >= 201103L
// A whole exponent makes the power a double. clang still has C++98's overloads; the attribute outranks them.
__FATCC_DEVICE double pow(float __x, int __n) __attribute__((__enable_if__(1, ""))) { return __nv_pow(__x, __n); }
__FATCC_DEVICE double pow(double __x, int __n) __attribute__((__enable_if__(1, ""))) { return __nv_pow(__x, __n); }
namespace std { using ::pow; }
#endif

#if __clang_major__ < 20
__device__ __inline__ unsigned short __usAtomicCAS(unsigned short *__p, unsigned short __old, unsigned short __new) {
    return __fatcc_cas(__p, __old, __new);
}
#endif

// The assertions of libstdc++ end in one of these.
#ifdef _GLIBCXX_ASSERTIONS
#ifdef __CUDA_ARCH__
extern "C" __device__ __attribute__((__weak__)) void abort() __THROW { __builtin_trap(); }
#endif
#if __clang_major__ < 21
namespace std {
__FATCC_DEVICE void __glibcxx_assert_fail(const char *__file, int __line, const char *__function, const char *__text) {
    __assert_fail(__text, __file, __line, __function);
}
}
#endif
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
extern "C" __device__ __inline__ unsigned __nv_isGridConstant_impl(const void *__p) {
    unsigned __is;
    __asm__("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(__is) : "l"(__p));
    return __is;
}
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
// clang has only the unsigned one, which a negative sum would silently go through.
__FATCC_DEVICE int __reduce_add_sync(unsigned __mask, int __x) { return __reduce_add_sync(__mask, (unsigned)__x); }
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define __FATCC_VECTOR_ADD(name, instruction)                                                                \
    __FATCC_DEVICE float2 name(float2 *__p, float2 __v) {                                                    \
        __asm__ volatile(instruction ".v2.f32 {%0, %1}, [%2], {%0, %1};"                                     \
                         : "+f"(__v.x), "+f"(__v.y) : "l"(__p) : "memory");                                  \
        return __v;                                                                                          \
    }                                                                                                        \
    __FATCC_DEVICE float4 name(float4 *__p, float4 __v) {                                                    \
        __asm__ volatile(instruction ".v4.f32 {%0, %1, %2, %3}, [%4], {%0, %1, %2, %3};"                     \
                         : "+f"(__v.x), "+f"(__v.y), "+f"(__v.z), "+f"(__v.w) : "l"(__p) : "memory");        \
        return __v;                                                                                          \
    }
__FATCC_VECTOR_ADD(atomicAdd, "atom.add")
__FATCC_VECTOR_ADD(atomicAdd_block, "atom.cta.add")
__FATCC_VECTOR_ADD(atomicAdd_system, "atom.sys.add")
#undef __FATCC_VECTOR_ADD
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 1000
// Arithmetic on two floats at once.
#ifdef __FATCC_FLUSH_DENORMALS
#define __FATCC_PAIRS ".ftz.f32x2"
#else
#define __FATCC_PAIRS ".f32x2"
#endif
#define __FATCC_BITS(pair) __builtin_bit_cast(unsigned long long, pair)
#define __FATCC_BINARY(name, instruction)                                                                    \
    __FATCC_DEVICE float2 name(float2 __a, float2 __b) {                                                     \
        unsigned long long __r;                                                                              \
        __asm__(instruction __FATCC_PAIRS " %0, %1, %2;"                                                     \
                : "=l"(__r) : "l"(__FATCC_BITS(__a)), "l"(__FATCC_BITS(__b)));                               \
        return __builtin_bit_cast(float2, __r);                                                              \
    }
#define __FATCC_ROUNDED(suffix, rounding)                                                                    \
    __FATCC_BINARY(__fadd2##suffix, "add" rounding)                                                          \
    __FATCC_BINARY(__fmul2##suffix, "mul" rounding)                                                          \
    __FATCC_DEVICE float2 __ffma2##suffix(float2 __a, float2 __b, float2 __c) {                              \
        unsigned long long __r;                                                                              \
        __asm__("fma" rounding __FATCC_PAIRS " %0, %1, %2, %3;"                                              \
                : "=l"(__r) : "l"(__FATCC_BITS(__a)), "l"(__FATCC_BITS(__b)), "l"(__FATCC_BITS(__c)));       \
        return __builtin_bit_cast(float2, __r);                                                              \
    }
__FATCC_ROUNDED(_rn, ".rn")
__FATCC_ROUNDED(_rz, ".rz")
__FATCC_ROUNDED(_rd, ".rm")
__FATCC_ROUNDED(_ru, ".rp")
#undef __FATCC_ROUNDED
#undef __FATCC_BINARY
#undef __FATCC_BITS
#undef __FATCC_PAIRS
#endif
