/* `make demo`: the energy of a memory-bound and a compute-bound phase. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pm_lib.h"

enum { LARGE = 1 << 23, SMALL = 1 << 9, DEGREE = 64, SWEEPS = 2000 };

static double a[LARGE], b[LARGE], c[LARGE];

/* Streams three arrays that no cache holds. Returns the floating-point operations done. */
static double triad(void)
{
    for (int i = 0; i < LARGE; i++)
        a[i] = b[i] + 0.5 * c[i];
    return 2.0 * LARGE;
}

/* Evaluates a long polynomial on an array that stays in the cache. */
static double polynomial(void)
{
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int term = 0; term < DEGREE; term++)
            for (int i = 0; i < SMALL; i++)
                a[i] = a[i] * c[i] + b[term];
    return 2.0 * SWEEPS * DEGREE * SMALL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void measure(const char *name, double (*kernel)(void))
{
    pm_begin(name);
    for (double start = now(); now() - start < 2;)
        pm_add_work("flop", kernel());
    pm_end(name);
}

int main(void)
{
    /* Regions need no pm_init. It is called only to learn whether there is a sensor. */
    if (!pm_init()) {
        fprintf(stderr, "Using the simulated node, because %s.\n\n", pm_error_message());
        setenv("PMLIB_BACKENDS", "sim", 1);
    }
    pm_close();

    for (int i = 0; i < LARGE; i++) {
        a[i] = b[i] = 1.0 + i % 7;
        c[i] = 0.25;
    }
    measure("memory-bound", triad);
    measure("compute-bound", polynomial);
    if (pm_finish() != PM_OK) {
        fprintf(stderr, "%s\n", pm_error_message());
        return 1;
    }
    /* Using the result keeps the compiler from leaving the work out. */
    return !(a[SMALL / 2] > 0);
}
