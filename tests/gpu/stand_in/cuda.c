/* A stand-in libcuda.so.1 for load.c: taking memory sets the pretend node's load. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned long long address;

int cuMemAlloc_v2(address *memory, size_t bytes) {
    char path[4096];
    snprintf(path, sizeof path, "%s/load", getenv("PMLIB_SYSROOT"));
    FILE *load = fopen(path, "w");
    *memory = bytes;
    return !load || fputs("1", load) < 0 || fclose(load);
}

int cuInit(unsigned flags) { return (int)flags; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = context, device; }
int cuCtxSetCurrent(void *context) { return !context; }
int cuMemcpyDtoD_v2(address to, address from, size_t bytes) { return from - to != bytes; }
int cuCtxSynchronize(void) { return poll(NULL, 0, 20); }
