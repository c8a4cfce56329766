// The least that clang needs to compile kernels without a toolkit's headers, which take it a second to read.
#pragma once
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
struct dim3 { unsigned x, y, z; dim3(unsigned x = 1) : x(x), y(1), z(1) {} };
extern "C" {
int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
}
