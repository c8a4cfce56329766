// Stands in front of clang's header of the same name. That and <__clang_cuda_math.h>, which comes next,
// wrap libdevice and builtins. Where the result is not nvcc's, a macro points the wrapper elsewhere.
#pragma once
#pragma clang system_header

#define __FATCC_DEVICE static __device__ __inline__ __attribute__((__always_inline__))

// libdevice would approximate.
#ifdef __FATCC_EXACT_SQRT
#define __nv_sqrtf __builtin_sqrtf
#endif

#if __clang_major__ < 21 && defined(__FATCC_EXACT_SQRT)
// These take a root inside libdevice, and this clang cannot ask for an exact one there.
#define __FATCC_INEXACT "this clang approximates the square root in this function; use clang 21 or later"
#ifdef __FATCC_STANDS_FOR_NVCC
// Only a call that reaches the back end is an error, be it by way of a system header.
template <class... __T> __device__ float __fatcc_inexact(__T...) __attribute__((__error__(__FATCC_INEXACT)));
#define __nv_acoshf __fatcc_inexact
#define __nv_asinhf __fatcc_inexact
#define __nv_hypotf __fatcc_inexact
#define __nv_jnf __fatcc_inexact
#define __nv_normf __fatcc_inexact
#define __nv_norm3df __fatcc_inexact
#define __nv_norm4df __fatcc_inexact
#else
#define __FATCC_WARNS __attribute__((__diagnose_if__(1, __FATCC_INEXACT, "warning")))
__FATCC_DEVICE float acoshf(float) __FATCC_WARNS;
__FATCC_DEVICE float asinhf(float) __FATCC_WARNS;
__FATCC_DEVICE float hypotf(float, float) __FATCC_WARNS;
__FATCC_DEVICE float jnf(int, float) __FATCC_WARNS;
__FATCC_DEVICE float normf(int, const float *) __FATCC_WARNS;
__FATCC_DEVICE float norm3df(float, float, float) __FATCC_WARNS;
__FATCC_DEVICE float norm4df(float, float, float, float) __FATCC_WARNS;
#endif
#endif

// libdevice's fast tanh needs an intrinsic that not every clang has.
__FATCC_DEVICE float __tanhf(float __x) {
#if __CUDA_ARCH__ >= 750
    __asm__("tanh.approx.f32 %0, %0;" : "+f"(__x));
    return __x;
#else
    return __nv_tanhf(__x);
#endif
}

// clang itself makes only sin, cos, sincos, log and log2 fast.
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
#define __nv_expf __nv_fast_expf
#define __nv_exp10f __nv_fast_exp10f
#define __nv_log10f __nv_fast_log10f
#define __nv_powf __nv_fast_powf
#define __nv_tanf __nv_fast_tanf
#if CUDA_VERSION >= 12080
#define __nv_tanhf __tanhf
#endif
// Here libdevice's own divisions are approximate too, and give zero for a divisor above 2^126.
__FATCC_DEVICE float __fatcc_atan2f(float __y, float __x) {
    float __scale = __builtin_fmaxf(__builtin_fabsf(__x), __builtin_fabsf(__y)) > 8.5e37f ? 0.25f : 1.0f;
    return __nv_atan2f(__y * __scale, __x * __scale);
}
#define __nv_atan2f __fatcc_atan2f
#endif

// LLVM 19 turns these conversions into ones that round to the nearest.
#define __FATCC_TOWARDS_ZERO(name, To, to, From, from, types)                                                \
    __FATCC_DEVICE To name(From __x) {                                                                       \
        To __y;                                                                                              \
        __asm__("cvt.rz." types " %0, %1;" : "=" to(__y) : from(__x));                                       \
        return __y;                                                                                          \
    }
__FATCC_TOWARDS_ZERO(__fatcc_float_rz, float, "f", int, "r", "f32.s32")
__FATCC_TOWARDS_ZERO(__fatcc_float_rz, float, "f", unsigned, "r", "f32.u32")
__FATCC_TOWARDS_ZERO(__fatcc_float_rz, float, "f", long long, "l", "f32.s64")
__FATCC_TOWARDS_ZERO(__fatcc_float_rz, float, "f", unsigned long long, "l", "f32.u64")
__FATCC_TOWARDS_ZERO(__fatcc_double_rz, double, "d", long long, "l", "f64.s64")
__FATCC_TOWARDS_ZERO(__fatcc_double_rz, double, "d", unsigned long long, "l", "f64.u64")
#undef __FATCC_TOWARDS_ZERO
#define __nv_int2float_rz __fatcc_float_rz
#define __nv_uint2float_rz __fatcc_float_rz
#define __nv_ll2float_rz __fatcc_float_rz
#define __nv_ull2float_rz __fatcc_float_rz
#define __nv_ll2double_rz __fatcc_double_rz
#define __nv_ull2double_rz __fatcc_double_rz

// For atomicMin_block and its kin, clang compares unsigned numbers as signed ones.
#define __FATCC_UNSIGNED(name, instruction, Type, constraint)                                                \
    __FATCC_DEVICE Type name(Type *__p, Type __x) {                                                          \
        __asm__ volatile(instruction " %0, [%1], %0;" : "+" constraint(__x) : "l"(__p) : "memory");          \
        return __x;                                                                                          \
    }
#define __FATCC_BOTH_SIZES(name, instruction)                                                                \
    __FATCC_UNSIGNED(name, instruction ".u32", unsigned, "r")                                                \
    __FATCC_UNSIGNED(name, instruction ".u64", unsigned long long, "l")
__FATCC_BOTH_SIZES(__fatcc_cta_min, "atom.cta.min")
__FATCC_BOTH_SIZES(__fatcc_cta_max, "atom.cta.max")
__FATCC_BOTH_SIZES(__fatcc_sys_min, "atom.sys.min")
__FATCC_BOTH_SIZES(__fatcc_sys_max, "atom.sys.max")
#undef __FATCC_BOTH_SIZES
#undef __FATCC_UNSIGNED
#define __nvvm_atom_cta_min_gen_ui __fatcc_cta_min
#define __nvvm_atom_cta_min_gen_ull __fatcc_cta_min
#define __nvvm_atom_cta_max_gen_ui __fatcc_cta_max
#define __nvvm_atom_cta_max_gen_ull __fatcc_cta_max
#define __nvvm_atom_sys_min_gen_ui __fatcc_sys_min
#define __nvvm_atom_sys_min_gen_ull __fatcc_sys_min
#define __nvvm_atom_sys_max_gen_ui __fatcc_sys_max
#define __nvvm_atom_sys_max_gen_ull __fatcc_sys_max

// nvcc's atomicCAS is relaxed. Later clangs put a fence for the whole system before it.
#define __FATCC_CAS(Type, type, constraint)                                                                  \
    __FATCC_DEVICE Type __fatcc_cas(Type *__p, Type __old, Type __new) {                                     \
        __asm__ volatile("atom.cas." type " %0, [%1], %0, %2;"                                               \
                         : "+" constraint(__old) : "l"(__p), constraint(__new) : "memory");                  \
        return __old;                                                                                        \
    }
__FATCC_CAS(unsigned short, "b16", "h")
__FATCC_CAS(int, "b32", "r")
__FATCC_CAS(long long, "b64", "l")
#undef __FATCC_CAS
#if __clang_major__ >= 21
#define __nvvm_atom_cas_gen_us __fatcc_cas
#define __nvvm_atom_cas_gen_i __fatcc_cas
#define __nvvm_atom_cas_gen_ll __fatcc_cas
#endif

// __fatcc_cache_hints.h has these, as volatile as nvcc's.
#define __ldcg __fatcc_clangs_ldcg
#define __ldcs __fatcc_clangs_ldcs
#define __ldcv __fatcc_clangs_ldcv
#define __stwt __fatcc_clangs_stwt

// clang's clock() has 32 bits.
#pragma push_macro("clock")
#undef clock
#define clock __fatcc_clock32
#include_next <__clang_cuda_device_functions.h>
#pragma pop_macro("clock")
__FATCC_DEVICE long clock() { return clock64(); }
