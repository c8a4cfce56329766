__device__ int second_table[4096] = {4, 5, 6};

__device__ int twice(int x) { return 2 * x; }

// Holds more values at once than it may have registers.
extern "C" __global__ __launch_bounds__(1024, 2) void spill(volatile int *p) {
    int held[140];
#pragma unroll
    for (int i = 0; i < 140; i++) held[i] = p[i];
#pragma unroll
    for (int i = 0; i < 140; i++) p[i] = held[139 - i];
    *p = second_table[*p];
}
