/* A stand-in libcuda.so.1 for load.c: the pretend node is under load from a copy until it is waited for. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef unsigned long long address;

static int is_loaded;

static int set_load(int load) {
    static int file = -1;
    char path[4096];
    snprintf(path, sizeof path, "%s/load", getenv("PMLIB_SYSROOT"));
    if (file < 0) file = open(path, O_WRONLY);
    if (load == is_loaded) return 0;
    return pwrite(file, (is_loaded = load) ? "1" : "0", 1, 0) != 1;
}

int cuInit(unsigned flags) { return (int)flags; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = context, device; }
int cuCtxSetCurrent(void *context) { return !context; }
int cuMemAlloc_v2(address *memory, size_t bytes) { return !(*memory = bytes); }
int cuMemsetD8_v2(address memory, unsigned char value, size_t bytes) { return !memory || value || !bytes; }
int cuMemcpyDtoD_v2(address to, address from, size_t bytes) { return from - to != bytes || set_load(1); }
int cuCtxSynchronize(void) { return poll(NULL, 0, is_loaded ? 50 : 1) || set_load(0); }
