/* Regions in the way that the argument names: "cycle", "killed" or "overlapping". */
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <string.h>
#include <time.h>

#include "pm_lib.h"

static void pause_for(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

static void region(const char *name, long milliseconds, double flop)
{
    pm_begin(name);
    pause_for(milliseconds);
    if (flop > 0)
        pm_add_work("flop", flop);
    pm_end(name);
}

static void cycle(void)
{
    region("setup", 1000, 0);
    for (int step = 0; step < 4; step++) {
        region("compute", 700, 7e9);
        region("wait", 300, 0);
    }
}

static void killed(void)
{
    pm_begin("main");
    region("setup", 500, 0);
    region("solve", 300, 0);
    region("halo", 300, 0);
    pm_begin("solve");
    pause_for(4000);
    raise(SIGKILL);
}

static void overlapping(void)
{
    pm_begin("step");
    unsigned long long sending = pm_range_begin("send");
    region("pack", 400, 0);
    unsigned long long receiving = pm_range_begin("receive");
    pm_begin("solve");
#pragma omp parallel num_threads(2)
    region("sweep", 800, 0);
    pm_end("solve");
    pm_range_end(sending, NULL);
    region("unpack", 400, 0);
    pm_range_end(receiving, NULL);
    pm_end("step");
}

int main(int count, char **arguments)
{
    const char *kind = arguments[count - 1];
    (!strcmp(kind, "cycle") ? cycle : !strcmp(kind, "killed") ? killed : overlapping)();
    return pm_finish();
}
