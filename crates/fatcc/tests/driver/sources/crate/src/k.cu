__global__ void scale(float *x, float factor) { x[threadIdx.x] *= factor; }
void run() { scale<<<1, 1>>>(nullptr, 2); }
