// y = a * x + y, in CUDA.
#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
    constexpr int n = 1024;
    float *x, *y;
    cudaError_t error = cudaMallocManaged(&x, n * sizeof *x);
    if (error == cudaSuccess) error = cudaMallocManaged(&y, n * sizeof *y);
    if (error == cudaSuccess) {
        for (int i = 0; i < n; ++i) x[i] = i, y[i] = 1;
        saxpy<<<n / 256, 256>>>(n, 2, x, y);
        error = cudaGetLastError();
    }
    if (error == cudaSuccess) error = cudaDeviceSynchronize();
    if (error != cudaSuccess) {
        std::fprintf(stderr, "saxpy: %s\n", cudaGetErrorString(error));
        return 1;
    }
    std::printf("y[10] = %g\n", y[10]);
}
