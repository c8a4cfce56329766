// A stand-in for both runtimes. It saves each fat binary that is registered, and prints each kernel's name.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wrapper { uint32_t magic, version; const unsigned char *code; };

static uint64_t read64(const unsigned char *at) { uint64_t value; memcpy(&value, at, 8); return value; }

static uint64_t bundle_size(const unsigned char *bundle) {
    uint64_t end = 0;
    const unsigned char *entry = bundle + 32;
    for (uint64_t left = read64(bundle + 24); left > 0; --left, entry += 24 + read64(entry + 16))
        if (read64(entry) + read64(entry + 8) > end) end = read64(entry) + read64(entry + 8);
    return end;
}

static void **save(const struct wrapper *wrapper, uint32_t magic, uint64_t size) {
    static intptr_t count;
    char name[32];
    if (wrapper->magic != magic) puts("the wrapper has the wrong magic"), exit(1);
    snprintf(name, sizeof name, "registered%d", (int)++count);
    FILE *file = fopen(name, "wb");
    fwrite(wrapper->code, 1, size, file);
    fclose(file);
    return (void **)count;
}

void **__cudaRegisterFatBinary(const struct wrapper *w) { return save(w, 0x466243b1, 16 + read64(w->code + 8)); }
void **__hipRegisterFatBinary(const struct wrapper *w) { return save(w, 0x48495046, bundle_size(w->code)); }

#define BOTH(name, parameters, body) int __cuda##name parameters body int __hip##name parameters body
BOTH(RegisterFunction, (void **handle, void *stub, char *name), { return printf("kernel registered%d %s\n", (int)(intptr_t)handle, name) < 0; })
BOTH(RegisterVar, (void **handle, void *shadow, char *name), { return printf("variable %s\n", name) < 0; })
BOTH(RegisterManagedVar, (void), { return 0; })
BOTH(RegisterSurface, (void), { return 0; })
BOTH(RegisterTexture, (void), { return 0; })
BOTH(RegisterFatBinaryEnd, (void), { return 0; })
BOTH(UnregisterFatBinary, (void), { return 0; })
BOTH(PushCallConfiguration, (void), { return 0; })
BOTH(PopCallConfiguration, (void), { return 0; })
int cudaLaunchKernel(void) { return puts("launch") < 0; }
int hipLaunchKernel(void) { return puts("launch") < 0; }
