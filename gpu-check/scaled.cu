__device__ int offset;
__constant__ int factor = 3;

__device__ int scaled(int x) { return factor * x + offset; }
