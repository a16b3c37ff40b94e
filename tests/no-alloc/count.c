/* Counts the process's calls to the C allocator, zstd's and libc's own included, while the
 * runtime loads a compressed artifact and generates from it. Needs glibc. */
#include <stdio.h>
#include <stdlib.h>

int generate(const unsigned char *file, size_t len);
void *ZSTD_createDCtx(void);

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

/* Rust's prebuilt `core` names this, though nothing unwinds. */
void rust_eh_personality(void) { abort(); }

static volatile long calls;

void *malloc(size_t size) { return calls++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return calls++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return calls++, __libc_realloc(old, size); }
void *aligned_alloc(size_t alignment, size_t size) { return calls++, __libc_memalign(alignment, size); }
int posix_memalign(void **out, size_t alignment, size_t size) { return !(*out = aligned_alloc(alignment, size)); }

int main(int argc, char **argv) {
    enum { COMPRESSED_FLAG = 24 };
    static unsigned char file[1 << 20];
    FILE *in = argc == 2 ? fopen(argv[1], "rb") : NULL;
    size_t len = in ? fread(file, 1, sizeof file, in) : 0;
    if (file[COMPRESSED_FLAG] != 1) {
        fputs("usage: count COMPRESSED_ARTIFACT\n", stderr);
        return 2;
    }

    calls = 0;
    int finished = generate(file, len);
    long in_runtime = calls;
    /* zstd's usual entry point does allocate, which shows that the counter sees it. */
    ZSTD_createDCtx();
    long in_control = calls - in_runtime;

    printf("%d texts finished, with %ld allocations (control: %ld)\n", finished, in_runtime, in_control);
    return !(finished > 0 && in_runtime == 0 && in_control > 0);
}
