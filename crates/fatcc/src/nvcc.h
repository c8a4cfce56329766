// What sources written for nvcc expect, and clang's own headers leave out.
#pragma once
#pragma clang system_header

#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#endif

// Only the source by which CMake identifies its compiler gets this.
#ifdef __FATCC_AS_NVCC
#define __NVCC__ 1
#endif

// clang would ignore it, and the host would then use a copy of its own without a word.
#undef __managed__
#define __managed__ _Pragma("GCC error \"clang has no __managed__ variables in CUDA; use cudaMallocManaged\"")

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

// Loads and stores with a hint for the cache. They are templates, so any overload of clang's or the toolkit's wins.
template <int __Size> struct __fatcc_bits;
template <> struct __fatcc_bits<1> { unsigned short __x; };
template <> struct __fatcc_bits<2> { unsigned short __x; };
template <> struct __fatcc_bits<4> { unsigned __x; };
template <> struct __fatcc_bits<8> { unsigned long long __x; };
template <> struct __fatcc_bits<16> { unsigned long long __x, __y; };
template <class __T> struct __fatcc_same { typedef __T __type; };

#define __FATCC_HINTED(load_or_store, hint)                                                                  \
    load_or_store##_WORD(hint, 1, "b8", "h")                                                                 \
    load_or_store##_WORD(hint, 2, "b16", "h")                                                                \
    load_or_store##_WORD(hint, 4, "b32", "r")                                                                \
    load_or_store##_WORD(hint, 8, "b64", "l")                                                                \
    load_or_store(hint)
#define __FATCC_LOAD_WORD(hint, size, type, constraint)                                                      \
    static inline __device__ void __fatcc_ld##hint(const void *__p, __fatcc_bits<size> &__v) {               \
        asm volatile("ld.global." #hint "." type " %0, [%1];" : "=" constraint(__v.__x) : "l"(__p) : "memory"); \
    }
#define __FATCC_LOAD(hint)                                                                                   \
    static inline __device__ void __fatcc_ld##hint(const void *__p, __fatcc_bits<16> &__v) {                 \
        asm volatile("ld.global." #hint ".v2.b64 {%0, %1}, [%2];" : "=l"(__v.__x), "=l"(__v.__y) : "l"(__p) : "memory"); \
    }                                                                                                        \
    template <class __T> static inline __device__ __T __ld##hint(const __T *__p) {                           \
        static_assert(alignof(__T) == sizeof(__T), "one instruction cannot load this type");                 \
        __fatcc_bits<sizeof(__T)> __bits;                                                                    \
        __fatcc_ld##hint(__p, __bits);                                                                       \
        __T __value;                                                                                         \
        __builtin_memcpy(&__value, &__bits, sizeof __value);                                                 \
        return __value;                                                                                      \
    }
#define __FATCC_STORE_WORD(hint, size, type, constraint)                                                     \
    static inline __device__ void __fatcc_st##hint(void *__p, __fatcc_bits<size> __v) {                      \
        asm volatile("st.global." #hint "." type " [%0], %1;" ::"l"(__p), constraint(__v.__x) : "memory");   \
    }
#define __FATCC_STORE(hint)                                                                                  \
    static inline __device__ void __fatcc_st##hint(void *__p, __fatcc_bits<16> __v) {                        \
        asm volatile("st.global." #hint ".v2.b64 [%0], {%1, %2};" ::"l"(__p), "l"(__v.__x), "l"(__v.__y) : "memory"); \
    }                                                                                                        \
    template <class __T>                                                                                     \
    static inline __device__ void __st##hint(__T *__p, typename __fatcc_same<__T>::__type __value) {         \
        static_assert(alignof(__T) == sizeof(__T), "one instruction cannot store this type");                \
        __fatcc_bits<sizeof(__T)> __bits = {};                                                               \
        __builtin_memcpy(&__bits, &__value, sizeof __value);                                                 \
        __fatcc_st##hint(__p, __bits);                                                                       \
    }
__FATCC_HINTED(__FATCC_LOAD, ca)
__FATCC_HINTED(__FATCC_LOAD, cg)
__FATCC_HINTED(__FATCC_LOAD, cs)
__FATCC_HINTED(__FATCC_LOAD, lu)
__FATCC_HINTED(__FATCC_LOAD, cv)
__FATCC_HINTED(__FATCC_STORE, wb)
__FATCC_HINTED(__FATCC_STORE, cg)
__FATCC_HINTED(__FATCC_STORE, cs)
__FATCC_HINTED(__FATCC_STORE, wt)

#undef __FATCC_STORE
#undef __FATCC_STORE_WORD
#undef __FATCC_LOAD
#undef __FATCC_LOAD_WORD
#undef __FATCC_HINTED
