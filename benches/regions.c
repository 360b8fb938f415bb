/* The cost of a begin and an end by name, with the sampler running on the simulated node. */
#include "harness.h"

#include <pthread.h>

#define BATCH 2000
/* Enough batches that waking the other thread takes no part in the time. */
#define TOGETHER 10

static const char *const names[] = {"halo", "propagate", "collide"};
static pthread_barrier_t together;
static double (*shared_case)(void);

static inline void read_clock(void)
{
    struct timespec ignored;
    clock_gettime(CLOCK_MONOTONIC, &ignored);
}

static inline void pair(const char *name)
{
    require((pm_begin(name) | pm_end(name)) == PM_OK, "a region");
}

TIMED(two_clock_reads, BATCH, read_clock(); read_clock())
TIMED(outermost, BATCH, pair("propagate"))
TIMED(three_in_turn, BATCH, pair("halo"); pair("propagate"); pair("collide"))
TIMED(three_in_no_order, BATCH, pair(names[(call * 2654435761u >> 13) % 3]))
TIMED(with_length, BATCH, pm_begin_n("propagate", 9); pm_end_n("propagate", 9))
TIMED(popped, BATCH, pm_begin("propagate"); pm_pop())
TIMED(ranges, BATCH, pm_range_end(pm_range_begin(NULL), "advect"))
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
static double unordered(void) { return inside_step(three_in_no_order); }
static double adding_work(void) { return inside_step(work); }

static void run_together(void)
{
    pthread_barrier_wait(&together);
    for (int batch = 0; batch < TOGETHER; batch++)
        shared_case();
    pthread_barrier_wait(&together);
}

static void *other_thread(void *unused)
{
    for (;;)
        run_together();
    return unused;
}

/* The time from the start of both to the end of both, so that taking turns on one core shows. */
static double on_two_threads(double (*time)(void))
{
    shared_case = time;
    double start = now_ns();
    run_together();
    return (now_ns() - start) / (TOGETHER * BATCH);
}

static double clocks_on_two_threads(void) { return on_two_threads(two_clock_reads); }
static double pairs_on_two_threads(void) { return on_two_threads(outermost); }

int main(void)
{
    setenv("PMLIB_BACKENDS", "sim", 1);
    setenv("PMLIB_REPORT", "none", 1);
    pthread_t other;
    pthread_barrier_init(&together, NULL, 2);
    require(pthread_create(&other, NULL, other_thread, NULL) == 0, "no second thread");
    struct bench cases[] = {
        {.name = "two clock reads", .time = two_clock_reads},
        {.name = "pm_begin and pm_end, outermost", .time = outermost, .goal = 0.9},
        {.name = "pm_begin and pm_end, nested", .time = nested, .goal = 0.9},
        {.name = "pm_begin and pm_end, nested, three names in turn", .time = alternating, .goal = 0.9},
        {.name = "pm_begin and pm_end, nested, three names in no order", .time = unordered, .goal = 2},
        {.name = "pm_begin_n and pm_end_n, as Fortran calls them", .time = with_length, .goal = 0.9},
        {.name = "pm_begin and pm_pop", .time = popped, .goal = 0.9},
        {.name = "a range that is named at its end", .time = ranges},
        {.name = "pm_add_work", .time = adding_work},
        {0},
    };
    compare("Regions", "baselines", cases, 5000);
    struct bench threaded[] = {
        {.name = "two clock reads", .time = clocks_on_two_threads},
        {.name = "pm_begin and pm_end, outermost", .time = pairs_on_two_threads, .goal = 0.9},
        {0},
    };
    compare("Regions on two threads at once", "baselines", threaded, 1000);
    return pm_finish();
}
