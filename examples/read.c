/* Lists this node's counters, then measures a phase with pm_lib's classic calls.
 *
 *     cc read.c $(pkg-config --cflags --libs pmlib) && ./a.out [SECONDS]
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pm_lib.h"

static void list_counters(void)
{
    printf("%-26s %20s %-2s %-16s %s\n", "counter", "value", "", "inside", "notes");
    for (int i = 0; i < pm_catalogue_size(); i++) {
        pm_counter_info info = {.size = sizeof info};
        pm_reading reading = {.size = sizeof reading};
        pm_catalogue_entry(i, &info);
        if (pm_read(info.name, &reading) != PM_OK) {
            printf("%-26s %20s    %s\n", info.name, "unknown", pm_error_message());
            continue;
        }
        printf("%-26s %20.*f %-2s %-16s%s%s%s%s%s\n", info.name, *info.unit ? 6 : 0, reading.value,
               info.unit, info.inside, info.flags & PM_FLAG_IN_TOTAL ? " in-total" : "",
               reading.flags & PM_FLAG_SIMULATED ? " simulated" : "",
               reading.flags & PM_FLAG_PARTIAL ? " partial" : "",
               reading.flags & PM_FLAG_INTEGRATED ? " integrated" : "",
               reading.flags & PM_FLAG_STALLED ? " stalled" : "");
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Put your own work here. */
static void phase(double seconds)
{
    struct timespec length = {(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
    nanosleep(&length, NULL);
}

int main(int argc, char **argv)
{
    pm_counter_e counters[3] = {PM_COUNTER_FRESHNESS, PM_COUNTER_ENERGY, PM_COUNTER_ACCEL_ENERGY};
    pm_counter_value before[3], after[3];

    int measured = pm_init();
    if (*pm_error_message())
        fprintf(stderr, "%s\n", pm_error_message());
    if (!measured)
        return 1;
    list_counters();

    pm_counter_value startup = pm_get_startup();
    int nc = pm_get_counters(3, counters, before, 1);
    double start = now();
    phase(argc > 1 ? atof(argv[1]) : 2.0);
    int nc_after = pm_get_counters(3, counters, after, 1);
    double seconds = now() - start;

    if (nc_after != nc || nc < 2) {
        printf("\nThe phase was not measured: %s\n", pm_error_message());
    } else if (after[1] < before[1] || after[0] == before[0]) {
        printf("\nThe phase was not measured: the counters were reset or stood still.\n");
    } else {
        for (int i = 1; i < nc; i++)
            printf("\n%s: %llu J in %.2f s, %.1f W", pm_get_counter_label(counters[i]),
                   after[i] - before[i], seconds, (double)(after[i] - before[i]) / seconds);
        printf("\n");
        if (pm_get_startup() != startup)
            printf("Energy may be missing: the counters were reset, stood still or went unread.\n");
    }
    pm_close();
    return 0;
}
