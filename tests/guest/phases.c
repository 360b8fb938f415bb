/* phases STEP...: a step that is a number of seconds is slept through with no call to the library,
 * and gives a line of JSON. Any other step is a shell command. */
#define _POSIX_C_SOURCE 200809L
#include <pm_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void measure(double seconds) {
    const pm_counter_e wanted[] = {PM_COUNTER_ENERGY, PM_COUNTER_STARTUP, PM_COUNTER_POWER};
    pm_counter_value before[3], after[3];
    struct timespec pause = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
    double start = now();
    int read = pm_get_counters(2, wanted, before, 1);
    nanosleep(&pause, NULL);
    read += pm_get_counters(3, wanted, after, 1);
    if (read < 5) {
        printf("{\"error\": \"%s\"}\n", pm_error_message());
    } else {
        printf("{\"watts\": %f, \"power\": %llu, \"startup\": [%llu, %llu]}\n",
               (double)(after[0] - before[0]) / (now() - start), after[2], before[1], after[1]);
    }
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (!pm_init()) {
        printf("{\"error\": \"%s\"}\n", pm_error_message());
        return 0;
    }
    for (int i = 1; i < argc; i++) {
        char *end;
        double seconds = strtod(argv[i], &end);
        if (!*end) measure(seconds);
        else if (system(argv[i])) return 1;
    }
    pm_close();
    return 0;
}
