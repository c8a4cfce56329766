// Stands in for both vendors' runtimes. For each unit that a program registers, it prints a line
// for each image that it finds in memory: its target and a digest of its bytes.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Wrapper {
    uint32_t magic, version;
    const char *unit;
    const char **inputs;
};

template <class T> static T at(const char *bytes) {
    T value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static void print_digest(const char *bytes, uint64_t size) {
    uint32_t digest = 0;
    while (size--) digest = digest * 31 + *bytes++;
    printf(" %x\n", digest);
}

static void print_fatbin(const char *fatbin) {
    if (at<uint32_t>(fatbin) != 0xba55ed50 || (uintptr_t)fatbin % 8) abort();
    puts("unit");
    const char *end = fatbin + 16 + at<uint64_t>(fatbin + 8);
    for (const char *entry = fatbin + 16; entry != end;) {
        uint64_t size = at<uint32_t>(entry + 4) + at<uint64_t>(entry + 8);
        printf("%s_%u", *entry == 1 ? "compute" : "sm", at<uint32_t>(entry + 28));
        print_digest(entry, size);
        entry += size;
    }
}

static void print_bundle(const char *bundle) {
    if (memcmp(bundle, "__CLANG_OFFLOAD_BUNDLE__", 24)) abort();
    puts("unit");
    const char *row = bundle + 32;
    for (uint64_t count = at<uint64_t>(bundle + 24); count--; row += 24 + at<uint64_t>(row + 16)) {
        const char *code = bundle + at<uint64_t>(row), *id = row + 24;
        if (!memcmp(id, "host", 4)) continue;
        if ((uintptr_t)code % 4096) abort();
        const char *target = strstr(id, "gfx");
        printf("%.*s", int(id + at<uint64_t>(row + 16) - target), target);
        print_digest(code, at<uint64_t>(row + 8));
    }
}

static void *handle;

extern "C" void **__cudaRegisterFatBinary(const Wrapper *wrapper) {
    print_fatbin(wrapper->unit);
    if (wrapper->version == 2)
        for (const char **input = wrapper->inputs; *input; input++) print_fatbin(*input);
    return &handle;
}

extern "C" void **__hipRegisterFatBinary(const Wrapper *wrapper) {
    print_bundle(wrapper->unit);
    return &handle;
}

#define IGNORE(name) extern "C" void name() {}
IGNORE(__cudaRegisterFatBinaryEnd) IGNORE(__cudaUnregisterFatBinary) IGNORE(__cudaRegisterFunction)
IGNORE(__cudaRegisterVar) IGNORE(__cudaInitModule) IGNORE(__cudaPopCallConfiguration) IGNORE(cudaLaunchKernel)
IGNORE(__hipUnregisterFatBinary) IGNORE(__hipRegisterFunction) IGNORE(__hipRegisterVar)
IGNORE(__hipPopCallConfiguration) IGNORE(hipLaunchKernel)

// The unwinder finds its tables through the program headers, and they lie beyond the GPU code.
extern "C" int check_unwinding() {
    try {
        throw 7;
    } catch (int thrown) {
        return thrown - 7;
    }
}
