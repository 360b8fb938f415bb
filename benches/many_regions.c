/* What estimating costs a program with many regions, on a node of 8 domains. The baseline is the
 * same with one region. */
#include "cray_node.h"

#include <pthread.h>
#include <sys/resource.h>

static const struct program {
    const char *name, *goal;
    int threads, regions, call_us, seconds;
} programs[] = {
    {"1 region", "", 1, 1, 20000, 140},
    {"200 regions of 20 ms", "0.5 % and 200 ms more", 1, 200, 20000, 140},
    {"2 threads, 10,000 regions", "5 %, 100 MB", 2, 10000, 50, 40},
    {"16 threads, 300 regions of 2 us", "10 %, flat memory", 16, 300, 2, 40},
};

/* The last two are at half time and at the end. */
enum { PERCENT, FINISH_MS, QUERY_US, EARLY_MB, LATE_MB, FIGURES };

static const struct program *program;
static long long end, threads_time;

static void pass(long long nanos) {
    long long until = nanoseconds(CLOCK_MONOTONIC) + nanos;
    if (nanos > 1000000) usleep(nanos / 1000);
    while (nanoseconds(CLOCK_MONOTONIC) < until) continue;
}

static void *mark(void *unused) {
    unsigned seed = 1;
    for (long call = 0; nanoseconds(CLOCK_MONOTONIC) < end; call++) {
        char name[16];
        snprintf(name, sizeof name, "k%ld", call % program->regions);
        require(pm_begin(name) == 0, "pm_begin failed:");
        pass(program->call_us * (500LL + rand_r(&seed) % 1000));
        pm_end(name);
    }
    __atomic_fetch_add(&threads_time, nanoseconds(CLOCK_THREAD_CPUTIME_ID), __ATOMIC_RELAXED);
    return unused;
}

static double peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024e-6;
}

/* The mean over calls that are a millisecond apart, after the first. */
static double query_microseconds(void) {
    pm_figures figures = {.size = sizeof figures};
    double sum = 0;
    for (int call = 0; call <= 2000; call++) {
        double start = now_ns();
        pm_region_so_far("k0", &figures);
        sum += call > 0 ? now_ns() - start : 0;
        usleep(1000);
    }
    return sum / 2000e3;
}

static void measure(double *figures) {
    pthread_t threads[16];
    setenv("PMLIB_RUN", program->name, 1), setenv("PMLIB_REPORT", "/dev/null", 1);
    end = nanoseconds(CLOCK_MONOTONIC) + program->seconds * 1000000000LL;
    for (int it = 0; it < program->threads; it++) pthread_create(&threads[it], NULL, mark, NULL);
    sleep(program->seconds / 2);
    figures[EARLY_MB] = peak_megabytes();
    for (int it = 0; it < program->threads; it++) pthread_join(threads[it], NULL);
    figures[LATE_MB] = peak_megabytes();
    figures[PERCENT] = (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - threads_time) / (program->seconds * 1e7);
    figures[QUERY_US] = query_microseconds();
    /* CPU time, since the wait for the sensor's next updates doesn't depend on the regions. */
    long long before = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    require(pm_finish() == 0, "pm_finish failed:");
    figures[FINISH_MS] = (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before) / 1e6;
}

int main(void) {
    enum { PROGRAMS = sizeof programs / sizeof *programs };
    make_node(8);
    double *figures = shared_numbers(PROGRAMS * FIGURES);
    for (int index = 0; index < PROGRAMS; index++) {
        program = &programs[index];
        if (!fork()) measure(figures + index * FIGURES), exit(0);
        /* The baseline sleeps, and runs beside the next. */
        if (index > 0) run_node();
    }
    remove_node();
    printf("%-34s %9s %9s %9s %9s %11s  %s\n", "pmlib's threads, with 8 domains", "% of core", "baselines", "finish ms", "so_far us", "MB half,end", "goal");
    for (int index = 0; index < PROGRAMS; index++) {
        double *own = figures + index * FIGURES;
        printf("  %-32s %9.2f %9.1f %9.0f %9.1f %5.0f %5.0f  %s\n", programs[index].name, own[PERCENT], own[PERCENT] / figures[PERCENT],
               own[FINISH_MS], own[QUERY_US], own[EARLY_MB], own[LATE_MB], programs[index].goal);
    }
    printf("  goal for pm_region_so_far: 20 us\n");
}
