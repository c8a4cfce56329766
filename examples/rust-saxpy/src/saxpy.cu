#include "saxpy.h"

__device__ float result;

__global__ void saxpy_kernel(float a, float x, float y) { result = a * x + y; }

int saxpy(float a, float x, float *y) {
    saxpy_kernel<<<1, 1>>>(a, x, *y);
    return cudaMemcpyFromSymbol(y, result, sizeof result);
}
