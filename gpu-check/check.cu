// Runs a kernel and checks its results. Prints the GPU and the code that ran on it.
// Exits 0 if the results are right, 3 if the code would not load, and 1 for any other failure.
#include <cstdio>
#include <cstdlib>

#ifdef SEPARATE
extern __device__ int offset;
__device__ int scaled(int x);
#else
#include "scaled.cu"
#endif

constexpr int N = 256;

__global__ void fill(int *out) {
    int sum = 0;
    for (int i = 0; i <= threadIdx.x % 8; ++i) sum += scaled(threadIdx.x + i);
    out[threadIdx.x] = sum;
#ifdef __CUDA_ARCH__
    out[N] = __CUDA_ARCH__ / 10;
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    out[N + 1] = 1;
#endif
}

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::printf("error=%s\n", cudaGetErrorName(error));
        // Where the driver links relocatable units again and none fits, it loads an empty module, which has no symbols.
    bool unloadable = error == cudaErrorNoKernelImageForDevice || error == cudaErrorJitCompilationDisabled ||
                      error == cudaErrorUnsupportedPtxVersion || error == cudaErrorInvalidDeviceFunction ||
                      error == cudaErrorSymbolNotFound;
    std::exit(unloadable ? 3 : 1);
}

extern "C" int run_check() {
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    std::printf("gpu=sm_%d%d\n", gpu.major, gpu.minor);

    int *device, host[N + 2], seven = 7;
    check(cudaMalloc(&device, sizeof host));
    check(cudaMemset(device, 0, sizeof host));
    cudaFuncAttributes kernel;
    check(cudaFuncGetAttributes(&kernel, fill));
    check(cudaMemcpyToSymbol(offset, &seven, sizeof seven));
    fill<<<1, N>>>(device);
    check(cudaGetLastError());
    check(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost));
    std::printf("code=%d%s\nregisters=%d\n", host[N], host[N + 1] ? "a" : "", kernel.numRegs);

    for (int thread = 0; thread < N; ++thread) {
        int sum = 0;
        for (int i = 0; i <= thread % 8; ++i) sum += 3 * (thread + i) + 7;
        if (host[thread] != sum) return std::printf("wrong=%d\n", thread), 1;
    }
    return 0;
}
