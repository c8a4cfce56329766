#include <thrust/device_vector.h>
#include <thrust/transform_reduce.h>

struct Square {
    __host__ __device__ float operator()(float x) const { return x * x; }
};

int main() {
    thrust::device_vector<float> values(1000, 2.f);
    return thrust::transform_reduce(values.begin(), values.end(), Square(), 0.f, thrust::plus<float>()) != 4000;
}
