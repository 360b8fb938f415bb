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
    pm_reading before = {.size = sizeof before}, after = before;
    double start = now(), flop = 0;
    pm_read("total_energy", &before);
    while (now() - start < 2)
        flop += kernel();
    pm_read("total_energy", &after);

    double seconds = now() - start, joules = after.value - before.value;
    if (before.status != PM_OK || after.status != PM_OK)
        printf("%-14s was not measured: %s\n", name, pm_error_message());
    else if (after.breaks != before.breaks || after.flags & PM_FLAG_STALLED)
        printf("%-14s was not measured: the counters were reset or stood still\n", name);
    else
        printf("%-14s %5.2f s %8.1f J %7.1f W %8.2f Mflop/J%s%s\n", name, seconds, joules,
               joules / seconds, 1e-6 * flop / joules,
               after.flags & PM_FLAG_SIMULATED ? "  (simulated)" : "",
               after.flags & PM_FLAG_PARTIAL ? "  (a sensor is missing)" : "");
}

int main(void)
{
    if (!pm_init()) {
        printf("Using the simulated node, because %s.\n\n", pm_error_message());
        pm_close();
        setenv("PMLIB_BACKENDS", "sim", 1);
        if (!pm_init()) {
            fprintf(stderr, "%s\n", pm_error_message());
            return 1;
        }
    }
    for (int i = 0; i < LARGE; i++) {
        b[i] = 1.0 + i % 7;
        c[i] = 0.25;
    }
    measure("memory-bound", triad);
    measure("compute-bound", polynomial);
    pm_close();
    /* Using the result keeps the compiler from leaving the work out. */
    return !(a[SMALL / 2] > 0);
}
