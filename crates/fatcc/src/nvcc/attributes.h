// nvcc's attributes. clang skips those that it does not know, so each gets its meaning here, or a message.
#pragma once
#pragma clang system_header

// fatcc-nvcc must not change a program. It gives the source to nvcc when it sees the error.
#define __FATCC_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __FATCC_STANDS_FOR_NVCC
#define __FATCC_DIFFERS(message) __FATCC_PRAGMA(GCC error message)
#else
#define __FATCC_DIFFERS(message) __FATCC_PRAGMA(GCC warning message)
#endif

// The host would use a copy of its own.
#undef __managed__
#define __managed__ _Pragma("GCC error \"clang has no __managed__ variables in CUDA; use cudaMallocManaged\"")

// clang 22 accepts cluster_dims, but acts on it only for AMD's GPUs.
#undef __cluster_dims__
#define __cluster_dims__(...)                                                                                \
    __FATCC_DIFFERS("clang drops __cluster_dims__, so there are no clusters; launch with cudaLaunchAttributeClusterDimension")
#undef __block_size__
#define __block_size__(...) _Pragma("GCC error \"clang has no __block_size__; give the block's size at the launch\"")

#undef __maxnreg__
#ifdef __FATCC_EDITS_PTX
// fatcc finds this bound in the PTX, and puts .maxnreg in its place.
#define __maxnreg__(count) __launch_bounds__(1000000 + (count))
#else
#define __maxnreg__(count)                                                                                   \
    __FATCC_DIFFERS("clang ignores __maxnreg__; limit the registers with __launch_bounds__ or -maxrregcount")
#endif
#undef __local_maxnreg__
#define __local_maxnreg__(count) __FATCC_DIFFERS("clang ignores __local_maxnreg__; limit the registers with -maxrregcount")

#if !__has_attribute(grid_constant)
#undef __grid_constant__
#define __grid_constant__                                                                                    \
    __FATCC_DIFFERS("this clang ignores __grid_constant__, so the parameter's address is that of a copy; use clang 20 or later")
#endif

// However CUTLASS is included, it opens these namespaces.
#if defined __FATCC_STANDS_FOR_NVCC && defined __CUDA_ARCH__ && __CUDA_ARCH__ >= 900
#define cutlass __FATCC_DIFFERS("under clang, CUTLASS loses code for sm_90 and later") cutlass
#define cute __FATCC_DIFFERS("under clang, CUTLASS loses code for sm_90 and later") cute
#endif

#undef __nv_pure__
#define __nv_pure__ __attribute__((__pure__))
// It only asks the optimiser for something.
#undef __inline_hint__
#define __inline_hint__
