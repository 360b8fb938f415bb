/* `make demo`: the energy of each phase of a small pretend solver.
 *
 * The solver sets up on one core. Then each time step computes on all cores and waits, as it would
 * for a message. Both parts of a step are shorter than the 100 ms between two updates of a Cray or
 * simulated counter, so subtracting two readings could not tell their powers apart. pmlib fits them
 * over many steps, and marks such figures with `~`.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "pm_lib.h"

enum { SET_UP_SECONDS = 2, STEPPING_SECONDS = 7, POINTS = 512 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

struct worker {
    pthread_t thread;
    double until, flops;
    double result; /* Storing it keeps the compiler from leaving the work out. */
};

/* Keeps one core busy with arithmetic until the worker's time is up. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    double x[POINTS], flops = 0;
    for (int i = 0; i < POINTS; i++)
        x[i] = (i + 0.5) / POINTS;
    for (; now() < worker->until; flops += 3 * POINTS)
        for (int i = 0; i < POINTS; i++)
            x[i] = 3.9 * x[i] * (1 - x[i]);
    worker->flops = flops;
    worker->result = 0;
    for (int i = 0; i < POINTS; i++)
        worker->result += x[i];
    return NULL;
}

/* Returns the floating-point operations done. The calling thread is the first worker. */
static double compute(int cores, double seconds)
{
    static struct worker workers[CPU_SETSIZE];
    int started = 1;
    workers[0].until = now() + seconds;
    for (; started < cores; started++) {
        workers[started].until = workers[0].until;
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started]) != 0)
            break;
    }
    work(&workers[0]);
    double flops = workers[0].flops;
    for (int i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        flops += workers[i].flops;
    }
    return flops;
}

static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/* Real steps vary in length. Steps that kept time with the sensor's updates could not be fitted. */
static double seconds_between(double least, double most)
{
    return least + (most - least) * drand48();
}

int main(void)
{
    /* Regions need no pm_init. It is called only to learn whether there is a sensor. */
    if (!pm_init()) {
        fputs("No power sensor can be read here (`pmlib doctor` says why), so this run is simulated.\n\n",
              stderr);
        setenv("PMLIB_BACKENDS", "sim", 1);
    }
    pm_close();
    int cores = usable_cores();

    pm_begin("set up, one core");
    pm_add_work("flop", compute(1, SET_UP_SECONDS));
    pm_end("set up, one core");

    for (double start = now(); now() - start < STEPPING_SECONDS;) {
        pm_begin("step");

        pm_begin("solve, all cores");
        pm_add_work("flop", compute(cores, seconds_between(0.04, 0.095)));
        pm_end("solve, all cores");

        pm_begin("wait");
        usleep((useconds_t)(1e6 * seconds_between(0.02, 0.08)));
        pm_end("wait");

        pm_end("step");
    }

    if (pm_finish() != PM_OK) {
        fprintf(stderr, "%s\n", pm_error_message());
        return 1;
    }
    return 0;
}
