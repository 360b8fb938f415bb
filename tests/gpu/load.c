/* Loads the first CUDA device as each line of standard input says, and answers with a count:
 *   copy MS     copy memory for that many milliseconds
 *   launch MS   start tiny operations, and wait for each
 * It needs only the driver's own library. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef unsigned long long address;
static void *cuda;

/* Calls the driver's `name`, whose parameters are `types`, and exits if that fails. */
#define CALL(name, types, arguments)                                    \
    do {                                                                \
        static int(*function) types;                                    \
        int status = -1;                                                \
        if (!function) *(void **)&function = dlsym(cuda, name);         \
        if (!function || (status = function arguments)) {               \
            fprintf(stderr, "load: %s failed (%d)\n", name, status);    \
            exit(1);                                                    \
        }                                                               \
    } while (0)

static double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main(void) {
    const size_t bytes = 256 << 20;
    char what[16];
    double length;
    int device;
    void *context;
    address memory;
    if (!(cuda = dlopen("libcuda.so.1", RTLD_NOW))) return fprintf(stderr, "load: %s\n", dlerror()), 1;
    CALL("cuInit", (unsigned), (0));
    CALL("cuDeviceGet", (int *, int), (&device, 0));
    CALL("cuDevicePrimaryCtxRetain", (void **, int), (&context, device));
    CALL("cuCtxSetCurrent", (void *), (context));
    CALL("cuMemAlloc_v2", (address *, size_t), (&memory, 2 * bytes));
    while (scanf("%15s %lf", what, &length) == 2) {
        long count = 0;
        for (double end = milliseconds() + length; milliseconds() < end; count++) {
            if (*what == 'l') CALL("cuMemsetD8_v2", (address, unsigned char, size_t), (memory, 0, 64));
            for (int i = 0; i < 4 && *what == 'c'; i++)
                CALL("cuMemcpyDtoD_v2", (address, address, size_t), (memory, memory + bytes, bytes));
            CALL("cuCtxSynchronize", (void), ());
        }
        printf("%ld\n", count);
        fflush(stdout);
    }
    return 0;
}
