/* Two phases of known power on a pretend node, then many calls too short to draw one by one. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pm_lib.h"

static void phase(const char *name, int load)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/load", getenv("PMLIB_SYSROOT"));
    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "%d\n", load) < 0 || fclose(file) != 0)
        exit(1);
    pm_begin(name);
    nanosleep(&(struct timespec){.tv_sec = 3}, NULL);
    pm_add_work("site", 9000);
    pm_end(name);
}

int main(void)
{
    phase("busy", 1);
    phase("idle", 0);
    for (int call = 0; call < 200000; call++) {
        pm_begin("tiny");
        pm_end("tiny");
    }
    return pm_finish();
}
