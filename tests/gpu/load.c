/* Keeps the first CUDA device copying memory until standard input ends. It needs only the
 * driver's own library, and says "loaded" when it has begun. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned long long address;
static void *cuda;

/* Calls the driver's `name`, whose parameters are `types`, and exits if that fails. */
#define CALL(name, types, arguments)                                    \
    do {                                                                \
        int(*function) types, status = -1;                              \
        *(void **)&function = dlsym(cuda, name);                        \
        if (!function || (status = function arguments)) {               \
            fprintf(stderr, "load: %s failed (%d)\n", name, status);    \
            exit(1);                                                    \
        }                                                               \
    } while (0)

int main(void) {
    const size_t bytes = 256 << 20;
    struct pollfd input = {0, POLLIN, 0};
    int device;
    void *context;
    address memory;
    if (!(cuda = dlopen("libcuda.so.1", RTLD_NOW))) return fprintf(stderr, "load: %s\n", dlerror()), 1;
    CALL("cuInit", (unsigned), (0));
    CALL("cuDeviceGet", (int *, int), (&device, 0));
    CALL("cuDevicePrimaryCtxRetain", (void **, int), (&context, device));
    CALL("cuCtxSetCurrent", (void *), (context));
    CALL("cuMemAlloc_v2", (address *, size_t), (&memory, 2 * bytes));
    puts("loaded");
    fflush(stdout);
    while (poll(&input, 1, 0) == 0) {
        for (int i = 0; i < 64; i++)
            CALL("cuMemcpyDtoD_v2", (address, address, size_t), (memory, memory + bytes, bytes));
        CALL("cuCtxSynchronize", (void), ());
    }
    return 0;
}
