// Loads and stores with a hint for the cache. They are templates, so any overload of the toolkit's wins.
#pragma once
#pragma clang system_header

// clang's own were renamed: they may be moved out of a loop that waits for another thread.
#undef __ldcg
#undef __ldcs
#undef __ldcv
#undef __stwt

#define __FATCC_HINTED(load_or_store, name, hint)                                                            \
    load_or_store##_WORD(name, hint, 1, "b8", "h")                                                           \
    load_or_store##_WORD(name, hint, 2, "b16", "h")                                                          \
    load_or_store##_WORD(name, hint, 4, "b32", "r")                                                          \
    load_or_store##_WORD(name, hint, 8, "b64", "l")                                                          \
    load_or_store(name, hint)
#define __FATCC_HINTED_LOAD_WORD(name, hint, size, type, constraint)                                         \
    static inline __device__ void __fatcc##name(const void *__p, __fatcc_bits<size> &__v) {                  \
        asm volatile("ld.global." hint "." type " %0, [%1];" : "=" constraint(__v.__x) : "l"(__p) : "memory"); \
    }
#define __FATCC_HINTED_LOAD(name, hint)                                                                      \
    static inline __device__ void __fatcc##name(const void *__p, __fatcc_bits<16> &__v) {                    \
        asm volatile("ld.global." hint ".v2.b64 {%0, %1}, [%2];" : "=l"(__v.__x), "=l"(__v.__y) : "l"(__p) : "memory"); \
    }                                                                                                        \
    template <class __T> static inline __device__ __T name(const __T *__p) {                                 \
        _Static_assert(__alignof(__T) == sizeof(__T), "one instruction cannot load this type");              \
        __fatcc_bits<sizeof(__T)> __bits;                                                                    \
        __fatcc##name(__p, __bits);                                                                          \
        __T __value;                                                                                         \
        __builtin_memcpy(&__value, &__bits, sizeof __value);                                                 \
        return __value;                                                                                      \
    }
#define __FATCC_HINTED_STORE_WORD(name, hint, size, type, constraint)                                        \
    static inline __device__ void __fatcc##name(void *__p, __fatcc_bits<size> __v) {                         \
        asm volatile("st.global." hint "." type " [%0], %1;" ::"l"(__p), constraint(__v.__x) : "memory");    \
    }
#define __FATCC_HINTED_STORE(name, hint)                                                                     \
    static inline __device__ void __fatcc##name(void *__p, __fatcc_bits<16> __v) {                           \
        asm volatile("st.global." hint ".v2.b64 [%0], {%1, %2};" ::"l"(__p), "l"(__v.__x), "l"(__v.__y) : "memory"); \
    }                                                                                                        \
    template <class __T>                                                                                     \
    static inline __device__ void name(__T *__p, typename __fatcc_same<__T>::__type __value) {               \
        _Static_assert(__alignof(__T) == sizeof(__T), "one instruction cannot store this type");             \
        __fatcc_bits<sizeof(__T)> __bits = {};                                                               \
        __builtin_memcpy(&__bits, &__value, sizeof __value);                                                 \
        __fatcc##name(__p, __bits);                                                                          \
    }
__FATCC_HINTED(__FATCC_HINTED_LOAD, __ldca, "ca")
__FATCC_HINTED(__FATCC_HINTED_LOAD, __ldcg, "cg")
__FATCC_HINTED(__FATCC_HINTED_LOAD, __ldcs, "cs")
__FATCC_HINTED(__FATCC_HINTED_LOAD, __ldlu, "lu")
__FATCC_HINTED(__FATCC_HINTED_LOAD, __ldcv, "cv")
__FATCC_HINTED(__FATCC_HINTED_STORE, __stwb, "wb")
__FATCC_HINTED(__FATCC_HINTED_STORE, __stcg, "cg")
__FATCC_HINTED(__FATCC_HINTED_STORE, __stcs, "cs")
__FATCC_HINTED(__FATCC_HINTED_STORE, __stwt, "wt")

#undef __FATCC_HINTED_STORE
#undef __FATCC_HINTED_STORE_WORD
#undef __FATCC_HINTED_LOAD
#undef __FATCC_HINTED_LOAD_WORD
#undef __FATCC_HINTED
