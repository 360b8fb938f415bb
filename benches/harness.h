/* Times calls beside their baseline. Cases take turns, and each one's least time counts, so that a
 * noisy machine spoils them alike or not at all. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pm_lib.h"

struct bench {
    const char *name;
    /* Returns the nanoseconds that one call takes. */
    double (*time)(void);
    /* The most that it should cost, in baselines, or 0. */
    double goal;
    double least;
};

static inline double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

/* Defines `name` as a function that times a batch of `statement`. */
#define TIMED(name, batch, statement)              \
    static double name(void)                       \
    {                                              \
        double start = now_ns();                   \
        for (int call = 0; call < batch; call++) { \
            statement;                             \
        }                                          \
        return (now_ns() - start) / batch;         \
    }

static inline void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "cannot run the benchmark: %s %s\n", what, pm_error_message());
        exit(1);
    }
}

/* The first case is the baseline, and the last has no name. */
static inline void compare(const char *title, const char *baselines, struct bench *cases, int rounds)
{
    for (int round = 0; round < rounds; round++)
        for (struct bench *it = cases; it->name; it++) {
            double time = it->time();
            if (round == 0 || time < it->least)
                it->least = time;
        }
    printf("%-56s %8s %10s %6s\n", title, "ns", baselines, "goal");
    for (struct bench *it = cases; it->name; it++) {
        printf("  %-54s %8.0f %10.2f", it->name, it->least, it->least / cases->least);
        if (it->goal > 0)
            printf(" %6.2f", it->goal);
        printf("\n");
    }
}
