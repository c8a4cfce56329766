// Registers linked device code with the CUDA or HIP runtime when the program starts.
// clang lists each kernel and device variable of an object in the section ENTRIES.

#if IS_CUDA
#define API(name) __cuda##name
#define CODE_SECTION ".nv_fatbin"
#define WRAPPER_SECTION ".nvFatBinSegment"
enum { MAGIC = 0x466243b1, CODE_ALIGNMENT = 8 };
#else
#define API(name) __hip##name
#define CODE_SECTION ".hip_fatbin"
#define WRAPPER_SECTION ".hipFatBinSegment"
enum { MAGIC = 0x48495046, CODE_ALIGNMENT = 4096 };
#endif

typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

#if OLD_ENTRIES
struct entry { void *address; const char *name; u64 size; u32 flags, data; };
#else
struct entry { u64 reserved; u16 version, kind; u32 flags; void *address; const char *name; u64 size, data; void *managed; };
#endif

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
__attribute__((section(ENTRIES), used, retain)) static struct entry none[0];
extern struct entry first[] __asm__("__start_" ENTRIES) __attribute__((visibility("hidden")));
extern struct entry end[] __asm__("__stop_" ENTRIES) __attribute__((visibility("hidden")));

static void **handle;

static void unregister(void) { API(UnregisterFatBinary)(handle); }

static void register_entry(const struct entry *entry) {
    if (entry->size == 0) {
        API(RegisterFunction)(handle, entry->address, entry->name, entry->name, -1, 0, 0, 0, 0, 0);
    } else if ((entry->flags & KIND_MASK) == PLAIN) {
        API(RegisterVar)(handle, entry->address, entry->name, entry->name, !!(entry->flags & EXTERN), entry->size, !!(entry->flags & CONSTANT), 0);
    }
#if !OLD_ENTRIES
    else if ((entry->flags & KIND_MASK) == MANAGED) {
        API(RegisterManagedVar)(handle, entry->managed, entry->address, entry->name, entry->size, entry->data);
    }
#endif
}

// Before the program's own constructors, which may launch kernels.
__attribute__((constructor(101))) static void register_all(void) {
    handle = API(RegisterFatBinary)(&wrapper);
    for (const struct entry *entry = first; entry != end; ++entry) {
#if !OLD_ENTRIES
        // OpenMP lists its own entries in the same section.
        if (entry->kind == 1) continue;
#endif
        register_entry(entry);
    }
#if IS_CUDA
    API(RegisterFatBinaryEnd)(handle);
#endif
    // The runtime has shut down by the time that destructors run.
    atexit(unregister);
}
