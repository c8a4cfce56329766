#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

int main() {
    size_t bytes;
    float *values = nullptr;
    return rocprim::inclusive_scan(nullptr, bytes, values, values, 1000);
}
