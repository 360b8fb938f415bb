/* The cost of a begin and an end by name, with the sampler running on the simulated node. */
#include "harness.h"

#include <pthread.h>

#define BATCH 20000

static struct timespec ignored;
static pthread_barrier_t together;

static inline void read_clock(void)
{
    clock_gettime(CLOCK_MONOTONIC, &ignored);
}

static inline void pair(const char *name)
{
    require((pm_begin(name) | pm_end(name)) == PM_OK, "a region");
}

TIMED(two_clock_reads, BATCH, read_clock(); read_clock())
TIMED(outermost, BATCH, pair("propagate"))
TIMED(three_in_turn, BATCH, pair("halo"); pair("propagate"); pair("collide"))
TIMED(work, BATCH, pm_add_work("flop", 8))

static double inside_step(double (*time)(void))
{
    pm_begin("step");
    double taken = time();
    pm_end("step");
    return taken;
}

static double nested(void) { return inside_step(outermost); }
static double alternating(void) { return inside_step(three_in_turn) / 3; }
static double adding_work(void) { return inside_step(work); }

static void *other_thread(void *unused)
{
    for (;;) {
        pthread_barrier_wait(&together);
        outermost();
        pthread_barrier_wait(&together);
    }
    return unused;
}

/* The time from the start of both to the end of both, so that taking turns on one core shows. */
static double two_threads(void)
{
    double start = now_ns();
    pthread_barrier_wait(&together);
    outermost();
    pthread_barrier_wait(&together);
    return (now_ns() - start) / BATCH;
}

int main(void)
{
    setenv("PMLIB_BACKENDS", "sim", 1);
    setenv("PMLIB_REPORT", "none", 1);
    pthread_t other;
    pthread_barrier_init(&together, NULL, 2);
    require(pthread_create(&other, NULL, other_thread, NULL) == 0, "no second thread");
    struct bench cases[] = {
        {.name = "two clock reads", .time = two_clock_reads},
        {.name = "pm_begin and pm_end, outermost", .time = outermost, .goal = 2},
        {.name = "pm_begin and pm_end, nested", .time = nested, .goal = 2},
        {.name = "pm_begin and pm_end, nested, three names in turn", .time = alternating, .goal = 2},
        {.name = "pm_begin and pm_end, outermost, on two threads at once", .time = two_threads, .goal = 2},
        {.name = "pm_add_work", .time = adding_work},
        {0},
    };
    compare("Regions", "baselines", cases, 200);
    return pm_finish();
}
