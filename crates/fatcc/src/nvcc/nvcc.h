// What sources written for nvcc expect, and clang's own headers leave out.
#pragma once
#pragma clang system_header

// Only the source by which CMake identifies its compiler gets this.
#ifdef __FATCC_AS_NVCC
#define __NVCC__ 1
#endif

// clang leaves it empty, which `#if __CUDACC__` cannot take.
#ifdef __CUDACC__
#undef __CUDACC__
#define __CUDACC__ 1
#endif

// nvcc includes these by itself. Without <math.h> the host has no ::isnan, and ::sqrt takes a float for a double.
#include <math.h>
#include <time.h>

template <class __T> struct __fatcc_same { typedef __T __type; };

// The registers that hold a value of each size.
template <int __Size> struct __fatcc_bits;
template <> struct __fatcc_bits<1> { unsigned short __x; };
template <> struct __fatcc_bits<2> { unsigned short __x; };
template <> struct __fatcc_bits<4> { unsigned __x; };
template <> struct __fatcc_bits<8> { unsigned long long __x; };
template <> struct __fatcc_bits<16> { unsigned long long __x, __y; };

#include "__fatcc_attributes.h"
#include "__fatcc_atomics.h"
#include "__fatcc_cache_hints.h"
#include "__fatcc_intrinsics.h"
#include "__fatcc_min_max.h"
