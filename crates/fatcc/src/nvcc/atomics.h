// The __nv_atomic builtins of CUDA 12.8, and the atomics on 16 bytes. Libraries infer them from __CUDACC_VER_*.
// Each is a relaxed instruction between fences, which orders at least as much as nvcc's one instruction.
#pragma once
#pragma clang system_header

enum { __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE, __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL, __NV_ATOMIC_SEQ_CST };
enum { __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER, __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM };

#if __cplusplus >= 201103L && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600)

// The scope is a part of an instruction's text, so each is a branch. All but one fold away.
#if __CUDA_ARCH__ >= 900
#define __FATCC_CLUSTER ".cluster"
#else
#define __FATCC_CLUSTER ".gpu"
#endif
#define __FATCC_SCOPED(Text, ...)                                                                            \
    if (__scope == __NV_THREAD_SCOPE_SYSTEM) __asm__ volatile(Text(".sys") __VA_ARGS__ : "memory");          \
    else if (__scope == __NV_THREAD_SCOPE_DEVICE) __asm__ volatile(Text(".gpu") __VA_ARGS__ : "memory");     \
    else if (__scope == __NV_THREAD_SCOPE_CLUSTER) __asm__ volatile(Text(__FATCC_CLUSTER) __VA_ARGS__ : "memory"); \
    else __asm__ volatile(Text(".cta") __VA_ARGS__ : "memory")

#if __CUDA_ARCH__ >= 700
#define __FATCC_ACCESS(scope) ".relaxed" scope
#define __FATCC_ATOM(scope) "atom.relaxed" scope
#else
#define __FATCC_ACCESS(scope) ".volatile"
#define __FATCC_ATOM(scope) "atom" scope
#endif
#define __FATCC_FENCE_SC(scope) "fence.sc" scope ";"
#define __FATCC_FENCE(scope) "fence.acq_rel" scope ";"
#define __FATCC_LOAD(scope) "ld" __FATCC_ACCESS(scope)
#define __FATCC_STORE(scope) "st" __FATCC_ACCESS(scope)

__FATCC_DEVICE void __nv_atomic_thread_fence(int __order, int __scope = __NV_THREAD_SCOPE_SYSTEM) {
#if __CUDA_ARCH__ >= 700
    __FATCC_SCOPED(__FATCC_FENCE_SC, ::);
#else
    __scope == __NV_THREAD_SCOPE_SYSTEM ? __threadfence_system()
    : __scope > __NV_THREAD_SCOPE_BLOCK ? __threadfence()
                                        : __threadfence_block();
#endif
}

// Gives the instructions of its lifetime their order.
struct __fatcc_ordered {
    int __order, __scope;
    __device__ __attribute__((__always_inline__)) __fatcc_ordered(int __o, int __s) : __order(__o), __scope(__s) {
        if (__order == __NV_ATOMIC_SEQ_CST) __nv_atomic_thread_fence(__order, __scope);
        else if (__order >= __NV_ATOMIC_RELEASE) __fence();
    }
    __device__ __attribute__((__always_inline__)) ~__fatcc_ordered() {
        if (__order != __NV_ATOMIC_RELAXED && __order != __NV_ATOMIC_RELEASE) __fence();
    }
    __device__ __attribute__((__always_inline__)) void __fence() {
#if __CUDA_ARCH__ >= 700
        __FATCC_SCOPED(__FATCC_FENCE, ::);
#else
        __nv_atomic_thread_fence(__order, __scope);
#endif
    }
};

// A value of any type as the registers that hold it.
template <int __Size> struct __fatcc_word : __fatcc_bits<__Size> {
    template <class __T> __device__ explicit __fatcc_word(const __T *__from) : __fatcc_bits<__Size>() {
        __builtin_memcpy(this, (const void *)__from, __Size);
    }
    __device__ __fatcc_word() {}
    template <class __T> __device__ __T __as() const {
        struct { char __each[__Size]; } __bytes;
        __builtin_memcpy(&__bytes, this, __Size);
        return __builtin_bit_cast(__T, __bytes);
    }
};
template <int __Size> __FATCC_DEVICE bool __fatcc_equal(__fatcc_word<__Size> __a, __fatcc_word<__Size> __b) {
    return __a.__x == __b.__x;
}
__FATCC_DEVICE bool __fatcc_equal(__fatcc_word<16> __a, __fatcc_word<16> __b) { return __a.__x == __b.__x && __a.__y == __b.__y; }

#define __FATCC_MOVES(size, type, reg)                                                                       \
    __FATCC_DEVICE void __fatcc_load(const volatile void *__p, __fatcc_word<size> &__v, int __scope) {       \
        __FATCC_SCOPED(__FATCC_LOAD, type " %0, [%1];" : "=" reg(__v.__x) : "l"(__p));                       \
    }                                                                                                        \
    __FATCC_DEVICE void __fatcc_store(volatile void *__p, __fatcc_word<size> __v, int __scope) {             \
        __FATCC_SCOPED(__FATCC_STORE, type " [%0], %1;" :: "l"(__p), reg(__v.__x));                          \
    }
#define __FATCC_COMPARES(size, type, reg)                                                                    \
    __FATCC_DEVICE void __fatcc_compare(volatile void *__p, __fatcc_word<size> &__v, __fatcc_word<size> __new, int __scope) { \
        __FATCC_SCOPED(__FATCC_ATOM, ".cas" type " %0, [%1], %0, %2;" : "+" reg(__v.__x) : "l"(__p), reg(__new.__x)); \
    }
#define __FATCC_UPDATES(name, Type, value, instruction, reg)                                                 \
    __FATCC_DEVICE void name(volatile void *__p, Type &__v, int __scope) {                                   \
        __FATCC_SCOPED(__FATCC_ATOM, instruction " %0, [%1], %0;" : "+" reg(value) : "l"(__p));              \
    }
#define __FATCC_ON_BITS(name, operation)                                                                     \
    __FATCC_UPDATES(name, __fatcc_word<4>, __v.__x, operation ".b32", "r")                                   \
    __FATCC_UPDATES(name, __fatcc_word<8>, __v.__x, operation ".b64", "l")
#define __FATCC_ON_INTEGERS(name, operation, signed64)                                                       \
    __FATCC_UPDATES(name, int, __v, operation ".s32", "r")                                                   \
    __FATCC_UPDATES(name, unsigned, __v, operation ".u32", "r")                                              \
    __FATCC_UPDATES(name, long, __v, operation signed64, "l")                                                \
    __FATCC_UPDATES(name, long long, __v, operation signed64, "l")                                           \
    __FATCC_UPDATES(name, unsigned long, __v, operation ".u64", "l")                                         \
    __FATCC_UPDATES(name, unsigned long long, __v, operation ".u64", "l")
__FATCC_MOVES(1, ".b8", "h")
__FATCC_MOVES(2, ".b16", "h")
__FATCC_MOVES(4, ".b32", "r")
__FATCC_MOVES(8, ".b64", "l")
__FATCC_COMPARES(2, ".b16", "h")
__FATCC_COMPARES(4, ".b32", "r")
__FATCC_COMPARES(8, ".b64", "l")
__FATCC_ON_BITS(__fatcc_exchange, ".exch")
__FATCC_ON_BITS(__fatcc_and, ".and")
__FATCC_ON_BITS(__fatcc_or, ".or")
__FATCC_ON_BITS(__fatcc_xor, ".xor")
__FATCC_ON_INTEGERS(__fatcc_least, ".min", ".s64")
__FATCC_ON_INTEGERS(__fatcc_most, ".max", ".s64")
__FATCC_ON_INTEGERS(__fatcc_add, ".add", ".u64")
__FATCC_UPDATES(__fatcc_add, float, __v, ".add.f32", "f")
__FATCC_UPDATES(__fatcc_add, double, __v, ".add.f64", "d")
template <class __T> __FATCC_DEVICE void __fatcc_subtract(volatile void *__p, __T &__v, int __scope) {
    __fatcc_add(__p, __v = -__v, __scope);
}

// 16 bytes go through a register of their own.
#define __FATCC_WIDE "{ .reg .b128 v, w; "
#define __FATCC_WIDE_IN __FATCC_WIDE "mov.b128 v, {%0, %1}; "
#define __FATCC_WIDE_OUT " mov.b128 {%0, %1}, v; }"
#define __FATCC_WIDE_LOAD(scope) __FATCC_WIDE __FATCC_LOAD(scope) ".b128 v, [%2];" __FATCC_WIDE_OUT
#define __FATCC_WIDE_STORE(scope) __FATCC_WIDE_IN __FATCC_STORE(scope) ".b128 [%2], v; }"
#define __FATCC_WIDE_EXCHANGE(scope) __FATCC_WIDE_IN __FATCC_ATOM(scope) ".exch.b128 v, [%2], v;" __FATCC_WIDE_OUT
#define __FATCC_WIDE_COMPARE(scope)                                                                          \
    __FATCC_WIDE_IN "mov.b128 w, {%3, %4}; " __FATCC_ATOM(scope) ".cas.b128 v, [%2], v, w;" __FATCC_WIDE_OUT
__FATCC_DEVICE void __fatcc_load(const volatile void *__p, __fatcc_word<16> &__v, int __scope) {
    __FATCC_SCOPED(__FATCC_WIDE_LOAD, : "=l"(__v.__x), "=l"(__v.__y) : "l"(__p));
}
__FATCC_DEVICE void __fatcc_store(volatile void *__p, __fatcc_word<16> __v, int __scope) {
    __FATCC_SCOPED(__FATCC_WIDE_STORE, :: "l"(__v.__x), "l"(__v.__y), "l"(__p));
}
__FATCC_DEVICE void __fatcc_exchange(volatile void *__p, __fatcc_word<16> &__v, int __scope) {
    __FATCC_SCOPED(__FATCC_WIDE_EXCHANGE, : "+l"(__v.__x), "+l"(__v.__y) : "l"(__p));
}
__FATCC_DEVICE void __fatcc_compare(volatile void *__p, __fatcc_word<16> &__v, __fatcc_word<16> __new, int __scope) {
    __FATCC_SCOPED(__FATCC_WIDE_COMPARE, : "+l"(__v.__x), "+l"(__v.__y) : "l"(__p), "l"(__new.__x), "l"(__new.__y));
}

template <class __T> struct __fatcc_plain { typedef __T __type; };
template <class __T> struct __fatcc_plain<const __T> : __fatcc_plain<__T> {};
template <class __T> struct __fatcc_plain<volatile __T> : __fatcc_plain<__T> {};
template <class __T> struct __fatcc_plain<const volatile __T> : __fatcc_plain<__T> {};
#define __FATCC_VALUE typename __fatcc_plain<__T>::__type
#define __FATCC_BUILTIN template <class __T> __FATCC_DEVICE
#define __FATCC_ORDER int __order, int __scope = __NV_THREAD_SCOPE_SYSTEM

__FATCC_BUILTIN __FATCC_VALUE __nv_atomic_load_n(__T *__p, __FATCC_ORDER) {
    __fatcc_ordered __guard(__order, __scope);
    __fatcc_word<sizeof(__T)> __v;
    __fatcc_load(__p, __v, __scope);
    return __v.template __as<__FATCC_VALUE>();
}
__FATCC_BUILTIN void __nv_atomic_store_n(__T *__p, __FATCC_VALUE __new, __FATCC_ORDER) {
    __fatcc_ordered __guard(__order, __scope);
    __fatcc_store(__p, __fatcc_word<sizeof(__T)>(&__new), __scope);
}
__FATCC_BUILTIN bool __nv_atomic_compare_exchange_n(__T *__p, __FATCC_VALUE *__expected, __FATCC_VALUE __new, bool,
                                                    int __success, __FATCC_ORDER) {
    // One order must serve for success and for failure.
    bool __needs_both = __success == __NV_ATOMIC_RELEASE && __order != __NV_ATOMIC_RELAXED && __order < __success;
    __fatcc_ordered __guard(__needs_both ? __NV_ATOMIC_ACQ_REL : max(__success, __order), __scope);
    __fatcc_word<sizeof(__T)> __old(__expected), __v = __old;
    __fatcc_compare(__p, __v, __fatcc_word<sizeof(__T)>(&__new), __scope);
    if (__fatcc_equal(__v, __old)) return true;
    *__expected = __v.template __as<__FATCC_VALUE>();
    return false;
}
#define __FATCC_FETCH_BITS(name, update)                                                                     \
    __FATCC_BUILTIN __FATCC_VALUE name(__T *__p, __FATCC_VALUE __new, __FATCC_ORDER) {                       \
        __fatcc_ordered __guard(__order, __scope);                                                           \
        __fatcc_word<sizeof(__T)> __v(&__new);                                                               \
        update(__p, __v, __scope);                                                                           \
        return __v.template __as<__FATCC_VALUE>();                                                           \
    }
#define __FATCC_FETCH_NUMBER(name, update)                                                                   \
    __FATCC_BUILTIN __FATCC_VALUE name(__T *__p, __FATCC_VALUE __v, __FATCC_ORDER) {                         \
        __fatcc_ordered __guard(__order, __scope);                                                           \
        update(__p, __v, __scope);                                                                           \
        return __v;                                                                                          \
    }
#define __FATCC_BOTH_FORMS(Fetch, operation, update)                                                         \
    Fetch(__nv_atomic_fetch##operation, update)                                                              \
    __FATCC_BUILTIN void __nv_atomic##operation(__T *__p, __FATCC_VALUE __v, __FATCC_ORDER) {                \
        __nv_atomic_fetch##operation(__p, __v, __order, __scope);                                            \
    }
__FATCC_FETCH_BITS(__nv_atomic_exchange_n, __fatcc_exchange)
__FATCC_BOTH_FORMS(__FATCC_FETCH_BITS, _and, __fatcc_and)
__FATCC_BOTH_FORMS(__FATCC_FETCH_BITS, _or, __fatcc_or)
__FATCC_BOTH_FORMS(__FATCC_FETCH_BITS, _xor, __fatcc_xor)
__FATCC_BOTH_FORMS(__FATCC_FETCH_NUMBER, _add, __fatcc_add)
__FATCC_BOTH_FORMS(__FATCC_FETCH_NUMBER, _sub, __fatcc_subtract)
__FATCC_BOTH_FORMS(__FATCC_FETCH_NUMBER, _min, __fatcc_least)
__FATCC_BOTH_FORMS(__FATCC_FETCH_NUMBER, _max, __fatcc_most)

__FATCC_BUILTIN void __nv_atomic_load(__T *__p, __FATCC_VALUE *__result, __FATCC_ORDER) {
    *__result = __nv_atomic_load_n(__p, __order, __scope);
}
__FATCC_BUILTIN void __nv_atomic_store(__T *__p, const __FATCC_VALUE *__new, __FATCC_ORDER) {
    __nv_atomic_store_n(__p, *__new, __order, __scope);
}
__FATCC_BUILTIN void __nv_atomic_exchange(__T *__p, const __FATCC_VALUE *__new, __FATCC_VALUE *__result, __FATCC_ORDER) {
    *__result = __nv_atomic_exchange_n(__p, *__new, __order, __scope);
}
__FATCC_BUILTIN bool __nv_atomic_compare_exchange(__T *__p, __FATCC_VALUE *__expected, const __FATCC_VALUE *__new,
                                                  bool __is_weak, int __success, __FATCC_ORDER) {
    return __nv_atomic_compare_exchange_n(__p, __expected, *__new, __is_weak, __success, __order, __scope);
}

#if (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900) && !defined(__NV_DISABLE_128_ATOMICS)
template <class __T, bool = sizeof(__T) == 16 && alignof(__T) >= 16> struct __fatcc_if_wide {};
template <class __T> struct __fatcc_if_wide<__T, true> { typedef __T __type; };
#define __FATCC_WIDE_ATOMICS(suffix, scope)                                                                  \
    __FATCC_BUILTIN typename __fatcc_if_wide<__T>::__type atomicExch##suffix(__T *__p, __T __new) {          \
        return __nv_atomic_exchange_n(__p, __new, __NV_ATOMIC_RELAXED, scope);                               \
    }                                                                                                        \
    __FATCC_BUILTIN typename __fatcc_if_wide<__T>::__type atomicCAS##suffix(__T *__p, __T __old, __T __new) { \
        __nv_atomic_compare_exchange_n(__p, &__old, __new, false, __NV_ATOMIC_RELAXED, __NV_ATOMIC_RELAXED, scope); \
        return __old;                                                                                        \
    }
__FATCC_WIDE_ATOMICS(, __NV_THREAD_SCOPE_DEVICE)
__FATCC_WIDE_ATOMICS(_block, __NV_THREAD_SCOPE_BLOCK)
__FATCC_WIDE_ATOMICS(_system, __NV_THREAD_SCOPE_SYSTEM)
#endif

#endif
