/* What pmlib's own threads take on a Cray EX node, beside a bare loop of one pread at 100 Hz, and
 * how fast the recording grows. All cases run at the same time, and are timed after start-up. */
#include "cray_node.h"

#include <glob.h>

enum { WARM_UP_MS = 4000, TIMED_MS = 18000, END_MS = WARM_UP_MS + TIMED_MS, LOOPS = 3, MOST = 128 };

static const struct job {
    const char *name;
    int ranks, regions, call_ms;
    double goal;
} jobs[] = {
    {"1 process, 1 region", 1, 1, TIMED_MS, 1.25},
    {"128 processes, 1 region", 128, 1, TIMED_MS, 4},
    {"8 ranks, 50 regions of 20 ms, recorded", 8, 50, 20, 0},
    {"128 ranks, the same", 128, 50, 20, 4},
};
enum { JOBS = sizeof jobs / sizeof *jobs };

static double bare_loop(void) {
    char text[32];
    sleep_until(WARM_UP_MS);
    long long before = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    for (long time = WARM_UP_MS; time < END_MS; time += 10) {
        sleep_until(time + 5);
        require(pread(counters[0], text, sizeof text, 0) > 0, "a counter can't be read");
    }
    return nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - before;
}

static double other_threads_time(void) {
    return nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

static void mark(const struct job *job, long from, long until) {
    for (long time = from, call = 0; time < until; call++) {
        char name[16];
        snprintf(name, sizeof name, "k%ld", call % job->regions);
        require(pm_begin(name) == 0, "pm_begin failed:");
        time += job->regions == 1 ? job->call_ms : 1 + rand() % (2 * job->call_ms - 1);
        sleep_until(time < until ? time : until);
        pm_end(name);
    }
}

static double recorded_bytes(int job, int removes) {
    char pattern[32];
    glob_t found;
    struct stat about = {0};
    snprintf(pattern, sizeof pattern, "job%d@*", job);
    if (glob(pattern, 0, NULL, &found) != 0) return 0;
    stat(found.gl_pathv[0], &about);
    if (removes) unlink(found.gl_pathv[0]);
    globfree(&found);
    return about.st_size;
}

/* The first rank also notes how much the recording grows. */
static double rank(int job, double *growth) {
    char run[16];
    snprintf(run, sizeof run, "job%d", job);
    setenv("PMLIB_RUN", run, 1);
    if (jobs[job].regions > 1) setenv("PMLIB_OUTPUT", root, 1);
    srand(getpid());
    mark(&jobs[job], 0, WARM_UP_MS);
    double before = other_threads_time(), bytes = growth ? recorded_bytes(job, 0) : 0;
    mark(&jobs[job], WARM_UP_MS, END_MS);
    if (growth) *growth = recorded_bytes(job, 0) - bytes;
    return other_threads_time() - before;
}

int main(void) {
    make_node(7);
    double *spent = shared_numbers((JOBS + 1) * MOST), *growths = shared_numbers(JOBS);
    for (int job = 0; job <= JOBS; job++)
        for (int child = 0; child < (job < JOBS ? jobs[job].ranks : LOOPS); child++) {
            if (fork()) continue;
            /* Processes that woke together would share the cost of waking. */
            origin += child * 3100000LL % 10000000;
            spent[job * MOST + child] = job < JOBS ? rank(job, child ? NULL : &growths[job]) : bare_loop();
            sleep_until(END_MS + 300);
            exit(0);
        }
    run_node();

    double sums[JOBS + 1] = {0}, percent = 100.0 / (TIMED_MS * 1e6);
    for (int index = 0; index < (JOBS + 1) * MOST; index++) sums[index / MOST] += spent[index];
    double loop = sums[JOBS] / LOOPS;
    printf("%-44s %12s %8s %8s %8s %8s\n", "A 7-domain node at 10 Hz, all processes", "% of a core", "loops", "goal", "kB/s", "kB");
    printf("  %-42s %12.3f %8.2f\n", "bare loop, one pread at 100 Hz", loop * percent, 1.0);
    for (int job = 0; job < JOBS; job++) {
        printf("  %-42s %12.3f %8.2f ", jobs[job].name, sums[job] * percent, sums[job] / loop);
        jobs[job].goal > 0 ? printf("%8.2f", jobs[job].goal) : printf("%8s", "");
        jobs[job].regions > 1 ? printf(" %8.1f %8.0f\n", growths[job] / TIMED_MS, recorded_bytes(job, 1) / 1e3) : printf("\n");
    }
    printf("  goal for the recording: 15 kB/s, and no more with 128 ranks than with 8\n");
    remove_node();
}
