// Built once by nvcc with -DSIDE=theirs and once by fatcc-nvcc with -DSIDE=ours -DMAIN, then linked.
// For each function, prints its name and the number of inputs on which the two give other bits.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// Each is called for float and for double.
#define UNARY(F)                                                                                             \
    F(sqrt) F(rsqrt) F(cbrt) F(rcbrt) F(exp) F(exp2) F(exp10) F(expm1) F(log) F(log2) F(log10) F(log1p) F(logb)  \
    F(sin) F(cos) F(tan) F(sinpi) F(cospi) F(asin) F(acos) F(atan) F(sinh) F(cosh) F(tanh) F(asinh) F(acosh)     \
    F(atanh) F(erf) F(erfc) F(erfcx) F(erfinv) F(erfcinv) F(normcdf) F(normcdfinv) F(lgamma) F(tgamma) F(j0)    \
    F(j1) F(y0) F(cyl_bessel_i0) F(cyl_bessel_i1) F(ceil) F(floor) F(trunc) F(round) F(rint) F(nearbyint)
#define BINARY(F) F(pow) F(hypot) F(rhypot) F(fmod) F(remainder) F(fmin) F(fmax) F(fdim) F(nextafter) F(copysign)
#define ALL(F1, F2, Other) UNARY(F1) BINARY(F2) Other(division, a / b) Other(fused, a * b + a)

constexpr int INPUTS = 1 << 18;

// Even inputs have any bits, so they include denormals and NaNs. Odd ones lie between -8 and 8.
template <class T> static __device__ T input(unsigned long long number) {
    unsigned long long bits = number * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
    bits ^= bits >> 32;
    T value;
    memcpy(&value, &bits, sizeof value);
    return number % 2 ? T(int(bits)) * T(1.0 / (1 << 28)) : value;
}

#define KERNEL(name, T, expression)                                                                          \
    static __global__ void name##_##T(double *out) {                                                         \
        int number = blockIdx.x * 256 + threadIdx.x;                                                         \
        [[maybe_unused]] T a = input<T>(number), b = input<T>(number / 2 + INPUTS);                          \
        out[number] = expression;                                                                            \
    }
#define KERNELS(name, expression) KERNEL(name, float, expression) KERNEL(name, double, expression)
#define KERNELS1(name) KERNEL(name, float, name##f(a)) KERNEL(name, double, name(a))
#define KERNELS2(name) KERNEL(name, float, name##f(a, b)) KERNEL(name, double, name(a, b))
ALL(KERNELS1, KERNELS2, KERNELS)

struct Case {
    const char *name;
    void (*kernel)(double *);
};
#define CASES(name) {#name "_float", name##_float}, {#name "_double", name##_double},
#define OTHER_CASES(name, expression) CASES(name)
static const Case cases[] = {ALL(CASES, CASES, OTHER_CASES)};

void SIDE(int index, double *out) { cases[index].kernel<<<INPUTS / 256, 256>>>(out); }

#ifdef MAIN
void theirs(int index, double *out);

static void check(cudaError_t error) {
    if (error != cudaSuccess) std::printf("launch %s\n", cudaGetErrorName(error)), std::exit(1);
}

int main() {
    static double results[2 * INPUTS];
    double *device;
    check(cudaMalloc(&device, sizeof results));
    for (const Case &each : cases) {
        ours(&each - cases, device);
        theirs(&each - cases, device + INPUTS);
        check(cudaGetLastError());
        check(cudaMemcpy(results, device, sizeof results, cudaMemcpyDeviceToHost));
        int different = 0;
        for (int number = 0; number < INPUTS; ++number) {
            double a = results[number], b = results[INPUTS + number];
            different += !(std::isnan(a) && std::isnan(b)) && std::memcmp(&a, &b, sizeof a);
        }
        std::printf("%s %d\n", each.name, different);
    }
}
#endif
