// Registers linked device code with the CUDA or HIP runtime when the program starts.
// clang lists each kernel and device variable of an object in a section. Its name changed in clang 21, and
// the form of its entries in clang 20. The objects of one link may come from any of them.

#if IS_CUDA
#define API(name) __cuda##name
#define CODE_SECTION ".nv_fatbin"
#define WRAPPER_SECTION ".nvFatBinSegment"
#define OLD_SECTION "cuda_offloading_entries" SUFFIX
enum { MAGIC = 0x466243b1, CODE_ALIGNMENT = 8 };
#else
#define API(name) __hip##name
#define CODE_SECTION ".hip_fatbin"
#define WRAPPER_SECTION ".hipFatBinSegment"
#define OLD_SECTION "hip_offloading_entries" SUFFIX
enum { MAGIC = 0x48495046, CODE_ALIGNMENT = 4096 };
#endif
#define NEW_SECTION "llvm_offload_entries" SUFFIX

typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

// An address is never null, so a zero at the start tells the two forms apart.
struct old_entry { void *address; const char *name; u64 size; u32 flags, data; };
struct entry { u64 zero; u16 version, language; u32 flags; void *address; const char *name; u64 size, data; void *managed; };

enum { OPENMP = 1 };
// Texture and surface references, which CUDA 12 removed, are the other kinds.
enum { PLAIN, MANAGED, KIND_MASK = 7, EXTERN = 8, CONSTANT = 16 };

void **API(RegisterFatBinary)(const void *wrapper);
void API(RegisterFatBinaryEnd)(void **handle);
void API(UnregisterFatBinary)(void **handle);
int API(RegisterFunction)(void **handle, void *stub, const char *, const char *name, int threads, void *, void *, void *, void *, void *);
void API(RegisterVar)(void **handle, void *shadow, const char *, const char *name, int is_extern, u64 size, int is_constant, int);
// Only HIP has managed variables under clang.
__attribute__((weak)) void API(RegisterManagedVar)(void **handle, void *pointer, void *initial, const char *name, u64 size, u32 alignment);
int atexit(void (*)(void));

__attribute__((section(CODE_SECTION), aligned(CODE_ALIGNMENT))) static const char code[8] = {1};
__attribute__((section(WRAPPER_SECTION), aligned(8))) static const struct {
    u32 magic, version;
    const void *code, *unused;
} wrapper = {MAGIC, 1, code, 0};

// The linker defines the bounds only of a section that exists.
#define BOUNDS(name, SECTION)                                                                   \
    __attribute__((section(SECTION), used, retain)) static struct entry name##_none[0];         \
    extern char name##_start[] __asm__("__start_" SECTION) __attribute__((visibility("hidden"))); \
    extern char name##_end[] __asm__("__stop_" SECTION) __attribute__((visibility("hidden")));
BOUNDS(old, OLD_SECTION)
BOUNDS(new, NEW_SECTION)

static void **handle;

static void unregister(void) { API(UnregisterFatBinary)(handle); }

static void register_entry(struct entry entry) {
    if (entry.size == 0) {
        API(RegisterFunction)(handle, entry.address, entry.name, entry.name, -1, 0, 0, 0, 0, 0);
    } else if ((entry.flags & KIND_MASK) == PLAIN) {
        API(RegisterVar)(handle, entry.address, entry.name, entry.name, !!(entry.flags & EXTERN), entry.size, !!(entry.flags & CONSTANT), 0);
    } else if ((entry.flags & KIND_MASK) == MANAGED && entry.managed) {
        API(RegisterManagedVar)(handle, entry.managed, entry.address, entry.name, entry.size, entry.data);
    }
}

static void register_section(const char *at, const char *end) {
    while (at < end) {
        struct entry entry;
        struct old_entry old;
        __builtin_memcpy(&old, at, sizeof old);
        if (old.address) {
            entry = (struct entry){.address = old.address, .name = old.name, .size = old.size, .flags = old.flags};
            at += sizeof old;
        } else {
            __builtin_memcpy(&entry, at, sizeof entry);
            at += sizeof entry;
        }
        if (entry.language != OPENMP) register_entry(entry);
    }
}

// Before the program's own constructors, which may launch kernels.
__attribute__((constructor(101))) static void register_all(void) {
    handle = API(RegisterFatBinary)(&wrapper);
    register_section(old_start, old_end);
    register_section(new_start, new_end);
#if IS_CUDA
    API(RegisterFatBinaryEnd)(handle);
#endif
    // The runtime has shut down by the time that destructors run.
    atexit(unregister);
}
