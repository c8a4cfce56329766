// min and max on the host.
#pragma once
#pragma clang system_header

// nvcc has min and max on the host as well, for each pair of types that it has on the device.
#define __FATCC_MIN_MAX(Where, Result, A, B)                                                                 \
    static inline Where Result min(A __a, B __b) { return __fatcc_min((Result)__a, (Result)__b); }           \
    static inline Where Result max(A __a, B __b) { return __fatcc_max((Result)__a, (Result)__b); }
#define __FATCC_BOTH_SIGNS(Where, Type)                                                                      \
    __FATCC_MIN_MAX(Where, Type, Type, Type)                                                                 \
    __FATCC_MIN_MAX(Where, unsigned Type, unsigned Type, unsigned Type)                                      \
    __FATCC_MIN_MAX(Where, unsigned Type, Type, unsigned Type)                                               \
    __FATCC_MIN_MAX(Where, unsigned Type, unsigned Type, Type)

template <class __T> static inline __host__ __device__ __T __fatcc_min(__T __a, __T __b) { return __b < __a ? __b : __a; }
template <class __T> static inline __host__ __device__ __T __fatcc_max(__T __a, __T __b) { return __a < __b ? __b : __a; }
// As on the device, a NaN loses to a number.
static inline __host__ __device__ float __fatcc_min(float __a, float __b) { return __builtin_fminf(__a, __b); }
static inline __host__ __device__ float __fatcc_max(float __a, float __b) { return __builtin_fmaxf(__a, __b); }
static inline __host__ __device__ double __fatcc_min(double __a, double __b) { return __builtin_fmin(__a, __b); }
static inline __host__ __device__ double __fatcc_max(double __a, double __b) { return __builtin_fmax(__a, __b); }

__FATCC_BOTH_SIGNS(__host__, int)
__FATCC_BOTH_SIGNS(__host__, long)
__FATCC_BOTH_SIGNS(__host__, long long)
__FATCC_MIN_MAX(__host__, float, float, float)
__FATCC_MIN_MAX(__host__, double, double, double)
__FATCC_MIN_MAX(__host__, double, float, double)
__FATCC_MIN_MAX(__host__, double, double, float)

#define __FATCC_NAMED(prefix, Type)                                                                          \
    static inline __host__ Type prefix##min(Type __a, Type __b) { return __fatcc_min(__a, __b); }            \
    static inline __host__ Type prefix##max(Type __a, Type __b) { return __fatcc_max(__a, __b); }
__FATCC_NAMED(u, unsigned)
__FATCC_NAMED(ll, long long)
__FATCC_NAMED(ull, unsigned long long)

#undef __FATCC_NAMED
#undef __FATCC_BOTH_SIGNS
#undef __FATCC_MIN_MAX
