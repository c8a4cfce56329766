// y = a * x + y, in HIP.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
    constexpr int n = 1024;
    float *x, *y;
    hipError_t error = hipMallocManaged(&x, n * sizeof *x);
    if (error == hipSuccess) error = hipMallocManaged(&y, n * sizeof *y);
    if (error == hipSuccess) {
        for (int i = 0; i < n; ++i) x[i] = i, y[i] = 1;
        saxpy<<<n / 256, 256>>>(n, 2, x, y);
        error = hipGetLastError();
    }
    if (error == hipSuccess) error = hipDeviceSynchronize();
    if (error != hipSuccess) {
        std::fprintf(stderr, "saxpy: %s\n", hipGetErrorString(error));
        return 1;
    }
    std::printf("y[10] = %g\n", y[10]);
}
