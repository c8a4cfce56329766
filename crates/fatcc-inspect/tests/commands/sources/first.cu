// Compiles with nvcc, and with clang as CUDA or HIP given prelude.h.

// Makes each image larger than a page.
__device__ int first_table[4096] = {1, 2, 3};

#ifdef LINKED
extern __device__ int twice(int);
#else
static __device__ int twice(int x) { return 2 * x; }
#endif

template <class T> __global__ void lookup(T *p) {
    __shared__ volatile T staged[64];
    staged[*p] = first_table[*p];
    *p = twice(staged[3]);
}

template __global__ void lookup<int>(int *);
